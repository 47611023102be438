package release_test

import (
	"context"
	"iter"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestWatcherSeesTheReleasesWritesWhichKeepAStream(t *testing.T) {
	// estate is a part of the peer's model, and a stream that the peer does not know.
	type estate struct {
		automap.Root
		ID    string              `json:"id"`
		Town  string              `json:"town"`
		Posts automap.Stream[int] `json:"posts" automap:"max=1"`
	}
	both := bothBuilds(t)
	onEachServer(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		release := both.release.start(t, bed)
		repo := must.Open[estate](t, bed.Backend, automap.WithNotifications(), automap.WithPollInterval(time.Millisecond))
		next, stop := iter.Pull2(repo.Watch(ctx, "e"))
		defer stop()
		seen := func() *estate {
			e, err, _ := next()
			require.NoError(t, err)
			return e
		}
		require.Nil(t, seen())
		release.expect("create e", "ok")
		posts := &seen().Posts
		behind := must.Get(posts.Append(ctx, 1))(t)
		must.Get(posts.Append(ctx, 2, 3))(t)
		require.NotNil(t, seen(), "the stream's marker has moved the rev")

		release.expect("update e Leeds", "ok")
		require.Equal(t, "Leeds", seen().Town)
		require.Equal(t, 3, must.Get(posts.After(ctx, "", 9))(t)[0].Value)
		require.ErrorIs(t, testbed.ErrOf(posts.After(ctx, behind, 9)), automap.ErrTrimmed)

		release.expect("delete e", "ok")
		require.Nil(t, seen())
		for _, key := range bed.Keys() {
			require.NotContains(t, key, bed.RootKey("estate", "e"))
		}
	})
}

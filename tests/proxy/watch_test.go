package proxy_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed/must"
)

type tally struct {
	automap.Root
	ID  string              `json:"id"`
	N   int                 `json:"n"`
	Log automap.Stream[int] `json:"log" automap:"max=2"`
}

func TestWatchersPollBehindAProxyThatCannotSubscribe(t *testing.T) {
	eachDriver(t, func(t *testing.T, open opener) {
		const last = 5
		repo := must.Open[tally](t, open(t, redistest.StartTwemproxy(t).Addr, true),
			automap.WithHashTags(), automap.WithNotifications(), automap.WithPollInterval(5*time.Millisecond))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		advance := func(id string) {
			must.Get(repo.Upsert(ctx, id, func(v *tally) error { v.N++; v.Log.Add(v.N); return nil }))(t)
		}
		// Each write comes after the loop has read, so only a poll can bring it.
		seen := 0
		advance("watched")
		for v, err := range repo.Watch(ctx, "watched") {
			require.NoError(t, err)
			seen++
			require.Equal(t, seen, v.N)
			if seen == last {
				break
			}
			advance("watched")
		}
		require.Equal(t, last, seen)

		seen = 0
		advance("followed")
		for entry, err := range must.OpenField[automap.Stream[int]](t, repo, "followed", "log").Follow(ctx, "") {
			require.NoError(t, err)
			seen++
			require.Equal(t, seen, entry.Value)
			if seen == last {
				break
			}
			advance("followed")
		}
		require.Equal(t, last, seen)
	})
}

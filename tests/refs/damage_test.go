package refs_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

var brokenUser = backend.Dump{"user:bad": {Type: backend.TypeString, String: "{"}}

func TestADamagedTargetFailsOnlyItsHolders(t *testing.T) {
	type review struct {
		automap.Root
		ID    string            `json:"id"`
		Stars int               `json:"stars" automap:"index"`
		Blog  automap.Ref[Blog] `json:"blog" automap:"eager"`
	}
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, s := t.Context(), newSite(t, bed)
		reviews := must.Open[review](t, s.calls)
		require.NoError(t, automap.Link(reviews, s.blogs))
		must.Save(t, s.users, &User{ID: "good"})
		must.Save(t, s.blogs, &Blog{ID: "good", Owner: toUser("good")}, &Blog{ID: "bad", Owner: toUser("bad")})
		bed.Load(brokenUser)
		for id, blog := range map[string]string{"1": "good", "2": "bad", "3": "good", "4": "bad", "5": "good"} {
			must.Save(t, reviews, &review{ID: id, Blog: toBlog(blog)})
		}

		var healthy []string
		damaged := 0
		for r, err := range reviews.All(ctx, automap.With("blog.owner")) {
			if err != nil {
				require.ErrorIs(t, err, automap.ErrCorrupt)
				assert.Regexp(t, `"user:bad".*"review:[24]"`, err.Error())
				damaged++
				continue
			}
			assert.Equal(t, "good", r.Blog.Value().Owner.Value().ID)
			healthy = append(healthy, r.ID)
		}
		assert.ElementsMatch(t, []string{"1", "3", "5"}, healthy)
		assert.Equal(t, 2, damaged)

		found, _, err := reviews.Find(ctx, automap.Query{Field: "stars"}, automap.With("blog.owner"))
		require.ErrorIs(t, err, automap.ErrCorrupt)
		assert.Len(t, found, 3)

		bed.Load(backend.Dump{"blog:bad": brokenUser["user:bad"]})
		n, err := reviews.DeleteWhere(ctx, automap.Query{Field: "stars"})
		require.NoError(t, err, "a delete needs no target")
		assert.Equal(t, 5, n)
	})
}

func TestALoadThatFailsKeepsTheTarget(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		s := newSite(t, bed)
		must.Save(t, s.users, &User{ID: "bad", Name: "Ann"})
		must.Save(t, s.blogs, &Blog{ID: "b", Owner: toUser("bad")})
		blog := must.Fetch(t, s.blogs, "b", automap.With("owner"))
		loaded := blog.Owner.Value()
		require.NotNil(t, loaded)
		bed.Load(brokenUser)
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		for want, ctx := range map[error]context.Context{automap.ErrCorrupt: t.Context(), context.Canceled: cancelled} {
			_, err := blog.Owner.Load(ctx)
			require.ErrorIs(t, err, want)
			assert.Same(t, loaded, blog.Owner.Value())
		}
	})
}

package live_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestDeleteByScore(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, inf := t.Context(), math.Inf(1)
		repo := must.Open[product](t, bed.Backend, automap.WithEviction())
		p := &product{ID: "p"}
		p.Scores = automap.SortedSetOf([]automap.Scored[string]{{Member: "a", Score: -inf}, {Member: "b", Score: 1}, {Member: "c", Score: 1.5}, {Member: "d", Score: 2}, {Member: "e", Score: inf}}...)
		must.Save(t, repo, p)
		require.ErrorIs(t, testbed.ErrOf(p.Scores.DeleteByScore(ctx, 0, math.NaN())), automap.ErrInvalid)
		require.Zero(t, must.Get(p.Scores.DeleteByScore(ctx, 2, 1))(t))
		require.Equal(t, 2, must.Get(p.Scores.DeleteByScore(ctx, 1, 1.5))(t))
		require.Equal(t, []automap.Scored[string]{{Member: "d", Score: 2}}, must.Get(p.Scores.Range(ctx, 1, 1))(t))
		require.Equal(t, 3, must.Get(p.Scores.DeleteByScore(ctx, -inf, inf))(t))
		require.Zero(t, must.Get(p.Scores.Len(ctx))(t), "the key that it has emptied does not pass for evicted")
		require.NoError(t, repo.Delete(ctx, "p"))
		require.ErrorIs(t, testbed.ErrOf(p.Scores.DeleteByScore(ctx, 0, 1)), automap.ErrNotFound)
	})
}

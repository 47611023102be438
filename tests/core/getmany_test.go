package core_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestGetMany(t *testing.T) {
	type seat struct {
		ID    int                  `json:"id"`
		Bags  automap.List[string] `json:"bags"`
		Views automap.Counter      `json:"views"`
	}
	type flight struct {
		automap.Root
		ID    string                  `json:"id"`
		Seats automap.LazyList[*seat] `json:"seats"`
	}
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		repo, calls := must.OpenCounted[flight](t, bed.Backend)
		f := &flight{ID: "f"}
		var all []string
		for i := range 1500 {
			all = append(all, strconv.Itoa(i))
			f.Seats.Add(&seat{ID: i, Bags: automap.List[string]{all[i]}, Views: automap.CounterOf(int64(i))})
		}
		must.Save(t, repo, f)
		f = must.Fetch(t, repo, "f")

		calls.Reset()
		seats := must.Get(f.Seats.GetMany(ctx, []string{"9", "007", "9", "9999"}, automap.With("views")))(t)
		require.JSONEq(t, `{"9":{"id":9,"bags":["9"],"views":9},"007":{"id":7,"bags":["7"],"views":7}}`, must.JSON(t, seats))
		require.Empty(t, must.Get(f.Seats.GetMany(ctx, nil))(t))
		require.Equal(t, 1, calls.RoundTrips())
		require.EqualValues(t, 10, must.Get(seats["9"].Views.Incr(ctx, 1))(t))
		require.Len(t, must.Get(f.Seats.GetMany(ctx, all))(t), len(all))
		require.Empty(t, must.Get(f.Seats.GetMany(ctx, []string{"9999"}))(t))

		require.ErrorIs(t, testbed.ErrOf(f.Seats.GetMany(ctx, []string{"1", ""})), automap.ErrInvalid)
		require.ErrorIs(t, testbed.ErrOf(f.Seats.GetMany(ctx, all, automap.With("nothing"))), automap.ErrInvalid)
		require.NoError(t, repo.Delete(ctx, "f"))
		require.ErrorIs(t, testbed.ErrOf(f.Seats.GetMany(ctx, all[:1])), automap.ErrNotFound)
	})
}

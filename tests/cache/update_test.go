package cache_test

import (
	"errors"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func addOne(b *Building) error {
	b.Count++
	return nil
}

func TestACachedUpdateIsOneRoundTrip(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed, _ bool) {
		repo, calls := must.OpenCounted[Building](t, bed.Backend, withCache)
		must.Save(t, repo, building("a", 3))
		calls.Reset()
		for range 5 {
			must.Get(repo.Update(t.Context(), "a", addOne))(t)
		}
		require.Equal(t, 5, calls.RoundTrips())
		require.EqualValues(t, 5, repo.CacheStats().Hits)
		require.EqualValues(t, 5, must.Fetch(t, must.Open[Building](t, bed.Other()), "a").Count)
	})
}

// The cache has a building with a count of 0, and another process has set that to 10 and added a flat.
func TestNothingComesOfAStaleSnapshot(t *testing.T) {
	errTooFew := errors.New("too few")
	callbacks := map[string]func(*Building) error{
		"a change": addOne,
		"an error": func(b *Building) error {
			if b.Count < 10 {
				return errTooFew
			}
			return addOne(b)
		},
		"no change": func(b *Building) error {
			if b.Count < 10 {
				return nil
			}
			return addOne(b)
		},
		"a value that cannot be stored": func(b *Building) error {
			if b.Count < 10 {
				b.Name = "\xff"
			}
			return addOne(b)
		},
		"a panic": func(b *Building) error {
			b.Flats[1].Bedrooms++
			return addOne(b)
		},
	}
	for name, callback := range callbacks {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, bed *testbed.Bed, _ bool) {
				repo, other := must.Open[Building](t, bed.Backend, withCache), must.Open[Building](t, bed.Other())
				must.Save(t, repo, building("a", 1))
				newer := building("a", 2)
				newer.Count = 10
				require.NoError(t, other.Replace(t.Context(), newer))
				require.EqualValues(t, 11, must.Get(repo.Update(t.Context(), "a", callback))(t).Count)
				require.EqualValues(t, 11, must.Fetch(t, other, "a").Count)
				require.Zero(t, repo.CacheStats().Hits)
			})
		})
	}
}

func TestACachedUpdateGoesByTheStoredRevAndExistence(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed, _ bool) {
		repo, other := must.Open[Building](t, bed.Backend, withCache), must.Open[Building](t, bed.Other())
		cached := building("a", 1)
		must.Save(t, repo, cached)
		current := must.Get(other.Update(t.Context(), "a", addOne))(t)
		cached = must.Get(repo.Update(t.Context(), "a", addOne, automap.IfRev(current.Rev())))(t)

		must.Get(other.Update(t.Context(), "a", addOne))(t)
		require.ErrorIs(t, testbed.ErrOf(repo.Update(t.Context(), "a", addOne, automap.IfRev(cached.Rev()))), automap.ErrConflict)
		require.EqualValues(t, 3, must.Fetch(t, repo, "a").Count)

		require.NoError(t, other.Delete(t.Context(), "a"))
		require.ErrorIs(t, testbed.ErrOf(repo.Update(t.Context(), "a", func(*Building) error { return errors.New("stale") })), automap.ErrNotFound)
		must.Save(t, repo, building("a", 1))
		require.NoError(t, other.Delete(t.Context(), "a"))
		created := must.Get(repo.Upsert(t.Context(), "a", addOne))(t)
		require.EqualValues(t, 1, created.Count)
		require.Empty(t, must.Fetch(t, other, "a").Flats)
	})
}

func TestWhatComesOfACurrentSnapshotIsReportedOnce(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed, _ bool) {
		repo, calls := must.OpenCounted[Building](t, bed.Backend, withCache)
		must.Save(t, repo, building("a", 1))
		runs, refusal := 0, errors.New("refused")
		refuse := func(*Building) error {
			runs++
			return refusal
		}
		require.Same(t, refusal, testbed.ErrOf(repo.Update(t.Context(), "a", refuse)))
		require.PanicsWithValue(t, refusal, func() {
			_, _ = repo.Update(t.Context(), "a", func(b *Building) error { panic(refuse(b)) })
		})
		require.Equal(t, 2, runs)

		// An answer that cannot be confirmed is not given.
		outage := errors.New("outage")
		calls.SetHooks(testbed.Hooks{BeforeRead: func([]backend.ReadPlan) error { return outage }})
		require.ErrorIs(t, testbed.ErrOf(repo.Update(t.Context(), "a", refuse)), outage)
		require.PanicsWithValue(t, "bug", func() { _, _ = repo.Update(t.Context(), "a", func(*Building) error { panic("bug") }) })
	})
}

func TestAPanicAfterTheWriteOfACachedUpdateDoesNotRepeatIt(t *testing.T) {
	bed := testbed.Memory.New(t)
	repo, calls := must.OpenCounted[Building](t, bed.Backend, withCache)
	must.Save(t, repo, building("a", 1))
	calls.SetHooks(testbed.Hooks{AfterWrite: func(backend.WritePlan, backend.WriteResult) error {
		calls.SetHooks(testbed.Hooks{})
		panic("a hook's bug")
	}})
	require.Panics(t, func() { _, _ = repo.Update(t.Context(), "a", addOne) })
	require.EqualValues(t, 1, must.Fetch(t, repo, "a").Count)
}

func TestACallbackOnAStaleSnapshotCanEndItsGoroutine(t *testing.T) {
	bed := testbed.Memory.New(t)
	repo, other := must.Open[Building](t, bed.Backend, withCache), must.Open[Building](t, bed.Other())
	must.Save(t, repo, building("a", 1))
	must.Get(other.Update(t.Context(), "a", addOne))(t)
	var running sync.WaitGroup
	running.Go(func() {
		_, _ = repo.Update(t.Context(), "a", func(b *Building) error {
			b.Count = 100
			runtime.Goexit()
			return nil
		})
		t.Error("Update has returned")
	})
	running.Wait()
	require.EqualValues(t, 1, must.Fetch(t, repo, "a").Count)
}

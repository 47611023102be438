package cache_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/sample"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestSaveThenFetchIsNeverStale(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed, lags bool) {
		// Only an answer from a client-side cache can lag, so most pairs go there.
		pairs := testbed.Scale[int64](30, 300)
		if lags && !bed.Sharded {
			pairs = testbed.Scale[int64](1000, 10_000)
		}
		repo, b := must.Open[Building](t, bed.Backend, withCache), building("a", 1)
		must.Save(t, repo, b)
		var saved atomic.Int64
		var readers sync.WaitGroup
		defer readers.Wait()
		// Each pair sets off a burst of reads. Readers that never pause would starve the writer on two cores.
		bursts := make(chan struct{}, 2)
		defer close(bursts)
		for range cap(bursts) {
			readers.Go(func() {
				for range bursts {
					for range 2 {
						least := saved.Load()
						if got, err := repo.Fetch(t.Context(), "a"); assert.NoError(t, err) {
							assert.GreaterOrEqual(t, got.Count, least)
						}
						runtime.Gosched()
					}
				}
			})
		}
		for n := range pairs {
			for len(bursts) < cap(bursts) {
				bursts <- struct{}{}
			}
			b.Count, b.Flats[0].Bedrooms = n, int(n)
			must.Save(t, repo, b)
			saved.Store(n)
			b = must.Fetch(t, repo, "a")
			require.Equal(t, n, b.Count)
			require.EqualValues(t, n, b.Flats[0].Bedrooms)
		}
		assert.Positive(t, repo.CacheStats().Hits)
	})
}

// state sums up what a fetch of "a" gives.
func state(t *testing.T, repo *Buildings) string {
	b, err := repo.Fetch(t.Context(), "a")
	if errors.Is(err, automap.ErrNotFound) {
		return "missing"
	} else if err != nil {
		return err.Error()
	}
	return fmt.Sprint(b.Name, b.Flats[0].Bedrooms)
}

func rename(b *Building) error { b.Name = "second"; return nil }

// changes are the ways to change a stored building("a", 1), each with the state after it.
var changes = []struct {
	name, want string
	make       func(*testing.T, *Buildings) error
}{
	{"Update", "second0", func(t *testing.T, repo *Buildings) error {
		return testbed.ErrOf(repo.Update(t.Context(), "a", rename))
	}},
	{"UpdateItem", "first1", func(t *testing.T, repo *Buildings) error {
		return testbed.ErrOf(automap.UpdateItem(t.Context(), repo, automap.Path{"a", "flats", "A"}, func(f *sample.Flat) error { f.Bedrooms++; return nil }))
	}},
	{"Replace", "second0", func(t *testing.T, repo *Buildings) error {
		return repo.Replace(t.Context(), &Building{ID: "a", Name: "second", Flats: building("a", 1).Flats})
	}},
	{"Delete", "missing", func(t *testing.T, repo *Buildings) error { return repo.Delete(t.Context(), "a") }},
	{"Deleting", "missing", func(t *testing.T, repo *Buildings) error {
		return automap.Commit(t.Context(), repo.Deleting(must.Fetch(t, repo, "a")))
	}},
	{"Delete and create", "0", func(t *testing.T, repo *Buildings) error {
		return errors.Join(repo.Delete(t.Context(), "a"), repo.Save(t.Context(), &Building{ID: "a", Flats: building("a", 1).Flats}))
	}},
	{"deadline in the past", "missing", func(t *testing.T, repo *Buildings) error {
		return testbed.ErrOf(repo.Update(t.Context(), "a", rename, automap.ExpireAt(time.Unix(1, 0))))
	}},
}

func requireState(t *testing.T, repo *Buildings, want string, lags bool) {
	t.Helper()
	if lags {
		require.Eventually(t, func() bool { return state(t, repo) == want }, 10*time.Second, time.Millisecond)
	} else {
		require.Equal(t, want, state(t, repo))
	}
}

func TestChangesByOthersAreSeen(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed, lags bool) {
		repo, other := must.Open[Building](t, bed.Backend, withCache), must.Open[Building](t, bed.Other())
		check := func(name, want string, change func() error) {
			t.Run(name, func(t *testing.T) {
				require.NoError(t, repo.Replace(t.Context(), building("a", 1)))
				warm(t, repo, "a")
				require.NoError(t, change())
				requireState(t, repo, want, lags)
			})
		}
		for _, change := range changes {
			check(change.name, change.want, func() error { return change.make(t, other) })
		}
		check("FLUSHALL", "missing", func() error { bed.Reset(); return nil })
		check("root removed by hand", "missing", func() error {
			bed.Load(backend.Dump{"building:a": {Type: backend.TypeNone}, "building:{a}": {Type: backend.TypeNone}})
			return nil
		})
		check("expiry", "missing", func() error {
			_, err := other.Update(t.Context(), "a", rename, automap.TTL(100*time.Millisecond))
			for range 5 {
				bed.Pass(20 * time.Millisecond)
				state(t, repo)
			}
			return err
		})
	})
}

// frozen is a client-side cache that no invalidation ever reaches.
type frozen struct {
	backend.Backend
	answers map[string]backend.ReadResult
}

func (f frozen) Read(ctx context.Context, plans ...backend.ReadPlan) ([]backend.ReadResult, error) {
	results, err := f.Backend.Read(ctx, plans...)
	for i, result := range results {
		question := fmt.Sprint(plans[i].Ops)
		if plans[i].AllowStale {
			if _, ok := f.answers[question]; !ok {
				f.answers[question] = result
			}
			results[i] = f.answers[question]
		}
	}
	return results, err
}

func TestOwnWritesAreSeenWithoutInvalidation(t *testing.T) {
	for _, change := range changes {
		for _, moment := range []string{"quiet", "lost reply", "during a slow read"} {
			t.Run(change.name+"/"+moment, func(t *testing.T) {
				bed := testbed.Memory.New(t)
				repo, counting := must.OpenCounted[Building](t, frozen{bed.Backend, map[string]backend.ReadResult{}}, withCache)
				must.Save(t, repo, building("a", 1))
				warm(t, repo, "a")
				switch moment {
				case "lost reply":
					bed.Memory.FailNext(memory.ErrReplyLost)
					if err := change.make(t, repo); !errors.Is(err, automap.ErrOutcomeUnknown) {
						require.NoError(t, err)
					}
				case "quiet":
					require.NoError(t, change.make(t, repo))
				default:
					counting.SetHooks(testbed.Hooks{AfterRead: func([]backend.ReadPlan, []backend.ReadResult) error {
						counting.SetHooks(testbed.Hooks{})
						return change.make(t, repo)
					}})
					require.Equal(t, "first", must.Fetch(t, repo, "a", automap.With("mail")).Name)
				}
				for range 3 {
					require.Equal(t, change.want, state(t, repo))
				}
			})
		}
	}
}

func TestUpdateAndConflictsGetPastALaggingCache(t *testing.T) {
	store := memory.New()
	ctx, other := t.Context(), must.Open[Building](t, store)
	repo := must.Open[Building](t, frozen{store, map[string]backend.ReadResult{}}, withCache)
	must.Save(t, repo, building("a", 1))
	warm(t, repo, "a")
	require.NoError(t, testbed.ErrOf(other.Update(ctx, "a", rename)))
	stale := must.Fetch(t, repo, "a")
	require.Equal(t, "first", stale.Name)
	var lastSeen string
	updated := must.Get(repo.Update(ctx, "a", func(b *Building) error {
		lastSeen = b.Name
		return nil
	}))(t)
	assert.Equal(t, []string{"second", "second"}, []string{lastSeen, updated.Name})
	require.ErrorIs(t, repo.Save(ctx, stale), automap.ErrConflict)
	assert.Equal(t, "second0", state(t, repo))
}

func TestChangeDuringAReconnectIsSeen(t *testing.T) {
	testbed.EachRedis(t, func(t *testing.T, bed *testbed.Bed) {
		plain, proxy := bed.Proxied()
		repos := []*Buildings{must.Open[Building](t, plain, withCache), must.Open[Building](t, tracking(t, proxy.Addr), withCache)}
		other := must.Open[Building](t, bed.Backend)
		for _, repo := range repos {
			require.NoError(t, other.Replace(t.Context(), building("a", 1)))
			requireState(t, repo, "first0", true)
			warm(t, repo, "a")
			proxy.Disconnect()
			require.NoError(t, testbed.ErrOf(other.Update(t.Context(), "a", rename)))
			requireState(t, repo, "second0", true)

			warm(t, repo, "a")
			require.NoError(t, other.Delete(t.Context(), "a"))
			requireState(t, repo, "missing", true)
		}
	})
}

func TestObjectWithoutRevIsNotCached(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[Building](t, bed.Backend, withCache)
		for _, name := range []string{"first", "second"} {
			bed.Load(backend.Dump{"building:a": {Type: backend.TypeString, String: `{"id":"a","name":"` + name + `"}`}})
			assert.Equal(t, name, must.Fetch(t, repo, "a").Name)
		}
		assert.Zero(t, repo.CacheStats().Entries)
	})
}

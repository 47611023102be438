package otelautomap_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// watch is a repository with one stored shop, whose events and calls to the backend are recorded.
type watch struct {
	t      *testing.T
	repo   *automap.Repository[shop]
	shop   *shop
	calls  *testbed.Counting
	events []automap.Event
}

func newWatch(t *testing.T, b backend.Backend, options ...automap.RepoOption) *watch {
	w := &watch{t: t, calls: testbed.Count(b)}
	observer := automap.WithObserver(func(_ context.Context, e automap.Event) { w.events = append(w.events, e) })
	w.repo = newShops(t, w.calls, append(options, observer)...)
	w.shop = &shop{
		ID: "a", Name: "first", Parent: automap.RefTo[shop]("a"),
		Shelves: automap.List[*shelf]{{ID: "top", Goods: automap.List[string]{"tea"}}},
		Spares:  automap.LazyListOf(&shelf{ID: "old"}), Log: automap.AppendListOf("opened"),
	}
	require.NoError(t, w.repo.Save(t.Context(), w.shop))
	return w
}

// event returns the one event of an operation, after checking what holds for all.
func (w *watch) event(operation func() error) automap.Event {
	w.t.Helper()
	w.events = nil
	w.calls.Reset()
	before := time.Now()
	err := operation()
	after := time.Now()
	require.Len(w.t, w.events, 1)
	e := w.events[0]
	assert.Equal(w.t, err, e.Err, e.Op)
	assert.Equal(w.t, "shop", e.Collection, e.Op)
	assert.Equal(w.t, w.calls.RoundTrips(), e.RoundTrips, "the round trips of %s", e.Op)
	assert.WithinRange(w.t, e.Start, before, after, e.Op)
	assert.WithinRange(w.t, e.Start.Add(e.Duration), e.Start, after, e.Op)
	return e
}

func TestEachOperationIsOneEvent(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		w := newWatch(t, bed.Backend)
		ctx, r, s := t.Context(), w.repo, w.shop
		top, named := automap.Path{"a", "shelves", "top"}, automap.Query{Field: "name", In: []any{"first"}}
		stock := func(s *shelf) error { s.Goods = append(s.Goods, "jam"); return nil }
		load := func(context.Context) (*shop, error) { return &shop{}, nil }
		opened := must.OpenField[automap.Counter](t, r, "a", "visits")
		for _, step := range []struct {
			op  string
			run func() error
		}{
			{"Save", func() error { s.Sales++; return r.Save(ctx, s) }},
			{"Commit", func() error { s.Sales++; return automap.Commit(ctx, r.Saving(s), r.Saving(&shop{ID: "b"})) }},
			{"Replace", func() error { return r.Replace(ctx, &shop{ID: "b", Name: "second"}) }},
			{"Fetch", func() error { return testbed.ErrOf(r.Fetch(ctx, "a", automap.With("parent", "log"))) }},
			{"FetchMany", func() error { return testbed.ErrOf(r.FetchMany(ctx, []string{"a", "b", "none"})) }},
			{"FetchOrCreate", func() error { return testbed.ErrOf(r.FetchOrCreate(ctx, "c", load)) }},
			{"FetchItem", func() error { return testbed.ErrOf(automap.FetchItem[shelf](ctx, r, top)) }},
			{"FetchBy", func() error { return testbed.ErrOf(r.FetchBy(ctx, "name", "first")) }},
			{"Find", func() error { return testbed.ErrOf3(r.Find(ctx, named)) }},
			{"Count", func() error { return testbed.ErrOf(r.Count(ctx, named)) }},
			{"Exists", func() error { return testbed.ErrOf(r.Exists(ctx, "a")) }},
			{"Deadline", func() error { return testbed.ErrOf(r.Deadline(ctx, "a")) }},
			{"All", func() error { return testbed.ErrOf(testbed.Collect(r.All(ctx))) }},
			{"Ref.Load", func() error { return testbed.ErrOf(s.Parent.Load(ctx)) }},
			{"LazyList.Get", func() error { return testbed.ErrOf(s.Spares.Get(ctx, "old")) }},
			{"LazyList.All", func() error { return testbed.ErrOf(testbed.Collect(s.Spares.All(ctx))) }},
			{"LazyList.Load", func() error { return testbed.ErrOf(s.Spares.Load(ctx)) }},
			{"AppendList.Append", func() error { return testbed.ErrOf(s.Log.Append(ctx, "sold")) }},
			{"AppendList.Range", func() error { return testbed.ErrOf(s.Log.Range(ctx, 0, 1)) }},
			{"AppendList.All", func() error { return testbed.ErrOf(testbed.Collect(s.Log.All(ctx))) }},
			{"Counter.Incr", func() error { return testbed.ErrOf(s.Visits.Incr(ctx, 1)) }},
			{"Counter.Get", func() error { return testbed.ErrOf(opened.Get(ctx)) }},
			{"Value.Put", func() error { return s.Motto.Put(ctx, "fresh") }},
			{"Set.Insert", func() error { return testbed.ErrOf(s.Tags.Insert(ctx, "food")) }},
			{"Set.All", func() error { return testbed.ErrOf(testbed.Collect(s.Tags.All(ctx))) }},
			{"Map.Put", func() error { return s.Prices.Put(ctx, "tea", 3) }},
			{"SortedSet.Put", func() error { return s.Best.Put(ctx, "tea", 1) }},
			{"Update", func() error { return testbed.ErrOf(r.Update(ctx, "a", sell)) }},
			{"Upsert", func() error { return testbed.ErrOf(r.Upsert(ctx, "d", sell)) }},
			{"UpdateItem", func() error { return testbed.ErrOf(automap.UpdateItem(ctx, r, top, stock)) }},
			{"UpdateWhere", func() error { return testbed.ErrOf(r.UpdateWhere(ctx, named, sell)) }},
			{"Reindex", func() error { return r.Reindex(ctx) }},
			{"Delete", func() error { return r.Delete(ctx, "b") }},
			{"DeleteWhere", func() error { return testbed.ErrOf(r.DeleteWhere(ctx, named)) }},
		} {
			e := w.event(step.run)
			require.NoError(t, e.Err, step.op)
			assert.Equal(t, step.op, e.Op)
			assert.Positive(t, e.RoundTrips, step.op)
			assert.Zero(t, e.Retries, "the retries of %s", step.op)
			assert.Zero(t, e.CacheHits+e.CacheMisses, "the cache results of %s", step.op)
		}
	})
}

func TestConflictsAreRetries(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		w, rival, attempts := newWatch(t, bed.Backend), newShops(t, bed.Other()), 0
		e := w.event(func() error {
			return testbed.ErrOf(w.repo.Update(t.Context(), "a", func(s *shop) error {
				attempts++
				if attempts <= 2 {
					require.NoError(t, testbed.ErrOf(rival.Update(t.Context(), "a", sell)))
				}
				return sell(s)
			}))
		})
		require.NoError(t, e.Err)
		assert.Equal(t, 2, e.Retries)
	})
}

func TestOnlyAResentWriteIsARetry(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		w := newWatch(t, bed.Backend)
		loseOnce := func() error { w.calls.SetHooks(testbed.Hooks{}); return io.EOF }
		save := func(hooks testbed.Hooks) automap.Event {
			w.calls.SetHooks(hooks)
			e := w.event(func() error { w.shop.Sales++; return w.repo.Save(t.Context(), w.shop) })
			require.NoError(t, e.Err)
			return e
		}

		resent := save(testbed.Hooks{BeforeWrite: func(backend.WritePlan) error { return loseOnce() }})
		assert.Len(t, w.calls.Writes(), 2)
		assert.Equal(t, 1, resent.Retries)

		lookedUp := save(testbed.Hooks{AfterWrite: func(backend.WritePlan, backend.WriteResult) error { return loseOnce() }})
		assert.Len(t, w.calls.Writes(), 1)
		assert.Zero(t, lookedUp.Retries)
		assert.Equal(t, 2, lookedUp.RoundTrips)
	})
}

func TestCacheResults(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, w, other := t.Context(), newWatch(t, bed.Backend, automap.WithCache(automap.CacheConfig{})), newShops(t, bed.Other())
		fetch := func(ids ...string) (hitsAndMisses [2]int) {
			e := w.event(func() error { return testbed.ErrOf(w.repo.FetchMany(ctx, ids)) })
			require.NoError(t, e.Err)
			return [2]int{e.CacheHits, e.CacheMisses}
		}
		require.NoError(t, errors.Join(other.Save(ctx, &shop{ID: "b"}), other.Save(ctx, &shop{ID: "c"})))
		assert.Equal(t, [2]int{0, 1}, fetch("b"))
		assert.Equal(t, [2]int{1, 1}, fetch("b", "c"))
		assert.Equal(t, [2]int{2, 0}, fetch("b", "c"))
		require.NoError(t, testbed.ErrOf(other.Update(ctx, "b", sell)))
		assert.Equal(t, [2]int{0, 1}, fetch("b"))
	})
}

func TestFailuresAreEvents(t *testing.T) {
	store := memory.New()
	ctx, w, soldOut := t.Context(), newWatch(t, store), errors.New("sold out")
	ended, cancel := context.WithCancel(ctx)
	cancel()
	for want, operation := range map[error]func() error{
		automap.ErrNotFound: func() error { return testbed.ErrOf(w.repo.Fetch(ctx, "none")) },
		automap.ErrExists:   func() error { return w.repo.Save(ctx, &shop{ID: "a"}) },
		automap.ErrInvalid:  func() error { return testbed.ErrOf(w.repo.Fetch(ctx, "a", automap.With("typo"))) },
		context.Canceled:    func() error { return w.repo.Delete(ended, "a") },
		soldOut:             func() error { return testbed.ErrOf(w.repo.Update(ctx, "a", func(*shop) error { return soldOut })) },
		io.EOF:              func() error { store.FailNext(io.EOF); return testbed.ErrOf(testbed.Collect(w.repo.All(ctx))) },
		automap.ErrOutcomeUnknown: func() error {
			store.FailNext(memory.ErrReplyLost)
			return testbed.ErrOf(w.shop.Visits.Incr(ctx, 1))
		},
	} {
		assert.ErrorIs(t, w.event(operation).Err, want)
	}
}

func TestObserversRunInOrderWithTheCallersContext(t *testing.T) {
	type key struct{}
	var seen []any
	observer := func(name string) automap.RepoOption {
		return automap.WithObserver(func(ctx context.Context, e automap.Event) { seen = append(seen, name, ctx.Value(key{}), e.Collection) })
	}
	repo := newShops(t, memory.New(), observer("first"), observer("second"), automap.WithName("store"), automap.WithPrefix("app:"))
	require.NoError(t, testbed.ErrOf(repo.Upsert(context.WithValue(t.Context(), key{}, 7), "a", sell)))
	assert.Equal(t, []any{"first", 7, "store", "second", 7, "store"}, seen)

	_, err := automap.NewRepository[shop](memory.New(), automap.WithObserver(nil))
	assert.ErrorIs(t, err, automap.ErrInvalid)
}

func TestAllocationsAreTheSameWithAndWithoutAnObserver(t *testing.T) {
	allocations := func(options ...automap.RepoOption) float64 {
		ctx, repo := t.Context(), newShops(t, memory.New(), options...)
		require.NoError(t, repo.Save(ctx, &shop{ID: "a"}))
		return testing.AllocsPerRun(100, func() {
			if found, err := repo.Exists(ctx, "a"); !found {
				t.Fatal("the shop is missing:", err)
			}
		})
	}
	assert.Equal(t, allocations(), allocations(automap.WithObserver(func(context.Context, automap.Event) {})))
}

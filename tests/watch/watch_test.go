package watch_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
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

func TestWatchSeesEachKindOfChangeOnce(t *testing.T) {
	eachWay(t, func(t *testing.T, bed *testbed.Bed, way []automap.RepoOption) {
		ctx := t.Context()
		repo := must.Open[board](t, bed.Other(), way...)
		w := watch(t, must.Open[board](t, bed.Backend, way...), "b", automap.With("views"))
		require.Nil(t, w.next())
		b := &board{ID: "b", N: 1, Lanes: automap.List[*lane]{{ID: "l"}}}
		must.Save(t, repo, b)
		require.Equal(t, b.Rev(), w.next().Rev())

		// None of these changes the rev, so the next result is that of the Update.
		must.Get(b.Views.Incr(ctx, 5))(t)
		must.Get(b.Log.Append(ctx, 1))(t)
		must.Save(t, repo, b)
		set(t, repo, "b", 2)
		seen := w.next()
		require.Equal(t, []int64{2, 5}, []int64{int64(seen.N), seen.Views.Value()})

		must.Get(automap.UpdateItem(ctx, repo, automap.Path{"b", "lanes", "l"}, func(l *lane) error { l.Moves.Add(1); return nil }))(t)
		seen = w.next()
		seen.N = 3
		require.NoError(t, automap.Commit(ctx, repo.Saving(must.Fetch(t, repo, "b"), automap.TTL(time.Hour))))
		require.Equal(t, 2, w.next().N, "each object is a copy of its own")

		require.NoError(t, repo.Delete(ctx, "b"))
		require.Nil(t, w.next())
		require.NoError(t, repo.Delete(ctx, "b"))
		set(t, repo, "b", 4)
		require.Equal(t, 4, w.next().N)
		w.cancel()
		w.endsWith(context.Canceled)
	})
}

func TestWatchSeesAnExpiryAndDoesNotPutItOff(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		repo, _ := newBoard(t, bed.Backend, automap.WithSlidingTTL(time.Hour), automap.WithNotifications(), automap.WithPollInterval(time.Millisecond))
		require.NoError(t, repo.Save(t.Context(), must.Fetch(t, repo, "b"), automap.TTL(300*time.Millisecond)))
		w := watch(t, repo, "b")
		if w.next() != nil {
			bed.Pass(300 * time.Millisecond)
			require.Nil(t, w.next())
		}
	})
}

func TestSlowWatcherHoldsUpNoOtherAndComesToTheLastState(t *testing.T) {
	eachWay(t, func(t *testing.T, bed *testbed.Bed, way []automap.RepoOption) {
		repo, _ := newBoard(t, bed.Backend, append(slices.Clip(way), automap.WithCache(automap.CacheConfig{}))...)
		writer := must.Open[board](t, bed.Other(), way...)
		slow, quick := watch(t, repo, "b"), watch(t, repo, "b")
		slow.next()
		quick.next()
		for n := 1; n <= 20; n++ {
			set(t, writer, "b", n)
			require.Equal(t, n, quick.next().N)
		}
		// The slow one may have read one state while the test was not taking any.
		if slow.next().N != 20 {
			require.Equal(t, 20, slow.next().N)
		}
	})
}

func TestWatchGoesOnAfterDamage(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		repo, _ := newBoard(t, bed.Backend, polling...)
		sound := bed.Dump()
		bed.Load(backend.Dump{"board:b": {Type: backend.TypeString, String: "{"}})
		w := watch(t, repo, "b")
		r, _ := w.take()
		require.ErrorIs(t, r.err, automap.ErrCorrupt)
		bed.Load(backend.Dump{"board:b": sound["board:b"]})
		// Loading removes the key and sets it in one write.
		require.NotNil(t, w.next())
	})
}

func TestWatchRefusesBadInputAtOnce(t *testing.T) {
	repo := must.Open[board](t, memory.New())
	watch(t, repo, "").endsWith(automap.ErrInvalid)
	watch(t, repo, "b", automap.With("nothing")).endsWith(automap.ErrInvalid)
	watch(t, repo, "b", automap.TTL(time.Hour)).endsWith(automap.ErrInvalid)
	watch(t, new(automap.Repository[board]), "b").endsWith(automap.ErrInvalid)
	assert.ErrorIs(t, testbed.ErrOf(automap.NewRepository[board](memory.New(), automap.WithPollInterval(0))), automap.ErrInvalid)
}

type plain struct {
	automap.Root
	ID string `json:"id"`
	N  int    `json:"n"`
}

func TestWatchNeedsNothingNewOfADriver(t *testing.T) {
	older := testbed.Older(memory.New())
	require.ErrorIs(t, testbed.ErrOf(automap.NewRepository[plain](older, automap.WithNotifications())), automap.ErrUnsupported)
	repo := must.Open[plain](t, older, polling...)
	w := watch(t, repo, "p")
	require.Nil(t, w.next())
	must.Save(t, repo, &plain{ID: "p", N: 1})
	require.Equal(t, 1, w.next().N)
}

func TestIdleWatchersCostOneRoundTripAPoll(t *testing.T) {
	repo, calls := must.OpenCounted[board](t, memory.New(), polling...)
	ids := []string{"a", "b", "c"}
	for _, id := range ids {
		set(t, repo, id, 1)
		for range 10 {
			watch(t, repo, id).next()
		}
	}
	// A watcher may take a moment to fall asleep, but then each poll has one plan for each object.
	polls := make(chan int, 1)
	calls.SetHooks(testbed.Hooks{BeforeRead: func(plans []backend.ReadPlan) error {
		select {
		case polls <- len(plans):
		default:
		}
		return nil
	}})
	for full := 0; full < 5; {
		plans := <-polls
		require.LessOrEqual(t, plans, len(ids))
		if plans == len(ids) {
			full++
		}
	}
}

func TestObserverLearnsOfAnOutageAndTheContextsErrorNamesIt(t *testing.T) {
	down := errors.New("the server is down")
	failures := make(chan struct{}, 1000)
	var reads atomic.Int32
	repo, calls := must.OpenCounted[board](t, memory.New(), automap.WithPollInterval(time.Millisecond), automap.WithObserver(func(_ context.Context, e automap.Event) {
		if e.Op == "Watch" && errors.Is(e.Err, down) {
			failures <- struct{}{}
		} else if e.Op == "Watch" {
			reads.Add(1)
		}
	}))
	w := watch(t, repo, "b")
	require.Nil(t, w.next())
	require.EqualValues(t, 1, reads.Load())
	calls.SetHooks(testbed.Hooks{BeforeRead: func([]backend.ReadPlan) error { return down }})
	<-failures
	<-failures
	w.cancel()
	r, _ := w.take()
	require.ErrorIs(t, r.err, context.Canceled)
	require.ErrorIs(t, r.err, down)
}

func TestSecretIDStaysOutOfAWatchersError(t *testing.T) {
	w := watch(t, must.Open[board](t, memory.New(), automap.WithSecretIDs()), "hunter2")
	w.next()
	w.cancel()
	r, _ := w.take()
	require.ErrorIs(t, r.err, context.Canceled)
	repo := must.Open[board](t, memory.New(), automap.WithSecretIDs())
	f, _ := follow(t, must.OpenField[automap.Stream[int]](t, repo, "hunter2", "log"), "").take()
	require.ErrorIs(t, f.err, automap.ErrNotFound)
	require.NotContains(t, r.err.Error()+f.err.Error(), "hunter2")
}

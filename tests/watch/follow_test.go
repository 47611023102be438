package watch_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestFollowGetsTheBacklogAndThenEachWayToAppend(t *testing.T) {
	eachWay(t, func(t *testing.T, bed *testbed.Bed, way []automap.RepoOption) {
		ctx := t.Context()
		repo, b := newBoard(t, bed.Other(), way...)
		reader := must.Open[board](t, bed.Backend, way...)
		for path, s := range map[*automap.Path]*automap.Stream[int]{{"b", "log"}: &b.Log, {"b", "lanes", "l", "moves"}: &b.Lanes[0].Moves} {
			cursor := must.Get(s.Append(ctx, 1, 2))(t)
			must.Get(s.Append(ctx, numbers(3, 1000)...))(t)
			opened := must.OpenField[automap.Stream[int]](t, reader, *path...)
			whole, rest := follow(t, opened, ""), follow(t, opened, cursor)
			requireEntries(t, whole, 1, 1000)
			requireEntries(t, rest, 3, 1000)

			id := must.Get(s.Append(ctx, 1001))(t)
			require.Equal(t, automap.Entry[int]{ID: id, Value: 1001}, whole.next())
			require.NoError(t, automap.Commit(ctx, s.Appending(1002)))
			requireEntries(t, whole, 1002, 1002)
			s.Add(1003)
			must.Save(t, repo, b)
			requireEntries(t, whole, 1003, 1003)
			requireEntries(t, rest, 1001, 1003)
		}
	})
}

func TestFollowerThatFellBehindMaxGetsErrTrimmed(t *testing.T) {
	eachWay(t, func(t *testing.T, bed *testbed.Bed, way []automap.RepoOption) {
		ctx := t.Context()
		_, b := newBoard(t, bed.Backend, way...)
		old := must.Get(b.Recent.Append(ctx, 1))(t)
		must.Get(b.Recent.Append(ctx, 2, 3, 4, 5))(t)
		follow(t, &b.Recent, old).endsWith(automap.ErrTrimmed)

		f := follow(t, &b.Recent, "")
		requireEntries(t, f, 3, 5)
		must.Get(b.Recent.Append(ctx, 6, 7, 8))(t)
		requireEntries(t, f, 6, 8)
		must.Get(b.Recent.Append(ctx, 9, 10, 11, 12))(t)
		f.endsWith(automap.ErrTrimmed)
	})
}

// firstRead returns a follower that has made its first read, though there may be no entry to show that.
func firstRead(t *testing.T, bed *testbed.Bed, way []automap.RepoOption, path ...string) *feed[automap.Entry[int]] {
	read := make(chan struct{}, 1)
	observer := automap.WithObserver(func(context.Context, automap.Event) {
		select {
		case read <- struct{}{}:
		default:
		}
	})
	repo := must.Open[board](t, bed.Backend, append(slices.Clip(way), observer)...)
	f := follow(t, must.OpenField[automap.Stream[int]](t, repo, path...), "")
	<-read
	return f
}

func TestFollowFromTheStartOfAnEmptyStreamNoticesATrim(t *testing.T) {
	eachWay(t, func(t *testing.T, bed *testbed.Bed, way []automap.RepoOption) {
		_, b := newBoard(t, bed.Backend, way...)
		f := firstRead(t, bed, way, "b", "recent")
		must.Get(b.Recent.Append(t.Context(), 1, 2, 3, 4))(t)
		f.endsWith(automap.ErrTrimmed)
	})
}

func TestFollowEndsWhenItsOwnerGoes(t *testing.T) {
	eachWay(t, func(t *testing.T, bed *testbed.Bed, way []automap.RepoOption) {
		repo, b := newBoard(t, bed.Backend, way...)
		ofItem, ofRoot := firstRead(t, bed, way, "b", "lanes", "l", "moves"), firstRead(t, bed, way, "b", "log")
		b.Lanes = nil
		must.Save(t, repo, b)
		ofItem.endsWith(automap.ErrNotFound)
		require.NoError(t, repo.Delete(t.Context(), "b"))
		ofRoot.endsWith(automap.ErrNotFound)
	})
}

func TestFollowDoesNotRunOnIntoANewOwnersStream(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		// These writes publish nothing, so the followers sleep until the last one.
		quiet, b := newBoard(t, bed.Backend)
		loud := must.Open[board](t, bed.Backend, notified...)
		ofItem := firstRead(t, bed, notified, "b", "lanes", "l", "moves")
		lanes := b.Lanes
		b.Lanes = nil
		must.Save(t, quiet, b)
		b.Lanes = lanes
		must.Save(t, quiet, b)
		must.Get(must.Fetch(t, loud, "b").Lanes[0].Moves.Append(ctx, 1))(t)
		ofItem.endsWith(automap.ErrNotFound)

		ofRoot := firstRead(t, bed, notified, "b", "log")
		require.NoError(t, quiet.Delete(ctx, "b"))
		again := &board{ID: "b"}
		again.Log.Add(1)
		must.Save(t, loud, again)
		ofRoot.endsWith(automap.ErrNotFound)
	})
}

func TestPollNoticesAnExpiredOrEvictedStream(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		repo, b := newBoard(t, bed.Backend, append(slices.Clip(polling), automap.WithEviction())...)
		must.Get(b.Log.Append(t.Context(), 1))(t)
		f := follow(t, &b.Log, "")
		requireEntries(t, f, 1, 1)
		bed.Load(backend.Dump{b.Log.Key(): {Type: backend.TypeNone}})
		f.endsWith(automap.ErrNotFound)

		require.NoError(t, repo.Save(t.Context(), &board{ID: "b"}, automap.TTL(50*time.Millisecond)))
		f = follow(t, &b.Log, "")
		bed.Pass(50 * time.Millisecond)
		f.endsWith(automap.ErrNotFound)
	})
}

func TestFollowAStreamThatTheStoredObjectLacks(t *testing.T) {
	type before struct {
		automap.Root
		ID  string `json:"id"`
		Log []int  `json:"log"`
	}
	eachWay(t, func(t *testing.T, bed *testbed.Bed, way []automap.RepoOption) {
		must.Save(t, must.Open[before](t, bed.Backend, automap.WithName("board")), &before{ID: "b", Log: []int{1, 2}})
		b := must.Fetch(t, must.Open[board](t, bed.Backend, way...), "b")
		inline, missing := follow(t, &b.Log, ""), firstRead(t, bed, way, "b", "recent")
		requireEntries(t, inline, 1, 2)
		must.Get(b.Log.Append(t.Context(), 3))(t)
		must.Get(b.Recent.Append(t.Context(), 1))(t)
		requireEntries(t, inline, 3, 3)
		requireEntries(t, missing, 1, 1)
	})
}

func TestFollowReportsADamagedEntryAndGoesOn(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		_, b := newBoard(t, bed.Backend, polling...)
		entries := []backend.StreamEntry{{ID: "1-0", Value: "1"}, {ID: "2-0", Value: "{"}, {ID: "3-0", Value: `"x"`}, {ID: "4-0", Value: "2"}}
		bed.Load(backend.Dump{b.Log.Key(): {Type: backend.TypeStream, Stream: entries, LastID: "4-0"}})
		f := follow(t, &b.Log, "")
		requireEntries(t, f, 1, 1)
		for _, id := range []string{"2-0", "3-0"} {
			r, _ := f.take()
			require.ErrorIs(t, r.err, automap.ErrCorrupt)
			require.Equal(t, id, r.value.ID)
		}
		requireEntries(t, f, 2, 2)
		bed.Load(backend.Dump{b.Log.Key(): {Type: backend.TypeString}})
		f.endsWith(automap.ErrCorrupt)
	})
}

func TestFollowOfAStreamThatWasAddedLaterEndsWithItsOwner(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		older, loud := must.Open[plain](t, bed.Backend, automap.WithName("board")), must.Open[board](t, bed.Backend, notified...)
		log := must.OpenField[automap.Stream[int]](t, loud, "b", "log")
		for _, add := range []func(n int){
			func(n int) { must.Get(log.Append(ctx, n))(t) },
			func(n int) { must.Get(loud.Update(ctx, "b", func(b *board) error { b.Log.Add(n); return nil }))(t) },
		} {
			bed.Reset()
			must.Save(t, older, &plain{ID: "b"})
			f := firstRead(t, bed, notified, "b", "log")
			add(1)
			requireEntries(t, f, 1, 1)
			require.NoError(t, older.Delete(ctx, "b"))
			must.Save(t, older, &plain{ID: "b"})
			add(2)
			f.endsWith(automap.ErrNotFound)
		}
	})
}

func TestFollowYieldsNoEntryOnceItsContextHasEnded(t *testing.T) {
	_, b := newBoard(t, testbed.Memory.New(t).Backend)
	must.Get(b.Log.Append(t.Context(), 1, 2, 3))(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var errs []error
	for _, err := range b.Log.Follow(ctx, "") {
		errs = append(errs, err)
		cancel()
	}
	require.Len(t, errs, 2)
	require.ErrorIs(t, errs[1], context.Canceled)
}

func TestIdleFollowerOnlyPolls(t *testing.T) {
	for _, id := range []string{"marked", "unmarked"} {
		var reads atomic.Int32
		repo, calls := must.OpenCounted[board](t, memory.New(), automap.WithPollInterval(time.Millisecond), automap.WithObserver(func(_ context.Context, e automap.Event) {
			if e.Op == "Stream.Follow" {
				reads.Add(1)
			}
		}))
		must.Save(t, repo, &board{ID: "marked"})
		must.Save(t, must.Open[plain](t, calls, automap.WithName("board")), &plain{ID: "unmarked"})
		f := follow(t, must.OpenField[automap.Stream[int]](t, repo, id, "log"), "")
		require.Eventually(t, func() bool { return calls.RoundTrips() > 30 }, patience, time.Millisecond)
		require.EqualValues(t, 1, reads.Load(), id)
		require.NoError(t, repo.Delete(t.Context(), id))
		f.endsWith(automap.ErrNotFound)
	}
}

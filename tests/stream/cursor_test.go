package stream_test

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/streamid"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

const greatestID = "18446744073709551615-18446744073709551615"

func TestPagesInBothDirections(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		repo, c := newChat(t, bed)
		require.Empty(t, stored(t, &c.Log))
		ids := appendEach(t, &c.Log, 5)
		after := func(id string, limit int) []int { return values(must.Get(c.Log.After(ctx, id, limit))(t)) }
		before := func(id string, limit int) []int { return values(must.Get(c.Log.Before(ctx, id, limit))(t)) }

		assert.Equal(t, []automap.Entry[int]{{ID: ids[1], Value: 1}, {ID: ids[2], Value: 2}}, must.Get(c.Log.After(ctx, "", 2))(t))
		assert.Equal(t, []int{3, 4, 5}, after(ids[2], 9))
		assert.Equal(t, []int{1}, after("0-0", 1))
		assert.Equal(t, []automap.Entry[int]{{ID: ids[5], Value: 5}, {ID: ids[4], Value: 4}}, must.Get(c.Log.Before(ctx, "", 2))(t))
		assert.Equal(t, []int{3, 2, 1}, before(ids[4], 9))
		assert.Equal(t, []int{5}, before(greatestID, 1))
		for _, none := range [][]int{after(ids[5], 9), after(greatestID, 9), after("", 0), before(ids[1], 9), before("0-0", 9), before("", 0)} {
			assert.Empty(t, none)
		}
		assert.Equal(t, 5, must.Get(c.Log.Len(ctx))(t))
		assert.Equal(t, c.Rev(), must.Fetch(t, repo, "c").Rev(), "an append keeps the rev")
		assert.Empty(t, must.Get(c.Log.Append(ctx))(t))
	})
}

func TestCursorOutlivesItsEntry(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		_, c := newChat(t, bed)
		ids := appendEach(t, &c.Log, 6)
		require.Equal(t, 2, must.Get(c.Log.Delete(ctx, ids[3], ids[5], ids[3], "1-1"))(t))
		require.Equal(t, []int{4, 6}, values(must.Get(c.Log.After(ctx, ids[3], 9))(t)))
		require.Equal(t, 2, must.Get(c.Log.TrimThrough(ctx, ids[2]))(t))
		require.Equal(t, []int{4, 6}, values(must.Get(c.Log.After(ctx, ids[1], 9))(t)), "a removal that was asked for is no ErrTrimmed")

		require.Equal(t, 2, must.Get(c.Log.TrimThrough(ctx, greatestID))(t))
		require.Equal(t, backend.Entry{Type: backend.TypeStream, LastID: ids[6]}, bed.Dump()[c.Log.Key()], "an emptied stream keeps its last id")
		next := must.Get(c.Log.Append(ctx, 7))(t)
		require.Positive(t, streamid.Of(next).Compare(streamid.Of(ids[6])))
	})
}

func TestCursorThatIsNoID(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		repo, calls := must.OpenCounted[chat](t, bed.Backend)
		log := must.OpenField[automap.Stream[int]](t, repo, "c", "log")
		for _, id := range []string{
			"x", "-", "+", "$", ">", "5", "5-", "-5", "1-*", "(1-1", "1-1-1", " 1-1", "1-1\r\n", "01-1", "+1-1", "1-1 COUNT 9", "1_0-1", "18446744073709551616-0",
		} {
			for _, err := range []error{
				testbed.ErrOf(log.After(ctx, id, 1)), testbed.ErrOf(log.Before(ctx, id, 1)), testbed.ErrOf(log.Delete(ctx, "1-1", id)),
				testbed.ErrOf(log.TrimThrough(ctx, id)), testbed.ErrOf(testbed.Collect(log.Follow(ctx, id))),
			} {
				assert.ErrorIs(t, err, automap.ErrInvalid, "%q", id)
				assert.ErrorContains(t, err, "is not a stream id")
			}
		}
		for _, err := range []error{
			testbed.ErrOf(log.Delete(ctx, "")), testbed.ErrOf(log.TrimThrough(ctx, "")), testbed.ErrOf(log.After(ctx, "", -1)), testbed.ErrOf(log.Before(ctx, "", -1)),
		} {
			assert.ErrorIs(t, err, automap.ErrInvalid)
		}
		assert.Zero(t, calls.RoundTrips())
	})
}

func TestMaxKeepsExactlyTheNewest(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		repo, c := newChat(t, bed)
		for _, s := range []*automap.Stream[int]{&c.Recent, &c.Rooms[0].Posts} {
			ids := appendEach(t, s, 5)
			require.Equal(t, []int{3, 4, 5}, stored(t, s))
			require.Equal(t, []int{3, 4, 5}, values(must.Get(s.After(ctx, ids[2], 9))(t)), "this reader has seen all that was dropped")
			require.ErrorIs(t, testbed.ErrOf(s.After(ctx, ids[1], 9)), automap.ErrTrimmed)
			require.ErrorIs(t, testbed.ErrOf(s.After(ctx, ids[1], 0)), automap.ErrTrimmed)
			require.Empty(t, must.Get(s.Before(ctx, ids[1], 9))(t))

			// Each way to add drops several at once, some of which it has added itself.
			for name, add := range map[string]func(values ...int) error{
				"Append": func(values ...int) error { return testbed.ErrOf(s.Append(ctx, values...)) },
				"Appending": func(values ...int) error {
					return automap.Commit(ctx, s.Appending(values[:2]...), s.Appending(values[2:]...))
				},
				"Add": func(values ...int) error { s.Add(values...); return repo.Save(ctx, c) },
			} {
				seen := must.Get(s.Before(ctx, "", 1))(t)[0].ID
				require.NoError(t, add(1, 2, 3), name)
				require.Len(t, must.Get(s.After(ctx, seen, 9))(t), 3, name)
				seen = must.Get(s.Before(ctx, "", 1))(t)[0].ID
				require.NoError(t, add(6, 7, 8, 9), name)
				require.Equal(t, []int{7, 8, 9}, stored(t, s), name)
				require.ErrorIs(t, testbed.ErrOf(s.After(ctx, seen, 9)), automap.ErrTrimmed, name)
			}
		}
	})
}

func TestLoweredMaxTakesEffectAtTheNextAppend(t *testing.T) {
	type unlimited struct {
		automap.Root
		ID     string              `json:"id"`
		Recent automap.Stream[int] `json:"recent"`
	}
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		repo, c := newChat(t, bed)
		wide := must.Fetch(t, must.Open[unlimited](t, bed.Backend, automap.WithName("chat")), "c")
		must.Get(wide.Recent.Append(t.Context(), make([]int, 5000)...))(t)
		newest := must.Get(wide.Recent.Before(t.Context(), "", 4))(t)
		must.Get(must.Fetch(t, repo, "c").Recent.Append(t.Context(), 1))(t)
		require.Equal(t, []int{0, 0, 1}, values(must.Get(c.Recent.After(t.Context(), newest[2].ID, 9))(t)))
		require.ErrorIs(t, testbed.ErrOf(wide.Recent.After(t.Context(), newest[3].ID, 9)), automap.ErrTrimmed)
	})
}

func TestReaderOfARacingStreamMissesNothingInSilence(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		_, c := newChat(t, bed)
		cursor, last := appendEach(t, &c.Recent, 1)[1], 1
		total := testbed.Scale(300, 2000)
		var writer sync.WaitGroup
		defer writer.Wait()
		writer.Go(func() {
			for i := 2; i <= total; i++ {
				assert.NoError(t, testbed.ErrOf(c.Recent.Append(ctx, i)))
			}
		})
		for last < total && !t.Failed() {
			page, err := c.Recent.After(ctx, cursor, 2)
			if err != nil {
				require.ErrorIs(t, err, automap.ErrTrimmed)
				page = must.Get(c.Recent.After(ctx, "", 1))(t)
				require.Greater(t, page[0].Value, last+1, "ErrTrimmed means that something was missed")
				last = page[0].Value - 1
			}
			for _, e := range page {
				require.Equal(t, last+1, e.Value)
				cursor, last = e.ID, e.Value
			}
		}
	})
}

func TestDamagedEntryIsNamed(t *testing.T) {
	testbed.EachRedis(t, func(t *testing.T, bed *testbed.Bed) {
		_, c := newChat(t, bed)
		first := appendEach(t, &c.Log, 1)[1]
		for _, fields := range [][]string{{"json", `"text"`}, {"other", "1"}, {"a", "1", "b", "2"}} {
			id := bed.Server.Must(t, slices.Concat([]string{"XADD", c.Log.Key(), "*"}, fields)...).(string)
			for _, err := range []error{testbed.ErrOf(c.Log.After(t.Context(), "", 9)), testbed.ErrOf(c.Log.Before(t.Context(), "", 9))} {
				require.ErrorIs(t, err, automap.ErrCorrupt)
				require.ErrorContains(t, err, "entry "+id)
			}
			require.Equal(t, 1, must.Get(c.Log.Delete(t.Context(), id))(t))
		}
		bed.Server.Must(t, "XADD", c.Log.Key(), "*", "source", "import", "json", "2")
		require.Equal(t, []int{2}, values(must.Get(c.Log.After(t.Context(), first, 9))(t)), "further fields do no harm")
	})
}

func TestKeyServesAConsumerGroup(t *testing.T) {
	testbed.EachRedis(t, func(t *testing.T, bed *testbed.Bed) {
		_, c := newChat(t, bed, automap.WithTTL(time.Hour))
		bed.Server.Must(t, "XGROUP", "CREATE", c.Posts.Key(), "mailers", "$", "MKSTREAM")
		id := must.Get(c.Posts.Append(t.Context(), &post{"hi"}))(t)
		require.Equal(t, []any{[]any{c.Posts.Key(), []any{[]any{id, []any{"json", `{"text":"hi"}`}}}}},
			bed.Server.Must(t, "XREADGROUP", "GROUP", "mailers", "one", "STREAMS", c.Posts.Key(), ">"))
		dump := bed.Dump()
		require.Equal(t, dump["chat:c"].Deadline, dump[c.Posts.Key()].Deadline, "an append gives the deadline to a key that the caller has made")
	})
}

package plans_test

import (
	"math"
	"testing"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
)

// Channel has streams at two levels.
type Channel struct {
	automap.Root
	ID      string                 `json:"id"`
	Seats   automap.Counter        `json:"seats"`
	Posts   automap.Stream[string] `json:"posts" automap:"max=2"`
	Threads automap.List[*Thread]  `json:"threads"`
}

type Thread struct {
	ID      string                 `json:"id"`
	Replies automap.Stream[string] `json:"replies"`
}

func TestStreamsAndLiveChanges(t *testing.T) {
	tr, ctx := record(t, "stream"), t.Context()
	channels, users := open[Channel](tr, automap.WithNotifications()), open[Shop](tr)
	c := &Channel{ID: "c", Seats: automap.CounterOf(1), Threads: automap.List[*Thread]{{ID: "t"}}}
	c.Threads[0].Replies.Add("first")
	tr.step("create, with WithNotifications", channels.save(c))
	// Ids in the future keep the clock out of the transcript.
	tr.byHand(backend.XPut, "channel:c:posts", "9000000000000-0", `"old"`)
	tr.step("Append", func() error { return tr.result(c.Posts.Append(ctx, "a", "b")) })
	tr.step("After", func() error { return tr.result(c.Posts.After(ctx, "9000000000000-1", 10)) })
	tr.step("After a cursor that is behind", func() error { return testbed.ErrOf(c.Posts.After(ctx, "1-0", 10)) })
	tr.step("Before", func() error { return tr.result(c.Posts.Before(ctx, "", 1)) })
	tr.step("Delete", func() error { return tr.result(c.Posts.Delete(ctx, "9000000000000-2")) })
	tr.step("TrimThrough", func() error { return tr.result(c.Posts.TrimThrough(ctx, "9000000000000-1")) })
	for _, id := range []string{"first", "second"} {
		tr.step("live changes beside a create", func() error {
			return automap.Commit(ctx, c.Seats.IncrementingWithin(-1, 0, math.MaxInt64), users.Saving(&Shop{ID: id}), c.Posts.Appending(id))
		})
	}
	c.Threads = nil
	tr.step("remove an item, and a live change beside a new deadline", func() error {
		return automap.Commit(ctx, channels.Saving(c, automap.Persist()), c.Seats.Incrementing(1))
	})
}

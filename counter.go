package automap

import (
	"context"
	"errors"
	"math"
	"strconv"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/live"
	"github.com/automap/automap/internal/txn"
)

// Counter is a live int64 that many clients can change at once. It is 0 until it is first changed.
//
// The same holds for all live fields. Each method with a context is one atomic round trip, and leaves the object's
// rev and the value in memory as they are. A write conflicts with nobody, is ErrOutcomeUnknown if its reply is lost,
// and is refused inside an Update callback. The value is in memory after With, the eager tag or an assignment.
//
// Assigning a field that was loaded makes Save fail with ErrConflict if someone else has changed it in between.
//
// If a field was added to the struct after an object was stored, the first write to it also adds its marker to the
// object. That one write changes the rev, as IfRev sees it, but makes no Save conflict.
type Counter struct {
	_ [0]*int64
	cell
}

// CounterOf returns a counter that is set to n at Save.
func CounterOf(n int64) Counter {
	var c Counter
	assign(&c.cell, cloned([]int64{n}))
	return c
}

// Value returns the number in memory, or 0 if it is not loaded.
func (c *Counter) Value() int64 {
	n, _ := first[int64](inMemory(&c.cell))
	return n
}

// Loaded reports whether the number is in memory.
func (c *Counter) Loaded() bool { return loaded(&c.cell) }

// Key returns the Redis key, for other commands through the caller's own client, or "" before the first Save.
// Such a command checks no owner, and gives a key that it creates no deadline.
func (c *Counter) Key() string { return storageKey(&c.cell) }

// Get reads the number.
func (c *Counter) Get(ctx context.Context) (int64, error) {
	items, err := readItems(ctx, &c.cell, "Counter.Get", backend.Get)
	n, _ := first[int64](items)
	return n, err
}

// Incr adds delta and returns the sum. One that would overflow is ErrInvalid.
func (c *Counter) Incr(ctx context.Context, delta int64) (int64, error) {
	return atPlace(ctx, &c.cell, "Counter.Incr", func(f live.Field) (int64, error) {
		n, _, err := increment(f, delta, nil)
		return n, err
	})
}

// IncrWithin adds delta only if the sum is from low to high, both included. It returns the number afterwards, and
// whether it added.
func (c *Counter) IncrWithin(ctx context.Context, delta, low, high int64) (n int64, added bool, err error) {
	n, err = atPlace(ctx, &c.cell, "Counter.IncrWithin", func(f live.Field) (n int64, err error) {
		if low > high {
			return 0, errBounds
		}
		n, added, err = increment(f, delta, new(live.StartGuard("", live.Increment("", delta, low, high))))
		return n, err
	})
	return n, added, err
}

// Incrementing returns the change that Incr would make, for a Commit.
func (c *Counter) Incrementing(delta int64) Change {
	return c.IncrementingWithin(delta, math.MinInt64, math.MaxInt64)
}

// IncrementingWithin is Incrementing, but the Commit is ErrOutOfRange unless the sum is from low to high, both included.
// The sum counts the Commit's earlier increments of the counter.
func (c *Counter) IncrementingWithin(delta, low, high int64) Change {
	return liveChange(&c.cell, func(h *field.Handle) (txn.LiveOp, error) {
		if low > high {
			return txn.LiveOp{}, errBounds
		}
		return live.Increment(h.StorageKey(), delta, low, high), nil
	})
}

var errBounds = invalid("low is greater than high")

// increment adds delta if the condition holds or is nil. It returns the number afterwards, and whether it added.
func increment(f live.Field, delta int64, condition *backend.Op) (n int64, added bool, err error) {
	reply, err := f.WriteIf(condition, backend.Op{Kind: backend.IncrBy, Args: []string{strconv.FormatInt(delta, 10)}})
	if errors.Is(err, txn.ErrCondition) {
		return reply.Int(), false, nil
	}
	if errors.Is(err, backend.ErrBadNumber) {
		// The read fails if the cause is what is stored.
		if _, err = f.Values(backend.Get); err == nil {
			err = live.ErrOverflow(delta)
		}
	}
	return reply.Int(), fault.Applied(err), err
}

// Clear removes the key, so that the counter is 0.
func (c *Counter) Clear(ctx context.Context) error { return clearField(ctx, &c.cell, "Counter.Clear") }

// MarshalJSON writes the number, or null if it is not loaded.
func (c Counter) MarshalJSON() ([]byte, error) {
	if !c.Loaded() {
		return null(), nil
	}
	return marshal(new(c.Value()))
}

// UnmarshalJSON assigns a number. It does nothing for null, or for the number that is loaded.
func (c *Counter) UnmarshalJSON(data []byte) error {
	return unmarshalEdit(c, &c.cell, data, new(int64), singleAssignment)
}

package rueidis

import (
	"context"
	"sync/atomic"
	"time"
)

// replyTimeout bounds a write whose context cannot end, since rueidis sets no limit on a blocking command. It bounds
// the wait for a permit too, separately.
const replyTimeout = 30 * time.Second

// timeout gives deadlines to contexts that cannot end. Calls that start at about the same time share one deadline,
// because a timer for each would be a noticeable part of a small write's cost.
type timeout struct {
	length time.Duration
	latest atomic.Pointer[sharedDeadline]
}

// sharedDeadline is a context that serves the calls which start before closes.
type sharedDeadline struct {
	context.Context
	closes time.Time
}

// bound returns a context with the values of endless. It ends after the timeout's length, or up to a thirtieth later.
func (t *timeout) bound(endless context.Context) context.Context {
	shared := t.latest.Load()
	if shared == nil || time.Until(shared.closes) < 0 {
		closes := time.Now().Add(t.length / 30)
		ctx, cancel := context.WithDeadline(context.Background(), closes.Add(t.length))
		// Nobody knows when its last user is done, so the context is left to expire.
		_ = cancel
		shared = &sharedDeadline{ctx, closes}
		t.latest.Store(shared)
	}
	return boundContext{shared.Context, endless}
}

// boundContext ends with one context and has the values of another, which the client's hooks may need for tracing.
type boundContext struct {
	context.Context
	values context.Context
}

func (c boundContext) Value(key any) any {
	// Package context finds out through Value how a context ends.
	if value := c.Context.Value(key); value != nil {
		return value
	}
	return c.values.Value(key)
}

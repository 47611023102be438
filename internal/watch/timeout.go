package watch

import (
	"sync"
	"time"
)

// timeout bounds a batch, since a client may wait for ever on a connection that has gone silent. It doubles each time that
// it runs out, so that a very large read gets through in the end, and starts afresh once that has not happened for a while.
type timeout struct {
	mu sync.Mutex
	// raised takes the place of firstTimeout, until the given time.
	raised time.Duration
	until  time.Time
}

const (
	firstTimeout = 5 * time.Second
	lastTimeout  = 80 * time.Second
	// raiseLife is longer than a waiter takes to try again.
	raiseLife = 5 * time.Second
)

// length returns the time for a batch that is sent now.
func (t *timeout) length(now time.Time) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	if now.After(t.until) {
		return firstTimeout
	}
	return t.raised
}

// ranOut notes that a batch which had that length has just run out of time.
func (t *timeout) ranOut(length time.Duration, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.raised, t.until = min(2*length, lastTimeout), now.Add(raiseLife)
}

package queue

import (
	"math/bits"
	"time"

	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/session"
)

// Role says which turns the attempts of a call take.
type Role int

const (
	// Rewriter is a call that reads and then writes, and that any other write outraces. Its first turn is shared, unless
	// others are taking sole turns already. Its later turns are sole.
	Rewriter Role = iota
	// Overwriter is a Rewriter that runs no function of the user's, and so is quick. Its first turn is always shared, which
	// spares it the wait behind a line of slow calls.
	Overwriter
	// Sharer is a write that seldom gains by being alone. Its turns are shared until it has lost sharerLosses times.
	Sharer
	// Bystander is a call that outraces nobody. It takes no turn until it has lost, and then sole ones.
	Bystander
)

const sharerLosses = 3

// Contender is the attempts of one call at one key. Each attempt is between a Begin and an End.
type Contender struct {
	queue *Queue
	key   string
	role  Role

	losses int
	// began is when the present attempt did. shortest and longest are how long the earlier ones took.
	began             time.Time
	shortest, longest time.Duration
	// turn is nil unless the present attempt has a turn of its own.
	turn *turn
	// writesBefore is how many writes the call had sent when that turn began.
	writesBefore int
}

// At returns a Contender for a key.
func (q *Queue) At(key string, role Role) *Contender {
	return &Contender{queue: q, key: key, role: role}
}

// Key returns the key that was given to At.
func (c *Contender) Key() string { return c.key }

// Begin waits until an attempt may start. If the call is in a turn at that key already, the attempt is part of that
// turn. Its error is that of the context, and needs no End.
func (c *Contender) Begin(s *session.Session) error {
	if c.role == Bystander && c.losses == 0 {
		c.began = time.Now()
		return nil
	}
	wanted := &turn{call: s.Stats, length: c.length(), losses: c.losses, sole: c.losses >= sharerLosses || c.losses > 0 && c.role != Sharer}
	got, admitted := c.queue.join(c.key, wanted, c.role == Rewriter)
	if admitted != nil {
		select {
		case <-admitted:
		case <-s.Context.Done():
			c.queue.leave(c.key, got, report{})
			return fault.At(c.key, "", fault.Errorf("%w, while waiting for other writers of the object", s.Context.Err()))
		}
	}
	if got == wanted {
		c.turn, c.writesBefore = got, s.Writes
	}
	c.began = time.Now()
	return nil
}

// WroteInCrowd reports whether the present attempt has sent a write in a shared turn, and other calls are in its line.
func (c *Contender) WroteInCrowd() bool {
	return c.turn != nil && !c.turn.sole && c.turn.call.Writes > c.writesBefore && c.queue.crowded(c.key)
}

// length returns how long the next attempt is expected to take. Mostly that is the shortest so far, because a callback
// that writes the object itself uses up whatever turn it gets. So that a call which really needs longer gets it now and
// then, it is the longest after 1, 2, 4, 8 and so on losses.
func (c *Contender) length() time.Duration {
	if bits.OnesCount(uint(c.losses)) == 1 {
		return c.longest
	}
	return c.shortest
}

// Outcome is how an attempt has ended.
type Outcome int

// The outcomes.
const (
	Failed Outcome = iota
	Outraced
	Succeeded
)

// End ends the attempt, and lets the next call go on. It may be called again, or on a nil Contender, to no effect.
func (c *Contender) End(outcome Outcome) {
	if c == nil || c.began.IsZero() {
		return
	}
	took := time.Since(c.began)
	if outcome == Outraced {
		c.losses++
		c.longest = max(c.longest, took)
		if c.losses == 1 || took < c.shortest {
			c.shortest = took
		}
	}
	if c.turn != nil {
		var r report
		if c.role == Rewriter || c.role == Overwriter {
			wrote := c.turn.call.Writes > c.writesBefore
			r.idle = outcome != Outraced && !wrote
			if outcome == Succeeded && wrote {
				r.wroteIn = max(took, 1)
			}
		}
		c.queue.leave(c.key, c.turn, r)
	}
	c.began, c.turn = time.Time{}, nil
}

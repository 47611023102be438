package watch

import (
	"context"
	"sync"

	"github.com/automap/automap/internal/session"
)

// crowd is the waiters of a Hub, from the arrival of the first until none is left.
type crowd struct {
	// driver sends the waiters' reads through reads.
	driver *session.Driver
	reads  *batcher
	// stop ends the goroutines that serve the crowd.
	stop context.CancelFunc
	// pollNow cuts the pause before the next poll short.
	pollNow chan struct{}

	mu sync.Mutex
	// channels holds the waiters by the Channel and the Subject of their Topic.
	channels map[string]map[string]*audience
	sleepers map[*sleeper]bool
	// subscription is nil while there is none.
	subscription *subscription
}

// audience is the waiters with one Topic.
type audience struct {
	size int
	// hint is closed by the next notification. It is nil if nobody has asked for it since the last, so that a burst of
	// notifications costs the same for any number of waiters.
	hint chan struct{}
}

func (c *crowd) add(topic Topic) {
	c.mu.Lock()
	defer c.mu.Unlock()
	subjects := c.channels[topic.Channel]
	if subjects == nil {
		subjects = map[string]*audience{}
		c.channels[topic.Channel] = subjects
		c.subscription.review(topic.Channel)
	}
	if subjects[topic.Subject] == nil {
		subjects[topic.Subject] = &audience{}
	}
	subjects[topic.Subject].size++
}

// remove reverses add, and reports whether that was the last waiter.
func (c *crowd) remove(topic Topic) (empty bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	subjects := c.channels[topic.Channel]
	if subjects[topic.Subject].size--; subjects[topic.Subject].size == 0 {
		delete(subjects, topic.Subject)
	}
	if len(subjects) == 0 {
		delete(c.channels, topic.Channel)
		c.subscription.review(topic.Channel)
	}
	return len(c.channels) == 0
}

// nextHint returns a channel that the next notification about a topic closes.
func (c *crowd) nextHint(topic Topic) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	a := c.channels[topic.Channel][topic.Subject]
	if a.hint == nil {
		a.hint = make(chan struct{})
	}
	return a.hint
}

// notify passes a message on to those whom it concerns. The caller holds the lock.
func (c *crowd) notify(channel, message string) {
	if message != "" {
		c.channels[channel][message].notify()
		return
	}
	for _, a := range c.channels[channel] {
		a.notify()
	}
}

func (a *audience) notify() {
	if a != nil && a.hint != nil {
		close(a.hint)
		a.hint = nil
	}
}

// sleep returns when the probe or the hint says that there may be news, or the context ends.
func (c *crowd) sleep(ctx context.Context, probe *Probe, hint <-chan struct{}) {
	s := newSleeper(probe)
	c.mu.Lock()
	c.sleepers[s] = true
	c.mu.Unlock()
	select {
	case <-s.woken:
	case <-hint:
	case <-ctx.Done():
	}
	c.mu.Lock()
	delete(c.sleepers, s)
	c.mu.Unlock()
}

// signal leaves a token in a channel with room for one, unless one is there.
func signal(tokens chan struct{}) {
	select {
	case tokens <- struct{}{}:
	default:
	}
}

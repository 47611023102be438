// Package watch lets any number of calls wait for changes in one repository, over a few connections.
//
// Each call is a waiter. It reads on its own goroutine, hands on what is new, and then leaves a Probe with the hub and
// sleeps. The hub wakes it when a poll of all the probes shows a change, or when a notification hints at one. So only the
// polls and the reads decide what a waiter sees, and a waiter that is busy costs the others nothing.
package watch

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/session"
)

// Hub is where the waiters of one repository meet. It has goroutines only while it has waiters.
type Hub struct {
	Driver *session.Driver
	// Interval is the pause between polls while there is no subscription.
	Interval time.Duration
	// Subscribes says that writers publish, so that a subscription is worth having.
	Subscribes bool

	mu sync.Mutex
	// crowd is nil while there is no waiter.
	crowd *crowd
}

// Topic is what a waiter wants notifications for.
type Topic struct {
	Channel string
	// Subject is the message that concerns the waiter, beside the empty one, which concerns all.
	Subject string
}

// Step reads through the driver that it is given, and hands on what is new. It returns the Probe to wait for, or nil to
// be called again at once.
type Step func(*session.Driver) (*Probe, error)

// ErrDone is the error by which a Step ends Repeat with none.
var ErrDone = errors.New("the caller has left the loop")

// Repeat calls step now, and again after each change, until the context ends or step fails in a way that will last.
// After any other failure it pauses and goes on.
func (h *Hub) Repeat(ctx context.Context, topic Topic, step Step) error {
	c := h.join(topic)
	defer h.leave(topic)
	s := c.driver.Begin(ctx)
	var pace session.Pacer
	var failure error
	for ctx.Err() == nil {
		// A notification that comes during the read may be about a later state, so it must count.
		hint := c.nextHint(topic)
		probe, err := step(c.driver)
		switch {
		case errors.Is(err, ErrDone):
			return nil
		case err == nil:
			failure = nil
			if probe != nil {
				c.sleep(ctx, probe, hint)
			}
		case ctx.Err() != nil:
		case isPermanent(err):
			return err
		default:
			if failure == nil {
				pace = s.Pacer(5*time.Millisecond, time.Second)
			}
			failure = err
			_ = pace.Pause(err)
		}
	}
	if failure != nil {
		return fault.Errorf("%w, while retrying after: %w", ctx.Err(), failure)
	}
	return ctx.Err()
}

// isPermanent reports whether trying again would meet the same error. Those of a connection or a server have no class.
func isPermanent(err error) bool {
	for _, class := range []error{fault.ErrNotFound, fault.ErrTrimmed, fault.ErrInvalid, fault.ErrTooLarge, backend.ErrUnsupported, backend.ErrInvalidPlan} {
		if errors.Is(err, class) {
			return true
		}
	}
	return fault.IsDamage(err)
}

func (h *Hub) join(topic Topic) *crowd {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.crowd == nil {
		h.crowd = h.start()
	}
	h.crowd.add(topic)
	return h.crowd
}

func (h *Hub) leave(topic Topic) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if empty := h.crowd.remove(topic); empty {
		h.crowd.stop()
		h.crowd = nil
	}
}

// start begins the polls and the subscription, for a first waiter.
func (h *Hub) start() *crowd {
	ctx, stop := context.WithCancel(context.Background())
	reads := startBatcher(ctx, h.Driver.Backend)
	driver := *h.Driver
	driver.Backend = reads
	c := &crowd{
		driver: &driver, reads: reads, stop: stop, channels: map[string]map[string]*audience{}, sleepers: map[*sleeper]bool{},
		pollNow: make(chan struct{}, 1),
	}
	go c.keepPolling(ctx, h.Interval)
	if h.Subscribes && h.Driver.Subscriber != nil {
		go c.keepSubscribed(ctx, h.Driver.Subscriber)
	}
	return c
}

package watch

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/session"
)

// Probe is a small read that tells whether a waiter has seen all there is.
type Probe struct {
	// Queries are one plan. Only the goroutine that polls gives them replies, and then calls Unchanged.
	Queries   []session.Query
	Unchanged func() bool
}

// sleeper is a waiter between two reads.
type sleeper struct {
	*Probe
	plan    backend.ReadPlan
	planKey string
	woken   chan struct{}
	// failures counts the polls in a row that have not answered the probe.
	failures int
}

func newSleeper(probe *Probe) *sleeper {
	plan := backend.ReadPlan{Ops: session.OpsOf(probe.Queries), NoWait: true}
	return &sleeper{Probe: probe, plan: plan, planKey: keyOf(plan), woken: make(chan struct{}, 1)}
}

const (
	// DefaultInterval is the Interval of a Hub whose user has not chosen one.
	DefaultInterval = 100 * time.Millisecond
	// safetyFactor is how much longer the pause is while a subscription works.
	safetyFactor = 20
	// A poll of many waiters is followed by a pause of restFactor times its length, so that polls leave the server and the
	// process most of their time. maxRest bounds that for a poll which has only waited for a server.
	restFactor = 4
	maxRest    = 2 * time.Second
	// maxFailures is how many polls in a row may fail before a waiter is woken to meet the failure itself, and report it.
	// Waking it for one would have every waiter read again whenever a connection breaks.
	maxFailures = 3
)

// keepPolling polls until the context ends.
func (c *crowd) keepPolling(ctx context.Context, interval time.Duration) {
	pause := time.NewTimer(interval)
	defer pause.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-pause.C:
		case <-c.pollNow:
		}
		began := time.Now()
		answered, next := c.poll(), interval
		if answered && c.isSubscribed() {
			// The product can overflow.
			next = max(interval, interval*safetyFactor)
		}
		pause.Reset(max(next, min(restFactor*time.Since(began), maxRest)))
	}
}

// poll sends the probes of all sleepers in one batch, and wakes those for whom there is news. It reports whether each
// probe was answered.
func (c *crowd) poll() (answered bool) {
	c.mu.Lock()
	sleepers := slices.Collect(maps.Keys(c.sleepers))
	c.mu.Unlock()
	var b batch
	positions := make([]int, len(sleepers))
	for i, s := range sleepers {
		positions[i] = b.add(s.planKey, s.plan)
	}
	c.reads.send(&b)
	answered = true
	for i, s := range sleepers {
		result := b.result(positions[i])
		if result.Err != nil {
			answered = false
			if s.failures++; s.failures >= maxFailures || isPermanent(result.Err) {
				signal(s.woken)
			}
			continue
		}
		s.failures = 0
		if session.Deliver(s.Queries, result.Replies); !s.Unchanged() {
			signal(s.woken)
		}
	}
	return answered
}

package testbed

import (
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/automap/automap/backend"
)

// Counting is a backend that records the calls that it passes on to another. It is safe for concurrent use.
type Counting struct {
	inner backend.Backend

	mu         sync.Mutex
	hooks      Hooks
	roundTrips int
	reads      []backend.ReadPlan
	writes     []backend.WritePlan
}

// Hooks run around the calls of a Counting backend, with no lock held. Any may be nil.
//
// An error from a hook is the result of the call, unwrapped: from a Before hook in place of the call, and from an
// After hook in place of its answer. An After hook runs only if the call gave no error. So an error from AfterWrite
// is a lost reply, and one from BeforeWrite is a lost request, or a refusal if it comes from backend.NotApplied.
type Hooks struct {
	BeforeRead  func(plans []backend.ReadPlan) error
	AfterRead   func(plans []backend.ReadPlan, results []backend.ReadResult) error
	BeforeWrite func(plan backend.WritePlan) error
	AfterWrite  func(plan backend.WritePlan, result backend.WriteResult) error
}

// Count wraps a backend.
func Count(inner backend.Backend) *Counting { return &Counting{inner: inner} }

// SetHooks replaces the hooks for the calls that start from now on. A hook may call it, to run only once.
func (c *Counting) SetHooks(hooks Hooks) { c.locked(func() { c.hooks = hooks }) }

// Reset forgets the calls so far, and keeps the hooks.
func (c *Counting) Reset() { c.locked(func() { c.roundTrips, c.reads, c.writes = 0, nil, nil }) }

// RoundTrips returns the number of calls to Read, Write and Scan, failed ones included.
func (c *Counting) RoundTrips() (n int) {
	c.locked(func() { n = c.roundTrips })
	return n
}

// Reads returns the plans given to Read, in order.
func (c *Counting) Reads() (plans []backend.ReadPlan) {
	c.locked(func() { plans = slices.Clone(c.reads) })
	return plans
}

// Writes returns the plans given to Write, in order.
func (c *Counting) Writes() (plans []backend.WritePlan) {
	c.locked(func() { plans = slices.Clone(c.writes) })
	return plans
}

// Info implements backend.Backend.
func (c *Counting) Info() backend.Info { return c.inner.Info() }

// Read implements backend.Backend.
func (c *Counting) Read(ctx context.Context, plans ...backend.ReadPlan) ([]backend.ReadResult, error) {
	hooks := c.record(plans)
	if hooks.BeforeRead != nil {
		if err := hooks.BeforeRead(plans); err != nil {
			return nil, err
		}
	}
	results, err := c.inner.Read(ctx, plans...)
	if err == nil && hooks.AfterRead != nil {
		if err := hooks.AfterRead(plans, results); err != nil {
			return nil, err
		}
	}
	return results, err
}

// Write implements backend.Backend.
func (c *Counting) Write(ctx context.Context, plan backend.WritePlan) (backend.WriteResult, error) {
	hooks := c.record(nil, plan)
	if hooks.BeforeWrite != nil {
		if err := hooks.BeforeWrite(plan); err != nil {
			return backend.WriteResult{}, err
		}
	}
	result, err := c.inner.Write(ctx, plan)
	if err == nil && hooks.AfterWrite != nil {
		if err := hooks.AfterWrite(plan, result); err != nil {
			return backend.WriteResult{}, err
		}
	}
	return result, err
}

// Scan implements backend.Backend.
func (c *Counting) Scan(ctx context.Context, req backend.ScanRequest) iter.Seq2[string, error] {
	c.record(nil)
	return c.inner.Scan(ctx, req)
}

// record counts one call, and returns the hooks for it.
func (c *Counting) record(reads []backend.ReadPlan, writes ...backend.WritePlan) Hooks {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.roundTrips++
	c.reads = append(c.reads, reads...)
	c.writes = append(c.writes, writes...)
	return c.hooks
}

func (c *Counting) locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

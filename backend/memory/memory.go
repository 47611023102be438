// Package memory is an automap backend that keeps its data in Go maps. It stores the same keys and bytes as the
// Redis drivers, so an application can test itself without a server, and can move the clock and inject failures.
package memory

import (
	"context"
	"errors"
	"iter"
	"sync"
	"time"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/keyspace"
)

// ErrReplyLost, given to FailNext, lets a write be applied and then fails it, as a dropped connection would.
var ErrReplyLost = errors.New("memory: the reply was lost")

// Backend is an in-memory store. It is safe for concurrent use. The zero value is empty and ready.
type Backend struct {
	mu     sync.Mutex
	keys   keyspace.Keyspace
	faults []error
	// sharded makes the store refuse what a cluster refuses.
	sharded       bool
	subscriptions map[*subscription]bool
}

// New returns an empty store.
func New() *Backend { return &Backend{} }

// NewSharded returns an empty store that refuses what Redis Cluster refuses: a repository without hash tags, and
// a Commit of objects with different tags.
func NewSharded() *Backend { return &Backend{sharded: true} }

// Evict removes keys, as a server that is short of memory does. Dump shows which there are.
func (b *Backend) Evict(keys ...string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, key := range keys {
		b.keys.Remove(key)
	}
}

// Advance moves the store's clock forward, so that keys expire without a wait. The clock also runs by itself.
// A repository on the store takes the times of its created, updated and expires tags from that clock.
func (b *Backend) Advance(d time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.keys.Advance(d)
}

// FailNext queues one outcome for each coming read, write or scan. An error fails that call and leaves the data as
// it was, and nil lets the call through. ErrReplyLost waits for a write. The reads of a Watch or a Follow count too.
func (b *Backend) FailNext(errs ...error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.faults = append(b.faults, errs...)
}

// Dump returns a copy of all that is stored.
func (b *Backend) Dump() backend.Dump {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.keys.Dump()
}

// Info implements backend.Backend.
func (b *Backend) Info() backend.Info {
	return backend.Info{Sharded: b.sharded, Kinds: keyspace.Kinds(), Clock: b, Subscriber: subscriber{b}}
}

// Now reads the store's clock.
func (b *Backend) Now() time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.keys.Now()
}

// Read implements backend.Backend.
func (b *Backend) Read(ctx context.Context, plans ...backend.ReadPlan) ([]backend.ReadResult, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.begin(ctx, false); err != nil {
		return nil, err
	}
	results := make([]backend.ReadResult, len(plans))
	for i, plan := range plans {
		if results[i].Err = b.checkShard(plan.Validate, plan.Ops); results[i].Err == nil {
			results[i].Replies, results[i].Err = b.keys.Read(plan)
		}
	}
	return results, nil
}

// Write implements backend.Backend.
func (b *Backend) Write(ctx context.Context, plan backend.WritePlan) (backend.WriteResult, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	fault := b.begin(ctx, true)
	if fault != nil && !errors.Is(fault, ErrReplyLost) {
		return backend.WriteResult{}, backend.NotApplied(fault)
	}
	var result backend.WriteResult
	err := b.checkShard(plan.Validate, plan.Guards, plan.Ops)
	if err == nil {
		result, err = b.keys.Write(plan)
	}
	if err == nil && result.Failed == nil {
		b.publish(plan.Ops)
	}
	if fault != nil {
		return backend.WriteResult{}, fault
	}
	if err != nil {
		return backend.WriteResult{}, backend.NotApplied(err)
	}
	return result, nil
}

// Scan implements backend.Backend. It yields the keys in order.
func (b *Backend) Scan(ctx context.Context, req backend.ScanRequest) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		keys, err := b.matching(ctx, req.Prefix)
		if err != nil {
			yield("", err)
			return
		}
		for _, key := range keys {
			if err := ctx.Err(); err != nil {
				yield("", err)
				return
			}
			if !yield(key, nil) {
				return
			}
		}
	}
}

func (b *Backend) matching(ctx context.Context, prefix string) ([]string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.begin(ctx, false); err != nil {
		return nil, err
	}
	return b.keys.Keys(prefix), nil
}

// begin returns the error that the call is to fail with, if any: that of the context, or the next one from FailNext.
func (b *Backend) begin(ctx context.Context, write bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if len(b.faults) == 0 || !write && errors.Is(b.faults[0], ErrReplyLost) {
		return nil
	}
	fault := b.faults[0]
	b.faults = b.faults[1:]
	return fault
}

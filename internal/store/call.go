package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
)

// Call is one operation of a user's on a store.
type Call struct {
	*Store
	*Stats
	Context context.Context
}

// Stats is what a call has cost so far.
type Stats struct {
	RoundTrips, Retries    int
	CacheHits, CacheMisses int
}

// Begin starts a call.
func (s *Store) Begin(ctx context.Context) *Call {
	both := &struct {
		Call
		Stats
	}{}
	both.Call = Call{s, &both.Stats, ctx}
	return &both.Call
}

// on continues the call on another store.
func (c *Call) on(s *Store) *Call { return &Call{s, c.Stats, c.Context} }

func (c *Call) supported(ops []backend.Op) error {
	for _, op := range ops {
		if !c.kinds[op.Kind] {
			return fault.New(backend.ErrUnsupported, "the driver does not know the operation %q: update it", op.Kind)
		}
	}
	return nil
}

// readEach runs plans in one round trip.
func (c *Call) readEach(plans []backend.ReadPlan) ([]backend.ReadResult, error) {
	if len(plans) == 0 {
		return nil, nil
	}
	for _, plan := range plans {
		if err := c.supported(plan.Ops); err != nil {
			return nil, err
		}
	}
	c.RoundTrips++
	return c.backend.Read(c.Context, plans...)
}

// reader runs the ops of one plan.
type reader func(ops ...backend.Op) ([]backend.Reply, error)

func (c *Call) read(ops ...backend.Op) ([]backend.Reply, error) {
	results, err := c.readEach([]backend.ReadPlan{{Ops: ops}})
	if err != nil {
		return nil, err
	}
	return results[0].Replies, results[0].Err
}

func (c *Call) write(plan backend.WritePlan) (backend.WriteResult, error) {
	if err := errors.Join(c.supported(plan.Guards), c.supported(plan.Ops), checkSize(plan)); err != nil {
		return backend.WriteResult{}, backend.NotApplied(err)
	}
	c.RoundTrips++
	return c.backend.Write(c.Context, plan)
}

// tidy sends a write of automap's own housekeeping, which needs no replica.
func (c *Call) tidy(guards []backend.Op, ops ...backend.Op) (*backend.FailedGuard, error) {
	result, err := c.write(backend.WritePlan{Guards: guards, Ops: ops})
	if errors.Is(err, backend.ErrNotReplicated) {
		err = nil
	}
	return result.Failed, err
}

// maxArguments keeps a write, with its keys and guards, within the arguments that Redis 6.2 takes in one request.
const maxArguments = 1_040_000

func checkSize(plan backend.WritePlan) error {
	arguments, bytes := 0, 0
	for _, ops := range [][]backend.Op{plan.Guards, plan.Ops} {
		for _, op := range ops {
			arguments += 1 + len(op.Args)
			for _, arg := range op.Args {
				bytes += len(arg)
			}
		}
	}
	if arguments <= maxArguments {
		arguments = 0
	}
	return new(fault.Budget).Spend(arguments, bytes)
}

// ids yields the id of each object, once.
func (c *Call) ids() iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		seen := map[string]bool{}
		c.RoundTrips++
		for key, err := range c.backend.Scan(c.Context, backend.ScanRequest{Prefix: c.Collection.Base()}) {
			if err != nil {
				yield("", err)
				return
			}
			if id, rest, ok := c.Collection.Owner(key); ok && rest == "" && !seen[id] {
				if seen[id] = true; !yield(id, nil) {
					return
				}
			}
		}
	}
}

// pacer spaces out the attempts of one loop.
type pacer struct {
	call    *Call
	backoff backoff.ExponentialBackOff
}

func (c *Call) pacer(first, longest time.Duration) pacer {
	return pacer{c, backoff.ExponentialBackOff{InitialInterval: first, MaxInterval: longest, Multiplier: 2, RandomizationFactor: 0.9}}
}

// contention paces retries after a rival's write.
func (c *Call) contention() pacer { return c.pacer(200*time.Microsecond, 50*time.Millisecond) }

// wait is sleep before an attempt that counts as a retry.
func (p *pacer) wait(reason error) error {
	p.call.Retries++
	return p.sleep(reason)
}

func (p *pacer) sleep(reason error) error { return p.call.sleep(p.backoff.NextBackOff(), reason) }

// sleep pauses. If the context ends first, it returns an error that also wraps the reason for the pause.
func (c *Call) sleep(d time.Duration, reason error) error {
	select {
	case <-time.After(d):
		return nil
	case <-c.Context.Done():
		return fmt.Errorf("%w, while retrying after: %w", c.Context.Err(), reason)
	}
}

func newToken() string { return rand.Text()[:layout.TokenSize] }

func isTypeError(err error) bool {
	_, ok := errors.AsType[*backend.TypeError](err)
	return ok
}

func unknown(cause error) error {
	return fault.New(fault.ErrOutcomeUnknown, "the write may or may not have been applied: %w", cause)
}

// Classify gives an error of the backend's about stored data its class, and returns any other as it is.
func Classify(err error) error {
	wrong, ok := errors.AsType[*backend.TypeError](err)
	if !ok || errors.Is(err, fault.ErrCorrupt) || errors.Is(err, fault.ErrOutcomeUnknown) {
		return err
	}
	var field string
	if located, ok := errors.AsType[*fault.Located](err); ok {
		field = located.Field
	}
	return fault.At(wrong.Key, field, fault.New(fault.ErrCorrupt, "%w", wrong))
}

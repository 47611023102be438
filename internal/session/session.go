// Package session is one call's way to the backend. It sends plans with the call's context, paces retries, and counts
// what the call has cost.
package session

import (
	"context"
	"errors"
	"iter"
	"reflect"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
)

// Driver is a backend, together with what it says of itself.
type Driver struct {
	Backend backend.Backend
	backend.Info
	known map[backend.Kind]bool
}

// NewDriver checks a backend. It does no I/O.
func NewDriver(b backend.Backend) (*Driver, error) {
	if v := reflect.ValueOf(b); b == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil, fault.New(fault.ErrInvalid, "the backend is nil")
	}
	d := &Driver{Backend: b, Info: b.Info(), known: map[backend.Kind]bool{}}
	for _, kind := range d.Kinds {
		d.known[kind] = true
	}
	return d, d.Err
}

// Supports reports whether the backend can execute an op. One that was written for an earlier release lacks the newer.
func (d *Driver) Supports(kind backend.Kind) bool { return d.known[kind] }

// Now is the time on the backend's clock if it has one, and otherwise on the system's.
func (d *Driver) Now() time.Time {
	if d.Clock != nil {
		return d.Clock.Now()
	}
	return time.Now()
}

func (d *Driver) checkKinds(ops []backend.Op) error {
	for _, op := range ops {
		if !d.known[op.Kind] {
			return fault.New(backend.ErrUnsupported, "the driver does not know the operation %q: update it", op.Kind)
		}
	}
	return nil
}

// Session is one call of a user's, on one goroutine.
type Session struct {
	*Driver
	*Stats
	Context context.Context
	// noWait says that the call tries a failed read again by itself.
	noWait bool
}

// Stats is what a call has cost so far.
type Stats struct {
	RoundTrips, Retries    int
	CacheHits, CacheMisses int
	// Writes counts the write plans that were sent.
	Writes int
	// Tolerated holds the failures that the call has gone on after. Only the observer learns of them.
	Tolerated []Failure
}

// Failure is the error of one step of a call.
type Failure struct {
	Step string
	Err  error
}

// Tolerate records the error of a step, if there is one.
func (s *Stats) Tolerate(step string, err error) {
	if err != nil {
		s.Tolerated = append(s.Tolerated, Failure{step, err})
	}
}

// Begin starts a call.
func (d *Driver) Begin(ctx context.Context) *Session {
	// One allocation serves both.
	both := &struct {
		Session
		Stats
	}{}
	both.Session = Session{Driver: d, Stats: &both.Stats, Context: ctx}
	return &both.Session
}

// On continues the call on the backend of another repository.
func (s *Session) On(d *Driver) *Session { return &Session{d, s.Stats, s.Context, s.noWait} }

// Polling is On for a call that tries a failed read again by itself. Its plans have NoWait.
func (s *Session) Polling(d *Driver) *Session { return &Session{d, s.Stats, s.Context, true} }

// cleanUpTime bounds the work that CleanUp allows.
const cleanUpTime = 10 * time.Second

// CleanUp runs work that must be done even if the call's context has ended.
func (s *Session) CleanUp(work func(*Session) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.Context), cleanUpTime)
	defer cancel()
	return work(&Session{s.Driver, s.Stats, ctx, s.noWait})
}

// Within runs work with a share of the call's time: half of what its context has left, and at most limit.
func (s *Session) Within(limit time.Duration, work func(*Session) error) error {
	ctx, cancel := context.WithTimeout(s.Context, s.Share(limit))
	defer cancel()
	return work(&Session{s.Driver, s.Stats, ctx, s.noWait})
}

// Share returns half of the time that the call's context has left, and at most limit.
func (s *Session) Share(limit time.Duration) time.Duration {
	if deadline, ok := s.Context.Deadline(); ok {
		return min(limit, time.Until(deadline)/2)
	}
	return limit
}

// ReadEach runs plans in one round trip. Each is atomic, and has its own error in its result.
func (s *Session) ReadEach(plans []backend.ReadPlan) ([]backend.ReadResult, error) {
	if len(plans) == 0 {
		return nil, nil
	}
	for i, plan := range plans {
		if err := s.checkKinds(plan.Ops); err != nil {
			return nil, err
		}
		plans[i].NoWait = s.noWait
	}
	s.RoundTrips++
	return s.Backend.Read(s.Context, plans...)
}

// Read runs one plan. It is a Reader.
func (s *Session) Read(ops ...backend.Op) ([]backend.Reply, error) {
	results, err := s.ReadEach([]backend.ReadPlan{{Ops: ops}})
	if err != nil {
		return nil, err
	}
	return results[0].Replies, results[0].Err
}

// Scan yields the keys that start with prefix.
func (s *Session) Scan(prefix string) iter.Seq2[string, error] {
	s.RoundTrips++
	return s.Backend.Scan(s.Context, backend.ScanRequest{Prefix: prefix})
}

// Write sends a plan once. Only package txn calls it, since only that changes an object's data.
func (s *Session) Write(plan backend.WritePlan) (backend.WriteResult, error) {
	if err := errors.Join(s.checkKinds(plan.Guards), s.checkKinds(plan.Ops)); err != nil {
		return backend.WriteResult{}, backend.NotApplied(err)
	}
	s.RoundTrips++
	s.Writes++
	return s.Backend.Write(s.Context, plan)
}

// Housekeep sends a write that changes no object's data: to a lease, a fence, an index, or the keys of a deleted
// object. It is no error if no replica confirms such a write. The result is the guard that failed, or nil.
func (s *Session) Housekeep(guards []backend.Op, ops ...backend.Op) (*backend.FailedGuard, error) {
	plan := backend.WritePlan{Guards: guards, Ops: ops}
	if err := fault.CheckSize(plan); err != nil {
		return nil, backend.NotApplied(err)
	}
	result, err := s.Write(plan)
	if fault.Applied(err) {
		return result.Failed, nil
	}
	return nil, err
}

// MaxSends is how often a step is tried while its replies are lost.
const MaxSends = 12

// UntilAnswered calls send again each time that its reply is lost, up to MaxSends times in all.
func UntilAnswered(send func() error) error {
	for sends := 1; ; sends++ {
		if err := send(); !fault.ReplyLost(err) || sends == MaxSends {
			return err
		}
	}
}

// Ensure is Housekeep for a write that may be applied twice, so that it is sent again if its reply is lost. It reports
// whether the guards held.
func (s *Session) Ensure(guards []backend.Op, ops ...backend.Op) (held bool, err error) {
	err = UntilAnswered(func() error {
		failed, err := s.Housekeep(guards, ops...)
		held = failed == nil && err == nil
		return err
	})
	return held, err
}

// Sleep pauses. If the context ends first, it returns an error that also wraps the reason for the pause.
func (s *Session) Sleep(d time.Duration, reason error) error {
	select {
	case <-time.After(d):
		return nil
	case <-s.Context.Done():
		return fault.Errorf("%w, while retrying after: %w", s.Context.Err(), reason)
	}
}

// Pacer spaces out the attempts of one loop, by pauses that grow.
type Pacer struct {
	session *Session
	backoff backoff.ExponentialBackOff
}

// Pacer returns one whose pauses grow from about first to about longest.
func (s *Session) Pacer(first, longest time.Duration) Pacer {
	return Pacer{s, backoff.ExponentialBackOff{InitialInterval: first, MaxInterval: longest, Multiplier: 2, RandomizationFactor: 0.9}}
}

// Contention returns the Pacer for retries after a rival's write.
func (s *Session) Contention() Pacer { return s.Pacer(200*time.Microsecond, 50*time.Millisecond) }

// Pause sleeps before the next attempt.
func (p *Pacer) Pause(reason error) error { return p.session.Sleep(p.backoff.NextBackOff(), reason) }

// Retry is Pause before an attempt that the call's Stats count as a retry.
func (p *Pacer) Retry(reason error) error {
	p.session.Retries++
	return p.Pause(reason)
}

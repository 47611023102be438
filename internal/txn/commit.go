// Package txn is the only way to change an object's data. A save, a delete, a live write and a write of the command's
// are each a Change, and Commit takes a list of them through five steps:
//
//  1. draft: work out the guards and ops of each change, and join them into one plan.
//  2. claim: add the new index entries.
//  3. send: write the plan, once.
//  4. settle: if the reply is lost, find out whether the plan was applied.
//  5. finish: bring the cache, the caller's objects and the indexes up to date.
//
// If a guard fails, the table in reason.go says whether the commit ends, or starts again at step 1.
package txn

import (
	"cmp"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/cache"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
)

// transaction is one attempt to apply the changes of a commit.
type transaction struct {
	// token names the attempt. It becomes the rev of each object that is written.
	token   string
	changes []*Change
	plan    backend.WritePlan
	// fenced is the change whose object's fence guards the plan, or nil.
	fenced  *Change
	learned learned
	// outcome spares a later call the settling of a transaction that was left pending. It is nil until that is known.
	outcome atomic.Pointer[error]
}

// Commit applies the changes as one write, or none of them. It does not try again after a conflict: Retry does.
// The drafters of Live changes must come last.
func Commit(s *session.Session, drafters ...Drafter) error {
	var known learned
	pace, lostClaims := s.Contention(), 0
	for attempt := 1; ; attempt++ {
		t, err := draft(s, drafters, known)
		if err == nil {
			err = t.run(s)
		}
		if errors.Is(err, fault.ErrTooLarge) && !errors.Is(err, fault.ErrOutcomeUnknown) && shrink(drafters) {
			continue
		}
		if err == nil || t == nil {
			return err
		}
		known = t.learned
		// The object is not written yet, and the next attempt has a new token, so it cannot be confused with this one.
		if _, lost := errors.AsType[ClaimLost](err); lost && lostClaims < session.MaxSends {
			lostClaims++
		} else if !errors.Is(err, ErrRedraft) {
			return fault.At(t.changes[0].Key, "", err)
		}
		if attempt == 1 {
			s.Retries++
		} else if err := pace.Retry(err); err != nil {
			return err
		}
	}
}

// shrink asks each drafter that can for a smaller draft, and reports whether one will give it.
func shrink(drafters []Drafter) (smaller bool) {
	for _, drafter := range drafters {
		if d, ok := drafter.(Shrinker); ok && d.Shrink() {
			smaller = true
		}
	}
	return smaller
}

// Plan returns what Commit would send first.
func Plan(s *session.Session, drafters ...Drafter) (backend.WritePlan, error) {
	t, err := draft(s, drafters, learned{})
	if err != nil {
		return backend.WritePlan{}, err
	}
	return t.plan, nil
}

// draft is step 1.
func draft(s *session.Session, drafters []Drafter, known learned) (*transaction, error) {
	t, keys := &transaction{learned: known}, map[string]bool{}
	for _, drafter := range drafters {
		// A live write would notice the cost of a token, which it does not need.
		if c, ready := drafter.(*Change); t.token == "" && (!ready || !c.Mode.leavesNoToken()) {
			t.token = object.NewToken()
		}
		c, err := drafter.Draft(s, t.token)
		if err != nil {
			return nil, err
		}
		if keys[c.Key] {
			return nil, fault.At(c.Key, "", fault.New(fault.ErrInvalid, "the object is in the commit twice"))
		}
		keys[c.Key] = true
		t.token = cmp.Or(c.Token, t.token)
		t.changes = append(t.changes, c)
	}
	if err := t.requireAsLoaded(s); err != nil {
		return nil, err
	}
	t.endLoads()
	t.shareNewDeadlines()
	t.requireFence()
	for _, c := range t.changes {
		c.nameKeysToCheck()
	}
	t.plan = join(t.changes)
	first := t.changes[0]
	if s.Sharded && slices.ContainsFunc(t.changes, func(c *Change) bool { return c.Objects.Keys.Tag(c.ID) != first.Objects.Keys.Tag(first.ID) }) {
		return nil, fault.New(backend.ErrUnsupported,
			"on a cluster, only objects with one hash tag share a slot and can be committed together: give them the same id, or ids that start alike under WithHashTagsBefore")
	}
	if first.Unlimited {
		return t, nil
	}
	err := fault.CheckSize(t.plan)
	if err != nil && first.Mode.leavesNoToken() {
		err = backend.NotApplied(err)
	}
	return t, fault.At(first.Key, "", err)
}

// join makes one plan of the changes. Its guards are in the order of the changes, which refusalAt relies on.
func join(changes []*Change) (plan backend.WritePlan) {
	if len(changes) == 1 {
		return backend.WritePlan{Guards: changes[0].guards, Ops: changes[0].appendNotice(slices.Clip(changes[0].Ops))}
	}
	for _, c := range changes {
		plan.Guards = append(plan.Guards, c.guards...)
	}
	// A change that inherits a deadline would pass it on to those after it, so the others go first. A Live change
	// inherits if its object's change does, so it comes before that either way.
	for _, inherits := range []bool{false, true} {
		for _, live := range []bool{true, false} {
			for _, c := range changes {
				if c.inherits() == inherits && (c.Mode == Live) == live {
					plan.Ops = append(plan.Ops, c.Ops...)
				}
			}
		}
	}
	for _, c := range changes {
		plan.Ops = c.appendNotice(plan.Ops)
	}
	return plan
}

// refusalAt returns the refusal by the guard at a position in the plan.
func refusalAt(changes []*Change, position int, saw backend.Reply) *refusal {
	for position >= len(changes[0].guards) {
		position -= len(changes[0].guards)
		changes = changes[1:]
	}
	return &refusal{changes[0].meanings[position], changes[0], session.Reply{Values: saw}}
}

// run takes a drafted transaction through steps 2 to 5.
func (t *transaction) run(s *session.Session) error {
	if err := t.claim(s); err != nil {
		return err
	}
	tickets := make([]cache.Ticket, len(t.changes))
	for i, c := range t.changes {
		tickets[i] = c.Cache.Begin(c.ID)
	}
	err := t.prolongKeys(s)
	if err == nil {
		err = t.send(s)
	} else {
		// Should the changes be left pending, settling them must not send a plan whose keys are not ready for it.
		t.outcome.Store(&errNeverSent)
	}
	err = alignKeys(s, t.changes, t.react(s, err))
	t.finish(s, t.changes, tickets, err)
	return err
}

// claim is step 2. If it fails, it takes back what it can.
func (t *transaction) claim(s *session.Session) error {
	for _, c := range t.changes {
		if c.Entries == nil {
			continue
		}
		err := fault.At(c.Key, "", c.Entries.Claim(s, t.changes))
		if err == nil {
			continue
		}
		for _, c := range t.changes {
			if c.Entries != nil {
				c.Entries.Withdraw(s)
			}
		}
		if errors.Is(err, fault.ErrDuplicate) {
			// A stale copy may claim a value that its object has given up since. That is a conflict, not a duplicate.
			return cmp.Or(t.react(s, check(s, revGuards(t.changes))), err)
		}
		return err
	}
	return nil
}

// revGuards returns the changes with no guards but those that each object is at its rev, or that a new id is free.
func revGuards(changes []*Change) []*Change {
	copies := make([]*Change, len(changes))
	for i, c := range changes {
		end := slices.IndexFunc(c.meanings, func(m meaning) bool { return m.reason == revMoved || m.reason == idTaken })
		short := *c
		short.guards = c.guards[:end+1]
		copies[i] = &short
	}
	return copies
}

// send is step 3. Its error is a refusal if a guard has failed.
func (t *transaction) send(s *session.Session) error {
	if len(t.plan.Ops) == 0 {
		return check(s, t.changes)
	}
	result, err := s.Write(t.plan)
	switch first := t.changes[0]; {
	case result.Failed != nil:
		return refusalAt(t.changes, result.Failed.Index, result.Failed.Saw)
	case fault.ReplyLost(err):
		return t.settle(s, err, resendGuarded)
	case fault.Applied(err) && first.Mode == Live:
		for i, op := range t.plan.Ops {
			if op.Key == first.Key {
				first.Reply = result.Replies[i]
			}
		}
	}
	return err
}

// check evaluates the guards of changes by a read, and writes nothing. Its error is a refusal if a guard fails.
func check(s *session.Session, changes []*Change) error {
	var queries []session.Query
	var first *refusal
	for _, c := range changes {
		for i, guard := range c.guards {
			if c.meanings[i].reason == OutOfBounds {
				// A read would not tell the number that the guard saw, so this is left to the write.
				continue
			}
			// A plain read needs no script, and tells what the guard would have seen.
			read, holdsAt := guard, "1"
			switch {
			case guard.Kind == backend.HasType:
				read, holdsAt = layout.Op(backend.Type, guard.Key), guard.Args[0]
			case guard.Kind == backend.HEquals && len(guard.Args) == 2:
				read, holdsAt = layout.Op(backend.HMGet, guard.Key, guard.Args[0]), guard.Args[1]
			}
			queries = append(queries, session.Query{Op: read, Take: func(saw session.Reply) {
				if first == nil && (!saw.Present() || saw.Text() != holdsAt) {
					first = &refusal{c.meanings[i], c, saw}
				}
			}})
		}
	}
	if err := s.Ask(queries...); err != nil || first == nil {
		return err
	}
	return first
}

// finish is step 5, for the given changes of the transaction and their tickets. outcome is the result of the write.
func (t *transaction) finish(s *session.Session, changes []*Change, tickets []cache.Ticket, outcome error) {
	applied, unknown := fault.Applied(outcome), errors.Is(outcome, fault.ErrOutcomeUnknown)
	for i, c := range changes {
		if !applied {
			c.After = nil
		}
		c.Cache.EndWrite(tickets[i], c.After)
	}
	for _, c := range changes {
		if applied && c.OnApplied != nil {
			c.OnApplied(s)
		}
		switch {
		case c.Entries == nil || unknown:
		case applied:
			c.Entries.Release(s)
		default:
			c.Entries.Withdraw(s)
		}
		if c.Baseline == nil {
			continue
		}
		c.Baseline.Pending = nil
		if unknown {
			c.unsettled = t
			c.Baseline.Pending = c
		}
	}
}

package index

import (
	"fmt"
	"slices"
	"time"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/txn"
)

// Claim implements txn.Entries. It takes the lease, and adds the new entries.
func (d *delta) Claim(s *session.Session, all []*txn.Change) error {
	changesValue := len(d.claims) > 0 || len(d.releases) > 0 || d.respelled
	if d.change.Mode == txn.Delete || d.change.Mode != txn.Create && !changesValue {
		return nil
	}
	if err := d.checkRegistry(s); err != nil || len(d.claims) == 0 {
		return err
	}
	d.claimed = true
	if !s.Sharded {
		return d.send(s, all, object.TakeLease(d.lease()), d.claims)
	}
	// On a cluster, the lease and each index need a write of their own.
	err := d.send(s, all, object.TakeLease(d.lease()), nil)
	for rest := d.claims; err == nil && len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Index == rest[0].Index {
			n++
		}
		err = d.send(s, all, nil, rest[:n])
		rest = rest[n:]
	}
	return err
}

// duplicate is the error of a claim on a value that another object has. Its text does not name that object, since
// the caller may pass it on to someone who must not learn the id.
type duplicate struct {
	layout.Entry
	holder string
}

func (e *duplicate) Error() string {
	return fmt.Sprintf("%v: another object has this value of %q", fault.ErrDuplicate, e.Index)
}

// WithoutIDs implements fault.Discreet.
func (e *duplicate) WithoutIDs() string { return e.Error() }

func (e *duplicate) Unwrap() error { return fault.ErrDuplicate }

// send writes some claims together with other ops. A unique value is guarded against any other entry with that value.
// An entry that blocks it but does not count is excused or removed, and the write is sent again.
func (d *delta) send(s *session.Session, all []*txn.Change, ops []backend.Op, claims []claim) error {
	var guards []backend.Op
	var guarded []claim
	for _, c := range claims {
		key := d.Objects.Keys.Index(c.Index)
		ops = append(ops, layout.Op(backend.ZAdd, key, "0", c.Member(d.change.ID)))
		if c.unique != nil && d.Objects.Evicts && !d.rebuilds {
			guards = append(guards, layout.Op(backend.ZContains, key, layout.Sentinel))
			guarded = append(guarded, c)
		}
		if c.unique != nil {
			r := valueRange(c.Value, c.Value)
			guards = append(guards, layout.Op(backend.ZOnly, key, r.min, r.max))
			guarded = append(guarded, c)
		}
	}
	for {
		mark := d.sealStep.now()
		failed, err := s.Housekeep(guards, ops...)
		if fault.ReplyLost(err) {
			return txn.ClaimLost{Cause: err}
		} else if failed == nil {
			return err
		}
		c, guard := guarded[failed.Index], &guards[failed.Index]
		if guard.Kind == backend.ZContains {
			if err := d.sealStep.take(s, mark, func() error { return d.sealIfEmpty(s) }); err != nil {
				return err
			}
			if err := d.checkSealed(s, c.unique); err != nil {
				return err
			}
			continue
		}
		blocker := parseEntry(c.Index, failed.Saw[0].Text)
		switch {
		case blocker.id != "" && blocker.Value != c.Value:
			return fault.At(guard.Key, c.unique.Label, fault.New(fault.ErrCorrupt, "the index is out of order, as a member's score is not 0: delete the key, and call Reindex"))
		case blocker.id == d.change.ID || layout.IsSealMember(blocker.member) || d.isReleased(all, blocker):
			guard.Args = append(guard.Args, blocker.member)
			continue
		}
		// An entry with this write's token is that of another object in the same commit.
		state := live
		if blocker.Token != d.token {
			if state, err = d.awaitClaim(s, blocker); err != nil {
				return err
			}
		}
		// Reindex goes on to the other objects, so for it a damaged one counts as holding its value.
		if state == damaged && !d.rebuilds {
			return d.damage(blocker)
		} else if state != dead {
			return fault.At("", c.unique.Label, &duplicate{c.WithoutToken(), blocker.id})
		}
	}
}

// isReleased reports whether one of the commit's own changes ends an entry, as when two objects swap their values.
func (d *delta) isReleased(all []*txn.Change, e entry) bool {
	return slices.ContainsFunc(all, func(c *txn.Change) bool {
		other, ok := c.Entries.(*delta)
		return ok && c.ID == e.id && c.Objects.Keys == d.Objects.Keys && slices.Contains(other.releases, e.Entry)
	})
}

// patience is how long another writer's claim may block a value before its lease is taken away.
const patience = 250 * time.Millisecond

// awaitClaim waits until an entry is no longer merely claimed, and returns its state. It removes a dead one.
func (x *Indexes) awaitClaim(s *session.Session, e entry) (entryState, error) {
	pace := s.Pacer(200*time.Microsecond, 20*time.Millisecond)
	for start := time.Now(); ; {
		states, err := x.judge(s, []entry{e})
		switch {
		case err != nil:
			return dead, err
		case states[0] == dead:
			return dead, ignoreLostReply(x.remove(s, []entry{e}))
		case states[0] != claimed:
			return states[0], nil
		case time.Since(start) < patience:
			err = pace.Pause(txn.ErrRedraft)
		default:
			err = object.EndLease(s, layout.Lease(x.Objects.Keys.Root(e.id), e.Token))
		}
		if err := ignoreLostReply(err); err != nil {
			return dead, err
		}
	}
}

// ignoreLostReply drops the error of a write that may have been applied, for a caller that will look once more.
func ignoreLostReply(err error) error {
	if fault.ReplyLost(err) {
		return nil
	}
	return err
}

// Release implements txn.Entries. An entry that it fails to remove is dead, and a sweep finds it.
func (d *delta) Release(s *session.Session) {
	_ = d.remove(s, entriesOf(d.change.ID, d.releases))
	if len(d.claims) > 0 {
		d.sweep(s, 2*len(d.claims))
	}
}

// Withdraw implements txn.Entries. An entry that it fails to remove dies with the lease.
func (d *delta) Withdraw(s *session.Session) {
	// While the lease stands, a delayed copy of a create can still apply, and it would then lack its entries.
	if !d.claimed || object.EndLease(s, d.lease()) != nil {
		return
	}
	entries := make([]layout.Entry, len(d.claims))
	for i, c := range d.claims {
		entries[i] = c.Entry
	}
	_ = d.remove(s, entriesOf(d.change.ID, entries))
}

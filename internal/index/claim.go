package index

import (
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
	w := claimWrite{Indexes: d.Indexes, commit: all, rebuilds: d.rebuilds}
	if !s.Sharded {
		return w.send(s, append(object.TakeLease(d.lease()), d.additions(d.claims)...), d.claims)
	}
	// On a cluster, the lease and each index need a write of their own.
	err := w.send(s, object.TakeLease(d.lease()), nil)
	for rest := d.claims; err == nil && len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Index == rest[0].Index {
			n++
		}
		err = w.send(s, d.additions(rest[:n]), rest[:n])
		rest = rest[n:]
	}
	return err
}

// additions returns an op for each claim, which adds its entry.
func (x *Indexes) additions(claims []claim) []backend.Op {
	ops := make([]backend.Op, len(claims))
	for i, c := range claims {
		ops[i] = layout.Op(backend.ZAdd, x.Objects.Keys.Index(c.Index), "0", c.Member(c.id))
	}
	return ops
}

// claimWrite is a write that adds entries. It guards each unique value against any other entry with that value.
type claimWrite struct {
	*Indexes
	// commit holds every change of the commit that the entries are for.
	commit []*txn.Change
	// rebuilds says that the commit is one of Reindex.
	rebuilds bool
}

// claimGuard is a guard on the claim of a unique value: that no other entry has the value, or that the index is sealed.
type claimGuard struct {
	claim
	op backend.Op
	// excused holds the members that op lets stand beside the claim.
	excused []string
}

// send writes ops, which add the entries of the claims. If entries that do not count are in the way, it excuses or
// removes them, and sends the write again.
func (w claimWrite) send(s *session.Session, ops []backend.Op, claims []claim) error {
	guards := w.guards(claims)
	plain := make([]backend.Op, len(guards))
	for {
		for i, guard := range guards {
			plain[i] = guard.op
		}
		mark := w.sealStep.now()
		failed, err := s.Housekeep(plain, ops...)
		if fault.ReplyLost(err) {
			return txn.ClaimLost{Cause: err}
		} else if failed == nil {
			return err
		}
		if guard := guards[failed.Index]; guard.op.Kind == backend.ZContains {
			err = w.requireSealed(s, guard.unique, mark)
		} else {
			err = w.unblock(s, guards[failed.Index:], failed.Saw[0].Text)
		}
		if err != nil {
			return err
		}
	}
}

func (w claimWrite) guards(claims []claim) (guards []*claimGuard) {
	for _, c := range claims {
		if c.unique == nil {
			continue
		}
		key, r := w.Objects.Keys.Index(c.Index), valueRange(c.Value, c.Value)
		if w.Objects.Evicts && !w.rebuilds {
			guards = append(guards, &claimGuard{claim: c, op: layout.Op(backend.ZContains, key, layout.Sentinel)})
		}
		guards = append(guards, &claimGuard{claim: c, op: layout.Op(backend.ZOnly, key, r.min, r.max)})
	}
	return guards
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
	// Reindex goes through every index at its end, and needs no sample.
	if len(d.claims) > 0 && !d.rebuilds {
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

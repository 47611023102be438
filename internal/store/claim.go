package store

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
)

// An index may be in another cluster slot than its objects, so a write that changes an indexed value takes steps:
//
//  1. Lease: set a key, named by the write's token, beside the object.
//  2. Claim: add an entry with that token to the index. For a unique value, only if no other object has one.
//  3. Commit: the write itself, also guarded by the lease. It records the entry in the meta hash, and ends the lease.
//  4. Release: remove the entries that the meta hash held before.
//
// So an entry is pending while its lease exists, live if the meta hash records it, and otherwise dead for good.

const (
	leaseMillis = "30000"
	// patience is how long a pending entry may block a claim before its lease is taken away.
	patience = 250 * time.Millisecond
)

// claim is an entry that a part adds.
type claim struct {
	layout.Entry
	// unique is the index if no other object may have the value, and otherwise nil.
	unique *model.Index
}

func (s *Store) indexNamed(name string) *model.Index {
	for _, ix := range s.Model.Indexes {
		if ix.Name == name {
			return ix
		}
	}
	return nil
}

// claim takes the leases and makes the claims of a transaction. If that fails, it takes back what it can.
func (c *Call) claim(t *transaction) error {
	for i, p := range t.parts {
		changesValue := len(p.claims) > 0 || p.role != deletes && len(p.releases) > 0 || p.respelled
		if p.role != creates && !changesValue {
			continue
		}
		claiming := t.parts[:i]
		err := p.register()
		if err == nil && len(p.claims) > 0 {
			claiming, err = t.parts[:i+1], p.claim(t)
		}
		if err != nil {
			for _, p := range claiming {
				c.on(p.Store).withdraw(p, t.token)
			}
			return fault.At(p.key, "", err)
		}
	}
	return nil
}

func (p *part) claim(t *transaction) error {
	lease := layout.Lease(p.key, t.token)
	ops := []backend.Op{{Kind: backend.Set, Key: lease, Args: []string{"1"}}, {Kind: backend.ExpireIn, Key: lease, Args: []string{leaseMillis}}}
	if !p.info.Sharded {
		return p.claimWith(t, ops, p.claims)
	}
	err := p.claimWith(t, ops, nil)
	for rest := p.claims; err == nil && len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Index == rest[0].Index {
			n++
		}
		err, rest = p.claimWith(t, nil, rest[:n]), rest[n:]
	}
	return err
}

// lostClaim is the error of a lease or a claim whose reply was lost.
type lostClaim struct{ error }

func (e lostClaim) Unwrap() error { return e.error }

// duplicate is the error of a claim on a value that another object has. Its text does not name that object, since
// the caller may pass it on to someone who must not learn the id.
type duplicate struct {
	layout.Entry
	holder string
}

func (e *duplicate) Error() string {
	return fmt.Sprintf("%v: another object has this value of %q", fault.ErrDuplicate, e.Index)
}
func (e *duplicate) Unwrap() error { return fault.ErrDuplicate }

// claimWith sends some claims together with other ops, and clears away the entries that block them.
func (p *part) claimWith(t *transaction, ops []backend.Op, claims []claim) error {
	var guards []backend.Op
	var guarded []claim
	for _, c := range claims {
		key := p.Collection.Index(c.Index)
		ops = append(ops, backend.Op{Kind: backend.ZAdd, Key: key, Args: []string{"0", c.Member(p.id)}})
		if c.unique != nil {
			r := valueRange(c.Value, c.Value)
			guards, guarded = append(guards, backend.Op{Kind: backend.ZOnly, Key: key, Args: []string{r.min, r.max}}), append(guarded, c)
		}
	}
	for {
		failed, err := p.tidy(guards, ops...)
		if err != nil && !errors.Is(err, backend.ErrNotApplied) {
			// The object is not written yet. A new attempt has a new token, so it cannot be confused with this one.
			return lostClaim{err}
		}
		if failed == nil {
			return err
		}
		c, member := guarded[failed.Index], failed.Saw[0].Text
		blocker := p.parseEntry(c.Index, member)
		if blocker.id != "" && blocker.Value != c.Value {
			return fault.At(guards[failed.Index].Key, c.unique.Label, fault.New(fault.ErrCorrupt, "the index is out of order, as a member's score is not 0: delete the key, and call Reindex"))
		}
		if blocker.id == p.id || t.releases(p.Store, blocker) {
			guards[failed.Index].Args = append(guards[failed.Index].Args, member)
			continue
		}
		taken := blocker.Token == t.token
		if !taken {
			state, err := p.unblock(blocker)
			if err != nil {
				return err
			}
			// Reindex goes on to the other objects, so for it a damaged one counts as holding its value.
			if state == damaged && !p.rebuilds {
				return p.damagedEntry(blocker)
			}
			taken = state != dead
		}
		if taken {
			return fault.At("", c.unique.Label, &duplicate{c.WithoutToken(), blocker.id})
		}
	}
}

// releases reports whether the transaction itself ends an entry, as when two objects swap their values.
func (t *transaction) releases(s *Store, e entry) bool {
	return slices.ContainsFunc(t.parts, func(p *part) bool {
		return p.id == e.id && p.Collection == s.Collection && slices.Contains(p.releases, e.Entry)
	})
}

// unblock waits until an entry is no longer pending, and returns its state. It removes a dead one.
func (c *Call) unblock(e entry) (entryState, error) {
	pace := c.pacer(200*time.Microsecond, 20*time.Millisecond)
	for start := time.Now(); ; {
		states, err := c.judgeEntries([]entry{e})
		switch {
		case err != nil:
			return dead, err
		case states[0] == dead:
			return dead, again(c.removeEntries([]entry{e}))
		case states[0] != claimed:
			return states[0], nil
		case time.Since(start) < patience:
			err = pace.sleep(errAgain)
		default:
			_, err = c.tidy(nil, backend.Op{Kind: backend.Unlink, Key: layout.Lease(c.Collection.Root(e.id), e.Token)})
		}
		if err := again(err); err != nil {
			return dead, err
		}
	}
}

// again drops the error of a housekeeping write whose reply was lost, for a caller that will look once more.
func again(err error) error {
	if errors.Is(err, backend.ErrNotApplied) {
		return err
	}
	return nil
}

// release removes the entries that an applied part has ended. Any that stay are dead, and a sweep finds them.
func (c *Call) release(p *part) {
	ended := make([]entry, len(p.releases))
	for i, e := range p.releases {
		ended[i] = entry{e, p.id, e.Member(p.id)}
	}
	_ = c.removeEntries(ended)
	if len(p.claims) > 0 {
		c.sweep(2 * len(p.claims))
	}
}

// withdraw takes back the lease and the claims of a part that was not applied. Any that stay die with the lease.
func (c *Call) withdraw(p *part, token string) {
	if len(p.claims) == 0 {
		return
	}
	// While the lease stands, a delayed copy of a create can still apply, and it would then lack its entries.
	if _, err := c.tidy(nil, backend.Op{Kind: backend.Unlink, Key: layout.Lease(p.key, token)}); err != nil {
		return
	}
	claimed := make([]entry, len(p.claims))
	for i, c := range p.claims {
		claimed[i] = entry{c.Entry, p.id, c.Member(p.id)}
	}
	_ = c.removeEntries(claimed)
}

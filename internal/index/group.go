package index

import (
	"errors"
	"slices"
	"strings"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/txn"
)

// Reindex repairs objects in groups, where one write can reach them all. A group takes the same steps under the same
// guards as a single object does, with one request for each step. If one of its objects stops it, nothing is written,
// and its two halves are tried apart.

const (
	// minGroup is the fewest objects that are written together. Fewer save too little to pay for a group that fails.
	minGroup = 4
	// groupEntries keeps the writes for object.BatchSize objects below the 3,999 arguments that some servers take.
	groupEntries = 400
	// groupBytes bounds the roots of a group. Its entries come from them, and one without a rev is sent as a guard.
	groupBytes = 128 << 10
)

// groupLength returns how many of the repairs, from the first, can form a group. That is at least one.
//
// No two of them need the same unique value. The guards of a write do not see what it adds, so both would get it.
func groupLength(repairs []*repair) int {
	entries, bytes, unique := 0, 0, map[layout.Entry]*repair{}
	for i, o := range repairs {
		entries += len(o.needed) + len(o.Meta.Entries)
		bytes += len(o.Root)
		if entries > groupEntries || bytes > groupBytes {
			return max(i, 1)
		}
		for _, c := range o.needed {
			if c.unique == nil {
				continue
			}
			if other := unique[c.Entry]; other != nil && other != o {
				return i
			}
			unique[c.Entry] = o
		}
	}
	return len(repairs)
}

// writeGroup writes repairs that are prepared, in as few commits as it can.
func (r *rebuild) writeGroup(repairs []*repair) error {
	// A collection without indexes may be behind a proxy that splits its objects over shards, and does not say so.
	if len(repairs) < minGroup || r.session.Sharded || !r.indexes.Objects.Indexed {
		for _, o := range repairs {
			if err := r.writeAlone(o); err != nil {
				return err
			}
		}
		return nil
	}
	if err := r.commitGroup(repairs); !halvingHelps(err) {
		return err
	}
	half := len(repairs) / 2
	if err := r.writeGroup(repairs[:half]); err != nil {
		return err
	}
	return r.writeGroup(repairs[half:])
}

// halvingHelps reports whether a commit was refused for its size, or because of one of its objects.
func halvingHelps(err error) bool {
	if fault.Applied(err) || errors.Is(err, fault.ErrOutcomeUnknown) {
		return false
	}
	return txn.Outraced(err) || fault.IsDamage(err) || errors.Is(err, fault.ErrDuplicate) || errors.Is(err, fault.ErrTooLarge)
}

func (r *rebuild) commitGroup(repairs []*repair) error {
	g := &group{Indexes: r.indexes, deltas: make([]*delta, len(repairs))}
	members := make([]txn.Drafter, len(repairs))
	for i, o := range repairs {
		members[i] = groupMember{g, i, o}
	}
	return txn.Commit(r.session, members...)
}

// group is what one commit of several repairs does to the indexes. It implements txn.Entries.
type group struct {
	*Indexes
	// deltas holds the latest draft of each repair.
	deltas []*delta
}

// groupMember is the txn.Drafter for one repair of a group.
type groupMember struct {
	group    *group
	position int
	repair   *repair
}

// Draft implements txn.Drafter. The first change of the commit carries the entries of them all.
func (m groupMember) Draft(_ *session.Session, token string) (*txn.Change, error) {
	d := m.repair.draft(token)
	m.group.deltas[m.position], d.change.Entries = d, nil
	if m.position == 0 {
		d.change.Entries = m.group
	}
	return d.change, nil
}

// claims returns the claims of all the objects, index by index, and the lease of each object that has any.
func (g *group) claims() (claims []claim, leases []string) {
	for _, d := range g.deltas {
		if len(d.claims) > 0 {
			claims, leases = append(claims, d.claims...), append(leases, d.lease())
		}
	}
	slices.SortStableFunc(claims, func(a, b claim) int { return strings.Compare(a.Index, b.Index) })
	return claims, leases
}

// Claim implements txn.Entries.
func (g *group) Claim(s *session.Session, all []*txn.Change) error {
	claims, leases := g.claims()
	if err := g.deltas[0].checkRegistry(s); err != nil || len(claims) == 0 {
		return err
	}
	var ops []backend.Op
	for _, lease := range leases {
		ops = append(ops, object.TakeLease(lease)...)
	}
	for _, add := range g.additions(claims) {
		if last := &ops[len(ops)-1]; last.Key == add.Key {
			last.Args = append(last.Args, add.Args...)
		} else {
			ops = append(ops, add)
		}
	}
	return claimWrite{Indexes: g.Indexes, commit: all, rebuilds: true}.send(s, ops, claims)
}

// Release implements txn.Entries. An entry that it fails to remove is dead, and Reindex removes those at its end.
func (g *group) Release(s *session.Session) {
	var old []entry
	for _, d := range g.deltas {
		old = append(old, entriesOf(d.change.ID, d.releases)...)
	}
	_ = g.remove(s, old)
}

// Withdraw implements txn.Entries. An entry that it fails to remove dies with its lease.
func (g *group) Withdraw(s *session.Session) {
	claims, leases := g.claims()
	if len(claims) == 0 {
		return
	}
	// While the leases stand, a delayed copy of the commit can still apply, and it would then lack its entries.
	if _, err := s.Housekeep(nil, object.OnEach(backend.Op{Kind: backend.Unlink}, leases)...); err == nil {
		_ = g.remove(s, claimedEntries(claims))
	}
}

package index

import (
	"cmp"
	"errors"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/txn"
)

// Where one write can reach every key, Reindex repairs objects in groups. One commit adds the entries of a group to the
// indexes and records them in the meta hashes, so they are live at once and need no lease. It has the guards of each
// object's own repair. If one of the objects stops it, nothing is written, and the two halves are tried apart.

const (
	// minGroup is the fewest objects that are written together. Fewer save too little to pay for a group that fails.
	minGroup = 4
	// groupEntries keeps the write for object.BatchSize objects below the 3,999 arguments that some servers take.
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
	// A collection without indexes may be behind a proxy that splits its objects over shards, and does not say so. An indexed
	// one cannot be, since each of its claims already names an object's key and an index in one write.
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
	return txn.Outraced(err) || fault.IsDamage(err) || errors.Is(err, txn.ErrCondition) || errors.Is(err, fault.ErrTooLarge)
}

// commitGroup writes repairs in one commit. The error is txn.ErrCondition if another object has one of their unique values.
func (r *rebuild) commitGroup(repairs []*repair) error {
	g := &group{claimWrite: claimWrite{Indexes: r.indexes, rebuilds: true}, repairs: repairs}
	members := make([]txn.Drafter, len(repairs))
	for i := range members {
		members[i] = groupMember{g, i}
	}
	refusal := txn.Commit(r.session, members...)
	if !errors.Is(refusal, txn.ErrCondition) {
		return refusal
	}
	// The entries in the way may be dead, as they all are after an import over the same objects.
	holders, err := g.clearAhead(r.session, g.valueGuards)
	if err != nil || len(holders) > 0 {
		return cmp.Or(err, refusal)
	}
	return txn.Commit(r.session, members...)
}

// group is one commit of several repairs. It implements txn.Entries.
type group struct {
	claimWrite
	repairs []*repair
	// deltas holds the latest draft of each repair.
	deltas []*delta
	// valueGuards guard the unique values. They outlast a draft, and so does what they have excused.
	valueGuards []*claimGuard
}

// groupMember is the txn.Drafter for one repair of a group.
type groupMember struct {
	group    *group
	position int
}

// Draft implements txn.Drafter. The first member drafts for them all.
func (m groupMember) Draft(_ *session.Session, token string) (*txn.Change, error) {
	if m.position == 0 {
		m.group.draft(token)
	}
	return m.group.deltas[m.position].change, nil
}

// draft drafts each repair, and gives the first change all that the group does to the indexes.
func (g *group) draft(token string) {
	var claims []claim
	g.deltas = make([]*delta, len(g.repairs))
	for i, o := range g.repairs {
		d := o.draft(token, withoutLease)
		g.deltas[i], d.change.Entries = d, nil
		claims = append(claims, d.claims...)
	}
	if g.valueGuards == nil {
		g.valueGuards = g.guards(claims)
	}
	first := g.deltas[0].change
	first.Entries = g
	for _, guard := range g.valueGuards {
		first.Require(txn.ConditionFailed, guard.op)
	}
	// The additions go first: after the ops of an object, an index would inherit that object's deadline.
	first.Ops = append(joinByKey(g.additions(claims)), first.Ops...)
}

// joinByKey makes one op of all the additions to each index.
func joinByKey(additions []backend.Op) (joined []backend.Op) {
	for _, add := range additions {
		if i := slices.IndexFunc(joined, func(op backend.Op) bool { return op.Key == add.Key }); i >= 0 {
			joined[i].Args = append(joined[i].Args, add.Args...)
		} else {
			joined = append(joined, add)
		}
	}
	return joined
}

// Claim implements txn.Entries. It only registers the indexes, since the commit itself adds the entries.
func (g *group) Claim(s *session.Session, _ []*txn.Change) error { return g.deltas[0].checkRegistry(s) }

// Release implements txn.Entries. An entry that it fails to remove is dead, and Reindex removes those at its end.
func (g *group) Release(s *session.Session) {
	var old []entry
	for _, d := range g.deltas {
		old = append(old, entriesOf(d.change.ID, d.releases)...)
	}
	_ = g.remove(s, old)
}

// Withdraw implements txn.Entries. A commit that was not applied has left nothing.
func (*group) Withdraw(*session.Session) {}

package index

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/txn"
)

// blocker is an entry that is in the way of a claim, since it has the same unique value.
type blocker struct {
	entry
	guard *claimGuard
}

func (w claimWrite) blocker(g *claimGuard, member string) blocker {
	return blocker{w.parseEntry(g.Index, member), g}
}

// duplicates is the error of claims on values that other objects have: it holds their entries, and is not empty. Its
// text does not name those objects, since the caller may pass it on to someone who must not learn the ids.
type duplicates struct{ holders []blocker }

func (e *duplicates) Error() string {
	return fmt.Sprintf("%v: another object has this value of %q", fault.ErrDuplicate, e.holders[0].Index)
}

// WithoutIDs implements fault.Discreet.
func (e *duplicates) WithoutIDs() string { return e.Error() }

func (e *duplicates) Unwrap() error { return fault.ErrDuplicate }

// unblock clears the way for a write that the first of the guards has refused, on seeing member. A refusal names only
// one blocker, so it looks up those of the later guards too: otherwise the write would be sent once for each.
func (w claimWrite) unblock(s *session.Session, guards []*claimGuard, member string) error {
	holders, err := w.clear(s, []blocker{w.blocker(guards[0], member)})
	// One duplicate ends a Save, but Reindex goes on without the values that are taken, and must know them all.
	if err == nil && (len(holders) == 0 || w.rebuilds) {
		var more []blocker
		more, err = w.clearAhead(s, guards[1:])
		holders = append(holders, more...)
	}
	if err != nil || len(holders) == 0 {
		return err
	}
	return fault.At("", holders[0].guard.unique.Label, &duplicates{holders})
}

// blockersPerValue is the most blockers of one value that clearAhead reads. There is seldom more than one.
const blockersPerValue = 8

// clearAhead is clear for the entries that would make the guards fail. It reads them in one round trip.
func (w claimWrite) clearAhead(s *session.Session, guards []*claimGuard) (holders []blocker, err error) {
	var blockers []blocker
	guards = slices.DeleteFunc(slices.Clone(guards), func(g *claimGuard) bool { return g.op.Kind != backend.ZOnly })
	// An index of the wrong type gives no blocker, and the next write reports it.
	_, err = s.AskEach(len(guards), func(i int) []session.Query {
		g := guards[i]
		r, count := valueRange(g.Value, g.Value), strconv.Itoa(len(g.excused)+blockersPerValue)
		return []session.Query{{Op: layout.Op(backend.ZRangeByLex, g.op.Key, r.min, r.max, "0", count), Take: func(members session.Reply) {
			for _, member := range members.Values {
				if !slices.Contains(g.excused, member.Text) {
					blockers = append(blockers, w.blocker(g, member.Text))
				}
			}
		}}}
	})
	if err != nil {
		return nil, err
	}
	return w.clear(s, blockers)
}

// clear excuses the blockers that do not count, and removes the dead ones. It returns those whose objects hold their
// value, at most one for each guard.
func (w claimWrite) clear(s *session.Session, blockers []blocker) (holders []blocker, err error) {
	var rivals []blocker
	for _, b := range blockers {
		switch g := b.guard; {
		case b.id != "" && b.Value != g.Value:
			return nil, fault.At(g.op.Key, g.unique.Label, fault.New(fault.ErrCorrupt, "the index is out of order, as a member's score is not 0: delete the key, and call Reindex"))
		case b.id == g.id || layout.IsSealMember(b.member) || w.commitEnds(b.entry):
			g.op.Args, g.excused = append(g.op.Args, b.member), append(g.excused, b.member)
		case b.Token == g.Token:
			// The entry is that of another object in the same commit.
			holders = append(holders, b)
		default:
			rivals = append(rivals, b)
		}
	}
	standing, err := w.awaitClaims(s, rivals)
	return slices.CompactFunc(append(holders, standing...), func(a, b blocker) bool { return a.guard == b.guard }), err
}

// commitEnds reports whether one of the commit's own changes ends an entry, as when two objects swap their values.
func (w claimWrite) commitEnds(e entry) bool {
	return slices.ContainsFunc(w.commit, func(c *txn.Change) bool {
		other, ok := c.Entries.(*delta)
		return ok && c.ID == e.id && c.Objects.Keys == w.Objects.Keys && other.isReleased(e.Entry)
	})
}

// patience is how long another writer's claim may block a value before its lease is taken away.
const patience = 250 * time.Millisecond

// awaitClaims waits until no blocker is merely claimed, or until one holds its value. It removes the dead ones, and
// returns the holders.
func (w claimWrite) awaitClaims(s *session.Session, blockers []blocker) (holders []blocker, err error) {
	pace := s.Pacer(200*time.Microsecond, 20*time.Millisecond)
	for start := time.Now(); ; {
		holders, blockers, err = w.sortOut(s, blockers)
		switch {
		case err != nil || len(holders) > 0 || len(blockers) == 0:
			return holders, err
		case time.Since(start) < patience:
			err = pace.Pause(txn.ErrRedraft)
		default:
			err = w.endLeases(s, blockers)
		}
		if err := ignoreLostReply(err); err != nil {
			return nil, err
		}
	}
}

// sortOut judges blockers, and removes the dead ones. It returns those that hold their value, and those merely claimed.
func (w claimWrite) sortOut(s *session.Session, blockers []blocker) (holders, pending []blocker, err error) {
	entries := make([]entry, len(blockers))
	for i, b := range blockers {
		entries[i] = b.entry
	}
	states, err := w.judge(s, entries)
	if err != nil {
		return nil, nil, err
	}
	for i, b := range blockers {
		switch {
		case states[i] == claimed:
			pending = append(pending, b)
		// Reindex goes on to the other objects, so for it a damaged one counts as holding its value.
		case states[i] == damaged && !w.rebuilds:
			return nil, nil, w.damage(b.entry)
		case states[i] != dead:
			holders = append(holders, b)
		}
	}
	return holders, pending, ignoreLostReply(w.remove(s, inState(dead, entries, states)))
}

// endLeases takes the lease from each write that has claimed one of the blockers.
func (w claimWrite) endLeases(s *session.Session, blockers []blocker) error {
	ended := map[string]bool{}
	for _, b := range blockers {
		lease := layout.Lease(w.Objects.Keys.Root(b.id), b.Token)
		if ended[lease] {
			continue
		}
		ended[lease] = true
		if err := object.EndLease(s, lease); err != nil {
			return err
		}
	}
	return nil
}

package index

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
)

// entry is a member of an index. Its id is empty if the member is damaged.
type entry struct {
	layout.Entry
	id, member string
}

func (x *Indexes) parseEntry(index, member string) entry {
	e, id, ok := layout.ParseMember(index, member)
	if !ok || x.Objects.Keys.CheckID(id) != nil {
		return entry{layout.Entry{Index: index}, "", member}
	}
	return entry{e, id, member}
}

// parseEntries reads a reply in which each step-th value is a member.
func (x *Indexes) parseEntries(index string, reply backend.Reply, step int) []entry {
	entries := make([]entry, len(reply)/step)
	for i := range entries {
		entries[i] = x.parseEntry(index, reply[i*step].Text)
	}
	return entries
}

// entriesOf returns the members for entries of one object.
func entriesOf(id string, own []layout.Entry) []entry {
	entries := make([]entry, len(own))
	for i, e := range own {
		entries[i] = entry{e, id, e.Member(id)}
	}
	return entries
}

type entryState int

const (
	dead entryState = iota
	claimed
	live
	// damaged is an entry whose object has a meta key of the wrong type, so that nothing can be told of it.
	damaged
	// noEntry is the sentinel or a build token, which is neither counted nor removed.
	noEntry
)

// damage returns the error for an entry that is damaged.
func (x *Indexes) damage(e entry) error {
	return &backend.TypeError{Key: layout.MetaKey(x.Objects.Keys.Root(e.id)), Want: backend.TypeHash}
}

// judge tells the state of each entry, in one round trip.
func (x *Indexes) judge(s *session.Session, entries []entry) ([]entryState, error) {
	type evidence struct {
		position               int
		lease, token, rootType session.Reply
	}
	// A member that names no object is dead, and needs no read.
	all := make([]evidence, 0, len(entries))
	for i, e := range entries {
		if e.id != "" {
			all = append(all, evidence{position: i})
		}
	}
	wrongTypes, err := s.AskEach(len(all), func(i int) []session.Query {
		found, e := &all[i], entries[all[i].position]
		root := x.Objects.Keys.Root(e.id)
		return []session.Query{
			found.lease.To(layout.Op(backend.Type, layout.Lease(root, e.Token))),
			found.token.To(layout.Op(backend.HMGet, layout.MetaKey(root), e.Field())),
			found.rootType.To(layout.Op(backend.Type, root)),
		}
	})
	if err != nil {
		return nil, err
	}
	states := make([]entryState, len(entries))
	for i, e := range entries {
		if layout.IsSealMember(e.member) {
			states[i] = noEntry
		}
	}
	for i, found := range all {
		switch {
		case wrongTypes[i] != nil:
			states[found.position] = damaged
		case found.lease.Exists():
			states[found.position] = claimed
		case found.token.Text() == entries[found.position].Token && found.rootType.Exists():
			states[found.position] = live
		}
	}
	return states, nil
}

// inState returns those of the entries that have the given state.
func inState(state entryState, entries []entry, states []entryState) (matching []entry) {
	for i := range states {
		if states[i] == state {
			matching = append(matching, entries[i])
		}
	}
	return matching
}

// remove takes entries out of their indexes, in writes that no server finds too wide.
func (x *Indexes) remove(s *session.Session, entries []entry) error {
	for step := range slices.Chunk(entries, object.StepSize) {
		if err := x.removeStep(s, step); err != nil {
			return err
		}
	}
	return nil
}

func (x *Indexes) removeStep(s *session.Session, entries []entry) error {
	var ops []backend.Op
	for i, e := range entries {
		if i == 0 || e.Index != entries[i-1].Index {
			ops = append(ops, layout.Op(backend.ZRem, x.Objects.Keys.Index(e.Index)))
		}
		ops[len(ops)-1].Args = append(ops[len(ops)-1].Args, e.member)
	}
	if len(ops) > 1 && !s.Sharded {
		_, err := s.Housekeep(nil, ops...)
		return err
	}
	var errs []error
	for _, op := range ops {
		_, err := s.Housekeep(nil, op)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// prune judges entries, and removes the dead ones if it can. A reader that may not write still gets its answer.
func (x *Indexes) prune(s *session.Session, entries []entry) ([]entryState, error) {
	states, err := x.judge(s, entries)
	if garbage := inState(dead, entries, states); len(garbage) > 0 {
		_ = x.remove(s, garbage)
		x.untilSweep.Store(0)
	}
	return states, err
}

// pageSize is how many entries are judged at a time.
const pageSize = 500

// eachLive gives fn the live entries of an index, in order or in reverse. It removes the dead ones.
func (x *Indexes) eachLive(s *session.Session, index string, desc bool, fn func(entry) error) error {
	all := x.scan(s, index, desc)
	for {
		entries, err := all.next(pageSize)
		if err != nil || len(entries) == 0 {
			return err
		}
		if s.Sharded || !x.allLive(s, entries) {
			var states []entryState
			states, err = x.prune(s, entries)
			entries = inState(live, entries, states)
		}
		for i := 0; err == nil && i < len(entries); i++ {
			err = fn(entries[i])
		}
		if err != nil {
			return err
		}
	}
}

// allLive checks for the common case with one plan, which costs the server less than judge's plan for each entry.
func (x *Indexes) allLive(s *session.Session, entries []entry) bool {
	n := len(entries)
	tokens, rootTypes, queries := make([]session.Reply, n), make([]session.Reply, n), make([]session.Query, 2*n)
	for i, e := range entries {
		root := x.Objects.Keys.Root(e.id)
		queries[i] = tokens[i].To(layout.Op(backend.HMGet, layout.MetaKey(root), e.Field()))
		queries[n+i] = rootTypes[i].To(layout.Op(backend.Type, root))
	}
	if s.Ask(queries...) != nil {
		return false
	}
	for i, e := range entries {
		if e.id == "" || tokens[i].Text() != e.Token || !rootTypes[i].Exists() {
			return false
		}
	}
	return true
}

const (
	// sweepSize is how many entries of each index a sweep looks at, and sweepEvery how many calls pass before the
	// next one if all were alive. Dead entries then stay fewer than live ones.
	sweepSize  = 32
	sweepEvery = 16
)

// sweep now and then prunes a random stretch of each index, of at least the given length. This is how the entries
// of expired objects go. It is no part of the call that it follows, so it reports no error.
func (x *Indexes) sweep(s *session.Session, length int) {
	if x.untilSweep.Add(-1) > 0 {
		return
	}
	x.untilSweep.Store(sweepEvery)
	length = max(length, sweepSize)
	names := x.allNames()
	sizes := make([]session.Reply, len(names))
	wrongTypes, err := s.AskEach(len(names), func(i int) []session.Query {
		return []session.Query{sizes[i].To(layout.Op(backend.ZCard, x.Objects.Keys.Index(names[i])))}
	})
	if err != nil || errors.Join(wrongTypes...) != nil {
		return
	}
	var sample []entry
	_, _ = s.AskEach(len(names), func(i int) []session.Query {
		size := int(sizes[i].Int())
		// The clamp makes the two ends as likely as the middle.
		start := max(min(rand.IntN(size+length)-length, size-length), 0)
		stretch := layout.Op(backend.ZRange, x.Objects.Keys.Index(names[i]), strconv.Itoa(start), strconv.Itoa(start+length-1))
		return []session.Query{{Op: stretch, Take: func(r session.Reply) { sample = append(sample, x.parseEntries(names[i], r.Values, 2)...) }}}
	})
	_, _ = x.prune(s, sample)
}

// Dead counts those of an index's members that are dead for good, and removes them if that is asked for.
func (x *Indexes) Dead(s *session.Session, index string, members backend.Reply, remove bool) (int, error) {
	entries := x.parseEntries(index, members, 1)
	states, err := x.judge(s, entries)
	garbage := inState(dead, entries, states)
	if err == nil && remove {
		err = x.remove(s, garbage)
	}
	return len(garbage), err
}

// Recorded is an entry that the meta hash of an object records.
type Recorded struct {
	layout.Entry
	ID string
}

// Missing returns those of the entries that their index lacks. wrongType is the error of an index that is no sorted
// set, whose entries are not among them.
func (x *Indexes) Missing(s *session.Session, entries []Recorded) (missing []Recorded, wrongType, err error) {
	wrongTypes, err := s.AskEach(len(entries), func(i int) []session.Query {
		e := entries[i]
		return []session.Query{{Op: layout.Op(backend.ZScore, x.Objects.Keys.Index(e.Index), e.Member(e.ID)), Take: func(score session.Reply) {
			if !score.Present() {
				missing = append(missing, e)
			}
		}}}
	})
	return missing, cmp.Or(wrongTypes...), err
}

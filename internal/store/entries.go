package store

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
)

// entry is a member of an index. Its id is empty if the member is damaged.
type entry struct {
	layout.Entry
	id, member string
}

func (s *Store) parseEntry(index, member string) entry {
	e, id, ok := layout.ParseMember(index, member)
	if !ok {
		return entry{layout.Entry{Index: index}, "", member}
	}
	return entry{e, id, member}
}

// parseEntries reads a reply in which each step-th value is a member.
func (s *Store) parseEntries(index string, reply backend.Reply, step int) []entry {
	entries := make([]entry, len(reply)/step)
	for i := range entries {
		entries[i] = s.parseEntry(index, reply[i*step].Text)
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
)

func (s *Store) damagedEntry(e entry) error {
	return &backend.TypeError{Key: layout.MetaKey(s.Collection.Root(e.id)), Want: backend.TypeHash}
}

// judgeEntries tells the state of each entry, in one round trip.
func (c *Call) judgeEntries(entries []entry) ([]entryState, error) {
	var plans []backend.ReadPlan
	for _, e := range entries {
		if e.id != "" {
			root := c.Collection.Root(e.id)
			plans = append(plans, backend.ReadPlan{Ops: []backend.Op{
				{Kind: backend.Type, Key: layout.Lease(root, e.Token)},
				{Kind: backend.HMGet, Key: layout.MetaKey(root), Args: []string{e.Field()}},
				{Kind: backend.Type, Key: root},
			}})
		}
	}
	results, err := c.readEach(plans)
	if err != nil {
		return nil, err
	}
	states := make([]entryState, len(entries))
	for i, e := range entries {
		if e.id == "" {
			continue
		}
		switch r := results[0].Replies; {
		case isTypeError(results[0].Err):
			states[i] = damaged
		case results[0].Err != nil:
			return nil, results[0].Err
		case r[0][0].Text != string(backend.TypeNone):
			states[i] = claimed
		case r[1][0].Text == e.Token && r[2][0].Text != string(backend.TypeNone):
			states[i] = live
		}
		results = results[1:]
	}
	return states, nil
}

// DeadEntries returns those of an index's members that are dead for good.
func (c *Call) DeadEntries(index string, members []string) ([]string, error) {
	entries := make([]entry, len(members))
	for i, member := range members {
		entries[i] = c.parseEntry(index, member)
	}
	states, err := c.judgeEntries(entries)
	var garbage []string
	for i, state := range states {
		if state == dead {
			garbage = append(garbage, members[i])
		}
	}
	return garbage, err
}

func (c *Call) removeEntries(entries []entry) error {
	var ops []backend.Op
	for i, e := range entries {
		if i == 0 || e.Index != entries[i-1].Index {
			ops = append(ops, backend.Op{Kind: backend.ZRem, Key: c.Collection.Index(e.Index)})
		}
		ops[len(ops)-1].Args = append(ops[len(ops)-1].Args, e.member)
	}
	if len(ops) > 1 && !c.info.Sharded {
		_, err := c.tidy(nil, ops...)
		return err
	}
	var errs []error
	for _, op := range ops {
		_, err := c.tidy(nil, op)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// prune judges entries, and removes the dead ones if it can. A reader that may not write still gets its answer.
func (c *Call) prune(entries []entry) ([]entryState, error) {
	states, err := c.judgeEntries(entries)
	var garbage []entry
	for i, state := range states {
		if state == dead {
			garbage = append(garbage, entries[i])
		}
	}
	if len(garbage) > 0 {
		_ = c.removeEntries(garbage)
		c.untilSweep.Store(0)
	}
	return states, err
}

// eachLive gives fn the live entries of an index, in order or in reverse. It removes the dead ones.
func (c *Call) eachLive(index string, desc bool, fn func(entry) error) error {
	s := &search{Call: c, index: &model.Index{Name: index}, desc: desc, rest: []lexRange{wholeIndex}, checked: true, width: 1}
	for {
		entries, err := s.next(countPage)
		if err != nil || len(entries) == 0 {
			return err
		}
		entries, err = c.keepLive(entries)
		for i := 0; err == nil && i < len(entries); i++ {
			err = fn(entries[i])
		}
		if err != nil {
			return err
		}
	}
}

// keepLive returns those of the entries that are live, and removes the dead ones from their index.
func (c *Call) keepLive(entries []entry) ([]entry, error) {
	if !c.info.Sharded && c.allLive(entries) {
		return entries, nil
	}
	states, err := c.prune(entries)
	var kept []entry
	for i, state := range states {
		if state == live {
			kept = append(kept, entries[i])
		}
	}
	return kept, err
}

// allLive checks for the common case with one plan, which costs the server less than a plan for each entry does.
func (c *Call) allLive(entries []entry) bool {
	records, roots := make([]backend.Op, len(entries)), make([]backend.Op, len(entries))
	for i, e := range entries {
		root := c.Collection.Root(e.id)
		records[i] = backend.Op{Kind: backend.HMGet, Key: layout.MetaKey(root), Args: []string{e.Field()}}
		roots[i] = backend.Op{Kind: backend.Type, Key: root}
	}
	replies, err := c.read(slices.Concat(records, roots)...)
	if err != nil {
		return false
	}
	tokens, types := replies[:len(entries)], replies[len(entries):]
	for i, e := range entries {
		if e.id == "" || tokens[i][0].Text != e.Token || types[i][0].Text == string(backend.TypeNone) {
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
func (c *Call) sweep(length int) {
	if c.untilSweep.Add(-1) > 0 {
		return
	}
	c.untilSweep.Store(sweepEvery)
	length = max(length, sweepSize)
	names := c.indexNames()
	plans := make([]backend.ReadPlan, len(names))
	for i, name := range names {
		plans[i].Ops = []backend.Op{{Kind: backend.ZCard, Key: c.Collection.Index(name)}}
	}
	sizes, err := c.readEach(plans)
	for i, size := range sizes {
		if size.Err != nil {
			return
		}
		n, _ := strconv.Atoi(size.Replies[0][0].Text)
		// The clamp makes the two ends as likely as the middle.
		start := max(min(rand.IntN(n+length)-length, n-length), 0)
		plans[i].Ops = []backend.Op{{Kind: backend.ZRange, Key: plans[i].Ops[0].Key, Args: []string{strconv.Itoa(start), strconv.Itoa(start + length - 1)}}}
	}
	if err != nil {
		return
	}
	stretches, _ := c.readEach(plans)
	var sample []entry
	for i, stretch := range stretches {
		if stretch.Err == nil {
			sample = append(sample, c.parseEntries(names[i], stretch.Replies[0], 2)...)
		}
	}
	_, _ = c.prune(sample)
}

func (s *Store) indexNames() []string {
	var names []string
	for _, ix := range s.Model.Indexes {
		names = append(names, ix.Name)
	}
	if s.Limit > 0 {
		names = append(names, ageIndex)
	}
	return names
}

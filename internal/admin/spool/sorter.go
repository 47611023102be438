package spool

import (
	"encoding/gob"
	"slices"

	"github.com/automap/automap/internal/layout"
)

// Entry is what a Sorter sorts: by Rank and then by Name, as the items of a list are.
type Entry struct {
	Rank        int64
	Name, Value string
}

// Size is about the memory that the entry takes.
func (e Entry) Size() int { return 40 + len(e.Name) + len(e.Value) }

func compare(a, b Entry) int { return layout.CompareItems(a.Rank, a.Name, b.Rank, b.Name) }

// Sorter is a merge sort. The zero value is empty and ready, and so is a Sorter after Reset.
type Sorter struct {
	held   []Entry
	size   int
	runs   []*run
	buffer Buffer
}

// run is a sorted stretch of the buffer.
type run struct {
	offset  int64
	left    int
	decoder *gob.Decoder
	head    Entry
}

// Add takes an entry.
func (s *Sorter) Add(e Entry) error {
	s.held, s.size = append(s.held, e), s.size+e.Size()
	if s.size < memoryLimit {
		return nil
	}
	return s.spill()
}

func (s *Sorter) spill() error {
	slices.SortFunc(s.held, compare)
	s.runs = append(s.runs, &run{offset: s.buffer.Len(), left: len(s.held)})
	encoder := gob.NewEncoder(&s.buffer)
	for i := range s.held {
		if err := encoder.Encode(&s.held[i]); err != nil {
			return err
		}
	}
	s.held, s.size = nil, 0
	return nil
}

// Each gives visit the entries in order, and only one of those that sort as equal. It can be called once.
func (s *Sorter) Each(visit func(Entry) error) error {
	var last Entry
	started := false
	distinct := func(e Entry) error {
		if started && compare(last, e) == 0 {
			return nil
		}
		last, started = e, true
		return visit(e)
	}
	if len(s.runs) > 0 {
		return s.merge(distinct)
	}
	slices.SortFunc(s.held, compare)
	for _, e := range s.held {
		if err := distinct(e); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sorter) merge(visit func(Entry) error) error {
	if err := s.spill(); err != nil {
		return err
	}
	// The run with the least head is the last.
	var queue []*run
	advance := func(r *run) error {
		if r.left == 0 {
			return nil
		}
		r.left, r.head = r.left-1, Entry{}
		err := r.decoder.Decode(&r.head)
		at, _ := slices.BinarySearchFunc(queue, r, func(a, b *run) int { return compare(b.head, a.head) })
		queue = slices.Insert(queue, at, r)
		return err
	}
	for _, r := range s.runs {
		r.decoder = gob.NewDecoder(s.buffer.From(r.offset))
		if err := advance(r); err != nil {
			return err
		}
	}
	for len(queue) > 0 {
		r := queue[len(queue)-1]
		queue = queue[:len(queue)-1]
		if err := visit(r.head); err != nil {
			return err
		}
		if err := advance(r); err != nil {
			return err
		}
	}
	return nil
}

// Reset drops the entries, and removes the file if there is one.
func (s *Sorter) Reset() {
	s.buffer.Reset()
	*s = Sorter{}
}

package store

import (
	"encoding/base64"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
)

// Query is automap.Query.
type Query struct {
	Field    string
	In       []any
	Min, Max any
	Desc     bool
	After    string
	Limit    int
}

// lexRange is a range of members, with its bounds as ZRangeByLex takes them.
type lexRange struct{ min, max string }

var wholeIndex = lexRange{"-", "+"}

// valueRange holds the entries with values from low to high. No value or id has a zero byte, which ends each.
func valueRange(low, high string) lexRange { return lexRange{"[" + low + "\x00", "(" + high + "\x01"} }

func (r lexRange) holds(member string) bool {
	return (r.min == "-" || member >= r.min[1:]) && (r.max == "+" || member < r.max[1:])
}

// search is a query on its way through an index.
type search struct {
	*Call
	index *model.Index
	desc  bool
	// all is the query's ranges in ascending order, and rest is what is left of them in the query's order.
	all, rest []lexRange
	checked   bool
	// width is how many ranges to read at once, and misses counts the entries that gave no object.
	width, misses int
	// withRefs says that objects come with their selected Refs loaded, as from a fetch.
	withRefs bool
	// problems holds the damaged objects that the search has passed over.
	problems problems
}

func (c *Call) search(q Query) (*search, error) {
	s := &search{Call: c, index: c.indexNamed(q.Field), desc: q.Desc, width: 8}
	switch {
	case s.index == nil:
		names := slices.DeleteFunc(c.indexNames(), func(name string) bool { return name == ageIndex })
		return nil, fault.New(fault.ErrInvalid, `%s has no index on %q: tag the field automap:"index"; the indexed fields are %q`, c.Model.Elem, q.Field, names)
	case q.In != nil && (q.Min != nil || q.Max != nil):
		return nil, fault.New(fault.ErrInvalid, "a query takes In, or Min and Max, and not both")
	case q.Limit < 0:
		return nil, fault.New(fault.ErrInvalid, "the query's Limit is negative")
	case s.index.Unique:
		s.width = lastPage
	}
	if err := s.bound(q); err != nil {
		return nil, err
	}
	if s.rest = slices.Clone(s.all); s.desc {
		slices.Reverse(s.rest)
	}
	if q.After != "" {
		cursor, err := base64.RawURLEncoding.DecodeString(q.After)
		position, ok := strings.CutPrefix(string(cursor), q.Field+"\x00")
		if err != nil || !ok || strings.Count(position, "\x00") != 1 {
			return nil, fault.New(fault.ErrInvalid, "the query's After is not a cursor that Find gave for %q", q.Field)
		}
		s.pass(position)
	}
	return s, nil
}

func (s *search) bound(q Query) error {
	if q.In != nil {
		return s.match(q.In)
	}
	r := wholeIndex
	if q.Min != nil {
		low, err := s.index.Bound(q.Min)
		if err != nil {
			return err
		}
		r.min = valueRange(low, low).min
	}
	if q.Max != nil {
		high, err := s.index.Bound(q.Max)
		if err != nil {
			return err
		}
		r.max = valueRange(high, high).max
	}
	s.all = []lexRange{r}
	return nil
}

// match makes the search take exactly the given values.
func (s *search) match(values []any) error {
	for _, value := range values {
		equal, err := s.index.Equals(value)
		if err != nil {
			return err
		}
		for _, encoded := range equal {
			s.all = append(s.all, valueRange(encoded, encoded))
		}
	}
	slices.SortFunc(s.all, func(a, b lexRange) int { return strings.Compare(a.min, b.min) })
	s.all = slices.Compact(s.all)
	return nil
}

// position is an entry without its token. All entries of an object under one value have the same.
func (e entry) position() string { return e.Value + "\x00" + layout.Escape(e.id) }

// pass moves the search beyond a position.
func (s *search) pass(position string) {
	beyond := valueRange(position, position)
	if s.desc {
		s.skipTo(beyond.min[1:])
	} else {
		s.skipTo(beyond.max[1:])
	}
}

// skipTo leaves the members from edge on, or those before it in a descending search.
func (s *search) skipTo(edge string) {
	for ; len(s.rest) > 0; s.rest = s.rest[1:] {
		switch r := &s.rest[0]; {
		case s.desc && (r.min == "-" || r.min[1:] < edge):
			if r.holds(edge) {
				r.max = "(" + edge
			}
			return
		case !s.desc && (r.max == "+" || edge < r.max[1:]):
			if r.holds(edge) {
				r.min = "[" + edge
			}
			return
		}
	}
}

// next returns the next entries, at most size of them. It gives none only at the end.
func (s *search) next(size int) ([]entry, error) {
	var entries []entry
	for len(entries) == 0 && (len(s.rest) > 0 || !s.checked) {
		replies, err := s.readRanges(size)
		if err != nil {
			return nil, err
		}
		s.width = min(2*s.width, lastPage)
		for _, reply := range replies {
			room := size - len(entries)
			if entries = append(entries, s.parseEntries(s.index.Name, reply[:min(room, len(reply))], 1)...); len(reply) < room {
				s.rest = s.rest[1:]
				continue
			}
			// The ranges that were read and not used would be read again, so ask for fewer.
			s.width = min(s.width, max(len(entries)/max(len(reply), 1), 1))
			if last := entries[len(entries)-1].member; s.desc {
				s.skipTo(last)
			} else {
				s.skipTo(last + "\x00")
			}
			break
		}
	}
	return entries, nil
}

// readRanges reads the start of the next few ranges. The first time it also checks that the index is complete.
func (s *search) readRanges(size int) ([]backend.Reply, error) {
	plans := make([]backend.ReadPlan, 0, 2)
	if !s.checked {
		plans = append(plans, backend.ReadPlan{Ops: []backend.Op{{Kind: backend.HMGet, Key: s.Collection.Registry(), Args: []string{s.index.Name}}}})
	}
	var ops []backend.Op
	for _, r := range s.rest[:min(s.width, size, len(s.rest))] {
		op := backend.Op{Kind: backend.ZRangeByLex, Key: s.Collection.Index(s.index.Name), Args: []string{r.min, r.max, "0", strconv.Itoa(size)}}
		if s.desc {
			op.Kind, op.Args[0], op.Args[1] = backend.ZRevRangeByLex, r.max, r.min
		}
		ops = append(ops, op)
	}
	results, err := s.readEach(append(plans, backend.ReadPlan{Ops: ops}))
	if err != nil {
		return nil, err
	}
	if !s.checked {
		if err = results[0].Err; err == nil {
			err = s.checkBuilt(s.index, results[0].Replies[0][0])
		}
		s.checked = true
	}
	last := results[len(results)-1]
	return last.Replies, errors.Join(err, last.Err)
}

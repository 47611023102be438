package store

import (
	"encoding/base64"
	"errors"
	"reflect"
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
	if q.In == nil {
		r := lexRange{"-", "+"}
		low, lowErr := s.index.Encode(q.Min)
		high, highErr := s.index.Encode(q.Max)
		if q.Min == nil {
			lowErr = nil
		} else {
			r.min = valueRange(low, high).min
		}
		if q.Max == nil {
			highErr = nil
		} else {
			r.max = valueRange(low, high).max
		}
		if s.all = []lexRange{r}; lowErr != nil {
			return lowErr
		}
		return highErr
	}
	for _, value := range q.In {
		encoded, err := s.index.Encode(value)
		if err != nil {
			return err
		}
		s.all = append(s.all, valueRange(encoded, encoded))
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

// firstMatch returns the first of an object's values that the query takes, in the query's order.
func (s *search) firstMatch(object reflect.Value) (string, bool) {
	values, _ := s.index.Values(object)
	if s.desc {
		slices.Reverse(values)
	}
	for _, value := range values {
		member := value + "\x00"
		i, exact := slices.BinarySearchFunc(s.all, "["+member, func(r lexRange, bound string) int { return strings.Compare(r.min, bound) })
		if exact || i > 0 && s.all[i-1].holds(member) {
			return value, true
		}
	}
	return "", false
}

// each gives fn the objects that match, each once, up to limit if that is not zero. It returns the cursor after the
// last one if there may be more. An object is checked itself, since its entry may be pending or dead.
func (s *search) each(limit int, sel model.Selection, fn func(id string, object reflect.Value) error) (string, error) {
	defer s.sweep(0)
	seen := map[string]bool{}
	var last entry
	for size := batchSize; ; {
		if limit > 0 {
			// One more than is needed shows whether there is a next page. After a miss, look further ahead.
			size = min(batchSize, max(limit-len(seen)+1, size*min(s.misses, 1)))
		}
		entries, err := s.next(size)
		if err != nil || len(entries) == 0 {
			return "", err
		}
		for len(entries) > 0 {
			n := len(entries)
			if limit > 0 && s.misses == 0 {
				n = min(n, limit-len(seen))
			}
			hits, err := s.hits(entries[:n], sel)
			if err != nil {
				return "", err
			}
			for i, object := range hits {
				if e := entries[i]; object.IsValid() && !seen[e.id] {
					seen[e.id], last = true, e
					if err := fn(e.id, object); err != nil {
						return "", err
					}
				}
				if limit > 0 && len(seen) == limit {
					return s.cursor(last, entries[i+1:]), nil
				}
			}
			entries = entries[n:]
		}
		size = batchSize
	}
}

func (s *search) cursor(last entry, unread []entry) string {
	if len(s.rest) == 0 && !slices.ContainsFunc(unread, func(e entry) bool { return e.id != last.id }) {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString([]byte(s.index.Name + "\x00" + last.position()))
}

// hits returns the object of each entry, where that is the entry by which the query finds it.
func (s *search) hits(entries []entry, sel model.Selection) ([]reflect.Value, error) {
	var ids []string
	at := map[string]int{}
	for _, e := range entries {
		if _, ok := at[e.id]; !ok && e.id != "" {
			at[e.id], ids = len(ids), append(ids, e.id)
		}
	}
	// An entry may be newer than what a client-side cache knows of its object, so the server is asked.
	objects, err := s.fetchMany(ids, sel, false)
	if err != nil {
		return nil, err
	}
	first := make([]*string, len(objects))
	for i, object := range objects {
		if !object.IsValid() {
			continue
		}
		if value, ok := s.firstMatch(object); ok {
			first[i] = &value
		}
	}
	hits := make([]reflect.Value, len(entries))
	var suspects []entry
	for i, e := range entries {
		if k, ok := at[e.id]; ok && first[k] != nil && *first[k] == e.Value {
			hits[i] = objects[k]
		} else if s.misses++; !ok || first[k] == nil || !s.index.Many {
			suspects = append(suspects, e)
		}
	}
	_, err = s.prune(suspects)
	return hits, err
}

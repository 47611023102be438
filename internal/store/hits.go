package store

import (
	"encoding/base64"
	"reflect"
	"slices"
	"strings"

	"github.com/automap/automap/internal/model"
)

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
// last one if there may be more. An object is checked itself, since its entry may be pending or dead. One that
// is damaged goes into the search's problems.
func (s *search) each(limit int, sel model.Selection, fn func(id string, object reflect.Value) error) (string, error) {
	defer s.sweep(0)
	seen, reported := map[string]bool{}, map[string]bool{}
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
			for i, hit := range hits {
				switch e := entries[i]; {
				case hit.damage != nil && !reported[e.id]:
					reported[e.id] = true
					s.problems.add(hit.damage, 1)
				case hit.object.IsValid() && !seen[e.id]:
					seen[e.id], last = true, e
					if err := fn(e.id, hit.object); err != nil {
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

// hit is what an entry leads to: an object that the query finds by that entry, a damaged object, or neither.
type hit struct {
	object reflect.Value
	damage error
}

func (s *search) hits(entries []entry, sel model.Selection) ([]hit, error) {
	var ids []string
	at := map[string]int{}
	for _, e := range entries {
		if _, ok := at[e.id]; !ok && e.id != "" {
			at[e.id], ids = len(ids), append(ids, e.id)
		}
	}
	// An entry may be newer than what a client-side cache knows of its object, so the server is asked.
	loads, objects, err := s.fetchHits(ids, sel)
	if err != nil {
		return nil, err
	}
	first := make([]*string, len(objects))
	for i, object := range objects {
		if l := loads[i]; l.failed() && !isDamage(l.err) {
			return nil, l.err
		}
		if !object.IsValid() {
			continue
		}
		if value, ok := s.firstMatch(object); ok {
			first[i] = &value
		}
	}
	hits := make([]hit, len(entries))
	var suspects []entry
	var suspectHits []*hit
	for i, e := range entries {
		k, named := at[e.id]
		matches := named && first[k] != nil
		if matches && *first[k] == e.Value {
			hits[i].object = objects[k]
			continue
		}
		s.misses++
		if named && loads[k].failed() {
			hits[i].damage = loads[k].err
		}
		if !matches || !s.index.Many {
			suspects, suspectHits = append(suspects, e), append(suspectHits, &hits[i])
		}
	}
	states, err := s.prune(suspects)
	for i, state := range states {
		if state == dead {
			// The damaged object no longer has that value, so it is no concern of this query.
			suspectHits[i].damage = nil
		}
	}
	return hits, err
}

// fetchHits fetches the objects of some entries, with their Refs only if the search needs those.
func (s *search) fetchHits(ids []string, sel model.Selection) ([]*load, []reflect.Value, error) {
	if s.withRefs {
		return s.fetchApart(ids, sel, false)
	}
	loads, err := s.loadEach(ids, sel, false)
	objects, _ := s.buildEach(loads)
	return loads, objects, err
}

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

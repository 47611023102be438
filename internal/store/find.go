package store

import (
	"errors"
	"reflect"

	"github.com/automap/automap/internal/fault"
)

// Find returns the objects that match a query, and the cursor for the next page if there may be one.
// With the error of damaged objects it returns the others.
func (c *Call) Find(q Query, o Options) (objects []reflect.Value, next string, err error) {
	sel, err := c.Model.Select(o.With)
	if err != nil {
		return nil, "", err
	}
	s, err := c.search(q)
	if err != nil {
		return nil, "", err
	}
	s.withRefs = true
	next, err = s.each(q.Limit, sel, func(_ string, object reflect.Value) error {
		objects = append(objects, object)
		return nil
	})
	if err != nil {
		return nil, "", err
	}
	return objects, next, s.problems.after(nil)
}

// FetchBy returns the first object that has a value.
func (c *Call) FetchBy(field string, value any, o Options) (reflect.Value, error) {
	objects, _, err := c.Find(Query{Field: field, In: []any{value}, Limit: 1}, o)
	if err != nil {
		return reflect.Value{}, err
	}
	if len(objects) == 0 {
		return reflect.Value{}, fault.At("", c.indexNamed(field).Label, fault.New(fault.ErrNotFound, "no object has this value of %q", field))
	}
	return objects[0], nil
}

// countPage is how many entries are judged at a time.
const countPage = 500

// Count returns how many objects have a live entry that matches a query.
func (c *Call) Count(q Query) (int, error) {
	s, err := c.search(q)
	if err != nil {
		return 0, err
	}
	seen := map[string]bool{}
	// Whether an object came before the cursor depends on its other values, which only the object tells.
	if s.index.Many && q.After != "" {
		_, err := s.each(q.Limit, nil, func(id string, _ reflect.Value) error {
			seen[id] = true
			return nil
		})
		if err != nil {
			return 0, err
		}
		return len(seen), s.problems.after(nil)
	}
	for {
		entries, err := s.next(countPage)
		if err != nil {
			return 0, err
		}
		if len(entries) == 0 {
			return len(seen), s.problems.after(nil)
		}
		states, err := c.prune(entries)
		if err != nil {
			return 0, err
		}
		for i, state := range states {
			if state == damaged {
				s.problems.add(c.damagedEntry(entries[i]), 1)
			}
			if state == live {
				if seen[entries[i].id] = true; len(seen) == q.Limit {
					return q.Limit, s.problems.after(nil)
				}
			}
		}
	}
}

var errNoMatch = errors.New("the object no longer matches")

// UpdateWhere updates each object that matches a query, and still does when its turn comes.
func (c *Call) UpdateWhere(q Query, fn func(reflect.Value) error, o Options) (int, error) {
	return c.forMatches(q, func(s *search, id string) (bool, error) {
		_, err := c.Update(id, false, func(object reflect.Value) error {
			if _, ok := s.firstMatch(object); !ok {
				return errNoMatch
			}
			return fn(object)
		}, o)
		if errors.Is(err, fault.Callback{Err: errNoMatch}) || errors.Is(err, fault.ErrNotFound) {
			return false, nil
		}
		return Applied(err), err
	})
}

// DeleteWhere deletes each object that matches a query, and still does when its turn comes.
func (c *Call) DeleteWhere(q Query) (int, error) {
	return c.forMatches(q, func(s *search, id string) (bool, error) {
		deleted, err := c.remove(id, thisCall, func(r *remains) (bool, error) {
			if !r.exists() {
				return false, nil
			}
			root, err := c.parseRoot(r)
			if err != nil {
				return false, err
			}
			_, ok := s.firstMatch(root)
			return ok, nil
		})
		if errors.Is(err, fault.ErrOutcomeUnknown) {
			// The object may be gone, but the count must not take another caller's delete for this one's.
			s.problems.add(err, 1)
			return false, nil
		}
		return deleted, err
	})
}

// forMatches counts the objects for which fn reports that it acted. It goes on after a damaged one.
func (c *Call) forMatches(q Query, fn func(s *search, id string) (bool, error)) (count int, err error) {
	s, err := c.search(q)
	if err != nil {
		return 0, err
	}
	_, err = s.each(q.Limit, nil, func(id string, _ reflect.Value) error {
		acted, err := fn(s, id)
		if acted {
			count++
		}
		if isDamage(err) {
			s.problems.add(err, 1)
			return nil
		}
		return err
	})
	return count, s.problems.after(err)
}

package store

import (
	"errors"
	"reflect"

	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/index"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
)

// Find returns the objects that match a query, and the cursor for the next page if there may be one.
// With the error of damaged objects it returns the others.
func (st *Store) Find(s *session.Session, q index.Query, o Options) (found []reflect.Value, next string, err error) {
	sel, err := st.Objects.Model.Select(o.With)
	if err != nil {
		return nil, "", err
	}
	search, err := st.Indexes.Search(s, q)
	if err != nil {
		return nil, "", err
	}
	search.Selection, search.WithRefs = sel, true
	next, err = search.Each(func(_ string, value reflect.Value) error {
		found = append(found, value)
		return nil
	})
	if err != nil {
		return nil, "", err
	}
	return found, next, search.Problems.Join(nil)
}

// FetchBy returns the first object that has a value.
func (st *Store) FetchBy(s *session.Session, name string, value any, o Options) (reflect.Value, error) {
	q := index.Query{Field: name, In: []any{value}, Limit: 1}
	for {
		found, _, err := st.Find(s, q, o)
		if err != nil {
			return reflect.Value{}, err
		}
		if len(found) == 0 {
			serving, _ := st.Indexes.Serving(q)
			return reflect.Value{}, fault.At("", serving[0].Columns[0].Label, fault.New(fault.ErrNotFound, "no object has this value of %q", name))
		}
		// If that object is gone by now, another may have the value.
		if err := st.slideAfterFetch(s, found[0]); err == nil || object.FailedRemoval(err) != nil {
			return found[0], err
		}
	}
}

// Count returns how many objects match a query. With the error of damaged objects it counts the others.
func (st *Store) Count(s *session.Session, q index.Query) (int, error) {
	search, err := st.Indexes.Search(s, q)
	if err != nil {
		return 0, err
	}
	count, err := search.Count()
	if err != nil {
		return 0, err
	}
	return count, search.Problems.Join(nil)
}

var errNoMatch = errors.New("the object no longer matches")

// UpdateWhere updates each object that matches a query, and still does when its turn comes.
func (st *Store) UpdateWhere(s *session.Session, q index.Query, fn func(reflect.Value) error, o Options) (int, error) {
	return forMatches(s, st.Indexes, q, func(search *index.Search, id string) (bool, error) {
		_, err := st.Update(s, id, false, func(value reflect.Value) error {
			if _, ok := search.FirstMatch(value); !ok {
				return errNoMatch
			}
			return fn(value)
		}, o)
		if errors.Is(err, fault.Callback{Err: errNoMatch}) || errors.Is(err, fault.ErrNotFound) {
			return false, nil
		}
		return fault.Applied(err), err
	})
}

// DeleteWhere deletes each object that matches a query, and still does when its turn comes.
func (st *Store) DeleteWhere(s *session.Session, q index.Query) (int, error) {
	return forMatches(s, st.Indexes, q, func(search *index.Search, id string) (bool, error) {
		deleted, err := st.deleteIf(s, id, deletion{}, func(h *object.Head) (matches bool, err error) {
			if st.Objects.IsVacant(h) {
				return false, nil
			}
			root, err := st.Objects.Parse(h)
			if err == nil {
				_, matches = search.FirstMatch(root.Value)
			}
			return matches, err
		})
		if errors.Is(err, fault.ErrOutcomeUnknown) {
			// The object may be gone, but the count must not take another caller's delete for this one's.
			search.Problems.Add(err, 1)
			return false, nil
		}
		return deleted, err
	})
}

// forMatches counts the objects for which fn reports that it acted. It goes on after a damaged one.
func forMatches(s *session.Session, x *index.Indexes, q index.Query, fn func(*index.Search, string) (acted bool, err error)) (count int, err error) {
	search, err := x.Search(s, q)
	if err != nil {
		return 0, err
	}
	search.ForWrite = true
	_, err = search.Each(func(id string, _ reflect.Value) error {
		acted, err := fn(search, id)
		if acted {
			count++
		}
		if fault.IsDamage(err) {
			search.Problems.Add(err, 1)
			return nil
		}
		return err
	})
	return count, search.Problems.Join(err)
}

// Reindex gives every healthy object its entries, removes the dead ones, and marks the indexes as built.
func (st *Store) Reindex(s *session.Session) error {
	problems, err := st.Indexes.Reindex(s)
	if err == nil {
		st.enforceLimit(s)
	}
	return problems.Join(err)
}

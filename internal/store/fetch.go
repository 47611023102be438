package store

import (
	"reflect"

	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/read"
	"github.com/automap/automap/internal/session"
)

// Fetch returns the object with the given id. That is a use of it.
func (st *Store) Fetch(s *session.Session, id string, o Options) (reflect.Value, error) {
	value, err := st.fetchWithoutSlide(s, id, o)
	if err == nil {
		err = st.slideAfterFetch(s, value)
	}
	return value, err
}

// fetchWithoutSlide is Fetch that leaves a sliding deadline as it is.
func (st *Store) fetchWithoutSlide(s *session.Session, id string, o Options) (reflect.Value, error) {
	sel, err := st.Objects.Model.Select(o.With)
	if err != nil {
		return reflect.Value{}, err
	}
	return st.loader.Fetch(s, id, read.Request{Selection: sel, AllowStale: true})
}

// FetchMany returns the objects in the order of ids. One that is missing is not valid.
func (st *Store) FetchMany(s *session.Session, ids []string, o Options) ([]reflect.Value, error) {
	sel, err := st.Objects.Model.Select(o.With)
	if err != nil {
		return nil, err
	}
	loads, err := st.loader.FetchEach(s, ids, read.Request{Selection: sel, AllowStale: true})
	values := make([]reflect.Value, len(loads))
	for i, l := range loads {
		if l.Failed() {
			return nil, l.Err
		}
		if l.Value.IsValid() && st.slideAfterFetch(s, l.Value) == nil {
			values[i] = l.Value
		}
	}
	return values, err
}

// FetchLinked returns the object that a Ref in one of the store's objects points to.
func (st *Store) FetchLinked(s *session.Session, target reflect.Type, id string, o Options) (reflect.Value, error) {
	loader, err := st.loader.Linked(target)
	if err != nil {
		return reflect.Value{}, err
	}
	to := Of(loader.Repository)
	if to.Objects.Keys.CheckID(to.Respell(id)) != nil {
		return reflect.Value{}, fault.New(fault.ErrNotFound, "no object can have the id of the Ref")
	}
	return to.fetchWithoutSlide(s.On(to.Objects.Driver), to.Respell(id), o)
}

// All gives each object to yield, or the error of one that is damaged, until yield returns false.
func (st *Store) All(s *session.Session, o Options, yield func(reflect.Value, error) bool) error {
	sel, err := st.Objects.Model.Select(o.With)
	if err != nil {
		return err
	}
	return st.Objects.Batches(s, object.BatchSize, func(ids []string) (more bool, err error) {
		loads, err := st.loader.FetchEachApart(s, ids, read.Request{Selection: sel, AllowStale: true})
		if err != nil {
			return false, err
		}
		for _, l := range loads {
			if l.Failed() && !fault.IsDamage(l.Err) {
				return false, l.Err
			}
			if (l.Err == nil || l.Failed()) && !yield(l.Value, l.Err) {
				return false, nil
			}
		}
		return true, nil
	})
}

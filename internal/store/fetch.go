package store

import (
	"errors"
	"reflect"

	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/read"
	"github.com/automap/automap/internal/session"
)

// Fetch returns the object with the given id.
func (st *Store) Fetch(s *session.Session, id string, o Options) (reflect.Value, error) {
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
		values[i] = l.Value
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
	return to.Fetch(s.On(to.Objects.Driver), to.Respell(id), o)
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

// FetchOrCreate fetches an object, or stores the one that produce returns. Concurrent misses share one call of it.
func (st *Store) FetchOrCreate(s *session.Session, id string, produce func() (reflect.Value, error), o Options) (reflect.Value, error) {
	for {
		value, err := st.Fetch(s, id, o)
		if !errors.Is(err, fault.ErrNotFound) {
			return value, err
		}
		_, err = st.creating.Do(s.Context, id, func() error {
			// Another call may have created it between the miss and now.
			if exists, err := st.Objects.Exists(s, id); exists || err != nil {
				return err
			}
			value, err = create(s, st, id, produce, o)
			return err
		})
		if !fault.Applied(err) && !errors.Is(err, fault.ErrExists) {
			return reflect.Value{}, err
		}
		if !value.IsValid() || !fault.Applied(err) {
			// Someone else has created it.
			continue
		}
		if m := st.Objects.Model; len(o.With) == 0 && !m.EagerLive && !m.EagerRefs {
			return value, err
		}
		// A fetch would load more of the object than its creator did.
		switch fetched, fetchErr := st.Fetch(s, id, o); {
		case fetchErr == nil:
			return fetched, err
		case errors.Is(fetchErr, fault.ErrNotFound):
			return value, err
		default:
			// An error of any other class would say that nothing was stored.
			return reflect.Value{}, fault.New(fault.ErrOutcomeUnknown, "the object was stored, but fetching it failed, so call again: %w", fault.Classify(fetchErr))
		}
	}
}

// create stores the object that produce returns, under the given id.
func create(s *session.Session, st *Store, id string, produce func() (reflect.Value, error), o Options) (reflect.Value, error) {
	value, err := produce()
	if err != nil {
		return reflect.Value{}, fault.Callback{Err: err}
	}
	idField := st.Objects.Model.ID
	if _, err = st.writable(value); err == nil && idField.IsZero(value) {
		err = idField.Set(value, id)
	}
	if err != nil {
		return reflect.Value{}, err
	}
	if got, _ := idField.Stored(value); got != id {
		return reflect.Value{}, fault.At(st.Objects.Keys.Root(id), idField.Label, fault.New(fault.ErrInvalid, "load returned an object with another id"))
	}
	w := &objectWrite{store: st, value: value, option: o.Expiry}
	if err := w.setBase(nil, nil); err != nil {
		return reflect.Value{}, err
	}
	return value, w.commit(s)
}

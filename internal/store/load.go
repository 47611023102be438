package store

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/automap/automap/internal/cache"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/txn"
)

// maxLoads is how often one call loads an object that is invalidated each time.
const maxLoads = 3

// cacheFill is one call of FetchOrCreate.
type cacheFill struct {
	store   *Store
	id      string
	options Options
	produce func() (reflect.Value, error)

	// loaded is the result of this call's last load, if that is not stored, and loads counts them.
	loaded reflect.Value
	loads  int
}

// FetchOrCreate fetches an object, or stores the one that produce returns. Concurrent misses share one call of it.
func (st *Store) FetchOrCreate(s *session.Session, id string, produce func() (reflect.Value, error), o Options) (reflect.Value, error) {
	if err := st.Objects.Keys.CheckID(id); err != nil {
		return reflect.Value{}, err
	}
	f := &cacheFill{store: st, id: id, options: o, produce: produce}
	value, err := f.run(s)
	if err == nil || !o.FailOpen || !isOutage(s, err) {
		return value, err
	}
	s.Tolerate("FailOpen", err)
	switch {
	case value.IsValid() && fault.Applied(err):
		return value, nil
	case f.loaded.IsValid():
		return f.unstored(), nil
	}
	if err := f.load(); err != nil {
		return reflect.Value{}, err
	}
	return f.unstored(), nil
}

// isOutage reports whether an error is the cache's, and neither the caller's nor that of the load.
func isOutage(s *session.Session, err error) bool {
	_, fromLoad := errors.AsType[fault.Callback](err)
	return !fromLoad && !errors.Is(err, fault.ErrInvalid) && s.Context.Err() == nil
}

func (f *cacheFill) run(s *session.Session) (reflect.Value, error) {
	pace := s.Contention()
	for round := 0; ; round++ {
		// An expiry option wins over a sliding deadline for its own call.
		value, err := f.fetch(s, f.options.Expiry == nil)
		if !errors.Is(err, fault.ErrNotFound) {
			return value, err
		}
		if err := object.FailedRemoval(err); err != nil {
			return reflect.Value{}, err
		}
		if f.loads == maxLoads {
			return f.unstored(), nil
		}
		if round > maxLoads {
			// Others keep taking the id and giving it up.
			if err := pace.Pause(errLoading); err != nil {
				return reflect.Value{}, err
			}
		}
		switch stored, err := f.loadOrWait(s); {
		case stored:
			return f.withSelection(s, err)
		case !fault.Applied(err):
			return reflect.Value{}, err
		}
	}
}

// loadOrWait is loadAndStore, unless another call on this repository is at that. It then waits for that call, and
// gives its error. With no error and nothing stored, the caller is to fetch again.
func (f *cacheFill) loadOrWait(s *session.Session) (stored bool, err error) {
	began := time.Now()
	var giveUp <-chan time.Time
	if f.options.FailOpen {
		giveUp = time.After(s.Share(failOpenPatience))
	}
	led, err := f.store.creating.Do(s.Context, f.id, giveUp, func() (err error) {
		stored, err = f.loadAndStore(s)
		return err
	})
	if errors.Is(err, cache.ErrGaveUp) {
		// Unless the server has taken all of this wait, it is the source that is slow, and a second load would be no quicker.
		if since, ok := f.store.waitingSince.Load(f.id); !ok || since.(time.Time).After(began) {
			return false, nil
		}
	}
	if !led && !f.options.FailOpen && errors.Is(err, context.DeadlineExceeded) && isOutage(s, err) {
		// The other call had less patience than this one.
		return false, nil
	}
	return stored, err
}

// failOpenPatience is the longest that one step of a call under FailOpen waits for the server.
const failOpenPatience = 4 * time.Second

// onServer runs a step that needs the server. A driver waits for a cluster that is down, or a server that is loading,
// for as long as its context allows. So under FailOpen the step gets only a share of the time, and the load has the rest.
func (f *cacheFill) onServer(s *session.Session, step func(*session.Session) error) error {
	if f.options.FailOpen {
		return s.Within(failOpenPatience, step)
	}
	return step(s)
}

func (f *cacheFill) fetch(s *session.Session, slides bool) (value reflect.Value, err error) {
	err = f.onServer(s, func(s *session.Session) (err error) {
		value, err = f.store.fetchWithoutSlide(s, f.id, f.options)
		if err == nil && slides {
			err = f.store.slideAfterFetch(s, value)
		}
		return err
	})
	return value, err
}

// loadAndStore loads the object under a lease, and creates it if that still stands. It gives no error, and stores
// nothing, if someone else has created the object or has ended the lease.
func (f *cacheFill) loadAndStore(s *session.Session) (stored bool, err error) {
	f.store.waitingSince.Store(f.id, time.Now())
	defer f.store.waitingSince.Delete(f.id)
	var lease object.Lock
	vacant := false
	err = f.onServer(s, func(s *session.Session) (err error) {
		lease, vacant, err = takeLoadLease(s, f.store.Objects, f.id)
		return err
	})
	if !vacant || err != nil {
		return false, err
	}
	stopRenewing := keepRenewing(s, lease)
	defer func() {
		stopRenewing()
		if !stored {
			release(s, lease)
		}
	}()
	f.store.waitingSince.Delete(f.id)
	err = f.load()
	// After a failed load, it is ending the lease that waits for the server.
	f.store.waitingSince.Store(f.id, time.Now())
	if err != nil {
		return false, err
	}
	w := &objectWrite{store: f.store, value: f.loaded, option: f.options.Expiry, loadToken: lease.Token}
	if err := w.setBase(nil, nil); err != nil {
		return false, err
	}
	err = f.onServer(s, w.commit)
	if errors.Is(err, fault.ErrExists) || errors.Is(err, txn.ErrCondition) {
		if f.loads < maxLoads {
			// It is out of date, so not even FailOpen may return it.
			f.loaded = reflect.Value{}
		}
		return false, nil
	}
	return fault.Applied(err), err
}

// load sets loaded to what produce returns, with the id that was asked for.
func (f *cacheFill) load() error {
	f.loads++
	value, err := f.produce()
	if err != nil {
		return fault.Callback{Err: err}
	}
	objects := f.store.Objects
	idField := objects.Model.ID
	if _, err = f.store.writable(value); err == nil && idField.IsZero(value) {
		err = idField.Set(value, f.id)
	}
	if err != nil {
		return err
	}
	if got, _ := idField.Stored(value); got != f.id {
		return fault.At(objects.Keys.Root(f.id), idField.Label, fault.New(fault.ErrInvalid, "load returned an object with another id"))
	}
	f.loaded = value
	return nil
}

// unstored returns the loaded object as a new one.
func (f *cacheFill) unstored() reflect.Value {
	*f.store.Objects.Baseline(f.loaded) = field.Baseline{}
	return f.loaded
}

// withSelection returns the object that the call has stored, with all that a fetch would load. outcome is that of the write.
func (f *cacheFill) withSelection(s *session.Session, outcome error) (reflect.Value, error) {
	if m := f.store.Objects.Model; len(f.options.With) == 0 && !m.EagerLive && !m.EagerRefs {
		return f.loaded, outcome
	}
	switch fetched, err := f.fetch(s, false); {
	case err == nil:
		return fetched, outcome
	case errors.Is(err, fault.ErrNotFound):
		return f.loaded, outcome
	case f.options.FailOpen && isOutage(s, err):
		s.Tolerate("FailOpen", err)
		return f.loaded, outcome
	default:
		// An error of any other class would say that nothing was stored.
		return reflect.Value{}, fault.New(fault.ErrOutcomeUnknown, "the object was stored, but fetching it failed, so call again: %w", fault.Classify(err))
	}
}

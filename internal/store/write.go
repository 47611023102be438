package store

import (
	"cmp"
	"errors"
	"reflect"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/snapshot"
)

var errInCallback = fault.New(fault.ErrInvalid, "an Update callback may run again, so it must not write: use Add or an assignment, or write after Update returns")

// Change is one object's share of a Commit.
type Change struct {
	Store   *Store
	Object  reflect.Value
	Delete  bool
	Options Options
}

// open checks that the caller's object may be written now, and returns its baseline.
func (c *Call) open(object reflect.Value) (*field.Baseline, error) {
	if !object.IsValid() {
		return nil, fault.New(fault.ErrInvalid, "the object is nil")
	}
	b := c.baseline(object)
	if b.Scope != nil && b.Scope.Locked.Load() {
		return nil, fault.At(b.Scope.Key, "", errInCallback)
	}
	return b, nil
}

// prepare starts to save an object against its own baseline.
func (s *saving) prepare(b *field.Baseline, o Options) error {
	s.expiry = o.Expiry
	switch {
	case b.Snapshot != nil:
		if err := o.checkRev(b.Snapshot.Key, b.Snapshot.Rev); err != nil {
			return err
		}
		return s.against(b.Snapshot, b.Scope)
	case o.IfRev != nil:
		// A new object that names a rev is meant to replace the one at that rev.
		return s.replacing(o)
	}
	return s.against(nil, nil)
}

// replacing starts to save an object over whatever is stored.
func (s *saving) replacing(o Options) error {
	id, _, err := s.identify(true)
	if err != nil {
		return err
	}
	l, _ := s.newLoad(id, nil, false)
	if s.run(l); l.failed() || l.err != nil && o.IfRev != nil {
		return l.err
	}
	if l.err == nil {
		if err := o.checkRev(l.key, l.object.Rev); err != nil {
			return err
		}
	}
	s.expiry = o.Expiry
	return s.against(l.object, nil)
}

// Commit applies all the changes as one write, or none.
func (c *Call) Commit(changes ...Change) (err error) {
	var savings []*saving
	defer func() { err = c.end(err, savings...) }()
	for _, change := range changes[1:] {
		if !field.SameBackend(change.Store.backend, changes[0].Store.backend) {
			return fault.New(backend.ErrUnsupported, "the repositories of a commit must be made with one and the same backend")
		}
	}
	if changes, err = c.resume(changes); len(changes) == 0 {
		return err
	}
	drafters := make([]drafter, len(changes))
	for i, change := range changes {
		c := c.on(change.Store)
		if b := c.baseline(change.Object); change.Delete {
			drafters[i], err = c.deleting(b, change.Options)
		} else {
			s := &saving{Call: c, object: change.Object}
			savings, drafters[i], err = append(savings, s), s.draft, s.prepare(b, change.Options)
		}
		if err != nil {
			return err
		}
	}
	return c.commit(drafters...)
}

// end tidies up after a write of the given objects has returned err.
func (c *Call) end(err error, savings ...*saving) error {
	for _, s := range savings {
		if Applied(err) && s.base == nil {
			s.evict()
		} else if !Applied(err) && !errors.Is(err, fault.ErrOutcomeUnknown) {
			s.revert()
		}
	}
	return err
}

// Plan returns what saving the object would send.
func (c *Call) Plan(object reflect.Value, o Options) (backend.WritePlan, error) {
	if !object.IsValid() {
		_, err := c.open(object)
		return backend.WritePlan{}, err
	}
	s := &saving{Call: c, object: object}
	defer s.revert()
	if err := s.prepare(c.baseline(object), o); err != nil {
		return backend.WritePlan{}, err
	}
	t, err := draft([]drafter{s.draft})
	if err != nil {
		return backend.WritePlan{}, err
	}
	return t.plan, nil
}

// outraced reports whether a write failed only because a rival's came first.
func outraced(err error) bool {
	return errors.Is(err, errChanged) || errors.Is(err, fault.ErrExists) || errors.Is(err, fault.ErrNotFound)
}

// persist repeats a read and a write for as long as the write is outraced. An error of the read ends it.
func (c *Call) persist(read func() (write func() error, err error)) error {
	pace := c.contention()
	for {
		write, err := read()
		if err != nil {
			return err
		}
		if err = write(); !outraced(err) {
			return err
		}
		if err := pace.wait(err); err != nil {
			return err
		}
	}
}

func (s *saving) write() error { return s.end(s.commit(s.draft), s) }

// Replace stores the object whatever is there.
func (c *Call) Replace(object reflect.Value, o Options) error {
	rest, err := c.resume([]Change{{Store: c.Store, Object: object, Options: o}})
	if len(rest) == 0 {
		return err
	}
	return c.persist(func() (func() error, error) {
		s := &saving{Call: c, object: object}
		if err := s.replacing(rest[0].Options); err != nil {
			return nil, c.end(err, s)
		}
		return s.write, nil
	})
}

// Update fetches an object, lets fn change it, and saves it. With upsert it starts a missing one afresh.
func (c *Call) Update(id string, upsert bool, fn func(reflect.Value) error, o Options) (object reflect.Value, err error) {
	sel, err := c.Model.Select(o.With)
	if err != nil {
		return object, err
	}
	err = c.persist(func() (func() error, error) {
		var base *snapshot.Object
		var scope *field.Scope
		object, err = c.fetch(id, sel, false)
		if upsert && o.IfRev == nil && errors.Is(err, fault.ErrNotFound) {
			object, scope = reflect.New(c.Model.Elem).Elem(), &field.Scope{Origin: c.Store, ID: id, Key: c.Collection.Root(id)}
			c.baseline(object).Scope = scope
			err = c.Model.ID.Set(object, id)
		} else if err == nil {
			base, scope = c.baseline(object).Snapshot, c.baseline(object).Scope
			err = o.checkRev(base.Key, base.Rev)
		}
		if err == nil {
			err = callBack(scope, fn, object)
		}
		if err != nil {
			return nil, err
		}
		s := &saving{Call: c, object: object, expiry: o.Expiry}
		if now, _ := c.Model.ID.Get(object); now != id {
			return nil, fault.At(scope.Key, c.Model.ID.Label, fault.New(fault.ErrInvalid, "the callback changed the id"))
		}
		err = s.against(base, scope)
		// The callback may have put in fields from anywhere.
		s.change.Foreign = true
		return s.write, err
	})
	return object, err
}

// callBack runs a user's function on an object whose fields refuse to write meanwhile.
func callBack(scope *field.Scope, fn func(reflect.Value) error, object reflect.Value) error {
	scope.Locked.Store(true)
	defer scope.Locked.Store(false)
	if err := fn(object); err != nil {
		return fault.Callback{Err: err}
	}
	return nil
}

// FetchOrCreate fetches an object, or stores the one that produce returns. Concurrent misses share one call of it.
func (c *Call) FetchOrCreate(id string, produce func() (reflect.Value, error), o Options) (reflect.Value, error) {
	for {
		object, err := c.Fetch(id, o)
		if !errors.Is(err, fault.ErrNotFound) {
			return object, err
		}
		_, err = c.loads.do(c.Context, id, func() error {
			// An earlier flight may have ended between the miss and the start of this one.
			if exists, err := c.Exists(id); exists || err != nil {
				return err
			}
			object, err = c.create(id, produce, o)
			return err
		})
		if !Applied(err) && !errors.Is(err, fault.ErrExists) {
			return reflect.Value{}, err
		}
		if object.IsValid() && Applied(err) {
			if fetched, fetchErr := c.fetchSelected(id, o); fetched.IsValid() || fetchErr != nil {
				return fetched, cmp.Or(fetchErr, err)
			}
			return object, err
		}
	}
}

// fetchSelected fetches an object that was just created, if a fetch would load more of it than its creator did.
// It gives nothing otherwise, or if the object is gone again.
func (c *Call) fetchSelected(id string, o Options) (reflect.Value, error) {
	if len(o.With) == 0 && !c.Model.EagerLive && !c.Model.EagerRefs {
		return reflect.Value{}, nil
	}
	object, err := c.Fetch(id, o)
	if errors.Is(err, fault.ErrNotFound) {
		err = nil
	}
	return object, err
}

func (c *Call) create(id string, produce func() (reflect.Value, error), o Options) (reflect.Value, error) {
	object, err := produce()
	if err != nil {
		return reflect.Value{}, fault.Callback{Err: err}
	}
	if _, err = c.open(object); err == nil && c.Model.ID.IsZero(object) {
		err = c.Model.ID.Set(object, id)
	}
	if err != nil {
		return reflect.Value{}, err
	}
	if got, _ := c.Model.ID.Get(object); got != id {
		return reflect.Value{}, fault.At(c.Collection.Root(id), c.Model.ID.Label, fault.New(fault.ErrInvalid, "load returned an object with another id"))
	}
	s := &saving{Call: c, object: object, expiry: o.Expiry}
	if err := s.against(nil, nil); err != nil {
		return reflect.Value{}, err
	}
	return object, s.write()
}

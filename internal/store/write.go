package store

import (
	"errors"
	"reflect"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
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
	if b.Instance != nil && b.Instance.Locked.Load() {
		return nil, fault.At(b.Instance.RootKey, "", errInCallback)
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
		return s.against(b.Snapshot, b.Instance)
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
	s.expiry, s.overwrite = o.Expiry, true
	if err := s.against(l.object, nil); err != nil {
		return err
	}
	// What the object has loaded still guards a later Save of it.
	if own := s.baseline(s.object).Instance; own != nil && own.Repository == field.Repository(s.Store) && own.RootKey == l.key {
		s.change.Instance = own
	}
	return nil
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
	t, err := draft([]drafter{s.draft}, newFindings())
	if err != nil {
		return backend.WritePlan{}, err
	}
	return t.plan, nil
}

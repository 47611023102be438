package store

import (
	"errors"
	"reflect"

	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/snapshot"
)

// outraced reports whether a write failed only because a rival's came first.
func outraced(err error) bool {
	return errors.Is(err, errChanged) || errors.Is(err, errFieldChanged) ||
		errors.Is(err, fault.ErrExists) || errors.Is(err, fault.ErrNotFound)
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
		var instance *field.Instance
		object, err = c.fetch(id, sel, false)
		if upsert && o.IfRev == nil && errors.Is(err, fault.ErrNotFound) {
			object, err = c.blank(id, sel)
			instance = c.baseline(object).Instance
		} else if err == nil {
			base, instance = c.baseline(object).Snapshot, c.baseline(object).Instance
			err = o.checkRev(base.Key, base.Rev)
		}
		if err == nil {
			err = callBack(instance, fn, object)
		}
		if err != nil {
			return nil, err
		}
		s := &saving{Call: c, object: object, expiry: o.Expiry}
		if now, _ := c.Model.ID.Stored(object); now != id {
			return nil, fault.At(instance.RootKey, c.Model.ID.Label, fault.New(fault.ErrInvalid, "the callback changed the id"))
		}
		err = s.against(base, instance)
		// The callback may have put in fields from anywhere.
		s.change.CheckBackend = true
		return s.write, err
	})
	return object, err
}

// blank returns a new object with an id. The lazy fields that a fetch would have loaded are loaded, and empty.
func (c *Call) blank(id string, sel model.Selection) (reflect.Value, error) {
	object, instance := reflect.New(c.Model.Elem).Elem(), &field.Instance{Repository: c.Store, ID: id, RootKey: c.Collection.Root(id)}
	c.baseline(object).Instance = instance
	if err := c.Model.ID.Set(object, id); err != nil {
		return object, err
	}
	return object, c.Model.Places(object, func(place model.Place, v reflect.Value) error {
		if place.Kind.Lazy() && sel.At(place) != nil {
			h := field.HandleOf(v)
			h.State = field.Loaded(field.Content{}, nil, "")
			instance.Observations.Load(&field.Observation{Key: instance.RootKey + place.Rel, Field: place.Field, Holder: h})
		}
		return nil
	})
}

// callBack runs a user's function on an object whose fields refuse to write meanwhile.
func callBack(instance *field.Instance, fn func(reflect.Value) error, object reflect.Value) error {
	instance.Locked.Store(true)
	defer instance.Locked.Store(false)
	if err := fn(object); err != nil {
		return fault.Callback{Err: err}
	}
	return nil
}

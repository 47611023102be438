package store

import (
	"errors"
	"reflect"

	"github.com/automap/automap/internal/fault"
)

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
			fetched, fetchErr := c.fetchSelected(id, o)
			if fetchErr != nil {
				// An error of any other class would say that nothing was stored.
				return reflect.Value{}, fault.New(fault.ErrOutcomeUnknown, "the object was stored, but fetching it failed, so call again: %w", Classify(fetchErr))
			}
			if fetched.IsValid() {
				return fetched, err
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
	if got, _ := c.Model.ID.Stored(object); got != id {
		return reflect.Value{}, fault.At(c.Collection.Root(id), c.Model.ID.Label, fault.New(fault.ErrInvalid, "load returned an object with another id"))
	}
	s := &saving{Call: c, object: object, expiry: o.Expiry}
	if err := s.against(nil, nil); err != nil {
		return reflect.Value{}, err
	}
	return object, s.write()
}

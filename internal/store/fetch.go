package store

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/assemble"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/model"
)

// batchSize is how many objects an iteration fetches at a time.
const batchSize = 100

// Fetch returns the object with the given id. Objects here are addressable structs.
func (c *Call) Fetch(id string, o Options) (reflect.Value, error) {
	sel, err := c.Model.Select(o.With)
	if err != nil {
		return reflect.Value{}, err
	}
	return c.fetch(id, sel, true)
}

func (c *Call) fetch(id string, sel model.Selection, stale bool) (reflect.Value, error) {
	l, err := c.newLoad(id, sel, stale)
	if err == nil {
		err = c.runOne(l)
	}
	if err != nil {
		return reflect.Value{}, err
	}
	objects, err := c.buildAll([]*load{l})
	if err != nil {
		return reflect.Value{}, err
	}
	return objects[0], l.err
}

// buildEach returns an object for each load that succeeded, and the Refs in them that are still to be loaded.
func (c *Call) buildEach(loads []*load) ([]reflect.Value, []assemble.PendingRef) {
	objects := make([]reflect.Value, len(loads))
	var wanted []assemble.PendingRef
	for i, l := range loads {
		if l.err != nil {
			continue
		}
		object := reflect.New(c.Model.Elem).Elem()
		var more []assemble.PendingRef
		if more, l.err = c.build(l, object); l.err == nil {
			objects[i], wanted = object, append(wanted, more...)
		}
	}
	return objects, wanted
}

// buildAll is buildEach, and loads those Refs.
func (c *Call) buildAll(loads []*load) ([]reflect.Value, error) {
	objects, wanted := c.buildEach(loads)
	if len(wanted) == 0 {
		return objects, nil
	}
	known := targets{}
	for i, l := range loads {
		if l.err == nil {
			known[targetID{c.Store, l.id}] = &target{object: objects[i], sel: l.sel}
		}
	}
	return objects, c.loadRefs(wanted, known)
}

func (c *Call) loadEach(ids []string, sel model.Selection, stale bool) ([]*load, error) {
	loads := make([]*load, len(ids))
	for i, id := range ids {
		var err error
		if loads[i], err = c.newLoad(id, sel, stale); err != nil {
			return nil, err
		}
	}
	c.run(loads...)
	return loads, nil
}

func (c *Call) fetchEach(ids []string, sel model.Selection, stale bool) ([]*load, []reflect.Value, error) {
	loads, err := c.loadEach(ids, sel, stale)
	if err != nil {
		return nil, nil, err
	}
	objects, err := c.buildAll(loads)
	return loads, objects, err
}

// fetchApart is fetchEach, but a damaged target of a Ref fails only the loads that lead to it. The objects of a
// batch share their targets, so it finds those loads by halving the batch.
func (c *Call) fetchApart(ids []string, sel model.Selection, stale bool) ([]*load, []reflect.Value, error) {
	loads, objects, err := c.fetchEach(ids, sel, stale)
	if !isDamage(err) {
		return loads, objects, err
	}
	if len(ids) == 1 {
		target, _ := errors.AsType[*fault.Located](fault.At("", "", Classify(err)))
		loads[0].err = fault.At(target.Key, target.Field, fmt.Errorf("%w; a Ref of %q leads there", target.Err, loads[0].key))
		return loads, []reflect.Value{{}}, nil
	}
	loads, objects = nil, nil
	for half := range slices.Chunk(ids, (len(ids)+1)/2) {
		moreLoads, moreObjects, err := c.fetchApart(half, sel, stale)
		if err != nil {
			return nil, nil, err
		}
		loads, objects = append(loads, moreLoads...), append(objects, moreObjects...)
	}
	return loads, objects, nil
}

// FetchMany returns the objects in the order of ids. One that is missing is not valid.
func (c *Call) FetchMany(ids []string, o Options) ([]reflect.Value, error) {
	sel, err := c.Model.Select(o.With)
	if err != nil {
		return nil, err
	}
	loads, objects, err := c.fetchEach(ids, sel, true)
	for _, l := range loads {
		if l.failed() {
			return nil, l.err
		}
	}
	return objects, err
}

func (l *load) failed() bool { return l.err != nil && !errors.Is(l.err, fault.ErrNotFound) }

// All gives each object to yield, or the error of one that is damaged, until yield returns false.
func (c *Call) All(o Options, yield func(reflect.Value, error) bool) error {
	sel, err := c.Model.Select(o.With)
	if err != nil {
		return err
	}
	return c.batches(func(ids []string) (bool, error) {
		loads, objects, err := c.fetchApart(ids, sel, true)
		for i := 0; err == nil && i < len(loads); i++ {
			l := loads[i]
			if l.failed() && !isDamage(l.err) {
				return false, l.err
			}
			if (l.err == nil || l.failed()) && !yield(objects[i], l.err) {
				return false, nil
			}
		}
		return true, err
	})
}

// batches gives the ids of all objects to fn, some at a time, until it fails or wants no more.
func (c *Call) batches(fn func(ids []string) (more bool, err error)) error {
	var ids []string
	for id, err := range c.ids() {
		if err != nil {
			return err
		}
		if ids = append(ids, id); len(ids) == batchSize {
			if more, err := fn(ids); !more || err != nil {
				return err
			}
			ids = nil
		}
	}
	_, err := fn(ids)
	return err
}

// Exists reports whether the object's root is there.
func (c *Call) Exists(id string) (bool, error) {
	_, err := c.readRoot(id)
	if errors.Is(err, fault.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// Deadline returns when the object expires, or the zero time.
func (c *Call) Deadline(id string) (time.Time, error) {
	replies, err := c.readRoot(id, backend.Deadline)
	if err != nil || !replies[0][0].Present {
		return time.Time{}, err
	}
	ms, err := strconv.ParseInt(replies[0][0].Text, 10, 64)
	return time.UnixMilli(ms), err
}

// readRoot runs reads without arguments on an object's root, if there is one.
func (c *Call) readRoot(id string, kinds ...backend.Kind) ([]backend.Reply, error) {
	key, err := c.key(id)
	if err != nil {
		return nil, err
	}
	ops := []backend.Op{{Kind: backend.Type, Key: key}}
	for _, kind := range kinds {
		ops = append(ops, backend.Op{Kind: kind, Key: key})
	}
	replies, err := c.readAlive(key, ops...)
	if err == nil {
		err = rootError(key, replies[0])
	}
	if err != nil {
		return nil, fault.At(key, "", err)
	}
	return replies[1:], nil
}

// rootError tells what the type of a root key means, or is nil if that is a string.
func rootError(key string, keyType backend.Reply) error {
	switch backend.KeyType(keyType[0].Text) {
	case backend.TypeString:
		return nil
	case backend.TypeNone:
		return fault.ErrNotFound
	default:
		return &backend.TypeError{Key: key, Want: backend.TypeString}
	}
}

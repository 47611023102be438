package store

import (
	"errors"
	"reflect"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/snapshot"
)

// bind returns a handle for the last place on a path, and the id of the item there if the path goes on to one.
func (s *Store) bind(path []string) (h field.Handle, item string, err error) {
	if len(path) == 0 {
		return h, "", fault.New(fault.ErrInvalid, "the path is empty: it starts with the id of an object")
	}
	id := s.Respell(path[0])
	key, err := s.key(id)
	if err != nil {
		return h, "", err
	}
	route, err := s.Model.Route(path[1:])
	if err != nil {
		return h, "", fault.At(key, "", err)
	}
	instance := &field.Instance{Repository: s, ID: id, RootKey: key}
	for _, hop := range route {
		h, item = field.Handle{Binding: &field.Binding{Instance: instance, Place: hop.Place, Hash: h.StorageKey()}, Item: item}, hop.Item.ID.Respell(hop.ItemID)
	}
	return h, item, nil
}

// Open binds the lazy field v to the place on a path.
func (s *Store) Open(v reflect.Value, path []string) error {
	h, item, err := s.bind(path)
	switch {
	case err != nil:
		return err
	case item != "":
		err = fault.New(fault.ErrInvalid, "the path ends at an item: use FetchItem, or add the name of one of its fields")
	case !h.Binding.Kind.Lazy():
		err = fault.New(fault.ErrInvalid, "a List is loaded with its owner: use Fetch or FetchItem")
	case h.Binding.Type != v.Type():
		err = fault.New(fault.ErrInvalid, "the field is a %s, and not a %s", h.Binding.Type, v.Type())
	default:
		*field.HandleOf(v) = h
	}
	return locate(&h, err)
}

func locate(h *field.Handle, err error) error {
	if err == nil {
		return nil
	}
	return fault.At(h.StorageKey(), h.Binding.Label, err)
}

// marked returns the guards that a field's owner exists and has the field's marker.
func marked(h *field.Handle, key string) []backend.Op {
	binding := h.Binding
	args := make([]string, 1, 3)
	for _, kind := range binding.Kind.Compatible() {
		args = append(args, layout.MarkerMember(binding.Name, key, kind))
	}
	if binding.Hash == "" {
		return []backend.Op{{Kind: backend.Contains, Key: binding.RootKey, Args: args[1:]}}
	}
	args[0] = h.Item
	return []backend.Op{layout.Exists(binding.RootKey), {Kind: backend.HContains, Key: binding.Hash, Args: args}}
}

var errUnmarked = errors.New("the field's marker is not where it was expected")

// guarded returns a reader whose plans count only if the guards hold. The first guard is on the object's root.
func (c *Call) guarded(guards []backend.Op) reader {
	return func(ops ...backend.Op) ([]backend.Reply, error) {
		replies, err := c.readAlive(guards[0].Key, slices.Concat(guards, ops)...)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(replies[:len(guards)], func(r backend.Reply) bool { return r[0].Text != "1" }) {
			return nil, errUnmarked
		}
		return replies[len(guards):], nil
	}
}

// readAt runs fn with a reader for a field's key and those beneath it. If the field is new or still inline, the
// reader shows what will be there once it is detached. fn may run again.
func (c *Call) readAt(h *field.Handle, fn func(reader) error) error {
	key := h.StorageKey()
	read := c.guarded(marked(h, key))
	for resolved := false; ; resolved = true {
		err := fn(read)
		if !errors.Is(err, errUnmarked) && (resolved || !isTypeError(err)) {
			return locate(h, err)
		}
		o, err := c.resolve(h)
		if err != nil {
			return locate(h, err)
		}
		if read = c.guarded(marked(h, key)); o.inline {
			read = c.overlay(h.Binding.RootKey, o.doc.Adoption)
		} else if o.doc.Adoption != nil {
			read = c.guarded([]backend.Op{layout.Exists(h.Binding.RootKey), o.unchanged(h.Binding.RootKey)})
		}
	}
}

func (c *Call) overlay(root string, a *snapshot.Adoption) reader {
	detached := memory.New()
	_, err := detached.Write(c.Context, backend.WritePlan{Ops: append(slices.Clip(a.Ops), backend.Op{Kind: backend.Set, Key: root, Args: []string{""}})})
	return func(ops ...backend.Op) ([]backend.Reply, error) {
		results, readErr := detached.Read(c.Context, backend.ReadPlan{Ops: ops})
		if err := errors.Join(err, readErr); err != nil {
			return nil, err
		}
		return results[0].Replies, results[0].Err
	}
}

// ReadAt runs one read on a field's key.
func (c *Call) ReadAt(h *field.Handle, kind backend.Kind, args ...string) (reply backend.Reply, err error) {
	err = c.readAt(h, func(read reader) error {
		replies, err := read(backend.Op{Kind: kind, Key: h.StorageKey(), Args: args})
		if err == nil {
			reply = replies[0]
		}
		return err
	})
	return reply, err
}

// WriteAt runs one write on a field's key, at once and beside the rev. If a condition is given and fails, the
// result is what that saw, and ok is false.
func (c *Call) WriteAt(h *field.Handle, op backend.Op, conditions ...backend.Op) (reply backend.Reply, ok bool, err error) {
	if h.Binding.Locked.Load() {
		return nil, false, locate(h, errInCallback)
	}
	op.Key = h.StorageKey()
	plan := backend.WritePlan{Guards: marked(h, op.Key), Ops: []backend.Op{c.inherit(h.Binding.RootKey), op}}
	if c.kinds[backend.Outlives] {
		plan.Guards = append(plan.Guards, outlives(h.Binding.RootKey, 0))
	}
	own := len(plan.Guards)
	for _, condition := range conditions {
		condition.Key = op.Key
		plan.Guards = append(plan.Guards, condition)
	}
	for resolved := false; ; {
		result, err := c.write(plan)
		switch {
		case result.Failed != nil && result.Failed.Index >= own:
			return result.Failed.Saw, false, nil
		case result.Failed != nil && plan.Guards[result.Failed.Index].Kind == backend.Outlives:
			err = c.awaitExpiry(0)
		case result.Failed != nil, isTypeError(err) && !resolved:
			err, resolved = c.detach(h), true
		case !errors.Is(err, backend.ErrNotApplied):
			// What the object has loaded is now out of date by its own doing, which is no conflict.
			h.Binding.Observations.Put(op.Key, nil)
			if !Applied(err) {
				return nil, false, locate(h, unknown(err))
			}
			return result.Replies[1], true, locate(h, err)
		}
		if err != nil {
			return nil, false, locate(h, err)
		}
	}
}

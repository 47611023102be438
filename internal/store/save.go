package store

import (
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/graph"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/snapshot"
)

// saving is the caller's object on its way to the store.
type saving struct {
	*Call
	object reflect.Value
	// base is nil for a create.
	base   *snapshot.Object
	expiry *Expiry
	// overwrite says that an assigned field replaces what is stored, even if that has changed since it was loaded.
	overwrite bool
	change    graph.Diff
	// undo takes back what was set in the object for a write that did not happen.
	undo []func()
}

// identify returns the id and root key of an object, and gives a new one an id if the store generates them.
func (s *saving) identify(isNew bool) (id, key string, err error) {
	idField := s.Model.ID
	if isNew && s.GenerateIDs && idField.IsZero(s.object) {
		generated, err := uuid.NewV7()
		if err != nil {
			return "", "", err
		}
		s.undo = append(s.undo, func() { idField.Clear(s.object) })
		if err := idField.Set(s.object, generated.String()); err != nil {
			return "", "", err
		}
	}
	if id, err = idField.Stored(s.object); err == nil {
		key, err = s.key(id)
	}
	return id, key, fault.At("", idField.Label, err)
}

// against prepares to save the object over base. instance is nil if the object's fields were not made by a fetch.
func (s *saving) against(base *snapshot.Object, instance *field.Instance) error {
	id, key, err := s.identify(base == nil)
	switch {
	case base != nil && id != base.ID:
		return fault.At(base.Key, s.Model.ID.Label, fault.New(fault.ErrInvalid, "the id was changed: to store a copy under a new id, build a new object"))
	case err != nil:
		return err
	case base != nil && key != base.Key:
		return fault.At(key, "", fault.New(fault.ErrInvalid, "the object was fetched from another collection, as %q: use Replace", base.Key))
	}
	s.base = base
	s.change = graph.Diff{Instance: instance, Doc: s.Model.Doc, Value: s.object, Decode: s.cache != nil, CheckBackend: instance == nil}
	if instance == nil {
		s.change.Instance = &field.Instance{Repository: s.Store, ID: id, RootKey: key}
	}
	if base != nil {
		s.change.Base, s.change.Rev, s.change.Next = base.Root, base.Rev, base.NextOrder()
	}
	s.stamp()
	return nil
}

// rebase moves the base past writes that only added markers. So the first write to a new live field makes no conflict.
func (s *saving) rebase() error {
	l, _ := s.newLoad(s.base.ID, nil, false)
	if s.run(l); l.err != nil && !errors.Is(l.err, fault.ErrCorrupt) {
		return l.err
	}
	// An older struct cannot read a field that a newer one has just moved to a key of its own.
	if l.err != nil || !s.base.Precedes(l.object.Rev) {
		return errChanged
	}
	foreign := s.change.CheckBackend
	err := s.against(l.object, s.change.Instance)
	s.change.CheckBackend = foreign
	return err
}

// stored returns the root document of the base.
func (s *saving) stored() reflect.Value {
	if s.base.Root.Value.IsValid() {
		return s.base.Root.Value
	}
	// It was decoded once before.
	object, _ := s.decodeRoot(s.base.Key, s.base.Root.JSON)
	return object
}

func (s *Store) decodeRoot(key, text string) (reflect.Value, error) {
	doc := snapshot.Doc{JSON: text, Value: reflect.New(s.Model.Elem).Elem()}
	err := new(document.Parser).Decode(s.Model.Doc, key, &doc)
	return doc.Value, err
}

// stamp sets the created and updated times. A zero time in an object that replaces another means "as it was".
func (s *saving) stamp() {
	created, updated := s.Model.Created, s.Model.Updated
	if created == nil && updated == nil {
		return
	}
	now := time.Now().UTC().Round(0)
	if created != nil && created.Get(s.object).IsZero() {
		if s.base == nil {
			s.undo = append(s.undo, created.Set(s.object, now))
		} else if was := created.Get(s.stored()); !was.IsZero() {
			s.undo = append(s.undo, created.Set(s.object, was))
		}
	}
	if updated == nil {
		return
	}
	if s.base != nil && updated.Get(s.object).IsZero() {
		if was := updated.Get(s.stored()); !was.IsZero() {
			s.undo = append(s.undo, updated.Set(s.object, was))
		}
	}
	s.change.Touch = func() { s.undo = append(s.undo, updated.Set(s.object, now)) }
}

func (s *saving) revert() {
	for _, undo := range slices.Backward(s.undo) {
		undo()
	}
	s.undo = nil
}

// complete drafts a change, reading what it turns out to need.
func (c *Call) complete(change *graph.Diff) (*graph.Draft, error) {
	for {
		d, err := change.Draft()
		if err != nil || len(d.Missing) == 0 {
			return d, fault.At(change.Instance.RootKey, "", err)
		}
		replies, err := c.read(d.Missing...)
		if err != nil {
			return nil, fault.At(change.Instance.RootKey, "", err)
		}
		change.Learn(d.Missing, replies)
	}
}

// assume guards the part by a draft's assumptions, and notes the loaded fields that the draft discards.
func (p *part) assume(change *graph.Diff, d *graph.Draft) {
	p.overwritten, p.removed, p.fills = d.Overwritten, d.Removed, d.Fills
	for _, op := range d.Assumptions {
		p.require(op, func(backend.Reply) error {
			if change.ReadFirst || change.Hash != "" && (op.Kind == backend.HEquals || op.Kind == backend.HLenIs) {
				return errChanged
			}
			change.ReadFirst = true
			return nil
		})
	}
}

// draft implements drafter.
func (s *saving) draft(token string) (*part, error) {
	instance := s.change.Instance
	s.change.ListKeys = s.change.ListKeys || s.expiry != nil
	d, err := s.complete(&s.change)
	if err != nil {
		return nil, err
	}
	expiry := s.newExpiry()
	if expiry != nil && s.base != nil && !s.change.ListKeys {
		s.change.ListKeys = true
		return s.draft(token)
	}
	p := &part{Call: s.Call, id: instance.ID, key: instance.RootKey, after: s.base, expiry: s.expiry, deadline: expiry, pending: s.baseline(s.object)}
	if s.base == nil {
		p.requireVacant()
	} else {
		p.meta, p.rebase = s.base.Meta, s.rebase
		p.requireUnchanged(s.base.Root.Stored)
	}
	if s.base == nil {
		p.requireNoneExpiring(d.Ops)
	}
	p.assume(&s.change, d)
	if s.overwrite {
		p.overwritten, p.removed = nil, nil
	}
	if len(d.Ops) > 0 || expiry != nil {
		after := &snapshot.Object{ID: p.id, Key: p.key, Meta: p.change(d.Ops, token, d.Next), Root: d.Doc, Saved: true}
		if after.Entries, err = s.index(p, d.Doc, token); err != nil {
			return nil, fault.At(p.key, "", err)
		}
		if expiry != nil {
			p.ops = expiry.apply(p.ops, append(d.Keys, p.key))
		}
		if p.after = after; s.cache != nil && (s.base == nil || s.base.Size > 0) {
			after.Share()
		}
	}
	after := p.after
	p.applied = func() {
		d.Applied(after.Rev)
		*p.pending = field.Baseline{Snapshot: after, Instance: instance}
	}
	return p, nil
}

// requireVacant guards a create. Keys that an earlier object left behind are removed, so that it inherits nothing.
func (p *part) requireVacant() {
	p.role, p.revocable = creates, true
	p.require(layout.HasType(p.key, backend.TypeNone), func(backend.Reply) error { return fault.ErrExists })
	p.identity = slices.Clip(p.guards)
	for _, key := range p.topKeys(p.key) {
		p.require(layout.HasType(key, backend.TypeNone), func(backend.Reply) error {
			if _, err := p.remove(p.id, anyDeleter, func(r *remains) (bool, error) { return !r.exists(), nil }); !Applied(err) {
				return err
			}
			return nil
		})
	}
}

// topKeys lists the keys of an object that the model alone tells of, but for the root.
func (s *Store) topKeys(root string) []string {
	keys := []string{layout.MetaKey(root)}
	if s.Model != nil {
		for _, place := range s.Model.Static {
			keys = append(keys, root+place.Rel)
		}
	}
	return keys
}

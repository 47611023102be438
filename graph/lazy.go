package graph

import (
	"slices"
	"strconv"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/snapshot"
)

// lazy plans the edits of a lazy field in the document s.
func (p *planner) lazy(d *model.Doc, place model.Place, h *field.Handle, s slot, binder *field.Binder) error {
	err := p.checkPlace(place, h, s, binder)
	if err == nil && h.Binding != nil && h.State == nil {
		return nil
	}
	var after *field.State
	if err != nil || h.State != nil {
		key, plan := p.docKey(s, binder)+place.Rel, p.values
		if place.Kind.HasItems() {
			plan = p.lazyList
		}
		if err == nil {
			after, err = plan(place, key, h, isNew(d, place, key, s.base))
		}
		if err != nil {
			return fault.At(key, place.Label, err)
		}
	}
	p.draft.updates = append(p.draft.updates, handleUpdate{h, binder.At(place), s.field, h.State, after})
	return nil
}

func (p *planner) checkPlace(place model.Place, h *field.Handle, s slot, binder *field.Binder) error {
	binding := h.Binding
	switch {
	case binding == nil && p.unbound[h]:
		return fault.New(fault.ErrInvalid, "an item with lazy fields is in two places, and its data can be in one only: make a second item")
	case binding == nil:
		put(&p.unbound, h, true)
	case binding.RootKey != p.Instance.RootKey || binding.Hash != binder.Hash || h.Item != s.field || binding.Rel != place.Rel:
		return fault.New(fault.ErrInvalid, "the %s belongs to %q, and its data does not move: %s", place.Kind, h.StorageKey(), howToMove(place.Kind))
	case p.CheckBackend && !field.SameBackend(binding.Repository, p.Instance.Repository):
		return fault.New(fault.ErrInvalid, "the %s came from another backend, and its data does not move: %s", place.Kind, howToMove(place.Kind))
	}
	return nil
}

func howToMove(kind layout.Kind) fault.Safe {
	if kind.IsStream() {
		return "read it with After, and Add the values to a new field"
	}
	return "load it, and put the data into a new field"
}

func has(edits []*field.Edit, action field.Action) bool {
	return slices.ContainsFunc(edits, func(e *field.Edit) bool { return e.Action == action })
}

// lazyList plans a LazyList, and returns its state for after the write.
func (p *planner) lazyList(place model.Place, key string, h *field.Handle, empty bool) (*field.State, error) {
	view, state := h.View(place.Item.ID), h.State
	if p.Hash != "" && len(state.Edits()) > 0 && p.Instance.Observations.Browsed(key) {
		p.draft.NeedsRev = true
	}
	if !state.Loaded {
		if place.Item.ID == nil && has(state.Edits(), field.Remove) {
			return nil, fault.New(fault.ErrInvalid, "the items have no id, so Remove needs their positions: call Load first")
		}
		if !empty && place.Item.ID == nil {
			return nil, p.appendItems(place, key, view)
		}
		if !empty {
			return nil, p.editItems(place, key, view, state.Edits())
		}
	}
	base := state.Base
	// A list that was loaded at another rev says nothing of what is stored at this one. But an item's write has no
	// rev to go by, so a list that was loaded for its callback is guarded by content, even if it was then assigned.
	if observed := p.Instance.Observations.For(key, h); p.Hash != "" && observed != nil {
		base = observed.List
	} else if state.Rev != p.Rev {
		base = nil
	}
	list, err := p.list(place, key, view.Items, base, nil, empty)
	if !state.Loaded {
		return nil, err
	}
	return field.Loaded(view, list, ""), err
}

// editItems adds and removes items of a list that is not loaded. It first assumes that the added ones are new and
// that the removed ones have nothing beneath them, which needs no read.
func (p *planner) editItems(place model.Place, key string, added field.Content, edits []*field.Edit) error {
	slots, err := p.slots(place.Item, added, nil)
	if err != nil {
		return err
	}
	isAdded, isRemoved := map[string]bool{}, map[string]bool{}
	var adds, removals []string
	for _, s := range slots {
		if isAdded[s.field] {
			return fault.New(fault.ErrInvalid, "two items have the id %q", s.field)
		}
		isAdded[s.field], adds = true, append(adds, s.field)
	}
	for _, e := range edits {
		for _, id := range e.IDs {
			if err := layout.CheckID(id); err != nil {
				return err
			}
			if !isAdded[id] && !isRemoved[id] {
				removals = append(removals, id)
			}
			isRemoved[id] = true
		}
	}
	stored, known := p.storedItems(place.Item, key, adds, removals)
	if !known {
		return nil
	}
	for i := range slots {
		s := &slots[i]
		if value, ok := stored[s.field]; ok {
			list, err := p.parser.List(place, key, backend.Reply{backend.Text(s.field), backend.Text(value)})
			if err != nil {
				return err
			}
			s.base, s.i = list.Docs[0], list.Docs[0].I
		}
		if s.base == nil || isRemoved[s.field] {
			s.i = p.nextOrder()
		}
	}
	removed := make([]*snapshot.Doc, len(removals))
	for i, id := range removals {
		removed[i] = &snapshot.Doc{Field: id, Stored: stored[id]}
	}
	_, err = p.items(place.Item, key, slots, removed)
	return err
}

func (p *planner) nextOrder() int64 {
	p.draft.Next++
	return p.draft.Next - 1
}

func (p *planner) storedItems(d *model.Doc, key string, adds, removals []string) (map[string]string, bool) {
	if len(adds)+len(removals) == 0 || p.stored.mayAssume(key) && (len(removals) == 0 || d.Struct == nil) {
		if len(adds) > 0 {
			p.stored.assume(backend.HAbsent, key, adds...)
		}
		if len(removals) > 0 {
			p.stored.assume(backend.HLacks, key, append([]string{layout.MarkerSign}, removals...)...)
		}
		return nil, true
	}
	reply, known := p.stored.askItems(key, slices.Concat(adds, removals))
	stored := map[string]string{}
	for pair := range slices.Chunk(reply, 2) {
		stored[pair[0].Text] = pair[1].Text
	}
	return stored, known
}

// appendItems adds items that have no id to a list that is not loaded. Their hash fields go on from its length.
func (p *planner) appendItems(place model.Place, key string, added field.Content) error {
	slots, err := p.slots(place.Item, added, nil)
	if err != nil || len(slots) == 0 {
		return err
	}
	var name int
	taken := map[string]bool{}
	assumed := p.stored.mayAssume(key)
	if assumed {
		reply, ok := p.stored.ask(backend.Op{Kind: backend.HLen, Key: key})
		if !ok {
			return nil
		}
		name, _ = strconv.Atoi(reply[0].Text)
	} else {
		reply, ok := p.stored.askHash(key)
		if !ok {
			return nil
		}
		for pair := range slices.Chunk(reply, 2) {
			taken[pair[0].Text] = true
		}
		name = len(taken)
	}
	fields := make([]string, len(slots))
	for i := range slots {
		fields[i] = freeName(&name, taken)
		slots[i].field, slots[i].i = fields[i], p.nextOrder()
	}
	if assumed {
		p.stored.assume(backend.HAbsent, key, fields...)
	}
	_, err = p.items(place.Item, key, slots, nil)
	return err
}

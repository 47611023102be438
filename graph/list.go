package graph

import (
	"errors"
	"reflect"
	"slices"
	"strconv"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/shape"
	"github.com/automap/automap/internal/snapshot"
)

// list plans the hash at key to hold exactly items, and returns it as it will be: base itself if nothing in or
// beneath it changes. Without a base, what is stored is read. If the list's owner has moved, had is what it held.
func (p *planner) list(place model.Place, key string, items reflect.Value, base, had *snapshot.List, empty bool) (*snapshot.List, error) {
	switch {
	case empty:
		base = &snapshot.List{Rel: place.Rel}
	case base != nil:
		p.stored.assumeList(key, base)
	default:
		stored, ok := p.stored.askHash(key)
		if !ok {
			return nil, nil
		}
		var err error
		if base, err = p.parser.List(place, key, stored); err != nil {
			return nil, err
		}
	}
	if edits, ok := editsInPlace(place.Item, items, base.Docs); ok && had == nil && !anyHolds(base.Docs, p.droppedAt(key)) {
		return p.editInPlace(place.Item, key, base, edits)
	}
	slots, err := p.slots(place.Item, field.Content{Items: items}, base.Docs)
	if err != nil {
		return nil, err
	}
	var removed []*snapshot.Doc
	if place.Item.ID == nil {
		removed = matchPositions(slots, base.Docs)
	} else if removed, err = matchIDs(slots, base.Docs); err != nil {
		return nil, err
	}
	if had != nil {
		trace(place.Item, slots, had.Docs)
	} else if place.Item.ID == nil && len(base.Docs) > 0 && place.Item.HasMembers {
		trace(place.Item, slots, base.Docs)
	}
	if len(base.Docs) == 0 && len(slots) > 0 {
		// The items of a new list share their memory, as those of one that is read do.
		list := snapshot.NewList(place.Rel, place.Item.Elem, len(slots))
		for i := range slots {
			slots[i].room = list.Docs[i]
		}
		_, err := p.items(place.Item, key, slots, nil)
		return list, err
	}
	docs, err := p.items(place.Item, key, slots, removed)
	if err != nil || slices.Equal(docs, base.Docs) {
		return base, err
	}
	return base.With(docs), nil
}

// slots opens the items that are to take the place of the stored ones.
func (p *planner) slots(d *model.Doc, items field.Content, stored []*snapshot.Doc) ([]slot, error) {
	// A list that is too long is refused before any work on it. The items themselves are counted later.
	budget := p.budget
	if err := budget.Spend(2*max(items.Len()-len(stored), 0), 0); err != nil {
		return nil, err
	}
	slots := make([]slot, items.Len())
	for i := range slots {
		s := &slots[i]
		var err error
		if s.value, err = d.Open(items.Items.Index(i)); err == nil && d.ID != nil {
			s.field, err = d.ID.Get(s.value)
			// An id that is stored already needs no second look at its spelling.
			if err == nil && (i >= len(stored) || stored[i].Field != s.field) {
				s.field, err = d.ID.Stored(s.value)
			}
			if err == nil {
				err = layout.CheckID(s.field)
			}
		}
		if err != nil {
			return nil, document.InItem("#"+strconv.Itoa(i), err)
		}
	}
	return slots, nil
}

// matchIDs gives each slot its stored item and its order number, and returns the stored items that are left over.
func matchIDs(slots []slot, stored []*snapshot.Doc) ([]*snapshot.Doc, error) {
	if slices.EqualFunc(slots, stored, func(s slot, doc *snapshot.Doc) bool { return s.field == doc.Field }) {
		for i, doc := range stored {
			slots[i].base, slots[i].i = doc, doc.I
		}
		return nil, nil
	}
	position := make(map[string]int, len(slots))
	for i, s := range slots {
		if _, taken := position[s.field]; taken {
			return nil, fault.New(fault.ErrInvalid, "two items have the id %q", s.field)
		}
		position[s.field] = i
	}
	var removed []*snapshot.Doc
	for _, doc := range stored {
		if i, ok := position[doc.Field]; ok {
			slots[i].base = doc
		} else {
			removed = append(removed, doc)
		}
	}
	number(slots)
	return removed, nil
}

// matchPositions pairs items that have no id with the stored ones by position, and returns those that are left over.
func matchPositions(slots []slot, stored []*snapshot.Doc) []*snapshot.Doc {
	taken := map[string]bool{}
	for i := 0; len(slots) > len(stored) && i < len(stored); i++ {
		taken[stored[i].Field] = true
	}
	name := len(stored)
	for i := range slots {
		s := &slots[i]
		if i < len(stored) {
			s.base, s.field, s.i = stored[i], stored[i].Field, stored[i].I
			continue
		}
		s.field = freeName(&name, taken)
		if i > 0 {
			s.i = slots[i-1].i + 1
		}
	}
	return stored[min(len(slots), len(stored)):]
}

// freeName returns the first number from next on that is not taken as a hash field, and moves next past it.
func freeName(next *int, taken map[string]bool) string {
	for {
		name := strconv.Itoa(*next)
		*next++
		if !taken[name] {
			return name
		}
	}
}

// items plans each slot and each removal in the hash at key, and returns the slots' documents as they will be.
func (p *planner) items(d *model.Doc, key string, slots []slot, removed []*snapshot.Doc) ([]*snapshot.Doc, error) {
	binder := &field.Binder{Instance: p.Instance, Hash: key}
	docs := make([]*snapshot.Doc, len(slots))
	var set []string
	plain, dropped := d.Plain(), p.droppedAt(key)
	for i, s := range slots {
		s.dropped = dropped
		if plain && s.base != nil && s.source == nil && s.i == s.base.I && d.Shape.Equal(s.value, s.base.Value) && !dropped.IsIn(s.base.JSON) {
			docs[i] = s.base
			continue
		}
		p.path = append(p.path, s.value.Addr().Pointer())
		if len(p.path) > fault.MaxDepth {
			return nil, shape.TooDeep(p.path)
		}
		doc, err := p.doc(d, s, binder)
		p.path = p.path[:len(p.path)-1]
		if errors.Is(err, fault.ErrTooLarge) {
			return nil, err
		} else if err != nil {
			return nil, document.InItem(s.field, err)
		}
		docs[i] = doc
		if s.base == nil || doc.Stored != s.base.Stored {
			if set == nil && s.room != nil {
				set = make([]string, 0, 2*len(slots))
			}
			set = append(set, s.field, doc.Stored)
		}
	}
	// Setting comes first, so that the hash is not emptied and then written to.
	if len(set) > 0 {
		p.write(backend.HSet, key, set...)
	}
	if len(removed) == 0 {
		return docs, nil
	}
	fields := make([]string, len(removed))
	for i, doc := range removed {
		fields[i] = doc.Field
		p.walkItem(d, key, doc, p.unlink)
	}
	p.write(backend.HDel, key, fields...)
	return docs, p.budget.Spend(len(fields), 0)
}

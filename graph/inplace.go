package graph

import (
	"reflect"
	"slices"

	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/snapshot"
)

// edit is an item that differs from the stored one with its id, at the same position.
type edit struct {
	slot
	position int
}

// editsInPlace returns the items that differ from the stored ones. ok is false unless the items are plain data, and have
// the stored ids in the stored order. That is the usual case, in which an unchanged item costs one comparison.
func editsInPlace(d *model.Doc, items reflect.Value, stored []*snapshot.Doc) (edits []edit, ok bool) {
	if !d.Plain() || d.ID == nil || len(stored) == 0 || (field.Content{Items: items}).Len() != len(stored) {
		return nil, false
	}
	for position, doc := range stored {
		value, err := d.Open(items.Index(position))
		if err != nil {
			return nil, false
		}
		if d.Shape.Equal(value, doc.Value) {
			continue
		}
		if id, err := d.ID.Get(value); err != nil || id != doc.Field {
			return nil, false
		}
		edits = append(edits, edit{slot{value: value, base: doc, field: doc.Field, i: doc.I}, position})
	}
	return edits, true
}

// editInPlace is list for the result of editsInPlace.
func (p *planner) editInPlace(d *model.Doc, key string, base *snapshot.List, edits []edit) (*snapshot.List, error) {
	slots := make([]slot, len(edits))
	for i, e := range edits {
		slots[i] = e.slot
	}
	edited, err := p.items(d, key, slots, nil)
	if err != nil || slices.EqualFunc(edited, edits, func(doc *snapshot.Doc, e edit) bool { return doc == e.base }) {
		return base, err
	}
	docs := slices.Clone(base.Docs)
	for i, e := range edits {
		docs[e.position] = edited[i]
	}
	return base.With(docs), nil
}

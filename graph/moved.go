package graph

import (
	"reflect"
	"strconv"
	"strings"

	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/snapshot"
)

// An item without an id is stored under its position, so after a removal or a reorder it overwrites another item.
// The members that the model does not know must then come from the item that it was, and not from that other one.

// source is the stored document of an item that has moved to another position. Its doc is nil if the item is new.
type source struct{ doc *snapshot.Doc }

// list returns the items that were at a place beneath the source.
func (src *source) list(rel string) *snapshot.List {
	if src == nil {
		return nil
	}
	if list := src.doc.List(rel); list != nil {
		return list
	}
	return &snapshot.List{}
}

// trace finds the source of each slot among the items that its list had.
func trace(d *model.Doc, slots []slot, had []*snapshot.Doc) {
	before, after := make([]string, len(had)), make([]string, len(slots))
	for i := range max(len(had), len(slots)) {
		if d.ID == nil && i < len(had) && i < len(slots) && had[i].Value.IsValid() && d.Shape.Equal(slots[i].value, had[i].Value) {
			// No encoding starts like this.
			before[i] = "=" + strconv.Itoa(i)
			after[i] = before[i]
			continue
		}
		if i < len(had) {
			before[i] = had[i].Field
			if d.ID == nil {
				before[i] = storedIdentity(d, had[i])
			}
		}
		if i < len(slots) {
			after[i] = slots[i].field
			if d.ID == nil {
				after[i] = identity(d, slots[i].value)
			}
		}
	}
	for i, from := range codec.Pair(before, after, d.ID == nil) {
		var doc *snapshot.Doc
		if from >= 0 {
			doc = had[from]
		}
		if doc != slots[i].base {
			slots[i].source = &source{doc}
		}
	}
}

// storedIdentity is identity for what the model sees of a stored document.
func storedIdentity(d *model.Doc, doc *snapshot.Doc) string {
	v := doc.Value
	// A marshaler may change its value, and the snapshot is shared.
	if !v.IsValid() || d.Shape.Custom {
		v = reflect.New(d.Elem).Elem()
		_ = document.DecodePlain(d, doc.JSON, v)
	}
	return identity(d, v)
}

// identity returns what an item without an id is recognised by: its JSON without its detached fields, or the id of the
// variant that it holds. One that cannot be encoded is refused later.
func identity(d *model.Doc, v reflect.Value) string {
	if id, ok := d.Dialect.VariantIdentity(v); ok {
		return id
	}
	if document.CheckSize(d, v, nil) != nil {
		return ""
	}
	bare := reflect.New(d.Elem).Elem()
	d.Shape.Copy(bare, v)
	out, _ := d.Marshal(bare)
	return string(out)
}

// carry returns the JSON of a moved item, with the unknown members of its source.
func (src *source) carry(d *model.Doc, key string, v reflect.Value, fresh string, dropped *model.Dropped) (string, error) {
	if src.doc == nil {
		return fresh, nil
	}
	text := document.Merge(d, key, v, dropped.From(src.doc.JSON), fresh)
	if strings.Count(text, layout.MarkerSign) > strings.Count(fresh, layout.MarkerSign) {
		return "", fault.New(fault.ErrInvalid, "the item has no id, and a list that %s does not know, so it cannot change its position: add that field to the struct", d.Elem)
	}
	return text, nil
}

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
	// content spares the encoding of an item that is as the one which had its position.
	content := func(i int, value func() reflect.Value) string {
		if i < len(had) && i < len(slots) && had[i].Value.IsValid() && d.Shape.Equal(slots[i].value, had[i].Value) {
			// No encoding starts like this.
			return "=" + strconv.Itoa(i)
		}
		return plainJSON(d, value())
	}
	before := codec.Side{IDs: make([]string, len(had)), Content: func(i int) string {
		return content(i, func() reflect.Value { return storedValue(d, had[i]) })
	}}
	after := codec.Side{IDs: make([]string, len(slots)), Content: func(i int) string {
		return content(i, func() reflect.Value { return slots[i].value })
	}}
	for i, doc := range had {
		if d.ID != nil {
			before.IDs[i] = doc.Field
		} else if d.IsVariant {
			before.IDs[i] = d.Dialect.IDIn(storedValue(d, doc))
		}
	}
	for i, s := range slots {
		if d.ID != nil {
			after.IDs[i] = s.field
		} else if d.IsVariant {
			after.IDs[i] = d.Dialect.IDIn(s.value)
		}
	}
	for i, from := range codec.PairByID(before, after, true) {
		var doc *snapshot.Doc
		if from >= 0 {
			doc = had[from]
		}
		if doc != slots[i].base {
			slots[i].source = &source{doc}
		}
	}
}

// storedValue returns what the model sees of a stored document.
func storedValue(d *model.Doc, doc *snapshot.Doc) reflect.Value {
	// A marshaler may change its value, and the snapshot is shared.
	if doc.Value.IsValid() && !d.Shape.Custom {
		return doc.Value
	}
	v := reflect.New(d.Elem).Elem()
	_ = document.DecodePlain(d, doc.JSON, v)
	return v
}

// plainJSON encodes a document without its detached fields. One that cannot be encoded is refused later.
func plainJSON(d *model.Doc, v reflect.Value) string {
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

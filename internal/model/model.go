// Package model works out how a Go type is stored: which fields go to keys of their own, and what identifies an
// item. It refuses a type that could not keep automap's promises.
package model

import (
	"reflect"
	"time"

	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/shape"
)

var timeType = reflect.TypeFor[time.Time]()

// Model describes a root type.
type Model struct {
	*Doc
	// State leads to the embedded automap.Root.
	State   []int
	Indexes []*Index
	// Dropped is nil unless WithDropped names members. DropsValues says that some are in an AppendList or a live field.
	Dropped     *Dropped
	DropsValues bool
	// EagerLive says that a live field is tagged eager, at any depth of eager lists.
	EagerLive bool
	// Streams says that there is a Stream, and ItemStreams that the items of some list have one.
	Streams, ItemStreams bool
	// LazyLists says that there is a LazyList, at any depth. LeafTag is the same in two models only if ItemsAt takes the
	// same keys for leaves in both.
	LazyLists bool
	LeafTag   string
	// Created, Updated and Expires are the fields with those tags, or nil.
	Created, Updated, Expires *Stamp

	droppedPaths []string
	// idleTags holds the labels of the nested fields whose index tags make no index, since the root has a marshaler.
	idleTags []string
}

// Doc describes a type that is stored as one JSON document: a root, an item or an entry.
type Doc struct {
	// Type is as declared. Elem is Type without its pointer, and is the type of the values that methods here take.
	Type, Elem reflect.Type
	Dialect    *codec.Dialect
	Codec      *codec.Codec
	Shape      *shape.Shape
	// ID is nil if the document is known by its position.
	ID *ID
	// Struct is nil if the document has no detached field.
	Struct *Struct
	// Static lists the document's places, as far as the type tells them without going round a recursion.
	Static []Place
	// Direct says that each detached field is in the top struct itself, and behind no pointer.
	Direct bool
	// HasMembers says that the document has a struct or a marshaler in it, of which another version may write more.
	HasMembers bool
	// IsVariant says that the document is an interface with variants.
	IsVariant bool
	// Refs is nil if the document holds no Ref.
	Refs *shape.Visitor
	// EagerRefs says that some of them are tagged eager.
	EagerRefs bool

	times *shape.Visitor
}

// Struct lists the fields of a struct that are detached, or lead to one that is.
type Struct struct {
	JSON   *codec.Struct
	Fields []*Field
}

// Field is a detached field if it has a Kind, and otherwise a plain struct with one in it.
type Field struct {
	// Name is the JSON name, and Label is as in "Building.Flats".
	Name, Label string
	// Segment is what the field adds to a key, colon included.
	Segment string
	Type    reflect.Type
	Index   []int
	Kind    layout.Kind
	Eager   bool
	// Max is the most entries that a Stream keeps, or 0 for all.
	Max int
	// Raw says that the values of a live field are stored as their bytes, and not as JSON.
	Raw bool
	// Item describes the items, entries, members or value of a detached field.
	Item   *Doc
	Nested *Struct
}

// Place is a detached field at one position in a document.
type Place struct {
	*Field
	// Rel is what the place's key adds to the document's.
	Rel string
}

// Lookup returns the field that takes a stored member with this name, or nil if it is plain or unknown.
func (s *Struct) Lookup(name string) *Field {
	if match := s.JSON.Lookup(name); match != nil {
		for _, f := range s.Fields {
			if f.Name == match.JSONName {
				return f
			}
		}
	}
	return nil
}

// Of returns the field's value in struct v: for a Nested one, the struct itself. It is not valid if a nil pointer
// is in the way.
func (f *Field) Of(v reflect.Value) reflect.Value {
	v = reach(v, f.Index, false)
	if f.Nested != nil {
		return reflect.Indirect(v)
	}
	return v
}

// reach follows index through embedded structs. At a nil pointer it allocates, or else gives the zero Value.
func reach(v reflect.Value, index []int, allocate bool) reflect.Value {
	for _, i := range index {
		if v.Kind() == reflect.Pointer {
			if v.IsNil() && !allocate {
				return reflect.Value{}
			}
			if v.IsNil() {
				v.Set(reflect.New(v.Type().Elem()))
			}
			v = v.Elem()
		}
		v = v.Field(i)
	}
	return v
}

// Places calls fn for each detached field in the document v, and stops at its first error.
func (d *Doc) Places(v reflect.Value, fn func(Place, reflect.Value) error) error {
	if d.Struct == nil {
		return nil
	}
	return d.Struct.places(v, "", fn)
}

func (s *Struct) places(v reflect.Value, rel string, fn func(Place, reflect.Value) error) error {
	for _, f := range s.Fields {
		inner := f.Of(v)
		var err error
		switch {
		case !inner.IsValid():
		case f.Nested != nil:
			err = f.Nested.places(inner, rel+f.Segment, fn)
		default:
			err = fn(Place{f, rel + f.Segment}, inner)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Plain reports whether the document is data alone: it can be copied and compared, and has no field to bind.
func (d *Doc) Plain() bool { return d.Struct == nil && d.Refs == nil && !d.Shape.Opaque }

// Marshal encodes the addressable value v, whose depth has been checked.
func (d *Doc) Marshal(v reflect.Value) ([]byte, error) { return d.Append(nil, v) }

// Append is Marshal into the end of dst.
func (d *Doc) Append(dst []byte, v reflect.Value) ([]byte, error) {
	var err error
	d.times.Each(v, func(atom reflect.Value, _ []shape.Step, _ func()) {
		t, _ := reflect.TypeAssert[time.Time](atom)
		if _, offset := t.Zone(); offset%60 != 0 {
			err = fault.New(fault.ErrInvalid, "the time zone of a time in %s is not a whole number of minutes from UTC, which RFC 3339 cannot say: use UTC", d.Elem)
		}
	})
	if err != nil {
		return nil, err
	}
	out, err := d.Codec.Append(dst, v.Addr().Interface())
	if err != nil {
		return nil, fault.New(fault.ErrInvalid, "cannot encode %s: %w", d.Elem, err)
	}
	return out, nil
}

// Merge adds to fresh the members of stored that the type does not know.
func (d *Doc) Merge(stored, fresh string) string { return d.Dialect.Merge(d.Elem, stored, fresh) }

// ErrNilItem is for a nil pointer or a nil variant as an item, an entry or a live value.
var ErrNilItem = fault.New(fault.ErrInvalid, "an item is nil")

// Open returns the document in an element of a list: the element itself, or what it points to.
func (d *Doc) Open(element reflect.Value) (reflect.Value, error) {
	if (d.Type != d.Elem || d.IsVariant) && element.IsNil() {
		return element, ErrNilItem
	}
	if d.Type != d.Elem {
		element = element.Elem()
	}
	return element, d.Shape.CheckDepth(element, fault.MaxDepth)
}

// NewList returns a []Type of n zero documents, and a []Elem of the same documents.
func (d *Doc) NewList(n int) (list, docs reflect.Value) {
	docs = reflect.MakeSlice(reflect.SliceOf(d.Elem), n, n)
	if d.Type == d.Elem {
		return docs, docs
	}
	list = reflect.MakeSlice(reflect.SliceOf(d.Type), n, n)
	for i := range n {
		list.Index(i).Set(docs.Index(i).Addr())
	}
	return list, docs
}

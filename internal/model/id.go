package model

import (
	"encoding"
	"reflect"
	"strconv"

	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/fault"
)

// ID is the field that identifies a document.
type ID struct {
	Label string
	Type  reflect.Type
	index []int
	text  bool
}

func isText(t reflect.Type) bool {
	return t.Kind() != reflect.Interface && reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

func isInteger(t reflect.Type) bool { return reflect.Int <= t.Kind() && t.Kind() <= reflect.Uintptr }

func marshalText(v reflect.Value) (string, error) {
	m, _ := reflect.TypeAssert[encoding.TextMarshaler](v.Addr())
	text, err := m.MarshalText()
	if err != nil {
		return "", fault.New(fault.ErrInvalid, "cannot turn a %s into text: %w", v.Type(), err)
	}
	return string(text), nil
}

// Get returns the id of an addressable document as text. It may be empty.
func (id *ID) Get(doc reflect.Value) (string, error) {
	switch v := reach(doc, id.index, false); {
	case !v.IsValid():
		return "", nil
	case id.text:
		return marshalText(v)
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10), nil
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10), nil
	default:
		return v.String(), nil
	}
}

// IsZero reports whether the document's id field has not been set.
func (id *ID) IsZero(doc reflect.Value) bool {
	v := reach(doc, id.index, false)
	return !v.IsValid() || v.IsZero()
}

// Clear makes the document's id field zero.
func (id *ID) Clear(doc reflect.Value) { reach(doc, id.index, true).SetZero() }

// Set gives the document the id that Get would return as text.
func (id *ID) Set(doc reflect.Value, text string) error {
	// A failed parse leaves a value that Get does not turn back into the same text.
	switch v := reach(doc, id.index, true); {
	case id.text:
		if u, ok := reflect.TypeAssert[encoding.TextUnmarshaler](v.Addr()); ok {
			_ = u.UnmarshalText([]byte(text))
		}
	case v.CanInt():
		n, _ := strconv.ParseInt(text, 10, 64)
		v.SetInt(n)
	case v.CanUint():
		n, _ := strconv.ParseUint(text, 10, 64)
		v.SetUint(n)
	default:
		v.SetString(text)
	}
	if got, err := id.Get(doc); err != nil || got != text {
		return fault.At("", id.Label, fault.New(fault.ErrInvalid, "the id %q does not fit the type %s", text, id.Type))
	}
	return nil
}

// IDOf returns the id field of an item type, or nil if it has none that automap can use.
func IDOf(item reflect.Type) *ID {
	t := codec.Deref(item)
	if t.Kind() != reflect.Struct {
		return nil
	}
	f := codec.IDField(t)
	if f == nil || !isText(f.Type) && !isInteger(f.Type) && f.Type.Kind() != reflect.String {
		return nil
	}
	return &ID{Label: TypeName(t) + "." + f.Name, Type: f.Type, index: f.Index, text: isText(f.Type)}
}

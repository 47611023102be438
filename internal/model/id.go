package model

import (
	"encoding"
	"reflect"
	"strconv"
	"strings"

	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
)

// ID is the field that identifies a document.
type ID struct {
	Label string
	Type  reflect.Type
	index []int
	// text says that the id's text comes from MarshalText, and custom that its type has any marshaler.
	text, custom bool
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
func (id *ID) Get(doc reflect.Value) (string, error) { return id.format(reach(doc, id.index, false)) }

// Stored returns the id that the caller's document has once it is stored and fetched. That is what Get gives, unless
// the id's type changes a value as it decodes it.
func (id *ID) Stored(doc reflect.Value) (string, error) {
	return id.formatStored(reach(doc, id.index, false))
}

func (id *ID) formatStored(v reflect.Value) (string, error) {
	if id.custom && v.IsValid() {
		if fetched := roundTrip(v); fetched.IsValid() {
			v = fetched
		}
	}
	return id.format(v)
}

func (id *ID) format(v reflect.Value) (string, error) {
	switch {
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

// parse sets v to the id that text stands for, and reports whether the id's type takes the text.
func (id *ID) parse(v reflect.Value, text string) bool {
	switch {
	case id.text:
		parser, ok := reflect.TypeAssert[encoding.TextUnmarshaler](v.Addr())
		return ok && parser.UnmarshalText([]byte(text)) == nil
	case v.CanInt():
		n, err := strconv.ParseInt(text, 10, v.Type().Bits())
		v.SetInt(n)
		return err == nil
	case v.CanUint():
		n, err := strconv.ParseUint(strings.TrimPrefix(text, "+"), 10, v.Type().Bits())
		v.SetUint(n)
		return err == nil
	default:
		v.SetString(text)
		return true
	}
}

// Respell returns the one spelling of an id that a caller gave as text, as "7" for the integer "007". Text that the
// id's type does not take stays as it is. id may be nil, for items that have none.
func (id *ID) Respell(text string) string {
	if id == nil || !id.custom && id.Type.Kind() == reflect.String || layout.CheckID(text) != nil {
		return text
	}
	normal := id.normalize(text)
	// Some types decode all unknown text to one default. That is another object's id, and no spelling of this one.
	if normal == "" || normal != text && normal == id.normalize(unknownText) {
		return text
	}
	return normal
}

// normalize returns the spelling of the id that text stands for, or "" if the id's type does not take the text.
func (id *ID) normalize(text string) string {
	v := reflect.New(id.Type).Elem()
	if !id.parse(v, text) {
		return ""
	}
	normal, _ := id.formatStored(v)
	return normal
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
	// The result of parse is not needed: if it fails, Get returns another text.
	id.parse(reach(doc, id.index, true), text)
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
	return &ID{Label: TypeName(t) + "." + f.Name, Type: f.Type, index: f.Index, text: isText(f.Type), custom: codec.Custom(f.Type)}
}

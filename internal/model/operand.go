package model

import (
	"encoding"
	"errors"
	"math"
	"math/big"
	"reflect"
	"strings"

	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
)

// The functions here encode the values that a query gives, to be compared with the entries of an index.

// Bound encodes the Min or Max of a query.
func (c *Column) Bound(value any) (string, error) {
	if c.neededOrder != "" {
		return "", fault.At("", c.Label, fault.New(fault.ErrInvalid,
			`the index is in the order of its text, which is not the order of %s, so Min and Max would take the wrong objects: %s, and call Reindex`,
			c.elem, c.howToAdd("order="+string(c.neededOrder))))
	}
	return c.operand(value)
}

// Equals returns the encoded values that equal one from a query: the value as it is given, and as it would be
// fetched if it were saved in the field. For a Ref, the second is the id as its target spells it.
func (c *Column) Equals(value any) ([]string, error) {
	if c.TakesNil() && IsNil(value) {
		return []string{layout.NilPart}, nil
	}
	given, err := c.operand(value)
	if c.TakesNil() && errors.Is(err, errNotSet) {
		return []string{layout.NilPart}, nil
	} else if err != nil {
		return nil, err
	}
	if other, ok := c.otherSpelling(addressable(value)); ok && other != given {
		return []string{given, other}, nil
	}
	return []string{given}, nil
}

// otherSpelling encodes what a query's value would be once saved in the field and fetched, as "ada" for "Ada" in a
// type that lower-cases itself. It fails if the result may be a different value: a clamped number, or the default that
// a type gives to unknown text. A query for an unknown status must not find, or delete, the objects with the default.
func (c *Column) otherSpelling(v reflect.Value) (string, bool) {
	encode := func(v reflect.Value) (string, bool) {
		if !v.IsValid() {
			return "", false
		}
		encoded, err := c.encode(v)
		return encoded, err == nil
	}
	if isRef(c.elem) && c.Class == layout.ClassText {
		id, _ := indexText(v)
		return encode(addressable(IDOf(Parameter(c.elem)).Respell(id)))
	}
	if c.Class != layout.ClassText && c.Class != layout.ClassTime {
		return "", false
	}
	other, ok := encode(c.asFetched(v))
	if !ok {
		return "", false
	}
	fallback, hasFallback := encode(c.asFetched(addressable(unknownText)))
	return other, !hasFallback || fallback != other
}

// unknownText is a text that no type knows. Decoding it reveals the default that a type gives to unknown text.
const unknownText = "no such value"

// IsNil reports whether a query's value is nil or a nil pointer.
func IsNil(value any) bool { return !reflect.Indirect(reflect.ValueOf(value)).IsValid() }

// addressable returns a copy of a value, or of what it points to. It is not valid for nil.
func addressable(value any) reflect.Value {
	given := reflect.Indirect(reflect.ValueOf(value))
	if !given.IsValid() {
		return given
	}
	return codec.Addressable(given)
}

// operand encodes a value that need not have the field's type, if it converts to that without loss.
func (c *Column) operand(value any) (string, error) {
	v := addressable(value)
	if !v.IsValid() {
		return "", fault.At("", c.Label, fault.New(fault.ErrInvalid,
			"a value in the query is nil, which only Where and In take, for a field that can be nil in an index from WithIndex or WithUnique"))
	}
	switch class := classOf(v.Type()); {
	case c.Class == layout.ClassFloat && (class == layout.ClassFloat || class == layout.ClassInteger):
		v = v.Convert(c.elem)
	case c.Class == layout.ClassInteger && class == layout.ClassFloat && !math.IsNaN(v.Float()):
		if n, accuracy := big.NewFloat(v.Float()).Int64(); accuracy == big.Exact {
			v = reflect.ValueOf(n)
		}
	}
	fits := classOf(v.Type()) == c.Class
	if c.ordered {
		fits = canOrder(v.Type(), c.Class)
	}
	if !fits || v.CanFloat() && math.IsNaN(v.Float()) {
		return "", fault.At("", c.Label, fault.New(fault.ErrInvalid, "the field holds %s, and the %T in the query is not one", c.elem, value))
	}
	encoded, err := c.encode(v)
	return encoded, fault.At("", c.Label, err)
}

// asFetched returns what a query's value would be after a Save and a Fetch of the field. The result is not valid if
// the field's type never changes a value, or does not take this one.
func (c *Column) asFetched(given reflect.Value) reflect.Value {
	if c.carrier == nil {
		return reflect.Value{}
	}
	carrier := reflect.New(c.carrier).Elem()
	v := carrier.Field(0)
	parser, parses := reflect.TypeAssert[encoding.TextUnmarshaler](v.Addr())
	switch {
	case given.Kind() == v.Kind() && given.CanConvert(c.elem):
		v.Set(given.Convert(c.elem))
	case given.Kind() != reflect.String || !parses || parser.UnmarshalText([]byte(given.String())) != nil:
		return reflect.Value{}
	}
	if fetched := roundTrip(carrier); fetched.IsValid() {
		return fetched.Field(0)
	}
	return reflect.Value{}
}

// carrierOf returns a struct type whose one field is encoded as an indexed value of field f is, or nil if encoding
// and decoding cannot change such a value.
func carrierOf(f codec.Field, elem reflect.Type, many bool) reflect.Type {
	tag := "v"
	if _, format, ok := strings.Cut(f.Tag.Get("json"), ",format:"); ok && !many {
		tag += ",format:" + format
	} else if !codec.Custom(elem) || elem == timeType || isRef(elem) {
		return nil
	}
	return reflect.StructOf([]reflect.StructField{{Name: "V", Type: elem, Tag: reflect.StructTag("json:" + codec.Quote(tag))}})
}

// roundTrip returns what decoding gives for the encoding of an addressable value. It is not valid if either fails.
func roundTrip(v reflect.Value) reflect.Value {
	decoded := reflect.New(v.Type()).Elem()
	// A marshaler may change its value, so it gets a copy.
	decoded.Set(v)
	c := codec.For(v.Type())
	out, err := c.Marshal(decoded.Addr().Interface())
	decoded.SetZero()
	if err != nil || c.Unmarshal(out, decoded) != nil {
		return reflect.Value{}
	}
	return decoded
}

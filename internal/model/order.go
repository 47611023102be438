package model

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
)

// order is what an order= tag asks for: to read the text of a value, and to index what that text means.
type order struct {
	// expects describes the text in an error.
	expects string
	encode  func(text string) (encoded string, ok bool)
}

var orders = map[layout.Class]order{
	layout.ClassNumber: {"a decimal number", layout.SortableNumber},
	layout.ClassTime:   {"an RFC 3339 time or date", layout.SortableTimeText},
	layout.ClassIP:     {"an IP address", layout.SortableIP},
}

// ordersIn returns the class that each order= among the words of a tag or an option names.
func ordersIn(words []string) []layout.Class {
	var classes []layout.Class
	for _, word := range words {
		if name, ok := strings.CutPrefix(word, "order="); ok {
			classes = append(classes, layout.Class(name))
		}
	}
	return classes
}

// encodeOrdered parses the text of an addressable value as the order asks, and encodes the result.
func encodeOrdered(v reflect.Value, o order) (string, error) {
	text, err := orderText(v)
	if err := cmp.Or(err, checkLength(text)); err != nil {
		return "", err
	}
	if text == "" {
		return "", errNotSet
	}
	encoded, ok := o.encode(text)
	if !ok {
		return "", fault.New(fault.ErrInvalid, "the index's order needs %s, and the value is not one", o.expects)
	}
	return encoded, nil
}

// canOrder reports whether an order= tag with this class suits t: whether the text of a t can be such a value.
func canOrder(t reflect.Type, c layout.Class) bool {
	if t.Kind() == reflect.String || codec.Custom(t) {
		return true
	}
	return c == layout.ClassNumber && (classOf(t) == layout.ClassInteger || classOf(t) == layout.ClassFloat)
}

// orderText returns the text of an addressable value: a string itself, what MarshalText gives, or else its JSON.
func orderText(v reflect.Value) (string, error) {
	switch {
	case isText(v.Type()):
		return marshalText(v)
	case v.Kind() == reflect.String:
		return v.String(), nil
	}
	out, err := codec.For(v.Type()).Marshal(v.Addr().Interface())
	if err != nil {
		return "", fault.New(fault.ErrInvalid, "cannot encode %s: %w", v.Type(), err)
	}
	if text, isString := codec.Unquote(string(out)); isString || string(out) == "null" {
		return text, nil
	}
	return string(out), nil
}

// neededOrder returns the order= tag that a range over t needs because its text sorts wrongly, or "" if none is known.
func neededOrder(t reflect.Type) layout.Class {
	_, compares := reflect.PointerTo(t).MethodByName("Cmp")
	switch name := t.PkgPath() + "." + t.Name(); {
	case compares, t == reflect.TypeFor[json.Number]():
		return layout.ClassNumber
	case name == "net.IP", t == reflect.TypeFor[netip.Addr](), takesTextFrom(t, netip.MustParseAddr("192.0.2.1")):
		return layout.ClassIP
	case takesTextFrom(t, time.Date(2001, 2, 3, 4, 5, 6, 7, time.FixedZone("", 3600))):
		return layout.ClassTime
	}
	return ""
}

// takesTextFrom reports whether t is a struct that embeds the sample's type and is spelled as that is. Reflection
// cannot tell a promoted MarshalText from a struct's own, so this tries the sample.
func takesTextFrom[S time.Time | netip.Addr](t reflect.Type, sample S) bool {
	if t.Kind() != reflect.Struct || !isText(t) {
		return false
	}
	fields := reflect.VisibleFields(t)
	i := slices.IndexFunc(fields, func(f reflect.StructField) bool { return f.Anonymous && codec.Deref(f.Type) == reflect.TypeFor[S]() })
	if i < 0 {
		return false
	}
	v, embedded := reflect.New(t).Elem(), reflect.ValueOf(&sample).Elem()
	field := v
	for _, step := range fields[i].Index {
		field = field.Field(step)
		if field.Kind() == reflect.Pointer {
			if !field.CanSet() {
				return false
			}
			field.Set(reflect.New(field.Type().Elem()))
			field = field.Elem()
		}
	}
	field.Set(embedded)
	own, _ := marshalText(v)
	promoted, _ := marshalText(embedded)
	return own == promoted
}

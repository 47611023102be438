package model

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
)

// Column is one field of an index.
type Column struct {
	route
	layout.Column
	// inTuple says that the index comes from an option, so that a value is encoded as a part of a tuple.
	inTuple bool
	// ordered says that order= gave the class, so that values are read from their text.
	ordered bool
	// neededOrder is the order= without which a range would be wrong, or "".
	neededOrder layout.Class
	// carrier is a struct type that asFetched puts a value in, to encode and decode it. It is nil if that cannot change
	// the value.
	carrier reflect.Type
	// elem is the type of one indexed value, without its pointer.
	elem reflect.Type
	// pointers says that each value is behind a pointer of its own, so that nil means "not set" and zero is an ordinary value.
	pointers bool
	// zeros holds the encodings of "not set": nil, and the zero value as it is saved and as it is fetched. Any number of
	// objects may have those in the last column of a unique index.
	zeros []string
}

func classOf(t reflect.Type) layout.Class {
	switch kind := t.Kind(); {
	case t == timeType:
		return layout.ClassTime
	case isInteger(t):
		return layout.ClassInteger
	case kind == reflect.Float32, kind == reflect.Float64:
		return layout.ClassFloat
	case kind == reflect.Bool:
		return layout.ClassBool
	case kind == reflect.String, isRef(t), isText(t), isBytes(t):
		return layout.ClassText
	}
	return ""
}

func isBytes(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}

func isSliceOrArray(t reflect.Type) bool {
	return t.Kind() == reflect.Slice || t.Kind() == reflect.Array
}

// newColumn returns the column for the field at the end of a route. words are those of its tag, or those that follow its
// path in an option. With a problem, there is no column.
func newColumn(r route, words []string, inTuple bool) (c *Column, problem error) {
	f, orderWords := r.last(), ordersIn(words)
	c = &Column{route: r, inTuple: inTuple, ordered: len(orderWords) > 0, elem: codec.Deref(f.Type), pointers: f.Type.Kind() == reflect.Pointer}
	single := classOf(c.elem) != "" || c.ordered && codec.Custom(c.elem) && c.elem.Kind() == reflect.Array
	isSlice := !single && isSliceOrArray(c.elem)
	if isSlice {
		c.route = r.throughSlice()
		c.elem, c.pointers = codec.Deref(c.elem.Elem()), c.elem.Elem().Kind() == reflect.Pointer
	}
	c.Class, c.Fold, c.NFC = classOf(c.elem), slices.Contains(words, "fold"), slices.Contains(words, "nfc")
	if c.ordered {
		c.Class = orderWords[0]
	}
	switch {
	case KindOf(f.Type) != 0:
		return nil, fault.Errorf("a %s is stored apart from its root and cannot be indexed: use a plain field or slice", KindOf(f.Type))
	case isSlice && r.many():
		return nil, errSecondSlice
	case len(orderWords) > 1 || c.ordered && orders[c.Class].encode == nil:
		return nil, errors.New("an index has one order: write order=number, order=time or order=ip")
	case c.ordered && !canOrder(c.elem, c.Class):
		return nil, fault.Errorf("a %s does not spell %s: drop order=%s", c.elem, orders[c.Class].expects, c.Class)
	case c.Class == "":
		return nil, fault.Errorf("a %s cannot be indexed: use a string, number, boolean, time or Ref, or a slice of them", f.Type)
	case c.Fold && c.Class != layout.ClassText:
		return nil, errors.New("fold needs a string, and no order")
	case c.NFC && c.Class != layout.ClassText:
		return nil, errors.New("nfc needs a string, and no order")
	}
	if c.Class == layout.ClassText {
		c.neededOrder, c.NilOrText = neededOrder(c.elem), c.TakesNil()
	}
	c.carrier = carrierOf(f, c.elem, isSlice)
	return c, nil
}

// TakesNil reports whether nil is a value of the column: a nil pointer on its path, an empty slice, a zero Ref, or an
// empty text under an order.
func (c *Column) TakesNil() bool {
	return c.inTuple && (c.pointers || c.optional || isRef(c.elem) || c.ordered)
}

// findZeros sets zeros. It calls the methods of the field's type.
func (c *Column) findZeros() {
	c.zeros = nil
	if c.TakesNil() {
		c.zeros = []string{layout.NilPart}
	}
	if c.pointers {
		return
	}
	zero := reflect.New(c.elem).Elem()
	for _, v := range []reflect.Value{zero, c.asFetched(zero)} {
		if v.IsValid() {
			encoded, _ := c.encode(v)
			c.zeros = append(c.zeros, encoded)
		}
	}
}

// encodedAs returns the column with another encoding, or nil if the field's type does not suit that.
func (c *Column) encodedAs(encoding layout.Column, inTuple bool) *Column {
	other := *c
	other.Column, other.inTuple, other.ordered = encoding, inTuple, encoding.Class != classOf(c.elem)
	if other.ordered && (orders[other.Class].encode == nil || !canOrder(c.elem, other.Class)) {
		return nil
	}
	return &other
}

// equatesMoreThan reports whether the column may take two values for equal that another column on the field tells apart.
func (c *Column) equatesMoreThan(other *Column) bool {
	return c.Fold && !other.Fold || c.NFC && !other.NFC || c.ordered && c.Class != other.Class
}

// values returns the distinct encoded values that the addressable root doc has in the column, in order.
func (c *Column) values(doc reflect.Value) ([]string, error) {
	var values []string
	for _, v := range c.follow(doc) {
		encoded, err := "", errNotSet
		if v.IsValid() {
			encoded, err = c.encode(v)
		}
		switch {
		case err == nil:
			values = append(values, encoded)
		case !errors.Is(err, errNotSet):
			return nil, fault.At("", c.Label, err)
		case c.inTuple:
			values = append(values, layout.NilPart)
		}
	}
	slices.Sort(values)
	return slices.Compact(values), nil
}

// errNotSet is for a value that counts as a nil pointer does: an empty text under an order, and a zero Ref in a tuple.
var errNotSet = fault.New(fault.ErrInvalid, "an empty value has no place in the index's order")

func (c *Column) encode(v reflect.Value) (string, error) {
	sortable, err := c.sortable(v)
	switch {
	case err != nil || !c.inTuple:
		return sortable, err
	case sortable == "" && isRef(c.elem):
		return "", errNotSet
	}
	return c.Part(sortable), nil
}

func (c *Column) sortable(v reflect.Value) (string, error) {
	switch {
	case c.ordered:
		return encodeOrdered(v, orders[c.Class])
	case c.Class == layout.ClassTime:
		t, _ := reflect.TypeAssert[time.Time](v)
		return layout.SortableTime(t), nil
	case v.CanInt():
		return layout.SortableInt(v.Int()), nil
	case v.CanUint():
		return layout.SortableUint(v.Uint()), nil
	case v.CanFloat():
		return layout.SortableFloat(v.Float()), nil
	case c.Class == layout.ClassBool:
		return layout.SortableBool(v.Bool()), nil
	}
	text, err := indexText(v)
	if err := cmp.Or(err, checkLength(text)); err != nil {
		return "", err
	}
	return layout.SortableText(c.Normalize(text)), nil
}

func checkLength(text string) error {
	if len(text) > fault.MaxID {
		return fault.New(fault.ErrTooLarge, "an indexed value has %d bytes, and the limit is %d", len(text), fault.MaxID)
	}
	return nil
}

func indexText(v reflect.Value) (string, error) {
	switch {
	case v.Kind() == reflect.String:
		return v.String(), nil
	case isRef(v.Type()):
		return refID(v), nil
	case isText(v.Type()):
		return marshalText(v)
	default:
		return string(v.Bytes()), nil
	}
}

// howToAdd says where the user writes a word such as "order=time" for this column.
func (c *Column) howToAdd(word string) fault.Safe {
	if c.inTuple {
		return fault.Safe(`write the field as "` + c.Path + "," + word + `" in WithIndex or WithUnique`)
	}
	return fault.Safe("add " + word + " to the field's automap tag")
}

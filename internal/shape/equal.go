package shape

import (
	"bytes"
	"math"
	"reflect"
	"time"
)

// Equal compares without encoding. True means that a and b encode to the same document, and false that they may not.
func (s *Shape) Equal(a, b reflect.Value) bool { return !s.Opaque && s.root.equal(a, b) }

func (n *node) equal(a, b reflect.Value) bool {
	if n.atom != nil {
		return a.CanInterface() && n.atom(a, b)
	}
	switch a.Kind() {
	case reflect.String:
		return a.String() == b.String()
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return a.Int() == b.Int()
	case reflect.Float32, reflect.Float64:
		return math.Float64bits(a.Float()) == math.Float64bits(b.Float())
	case reflect.Struct:
		for _, f := range n.fields {
			if !f.equal(a.Field(f.index), b.Field(f.index)) {
				return false
			}
		}
		return true
	case reflect.Pointer:
		return a.IsNil() == b.IsNil() && (a.IsNil() || n.elem.equal(a.Elem(), b.Elem()))
	case reflect.Interface:
		variant := n.variant(a)
		return a.IsNil() && b.IsNil() || variant != nil && variant == n.variant(b) && variant.equal(a.Elem(), b.Elem())
	case reflect.Slice:
		if a.IsNil() != b.IsNil() || a.Len() != b.Len() {
			return false
		}
		if n.elem.typ.Kind() == reflect.Uint8 {
			return bytes.Equal(a.Bytes(), b.Bytes())
		}
		fallthrough
	case reflect.Array:
		for i := range a.Len() {
			if !n.elem.equal(a.Index(i), b.Index(i)) {
				return false
			}
		}
		return true
	case reflect.Map:
		return a.IsNil() == b.IsNil() && a.Len() == b.Len() && n.equalEntries(a, b)
	default:
		return a.Equal(b)
	}
}

func (n *node) equalEntries(a, b reflect.Value) bool {
	for it := a.MapRange(); it.Next(); {
		other := b.MapIndex(it.Key())
		if !other.IsValid() || !n.elem.equal(it.Value(), other) {
			return false
		}
	}
	return true
}

func sameTime(a, b reflect.Value) bool {
	x, _ := reflect.TypeAssert[time.Time](a)
	y, _ := reflect.TypeAssert[time.Time](b)
	_, xOffset := x.Zone()
	_, yOffset := y.Zone()
	return x.Equal(y) && xOffset == yOffset
}

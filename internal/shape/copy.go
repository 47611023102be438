package shape

import (
	"reflect"

	"github.com/automap/automap/internal/codec"
)

// Copy makes dst a deep copy of the document in src. Detached fields become zero.
func (s *Shape) Copy(dst, src reflect.Value) {
	dst.Set(src)
	s.root.unshare(dst, src)
}

// unshare turns v, a shallow copy of src, into a deep one: it replaces what v points to with copies.
func (n *node) unshare(v, src reflect.Value) {
	if n.flat {
		return
	}
	switch n.typ.Kind() {
	case reflect.Struct:
		for _, i := range n.detached {
			v.Field(i).SetZero()
		}
		for _, f := range n.fields {
			if !f.flat {
				f.unshare(v.Field(f.index), src.Field(f.index))
			}
		}
	case reflect.Pointer:
		if !v.IsNil() {
			clone := reflect.New(n.elem.typ)
			clone.Elem().Set(src.Elem())
			n.elem.unshare(clone.Elem(), src.Elem())
			v.Set(clone)
		}
	case reflect.Interface:
		if variant := n.variant(src); variant != nil && !variant.flat {
			clone := codec.Addressable(src.Elem())
			variant.unshare(clone, src.Elem())
			v.Set(clone)
		}
	case reflect.Slice:
		if v.IsNil() {
			return
		}
		length := src.Len()
		if length == 0 {
			v.Set(reflect.MakeSlice(n.typ, 0, 0))
			return
		}
		// Unlike MakeSlice, Grow allocates nothing but the array.
		v.SetZero()
		v.Grow(length)
		v.SetLen(length)
		v.SetCap(length)
		reflect.Copy(v, src)
		fallthrough
	case reflect.Array:
		for i := 0; !n.elem.flat && i < v.Len(); i++ {
			n.elem.unshare(v.Index(i), src.Index(i))
		}
	case reflect.Map:
		if v.IsNil() {
			return
		}
		clone := reflect.MakeMapWithSize(n.typ, v.Len())
		key, elem := reflect.New(n.typ.Key()).Elem(), reflect.New(n.typ.Elem()).Elem()
		for it := v.MapRange(); it.Next(); {
			key.SetIterKey(it)
			elem.SetIterValue(it)
			if !n.elem.flat {
				n.elem.unshare(elem, it.Value())
			}
			clone.SetMapIndex(key, elem)
		}
		v.Set(clone)
	default:
	}
}

package codec

import "reflect"

// sampleTexts are JSON values, of which most types with their own decoding take one.
var sampleTexts = []string{
	`"2001-02-03T04:05:06Z"`, `"2001-02-03"`, `1`, `"1"`, `true`, `"192.0.2.1"`, `"00000000-0000-4000-8000-000000000001"`,
}

// sampleDepth ends the sample of a recursive type.
const sampleDepth = 6

// Sample returns an addressable t that is, as far as can be arranged, not zero in any part that is stored. It is the
// same each time. The type's methods may find it invalid.
func Sample(t reflect.Type) reflect.Value {
	v := reflect.New(t).Elem()
	fill(v, sampleDepth)
	return v
}

func fill(v reflect.Value, depth int) {
	t := v.Type()
	if depth == 0 {
		return
	}
	if decodesItself(t) {
		for _, text := range sampleTexts {
			if decoded := plain.decode(t, text); decoded.IsValid() && !decoded.IsZero() {
				v.Set(decoded)
				return
			}
		}
	}
	switch kind := t.Kind(); {
	case v.CanInt():
		v.SetInt(1)
	case v.CanUint():
		v.SetUint(1)
	case v.CanFloat():
		v.SetFloat(1)
	case kind == reflect.Bool:
		v.SetBool(true)
	case kind == reflect.String:
		v.SetString("1")
	case kind == reflect.Interface && t.NumMethod() == 0:
		v.Set(reflect.ValueOf("1"))
	case kind == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		fill(v.Elem(), depth-1)
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(t, 1, 1))
		fill(v.Index(0), depth-1)
	case kind == reflect.Array && t.Len() > 0:
		fill(v.Index(0), depth-1)
	case kind == reflect.Map:
		key, elem := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		fill(key, depth-1)
		fill(elem, depth-1)
		v.Set(reflect.MakeMap(t))
		v.SetMapIndex(key, elem)
	case kind == reflect.Struct:
		for f := range t.Fields() {
			if Visible(f) {
				fill(Settable(v.Field(f.Index[0])), depth-1)
			}
		}
	}
}

// Addressable returns a shallow copy of v that can be set, and whose pointer methods can be called.
func Addressable(v reflect.Value) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}

// Settable returns an addressable field in a form that can be read and set, even if it is not exported. It is for
// values that this library has made up, and not for a caller's.
func Settable(field reflect.Value) reflect.Value {
	return reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem()
}

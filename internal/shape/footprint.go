package shape

import "reflect"

// Footprint estimates the bytes that a decoded value points to. It follows exported fields, and stops after that many steps,
// since a type's own decoder may have made a cycle.
func Footprint(v reflect.Value, steps int) int {
	f := footprint{steps: steps}
	f.add(v, 0)
	return f.bytes
}

type footprint struct{ bytes, steps int }

const (
	// A map has a header, and room for at least mapSlots entries.
	mapHeader, mapSlots = 48, 8
	// footprintDepth is more than a document may be nested.
	footprintDepth = 300
)

func (f *footprint) add(v reflect.Value, depth int) {
	f.steps--
	if f.steps < 0 || depth > footprintDepth {
		return
	}
	switch v.Kind() {
	case reflect.String:
		f.bytes += v.Len()
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() {
			f.bytes += int(v.Elem().Type().Size())
			f.add(v.Elem(), depth+1)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.Kind() == reflect.Struct || field.CanInterface() {
				f.add(field, depth+1)
			}
		}
	case reflect.Slice:
		f.bytes += v.Cap() * int(v.Type().Elem().Size())
		fallthrough
	case reflect.Array:
		for i := 0; v.Type().Elem().Kind() >= reflect.Array && i < v.Len() && f.steps > 0; i++ {
			f.add(v.Index(i), depth+1)
		}
	case reflect.Map:
		if !v.IsNil() {
			f.bytes += mapHeader + max(v.Len()*3/2, mapSlots)*int(v.Type().Key().Size()+v.Type().Elem().Size()+1)
		}
		for it := v.MapRange(); f.steps > 0 && it.Next(); {
			f.add(it.Key(), depth+1)
			f.add(it.Value(), depth+1)
		}
	default:
	}
}

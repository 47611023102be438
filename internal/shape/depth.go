package shape

import (
	"reflect"
	"slices"

	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/fault"
)

// CheckDepth refuses a document that contains itself, or nests more than limit structs, slices and maps.
// It is free for a type whose depth is fixed. The other methods assume that it passed.
func (s *Shape) CheckDepth(v reflect.Value, limit int) error {
	if !s.unbounded {
		return nil
	}
	return (&depthCheck{limit: limit}).walk(s.root, v, 0)
}

// TooDeep returns the error for a value that is nested past the limit. path holds the addresses on the way down, and
// is sorted in place. If most of them repeat, the error blames a cycle.
func TooDeep(path []uintptr) error {
	steps := len(path)
	slices.Sort(path)
	if len(slices.Compact(path)) <= steps/2 && steps > 0 {
		return fault.New(fault.ErrInvalid, "the value contains itself: break the pointer cycle, for example with a Ref")
	}
	return fault.New(fault.ErrTooLarge, "the value is nested more than %d levels deep", fault.MaxDepth)
}

type depthCheck struct {
	limit int
	path  []uintptr
}

// walk checks the depth of v, whose node is n. Beneath an interface n is nil, unless that holds a variant.
func (d *depthCheck) walk(n *node, v reflect.Value, depth int) error {
	kind := v.Kind()
	if kind < reflect.Array || kind == reflect.String || n != nil && n.atom != nil {
		return nil
	}
	if kind != reflect.Pointer && kind != reflect.Interface {
		depth++
	}
	if depth > d.limit || len(d.path) > 2*d.limit {
		return TooDeep(d.path)
	}
	if kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map {
		d.path = append(d.path, v.Pointer())
		defer func() { d.path = d.path[:len(d.path)-1] }()
	}
	var elem *node
	if n != nil {
		elem = n.elem
	}
	var err error
	switch kind {
	case reflect.Pointer:
		return d.walk(elem, v.Elem(), depth)
	case reflect.Interface:
		if n != nil {
			elem = n.variant(v)
		}
		return d.walk(elem, v.Elem(), depth)
	case reflect.Slice, reflect.Array:
		for i := 0; err == nil && v.Type().Elem().Kind() >= reflect.Array && i < v.Len(); i++ {
			err = d.walk(elem, v.Index(i), depth)
		}
	case reflect.Map:
		for it := v.MapRange(); err == nil && it.Next(); {
			err = d.walk(elem, it.Value(), depth)
		}
	case reflect.Struct:
		return d.walkStruct(n, v, depth)
	default:
	}
	return err
}

func (d *depthCheck) walkStruct(n *node, v reflect.Value, depth int) error {
	var fields []member
	if n != nil {
		fields = n.fields
	} else {
		for f := range v.Type().Fields() {
			if codec.Visible(f) {
				fields = append(fields, member{index: f.Index[0]})
			}
		}
	}
	for _, f := range fields {
		if err := d.walk(f.node, v.Field(f.index), depth); err != nil {
			return err
		}
	}
	return nil
}

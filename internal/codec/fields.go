package codec

import (
	"cmp"
	"encoding"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
)

// Field is a struct field that appears in JSON, maybe through embedded structs. Its Index leads to it from the top.
type Field struct {
	reflect.StructField
	JSONName string
	named    bool
}

// Struct is the JSON view of a struct type.
type Struct struct {
	// Fields are in the order in which they are encoded.
	Fields []Field
	// open says that an embedded map or raw value takes the members that match no field.
	open bool
}

var structs sync.Map // reflect.Type → *Struct

// StructOf resolves the fields of t by the rules of encoding/json: a shallower field hides a deeper one with its
// name, a tagged one hides an untagged one, and a tie hides both.
func StructOf(t reflect.Type) *Struct {
	if s, ok := structs.Load(t); ok {
		return s.(*Struct)
	}
	s := &Struct{}
	all := s.collect(t, nil, []reflect.Type{t})
	rank := func(a, b Field) int {
		if a.named != b.named && len(a.Index) == len(b.Index) {
			if a.named {
				return -1
			}
			return 1
		}
		return cmp.Compare(len(a.Index), len(b.Index))
	}
	for i, f := range all {
		wins := true
		for j, rival := range all {
			wins = wins && (i == j || rival.JSONName != f.JSONName || rank(f, rival) < 0)
		}
		if wins {
			s.Fields = append(s.Fields, f)
		}
	}
	structs.Store(t, s)
	return s
}

func (s *Struct) collect(t reflect.Type, index []int, within []reflect.Type) []Field {
	var all []Field
	for f := range t.Fields() {
		if !Visible(f) {
			continue
		}
		f.Index = slices.Concat(index, f.Index)
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		inner := Deref(f.Type)
		embed := slices.Contains(strings.Split(options, ","), "embed")
		switch {
		case inner.Kind() == reflect.Struct && name == "" && (f.Anonymous || embed):
			if !slices.Contains(within, inner) {
				all = append(all, s.collect(inner, f.Index, append(within, inner))...)
			}
		case embed && name == "":
			s.open = true
		default:
			all = append(all, Field{f, cmp.Or(name, f.Name), name != ""})
		}
	}
	return all
}

// Lookup returns the field that a member with this name is decoded into, or nil.
func (s *Struct) Lookup(name string) *Field {
	var folded *Field
	for i := range s.Fields {
		f := &s.Fields[i]
		if f.JSONName == name {
			return f
		}
		if folded == nil && strings.EqualFold(f.JSONName, name) && !strings.Contains(f.Tag.Get("json"), ",case:strict") {
			folded = f
		}
	}
	return folded
}

// Visible reports whether the codec looks at a field at all.
func Visible(f reflect.StructField) bool {
	return f.Tag.Get("json") != "-" && (f.IsExported() || f.Anonymous && Deref(f.Type).Kind() == reflect.Struct)
}

// Deref returns what a pointer type points to, and any other type as it is.
func Deref(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// Custom reports whether t has methods that take over its encoding or decoding.
func Custom(t reflect.Type) bool {
	return slices.ContainsFunc([]reflect.Type{
		reflect.TypeFor[json.Marshaler](), reflect.TypeFor[json.MarshalerTo](),
		reflect.TypeFor[json.Unmarshaler](), reflect.TypeFor[json.UnmarshalerFrom](),
		reflect.TypeFor[encoding.TextMarshaler](), reflect.TypeFor[encoding.TextAppender](),
		reflect.TypeFor[encoding.TextUnmarshaler](),
	}, reflect.PointerTo(t).Implements)
}

// Parts returns the types directly inside t that the codec would look at, were t not Custom.
func Parts(t reflect.Type) []reflect.Type {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return []reflect.Type{t.Elem()}
	case reflect.Map:
		return []reflect.Type{t.Key(), t.Elem()}
	case reflect.Struct:
		var parts []reflect.Type
		for f := range t.Fields() {
			if Visible(f) {
				parts = append(parts, f.Type)
			}
		}
		return parts
	default:
		return nil
	}
}

// Reaches reports whether t, or a type at any depth of its Parts, matches.
func Reaches(t reflect.Type, match func(reflect.Type) bool) bool {
	seen := map[reflect.Type]bool{}
	var visit func(t reflect.Type) bool
	visit = func(t reflect.Type) bool {
		if seen[t] {
			return false
		}
		seen[t] = true
		return match(t) || slices.ContainsFunc(Parts(t), visit)
	}
	return visit(t)
}

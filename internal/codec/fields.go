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
	// Hidden says that the field is stored, and yet not in the application's JSON. Only a name= tag can cause that, and
	// only StructOf sets it.
	Hidden bool
	// named says that a tag gives the name.
	named bool
	// exactCase says that a member whose name differs in letter case is not decoded into the field.
	exactCase bool
}

// Struct is the JSON view of a struct type.
type Struct struct{ Fields []Field }

// role is what a visible field is to the JSON object of its struct.
type role int

const (
	// oneMember is an ordinary field.
	oneMember role = iota
	// promoted is a struct whose fields are members of the outer object.
	promoted
	// catchAll is a map or a raw value that takes the members that match no field.
	catchAll
	ignored
)

var structs sync.Map // reflect.Type → *Struct

// StructOf returns the fields of t in the order in which they are encoded, under their stored names, as their tags spell those.
//
// Keys, markers, paths and indexes are made of these names, so they are the same in every build. The JSON module
// reads a few unusual tags in another way, which also varies with the Go version: see membersOf.
func StructOf(t reflect.Type) *Struct {
	if s, ok := structs.Load(t); ok {
		return s.(*Struct)
	}
	fields, _ := collect(t, parseTag, nil, []reflect.Type{t})
	s := &Struct{dominant(fields)}
	if slices.ContainsFunc(s.Fields, Field.Renamed) {
		markHidden(t, s.Fields)
	}
	structs.Store(t, s)
	return s
}

// parseTag reads the tags of a stored field by one fixed grammar, the same in every build.
func parseTag(f reflect.StructField) (Field, role) { return parseJSONTag(asStored(f)) }

// parseJSONTag is parseTag for the application's JSON, in which a name= tag counts for nothing.
func parseJSONTag(f reflect.StructField) (Field, role) {
	name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
	field := Field{StructField: f, JSONName: cmp.Or(name, f.Name), named: name != "", exactCase: strings.Contains(","+options, ",case:strict")}
	embed := slices.Contains(strings.Split(options, ","), "embed")
	switch {
	case f.Tag.Get("json") == "-":
		return field, ignored
	case name == "" && Deref(f.Type).Kind() == reflect.Struct && (f.Anonymous || embed):
		return field, promoted
	case name == "" && embed:
		return field, catchAll
	default:
		return field, oneMember
	}
}

// collect lists the fields of t and of its promoted structs, depth first, hidden ones too. index leads from the top
// struct to t, and within holds the structs on that path, so that one which embeds itself is not entered twice.
func collect(t reflect.Type, read func(reflect.StructField) (Field, role), index []int, within []reflect.Type) (fields, catchAlls []Field) {
	for f := range t.Fields() {
		if !Visible(f) {
			continue
		}
		f.Index = slices.Concat(index, f.Index)
		inner := Deref(f.Type)
		switch field, role := read(f); {
		case role == oneMember:
			fields = append(fields, field)
		case role == catchAll:
			// Catch-alls take the same members, so they share a name and hide one another as fields do.
			field.JSONName = ""
			catchAlls = append(catchAlls, field)
		case role == promoted && !slices.Contains(within, inner):
			innerFields, innerCatchAlls := collect(inner, read, f.Index, append(within, inner))
			fields, catchAlls = append(fields, innerFields...), append(catchAlls, innerCatchAlls...)
		}
	}
	return fields, catchAlls
}

// dominant returns the fields that are not hidden, by the rules of encoding/json: a shallower field hides a deeper
// one with its name, a tagged one hides an untagged one, and a tie hides both.
func dominant(all []Field) []Field {
	hides := func(a, b Field) bool {
		if len(a.Index) == len(b.Index) {
			return a.named || !b.named
		}
		return len(a.Index) < len(b.Index)
	}
	var fields []Field
	for i, f := range all {
		hidden := false
		for j, rival := range all {
			hidden = hidden || i != j && rival.JSONName == f.JSONName && hides(rival, f)
		}
		if !hidden {
			fields = append(fields, f)
		}
	}
	return fields
}

// Lookup returns the field with this name, else the first that takes it in another letter case, else nil.
func (s *Struct) Lookup(name string) *Field {
	var folded *Field
	for i := range s.Fields {
		f := &s.Fields[i]
		if f.JSONName == name {
			return f
		}
		if folded == nil && !f.exactCase && strings.EqualFold(f.JSONName, name) {
			folded = f
		}
	}
	return folded
}

// IDField returns the field of struct type t that is tagged as its id, else the one that takes "id", else nil.
func IDField(t reflect.Type) *Field {
	s := StructOf(t)
	for i, f := range s.Fields {
		if strings.Contains(","+f.Tag.Get("automap")+",", ",id,") {
			return &s.Fields[i]
		}
	}
	return s.Lookup("id")
}

// Visible reports whether a field is stored at all.
func Visible(f reflect.StructField) bool {
	if _, renamed := StoredName(f); renamed {
		return f.IsExported()
	}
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
	return hasJSONMethods(t) || implementsAny(t,
		reflect.TypeFor[encoding.TextMarshaler](), reflect.TypeFor[encoding.TextAppender](), reflect.TypeFor[encoding.TextUnmarshaler]())
}

// MayBeObject reports whether t may be stored as an object with members that it does not know: it is a plain struct,
// or its own methods encode or decode its JSON.
func MayBeObject(t reflect.Type) bool {
	return hasJSONMethods(t) || t.Kind() == reflect.Struct && !Custom(t)
}

func hasJSONMethods(t reflect.Type) bool {
	// Number has methods only in some builds, and must be stored alike by all.
	return t != numberType && implementsAny(t,
		reflect.TypeFor[json.Marshaler](), reflect.TypeFor[json.MarshalerTo](),
		reflect.TypeFor[json.Unmarshaler](), reflect.TypeFor[json.UnmarshalerFrom]())
}

func implementsAny(t reflect.Type, interfaces ...reflect.Type) bool {
	return slices.ContainsFunc(interfaces, reflect.PointerTo(t).Implements)
}

// Parts returns the types directly inside t that the codec would look at, were t not Custom.
func Parts(t reflect.Type) []reflect.Type {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return []reflect.Type{t.Elem()}
	case reflect.Map:
		return []reflect.Type{t.Key(), t.Elem()}
	case reflect.Struct:
		var types []reflect.Type
		for f := range t.Fields() {
			if Visible(f) {
				types = append(types, f.Type)
			}
		}
		return types
	default:
		return nil
	}
}

// Reaches reports whether t, or a type at any depth of its Parts, matches.
func Reaches(t reflect.Type, match func(reflect.Type) bool) bool { return reaches(t, Parts, match) }

func reaches(t reflect.Type, parts func(reflect.Type) []reflect.Type, match func(reflect.Type) bool) bool {
	seen := map[reflect.Type]bool{}
	var visit func(t reflect.Type) bool
	visit = func(t reflect.Type) bool {
		if seen[t] {
			return false
		}
		seen[t] = true
		return match(t) || slices.ContainsFunc(parts(t), visit)
	}
	return visit(t)
}

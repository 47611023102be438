package codec

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	v1 "github.com/go-json-experiment/json/v1"
)

// members tells which field the JSON module decodes each member of an object into.
type members struct {
	// Struct has the shallowest fields first: of those that match a member in another letter case, the module takes
	// the shallowest.
	Struct
	// rest takes the members that match no field. It is nil if they are dropped.
	rest *Field
}

var structMembers sync.Map // reflect.Type → *members

// membersOf is StructOf as the JSON module of this build sees t. The two differ only for unusual declarations,
// such as a quote in a name, or the options "embed", "inline" and "unknown".
func membersOf(t reflect.Type) *members {
	if m, ok := structMembers.Load(t); ok {
		return m.(*members)
	}
	fields, catchAlls := collect(t, probeTag, nil, []reflect.Type{t})
	m := &members{Struct: Struct{dominant(visitedOnce(t, fields))}}
	slices.SortStableFunc(m.Fields, func(a, b Field) int { return cmp.Compare(len(a.Index), len(b.Index)) })
	if rest := dominant(visitedOnce(t, catchAlls)); len(rest) > 0 {
		m.rest = &rest[0]
	}
	structMembers.Store(t, m)
	return m
}

// visitedOnce leaves out the fields that the JSON module never meets. Where a struct is embedded twice, the module
// follows that struct's own embedded structs only once, so their fields do not hide themselves.
func visitedOnce(t reflect.Type, fields []Field) []Field {
	type route struct {
		outer                  reflect.Type
		embedded, field, depth int
	}
	seen := map[route]bool{}
	return slices.DeleteFunc(fields, func(f Field) bool {
		depth := len(f.Index)
		if depth < 3 {
			return false
		}
		r := route{Deref(t.FieldByIndex(f.Index[:depth-2]).Type), f.Index[depth-2], f.Index[depth-1], depth}
		repeated := seen[r]
		seen[r] = true
		return repeated
	})
}

// The names in the stand-in struct that probeTag builds. No tag is likely to have them.
const (
	standInField  = "StandInField"
	standInMember = "StandInMember"
)

// probeTag reads the tag of a field as the JSON module does, by having it encode a struct whose one field has the
// same tag. The module offers no other way to ask, and its grammar of tags varies with the Go version.
func probeTag(f reflect.StructField) (Field, role) {
	f = asStored(f)
	// The format option is cut off, since the stand-in's type would refuse it. It comes last, and changes no name.
	tag, _, _ := strings.Cut(f.Tag.Get("json"), ",format:")
	value := standIn(f.Type)
	holder := reflect.StructOf([]reflect.StructField{
		{Name: standInField, Type: value.Type(), Tag: jsonTag(tag)},
	})
	filled := reflect.New(holder)
	filled.Elem().Field(0).Set(value)
	out, err := json.Marshal(filled.Interface(), v1.DefaultOptionsV1())
	if err != nil || tag == "-" {
		return parseTag(f)
	}
	written, _ := Members(string(out))
	if len(written) == 0 {
		return Field{}, ignored
	}
	name, isStruct := written[0].Name, value.Kind() == reflect.Struct
	field := Field{StructField: f, JSONName: f.Name}
	switch {
	case name == standInMember && !isStruct:
		return field, catchAll
	case name == standInMember, name == standInField && f.Anonymous && isStruct:
		return field, promoted
	case !f.IsExported() && Custom(Deref(f.Type)):
		// Reflection cannot call the methods of an unexported field.
		return field, ignored
	case name != standInField:
		field.JSONName, field.named = name, true
	}
	otherCase := strings.ToUpper(name)
	if otherCase == name {
		otherCase = strings.ToLower(name)
	}
	decoded := reflect.New(holder)
	_ = json.Unmarshal([]byte(Object([]Member{{otherCase, written[0].Value}})), decoded.Interface(), v1.DefaultOptionsV1())
	field.exactCase = decoded.Elem().IsZero()
	return field, oneMember
}

// standIn returns the value that probeTag encodes in place of a t. It can be embedded in an object just as a t can,
// but has no methods that could interfere, and is not empty, so omitempty keeps it.
func standIn(t reflect.Type) reflect.Value {
	if t.Name() == "" {
		t = Deref(t)
	}
	switch {
	case t.Kind() == reflect.Struct:
		return reflect.ValueOf(struct{ StandInMember bool }{true})
	case t == reflect.TypeFor[jsontext.Value](), t.Kind() == reflect.Map && t.Key().Kind() == reflect.String && !Custom(t.Key()):
		return reflect.ValueOf(map[string]bool{standInMember: true})
	default:
		return reflect.ValueOf(true)
	}
}

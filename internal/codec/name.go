package codec

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// The tag automap:"name=pw" gives a field another name in storage than in the application's JSON. The JSON module reads
// json tags alone, so it is given a twin of the struct: a type with the same memory layout, and other tags.

// StoredName returns what follows name= in a field's automap tag.
func StoredName(f reflect.StructField) (name string, ok bool) {
	for word := range strings.SplitSeq(f.Tag.Get("automap"), ",") {
		if name, ok := strings.CutPrefix(word, "name="); ok {
			return name, true
		}
	}
	return "", false
}

// asStored returns a field with the json tag by which it is stored. The tag keeps its options.
func asStored(f reflect.StructField) reflect.StructField {
	name, renamed := StoredName(f)
	if !renamed {
		return f
	}
	words := strings.Split(f.Tag.Get("json"), ",")
	words[0] = name
	// Of two json keys in a tag, the first counts.
	f.Tag = jsonTag(strings.Join(words, ",")) + " " + f.Tag
	return f
}

func jsonTag(value string) reflect.StructTag {
	return reflect.StructTag("json:" + strconv.Quote(value))
}

// IsValidName reports whether every build of the JSON module takes a name as it is spelled.
func IsValidName(name string) bool {
	return name != "" && name != "-" && strconv.Quote(name) == `"`+name+`"` && !strings.ContainsAny(name, "'`")
}

// SpreadsMembers reports whether a field is no member of the application's JSON, but puts its own members there.
func SpreadsMembers(f reflect.StructField) bool {
	_, role := parseJSONTag(f)
	return role == promoted || role == catchAll
}

// HasCatchAll reports whether struct t has a field that takes the members which match no other.
func HasCatchAll(t reflect.Type) bool {
	return membersOf(t).rest != nil || len(StoredFields(t)) > len(StructOf(t).Fields)
}

// Renames reports whether t is a struct with a name= tag on one of its fields, or on one that it takes from an embedded struct.
func Renames(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && slices.ContainsFunc(StructOf(t).Fields, Field.Renamed)
}

// Renamed reports whether a name= tag gives the field its name.
func (f Field) Renamed() bool {
	_, renamed := StoredName(f.StructField)
	return renamed
}

// markHidden sets Hidden in the stored fields of struct t.
func markHidden(t reflect.Type, stored []Field) {
	all, _ := collect(t, parseJSONTag, nil, []reflect.Type{t})
	shown := dominant(all)
	for i, f := range stored {
		stored[i].Hidden = !slices.ContainsFunc(shown, func(other Field) bool { return slices.Equal(other.Index, f.Index) })
	}
}

// Rivals returns two fields of struct t that would be stored under one name, at least one of them by a name= tag. Letter
// case does not keep them apart, since a struct that has only one of them would read the other into it.
func Rivals(t reflect.Type) (renamed, other Field, found bool) {
	fields, _ := collect(t, parseTag, nil, []reflect.Type{t})
	for i, a := range fields {
		for k, b := range fields {
			if i != k && a.Renamed() && strings.EqualFold(a.JSONName, b.JSONName) {
				return a, b, true
			}
		}
	}
	return Field{}, Field{}, false
}

// twinOf returns a struct type that has the memory layout of t, no methods, and the json tags by which t is stored.
func twinOf(t reflect.Type) reflect.Type { return buildTwin(t, []reflect.Type{t}) }

// buildTwin replaces each promoted struct by its twin too, since the module takes its fields without asking a hook.
// within holds the structs on the way to t.
func buildTwin(t reflect.Type, within []reflect.Type) reflect.Type {
	var fields []reflect.StructField
	for f := range t.Fields() {
		visible, inner := Visible(f), Deref(f.Type)
		stored, role := parseTag(f)
		twin := reflect.StructField{Name: f.Name, Type: f.Type, Tag: jsonTag(stored.Tag.Get("json"))}
		switch {
		case !visible, role == promoted && slices.Contains(within, inner):
			twin.Tag = jsonTag("-")
		case role == promoted:
			twin.Type, twin.Anonymous = buildTwin(inner, append(slices.Clip(within), inner)), f.Anonymous
			if inner != f.Type {
				twin.Type = reflect.PointerTo(twin.Type)
			}
		}
		// Reflection can make no unexported field. Such a field is skipped, promoted or named by its tag, so any name will do.
		if !f.IsExported() {
			twin.Name = "Unexported_field_" + strconv.Itoa(f.Index[0])
		}
		fields = append(fields, twin)
	}
	return reflect.StructOf(fields)
}

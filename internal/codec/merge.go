package codec

import (
	"reflect"
	"strings"
)

// Merge returns fresh, an encoding of type t, with the members of stored that no field of t takes. So a program
// does not drop what another version of its struct wrote. isList tells which Custom types are plain arrays.
func Merge(t reflect.Type, stored, fresh string, isList func(reflect.Type) bool) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if stored == fresh || !strings.Contains(stored, "{") || Custom(t) && !isList(t) {
		return fresh
	}
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return mergeObject(t, stored, fresh, isList)
	case reflect.Slice, reflect.Array:
		return mergeArray(t.Elem(), stored, fresh, isList)
	default:
		return fresh
	}
}

func mergeObject(t reflect.Type, stored, fresh string, isList func(reflect.Type) bool) string {
	before, errBefore := Members(stored)
	after, errAfter := Members(fresh)
	if errBefore != nil || errAfter != nil {
		return fresh
	}
	position := make(map[string]int, len(after))
	for i, m := range after {
		position[m.Name] = i
	}
	for _, m := range before {
		if t.Kind() == reflect.Map {
			if i, ok := position[m.Name]; ok {
				after[i].Value = Merge(t.Elem(), m.Value, after[i].Value, isList)
			}
			continue
		}
		s := StructOf(t)
		f := s.Lookup(m.Name)
		if f == nil {
			if !s.open {
				after = append(after, m)
			}
		} else if i, ok := position[f.JSONName]; ok {
			after[i].Value = Merge(f.Type, m.Value, after[i].Value, isList)
		} else if f.Type.Kind() == reflect.Struct {
			// The struct was omitted for being zero, which says nothing about the members that it cannot see.
			if kept := Merge(f.Type, m.Value, "{}", isList); kept != "{}" {
				after = append(after, Member{f.JSONName, kept})
			}
		}
	}
	return Object(after)
}

// mergeArray pairs elements by their id if they have one, and else by their known content.
func mergeArray(elem reflect.Type, stored, fresh string, isList func(reflect.Type) bool) string {
	before, errBefore := Elements(stored)
	after, errAfter := Elements(fresh)
	if errBefore != nil || errAfter != nil {
		return fresh
	}
	var id *Field
	if s := Deref(elem); s.Kind() == reflect.Struct {
		id = IDField(s)
	}
	identity := func(element string) string {
		v := reflect.New(elem).Elem()
		if For(elem).Unmarshal([]byte(element), v) != nil {
			return element
		}
		if id != nil && reflect.Indirect(v).IsValid() {
			if field, err := reflect.Indirect(v).FieldByIndexErr(id.Index); err == nil && field.CanInterface() {
				v = field
			}
		}
		known, _ := For(v.Type()).Marshal(v.Addr().Interface())
		return string(known)
	}
	identities := func(elements []string) []string {
		keys := make([]string, len(elements))
		for i, element := range elements {
			keys[i] = identity(element)
		}
		return keys
	}
	for i, origin := range Pair(identities(before), identities(after), id == nil) {
		if origin >= 0 {
			after[i] = Merge(elem, before[origin], after[i], isList)
		}
	}
	return Array(after)
}

// Pair returns, for each element of after, the position of the one in before that it came from, or -1. Equal
// elements pair. With edits, so do the others that share a position, unless the list shrank or shifted: a wrong
// pair would hand one element's data to another.
func Pair(before, after []string, edits bool) []int {
	origins, taken := make([]int, len(after)), make([]bool, len(before))
	unpaired := map[string][]int{}
	for i, key := range before {
		if taken[i] = i < len(after) && after[i] == key; !taken[i] {
			unpaired[key] = append(unpaired[key], i)
		}
	}
	shifted := false
	for i, key := range after {
		switch candidates := unpaired[key]; {
		case i < len(before) && before[i] == key:
			origins[i] = i
		case len(candidates) > 0:
			origins[i], unpaired[key], taken[candidates[0]], shifted = candidates[0], candidates[1:], true, true
		default:
			origins[i] = -1
		}
	}
	for i := 0; edits && len(after) >= len(before) && !shifted && i < len(before); i++ {
		if origins[i] < 0 && !taken[i] {
			origins[i] = i
		}
	}
	return origins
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

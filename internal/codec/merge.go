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

// mergeArray pairs elements by their id if they have one, else by their known content. It pairs the rest by
// position, and only if the array kept its length, since a wrong pair would hand one element's data to another.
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
	unpaired := map[string][]int{}
	for i, element := range before {
		key := identity(element)
		unpaired[key] = append(unpaired[key], i)
	}
	taken := make([]bool, len(before))
	var changed []int
	for i, element := range after {
		key := identity(element)
		if candidates := unpaired[key]; len(candidates) > 0 {
			unpaired[key], taken[candidates[0]] = candidates[1:], true
			after[i] = Merge(elem, before[candidates[0]], element, isList)
		} else {
			changed = append(changed, i)
		}
	}
	for _, i := range changed {
		if id == nil && len(before) == len(after) && !taken[i] {
			after[i] = Merge(elem, before[i], after[i], isList)
		}
	}
	return Array(after)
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

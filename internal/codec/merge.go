package codec

import (
	"reflect"
	"slices"
	"strings"
)

// Merge returns fresh, an encoding of type t, with the members of stored that t does not know. So a program does
// not drop what another version of its struct wrote. isList tells which Custom types are plain arrays.
//
// The fields of a plain struct tell what it knows. Those of a type with JSON methods do not, so there each member
// that might be unknown is put to the methods themselves: see trial.
func Merge(t reflect.Type, stored, fresh string, isList func(reflect.Type) bool) string {
	v := versions{stored: newNode(stored), fresh: newNode(fresh)}
	return withExtras(v.fresh, merger{isList: isList}.find(t, v))
}

// versions holds one value of a document as it is stored, and as it is about to be written.
type versions struct {
	stored, fresh *node
	// known is the stored value once decoded and encoded again. It is set only beneath a type with JSON methods.
	known *node
}

// extra is a member to add to the fresh text.
type extra struct {
	Member
	// into is the fresh object that gets the member.
	into *node
	// sources are the stored members that it carries: itself, or those inside it.
	sources []*node
}

func withExtras(fresh *node, extras []extra) string {
	if len(extras) == 0 {
		return fresh.text
	}
	added := map[*node][]Member{}
	for _, e := range extras {
		added[e.into] = append(added[e.into], e.Member)
	}
	return fresh.edited(edits{added: added})
}

type merger struct {
	isList func(reflect.Type) bool
	// onTrial says that the value is beneath a type with JSON methods. Go types are then only hints, since the
	// methods may write anything, and what is found has yet to pass that type's trial.
	onTrial bool
	// wrapper is that type. The structs inside it may tell the id of an element for which there is no other hint.
	wrapper reflect.Type
}

// find returns the unknown members at any depth of a value of type t, which is nil if there is no hint of it.
func (m merger) find(t reflect.Type, v versions) []extra {
	kind := v.stored.kind()
	if kind == 0 || kind != v.fresh.kind() || v.stored.text == v.fresh.text || !strings.Contains(v.stored.text, "{") {
		return nil
	}
	for t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t == nil || !Custom(t) || m.isList(t) {
		return m.findInside(t, v)
	}
	known := encode(decode(t, v.stored.text))
	if known == nil {
		return m.findInside(nil, v)
	}
	v.known, m.onTrial, m.wrapper = known, true, t
	return trial{t, v}.sift(m.findInside(t, v))
}

func (m merger) findInside(t reflect.Type, v versions) []extra {
	kind := reflect.Invalid
	if t != nil {
		kind = t.Kind()
	}
	isObject := v.stored.kind() == '{'
	switch {
	case isObject && kind == reflect.Struct:
		return m.findInStruct(t, v)
	case isObject && kind == reflect.Map && !Custom(t):
		return m.findInMap(t.Elem(), v)
	case isObject && kind == reflect.Map:
		return m.findInObject(t.Elem(), v)
	case !isObject && (kind == reflect.Slice || kind == reflect.Array):
		return m.findInArray(t.Elem(), v)
	case !m.onTrial:
		return nil
	case isObject:
		return m.findInObject(nil, v)
	default:
		return m.findInArray(nil, v)
	}
}

// beneath returns the versions of a stored member, which is encoded under the given name.
func (v versions) beneath(stored *node, name string) versions {
	return versions{stored, v.fresh.member(name), v.known.member(name)}
}

// findInMap looks only into the values. A key is data, so one that is gone was deleted.
func (m merger) findInMap(elem reflect.Type, v versions) (extras []extra) {
	for _, stored := range v.stored.children() {
		extras = append(extras, m.find(elem, v.beneath(stored, stored.name))...)
	}
	return extras
}

// findInObject is for an object that a marshaler wrote. elem is the hint for all its values.
func (m merger) findInObject(elem reflect.Type, v versions) (extras []extra) {
	for _, stored := range v.stored.children() {
		extras = append(extras, m.findInMember(elem, v, stored)...)
	}
	return extras
}

// findInMember is for a member that no field accounts for. It is unknown unless the type writes it, now or for the
// stored value.
func (m merger) findInMember(hint reflect.Type, v versions, stored *node) []extra {
	inner := v.beneath(stored, stored.name)
	if inner.fresh == nil && inner.known == nil {
		return []extra{{Member{stored.name, stored.text}, v.fresh, []*node{stored}}}
	}
	return m.find(hint, inner)
}

func (m merger) findInStruct(t reflect.Type, v versions) (extras []extra) {
	s, custom := membersOf(t), Custom(t)
	for _, stored := range v.stored.children() {
		f := s.Lookup(stored.name)
		// A marshaler may write a name that only resembles that of a field.
		if f != nil && m.onTrial && f.JSONName != stored.name && v.known.member(stored.name) != nil {
			f = nil
		}
		switch {
		case f == nil && s.rest != nil && !custom:
			if rest := Deref(s.rest.Type); rest.Kind() == reflect.Map {
				extras = append(extras, m.find(rest.Elem(), v.beneath(stored, stored.name))...)
			}
		case f == nil:
			extras = append(extras, m.findInMember(nil, v, stored)...)
		case v.fresh.member(f.JSONName) != nil:
			extras = append(extras, m.find(f.Type, v.beneath(stored, f.JSONName))...)
		case f.Type.Kind() == reflect.Struct && (custom || strings.Contains(f.Tag.Get("json"), ",omitzero")):
			extras = append(extras, m.findInOmitted(f, v, stored)...)
		case custom:
			extras = append(extras, m.findInMember(nil, v, stored)...)
		}
	}
	return extras
}

// findInOmitted is for a struct that was omitted for being zero, which says nothing about the members that it
// cannot see. They get an object of their own, provided that this too decodes to zero.
func (m merger) findInOmitted(f *Field, v versions, stored *node) []extra {
	inner, custom := v.beneath(stored, f.JSONName), Custom(f.Type)
	inner.fresh = newNode("{}")
	if custom {
		// The type may give a default to each member that is left out.
		inner.fresh = encode(reflect.New(f.Type).Elem())
	}
	found := m.find(f.Type, inner)
	if len(found) == 0 || custom && !decodesToZero(f.Type, inner.fresh.text) {
		return nil
	}
	kept := extra{Member: Member{f.JSONName, withExtras(inner.fresh, found)}, into: v.fresh}
	for _, e := range found {
		kept.sources = append(kept.sources, e.sources...)
	}
	return []extra{kept}
}

func (m merger) findInArray(elem reflect.Type, v versions) (extras []extra) {
	for _, element := range m.pairElements(elem, v) {
		extras = append(extras, m.find(elem, element)...)
	}
	return extras
}

// pairElements returns the versions of each fresh element that comes from a stored one.
func (m merger) pairElements(elem reflect.Type, v versions) (paired []versions) {
	stored, fresh := v.stored.children(), v.fresh.children()
	if !m.onTrial {
		for i, origin := range pairByType(elem, v.stored, v.fresh) {
			if origin >= 0 {
				paired = append(paired, versions{stored: stored[origin], fresh: fresh[i]})
			}
		}
		return paired
	}
	if v.known.kind() != '[' {
		return nil
	}
	// The methods may have changed the elements as they decoded them, and after that the caller may have.
	inStored := pairByCommonMembers(v.stored, v.known)
	for i, inKnown := range pairByText(m.idName(elem, v.known), v.known, v.fresh) {
		if inKnown >= 0 && inStored[inKnown] >= 0 {
			paired = append(paired, versions{stored[inStored[inKnown]], fresh[i], v.known.children()[inKnown]})
		}
	}
	return paired
}

// idName returns the name of the member that is likely to identify the elements of an array.
func (m merger) idName(hint reflect.Type, array *node) string {
	types := []reflect.Type{hint}
	if hint == nil {
		types = typesInside(m.wrapper)
	}
	for _, t := range types {
		if Deref(t).Kind() != reflect.Struct {
			continue
		}
		id := IDField(Deref(t))
		if id != nil && !slices.ContainsFunc(array.children(), func(element *node) bool { return element.memberInAnyCase(id.JSONName) == nil }) {
			return id.JSONName
		}
	}
	return "id"
}

// typesInside lists t and the types that it is made of, shallowest first. A marshaler sees unexported fields too.
func typesInside(t reflect.Type) []reflect.Type {
	types := []reflect.Type{t}
	for i := 0; i < len(types); i++ {
		inner := Parts(types[i])
		if types[i].Kind() == reflect.Struct {
			for f := range types[i].Fields() {
				inner = append(inner, f.Type)
			}
		}
		for _, part := range inner {
			if !slices.Contains(types, part) {
				types = append(types, part)
			}
		}
	}
	return types
}

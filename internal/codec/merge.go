package codec

import (
	"reflect"
	"slices"
	"strings"
)

// Merge returns fresh, an encoding of type t, with the members of stored that t does not know. So a program does
// not drop what another version of its struct wrote.
//
// A plain struct knows the members that match its fields. A type with JSON methods can read and write any member,
// so Merge calls the methods to find out: see probe.
func (d *Dialect) Merge(t reflect.Type, stored, fresh string) string {
	v := versions{stored: newNode(stored), fresh: newNode(fresh)}
	return withUnknown(v.fresh, merger{Dialect: d}.find(t, v))
}

// versions holds one value of a document as it is stored, and as it is about to be written.
type versions struct {
	stored, fresh *node
	// known is the stored value once decoded and encoded again. It is set only beneath a type with JSON methods.
	known *node
}

// unknownMember is a stored member that the type does not know, to be added to the fresh text.
type unknownMember struct {
	Member
	// into is the fresh object that gets the member.
	into *node
	// sources holds the member's node in the stored text. For an omitted struct, it holds the unknown members inside.
	sources []*node
}

func withUnknown(fresh *node, unknown []unknownMember) string {
	if len(unknown) == 0 {
		return fresh.text
	}
	added := map[*node][]Member{}
	for _, u := range unknown {
		added[u.into] = append(added[u.into], u.Member)
	}
	return fresh.edited(edits{added: added})
}

type merger struct {
	*Dialect
	// marshaler is the nearest type with JSON methods at or above the value, or nil. Beneath one, Go types are only
	// hints, since the methods may write anything, and a probe must confirm each member that looks unknown.
	marshaler reflect.Type
}

// find returns the unknown members at any depth of a value of type t, which is nil if there is no hint of it.
func (m merger) find(t reflect.Type, v versions) []unknownMember {
	kind := v.stored.kind()
	if kind == 0 || kind != v.fresh.kind() || v.stored.text == v.fresh.text || !strings.Contains(v.stored.text, "{") {
		return nil
	}
	for t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	declared := t
	if variants := m.variants[t]; variants != nil {
		was, is := variants.TypeIn(v.stored.members()), variants.TypeIn(v.fresh.members())
		if was == nil || was != is {
			// What one variant did not know is nothing to another.
			return nil
		}
		t = Deref(was)
	}
	if t == nil || !Custom(t) || m.isList(t) {
		return m.findInside(t, v)
	}
	known := m.encode(m.decode(declared, v.stored.text))
	if known == nil {
		return m.findInside(nil, v)
	}
	v.known, m.marshaler = known, t
	return probe{m.Dialect, declared, v}.confirmUnknown(m.findInside(t, v))
}

func (m merger) findInside(t reflect.Type, v versions) []unknownMember {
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
	case m.marshaler == nil:
		return nil
	case isObject:
		return m.findInObject(nil, v)
	default:
		return m.findInArray(nil, v)
	}
}

// member returns the versions of a stored member. name is how the type spells it, which may be in another letter case.
func (v versions) member(stored *node, name string) versions {
	return versions{stored, v.fresh.member(name), v.known.member(name)}
}

// findInMap looks only into the values. A key is data, so one that is gone was deleted.
func (m merger) findInMap(elem reflect.Type, v versions) (unknown []unknownMember) {
	for _, stored := range v.stored.children() {
		unknown = append(unknown, m.find(elem, v.member(stored, stored.name))...)
	}
	return unknown
}

// findInObject is for an object that a marshaler wrote. elem is the hint for all its values.
func (m merger) findInObject(elem reflect.Type, v versions) (unknown []unknownMember) {
	for _, stored := range v.stored.children() {
		unknown = append(unknown, m.findInMember(elem, v, stored)...)
	}
	return unknown
}

// findInMember is for a member that no field accounts for. It is unknown unless the type writes it, now or for the
// stored value.
func (m merger) findInMember(hint reflect.Type, v versions, stored *node) []unknownMember {
	inner := v.member(stored, stored.name)
	if inner.fresh == nil && inner.known == nil {
		return []unknownMember{{Member{stored.name, stored.text}, v.fresh, []*node{stored}}}
	}
	return m.find(hint, inner)
}

func (m merger) findInStruct(t reflect.Type, v versions) (unknown []unknownMember) {
	s, custom := membersOf(t), Custom(t)
	for _, stored := range v.stored.children() {
		f := s.Lookup(stored.name)
		// A marshaler may write a name that only resembles that of a field.
		if f != nil && m.marshaler != nil && f.JSONName != stored.name && v.known.member(stored.name) != nil {
			f = nil
		}
		switch {
		case f == nil && s.rest != nil && !custom:
			if rest := Deref(s.rest.Type); rest.Kind() == reflect.Map {
				unknown = append(unknown, m.find(rest.Elem(), v.member(stored, stored.name))...)
			}
		case f == nil:
			unknown = append(unknown, m.findInMember(nil, v, stored)...)
		case v.fresh.member(f.JSONName) != nil:
			unknown = append(unknown, m.find(f.Type, v.member(stored, f.JSONName))...)
		case f.Type.Kind() == reflect.Struct && (custom || strings.Contains(f.Tag.Get("json"), ",omitzero")):
			unknown = append(unknown, m.findInOmitted(f, v, stored)...)
		case custom:
			unknown = append(unknown, m.findInMember(nil, v, stored)...)
		}
	}
	return unknown
}

// findInOmitted is for a struct that the fresh text omits because it is zero. Its unknown members must survive, so
// the struct is written after all, with those members, provided that it still decodes to zero.
func (m merger) findInOmitted(f *Field, v versions, stored *node) []unknownMember {
	inner, custom := v.member(stored, f.JSONName), Custom(f.Type)
	inner.fresh = newNode("{}")
	if custom {
		// The type may give a default to each member that is left out.
		inner.fresh = m.encode(reflect.New(f.Type).Elem())
	}
	found := m.find(f.Type, inner)
	if len(found) == 0 || custom && !m.decodesToZero(f.Type, inner.fresh.text) {
		return nil
	}
	kept := unknownMember{Member: Member{f.JSONName, withUnknown(inner.fresh, found)}, into: v.fresh}
	for _, u := range found {
		kept.sources = append(kept.sources, u.sources...)
	}
	return []unknownMember{kept}
}

func (m merger) findInArray(elem reflect.Type, v versions) (unknown []unknownMember) {
	for _, element := range m.pairElements(elem, v) {
		unknown = append(unknown, m.find(elem, element)...)
	}
	return unknown
}

// pairElements returns the versions of each fresh element that comes from a stored one.
func (m merger) pairElements(elem reflect.Type, v versions) (paired []versions) {
	stored, fresh := v.stored.children(), v.fresh.children()
	if m.marshaler == nil {
		for i, source := range m.pairByType(elem, v.stored, v.fresh) {
			if source >= 0 {
				paired = append(paired, versions{stored: stored[source], fresh: fresh[i]})
			}
		}
		return paired
	}
	if v.known.kind() != '[' {
		return nil
	}
	// Elements change twice: in the type's methods, from stored to known, and by the caller's edits, from known to
	// fresh. Each step is paired by itself.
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
		types = typesInside(m.marshaler)
	}
	for _, t := range types {
		if Deref(t).Kind() != reflect.Struct {
			continue
		}
		id := IDField(Deref(t))
		if id != nil && array.allHaveMember(id.JSONName) {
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
		for _, candidate := range inner {
			if !slices.Contains(types, candidate) {
				types = append(types, candidate)
			}
		}
	}
	return types
}

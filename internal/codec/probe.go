package codec

import (
	"reflect"
	"slices"
)

// probe learns which stored members a type with JSON methods does not know, by giving the methods altered copies of the
// text and comparing what they make of them.
type probe struct {
	*Dialect
	t reflect.Type
	versions
}

// confirmUnknown returns the candidates that the type does not read from the stored text, and that do not change
// what the fresh text means. A member that the type reads, such as a legacy name, could overwrite the new value.
func (p probe) confirmUnknown(candidates []unknownMember) []unknownMember {
	if len(candidates) == 0 {
		return nil
	}
	asStored := p.sameMeaning(p.t, p.stored.text)
	unread := appendPassing(nil, candidates, func(_, group []unknownMember) bool { return p.unread(group, asStored) })
	if len(unread) == 0 {
		return nil
	}
	asFresh := p.sameMeaning(p.t, p.fresh.text)
	return appendPassing(nil, unread, func(passed, group []unknownMember) bool {
		return asFresh(withUnknown(p.fresh, slices.Concat(passed, group)))
	})
}

// appendPassing appends to passed the members of group that pass the test. Mostly all do, so it tests them together,
// and halves a group that fails.
func appendPassing(passed, group []unknownMember, test func(passed, group []unknownMember) bool) []unknownMember {
	if test(passed, group) {
		return append(passed, group...)
	}
	if len(group) == 1 {
		return passed
	}
	half := len(group) / 2
	return appendPassing(appendPassing(passed, group[:half], test), group[half:], test)
}

// unread reports whether the type reads none of the group's stored members.
func (p probe) unread(group []unknownMember, asStored func(string) bool) bool {
	unchangedBy := func(replace func(stored *node) []Member) bool {
		replaced := map[*node][]Member{}
		for _, u := range group {
			for _, stored := range u.sources {
				replaced[stored] = replace(stored)
			}
		}
		return asStored(p.stored.edited(edits{replaced: replaced}))
	}
	if !unchangedBy(func(*node) []Member { return nil }) {
		return false
	}
	// Removing a member changes nothing if it is empty or another overrides it, even though the type reads it. A value
	// of the wrong kind makes such a read fail.
	if unchangedBy(func(stored *node) []Member { return []Member{{stored.name, wrongKind(stored.text)}} }) {
		return true
	}
	// A type that decodes into a map[string]string and picks from it fails on the wrong kind under any name. So the
	// failure proves a read only if the same value is harmless under a made-up name. A map type reads every key.
	return p.t.Kind() != reflect.Map &&
		!unchangedBy(func(stored *node) []Member { return []Member{{"?" + stored.name, wrongKind(stored.text)}} })
}

// wrongKind returns a JSON value that does not fit where the given one does.
func wrongKind(value string) string {
	if value == "true" || value == "false" {
		return "1"
	}
	return "true"
}

// sameMeaning returns a test of whether a text decodes as a t to what base does.
func (d *Dialect) sameMeaning(t reflect.Type, base string) func(text string) bool {
	// base is decoded twice, since a MarshalJSON method may change the value that it encodes.
	value, encoded := d.decode(t, base), d.encode(d.decode(t, base))
	return func(text string) bool {
		other := d.decode(t, text)
		if !value.IsValid() || !other.IsValid() {
			return false
		}
		if reflect.DeepEqual(value.Interface(), other.Interface()) {
			return true
		}
		// The values may differ only in what is never stored, such as a copy of the input.
		return agrees(d.encode(other), encoded, d.encode(d.decode(t, base)))
	}
}

// agrees reports whether got equals the expected JSON, which was encoded twice: before got, and after it. Where those
// two differ, the methods write the time or a random value, so got may have anything there.
func agrees(got, before, after *node) bool {
	if got == nil || before == nil || after == nil {
		return false
	}
	if got.text == before.text || before.text == after.text {
		return got.text == before.text
	}
	if before.kind() == 0 || before.kind() != after.kind() {
		return true
	}
	if got.kind() != before.kind() || len(got.children()) != len(before.children()) || len(after.children()) != len(before.children()) {
		return false
	}
	for i, child := range before.children() {
		gotChild, afterChild := got.children()[i], after.children()[i]
		if before.kind() == '{' {
			gotChild, afterChild = got.member(child.name), after.member(child.name)
		}
		if !agrees(gotChild, child, afterChild) {
			return false
		}
	}
	return true
}

func (d *Dialect) decodesToZero(t reflect.Type, text string) bool {
	v := d.decode(t, text)
	return v.IsValid() && (v.IsZero() || agrees(d.encode(v), d.encode(reflect.New(t).Elem()), d.encode(reflect.New(t).Elem())))
}

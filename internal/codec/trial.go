package codec

import (
	"reflect"
	"slices"
)

// trial learns which stored members a type with JSON methods does not know, by giving the methods variants of the
// text and comparing what they make of them.
type trial struct {
	t reflect.Type
	versions
}

// sift returns the candidates that the type does not read from the stored text, and that do not change what the
// fresh text means. Any other was consumed, as a legacy name is, and could overwrite the new value if it stayed.
func (tr trial) sift(candidates []extra) []extra {
	if len(candidates) == 0 {
		return nil
	}
	asStored := sameMeaning(tr.t, tr.stored.text)
	unread := passing(nil, candidates, func(_, group []extra) bool { return tr.unread(group, asStored) })
	if len(unread) == 0 {
		return nil
	}
	asFresh := sameMeaning(tr.t, tr.fresh.text)
	return passing(nil, unread, func(passed, group []extra) bool {
		return asFresh(withExtras(tr.fresh, slices.Concat(passed, group)))
	})
}

// passing appends to passed the members of group that pass the test. Mostly all do, so it tests them together, and
// halves a group that fails.
func passing(passed, group []extra, test func(passed, group []extra) bool) []extra {
	if test(passed, group) {
		return append(passed, group...)
	}
	if len(group) == 1 {
		return passed
	}
	half := len(group) / 2
	return passing(passing(passed, group[:half], test), group[half:], test)
}

// unread reports whether the type reads none of the group's stored members.
func (tr trial) unread(group []extra, asStored func(string) bool) bool {
	unchangedBy := func(replace func(stored *node) []Member) bool {
		replaced := map[*node][]Member{}
		for _, e := range group {
			for _, stored := range e.sources {
				replaced[stored] = replace(stored)
			}
		}
		return asStored(tr.stored.edited(edits{replaced: replaced}))
	}
	if !unchangedBy(func(*node) []Member { return nil }) {
		return false
	}
	// A member may be read to no effect, because it is empty or another overrides it. A value of the wrong kind
	// shows that.
	if unchangedBy(func(stored *node) []Member { return []Member{{stored.name, wrongKind(stored.text)}} }) {
		return true
	}
	// It shows nothing if the type objects to such a value under any name, as one does that decodes into a
	// map[string]string and picks from it. A type that is itself a map has then read the key and dropped it.
	return tr.t.Kind() != reflect.Map &&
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
func sameMeaning(t reflect.Type, base string) func(text string) bool {
	// Encoding may change a value, so the one that is compared is a separate one.
	value, encoded := decode(t, base), encode(decode(t, base))
	return func(text string) bool {
		other := decode(t, text)
		if !value.IsValid() || !other.IsValid() {
			return false
		}
		if reflect.DeepEqual(value.Interface(), other.Interface()) {
			return true
		}
		// The values may differ only in what is never stored, such as a copy of the input.
		return agrees(encode(other), encoded, encode(decode(t, base)))
	}
}

// agrees reports whether got is the same as two results for one input, made before and after it. Where those two
// differ, the value comes from the clock or from chance, and anything agrees.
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
	for i, part := range before.children() {
		gotPart, afterPart := got.children()[i], after.children()[i]
		if before.kind() == '{' {
			gotPart, afterPart = got.member(part.name), after.member(part.name)
		}
		if !agrees(gotPart, part, afterPart) {
			return false
		}
	}
	return true
}

func decodesToZero(t reflect.Type, text string) bool {
	v := decode(t, text)
	return v.IsValid() && (v.IsZero() || agrees(encode(v), encode(reflect.New(t).Elem()), encode(reflect.New(t).Elem())))
}

// decode returns text as a t, or the zero Value if it is none. A panic counts as a refusal, since the methods are
// given input that no program stored.
func decode(t reflect.Type, text string) (v reflect.Value) {
	defer func() { _ = recover() }()
	decoded := reflect.New(t).Elem()
	if For(t).Unmarshal([]byte(text), decoded) != nil {
		return reflect.Value{}
	}
	return decoded
}

// encode returns the JSON of an addressable value, or nil if it is not valid, fails or panics.
func encode(v reflect.Value) (encoded *node) {
	if !v.IsValid() {
		return nil
	}
	defer func() { _ = recover() }()
	out, err := For(v.Type()).Marshal(v.Addr().Interface())
	if err != nil {
		return nil
	}
	return newNode(string(out))
}

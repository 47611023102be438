package codec

import (
	"reflect"
	"slices"
)

// A shortcut leads to the fast path where only the top of a document differs from the application's JSON. As there, only
// its successes count.
type shortcut interface {
	// tryAppend appends the JSON of the addressable v.
	tryAppend(dst []byte, v reflect.Value) ([]byte, bool)
	// tryDecode only reads data, and leaves v zero if it does not succeed.
	tryDecode(data []byte, v reflect.Value) bool
}

// shortcutFor returns the shortcut for a type, or nil.
func (d *Dialect) shortcutFor(t reflect.Type) shortcut {
	if variants := d.variants[t]; variants != nil {
		return variantShortcut{d, variants}
	}
	if twin := d.standIn(t); twin != nil && t.Kind() == reflect.Struct && !d.differs(twin) && For(twin).fastEncodes != nil {
		return twinShortcut{twin, For(twin)}
	}
	return nil
}

// twinShortcut is for a struct with name= tags, whose twin suits the fast path.
type twinShortcut struct {
	twin  reflect.Type
	codec *Codec
}

func (s twinShortcut) tryAppend(dst []byte, v reflect.Value) ([]byte, bool) {
	return s.codec.tryAppend(dst, pointerAs(s.twin, v).Interface())
}

func (s twinShortcut) tryDecode(data []byte, v reflect.Value) bool {
	return s.codec.tryDecode(data, pointerAs(s.twin, v).Elem())
}

// variantShortcut is for an interface. It takes the variants that are plain structs, and suit the fast path.
type variantShortcut struct {
	*Dialect
	*Variants
}

func (s variantShortcut) tryAppend(dst []byte, v reflect.Value) ([]byte, bool) {
	if v.IsNil() {
		return nil, false
	}
	held := s.byType[v.Elem().Type()]
	if held == nil || held.opening == "" {
		return nil, false
	}
	pointer := v.Elem()
	if pointer.Kind() != reflect.Pointer {
		pointer = Addressable(pointer).Addr()
	} else if pointer.IsNil() {
		return nil, false
	}
	start := len(dst) + len(held.opening)
	out, ok := s.For(Deref(held.typ)).tryAppend(append(dst, held.opening...), pointer.Interface())
	if !ok {
		return nil, false
	}
	// The struct's own opening brace becomes the comma after the name, unless no member follows.
	if len(out) == start+len("{}") {
		return append(out[:start], '}'), true
	}
	out[start] = ','
	return out, true
}

func (s variantShortcut) tryDecode(data []byte, v reflect.Value) bool {
	i := slices.IndexFunc(s.inOrder, func(candidate *variant) bool {
		n := len(candidate.opening)
		return n > 0 && len(data) > n && string(data[:n]) == candidate.opening
	})
	if i < 0 {
		return false
	}
	// The struct has no field for the member with its name, and passes over it.
	typ := s.inOrder[i].typ
	value := reflect.New(Deref(typ))
	if !s.For(Deref(typ)).tryDecode(data, value.Elem()) {
		return false
	}
	if typ.Kind() != reflect.Pointer {
		value = value.Elem()
	}
	v.Set(value)
	return true
}

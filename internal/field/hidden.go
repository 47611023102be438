package field

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"

	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/model"
)

// When the application decodes its own JSON into a list or a lazy field, the items are made afresh. Their hidden fields,
// which that JSON leaves out, would then be saved as zero. So each new item gets those of the one that it replaces.

// KeepHidden copies the hidden fields, at any depth, from a value into the fresh one that replaces it.
func KeepHidden(fresh, old reflect.Value) error { return keeper{}.keep(fresh, old) }

// KeepHiddenIn is KeepHidden for the handles of a lazy field of type t.
func KeepHiddenIn(t reflect.Type, fresh, old *Handle) error {
	return keeper{}.keepInHandle(t, fresh, old)
}

// keeper remembers the fingerprint of each element by a pointer to it, so that nested lists are walked only once.
type keeper map[any]string

func (k keeper) keep(fresh, old reflect.Value) error {
	t := fresh.Type()
	switch kind := t.Kind(); {
	case !model.HasHidden(t):
	case model.KindOf(t).Lazy():
		return k.keepInHandle(t, HandleOf(fresh), HandleOf(old))
	case kind == reflect.Pointer && !fresh.IsNil() && !old.IsNil():
		return k.keep(fresh.Elem(), old.Elem())
	case kind == reflect.Slice, kind == reflect.Array:
		return k.keepInElements(fresh, old, codec.PairByID(k.side(old), k.side(fresh), true))
	case kind == reflect.Map:
		return k.keepInMap(fresh, old)
	// A struct with another id is someone else, and must not get this one's secrets.
	case kind == reflect.Struct && model.ShownID(fresh) == model.ShownID(old):
		return k.keepInStruct(fresh, old)
	}
	return nil
}

func (k keeper) keepInStruct(fresh, old reflect.Value) error {
	for _, f := range codec.StructOf(fresh.Type()).Fields {
		was := model.FieldOf(old, f, false)
		if !was.IsValid() {
			continue
		}
		is := model.FieldOf(fresh, f, f.Hidden)
		if f.Hidden {
			is.Set(was)
		} else if is.IsValid() {
			if err := k.keep(is, was); err != nil {
				return err
			}
		}
	}
	return nil
}

func (k keeper) keepInHandle(t reflect.Type, fresh, old *Handle) error {
	if fresh.State == nil || !model.HasHidden(t) {
		return nil
	}
	if old.Binding != nil && (old.State == nil || !old.State.Loaded) {
		return fault.At("", old.Binding.Label, fault.New(fault.ErrInvalid,
			"the JSON lacks the hidden fields of the values that are stored, and would blank them: load the field before you decode into it"))
	}
	kind := model.KindOf(t)
	var id *model.ID
	if kind.HasItems() {
		id = model.IDOf(model.Parameter(t))
	}
	is, was := fresh.State.view, old.View(id)
	switch {
	case is.Len() == 0 || was.Len() == 0:
		return nil
	case is.Keys != nil:
		return k.keepInElements(is.Items, was.Items, codec.Pair(was.Keys, is.Keys, false))
	}
	// An entry of an AppendList or a member of a set is never edited: one without an id that differs is a new one.
	return k.keepInElements(is.Items, was.Items, codec.PairByID(k.side(was.Items), k.side(is.Items), kind.HasItems() || kind.Single()))
}

// keepInElements takes the position in old of each fresh element, or -1.
func (k keeper) keepInElements(fresh, old reflect.Value, sources []int) error {
	for i, source := range sources {
		if source < 0 {
			continue
		}
		if err := k.keep(fresh.Index(i), old.Index(source)); err != nil {
			return err
		}
	}
	return nil
}

func (k keeper) keepInMap(fresh, old reflect.Value) error {
	for _, key := range fresh.MapKeys() {
		if !old.MapIndex(key).IsValid() {
			continue
		}
		value := codec.Addressable(fresh.MapIndex(key))
		if err := k.keep(value, codec.Addressable(old.MapIndex(key))); err != nil {
			return err
		}
		fresh.SetMapIndex(key, value)
	}
	return nil
}

func (k keeper) side(elements reflect.Value) codec.Side {
	ids := make([]string, elements.Len())
	for i := range ids {
		ids[i] = model.ShownID(elements.Index(i))
	}
	return codec.Side{IDs: ids, Content: func(i int) string { return k.fingerprint(elements.Index(i)) }}
}

// fingerprint is the same for two addressable values of one type if the application's JSON shows them alike.
func (k keeper) fingerprint(v reflect.Value) string {
	t, pointer := v.Type(), v.Addr().Interface()
	if known, ok := k[pointer]; ok {
		return known
	}
	var parts []string
	switch kind := t.Kind(); {
	case (kind == reflect.Slice || kind == reflect.Map) && v.Len() == 0:
		// Under omitempty, one that is empty comes back nil.
	case !model.HasHidden(t), model.KindOf(t).Lazy(), kind == reflect.Pointer && v.IsNil():
		shown, _ := codec.For(t).Marshal(pointer)
		parts = append(parts, string(shown))
	case kind == reflect.Pointer:
		parts = append(parts, k.fingerprint(v.Elem()))
	case kind == reflect.Map:
		for key, value := range v.Seq2() {
			parts = append(parts, k.fingerprint(codec.Addressable(key))+k.fingerprint(codec.Addressable(value)))
		}
		slices.Sort(parts)
	case kind == reflect.Struct:
		for _, f := range codec.StructOf(t).Fields {
			if field := model.FieldOf(v, f, false); !f.Hidden && field.IsValid() && field.CanInterface() {
				parts = append(parts, f.JSONName, k.fingerprint(field))
			}
		}
	default:
		for i := range v.Len() {
			parts = append(parts, k.fingerprint(v.Index(i)))
		}
	}
	k[pointer] = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
	return k[pointer]
}

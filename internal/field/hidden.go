package field

import (
	"reflect"

	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/model"
)

// A hidden field is one that is stored by its name= tag, and has json:"-". When the application decodes its own JSON into a
// list or a lazy field, the items are made afresh, so their hidden fields would be saved as zero. The functions here
// give each new item the hidden fields of the one that it replaces.

// KeepHidden copies the hidden fields, at any depth, from a value into the fresh one that replaces it.
func KeepHidden(fresh, old reflect.Value) error {
	t := fresh.Type()
	switch kind := t.Kind(); {
	case !model.HasHidden(t):
	case model.KindOf(t).Lazy():
		return KeepHiddenIn(t, HandleOf(fresh), HandleOf(old))
	case kind == reflect.Pointer && !fresh.IsNil() && !old.IsNil():
		return KeepHidden(fresh.Elem(), old.Elem())
	case kind == reflect.Slice, kind == reflect.Array:
		return keepInElements(fresh, old, codec.Pair(identities(old), identities(fresh), model.ShownID(t.Elem()) == nil))
	case kind == reflect.Map:
		return keepInMap(fresh, old)
	case kind == reflect.Struct:
		return model.EachField(fresh, old, func(fresh, old reflect.Value, hidden bool) error {
			if hidden {
				fresh.Set(old)
				return nil
			}
			return KeepHidden(fresh, old)
		})
	}
	return nil
}

// KeepHiddenIn is KeepHidden for the handles of a lazy field of type t.
func KeepHiddenIn(t reflect.Type, fresh, old *Handle) error {
	if fresh.State == nil || !model.HasHidden(t) {
		return nil
	}
	if old.Binding != nil && (old.State == nil || !old.State.Loaded) {
		return fault.At("", old.Binding.Label, fault.New(fault.ErrInvalid,
			"the JSON lacks the hidden fields of the values that are stored, and would blank them: load the field before you decode into it"))
	}
	kind, item := model.KindOf(t), model.Parameter(t)
	var id *model.ID
	if kind.HasItems() {
		id = model.IDOf(item)
	}
	is, was := fresh.State.view, old.View(id)
	switch {
	case is.Len() == 0 || was.Len() == 0:
		return nil
	case is.Keys != nil:
		return keepInElements(is.Items, was.Items, codec.Pair(was.Keys, is.Keys, false))
	}
	// An entry of an AppendList or a member of a set is never edited: one that differs is a new one.
	edits := (kind.HasItems() || kind.Single()) && model.ShownID(item) == nil
	return keepInElements(is.Items, was.Items, codec.Pair(identities(was.Items), identities(is.Items), edits))
}

// keepInElements takes the position in old of each fresh element, or -1.
func keepInElements(fresh, old reflect.Value, sources []int) error {
	for i, source := range sources {
		if source < 0 {
			continue
		}
		if err := KeepHidden(fresh.Index(i), old.Index(source)); err != nil {
			return err
		}
	}
	return nil
}

func keepInMap(fresh, old reflect.Value) error {
	for _, key := range fresh.MapKeys() {
		if !old.MapIndex(key).IsValid() {
			continue
		}
		value := addressableCopy(fresh.MapIndex(key))
		if err := KeepHidden(value, addressableCopy(old.MapIndex(key))); err != nil {
			return err
		}
		fresh.SetMapIndex(key, value)
	}
	return nil
}

func addressableCopy(v reflect.Value) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}

// identities returns what each element is recognised by: its id, or else all that the application's JSON shows of it.
func identities(elements reflect.Value) []string {
	id, c := model.ShownID(elements.Type().Elem()), codec.For(elements.Type().Elem())
	all := make([]string, elements.Len())
	for i := range all {
		if item := reflect.Indirect(elements.Index(i)); id != nil && item.IsValid() {
			all[i], _ = id.Stored(item)
		} else {
			shown, _ := c.Marshal(elements.Index(i).Addr().Interface())
			all[i] = string(shown)
		}
	}
	return all
}

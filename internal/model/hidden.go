package model

import (
	"reflect"
	"slices"
	"sync"

	"github.com/automap/automap/internal/codec"
)

// A hidden field is one that is stored by its name= tag, and that json:"-" keeps out of the application's JSON.

func isHidden(t reflect.Type, index []int) bool { return t.FieldByIndex(index).Tag.Get("json") == "-" }

var hasHidden sync.Map // reflect.Type → bool

// HasHidden reports whether there is a hidden field in t, at any depth of its lists and lazy fields.
func HasHidden(t reflect.Type) bool {
	if known, ok := hasHidden.Load(t); ok {
		return known.(bool)
	}
	found := reachesThroughLazy(withoutVariants, t, func(t reflect.Type) bool {
		return codec.Renames(t) && slices.ContainsFunc(codec.StructOf(t).Fields, func(f codec.Field) bool { return isHidden(t, f.Index) })
	})
	hasHidden.Store(t, found)
	return found
}

// ShownID returns the id of an item type, or nil if it has none that the application's JSON shows.
func ShownID(item reflect.Type) *ID {
	if id := IDOf(item); id != nil && !isHidden(codec.Deref(item), id.index) {
		return id
	}
	return nil
}

// EachField calls fn with each stored field of two addressable structs of one type, and stops at its first error.
// It leaves out a field that the old struct lacks, as it is behind a nil pointer.
func EachField(fresh, old reflect.Value, fn func(fresh, old reflect.Value, hidden bool) error) error {
	for _, f := range codec.StructOf(fresh.Type()).Fields {
		hidden, was := isHidden(fresh.Type(), f.Index), reach(old, f.Index, false)
		if !was.IsValid() {
			continue
		}
		if is := reach(fresh, f.Index, hidden); is.IsValid() {
			if err := fn(is, was, hidden); err != nil {
				return err
			}
		}
	}
	return nil
}

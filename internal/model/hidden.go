package model

import (
	"reflect"
	"slices"
	"sync"

	"github.com/automap/automap/internal/codec"
)

// A hidden field is one that a name= tag has stored, and that the application's JSON leaves out.

var hasHidden sync.Map // reflect.Type → bool

// HasHidden reports whether there is a hidden field in t, at any depth of its lists and lazy fields.
func HasHidden(t reflect.Type) bool {
	if known, ok := hasHidden.Load(t); ok {
		return known.(bool)
	}
	found := reachesThroughLazy(withoutVariants, t, func(t reflect.Type) bool {
		return t.Kind() == reflect.Struct && slices.ContainsFunc(codec.StructOf(t).Fields, func(f codec.Field) bool { return f.Hidden })
	})
	hasHidden.Store(t, found)
	return found
}

// ShownID returns the id of the struct that v is or points to. It is empty if the application's JSON shows none.
func ShownID(v reflect.Value) string {
	if t := codec.Deref(v.Type()); t.Kind() != reflect.Struct || codec.IDField(t) == nil || codec.IDField(t).Hidden {
		return ""
	}
	return withoutVariants.IDIn(v)
}

// FieldOf returns a field of the addressable struct v. At a nil pointer on the way it allocates, or else gives the zero Value.
func FieldOf(v reflect.Value, f codec.Field, allocate bool) reflect.Value {
	return reach(v, f.Index, allocate)
}

package model

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/fault"
)

// route leads from a root to an indexed field, through plain structs, pointers and at most one plain slice.
type route struct {
	// Path is the stored names with dots between, and Label is as in "Order.Address.City".
	Path, Label string
	fields      []codec.Field
	// sliceAfter is the number of fields up to and including the slice, or zero if there is none.
	sliceAfter int
	// optional says that the route can end early, at a nil pointer or an empty slice.
	optional bool
}

var errSecondSlice = errors.New("an index can lead through one slice, and this is a second: index them apart")

func (r route) many() bool        { return r.sliceAfter > 0 }
func (r route) last() codec.Field { return r.fields[len(r.fields)-1] }

// to extends the route by a field of struct t.
func (r route) to(t reflect.Type, f codec.Field) route {
	if len(r.fields) > 0 {
		r.Path += "."
	}
	r.Path, r.Label = r.Path+f.JSONName, r.Label+"."+f.Name
	r.fields, r.optional = append(slices.Clip(r.fields), f), r.optional || behindPointer(t, f.Index)
	return r
}

// throughSlice returns the route to each element of its last field.
func (r route) throughSlice() route {
	r.sliceAfter, r.optional = len(r.fields), true
	return r
}

// enter returns the struct that the last field holds, and the route into it.
func (r route) enter() (inner route, t reflect.Type, problem error) {
	declared := r.last().Type
	if holder := codec.Deref(declared); isSliceOrArray(holder) && !codec.Custom(holder) {
		if r.many() {
			return r, nil, errSecondSlice
		}
		r, declared = r.throughSlice(), holder.Elem()
	}
	r.optional, t = r.optional || declared.Kind() == reflect.Pointer, codec.Deref(declared)
	switch {
	case KindOf(t) != 0:
		return r, nil, fault.Errorf("%s is a %s, which is stored apart from its root: keep a copy of the value in a plain field, and index that", r.Label, KindOf(t))
	case t.Kind() != reflect.Struct || codec.Custom(t):
		return r, nil, fault.Errorf("%s holds a %s, and an index can lead only through plain structs, pointers and one plain slice: keep a copy of the value in a plain field, and index that", r.Label, t)
	}
	return r, t, nil
}

// follow returns the values at the end of the route in an addressable root, without their pointers. Where the route ends
// early, the value is not valid.
func (r route) follow(root reflect.Value) []reflect.Value {
	values := []reflect.Value{root}
	for i, f := range r.fields {
		for k, v := range values {
			if v.IsValid() {
				values[k] = reflect.Indirect(reach(v, f.Index, false))
			}
		}
		if slice := values[0]; i+1 == r.sliceAfter && slice.IsValid() {
			values = make([]reflect.Value, max(slice.Len(), 1))
			for k := range slice.Len() {
				values[k] = reflect.Indirect(slice.Index(k))
			}
		}
	}
	return values
}

// routeTo resolves a path in the root type.
func routeTo(root reflect.Type, path string) (route, error) {
	r, t := route{Label: TypeName(root)}, root
	for {
		fields := codec.StructOf(t).Fields
		f, rest, found := cutField(fields, path)
		if !found {
			name, _, _ := strings.Cut(path, ".")
			return r, fault.Errorf("%s has no field that is stored as %q; %s", fault.Safe(r.Label), name, fault.Safe(validNames(storedNames(fields))))
		}
		r = r.to(t, f)
		if f.JSONName == path {
			return r, nil
		}
		var err error
		if r, t, err = r.enter(); err != nil {
			return r, err
		}
		path = rest
	}
}

// cutField returns the field that a path starts with, and the rest of the path. A name may have dots of its own, so the
// longest one wins.
func cutField(fields []codec.Field, path string) (first codec.Field, rest string, found bool) {
	for _, f := range fields {
		if strings.HasPrefix(path+".", f.JSONName+".") && len(f.JSONName) > len(first.JSONName) {
			first, rest, found = f, strings.TrimPrefix(path[len(f.JSONName):], "."), true
		}
	}
	return first, rest, found
}

func storedNames(fields []codec.Field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.JSONName
	}
	return names
}

// CheckPaths returns an error for the first of the paths that leads to no field of the root.
func (m *Model) CheckPaths(paths []string) error {
	for _, path := range paths {
		if _, err := routeTo(m.Elem, path); err != nil {
			return err
		}
	}
	return nil
}

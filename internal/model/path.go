package model

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/shape"
)

// Selection is a tree of the fields to load, by escaped JSON name. A nil Selection is a field that is not selected.
type Selection map[string]Selection

// At returns the selection for a place. A field with the eager tag is always selected.
func (s Selection) At(p Place) Selection {
	if len(s) == 0 {
		s = nil
	}
	for rel := p.Rel; s != nil && rel != ""; {
		segment, _, _ := strings.Cut(rel[1:], ":")
		s, rel = s[segment], rel[1+len(segment):]
	}
	if s == nil && p.Eager {
		return Selection{}
	}
	return s
}

// AtRef is At for a Ref that was found in a document.
func (s Selection) AtRef(path []shape.Step) Selection {
	eager := false
	for _, step := range path {
		f := step.Struct.Field(step.Index)
		eager = eager || hasTag(f, "eager")
		for _, jf := range codec.StructOf(step.Struct).Fields {
			if len(jf.Index) == 1 && jf.Index[0] == step.Index {
				s = s[layout.Escape(jf.JSONName)]
			}
		}
	}
	if s == nil && eager {
		return Selection{}
	}
	return s
}

// Union returns the fields that are in s or in other, and whether that is more than s has.
func (s Selection) Union(other Selection) (union Selection, grew bool) {
	union = Selection{}
	for name, sub := range s {
		union[name] = sub
	}
	for name, sub := range other {
		merged, deeper := s[name].Union(sub)
		union[name], grew = merged, grew || deeper || s[name] == nil
	}
	return union, grew
}

// Select parses paths such as "flats.visitors".
func (d *Doc) Select(paths []string) (Selection, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	root := Selection{}
	for _, path := range paths {
		// Several variants can have a field of one name, so a path can lead into several types.
		at, types := root, []reflect.Type{d.Elem}
		for rest, more := path, true; more; {
			fields := d.loadable(types)
			i := slices.IndexFunc(fields, func(f codec.Field) bool { return strings.HasPrefix(rest+".", f.JSONName+".") })
			if i < 0 {
				name, _, _ := strings.Cut(rest, ".")
				return nil, fault.New(fault.ErrInvalid, "With(%q): %s has nothing to load at %q; %s", path, types[0], name, fault.Safe(validNames(storedNames(fields))))
			}
			if KindOf(fields[i].Type).IsStream() {
				return nil, fault.New(fault.ErrInvalid, "With(%q): a Stream is never loaded whole: read it with After or Before", path)
			}
			name := fields[i].JSONName
			segment := layout.Escape(name)
			if at[segment] == nil {
				at[segment] = Selection{}
			}
			at, types = at[segment], typesAt(fields, name)
			rest, more = strings.CutPrefix(rest[len(name):], ".")
		}
	}
	return root, nil
}

// typesAt returns what the fields with a name hold. For a Ref, that is its target.
func typesAt(fields []codec.Field, name string) (types []reflect.Type) {
	for _, f := range fields {
		t := contained(f.Type)
		if isRef(t) {
			t = Parameter(t)
		}
		if f.JSONName == name && !slices.Contains(types, t) {
			types = append(types, t)
		}
	}
	return types
}

// contained returns the type of what a field holds, through any pointers, slices, maps and lazy fields.
func contained(t reflect.Type) reflect.Type {
	// The bound is for a type such as "type T []T".
	for range fault.MaxDepth {
		switch kind := t.Kind(); {
		case isLazy(t):
			t = Parameter(t)
		case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Array, kind == reflect.Map:
			t = t.Elem()
		}
	}
	return t
}

// Refers reports whether the document can hold a Ref to target, at any depth of its lists and lazy fields.
func (d *Doc) Refers(target reflect.Type) bool {
	return reachesThroughLazy(d.Dialect, d.Elem, func(t reflect.Type) bool { return isRef(t) && Parameter(t) == target })
}

// reachesThroughLazy is codec.Dialect.Reaches, and also looks into what lazy fields hold.
func reachesThroughLazy(dialect *codec.Dialect, t reflect.Type, match func(reflect.Type) bool) bool {
	types := []reflect.Type{t}
	for i := 0; i < len(types); i++ {
		if dialect.Reaches(types[i], func(t reflect.Type) bool {
			if isLazy(t) && !slices.Contains(types, Parameter(t)) {
				types = append(types, Parameter(t))
			}
			return match(t)
		}) {
			return true
		}
	}
	return false
}

// loadable returns the fields that lead to a list, a lazy field or a Ref, in the structs and variants among the types.
func (d *Doc) loadable(types []reflect.Type) (fields []codec.Field) {
	for _, t := range types {
		switch t = codec.Deref(t); {
		case t.Kind() == reflect.Interface:
			fields = append(fields, d.loadable(d.Dialect.Parts(t))...)
		case t.Kind() == reflect.Struct:
			fields = append(fields, codec.StructOf(t).Fields...)
		}
	}
	return slices.DeleteFunc(fields, func(f codec.Field) bool {
		return !d.Dialect.Reaches(f.Type, func(t reflect.Type) bool { return KindOf(t) != 0 || isRef(t) })
	})
}

func validNames(names []string) string {
	if len(names) == 0 {
		return "no name is valid there"
	}
	return fmt.Sprintf("the valid names are %q", names)
}

// Hop is one step of a route: a place, and then maybe one item in it.
type Hop struct {
	Place
	ItemID string
}

// Route resolves the part of a path that follows the root's id. It ends at a place or at an item.
func (d *Doc) Route(path []string) ([]Hop, error) {
	var route []Hop
	s, rel, owner := d.Struct, "", d.Elem
	for len(path) > 0 || len(route) == 0 || rel != "" {
		var names []string
		var f *Field
		for i := 0; s != nil && i < len(s.Fields); i++ {
			names = append(names, s.Fields[i].Name)
			if len(path) > 0 && s.Fields[i].Name == path[0] {
				f = s.Fields[i]
			}
		}
		switch {
		case len(path) == 0:
			return nil, fault.New(fault.ErrInvalid, "the path ends at %s, before any list or lazy field; %s", owner, fault.Safe(validNames(names)))
		case f == nil:
			return nil, fault.New(fault.ErrInvalid, "%s has no list or lazy field %q; %s", owner, path[0], fault.Safe(validNames(names)))
		case len(route) >= fault.MaxDepth:
			return nil, shape.TooDeep(nil)
		case f.Nested != nil:
			s, rel, owner, path = f.Nested, rel+f.Segment, codec.Deref(f.Type), path[1:]
			continue
		case len(path) == 1:
			return append(route, Hop{Place: Place{f, rel + f.Segment}}), nil
		case !f.Kind.HasItems():
			return nil, fault.New(fault.ErrInvalid, "the path goes on after %s, and a %s has no items to name", f.Label, f.Kind)
		}
		if err := layout.CheckID(path[1]); err != nil {
			return nil, fault.At("", f.Label, err)
		}
		route = append(route, Hop{Place{f, rel + f.Segment}, path[1]})
		s, rel, owner, path = f.Item.Struct, "", f.Item.Elem, path[2:]
	}
	return route, nil
}

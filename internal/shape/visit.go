package shape

import (
	"reflect"
	"slices"

	"github.com/automap/automap/internal/codec"
)

// Visitor finds the atoms of some types in a document. An atom is a time, or a value of a type that Rules.Atom names.
type Visitor struct {
	root *node
	// fields holds, for each struct, those of its fields that are such an atom or have one beneath them.
	fields map[*node][]member
	// pathless says that the caller of Each needs no path.
	pathless bool
}

// WithoutPaths returns a visitor whose Each gives no path, and so allocates none.
func (w *Visitor) WithoutPaths() *Visitor {
	if w == nil {
		return nil
	}
	return &Visitor{root: w.root, fields: w.fields, pathless: true}
}

// Visitor returns the visitor of the atoms whose type matches, or nil if the document can hold none.
func (s *Shape) Visitor(match func(reflect.Type) bool) *Visitor {
	leads := map[*node]bool{}
	// The nodes of a recursive type form a cycle, so one pass may not find all.
	for grew := true; grew; {
		grew = false
		for _, n := range s.nodes {
			matches := n.atom != nil && match(n.typ)
			childLeads := leads[n.elem] || slices.ContainsFunc(n.fields, func(f member) bool { return leads[f.node] })
			for _, variant := range n.variants {
				childLeads = childLeads || leads[variant]
			}
			if !leads[n] && (matches || childLeads) {
				leads[n], grew = true, true
			}
		}
	}
	if !leads[s.root] {
		return nil
	}
	fields := map[*node][]member{}
	for n := range leads {
		fields[n] = slices.DeleteFunc(slices.Clone(n.fields), func(f member) bool { return !leads[f.node] })
	}
	return &Visitor{root: s.root, fields: fields}
}

// Step is a struct field on the way to an atom.
type Step struct {
	Struct reflect.Type
	Index  int
}

// Each calls fn with each matching atom in v, and the fields that lead to it. v is addressable, and so is the atom.
// An atom inside a map or an interface is a copy: to change it, call store, which may be kept for after fn has returned. A nil
// Visitor finds nothing.
func (w *Visitor) Each(v reflect.Value, fn func(atom reflect.Value, path []Step, store func())) {
	if w != nil {
		w.each(w.root, v, nil, func() {}, fn)
	}
}

func (w *Visitor) each(n *node, v reflect.Value, path []Step, store func(), fn func(reflect.Value, []Step, func())) {
	switch {
	case n.atom != nil:
		if v.CanInterface() {
			fn(v, path, store)
		}
	case v.Kind() == reflect.Struct:
		for _, f := range w.fields[n] {
			var inner []Step
			if !w.pathless {
				inner = append(slices.Clip(path), Step{n.typ, f.index})
			}
			w.each(f.node, v.Field(f.index), inner, store, fn)
		}
	case v.Kind() == reflect.Pointer:
		if !v.IsNil() {
			w.each(n.elem, v.Elem(), path, store, fn)
		}
	case v.Kind() == reflect.Interface:
		// Each node that leads to an atom has an entry in fields.
		if _, leads := w.fields[n.variant(v)]; leads {
			held := codec.Addressable(v.Elem())
			w.each(n.variant(v), held, path, func() { v.Set(held); store() }, fn)
		}
	case v.Kind() == reflect.Map:
		for _, key := range v.MapKeys() {
			elem := codec.Addressable(v.MapIndex(key))
			w.each(n.elem, elem, path, func() { v.SetMapIndex(key, elem) }, fn)
		}
	default:
		for i := range v.Len() {
			w.each(n.elem, v.Index(i), path, store, fn)
		}
	}
}

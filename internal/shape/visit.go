package shape

import (
	"reflect"
	"slices"
)

// Visitor finds the atoms of some types in a document.
type Visitor struct {
	root *node
	// leads holds the nodes that are such an atom, or have one beneath them.
	leads map[*node]bool
}

// Visitor returns the visitor of the atoms whose type matches, or nil if the document can hold none.
func (s *Shape) Visitor(match func(reflect.Type) bool) *Visitor {
	all := []*node{s.root}
	for i := 0; i < len(all); i++ {
		for _, part := range all[i].parts() {
			if !slices.Contains(all, part) {
				all = append(all, part)
			}
		}
	}
	leads := map[*node]bool{}
	for grew := true; grew; {
		grew = false
		for _, n := range all {
			if !leads[n] && (n.atom != nil && match(n.typ) || slices.ContainsFunc(n.parts(), func(p *node) bool { return leads[p] })) {
				leads[n], grew = true, true
			}
		}
	}
	if !leads[s.root] {
		return nil
	}
	return &Visitor{s.root, leads}
}

func (n *node) parts() []*node {
	if n.elem != nil {
		return []*node{n.elem}
	}
	parts := make([]*node, len(n.fields))
	for i, f := range n.fields {
		parts[i] = f.node
	}
	return parts
}

// Step is a struct field on the way to an atom.
type Step struct {
	Struct reflect.Type
	Index  int
}

// Each calls fn with each matching atom in v, and the fields that lead to it. v is addressable, and so is the atom.
// With change, what fn does to an atom inside a map is stored back. A nil Visitor finds nothing.
func (w *Visitor) Each(v reflect.Value, change bool, fn func(atom reflect.Value, path []Step)) {
	if w != nil {
		w.each(w.root, v, change, nil, fn)
	}
}

func (w *Visitor) each(n *node, v reflect.Value, change bool, path []Step, fn func(reflect.Value, []Step)) {
	switch {
	case n.atom != nil:
		if v.CanInterface() {
			fn(v, path)
		}
	case v.Kind() == reflect.Struct:
		for _, f := range n.fields {
			if w.leads[f.node] {
				w.each(f.node, v.Field(f.index), change, append(path, Step{n.typ, f.index}), fn)
			}
		}
	case v.Kind() == reflect.Pointer:
		if !v.IsNil() {
			w.each(n.elem, v.Elem(), change, path, fn)
		}
	case v.Kind() == reflect.Map:
		for _, key := range v.MapKeys() {
			elem := reflect.New(n.elem.typ).Elem()
			elem.Set(v.MapIndex(key))
			w.each(n.elem, elem, change, path, fn)
			if change {
				v.SetMapIndex(key, elem)
			}
		}
	default:
		for i := range v.Len() {
			w.each(n.elem, v.Index(i), change, path, fn)
		}
	}
}

// Package assemble builds the caller's own copy of what was read, with each lazy field bound to its place.
package assemble

import (
	"reflect"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/shape"
	"github.com/automap/automap/internal/snapshot"
)

// Assembler builds values for one object.
type Assembler struct {
	Instance *field.Instance
	Lazy     snapshot.Lazy
	// Shared says that others use the snapshot too. Otherwise a value that cannot be copied is taken out of it.
	Shared bool
	// Unloaded collects the Refs that are selected, and so are still to be loaded.
	Unloaded []UnloadedRef

	parser document.Parser
}

// UnloadedRef is a Ref whose target is to be loaded with the given selection.
type UnloadedRef struct {
	From      field.Repository
	Target    reflect.Type
	ID        string
	Selection model.Selection
	// Set puts a pointer to the target into the Ref.
	Set func(target any)
}

// Root fills the zero value v.
func (a *Assembler) Root(d *model.Doc, doc *snapshot.Doc, v reflect.Value, sel model.Selection) error {
	return a.doc(d, doc, v, &field.Binder{Instance: a.Instance}, sel)
}

// List returns a []T with the items of the hash at key. It is not valid if there are none.
func (a *Assembler) List(d *model.Doc, key string, list *snapshot.List, sel model.Selection) (reflect.Value, error) {
	if len(list.Docs) == 0 {
		return reflect.Value{}, nil
	}
	items, values := d.NewList(len(list.Docs))
	binder := &field.Binder{Instance: a.Instance, Hash: key}
	plain := d.Plain()
	for i, doc := range list.Docs {
		if plain {
			d.Shape.Copy(values.Index(i), doc.Value)
		} else if err := a.doc(d, doc, values.Index(i), binder, sel); err != nil {
			return reflect.Value{}, err
		}
	}
	return items, nil
}

func (a *Assembler) doc(d *model.Doc, doc *snapshot.Doc, v reflect.Value, binder *field.Binder, sel model.Selection) error {
	key := func() string { return field.DocKey(a.Instance.RootKey, binder.Hash, doc.Field) }
	switch {
	case !d.Shape.Opaque:
		d.Shape.Copy(v, doc.Value)
	case !a.Shared && doc.Value.IsValid():
		v.Set(doc.Value)
		doc.Value = reflect.Value{}
	default:
		if err := a.parser.Decode(d, key(), &snapshot.Doc{JSON: doc.JSON, Value: v}); err != nil {
			return fault.At(key(), "", err)
		}
	}
	a.Refs(d, v, sel)
	return d.Places(v, func(place model.Place, v reflect.Value) error {
		sub := sel.At(place)
		if !place.Kind.Lazy() {
			v.SetZero()
			items, err := a.List(place.Item, key()+place.Rel, doc.List(place.Rel), sub)
			if items.IsValid() {
				v.Set(items)
			}
			return err
		}
		h := field.HandleOf(v)
		*h = field.Handle{Binding: binder.At(place), Item: doc.Field}
		if sub == nil {
			return nil
		}
		return a.Fill(h, sub)
	})
}

// Fill gives a bound handle what Lazy holds for its key.
func (a *Assembler) Fill(h *field.Handle, sel model.Selection) error {
	key, f := h.StorageKey(), h.Binding.Field
	var content field.Content
	var err error
	observed := &field.Observation{Key: key, Field: f, From: field.Handle{Binding: h.Binding, Item: h.Item}, Holder: h, List: a.Lazy.Lists[key]}
	if f.Kind.HasItems() {
		content.Items, err = a.List(f.Item, key, observed.List, sel)
	} else if content, err = document.DecodeContent(f, f.Kind.Sorted(a.Lazy.Replies[key])); err == nil {
		observed.Pieces = []backend.Reply{a.Lazy.Replies[key]}
		a.Values(f.Item, content, sel)
	}
	if err == nil {
		h.Fill(content, observed, a.Lazy.Rev)
	}
	return fault.At(key, f.Label, err)
}

// Values binds the Refs in the entries of an AppendList, or the values of a live field.
func (a *Assembler) Values(d *model.Doc, content field.Content, sel model.Selection) {
	for i := 0; d.Refs != nil && i < content.Len(); i++ {
		a.Refs(d, reflect.Indirect(content.Items.Index(i)), sel)
	}
}

// Refs binds the Refs in the document v, and notes those that are selected.
func (a *Assembler) Refs(d *model.Doc, v reflect.Value, sel model.Selection) {
	if d.Refs == nil {
		return
	}
	d.Refs.Each(v, func(atom reflect.Value, path []shape.Step, store func()) {
		ref := field.ReferenceOf(atom)
		ref.Repository = a.Instance.Repository
		store()
		if sel == nil && !d.EagerRefs || ref.ID == "" {
			return
		}
		if sub := sel.AtRef(path); sub != nil {
			id := ref.ID
			a.Unloaded = append(a.Unloaded, UnloadedRef{a.Instance.Repository, model.Parameter(atom.Type()), id, sub, func(target any) {
				// The holder may have been read again since, to load more of it.
				if ref.ID == id {
					ref.Target = target
					store()
				}
			}})
		}
	})
}

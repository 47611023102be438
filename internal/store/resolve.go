package store

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/snapshot"
)

// owner is the document that has a field's marker, or should have it.
type owner struct {
	doc *snapshot.Doc
	// hash is empty for the root.
	hash string
	meta layout.Meta
	// inline says that the field is among what the document's Adoption detaches.
	inline bool
}

func (o *owner) unchanged(root string) backend.Op {
	if o.hash == "" {
		return backend.Op{Kind: backend.Equals, Key: root, Args: []string{o.doc.Stored}}
	}
	return backend.Op{Kind: backend.HEquals, Key: o.hash, Args: []string{o.doc.Field, o.doc.Stored}}
}

// resolve reads the documents on the way to a field, to find out why its marker was not found.
func (c *Call) resolve(h *field.Handle) (*owner, error) {
	root, target := h.Binding.RootKey, h.StorageKey()
	path := strings.Split(target[len(root)+1:], ":")
	for i, segment := range path {
		path[i], _ = layout.Unescape(segment)
	}
	route, err := c.Model.Route(path)
	if err != nil {
		return nil, err
	}
	ops := []backend.Op{{Kind: backend.HGetAll, Key: layout.MetaKey(root)}, {Kind: backend.Get, Key: root}}
	key := root
	for _, hop := range route[:len(route)-1] {
		ops = append(ops, backend.Op{Kind: backend.HMGet, Key: key + hop.Rel, Args: []string{hop.ItemID}})
		key = layout.Child(key+hop.Rel, hop.ItemID)
	}
	replies, err := c.readAlive(root, ops...)
	if err != nil {
		return nil, err
	}
	if !replies[1][0].Present {
		return nil, fault.ErrNotFound
	}
	var parser document.Parser
	o, d := &owner{meta: layout.ParseMeta(replies[0])}, c.Model.Doc
	if o.doc, err = parser.Root(d, h.Binding.ID, root, replies[1][0].Text); err != nil {
		return nil, err
	}
	for i, hop := range route {
		place := field.DocKey(root, o.hash, o.doc.Field) + hop.Rel
		if o.inline = detaches(o.doc, target); o.inline {
			return o, nil
		}
		if detaches(o.doc, place) || !hasPlace(d, o.doc, hop.Rel) || hop.ItemID != "" && !replies[2+i][0].Present {
			return nil, fault.New(fault.ErrNotFound, "the item or struct that had the field is gone")
		}
		if hop.ItemID != "" {
			list, err := parser.List(hop.Place, place, backend.Reply{backend.Text(hop.ItemID), replies[2+i][0]})
			if err != nil {
				return nil, err
			}
			o.doc, o.hash, d = list.Docs[0], place, hop.Item
		}
	}
	return o, nil
}

func detaches(doc *snapshot.Doc, key string) bool {
	return doc.Adoption != nil && slices.ContainsFunc(doc.Adoption.Ops, func(op backend.Op) bool { return op.Key == key })
}

func hasPlace(d *model.Doc, doc *snapshot.Doc, rel string) (found bool) {
	_ = d.Places(doc.Value, func(place model.Place, _ reflect.Value) error {
		found = found || place.Rel == rel
		return nil
	})
	return found
}

// detach gives a field its marker, and moves its data out of the owner's document if it is there.
func (c *Call) detach(h *field.Handle) error {
	return c.persist(func() (func() error, error) {
		o, err := c.resolve(h)
		return func() error {
			if o.doc.Adoption == nil {
				return nil
			}
			err := c.commit(func(token string) (*part, error) {
				p := &part{Call: c, id: h.Binding.ID, key: h.Binding.RootKey, meta: o.meta, token: o.meta.Successor()}
				p.requireRoot()
				p.require(p.meta.Unchanged(p.key, layout.Rev), conflict)
				p.require(o.unchanged(p.key), conflict)
				rewrite := backend.Op{Kind: backend.Set, Key: p.key, Args: []string{o.doc.JSON}}
				if o.hash != "" {
					rewrite = backend.Op{Kind: backend.HSet, Key: o.hash, Args: []string{o.doc.Field, layout.Envelope(o.doc.I, o.doc.JSON)}}
				}
				a := o.doc.Adoption
				p.change(append(slices.Clip(a.Ops), rewrite), cmp.Or(p.token, token), max(o.meta.NextOrder(), a.Next))
				return p, nil
			})
			if Applied(err) {
				return nil
			}
			return err
		}, err
	})
}

package store

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/snapshot"
)

// bind returns a handle for the last place on a path, and the id of the item there if the path goes on to one.
func (s *Store) bind(path []string) (h field.Handle, item string, err error) {
	if len(path) == 0 {
		return h, "", fault.New(fault.ErrInvalid, "the path is empty: it starts with the id of an object")
	}
	key, err := s.key(path[0])
	if err != nil {
		return h, "", err
	}
	route, err := s.Model.Route(path[1:])
	if err != nil {
		return h, "", fault.At(key, "", err)
	}
	scope := &field.Scope{Origin: s, ID: path[0], Key: key}
	for _, hop := range route {
		h, item = field.Handle{Site: &field.Site{Scope: scope, Place: hop.Place, Hash: h.StorageKey()}, Item: item}, hop.ItemID
	}
	return h, item, nil
}

// Open binds the lazy field v to the place on a path.
func (s *Store) Open(v reflect.Value, path []string) error {
	h, item, err := s.bind(path)
	switch {
	case err != nil:
		return err
	case item != "":
		err = fault.New(fault.ErrInvalid, "the path ends at an item: use FetchItem, or add the name of one of its fields")
	case h.Site.Kind == layout.List:
		err = fault.New(fault.ErrInvalid, "a List is loaded with its owner: use Fetch or FetchItem")
	case h.Site.Type != v.Type():
		err = fault.New(fault.ErrInvalid, "the field is a %s, and not a %s", h.Site.Type, v.Type())
	default:
		*field.HandleOf(v) = h
	}
	return locate(&h, err)
}

func locate(h *field.Handle, err error) error {
	if err == nil {
		return nil
	}
	return fault.At(h.StorageKey(), h.Site.Label, err)
}

// marked returns the guards that a field's owner exists and has the field's marker.
func marked(h *field.Handle, key string) []backend.Op {
	site := h.Site
	args := make([]string, 1, 3)
	for _, kind := range site.Kind.Compatible() {
		args = append(args, layout.MarkerMember(site.Name, key, kind))
	}
	if site.Hash == "" {
		return []backend.Op{{Kind: backend.Contains, Key: site.Key, Args: args[1:]}}
	}
	args[0] = h.Item
	return []backend.Op{layout.Exists(site.Key), {Kind: backend.HContains, Key: site.Hash, Args: args}}
}

var errUnmarked = errors.New("the field's marker is not where it was expected")

// guarded returns a reader whose plans count only if the guards hold.
func (c *Call) guarded(guards []backend.Op) reader {
	return func(ops ...backend.Op) ([]backend.Reply, error) {
		replies, err := c.read(slices.Concat(guards, ops)...)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(replies[:len(guards)], func(r backend.Reply) bool { return r[0].Text != "1" }) {
			return nil, errUnmarked
		}
		return replies[len(guards):], nil
	}
}

// readAt runs fn with a reader for a field's key and those beneath it. If the field is new or still inline, the
// reader shows what will be there once it is detached. fn may run again.
func (c *Call) readAt(h *field.Handle, fn func(reader) error) error {
	key := h.StorageKey()
	read := c.guarded(marked(h, key))
	for resolved := false; ; resolved = true {
		err := fn(read)
		if !errors.Is(err, errUnmarked) && (resolved || !isTypeError(err)) {
			return locate(h, err)
		}
		o, err := c.resolve(h)
		if err != nil {
			return locate(h, err)
		}
		if read = c.guarded(marked(h, key)); o.inline {
			read = c.overlay(h.Site.Key, o.doc.Adoption)
		} else if o.doc.Adoption != nil {
			read = c.guarded([]backend.Op{layout.Exists(h.Site.Key), o.unchanged(h.Site.Key)})
		}
	}
}

func (c *Call) overlay(root string, a *snapshot.Adoption) reader {
	detached := memory.New()
	_, err := detached.Write(c.Context, backend.WritePlan{Ops: append(slices.Clip(a.Ops), backend.Op{Kind: backend.Set, Key: root, Args: []string{""}})})
	return func(ops ...backend.Op) ([]backend.Reply, error) {
		results, readErr := detached.Read(c.Context, backend.ReadPlan{Ops: ops})
		if err := errors.Join(err, readErr); err != nil {
			return nil, err
		}
		return results[0].Replies, results[0].Err
	}
}

// ReadAt runs one read on a field's key.
func (c *Call) ReadAt(h *field.Handle, kind backend.Kind, args ...string) (reply backend.Reply, err error) {
	err = c.readAt(h, func(read reader) error {
		replies, err := read(backend.Op{Kind: kind, Key: h.StorageKey(), Args: args})
		if err == nil {
			reply = replies[0]
		}
		return err
	})
	return reply, err
}

// WriteAt runs one write on a field's key, at once and beside the rev. If a condition is given and fails, the
// result is what that saw, and ok is false.
func (c *Call) WriteAt(h *field.Handle, op backend.Op, conditions ...backend.Op) (reply backend.Reply, ok bool, err error) {
	if h.Site.Locked.Load() {
		return nil, false, locate(h, errInCallback)
	}
	op.Key = h.StorageKey()
	plan := backend.WritePlan{Guards: marked(h, op.Key), Ops: []backend.Op{{Kind: backend.Inherit, Key: h.Site.Key}, op}}
	own := len(plan.Guards)
	for _, condition := range conditions {
		condition.Key = op.Key
		plan.Guards = append(plan.Guards, condition)
	}
	for resolved := false; ; resolved = true {
		result, err := c.write(plan)
		switch {
		case result.Failed != nil && result.Failed.Index >= own:
			return result.Failed.Saw, false, nil
		case result.Failed != nil, isTypeError(err) && !resolved:
			if err := c.detach(h); err != nil {
				return nil, false, locate(h, err)
			}
		case Applied(err):
			return result.Replies[1], true, locate(h, err)
		case errors.Is(err, backend.ErrNotApplied):
			return nil, false, locate(h, err)
		default:
			return nil, false, locate(h, unknown(err))
		}
	}
}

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
	root, target := h.Site.Key, h.StorageKey()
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
	replies, err := c.read(ops...)
	if err != nil {
		return nil, err
	}
	if !replies[1][0].Present {
		return nil, fault.ErrNotFound
	}
	var parser document.Parser
	o, d := &owner{meta: layout.ParseMeta(replies[0])}, c.Model.Doc
	if o.doc, err = parser.Root(d, h.Site.ID, root, replies[1][0].Text); err != nil {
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
				p := &part{Call: c, id: h.Site.ID, key: h.Site.Key, meta: o.meta, token: o.meta.Successor()}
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

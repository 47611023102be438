package store

import (
	"errors"
	"reflect"

	"github.com/automap/automap/graph"
	"github.com/automap/automap/internal/assemble"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
)

// readItems reads a hash of items, or only some of them, with the eager lists beneath them.
func readItems(read reader, h *field.Handle, only []string, sel model.Selection) (*graph.Reading, error) {
	r := &graph.Reading{ID: h.Binding.ID, Key: h.Binding.RootKey, Selection: sel, Place: h.Binding.Place, ListKey: h.StorageKey(), Only: only}
	for ops := r.Next(); ops != nil; ops = r.Next() {
		if err := r.Take(read(ops...)); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// buildItems returns the caller's copy of the items that were read, as a []T. It is not valid if there are none.
func (c *Call) buildItems(h *field.Handle, r *graph.Reading) (reflect.Value, error) {
	a := assemble.Assembler{Instance: h.Binding.Instance, Lazy: r.Lazy}
	items, err := a.List(h.Binding.Item, r.ListKey, r.Lazy.Lists[r.ListKey], r.Selection)
	if err == nil {
		err = c.loadRefs(a.Pending, targets{})
	}
	return items, locate(h, err)
}

func noItem(h *field.Handle, id string) error {
	return locate(h, fault.New(fault.ErrNotFound, "no item has the id %q", id))
}

// browse notes that a callback reads items of a list without loading it, and so may work its changes out from them.
func browse(h *field.Handle) {
	if h.Binding.Locked.Load() {
		h.Binding.Observations.Browse(h.StorageKey())
	}
}

// Item returns the stored item of a list that has the given id, as an element of a []T.
func (c *Call) Item(h *field.Handle, id string, sel model.Selection) (reflect.Value, error) {
	browse(h)
	var r *graph.Reading
	err := locate(h, layout.CheckID(id))
	if err == nil {
		err = c.readAt(h, func(read reader) (err error) {
			r, err = readItems(read, h, []string{id}, sel)
			return err
		})
	}
	if err != nil {
		return reflect.Value{}, err
	}
	return c.buildItem(h, r)
}

func (c *Call) buildItem(h *field.Handle, r *graph.Reading) (reflect.Value, error) {
	items, err := c.buildItems(h, r)
	if err != nil {
		return reflect.Value{}, err
	}
	if !items.IsValid() {
		return reflect.Value{}, noItem(h, r.Only[0])
	}
	return items.Index(0), nil
}

// bindItem resolves a path that ends at an item of type t.
func (c *Call) bindItem(t reflect.Type, path []string, o Options) (h *field.Handle, id string, sel model.Selection, err error) {
	list, id, err := c.bind(path)
	switch h = &list; {
	case err != nil:
		return nil, "", nil, err
	case id == "":
		err = fault.New(fault.ErrInvalid, "the path ends at a field: add the id of an item")
	case h.Binding.Item.Elem != t:
		err = fault.New(fault.ErrInvalid, "the items are of type %s, and not %s", h.Binding.Item.Elem, t)
	default:
		sel, err = h.Binding.Item.Select(o.With)
	}
	return h, id, sel, locate(h, err)
}

// FetchItem returns the addressable item at a path.
func (c *Call) FetchItem(t reflect.Type, path []string, o Options) (reflect.Value, error) {
	h, id, sel, err := c.bindItem(t, path, o)
	if err != nil {
		return reflect.Value{}, err
	}
	item, err := c.Item(h, id, sel)
	return reflect.Indirect(item), err
}

// UpdateItem lets fn change the item at a path, and saves it. The write is guarded by what was read of the item,
// and not by the rev, so writers of other items do not get in its way.
func (c *Call) UpdateItem(t reflect.Type, path []string, fn func(reflect.Value) error, o Options) (item reflect.Value, err error) {
	h, id, sel, err := c.bindItem(t, path, o)
	if err != nil {
		return item, err
	}
	err = c.persist(func() (func() error, error) {
		// Each attempt has a instance of its own, so that what an earlier one loaded does not pass for current.
		binding := *h.Binding
		binding.Instance = &field.Instance{Repository: c.Store, ID: binding.ID, RootKey: binding.RootKey}
		h.Binding = &binding
		r, err := c.readDetached(h, id, sel)
		if err == nil {
			item, err = c.buildItem(h, r)
		}
		if item = reflect.Indirect(item); err == nil {
			err = callBack(h.Binding.Instance, fn, item)
		}
		if err != nil {
			return nil, err
		}
		d := h.Binding.Item
		if d.ID != nil {
			if now, _ := d.ID.Stored(item); now != id {
				return nil, locate(h, fault.New(fault.ErrInvalid, "the callback changed the item's id"))
			}
		}
		change := &graph.Diff{
			Instance: h.Binding.Instance, Doc: d, Value: item, Hash: r.ListKey, Base: r.Lazy.Lists[r.ListKey].Docs[0],
			Rev: r.Meta.Rev, Next: r.Meta.NextOrder(), CheckBackend: true,
		}
		return func() error { return locate(h, c.commit(c.itemDrafter(change, r.Meta))) }, nil
	})
	return item, err
}

// readDetached reads one item, and first moves its list to a key of its own if that is still inline.
func (c *Call) readDetached(h *field.Handle, id string, sel model.Selection) (*graph.Reading, error) {
	for resolved := false; ; resolved = true {
		r, err := readItems(c.guarded(marked(h, h.StorageKey())), h, []string{id}, sel)
		if !errors.Is(err, errUnmarked) && (resolved || !isTypeError(err)) {
			return r, locate(h, err)
		}
		// Nothing is written for an item that is not there.
		if _, err := c.Item(h, id, nil); err != nil {
			return nil, err
		}
		if err := c.detach(h); err != nil {
			return nil, locate(h, err)
		}
	}
}

func (c *Call) itemDrafter(change *graph.Diff, meta layout.Meta) drafter {
	return func(token string) (*part, error) {
		d, err := c.complete(change)
		if err != nil {
			return nil, err
		}
		p := &part{Call: c, id: change.Instance.ID, key: change.Instance.RootKey, role: savesItem, meta: meta, revocable: true}
		p.requireRoot()
		p.require(p.meta.Unchanged(p.key, layout.Fence), conflict)
		if d.NeedsRev {
			p.require(p.meta.Unchanged(p.key, layout.Rev), conflict)
		}
		p.assume(change, d)
		if len(d.Ops) > 0 {
			p.change(d.Ops, token, d.Next)
		}
		// Other items may have changed too, so what is loaded of this one belongs to no rev.
		p.applied = func() { d.Applied("-") }
		return p, nil
	}
}

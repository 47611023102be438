package store

import (
	"reflect"

	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/live"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/queue"
	"github.com/automap/automap/internal/read"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/txn"
)

// Open binds the lazy field v to the place on a path.
func (st *Store) Open(v reflect.Value, path []string) error {
	h, item, err := live.Bind(st.loader, path)
	switch {
	case err != nil:
		return err
	case item != "":
		err = fault.New(fault.ErrInvalid, "the path ends at an item: use FetchItem, or add the name of one of its fields")
	case !h.Binding.Kind.Lazy():
		err = fault.New(fault.ErrInvalid, "a List is loaded with its owner: use Fetch or FetchItem")
	case h.Binding.Type != v.Type():
		err = fault.New(fault.ErrInvalid, "the field is a %s, and not a %s", h.Binding.Type, v.Type())
	default:
		*field.HandleOf(v) = h
	}
	return h.Locate(err)
}

// itemPath is a path that ends at an item, and the fields to load with that.
type itemPath struct {
	list      field.Handle
	id        string
	selection model.Selection
}

// bindItem checks that a path ends at an item of type t.
func bindItem(loader *read.Loader, t reflect.Type, path []string, o Options) (p itemPath, err error) {
	switch p.list, p.id, err = live.Bind(loader, path); {
	case err != nil:
		return p, err
	case p.id == "":
		err = fault.New(fault.ErrInvalid, "the path ends at a field: add the id of an item")
	case p.list.Binding.Item.Elem != t:
		err = fault.New(fault.ErrInvalid, "the items are of type %s, and not %s", p.list.Binding.Item.Elem, t)
	default:
		p.selection, err = p.list.Binding.Item.Select(o.With)
	}
	return p, p.list.Locate(err)
}

// FetchItem returns the item at a path.
func (st *Store) FetchItem(s *session.Session, t reflect.Type, path []string, o Options) (reflect.Value, error) {
	p, err := bindItem(st.loader, t, path, o)
	if err != nil {
		return reflect.Value{}, err
	}
	var slideDue bool
	item, err := live.At(s, &p.list).AsUse(&slideDue).Get(p.id, p.selection)
	if err == nil && slideDue {
		err = st.slide(s, p.list.Binding.ID, nil)
	}
	return reflect.Indirect(item), err
}

// UpdateItem lets fn change the item at a path, and saves it.
func (st *Store) UpdateItem(s *session.Session, t reflect.Type, path []string, fn func(reflect.Value) error, o Options) (item reflect.Value, err error) {
	p, err := bindItem(st.loader, t, path, o)
	if err != nil {
		return item, err
	}
	// Writers of different items do not outrace each other, so each item has a line of its own.
	turns := txn.Turns{
		st.Objects.Queue.At(layout.Child(p.list.StorageKey(), p.id), queue.Rewriter),
		st.Objects.Queue.At(p.list.Binding.RootKey, queue.Sharer),
	}
	err = txn.Retry(s, turns, func() (outraced bool, err error) {
		// Each attempt has an instance of its own, so that what an earlier one loaded does not pass for current.
		binding := *p.list.Binding
		binding.Instance = &field.Instance{Repository: st, ID: binding.ID, RootKey: binding.RootKey}
		list := &field.Handle{Binding: &binding, Item: p.list.Item}
		var slideDue bool
		u, err := live.At(s, list).AsUse(&slideDue).GetForUpdate(p.id, p.selection)
		if err == nil && slideDue {
			err = st.slide(s, binding.ID, nil)
		}
		if err != nil {
			return false, err
		}
		item = u.Item
		if err := callBack(binding.Instance, fn, item); err != nil {
			return false, err
		}
		if idField := binding.Item.ID; idField != nil {
			if now, _ := idField.Stored(item); now != p.id {
				return false, list.Locate(fault.New(fault.ErrInvalid, "the callback changed the item's id"))
			}
		}
		err = list.Locate(txn.Commit(s, u))
		return txn.Outraced(err), err
	})
	return item, err
}

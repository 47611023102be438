package live

import (
	"reflect"
	"slices"

	"github.com/automap/automap/graph"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/read"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/txn"
)

// noteBrowsing records that an Update callback reads items of the list without loading it, and so may work its
// changes out from them.
func (f Field) noteBrowsing() {
	if f.Binding.Locked.Load() {
		f.Binding.Observations.Browse(f.key)
	}
}

// readItems reads the items with the given ids, and the lists beneath them.
func (f Field) readItems(ids []string, sel model.Selection) (r *graph.Reading, err error) {
	err = f.view(func(reader session.Reader) (err error) {
		r, err = read.Items(f.session, reader, f.Handle, ids, sel)
		return err
	})
	return r, err
}

// Get returns the stored item of a list that has the given id, as an element of a []T.
func (f Field) Get(id string, sel model.Selection) (reflect.Value, error) {
	f.noteBrowsing()
	if err := layout.CheckID(id); err != nil {
		return reflect.Value{}, f.Locate(err)
	}
	r, err := f.readItems([]string{id}, sel)
	if err != nil {
		return reflect.Value{}, err
	}
	return f.buildItem(r, id)
}

// GetMany returns those of the items with the given ids that are stored, as a []T, and the id of each.
func (f Field) GetMany(ids []string, sel model.Selection) (items reflect.Value, found []string, err error) {
	f.noteBrowsing()
	if len(ids) > fault.MaxValues {
		return items, nil, fault.New(fault.ErrTooLarge, "one call takes at most %d ids", fault.MaxValues)
	}
	for _, id := range ids {
		if err := layout.CheckID(id); err != nil {
			return items, nil, err
		}
	}
	if len(ids) == 0 {
		return items, nil, nil
	}
	r, err := f.readItems(slices.Compact(slices.Sorted(slices.Values(ids))), sel)
	if err != nil {
		return items, nil, err
	}
	for _, doc := range r.Lazy.Lists[f.key].Docs {
		found = append(found, doc.Field)
	}
	items, err = read.BuildItems(f.session, f.Handle, r)
	return items, found, err
}

func (f Field) buildItem(r *graph.Reading, id string) (reflect.Value, error) {
	items, err := read.BuildItems(f.session, f.Handle, r)
	if err != nil {
		return reflect.Value{}, err
	}
	if !items.IsValid() {
		return reflect.Value{}, f.Locate(fault.New(fault.ErrNotFound, "no item has the id %q", id))
	}
	return items.Index(0), nil
}

// ItemUpdate is an item that was read to be changed. It is a txn.Drafter. The write is guarded by what was read of
// the item, and not by the rev, so writers of other items do not get in its way.
type ItemUpdate struct {
	// Item is the addressable struct for the caller to change.
	Item reflect.Value

	loader *read.Loader
	diff   graph.Diff
	meta   layout.Meta
}

// GetForUpdate reads one item of a list. If the list is still inline, it first moves that to a key of its own.
func (f Field) GetForUpdate(id string, sel model.Selection) (*ItemUpdate, error) {
	var r *graph.Reading
	err := f.untilMarked(func() (err error) {
		r, err = read.Items(f.session, f.guarded(f.marked()), f.Handle, []string{id}, sel)
		return err
	}, func() error {
		// Nothing is written for an item that is not there.
		if _, err := f.Get(id, nil); err != nil {
			return err
		}
		return f.addMarker()
	})
	if err != nil {
		return nil, err
	}
	item, err := f.buildItem(r, id)
	if err != nil {
		return nil, err
	}
	item = reflect.Indirect(item)
	return &ItemUpdate{Item: item, loader: f.loader, meta: r.Meta, diff: graph.Diff{
		Instance: f.Binding.Instance, Doc: f.Binding.Item, Value: item, Hash: f.key, Base: r.Lazy.Lists[f.key].Docs[0],
		Rev: r.Meta.Rev, Next: r.Meta.NextOrder(), CheckBackend: true, ClearNewPlaces: f.loader.Objects.Evicts,
		Dropped: f.loader.Objects.Model.Dropped,
	}}, nil
}

// Draft implements txn.Drafter.
func (u *ItemUpdate) Draft(s *session.Session, token string) (*txn.Change, error) {
	d, err := txn.DraftWithReads(s, &u.diff)
	if err != nil {
		return nil, err
	}
	c := &txn.Change{Mode: txn.ItemUpdate, Objects: u.loader.Objects, Cache: u.loader.Cache, ID: u.diff.Instance.ID, Key: u.diff.Instance.RootKey, Base: u.meta}
	c.RequireRoot()
	c.RequireOwner(txn.ContentChanged, c.Key, u.diff.Hash)
	c.Require(txn.ContentChanged, u.meta.Unchanged(c.Key, layout.Fence))
	if d.NeedsRev {
		c.Require(txn.ContentChanged, u.meta.Unchanged(c.Key, layout.Rev))
	}
	c.Assume(&u.diff, d)
	if len(d.Ops) > 0 {
		c.Write(d.Ops, token, d.Next)
	}
	// Other items may have changed too, so what is loaded of this one belongs to no rev.
	c.OnApplied = func(*session.Session) { d.Applied("-") }
	return c, nil
}

package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/store"
)

// Remove deletes an object. If there is none, it clears away what one left behind, and returns ErrNotFound.
func (c *Collection) Remove(ctx context.Context, id string) error {
	existed, err := c.delete(c.begin(ctx), id)
	if err == nil && !existed {
		return fault.At(c.keys.Root(id), "", fault.ErrNotFound)
	}
	return err
}

// delete removes every key of an object, and reports whether there was one.
//
// Without a model, only markers lead to an object's keys, and a damaged document has lost its markers. A later item with
// the same id would take over the keys beneath it. So they are found by a scan. They go first, since the damage is the
// only sign of them, and must still be there if this call is interrupted.
func (c *Collection) delete(s *session.Session, id string) (existed bool, err error) {
	key, err := c.store.Objects.Key(id)
	if err != nil {
		return false, err
	}
	h, _, err := c.store.Objects.Inspect(s, id, key)
	if err != nil {
		return false, err
	}
	if h.Exists() {
		parents, err := damagedParents(s, h)
		if err != nil {
			return false, err
		}
		// A user or a proxy that cannot scan must still be able to delete.
		if err := c.removeBeneath(s, h, parents); err != nil {
			c.db.warn("%q is damaged, and keys beneath it may remain: run check --repair before the id is used again: %v", key, err)
		}
	}
	return c.store.Delete(s, id, store.Options{})
}

// damagedParents returns the keys of an object's root, lists and items whose markers cannot be read.
func damagedParents(s *session.Session, h *object.Head) (map[string]bool, error) {
	if sound := checkStoredRoot(h.Key, h.Root) == nil; !sound {
		if h.Meta.Rev == "" {
			// The root and the keys beneath it may be another program's.
			return nil, nil
		}
		return map[string]bool{h.Key: true}, nil
	}
	parents := map[string]bool{}
	read := func(cursors []*object.Cursor, descend func([]document.Child) error) error {
		for {
			cursors = slices.DeleteFunc(cursors, func(c *object.Cursor) bool { return c.Done || !c.Kind.HasItems() })
			if len(cursors) == 0 {
				return nil
			}
			if err := object.Advance(s, max(1, pageLength/len(cursors)), cursors...); err != nil {
				return err
			}
			var beneath []document.Child
			for _, list := range cursors {
				beneath = append(beneath, beneathSoundItems(list, parents)...)
			}
			if err := descend(beneath); err != nil {
				return err
			}
		}
	}
	return parents, object.Walker{Width: listsPerRead, Read: read}.Walk(document.Beneath(nil, h.Key, h.Root))
}

// listsPerRead is the number of lists that damagedParents reads in one round trip.
const listsPerRead = 200

// beneathSoundItems returns the keys beneath the items that a cursor has just read. It adds the keys of the damaged items to
// parents, or that of the list if it has the wrong type.
func beneathSoundItems(list *object.Cursor, parents map[string]bool) (beneath []document.Child) {
	if list.Err != nil {
		parents[list.Key] = true
	}
	for i := range len(list.Page) / list.Kind.Stride() {
		item := list.Kind.ElementAt(list.Page, i)
		if _, err := parseStoredElement(list.Place, item); err != nil {
			parents[layout.Child(list.Key, item.Name)] = true
		} else {
			beneath = append(beneath, document.BeneathItem(nil, list.Key, item.Name, item.Value)...)
		}
	}
	return beneath
}

// removeBeneath removes the keys beneath some parents, for as long as the object is the same one. It leaves those that may
// belong to another collection.
func (c *Collection) removeBeneath(s *session.Session, h *object.Head, parents map[string]bool) error {
	if len(parents) == 0 {
		return nil
	}
	k := &checker{Collection: c, session: s}
	guards := []backend.Op{h.Meta.SameObject(h.Key)}
	for key, err := range s.Scan(h.Key + ":") {
		if err != nil {
			return err
		}
		if !isPath(key[len(h.Key):]) || !isBeneathAny(key, parents) {
			continue
		}
		foreign, err := k.isForeign(ownedKey{key, h.Key})
		if err != nil {
			return err
		}
		if foreign {
			continue
		}
		if removed, err := c.write(s, key, guards, layout.Op(backend.Unlink, key)); !removed {
			return cmp.Or(err, errChanged)
		}
	}
	return nil
}

func isBeneathAny(key string, parents map[string]bool) bool {
	for end := strings.LastIndexByte(key, ':'); end >= 0; end = strings.LastIndexByte(key[:end], ':') {
		if parents[key[:end]] {
			return true
		}
	}
	return false
}

package read

import (
	"reflect"

	"github.com/automap/automap/graph"
	"github.com/automap/automap/internal/assemble"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/session"
)

// Items reads the items of the list at a handle, or only those with the given ids, and the lists beneath them.
func Items(s *session.Session, read session.Reader, h *field.Handle, only []string, sel model.Selection) (*graph.Reading, error) {
	r := &graph.Reading{ID: h.Binding.ID, Key: h.Binding.RootKey, Selection: sel, Place: h.Binding.Place, ListKey: h.StorageKey(), Only: only}
	objects := LoaderOf(h.Binding.Repository).Objects
	r.ShortMeta = objects.HasLongMeta()
	var turns readerTurns
	defer turns.end()
	for ops := r.Next(); ops != nil; ops = r.Next() {
		if err := turns.await(s, objects.Queue, r); err != nil {
			return nil, err
		}
		if err := r.Take(read(ops...)); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// BuildItems returns the caller's copy of what Items has read, as a []T. It is not valid if there are no items.
func BuildItems(s *session.Session, h *field.Handle, r *graph.Reading) (reflect.Value, error) {
	a := assemble.Assembler{Instance: h.Binding.Instance, Lazy: r.Lazy}
	items, err := a.List(h.Binding.Item, r.ListKey, r.Lazy.Lists[r.ListKey], r.Selection)
	if err == nil {
		err = LoadRefs(s, a.Unloaded)
	}
	return items, h.Locate(err)
}

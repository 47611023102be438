package store

import (
	"reflect"
	"slices"

	"github.com/automap/automap/internal/assemble"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/model"
)

// Link says that the Refs in s to objects of to's type point into to.
func (s *Store) Link(to *Store) error {
	if !s.Model.Refers(to.Model.Elem) {
		return fault.New(fault.ErrInvalid, "%s has no Ref[%s]: give the repository that holds the Refs first", s.Model.Elem, to.Model.Elem)
	}
	if linked, _ := s.links.LoadOrStore(to.Model.Elem, to); linked != to {
		return fault.New(fault.ErrInvalid, "%s is linked to another repository of %s already", s.Model.Elem, to.Model.Elem)
	}
	return nil
}

// Linked returns the store that Refs to the given type point into.
func (s *Store) Linked(target reflect.Type) (*Store, error) {
	if to, ok := s.links.Load(target); ok {
		return to.(*Store), nil
	}
	from, to := model.TypeName(s.Model.Elem), model.TypeName(target)
	return nil, fault.New(fault.ErrInvalid, "nothing says where a Ref[%s] in %s points: call Link with the %[2]s repository and the %[1]s repository", to, from)
}

// FetchLinked returns the object that a Ref from this store points to.
func (c *Call) FetchLinked(target reflect.Type, id string, o Options) (reflect.Value, error) {
	to, err := c.Linked(target)
	if err != nil {
		return reflect.Value{}, err
	}
	return c.on(to).Fetch(to.Respell(id), o)
}

type targetID struct {
	store *Store
	id    string
}

// target is an object that Refs point to. All of them get the same pointer, so cycles end.
type target struct {
	// object is not valid until it is loaded, and stays so if it is missing.
	object reflect.Value
	sel    model.Selection
	// load is the pending load of the present hop.
	load *load
}

type targets map[targetID]*target

// loadRefs loads targets hop by hop, in one batch for each hop and store. A target is read again only if a later
// hop selects more of it.
func (c *Call) loadRefs(wanted []assemble.PendingRef, known targets) error {
	for len(wanted) > 0 {
		var stores []*Store
		batches := map[*Store][]*load{}
		found := make([]*target, len(wanted))
		for i, w := range wanted {
			to, err := Of(w.From).Linked(w.Target)
			if err != nil {
				return err
			}
			id := to.Respell(w.ID)
			t, seen := known[targetID{to, id}]
			if !seen {
				t = &target{}
				known[targetID{to, id}] = t
			}
			sel, grew := t.sel.Union(w.Selection)
			if found[i], t.sel = t, sel; t.load == nil && (!seen || grew && t.object.IsValid()) {
				// No object has an id that is not valid, so such a Ref dangles.
				if l, err := c.on(to).newLoad(id, nil, true); err == nil {
					t.load, batches[to] = l, append(batches[to], l)
				}
			}
			if t.load != nil && len(sel) > 0 {
				t.load.sel = sel
			}
			if !slices.Contains(stores, to) {
				stores = append(stores, to)
			}
		}
		var next []assemble.PendingRef
		for _, to := range stores {
			more, err := c.on(to).loadTargets(batches[to], known)
			if err != nil {
				return err
			}
			next = append(next, more...)
		}
		for i, w := range wanted {
			if object := found[i].object; object.IsValid() {
				w.Set(object.Addr().Interface())
			}
		}
		wanted = next
	}
	return nil
}

func (c *Call) loadTargets(loads []*load, known targets) ([]assemble.PendingRef, error) {
	c.run(loads...)
	var wanted []assemble.PendingRef
	for _, l := range loads {
		t := known[targetID{c.Store, l.id}]
		if t.load = nil; l.failed() {
			return nil, l.err
		} else if l.err != nil {
			continue
		}
		if !t.object.IsValid() {
			t.object = reflect.New(c.Model.Elem).Elem()
		}
		t.object.SetZero()
		more, err := c.build(l, t.object)
		if err != nil {
			return nil, err
		}
		wanted = append(wanted, more...)
	}
	return wanted, nil
}

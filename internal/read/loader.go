// Package read loads objects and items, from the cache or the backend, and then the objects that their Refs point to.
package read

import (
	"reflect"
	"slices"
	"sync"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/assemble"
	"github.com/automap/automap/internal/cache"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/snapshot"
)

// Loader reads the objects of one repository.
type Loader struct {
	Objects *object.Collection
	Cache   *cache.Cache
	// Repository is what the fields of the objects are bound to.
	Repository Repository

	links sync.Map // reflect.Type → *Loader
}

// Repository is a field.Repository that can read.
type Repository interface {
	field.Repository
	Loader() *Loader
}

// LoaderOf returns the loader of the repository that a field is bound to.
func LoaderOf(r field.Repository) *Loader { return r.(Repository).Loader() }

// Request says how to load objects.
type Request struct {
	Selection model.Selection
	// AllowStale lets a client-side cache confirm that a snapshot in the repository's cache is current.
	AllowStale bool
	// ForWrite says that a write will start from the object, and must create it afresh if it has lost a key.
	ForWrite bool
}

// Fetch returns the caller's own copy of an object, as an addressable struct.
func (r *Loader) Fetch(s *session.Session, id string, req Request) (reflect.Value, error) {
	l, err := r.newLoad(id, req)
	if err == nil {
		err = r.runShared(s, l)
	}
	if err == nil {
		err = r.buildWithRefs(s, []*Load{l})
	}
	if err != nil {
		return reflect.Value{}, err
	}
	return l.Value, l.Err
}

// CachedForWrite returns the cached snapshot of an object, if a write can start from that with no request before it. It
// cannot if there are lazy fields to load, or under WithEviction, where the object may have lost a key and kept its rev.
func (r *Loader) CachedForWrite(id string, sel model.Selection) *snapshot.Object {
	if sel != nil || r.Objects.Model.EagerLive || r.Objects.Evicts {
		return nil
	}
	return r.Cache.Get(id)
}

// Copy is Fetch for a snapshot from CachedForWrite.
func (r *Loader) Copy(s *session.Session, id string, cached *snapshot.Object) (reflect.Value, error) {
	l := &Load{id: id, key: cached.Key, snapshot: cached}
	if err := r.buildWithRefs(s, []*Load{l}); err != nil {
		return reflect.Value{}, err
	}
	return l.Value, l.Err
}

// IsStale asks the server whether a snapshot is no longer of the object as it is stored.
func (r *Loader) IsStale(s *session.Session, o *snapshot.Object) (bool, error) {
	var rev, root session.Reply
	err := s.Ask(rev.To(layout.Op(backend.HMGet, layout.MetaKey(o.Key), layout.Rev)), root.To(layout.Op(backend.Type, o.Key)))
	return err == nil && (rev.Text() != o.Rev || root.KeyType() != backend.TypeString), err
}

// Snapshot returns an object as it is stored now.
func (r *Loader) Snapshot(s *session.Session, id string) (*snapshot.Object, error) {
	l, err := r.newLoad(id, Request{ForWrite: true})
	if err != nil {
		return nil, err
	}
	r.run(s, l)
	return l.snapshot, l.Err
}

// FetchEach fetches many objects in the round trips of one. Each load has its own error. The error that is returned
// is that of an id, or of a Ref's target.
func (r *Loader) FetchEach(s *session.Session, ids []string, req Request) ([]*Load, error) {
	loads, err := r.runEach(s, ids, req)
	if err != nil {
		return nil, err
	}
	return loads, r.buildWithRefs(s, loads)
}

// FetchEachWithoutRefs is FetchEach, but loads the target of no Ref.
func (r *Loader) FetchEachWithoutRefs(s *session.Session, ids []string, req Request) ([]*Load, error) {
	loads, err := r.runEach(s, ids, req)
	r.buildEach(loads)
	return loads, err
}

// FetchEachApart is FetchEach, but a damaged target of a Ref fails only the loads that lead to it. The objects of a
// batch share their targets, so it finds those loads by halving the batch.
func (r *Loader) FetchEachApart(s *session.Session, ids []string, req Request) ([]*Load, error) {
	loads, err := r.FetchEach(s, ids, req)
	if !fault.IsDamage(err) {
		return loads, err
	}
	if len(ids) == 1 {
		target := fault.Locate(err)
		loads[0].Value = reflect.Value{}
		loads[0].Err = fault.At(target.Key, target.Field, fault.Errorf("%w; a Ref of %q leads there", target.Err, loads[0].key))
		return loads, nil
	}
	loads = nil
	for half := range slices.Chunk(ids, (len(ids)+1)/2) {
		more, err := r.FetchEachApart(s, half, req)
		if err != nil {
			return nil, err
		}
		loads = append(loads, more...)
	}
	return loads, nil
}

// build fills the zero struct with the caller's own copy of what was loaded, and returns the Refs still to load.
func (r *Loader) build(l *Load, value reflect.Value) ([]assemble.UnloadedRef, error) {
	a := assemble.Assembler{Instance: &field.Instance{Repository: r.Repository, ID: l.id, RootKey: l.key, SlideDue: l.check.SlideDue}, Lazy: l.lazy, Shared: r.Cache != nil}
	if err := a.Root(r.Objects.Model.Doc, l.snapshot.Root, value, l.Selection); err != nil {
		return nil, err
	}
	*r.Objects.Baseline(value) = field.Baseline{Snapshot: l.snapshot, Instance: a.Instance}
	return a.Unloaded, nil
}

// buildEach gives a Value to each load that has succeeded, and returns the Refs in them that are still to load.
func (r *Loader) buildEach(loads []*Load) (refs []assemble.UnloadedRef) {
	for _, l := range loads {
		if l.Err != nil {
			continue
		}
		value := reflect.New(r.Objects.Model.Elem).Elem()
		var more []assemble.UnloadedRef
		if more, l.Err = r.build(l, value); l.Err == nil {
			l.Value = value
			refs = append(refs, more...)
		}
	}
	return refs
}

func (r *Loader) buildWithRefs(s *session.Session, loads []*Load) error {
	refs := r.buildEach(loads)
	if len(refs) == 0 {
		return nil
	}
	known := targets{}
	for _, l := range loads {
		if l.Err == nil {
			known[targetID{r, l.id}] = &target{value: l.Value, selection: l.Selection}
		}
	}
	return known.load(s, refs)
}

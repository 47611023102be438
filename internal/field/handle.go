// Package field holds the state inside automap's field types: where a field is stored, what was loaded of it, and
// the edits that wait for a Save.
package field

import (
	"reflect"
	"sync/atomic"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
)

// Repository is the repository that an object was fetched or saved through.
type Repository interface {
	Backend() backend.Backend
}

// SameBackend reports whether two repositories have one backend.
func SameBackend(a, b Repository) bool {
	switch {
	case a == b:
		// A backend that is a struct with a function in it is not even equal to itself.
		return true
	case reflect.ValueOf(a.Backend()).Comparable():
		return a.Backend() == b.Backend()
	}
	return reflect.DeepEqual(a.Backend(), b.Backend())
}

// Instance is one copy of an object in memory. All the lazy fields of that copy point to it.
type Instance struct {
	Repository  Repository
	ID, RootKey string
	// Locked is set while an Update callback has the object. The callback may run again, so it must not write.
	Locked       atomic.Bool
	Observations Observations
	// SlideDue says that the read which made the copy has found the object's sliding deadline due to be moved.
	SlideDue bool
}

// CheckUnlocked refuses a write to the object while it is Locked. The instance may be nil.
func (i *Instance) CheckUnlocked() error {
	if i != nil && i.Locked.Load() {
		return fault.New(fault.ErrInvalid, "an Update callback may run again, so it must not write: use Add or an assignment, or write after Update returns")
	}
	return nil
}

// Binding ties a lazy field to a place in an instance. The items of one list share a Binding for each of their
// places, so that binding a field allocates nothing.
type Binding struct {
	*Instance
	model.Place
	// Hash is the key of the list whose items have the place. It is empty if the root has it.
	Hash string
}

// Binder makes the bindings for a root, or for the items of one list.
type Binder struct {
	Instance *Instance
	Hash     string
	made     []*Binding
}

// At returns the binding for a place.
func (b *Binder) At(place model.Place) *Binding {
	for _, binding := range b.made {
		if binding.Rel == place.Rel {
			return binding
		}
	}
	binding := &Binding{b.Instance, place, b.Hash}
	b.made = append(b.made, binding)
	return binding
}

// Handle is the state of a lazy field. The zero value is bound to no place and leaves what is stored alone.
type Handle struct {
	Binding *Binding
	// Item is the id of the item that has the field, or empty if the root has it.
	Item string
	// State is nil if nothing is loaded or edited.
	State *State
}

// DocKey returns the key that the keys of a document's fields start with. For the root, where hash is empty, that is
// its own key. For an item it is the key of its list, and then its id.
func DocKey(root, hash, item string) string {
	if hash == "" {
		return root
	}
	return layout.Child(hash, item)
}

// StorageKey returns the key of the field's data, or "" if the handle is not bound.
func (h *Handle) StorageKey() string {
	if h.Binding == nil {
		return ""
	}
	return DocKey(h.Binding.RootKey, h.Binding.Hash, h.Item) + h.Binding.Rel
}

// Locate makes an error name the key and the field of a bound handle, unless it names a nearer cause. It keeps nil.
func (h *Handle) Locate(err error) error {
	if err == nil {
		return nil
	}
	return fault.At(h.StorageKey(), h.Binding.Label, err)
}

// Cell is embedded in a field type. It adds no exported name to it.
type Cell struct{ h Handle }

func (c *Cell) handle() *Handle { return &c.h }

// HandleIn returns the state of a field.
func HandleIn(c *Cell) *Handle { return &c.h }

// HandleOf returns the state of an addressable lazy field.
func HandleOf(v reflect.Value) *Handle {
	return v.Addr().Interface().(interface{ handle() *Handle }).handle()
}

// Reference is the state of a Ref.
type Reference struct {
	ID string
	// Repository is the repository of the object that holds the Ref.
	Repository Repository
	// Target points to the loaded object, or is nil.
	Target any
}

// RefCell is embedded in a Ref, as Cell is in a lazy field type.
type RefCell struct{ r Reference }

func (c *RefCell) reference() *Reference { return &c.r }

// ReferenceIn returns the state of a Ref.
func ReferenceIn(c *RefCell) *Reference { return &c.r }

// ReferenceOf returns the state of an addressable Ref.
func ReferenceOf(v reflect.Value) *Reference {
	return v.Addr().Interface().(interface{ reference() *Reference }).reference()
}

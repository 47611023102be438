// Package field holds the state inside automap's field types: where a field is stored, what was loaded of it, and
// the edits that wait for a Save.
package field

import (
	"reflect"
	"sync/atomic"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
)

// Origin is the repository that a field came from.
type Origin interface {
	Backend() backend.Backend
}

// SameBackend reports whether a and b are one backend.
func SameBackend(a, b backend.Backend) bool {
	if reflect.ValueOf(a).Comparable() {
		return a == b
	}
	return reflect.DeepEqual(a, b)
}

// Scope is what the fields of one object in memory share.
type Scope struct {
	Origin  Origin
	ID, Key string
	// Locked is set while an Update callback has the object. The callback may run again, so it must not write.
	Locked       atomic.Bool
	Observations Observations
}

// Site is a place in the root, or in each item of one list.
type Site struct {
	*Scope
	model.Place
	// Hash is the key of the list whose items have the place. It is empty for the root.
	Hash string
}

// Sites makes the sites of one list or root, each once.
type Sites struct {
	Scope *Scope
	Hash  string
	made  []*Site
}

// At returns the site of a place.
func (s *Sites) At(place model.Place) *Site {
	for _, site := range s.made {
		if site.Rel == place.Rel {
			return site
		}
	}
	site := &Site{s.Scope, place, s.Hash}
	s.made = append(s.made, site)
	return site
}

// Handle is the state of a lazy field. The zero value is bound to no place and leaves what is stored alone.
type Handle struct {
	Site *Site
	// Item is the id of the item that has the field.
	Item string
	// State is nil if nothing is loaded or edited.
	State *State
}

// DocKey returns the key that the places of a document extend: the root's own, or one made from an item's id.
func DocKey(root, hash, item string) string {
	if hash == "" {
		return root
	}
	return layout.Child(hash, item)
}

// StorageKey returns the key of the field's data, or "" if the handle is not bound.
func (h *Handle) StorageKey() string {
	if h.Site == nil {
		return ""
	}
	return DocKey(h.Site.Key, h.Site.Hash, h.Item) + h.Site.Rel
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
	// Origin is the repository of the object that holds the Ref.
	Origin Origin
	// Target points to the loaded object, or is nil.
	Target any
}

// RefCell is Cell for a Ref.
type RefCell struct{ r Reference }

func (c *RefCell) reference() *Reference { return &c.r }

// ReferenceIn returns the state of a Ref.
func ReferenceIn(c *RefCell) *Reference { return &c.r }

// ReferenceOf returns the state of an addressable Ref.
func ReferenceOf(v reflect.Value) *Reference {
	return v.Addr().Interface().(interface{ reference() *Reference }).reference()
}

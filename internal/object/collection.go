// Package object reads what is stored of an object, however damaged: its root and meta hash, and the keys beneath
// them. It also clears away the keys of a deleted object. The library and the command both use it.
package object

import (
	"reflect"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/queue"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/snapshot"
)

// Collection is the objects of one name on one backend.
type Collection struct {
	Driver *session.Driver
	Keys   layout.Collection
	// Model is nil for the command, which knows objects by their markers alone.
	Model *model.Model
	// Indexed says that a write of an object needs to know its index entries.
	Indexed bool
	// SlidingTTL is how long an object lives after its last use, or zero if use makes no difference.
	SlidingTTL time.Duration
	// Evicts says that the server may evict keys, so that each object has a manifest. Discard must then be set. It
	// removes an object if the key with that name is still listed and missing.
	Evicts  bool
	Discard func(s *session.Session, id, name string) error
	// Queue is where the calls on an object take turns, by its root key.
	Queue *queue.Queue
	// Looks serves ListForDeadline.
	Looks InterruptedLooks
	// Notifies says that writes publish a hint for watchers.
	Notifies bool
	// Fences remembers, by root key, the fences that were last read of objects which a write has no snapshot of.
	Fences *lru.Cache[string, string]
}

// NewFences returns the value for Collection.Fences.
func NewFences() *lru.Cache[string, string] {
	fences, _ := lru.New[string, string](1000)
	return fences
}

// HasLongMeta reports whether a meta hash grows with its object, so that a reader must ask for its fields by name.
func (c *Collection) HasLongMeta() bool { return c.Evicts || c.Model != nil && c.Model.ItemStreams }

// KeepsEntriesAt reports whether writes keep layout.EntriesAt, since there is no manifest to vouch for the list of entries.
func (c *Collection) KeepsEntriesAt() bool { return c.Indexed && !c.Evicts && c.HasLongMeta() }

// Key checks an id, and returns its root key.
func (c *Collection) Key(id string) (string, error) {
	if err := c.Keys.CheckID(id); err != nil {
		return "", err
	}
	return c.Keys.Root(id), nil
}

// TopKeys lists the keys that the model alone says an object may have, but for the root. The meta hash is first.
func (c *Collection) TopKeys(root string) []string {
	keys := []string{layout.MetaKey(root)}
	if c.Model != nil {
		for _, place := range c.Model.Static {
			keys = append(keys, root+place.Rel)
		}
	}
	return keys
}

// Baseline returns the state in the automap.Root of the caller's object.
func (c *Collection) Baseline(object reflect.Value) *field.Baseline {
	return field.BaselineOf(object.FieldByIndex(c.Model.State))
}

// Decode decodes the text of a root document, and leaves its detached fields zero.
func (c *Collection) Decode(key, text string) (reflect.Value, error) {
	doc := snapshot.Doc{JSON: text, Value: reflect.New(c.Model.Elem).Elem()}
	err := new(document.Parser).Decode(c.Model.Doc, key, &doc)
	return doc.Value, err
}

// Parse is Decode for a root that was read, which must also be a string and have the right id.
func (c *Collection) Parse(h *Head) (*snapshot.Doc, error) {
	if err := CheckRootType(h.Key, h.RootType); err != nil {
		return nil, err
	}
	return new(document.Parser).Root(c.Model.Doc, h.ID, h.Key, h.Root)
}

// BatchSize is how many objects an iteration reads in one round trip.
const BatchSize = 100

// Batches scans the keyspace, and gives fn the id of each object once, size at a time, until fn fails or wants no more.
func (c *Collection) Batches(s *session.Session, size int, fn func(ids []string) (more bool, err error)) error {
	var ids []string
	seen := map[string]bool{}
	for key, err := range s.Scan(c.Keys.Base()) {
		if err != nil {
			return err
		}
		if id, rest, ok := c.Keys.Owner(key); ok && rest == "" && !seen[id] {
			seen[id] = true
			ids = append(ids, id)
		}
		if len(ids) == size {
			if more, err := fn(ids); !more || err != nil {
				return err
			}
			ids = nil
		}
	}
	_, err := fn(ids)
	return err
}

// IsEmpty reports whether the collection has no object.
func (c *Collection) IsEmpty(s *session.Session) (empty bool, err error) {
	err = c.Batches(s, 1, func(ids []string) (bool, error) {
		empty = len(ids) == 0
		return false, nil
	})
	return empty, err
}

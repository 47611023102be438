package field

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/snapshot"
)

// Observation is what a lazy field held in the store when an object loaded it, with that object's own saved changes.
// An assignment may have been worked out from it, so Save makes sure that the store still holds the same.
type Observation struct {
	Key   string
	Field *model.Field
	// From is the place that was loaded. Its Site is nil once the object has written to the field.
	From Handle
	// Holder is the field in memory that shows the data.
	Holder *Handle
	// Pieces is the data of an AppendList or a live field, each piece in the form of a reply that reads all of it.
	Pieces []backend.Reply
	// List is the data of a LazyList.
	List *snapshot.List
	// seen is false for a value that the object has stored without loading the field, until the caller looks at it.
	seen atomic.Bool
}

// Seen reports whether the caller can have worked from the observation, which may be nil.
func (o *Observation) Seen() bool { return o != nil && o.seen.Load() }

// Digest returns the digest of Pieces.
func (o *Observation) Digest() string { return snapshot.Digest(o.Field.Kind.KeyType(), o.Pieces...) }

// With returns the observation after a Save of holder, which has left the field with the given data.
func (o *Observation) With(holder *Handle, pieces ...backend.Reply) *Observation {
	next := &Observation{Key: o.Key, Field: o.Field, Holder: holder, Pieces: pieces}
	next.seen.Store(o.Seen())
	return next
}

// Observations holds an object's observations by the key of their field. They are not kept in the field itself,
// since an assignment replaces that. It is safe for concurrent use, as a field from Open is.
type Observations struct {
	mu      sync.Mutex
	byKey   map[string]*Observation
	browsed map[string]bool
}

// Get returns the observation of a field, or nil.
func (all *Observations) Get(key string) *Observation {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.byKey[key]
}

// Seen returns, in the order of their keys, the observations of AppendLists and live fields that the caller has seen.
func (all *Observations) Seen() []*Observation {
	all.mu.Lock()
	defer all.mu.Unlock()
	var seen []*Observation
	for _, key := range slices.Sorted(maps.Keys(all.byKey)) {
		if o := all.byKey[key]; o.Seen() && !o.Field.Kind.HasItems() {
			seen = append(seen, o)
		}
	}
	return seen
}

// Put sets the observation of a field. nil removes it.
func (all *Observations) Put(key string, o *Observation) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if o == nil {
		delete(all.byKey, key)
		return
	}
	if all.byKey == nil {
		all.byKey = map[string]*Observation{}
	}
	all.byKey[key] = o
}

// Load records a field that the caller has just loaded. If another copy of the field was loaded earlier, as by an
// earlier Get of its item, that one's observation stays: the caller may still work from it.
func (all *Observations) Load(o *Observation) {
	o.seen.Store(true)
	if earlier := all.Get(o.Key); !earlier.Seen() || earlier.Holder == o.Holder {
		all.Put(o.Key, o)
	}
}

// Browse notes that the caller has read items of a LazyList without loading it.
func (all *Observations) Browse(key string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.browsed == nil {
		all.browsed = map[string]bool{}
	}
	all.browsed[key] = true
}

// Browsed reports whether Browse was called for the key.
func (all *Observations) Browsed(key string) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.browsed[key]
}

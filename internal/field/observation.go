package field

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/snapshot"
)

// Observation is the data that a lazy field held in the store when an object loaded it, kept up with that object's own
// Saves. The caller may work out a new value from it and assign that, so Save checks that the store still holds the same.
type Observation struct {
	Key   string
	Field *model.Field
	// From says where the field was loaded from. Its Binding is nil once the object has saved the field.
	From Handle
	// Holder is the field in memory that shows the data.
	Holder *Handle
	// Pieces is the data of an AppendList or a live field: what was loaded, and then what each Save added. Each has
	// the form of a reply to Kind.ReadAll.
	Pieces []backend.Reply
	// List is the data of a LazyList.
	List *snapshot.List
	// seen is false for a value that the object has stored without loading the field, until the caller looks at it.
	seen atomic.Bool
}

// Seen reports whether the caller can have worked from the observation, which may be nil.
func (o *Observation) Seen() bool { return o != nil && o.seen.Load() }

// Digest returns the digest of Pieces.
func (o *Observation) Digest() string { return o.Field.Kind.Digest(o.Pieces...) }

// Elements returns the data in Pieces.
func (o *Observation) Elements() (elements []layout.Element) {
	for _, piece := range o.Pieces {
		elements = append(elements, o.Field.Kind.Elements(piece)...)
	}
	return elements
}

// With returns the observation after a Save of holder, which has left the field with the given data.
func (o *Observation) With(holder *Handle, pieces ...backend.Reply) *Observation {
	next := &Observation{Key: o.Key, Field: o.Field, Holder: holder, Pieces: pieces}
	next.seen.Store(o.Seen())
	return next
}

// Observations holds an object's observations by the key of their field. They are not kept in the field itself,
// since an assignment replaces that. It is safe for concurrent use, as a field from Open is.
type Observations struct {
	mu    sync.Mutex
	byKey map[string]*Observation
	// newest holds the last observation of each field that was loaded again, into another copy of it.
	newest  map[string]*Observation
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

// For returns the observation that guards a Save of holder, or nil. A field can be loaded into several copies, as by
// several Gets of its item. The newest copy has its own observation, and all others have the oldest one.
func (all *Observations) For(key string, holder *Handle) *Observation {
	all.mu.Lock()
	defer all.mu.Unlock()
	if o := all.newest[key]; o != nil && o.Holder == holder {
		return o
	}
	return all.byKey[key]
}

// Put sets the one observation of a field. nil removes it.
func (all *Observations) Put(key string, o *Observation) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.newest, key)
	if o == nil {
		delete(all.byKey, key)
		return
	}
	put(&all.byKey, key, o)
}

// Load records a field that the caller has just loaded. The observation of another copy of the field stays, since the
// caller may still work from that copy.
func (all *Observations) Load(o *Observation) {
	all.mu.Lock()
	defer all.mu.Unlock()
	o.seen.Store(true)
	if earlier := all.byKey[o.Key]; earlier.Seen() && earlier.Holder != o.Holder {
		put(&all.newest, o.Key, o)
	} else {
		put(&all.byKey, o.Key, o)
	}
}

func put[V *Observation | bool](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}

// Browse notes that the caller has read items of a LazyList without loading it.
func (all *Observations) Browse(key string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	put(&all.browsed, key, true)
}

// Browsed reports whether Browse was called for the key.
func (all *Observations) Browsed(key string) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.browsed[key]
}

// Package snapshot holds what was read of an object. A snapshot is Save's baseline and the cache's entry. It never
// changes once it is complete, so snapshots share the parts in which they agree.
package snapshot

import (
	"reflect"
	"sync/atomic"
	"time"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
)

// Object is a root and its eager lists at one rev.
type Object struct {
	ID, Key string
	// Meta has an empty Rev if another program wrote the object.
	layout.Meta
	Root *Doc
	// Saved says that the snapshot came from a write, and not from a read.
	Saved bool
	// Size is set by Share.
	Size int
	// Confirmed and Warmed are the only fields that change. Each is when the last request began that did its job: to show
	// that the object needs no slide, and to use each eager list for the server's LRU.
	Confirmed, Warmed Moment
}

// Moment is when something last happened, or nil. It is safe for concurrent use.
type Moment struct{ atomic.Pointer[time.Time] }

// Within reports whether the moment is less than d before now.
func (m *Moment) Within(d time.Duration, now time.Time) bool {
	at := m.Load()
	return at != nil && now.Sub(*at) < d
}

// FilledKeys returns the keys of the eager lists that have items. A list that is still inline has none.
func (o *Object) FilledKeys() []string { return appendFilled(nil, o.Key, o.Root) }

// CountFilled returns how many keys FilledKeys has for this document and those beneath it.
func (d *Doc) CountFilled() (n int) {
	for _, l := range d.Lists {
		if d.Adoption == nil && len(l.Docs) > 0 {
			n++
			for _, item := range l.Docs {
				n += item.CountFilled()
			}
		}
	}
	return n
}

func appendFilled(keys []string, docKey string, d *Doc) []string {
	for _, l := range d.Lists {
		if d.Adoption != nil || len(l.Docs) == 0 {
			continue
		}
		keys = append(keys, docKey+l.Rel)
		for _, item := range l.Docs {
			if len(item.Lists) > 0 {
				keys = appendFilled(keys, layout.Child(docKey+l.Rel, item.Field), item)
			}
		}
	}
	return keys
}

// Doc is one stored document: a root or an item.
type Doc struct {
	// Field and I are an item's hash field and order number.
	Field string
	I     int64
	// Stored is the exact value in Redis.
	Stored string
	// JSON is the document, with a marker for each detached field even where Stored has none.
	JSON string
	// Value is the decoded document, with its detached fields zero. It is not valid if the type cannot be copied.
	Value reflect.Value
	// Lists holds the eager lists that were read.
	Lists []*List
	// Adoption is nil unless JSON has markers that Stored lacks.
	Adoption *Adoption

	// inBatch says that the document is in the batch of its list.
	inBatch bool
}

// List returns the eager list at a place, or nil.
func (d *Doc) List(rel string) *List {
	if d != nil {
		for _, l := range d.Lists {
			if l.Rel == rel {
				return l
			}
		}
	}
	return nil
}

// List is the items of a hash, in order.
type List struct {
	Rel  string
	Docs []*Doc
	// batch holds the documents that were decoded together, and so share their memory. One of them that the list still
	// has keeps them all alive, so a list hands its batch on to the lists that are made from it.
	batch *batch
	size  int
}

// NewList returns a list of n documents that share their memory. Each has a zero Value of type t, and is still to be filled.
func NewList(rel string, t reflect.Type, n int) *List {
	docs, values := make([]Doc, n), reflect.MakeSlice(reflect.SliceOf(t), n, n)
	l := &List{Rel: rel, Docs: make([]*Doc, n), batch: &batch{docs: docs}}
	for i := range docs {
		docs[i].Value, docs[i].inBatch, l.Docs[i] = values.Index(i), true, &docs[i]
	}
	return l
}

// With returns the list after a write that gives it those documents.
func (l *List) With(docs []*Doc) *List {
	if len(docs) == 0 {
		return &List{Rel: l.Rel}
	}
	return &List{Rel: l.Rel, Docs: docs, batch: l.batch}
}

// With returns the document after a write that changes only its lists.
func (d *Doc) With(lists []*List) *Doc {
	doc := *d
	doc.Lists, doc.inBatch = lists, false
	return &doc
}

// Adoption is what makes a document's new markers true.
type Adoption struct {
	// Ops clear each newly marked key, and fill it with the data that the document held inline.
	Ops []backend.Op
	// Inline says that there was such data.
	Inline bool
	// Next is greater than the i of each item that Ops store.
	Next int64
	// Streams holds the keys of the streams that get a marker.
	Streams []string
}

// Contents adds to a map, for each key of the adoption, the reply that reading all of it would give afterwards.
func (a *Adoption) Contents(to map[string]backend.Reply) {
	for _, op := range a.Ops {
		to[op.Key] = layout.ReadBack(op)
	}
}

// Lazy holds the lazy fields that were read together with a snapshot, by key. They are never cached.
type Lazy struct {
	Rev     string
	Lists   map[string]*List
	Replies map[string]backend.Reply
}

package graph

import (
	"cmp"
	"reflect"
	"strings"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/shape"
	"github.com/automap/automap/internal/snapshot"
)

// Diff is a document as the caller has it, beside what is stored of it. The document is a root, or one item.
type Diff struct {
	Instance *field.Instance
	Doc      *model.Doc
	Value    reflect.Value
	// Base is nil for a new object. Rev and Next are those of the object that it was read from.
	Base *snapshot.Doc
	Rev  string
	Next int64
	// Hash is the key of the document's list, if it is an item. An item's write is not guarded by Rev, so its draft
	// has a guard for each stored value that it relies on.
	Hash string
	// CheckBackend asks to refuse lazy fields from another backend. Value can hold one if it was not fetched.
	CheckBackend bool
	// ReadFirst asks to read what the draft would otherwise assume.
	ReadFirst bool
	// Decode asks for a snapshot that holds what a fetch would give, and not copies of the caller's values.
	Decode bool
	// ListKeys asks for Draft.Keys.
	ListKeys bool
	// ClearNewPlaces asks to remove what an earlier object or item may have left in the key of each place that is made.
	ClearNewPlaces bool
	// Dropped is the members that the model no longer keeps, from the root on, or nil.
	Dropped *model.Dropped
	// Unguarded says that the write will not check the Overwritten fields. Dropped members then stay in the fields that
	// would have to be overwritten to remove them.
	Unguarded bool
	// LiveKeys holds the keys of the fields that have live changes in the same write. The draft refuses to undo those.
	LiveKeys map[string]bool
	// Touch, if set, is called once something is known to have changed, and may change the top document.
	Touch func()

	learned map[readID]backend.Reply
}

// Draft is the ops for a Diff.
type Draft struct {
	// Missing lists reads that the draft needs. If there are any, give their replies to Learn and draft again.
	Missing []backend.Op
	// Assumptions are guards. If one fails, draft again with ReadFirst.
	Assumptions []backend.Op
	// Ops is empty if nothing changed.
	Ops []backend.Op
	// Doc and Next are Diff.Base and Diff.Next as they will be after the write.
	Doc  *snapshot.Doc
	Next int64
	// Keys lists the keys that may exist beneath the document before the write. Unread holds those of them that are
	// hashes whose items the draft does not know, and beneath which there may be more.
	Keys, Unread []string
	// Overwritten lists the AppendLists and live fields that were loaded and then assigned. Removed lists those that
	// were loaded, and go with their owner.
	Overwritten, Removed []*field.Observation
	// Fills holds the kinds of the AppendLists and live fields that get data, which may have come from a removed one.
	Fills map[layout.Kind]bool
	// Streams names the streams whose places are made or removed.
	Streams layout.StreamChanges
	// NeedsRev says that an item's write rests on other items that were read one by one, so only the rev guards it.
	NeedsRev bool

	updates []handleUpdate
	// observed is what the object knows of its fields after the write, by their keys.
	observed map[string]*field.Observation
	instance *field.Instance
}

// handleUpdate is what must change in a lazy field in memory once the draft is stored.
type handleUpdate struct {
	handle         *field.Handle
	binding        *field.Binding
	item           string
	planned, after *field.State
}

// Applied binds the object's lazy fields and clears their edits, now that the draft is stored as rev.
func (d *Draft) Applied(rev string) {
	for _, u := range d.updates {
		if u.after != nil {
			u.after.Rev = rev
		}
		u.handle.Binding, u.handle.Item = u.binding, u.item
		u.handle.Saved(u.planned, u.after)
	}
	for key, o := range d.observed {
		d.instance.Observations.Put(key, o)
	}
}

// planner holds the state of one call of Diff.Draft.
type planner struct {
	*Diff
	draft  Draft
	budget fault.Budget
	parser document.Parser
	stored storedData
	// unbound holds the new lazy fields met so far, and path the items that lead to the present one.
	unbound map[*field.Handle]bool
	path    []uintptr
	// listing is set during listKeys.
	listing bool
	// clash is the error about a field in LiveKeys, or nil.
	clash error
}

// slot is a document in the caller's object, and where it goes.
type slot struct {
	value reflect.Value
	base  *snapshot.Doc
	field string
	i     int64
	// source is nil unless the item has moved to another position.
	source *source
	// dropped is the members that the document is to lose, or nil.
	dropped *model.Dropped
	// room, if set, is the document to fill for a new item. It has a zero Value.
	room *snapshot.Doc
}

// Draft works out the ops that store the change. It leaves the caller's data as it is.
func (diff *Diff) Draft() (*Draft, error) {
	p := &planner{Diff: diff, draft: Draft{Next: diff.Next, instance: diff.Instance}}
	p.stored = storedData{diff: diff, draft: &p.draft}
	if err := diff.Doc.Shape.CheckDepth(diff.Value, fault.MaxDepth); err != nil {
		return nil, err
	}
	if diff.Doc.IsVariant && diff.Value.IsNil() {
		return nil, model.ErrNilItem
	}
	if diff.ListKeys && diff.Base != nil {
		p.listKeys()
	}
	top := slot{value: diff.Value, base: diff.Base, dropped: diff.Dropped}
	if diff.Hash != "" {
		top.field, top.i, top.dropped = diff.Base.Field, diff.Base.I, p.droppedAt(diff.Hash)
		p.stored.assume(backend.HEquals, diff.Hash, top.field, diff.Base.Stored)
	}
	doc, err := p.doc(diff.Doc, top, &field.Binder{Instance: diff.Instance, Hash: diff.Hash})
	if err = cmp.Or(err, p.clash); err != nil {
		return nil, err
	}
	p.draft.Doc = doc
	switch {
	case diff.Base != nil && doc.Stored == diff.Base.Stored:
	case diff.Hash != "":
		p.write(backend.HSet, diff.Hash, doc.Field, doc.Stored)
	default:
		p.write(backend.Set, diff.Instance.RootKey, doc.Stored)
	}
	return &p.draft, nil
}

func (p *planner) write(kind backend.Kind, key string, args ...string) {
	p.draft.Ops = append(p.draft.Ops, layout.Op(kind, key, args...))
}

// observe notes what the object will know of a field once the draft is stored. nil is nothing.
func (p *planner) observe(key string, o *field.Observation) {
	if o != nil || p.Instance.Observations.Get(key) != nil {
		put(&p.draft.observed, key, o)
	}
}

func (p *planner) docKey(s slot, binder *field.Binder) string {
	return field.DocKey(p.Instance.RootKey, binder.Hash, s.field)
}

// doc plans all that is beneath a document, and returns the document as it will be. Storing that is up to the caller.
func (p *planner) doc(d *model.Doc, s slot, binder *field.Binder) (*snapshot.Doc, error) {
	before := len(p.draft.Ops)
	var adoption *snapshot.Adoption
	if s.base != nil && s.base.Adoption != nil {
		adoption = s.base.Adoption
		p.adopt(adoption)
	}
	adopted := len(p.draft.Ops)
	lists, sameLists, err := p.places(d, s, binder)
	if err != nil {
		return nil, err
	}
	p.bindRefs(d, s.value)
	at := document.Location{Root: p.Instance.RootKey, Hash: binder.Hash, Field: s.field, I: s.i}
	fresh, err := p.encode(d, &s, at)
	changed := fresh.JSON != "" || len(p.draft.Ops) > adopted
	if err == nil && changed && p.Touch != nil && len(p.path) == 0 && len(p.draft.Missing) == 0 {
		p.Touch()
		fresh, err = p.encode(d, &s, at)
	}
	if err != nil {
		return nil, err
	}
	// A marker that is only missing is not worth a write of its own.
	rewrite := fresh.JSON != "" || s.i != s.base.I || adoption != nil && (changed || adoption.Inline)
	if !rewrite {
		if adoption != nil {
			p.draft.Ops = p.draft.Ops[:before]
		}
		if sameLists {
			return s.base, nil
		}
		return s.base.With(lists), nil
	}
	if adoption != nil {
		p.draft.Streams.Added = append(p.draft.Streams.Added, adoption.Streams...)
	}
	if fresh.JSON == "" {
		fresh = encoded{at.Wrap(s.base.JSON), s.base.Value}
	} else if s.base != nil && (!d.Direct || strings.Count(s.base.JSON, layout.MarkerSign) > len(d.Static)) {
		p.sweepVanished(d, at.Key(), s.base, fresh.JSON)
	}
	doc := s.room
	if doc == nil {
		doc = new(snapshot.Doc)
	}
	doc.Field, doc.I, doc.JSON, doc.Stored, doc.Value, doc.Lists = s.field, s.i, fresh.JSON, fresh.Stored, fresh.value, lists
	if p.Decode && s.room == nil {
		// The caller's id may be a small part of a long text, which a cache must not keep alive.
		doc.Field = strings.Clone(s.field)
	}
	if binder.Hash != "" {
		p.draft.Next = max(p.draft.Next, s.i+1)
		return doc, p.budget.Spend(2, len(s.field)+len(doc.Stored))
	}
	return doc, p.budget.Spend(0, len(doc.Stored))
}

func (p *planner) adopt(a *snapshot.Adoption) {
	if p.stored.inline == nil {
		p.stored.inline = map[string]backend.Reply{}
	}
	a.Contents(p.stored.inline)
	p.draft.Ops = append(p.draft.Ops, a.Ops...)
	p.draft.Next = max(p.draft.Next, a.Next)
}

// places plans the detached fields of a document. It returns the eager lists, and whether they are the base's.
func (p *planner) places(d *model.Doc, s slot, binder *field.Binder) (lists []*snapshot.List, same bool, err error) {
	if d.Struct == nil {
		return nil, true, nil
	}
	same = true
	err = d.Places(s.value, func(place model.Place, v reflect.Value) error {
		if p.ClearNewPlaces {
			p.clearIfNew(d, place, p.docKey(s, binder)+place.Rel, s.base)
		}
		if place.Kind.IsStream() || p.LiveKeys != nil {
			p.noteIfNew(d, place, p.docKey(s, binder)+place.Rel, s.base)
		}
		if place.Kind.Lazy() {
			return p.lazy(d, place, field.HandleOf(v), s, binder)
		}
		key := p.docKey(s, binder) + place.Rel
		known := s.base.List(place.Rel)
		list, err := p.list(place, key, v, known, s.source.list(place.Rel), isNew(d, place, key, s.base))
		lists, same = append(lists, list), same && list == known
		return fault.At(key, place.Label, err)
	})
	return lists, same, err
}

func (p *planner) bindRefs(d *model.Doc, v reflect.Value) {
	if d.Refs == nil {
		return
	}
	d.Refs.Each(v, func(atom reflect.Value, _ []shape.Step, store func()) {
		if ref := field.ReferenceOf(atom); ref.Repository == nil {
			ref.Repository = p.Instance.Repository
			store()
		}
	})
}

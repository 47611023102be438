// Package graph is the decomposer: it turns an object into the ops that store it, and replies into a snapshot of
// it. It does no I/O, and has no clock and no randomness.
//
// It serves package automap alone. Its functions take internal types, so no other program can call them.
package graph

import (
	"errors"
	"reflect"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/snapshot"
)

// Reading gets one snapshot of an object, or of one list in it, in one plan for each level of nesting.
// Set the first group of fields, then call Next and Take in turn until Next gives nothing.
//
// Each plan also reads the rev. If that has moved, the next plan reads every key known so far, so only a writer
// that keeps adding nested lists can delay the end.
type Reading struct {
	// ID and Key are the root's.
	ID, Key   string
	Selection model.Selection
	// Root, if set, reads the whole object. Cached may then hold a snapshot, to be used if its rev is current.
	Root   *model.Doc
	Cached *snapshot.Object
	// Otherwise the hash of items at ListKey is read: all of it, or the items in Only.
	Place   model.Place
	ListKey string
	Only    []string
	// ShortMeta asks to read only the fields of the meta hash that every object has. NeedsEntries says that Object must have its
	// index entries all the same, which takes another plan unless the hash lists them.
	ShortMeta, NeedsEntries bool

	// Object is the result for a Root. A list is in Lazy, with the lazy fields that were selected.
	Object *snapshot.Object
	Lazy   snapshot.Lazy
	// Meta is the meta hash, unless Cached was used.
	Meta layout.Meta
	// Restarts counts how often the rev has moved.
	Restarts int

	// begun is set by the first Next, and opened once the root and the meta hash have been read. restarted says that
	// the rev has moved, so that the next plan is to read every key known so far.
	begun, opened, restarted bool
	// smallPlans says that the server has refused a plan for its size, so that each reads at most smallPlanLists lists.
	smallPlans bool
	// guesses are the keys that the model predicts. They are read with the first plan, before the markers are known.
	guesses []keyRead
	// lists are the hashes of items that are still to be parsed. values are the other fields. Those change without
	// the rev, so they count only if they were read in the last plan.
	lists, values []keyRead
	parsed, asked []keyRead
	replies       map[string]backend.Reply
	inline        map[string]backend.Reply
	parser        document.Parser
}

// keyRead is a field whose key is to be read.
type keyRead struct {
	model.Place
	key   string
	sel   model.Selection
	owner *snapshot.Doc
	depth int
}

// Next returns the ops of the next plan, or nil when the reading is complete.
func (r *Reading) Next() []backend.Op {
	if !r.begun {
		r.begin()
	}
	if r.opened && len(r.lists) == 0 && r.takeValues() {
		return nil
	}
	// Each plan starts with the meta hash and the root: their content until the reading is open, and then a check.
	meta, root := layout.Op(backend.HMGet, layout.MetaKey(r.Key), layout.Rev), layout.Op(backend.Type, r.Key)
	if !r.opened && r.ShortMeta {
		meta = layout.ReadMetaFields(r.Key)
	} else if !r.opened {
		meta = layout.Op(backend.HGetAll, meta.Key)
	}
	if !r.opened && r.Root != nil {
		root.Kind = backend.Get
	}
	r.asked = slices.Concat(r.guesses, r.lists, r.values)
	if !r.restarted && slices.ContainsFunc(r.asked, func(k keyRead) bool { return k.Kind.HasItems() && r.leadsOn(k) }) {
		r.asked = slices.DeleteFunc(r.asked, func(k keyRead) bool { return !k.Kind.HasItems() })
	}
	if r.smallPlans && len(r.lists) > 0 {
		r.asked = r.lists[:min(len(r.lists), smallPlanLists)]
	}
	// There is room for the check of the deadline, which the caller adds.
	ops := append(make([]backend.Op, 0, 3+len(r.asked)), meta, root)
	for _, k := range r.asked {
		if k.key == r.ListKey && r.Only != nil {
			ops = append(ops, layout.Op(backend.HMGet, k.key, r.Only...))
		} else {
			ops = append(ops, k.Kind.ReadAll(k.key))
		}
	}
	return ops
}

// smallPlanLists keeps a plan, with its checks, below the 3,999 arguments that some servers take in a request.
const smallPlanLists = 1000

func (r *Reading) begin() {
	r.begun = true
	switch {
	case r.Cached != nil:
		r.opened, r.Object, r.Lazy.Rev = true, r.Cached, r.Cached.Rev
		r.discover(r.Root, r.Key, r.Cached.Root, r.Selection, 0)
	case r.Root != nil:
		r.guess(r.Root, r.Key, r.Selection)
	default:
		for _, id := range r.Only {
			r.guess(r.Place.Item, layout.Child(r.ListKey, id), r.Selection)
		}
		r.lists = []keyRead{r.start()}
	}
}

func (r *Reading) start() keyRead { return keyRead{Place: r.Place, key: r.ListKey, sel: r.Selection} }

// selected reports whether a place is to be read.
func selected(place model.Place, sel model.Selection) bool {
	return !place.Kind.Lazy() || sel.At(place) != nil
}

func hasSelected(d *model.Doc, sel model.Selection) bool {
	return slices.ContainsFunc(d.Static, func(place model.Place) bool { return selected(place, sel) })
}

// leadsOn reports whether parsing a list can turn up keys that are not known yet.
func (r *Reading) leadsOn(k keyRead) bool {
	return (k.key != r.ListKey || r.Only == nil) && hasSelected(k.Item, k.sel)
}

// guess notes the selected keys that the model predicts beneath the document at key.
func (r *Reading) guess(d *model.Doc, key string, sel model.Selection) {
	for _, place := range d.Static {
		if selected(place, sel) {
			r.guesses = append(r.guesses, keyRead{Place: place, key: key + place.Rel, sel: sel.At(place)})
		}
	}
}

// Take accepts the outcome of the plan from Next.
func (r *Reading) Take(replies []backend.Reply, err error) error {
	if _, wrongType := errors.AsType[*backend.TypeError](err); wrongType && len(r.guesses) > 0 {
		// The markers will tell whether the key is damaged, or the field has changed its type.
		r.guesses = nil
		return nil
	}
	if errors.Is(err, backend.ErrTooLarge) && !r.smallPlans {
		r.smallPlans, r.guesses = true, nil
		return nil
	}
	if err != nil {
		return err
	}
	meta, root, fields := replies[0], replies[1][0], replies[2:]
	if !root.Present || root.Text == string(backend.TypeNone) && (r.opened || r.Root == nil) {
		return fault.ErrNotFound
	}
	if r.opened && meta[0].Text != r.Lazy.Rev {
		r.restart()
		return nil
	}
	if !r.opened {
		r.Meta = r.parseMeta(meta)
		if r.ShortMeta && r.NeedsEntries && !r.Meta.ListsEntries() {
			r.ShortMeta = false
			return nil
		}
	}
	if r.replies == nil {
		r.replies = make(map[string]backend.Reply, len(r.asked))
	}
	for _, k := range r.parsed {
		if !k.Kind.HasItems() {
			delete(r.replies, k.key)
		}
	}
	for i, k := range r.asked {
		r.replies[k.key] = fields[i]
		if !k.Kind.HasItems() {
			r.parsed = append(r.parsed, k)
		}
	}
	if !r.opened {
		if err := r.open(root.Text); err != nil {
			return err
		}
	}
	return r.parseLists()
}

// restart begins again after the rev has moved. The keys known so far become guesses, so one plan may be enough.
func (r *Reading) restart() {
	known := map[string]bool{r.ListKey: true}
	guesses := slices.DeleteFunc(slices.Concat(r.parsed, r.lists, r.values), func(k keyRead) bool {
		defer func() { known[k.key] = true }()
		return known[k.key]
	})
	*r = Reading{
		ID: r.ID, Key: r.Key, Selection: r.Selection, Root: r.Root, Place: r.Place, ListKey: r.ListKey, Only: r.Only,
		ShortMeta: r.ShortMeta, NeedsEntries: r.NeedsEntries, begun: r.Cached == nil, restarted: r.Cached == nil, smallPlans: r.smallPlans,
		Restarts: r.Restarts + 1,
	}
	if r.begun {
		if !r.smallPlans {
			r.guesses = guesses
		}
		if r.Root == nil {
			r.lists = []keyRead{r.start()}
		}
	}
}

func (r *Reading) parseMeta(reply backend.Reply) layout.Meta {
	if r.ShortMeta {
		return layout.ParseMetaFields(reply)
	}
	return layout.ParseMeta(reply)
}

// open takes the first plan's reply for the root.
func (r *Reading) open(root string) error {
	r.opened, r.restarted, r.guesses = true, false, nil
	r.Lazy.Rev = r.Meta.Rev
	if r.Root == nil {
		return nil
	}
	doc, err := r.parser.Root(r.Root, r.ID, r.Key, root)
	if err != nil {
		return err
	}
	r.Object = &snapshot.Object{ID: r.ID, Key: r.Key, Meta: r.Meta, Root: doc}
	r.discover(r.Root, r.Key, doc, r.Selection, 0)
	return nil
}

func (r *Reading) reply(key string) (backend.Reply, bool) {
	if reply, ok := r.inline[key]; ok {
		return reply, true
	}
	reply, ok := r.replies[key]
	return reply, ok
}

// parseLists parses each list that has been read, and then those that it leads to.
func (r *Reading) parseLists() error {
	var waiting []keyRead
	for i := 0; i < len(r.lists); i++ {
		k := r.lists[i]
		reply, ok := r.reply(k.key)
		if !ok {
			waiting = append(waiting, k)
			continue
		}
		if k.key == r.ListKey && r.Only != nil {
			reply = layout.Pairs(r.Only, reply)
		}
		if k.depth >= fault.MaxDepth && len(reply) > 0 {
			return fault.At(k.key, k.Label, fault.New(fault.ErrCorrupt, "lists are nested more than %d levels deep", fault.MaxDepth))
		}
		list, err := r.parser.List(k.Place, k.key, reply)
		if err != nil {
			return err
		}
		if !k.Kind.Lazy() && k.owner != nil {
			k.owner.Lists = append(k.owner.Lists, list)
		} else {
			put(&r.Lazy.Lists, k.key, list)
		}
		r.parsed = append(r.parsed, k)
		r.discoverItems(k, list)
	}
	r.lists = waiting
	return nil
}

func (r *Reading) discoverItems(k keyRead, list *snapshot.List) {
	if hasSelected(k.Item, k.sel) {
		for _, doc := range list.Docs {
			r.discover(k.Item, layout.Child(k.key, doc.Field), doc, k.sel, k.depth+1)
		}
	}
}

// discover notes the keys to read beneath a document.
func (r *Reading) discover(d *model.Doc, key string, doc *snapshot.Doc, sel model.Selection, depth int) {
	if doc.Adoption != nil {
		if r.inline == nil {
			r.inline = map[string]backend.Reply{}
		}
		doc.Adoption.Contents(r.inline)
	}
	_ = d.Places(doc.Value, func(place model.Place, _ reflect.Value) error {
		if !selected(place, sel) {
			return nil
		}
		k := keyRead{place, key + place.Rel, sel.At(place), doc, depth}
		if cached := doc.List(place.Rel); cached != nil {
			r.discoverItems(k, cached)
		} else if place.Kind.HasItems() {
			r.lists = append(r.lists, k)
		} else {
			r.values = append(r.values, k)
		}
		return nil
	})
}

// takeValues reports whether the last plan read all the values, and puts them in the result.
func (r *Reading) takeValues() bool {
	for _, k := range r.values {
		reply, ok := r.reply(k.key)
		if !ok {
			return false
		}
		put(&r.Lazy.Replies, k.key, reply)
	}
	return true
}

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

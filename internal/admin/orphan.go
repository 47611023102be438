package admin

import (
	"slices"
	"strings"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
)

// probe follows the markers from a root towards one key.
type probe struct {
	ownedKey
	// at is the key of the next document on the way. It is the root, or else the item with that id in the hash.
	at, id string
	hash   layout.Place
	// guards say that the documents so far are as they were read.
	guards []backend.Op
}

func newProbe(key, root string) *probe { return &probe{ownedKey: ownedKey{key, root}, at: root} }

// source is a document, as a probe needs it. Many probes share one.
type source struct {
	stored backend.Value
	doc    string
	places []layout.Place
	sound  bool
}

// trace finds the orphans among keys, in one round trip for each level of nesting.
func (k *checker) trace(probes []*probe) error {
	for len(probes) > 0 {
		sources, err := k.sources(probes)
		if err != nil {
			return err
		}
		var unfinished []*probe
		for _, p := range probes {
			more, err := k.advance(p, sources[p.at])
			if err != nil {
				return err
			}
			if more {
				unfinished = append(unfinished, p)
			}
		}
		probes = unfinished
	}
	return nil
}

// sources reads the next document of each probe.
func (k *checker) sources(probes []*probe) (map[string]*source, error) {
	sources := map[string]*source{}
	var readers []*probe
	var plans [][]backend.Op
	for _, p := range probes {
		if sources[p.at] != nil {
			continue
		}
		read := op(backend.Get, p.root)
		if p.hash.Key != "" {
			read = op(backend.HMGet, p.hash.Key, p.id)
		}
		sources[p.at], readers, plans = &source{}, append(readers, p), append(plans, []backend.Op{read})
	}
	results, err := k.readEach(k.ctx, plans)
	for i, result := range results {
		if result.Err != nil {
			continue
		}
		p := readers[i]
		s := sources[p.at]
		switch s.stored = result.Replies[0][0]; {
		case !s.stored.Present:
			s.sound = true
		case p.hash.Key == "":
			s.doc, s.sound = s.stored.Text, checkStoredRoot(p.root, s.stored.Text) == nil
		default:
			item, err := parseStoredElement(p.hash, layout.Element{Name: p.id, Value: s.stored.Text})
			s.doc, s.sound = item.Value, err == nil
		}
		s.places = layout.Markers(p.at, s.doc)
	}
	return sources, err
}

// advance takes a probe past one document, and reports whether it needs another.
func (k *checker) advance(p *probe, s *source) (bool, error) {
	switch {
	case !s.sound:
		return false, nil
	case !s.stored.Present && p.hash.Key == "":
		o, err := k.occupant(k.ctx, p.root)
		if err != nil || o.exists || o.meta.Deleted != "" {
			return false, err
		}
		p.guards = o.abandoned(p.root)
		return false, k.unreachable(p, rootGone)
	case !s.stored.Present:
		p.guards = append(p.guards, op(backend.HAbsent, p.hash.Key, p.id))
		return false, k.unreachable(p, "its item is gone")
	case p.hash.Key == "":
		p.guards = append(p.guards, op(backend.Equals, p.root, s.stored.Text))
	default:
		p.guards = append(p.guards, op(backend.HEquals, p.hash.Key, p.id, s.stored.Text))
	}
	i := slices.IndexFunc(s.places, func(place layout.Place) bool { return place.Key == p.key || isBeneath(p.key, place.Key) })
	if i < 0 && marksElsewhere(p.at, s.doc, p.key) {
		return false, k.report(damaged(p.key, "the field's marker names another key"))
	}
	if i >= 0 {
		place := s.places[i]
		if place.Key == p.key || place.Kind == 0 {
			return false, nil
		}
		if segment, _, deeper := strings.Cut(p.key[len(place.Key)+1:], ":"); deeper && place.Kind.HasItems() {
			p.id, _ = layout.Unescape(segment)
			p.hash, p.at = place, layout.Child(place.Key, p.id)
			return true, nil
		}
	}
	return false, k.unreachable(p, "no marker leads to it")
}

// unreachable deals with a key that no marker leads to.
func (k *checker) unreachable(p *probe, detail string) error {
	foreign, err := k.isForeign(p.ownedKey)
	switch {
	case err != nil:
		return err
	case foreign:
		return k.foreign(p.key)
	}
	return k.collect(p.key, p.guards, detail)
}

// isForeign reports whether a key may be part of an object whose root only looks like a key beneath one of ours.
// The collection "app" sees that in the objects of "building" with the prefix "app:", and "building" in an object
// that the JavaScript library stored under the id "a:b".
func (k *checker) isForeign(o ownedKey) (bool, error) {
	plans := [][]backend.Op{{op(backend.Type, layout.MetaKey(o.root))}}
	for key := o.key; key != o.root; key = key[:strings.LastIndexByte(key, ':')] {
		plans = append(plans, []backend.Op{op(backend.Type, layout.MetaKey(key))}, []backend.Op{op(backend.Get, key)})
	}
	results, err := k.readEach(k.ctx, plans)
	if err != nil {
		return false, err
	}
	hasMeta := func(r backend.ReadResult) bool { return typeIn(r.Replies[0]) != backend.TypeNone }
	for i := 1; i < len(results); i += 2 {
		if hasMeta(results[i]) {
			return true, nil
		}
		if results[i+1].Err != nil {
			continue
		}
		// A Value can hold a JSON object too, but has no markers, nothing beneath it, and an owner with a meta hash.
		key, doc := plans[i+1][0].Key, results[i+1].Replies[0][0].Text
		if checkRoot(key, doc) == nil && (key != o.key || !hasMeta(results[0]) || strings.Contains(doc, layout.MarkerSign)) {
			return true, nil
		}
	}
	return false, nil
}

package admin

import (
	"slices"
	"strings"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/session"
)

// probe follows the markers from a root towards one key.
type probe struct {
	ownedKey
	// at is the key of the next document on the way. It is the root, or else the item with that id in the hash.
	at, id string
	hash   layout.Place
	// guards say that the documents so far are as they were read.
	guards []backend.Op
	// field, if it has a Name, is what the meta hash says of a stream at the key. The probe is then about that field.
	field layout.Element
}

func (p *probe) isOfField() bool { return p.field.Name != "" }

func newProbe(key, root string) *probe { return &probe{ownedKey: ownedKey{key, root}, at: root} }

// source is a document, as a probe needs it. Many probes share one.
type source struct {
	stored session.Reply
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
	for _, p := range probes {
		if sources[p.at] == nil {
			sources[p.at] = &source{}
			readers = append(readers, p)
		}
	}
	// A document in a key of the wrong type gets no reply, and so stays unsound.
	_, err := k.session.AskEach(len(readers), func(i int) []session.Query {
		p := readers[i]
		read := layout.Op(backend.Get, p.root)
		if p.hash.Key != "" {
			read = layout.Op(backend.HMGet, p.hash.Key, p.id)
		}
		return []session.Query{{Op: read, Take: func(stored session.Reply) { sources[p.at] = p.parse(stored) }}}
	})
	return sources, err
}

// parse checks the probe's next document.
func (p *probe) parse(stored session.Reply) *source {
	s := &source{stored: stored}
	switch {
	case !stored.Present():
		s.sound = true
	case p.hash.Key == "":
		s.doc, s.sound = stored.Text(), checkStoredRoot(p.root, stored.Text()) == nil
	default:
		item, err := parseStoredElement(p.hash, layout.Element{Name: p.id, Value: stored.Text()})
		s.doc, s.sound = item.Value, err == nil
	}
	s.places = layout.Markers(p.at, s.doc)
	return s
}

// advance takes a probe past one document, and reports whether it needs another.
func (k *checker) advance(p *probe, s *source) (bool, error) {
	switch {
	case !s.sound, p.isOfField() && !s.stored.Present() && p.hash.Key == "":
		// A meta hash without a root is judged as a whole.
		return false, nil
	case !s.stored.Present() && p.hash.Key == "":
		h, err := readOccupant(k.session, p.root)
		if err != nil || h.Exists() || h.Meta.Deleted != "" {
			return false, err
		}
		p.guards = abandoned(h)
		return false, k.unreachable(p, rootGone)
	case !s.stored.Present():
		p.guards = append(p.guards, layout.Op(backend.HAbsent, p.hash.Key, p.id))
		return false, k.unreachable(p, "its item is gone")
	case p.hash.Key == "":
		p.guards = append(p.guards, layout.Op(backend.Equals, p.root, s.stored.Text()))
	default:
		p.guards = append(p.guards, layout.Op(backend.HEquals, p.hash.Key, p.id, s.stored.Text()))
	}
	i := slices.IndexFunc(s.places, func(place layout.Place) bool { return place.Key == p.key || isBeneath(p.key, place.Key) })
	if i < 0 && marksElsewhere(p.at, s.doc, p.key) {
		if p.isOfField() {
			return false, nil
		}
		return false, k.report(damaged(p.key, "the field's marker names another key"))
	}
	if i >= 0 {
		place := s.places[i]
		if place.Kind == 0 || place.Key == p.key && (!p.isOfField() || place.Kind.IsStream()) {
			return false, nil
		}
		if segment, _, deeper := strings.Cut(strings.TrimPrefix(p.key[len(place.Key):], ":"), ":"); deeper && place.Kind.HasItems() {
			p.id, _ = layout.Unescape(segment)
			p.hash, p.at = place, layout.Child(place.Key, p.id)
			return true, nil
		}
	}
	return false, k.unreachable(p, "no marker leads to it")
}

// unreachable deals with a key that no marker leads to.
func (k *checker) unreachable(p *probe, detail string) error {
	if p.isOfField() {
		return k.collectField(p)
	}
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
	// Each key from this one up to the root might be the root of another object.
	type candidate struct {
		key            string
		metaType, text session.Reply
	}
	var candidates []*candidate
	var ownMetaType session.Reply
	queries := []session.Query{ownMetaType.To(layout.Op(backend.Type, layout.MetaKey(o.root)))}
	for key := o.key; key != o.root; key = key[:strings.LastIndexByte(key, ':')] {
		c := &candidate{key: key}
		candidates = append(candidates, c)
		queries = append(queries, c.metaType.To(layout.Op(backend.Type, layout.MetaKey(key))), c.text.To(layout.Op(backend.Get, key)))
	}
	if _, err := k.session.AskEach(len(queries), func(i int) []session.Query { return queries[i : i+1] }); err != nil {
		return false, err
	}
	return slices.ContainsFunc(candidates, func(c *candidate) bool {
		// A Value can hold a JSON object too, but has no markers, nothing beneath it, and an owner with a meta hash.
		mayBeValue := c.key == o.key && ownMetaType.Exists() && !strings.Contains(c.text.Text(), layout.MarkerSign)
		return c.metaType.Exists() || checkRoot(c.key, c.text.Text()) == nil && !mayBeValue
	}), nil
}

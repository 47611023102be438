package graph

import (
	"slices"
	"strconv"
	"strings"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/snapshot"
)

// assumedItems is the size up to which the server may look through a hash for markers, in place of a read.
const assumedItems = "10000"

// listKeys sets Keys and Unread.
func (p *planner) listKeys() {
	root := p.Instance.RootKey
	p.listing = true
	p.walk(document.Beneath(p.Doc, root, p.Base.Stored), root, p.Base, func(place layout.Place) { p.draft.Keys = append(p.draft.Keys, place.Key) })
	p.listing = false
}

// AssumeKeysComplete adds the assumption that the Unread hashes are short, and have no keys beneath them. It reports
// false, and adds nothing, if they are too many for that to be likely.
func (d *Draft) AssumeKeysComplete() bool {
	if len(d.Unread) > layout.ShortLook {
		return false
	}
	for _, key := range d.Unread {
		d.Assumptions = append(d.Assumptions, layout.Op(backend.HAllLack, key, layout.MarkerSign, strconv.Itoa(layout.ShortLook/len(d.Unread))))
	}
	return true
}

// unlink removes a key whose owner is removed.
func (p *planner) unlink(place layout.Place) {
	key := place.Key
	p.write(backend.Unlink, key)
	p.checkNotLive(key, "removes the field's owner")
	if place.Kind.IsStream() {
		p.draft.Streams.Removed = append(p.draft.Streams.Removed, key)
	}
	switch observed := p.Instance.Observations.Get(key); {
	case observed.Seen() && !observed.Field.Kind.HasItems():
		p.draft.Removed = append(p.draft.Removed, observed)
	case p.Hash != "" && (observed != nil || p.Instance.Observations.Browsed(key)):
		p.draft.NeedsRev = true
	}
	p.observe(key, nil)
}

// checkNotLive makes the draft fail if the field at key has a live change. action is what the draft does to the field.
func (p *planner) checkNotLive(key string, action fault.Safe) {
	if p.LiveKeys[key] && p.clash == nil {
		p.clash = fault.At(key, "", fault.New(fault.ErrInvalid, "the Commit %s, so it cannot also have a live change of the field", action))
	}
}

// noteIfNew deals with a lazy field whose place the stored document lacks.
func (p *planner) noteIfNew(d *model.Doc, place model.Place, key string, base *snapshot.Doc) {
	if !isNew(d, place, key, base) {
		return
	}
	p.checkNotLive(key, "creates the field's owner")
	if place.Kind.IsStream() {
		p.draft.Streams.New = append(p.draft.Streams.New, key)
	}
}

// clearIfNew empties the key of a place that the stored document lacks. A create needs none of that for the places
// that each root has, since it is guarded by their keys being free.
func (p *planner) clearIfNew(d *model.Doc, place model.Place, key string, base *snapshot.Doc) {
	guarded := p.Base == nil && len(p.path) == 0 && d.Direct
	if !guarded && isNew(d, place, key, base) {
		p.write(backend.Unlink, key)
	}
}

// sweepVanished removes the keys of the places that a document had and text has not, as when a pointer to a
// struct with lists became nil.
func (p *planner) sweepVanished(d *model.Doc, key string, base *snapshot.Doc, text string) {
	marks := func(places []layout.Place, key string) bool {
		return slices.ContainsFunc(places, func(place layout.Place) bool { return place.Key == key })
	}
	had, has := layout.Markers(key, base.JSON), layout.Markers(key, text)
	p.walk(slices.DeleteFunc(document.Beneath(d, key, base.JSON), func(child document.Child) bool {
		return !marks(had, child.Key) || marks(has, child.Key)
	}), key, base, p.unlink)
}

func (p *planner) walkItem(d *model.Doc, hash string, doc *snapshot.Doc, visit func(layout.Place)) {
	if children := document.BeneathItem(d, hash, doc.Field, doc.Stored); children != nil {
		p.walk(children, layout.Child(hash, doc.Field), doc, visit)
	}
}

// walk visits the children of the document at key, and every key beneath them.
func (p *planner) walk(children []document.Child, key string, doc *snapshot.Doc, visit func(layout.Place)) {
	for _, child := range children {
		visit(child.Place)
		if !child.Kind.HasItems() {
			continue
		}
		switch known := doc.List(strings.TrimPrefix(child.Key, key)); {
		case known != nil && doc.Adoption == nil:
			p.stored.assumeList(child.Key, known)
			for _, item := range known.Docs {
				p.walkItem(child.Item, child.Key, item, visit)
			}
		case p.listing && !p.stored.isInline(child.Key):
			p.draft.Unread = append(p.draft.Unread, child.Key)
		case p.stored.mayAssume(child.Key):
			p.stored.assume(backend.HAllLack, child.Key, layout.MarkerSign, assumedItems)
		default:
			stored, _ := p.stored.askHash(child.Key)
			for pair := range slices.Chunk(stored, 2) {
				p.walkItem(child.Item, child.Key, &snapshot.Doc{Field: pair[0].Text, Stored: pair[1].Text}, visit)
			}
		}
	}
}

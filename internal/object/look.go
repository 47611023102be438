package object

import (
	"errors"
	"math"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/session"
)

// Listing is the keys beneath an object's root that are to get a new deadline.
type Listing struct {
	// Keys has each hash after the keys beneath it.
	Keys []string
	// Live holds those of them that a write may create without changing the rev.
	Live []string
	// Look and Found are as in layout.Meta. They are set if a finished look counts at the rev that was asked about.
	Look, Found string
}

// ListForDeadline lists the keys beneath an object's root without reading any item, as it is at h's rev or a later one.
// The server looks through the lists for markers. If that takes long, the result for the leaves is remembered in the meta
// hash, as layout/look.go describes, unless readOnly is set.
func (c *Collection) ListForDeadline(s *session.Session, h *Head, readOnly bool) (Listing, error) {
	if !c.Driver.Supports(backend.HScanQuoted) {
		keys, _, err := c.ListKeys(s, h, math.MaxInt)
		return Listing{Keys: keys, Live: keys}, err
	}
	if listing, ok, err := c.recall(s, h); ok {
		return listing, err
	}
	brief := &look{doc: c.Model.Doc, session: s, root: h.Key, short: true}
	if err := brief.through(h.Root); !errors.Is(err, errLong) {
		return brief.Listing, err
	}
	// A look may have been stored since h was read, since that keeps the rev.
	now := &Head{Key: h.Key}
	if err := AskDamaged(s.Read, now.AskRoot(), c.AskMeta(now)); err != nil {
		return Listing{}, err
	}
	listing, ok, err := c.recall(s, now)
	if !ok {
		listing, err = c.lookAndRemember(s, now, readOnly)
	}
	if now.Meta.Rev != h.Meta.Rev {
		listing.Look, listing.Found = "", ""
	}
	return listing, err
}

// Recalls reports whether ListForDeadline needs no look through the leaves of an object with that meta hash.
func (c *Collection) Recalls(root string, meta layout.Meta) bool {
	_, ok := meta.FoundKeys(root, c.Model.LeafTag)
	return ok
}

// recall is ListForDeadline from what the meta hash remembers. ok is false if that is nothing.
func (c *Collection) recall(s *session.Session, h *Head) (listing Listing, ok bool, err error) {
	found, ok := h.Meta.FoundKeys(h.Key, c.Model.LeafTag)
	if !ok {
		return Listing{}, false, nil
	}
	l := &look{doc: c.Model.Doc, session: s, root: h.Key, skipsLeaves: true}
	l.Listing = Listing{Keys: found, Live: slices.Clone(found), Look: h.Meta.Look, Found: h.Meta.Found}
	err = l.through(h.Root)
	return l.Listing, true, err
}

// lookAndRemember looks through all the lists. It first notes in the meta hash that it has begun, so that the writes which
// come meanwhile move the look along. Otherwise a long look beside a busy writer would never count.
//
// A failure to remember is no error, since it only costs the next call another look.
func (c *Collection) lookAndRemember(s *session.Session, h *Head, readOnly bool) (Listing, error) {
	meta, tag := h.Meta, c.Model.LeafTag
	set := func(guard backend.Op, fields ...string) bool {
		failed, err := s.Housekeep([]backend.Op{layout.Exists(h.Key), guard}, Inherit(s.Driver, h.Key), layout.Op(backend.HSet, layout.MetaKey(h.Key), fields...))
		return failed == nil && err == nil
	}
	remembers := !readOnly && meta.Rev != "" && c.Driver.Supports(backend.HFollow)
	if remembers && !meta.LookCounts(tag) {
		meta.Look, meta.Found = meta.Rev+tag, NewToken()
		remembers = set(meta.Unchanged(h.Key, layout.Rev), layout.Look, meta.Look, layout.Found, meta.Found)
	}
	l := &look{doc: c.Model.Doc, session: s, root: h.Key}
	if remembers {
		l.progress = c.Looks.resume(meta.Found)
		l.Keys, l.Live = slices.Clone(l.found), slices.Clone(l.found)
	}
	if err := l.through(h.Root); err != nil {
		if remembers {
			c.Looks.keep(meta.Found, l.progress)
		}
		return Listing{}, err
	}
	found, fits := layout.SpellFound(h.Key, l.found)
	// The token rules out a look that has been voided, and then begun again by someone else.
	if remembers && fits && set(layout.MetaIs(h.Key, layout.Found, meta.Found), layout.Found, found) {
		l.Look, l.Found = meta.Look, found
	}
	return l.Listing, nil
}

// KeepsLook reports whether a write with these ops is to move a look along to its new rev. It must not if it stores a
// marker in a leaf. Moving a look costs each write a little, so it is done only for a model with a LazyList, or an object
// that is known to have a look.
func (c *Collection) KeepsLook(root string, base layout.Meta, ops []backend.Op) bool {
	if c.Model == nil || !c.Model.LazyLists && base.Look == "" || !c.Driver.Supports(backend.HFollow) {
		return false
	}
	return !slices.ContainsFunc(ops, func(op backend.Op) bool {
		return op.Kind == backend.HSet && c.Model.ItemsAt(op.Key[len(root):]) == nil && slices.ContainsFunc(op.Args, layout.HasMarkerSign)
	})
}

// look is one walk through an object's lists, in which the server picks out the markers.
type look struct {
	Listing
	doc     *model.Doc
	session *session.Session
	root    string
	// skipsLeaves says that no leaf is looked into. short says that the look ends with errLong beyond layout.ShortLook.
	skipsLeaves, short bool
	// lists counts the lists so far, and longestLeaf is the most items in a leaf among them.
	lists, longestLeaf int
	// progress has those of Keys that only a look into a leaf finds. Its scans are nil unless the look can be resumed.
	progress
}

// lookSize is the number of items that one round trip of a look asks for, over all its lists. The server takes about 3 ms for them.
const lookSize = 1000

var errLong = errors.New("the lists are long")

func (l *look) through(root string) error {
	return l.walk(document.Beneath(l.doc, l.root, root), false)
}

// walk lists the children and all that is beneath them. inLeaf says that they were found in a leaf.
func (l *look) walk(children []document.Child, inLeaf bool) error {
	for batch := range slices.Chunk(children, scanWidth) {
		var scans []*Scan
		for _, child := range batch {
			sc, begun := l.scans[child.Key]
			if !begun {
				sc = l.newScan(child)
			}
			if child.Kind.HasItems() && (!scansLeaf(&sc) || !l.skipsLeaves) && !sc.Done {
				l.lists++
				scans = append(scans, new(sc))
			}
		}
		for ; len(scans) > 0; scans = slices.DeleteFunc(scans, func(sc *Scan) bool { return sc.Done }) {
			if err := l.advance(scans, inLeaf); err != nil {
				return err
			}
		}
		for _, child := range batch {
			l.Keys = append(l.Keys, child.Key)
			if !child.Kind.HasItems() {
				l.Live = append(l.Live, child.Key)
			}
			if inLeaf {
				l.found = append(l.found, child.Key)
			}
		}
	}
	return nil
}

// newScan returns the scan of a list. In a leaf, only the items with markers matter.
func (l *look) newScan(list document.Child) Scan {
	form := namesAndMarkers
	if l.doc.ItemsAt(list.Key[len(l.root):]) == nil {
		form = markersOnly
	}
	return Scan{Key: list.Key, Kind: list.Kind, form: form}
}

func scansLeaf(sc *Scan) bool { return sc.form == markersOnly }

// advance reads the next page of each scan in one round trip, and walks the keys that those lead to.
func (l *look) advance(scans []*Scan, inLeaf bool) error {
	var known, hidden []document.Child
	wrongTypes, err := l.session.AskEach(len(scans), func(i int) []session.Query {
		sc, beneath := scans[i], &known
		if scansLeaf(sc) || inLeaf {
			beneath = &hidden
		}
		queries := sc.Next(lookSize/len(scans), func(page backend.Reply) { *beneath = l.appendBeneath(*beneath, sc.Key, page) })
		// The length decides what is long, and not the number of pages, so that every driver stores the same.
		if l.short && scansLeaf(sc) && !sc.Begun() {
			measure := func(r session.Reply) { l.longestLeaf = max(l.longestLeaf, int(r.Int())) }
			queries = append(queries, session.Query{Op: layout.Op(backend.HLen, sc.Key), Take: measure})
		}
		return queries
	})
	if err != nil {
		return err
	}
	if l.short && l.lists*l.longestLeaf > layout.ShortLook {
		return errLong
	}
	// A key of the wrong type has nothing beneath it.
	for i, wrongType := range wrongTypes {
		if wrongType != nil {
			scans[i].Done = true
		}
	}
	if err := l.walk(known, false); err != nil {
		return err
	}
	if err := l.walk(hidden, true); err != nil {
		return err
	}
	for _, sc := range scans {
		if scansLeaf(sc) && l.scans != nil {
			l.scans[sc.Key] = *sc
		}
	}
	return nil
}

// appendBeneath appends the keys beneath the items in a page of a hash.
func (l *look) appendBeneath(children []document.Child, hash string, page backend.Reply) []document.Child {
	item := l.doc.ItemsAt(hash[len(l.root):])
	var quoted []string
	for i := 0; i+1 < len(page); i += 2 {
		id := page[i].Text
		quoted = append(quoted, page[i+1].Text)
		if i+2 >= len(page) || page[i+2].Text != id {
			children, quoted = append(children, document.BeneathQuoted(item, hash, id, quoted)...), quoted[:0]
		}
	}
	return children
}

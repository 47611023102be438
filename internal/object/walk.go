package object

import (
	"errors"
	"slices"
	"strings"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/session"
)

// Cursor reads one key beneath an object, a page at a time.
type Cursor struct {
	document.Child
	// Page holds the elements that were read last, in the form of a reply to Kind.ReadAll. A key that is not
	// Ordered may give an element twice. For an unknown kind, Page is not empty if the key exists.
	Page backend.Reply
	// Distinct, if set before the first page, leaves out the elements that a scan gives again, and keeps their names in
	// memory for that.
	Distinct bool
	// Done says that no page follows.
	Done bool
	// Err says why the key could not be read to its end: it has the wrong type, or ErrShifted.
	Err error

	// scan reads a key that is not Ordered, and given holds the names that it has given under Distinct.
	scan  Scan
	given map[string]bool
	// position is the number of elements read so far from an Ordered key, and length how many it had at first.
	position, length int

	// Root is the root key of the object. A stream needs it before the first page.
	Root string
	// Stream is final once a stream is Done.
	Stream StreamReading
}

// ErrShifted says that the elements of a key have moved between two pages, so that some would be missed.
var ErrShifted = errors.New("the elements have moved")

// next returns the queries for the next page, of about count elements.
func (c *Cursor) next(count int) []session.Query {
	switch {
	case c.Kind == 0:
		return []session.Query{{Op: layout.Op(backend.Type, c.Key), Take: func(r session.Reply) { c.takeOnly(r, r.Exists()) }}}
	case c.Kind.IsStream():
		return c.nextOfStream(count)
	case c.Kind.Single():
		return []session.Query{{Op: c.Kind.ReadAll(c.Key), Take: func(r session.Reply) { c.takeOnly(r, r.Present()) }}}
	case !c.Kind.Ordered():
		c.scan.Key, c.scan.Kind = c.Key, c.Kind
		return c.scan.Next(count, c.takeScan)
	case c.position == 0:
		length := func(r session.Reply) {
			c.length = int(r.Int())
			c.Done = c.position >= c.length
		}
		return []session.Query{{Op: c.Kind.ReadRange(c.Key, 0, count), Take: c.takeRange}, {Op: c.Kind.Length(c.Key), Take: length}}
	}
	// A later range overlaps the one before by an element, which shows whether the positions have shifted.
	return []session.Query{{Op: c.Kind.ReadRange(c.Key, c.position-1, min(count, c.length-c.position)+1), Take: c.takeRange}}
}

func (c *Cursor) takeOnly(r session.Reply, exists bool) {
	c.Done = true
	if exists {
		c.Page = r.Values
	}
}

func (c *Cursor) takeScan(page backend.Reply) {
	c.Page, c.Done = page, c.scan.Done
	if !c.Distinct || c.Done && c.given == nil {
		return
	}
	if c.given == nil {
		c.given = map[string]bool{}
	}
	c.Page = nil
	for element := range slices.Chunk(page, c.Kind.Stride()) {
		if name := element[0].Text; !c.given[name] {
			// The name may share its memory with the whole page.
			c.given[strings.Clone(name)] = true
			c.Page = append(c.Page, element...)
		}
	}
}

// Restarted reports whether the pages that follow give the key from its start again.
func (c *Cursor) Restarted() bool { return c.scan.Restarted || c.Stream.restarted }

func (c *Cursor) takeRange(r session.Reply) {
	page, stride := r.Values, c.Kind.Stride()
	if c.position > 0 {
		if len(page) <= stride || page[0] != c.Page[len(c.Page)-stride] {
			c.fail(ErrShifted)
			return
		}
		page = page[stride:]
	}
	c.Page = page
	c.position += len(page) / stride
	c.Done = c.position >= c.length
}

func (c *Cursor) fail(err error) { c.Page, c.Done, c.Err = nil, true, err }

// Advance reads the next page of each cursor, in one round trip.
func Advance(s *session.Session, count int, cursors ...*Cursor) error {
	wrongTypes, err := s.AskEach(len(cursors), func(i int) []session.Query { return cursors[i].next(count) })
	for i, wrongType := range wrongTypes {
		if wrongType != nil {
			cursors[i].fail(wrongType)
		}
	}
	return err
}

// Walker goes through keys and all that is beneath them, depth first.
type Walker struct {
	// Width is the number of keys that Read gets at a time.
	Width int
	// Read pages through some keys with Advance. For each page of items, it gives descend the keys beneath them.
	Read func(cursors []*Cursor, descend func([]document.Child) error) error
}

// Walk starts at the given keys.
func (w Walker) Walk(children []document.Child) error {
	for batch := range slices.Chunk(children, w.Width) {
		if err := w.Read(Cursors(batch), w.Walk); err != nil {
			return err
		}
	}
	return nil
}

// Cursors returns a cursor at the start of each key.
func Cursors(children []document.Child) []*Cursor {
	cursors := make([]*Cursor, len(children))
	for i, child := range children {
		cursors[i] = &Cursor{Child: child}
	}
	return cursors
}

const (
	// scanWidth is the number of hashes that eachKey scans in one round trip, and scanSize the items that it asks for
	// over all of them.
	scanWidth = 200
	scanSize  = 2000
)

// repeats says whether a walk may give something twice, as it does when a scan starts afresh.
type repeats bool

const (
	mayRepeat repeats = true
	// noRepeats takes memory for each element of a key that is longer than a page.
	noRepeats repeats = false
)

// eachKey gives visit the keys beneath a root document, and the number of items that were scanned since the last
// visit. A hash comes after all that is beneath it, so that removing the keys in this order strands none.
func (c *Collection) eachKey(s *session.Session, key, root string, r repeats, visit func(keys []string, scanned int) error) error {
	var doc *model.Doc
	if c.Model != nil {
		doc = c.Model.Doc
	}
	read := func(cursors []*Cursor, descend func([]document.Child) error) error {
		keys := make([]string, len(cursors))
		for i, cursor := range cursors {
			keys[i], cursor.Distinct = cursor.Key, r == noRepeats
		}
		// Only a hash of items has keys beneath it. One of the wrong type has none, and goes like any other key.
		finished := func(c *Cursor) bool { return c.Done || !c.Kind.HasItems() }
		for cursors = slices.DeleteFunc(cursors, finished); len(cursors) > 0; cursors = slices.DeleteFunc(cursors, finished) {
			if err := Advance(s, scanSize/len(cursors), cursors...); err != nil {
				return err
			}
			beneath, scanned := beneathPages(cursors)
			if err := visit(nil, scanned); err != nil {
				return err
			}
			if err := descend(beneath); err != nil {
				return err
			}
		}
		return visit(keys, 0)
	}
	return Walker{scanWidth, read}.Walk(document.Beneath(doc, key, root))
}

// beneathPages returns the keys beneath the items that the cursors have just read, and the number of those items.
func beneathPages(cursors []*Cursor) (beneath []document.Child, items int) {
	for _, c := range cursors {
		for i := range len(c.Page) / 2 {
			item := c.Kind.ElementAt(c.Page, i)
			beneath = append(beneath, document.BeneathItem(c.Item, c.Key, item.Name, item.Value)...)
			items++
		}
	}
	return beneath, items
}

var errStop = errors.New("the walk was stopped")

// ListKeys lists the keys beneath an object's root. It gives up, and says tooMany, once those and the items in them
// are more than limit.
func (c *Collection) ListKeys(s *session.Session, h *Head, limit int) (all []string, tooMany bool, err error) {
	items := 0
	err = c.eachKey(s, h.Key, h.Root, noRepeats, func(keys []string, scanned int) error {
		all = append(all, keys...)
		items += scanned
		if items+len(all) > limit {
			return errStop
		}
		return nil
	})
	if errors.Is(err, errStop) {
		return nil, true, nil
	}
	return all, false, err
}

// ListRemains is ListKeys for a delete. It adds the keys in the manifest, since no marker leads to those that were
// beneath a key which has been evicted.
func (c *Collection) ListRemains(s *session.Session, h *Head, limit int) (all []string, tooMany bool, err error) {
	all, tooMany, err = c.ListKeys(s, h, limit)
	if !c.Evicts || tooMany || err != nil {
		return all, tooMany, err
	}
	err = eachMetaPage(s, h.Key, noRepeats, func(page backend.Reply) error {
		// Most keys are found in both ways.
		all = append(all, layout.ListedKeys(h.Key, page)...)
		if len(all)/2 > limit {
			return errStop
		}
		return nil
	})
	if errors.Is(err, errStop) {
		return nil, true, nil
	}
	slices.Sort(all)
	return slices.Compact(all), false, err
}

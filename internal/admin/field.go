package admin

import (
	"errors"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/admin/spool"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
)

const (
	// firstPage is the number of elements asked for while their size is unknown, and openWidth the number of
	// fields whose first pages come in one round trip.
	firstPage = 32
	openWidth = 32
	// A page ends at pageLength elements, or with the one that takes it to pageBytes.
	pageLength = 1000
	pageBytes  = 256 << 10
)

// reader reads the fields of an object, a page at a time.
type reader struct {
	session *session.Session
	// root is the key of the object that is being read.
	root string
	// warn, if not nil, is told of a stream that comes out short.
	warn func(format string, args ...any)
	// onDamage decides whether damage ends the reading. If it returns nil, the damaged part is left out.
	onDamage func(*Finding) error
	// shifting says that it does no harm to miss an element of a field that is being changed.
	shifting bool
}

// strictReader returns a reader that fails at the first damage.
func (c *Collection) strictReader(s *session.Session, root string) *reader {
	return &reader{session: s, root: root, warn: c.db.warn, onDamage: func(f *Finding) error { return f }}
}

// tolerate passes damage to onDamage, and returns any other error as it is.
func (r *reader) tolerate(err error) error {
	if f := asFinding(err); f != nil {
		return r.onDamage(f)
	}
	return err
}

// open returns a function that gives a cursor for each place in turn, with its first page read.
func (r *reader) open(places []layout.Place) func() (*object.Cursor, error) {
	cursors, opened := object.Cursors(childrenAt(places)), 0
	return func() (*object.Cursor, error) {
		if opened == 0 {
			opened = min(len(cursors), openWidth)
			if err := r.firstPages(cursors[:opened]); err != nil {
				return nil, err
			}
		}
		next := cursors[0]
		cursors[0] = nil // Its page is not to be kept while the others are read.
		cursors, opened = cursors[1:], opened-1
		return next, nil
	}
}

func (r *reader) firstPages(cursors []*object.Cursor) error {
	for _, c := range cursors {
		c.Root = r.root
	}
	return object.Advance(r.session, firstPage, cursors...)
}

func childrenAt(places []layout.Place) []document.Child {
	children := make([]document.Child, len(places))
	for i, place := range places {
		children[i].Place = place
	}
	return children
}

// nextCount returns how many elements to ask for after a reply to a request for count of them.
func nextCount(count int, reply backend.Reply) int {
	size := 1
	for _, v := range reply {
		size += len(v.Text)
	}
	return min(max(count*pageBytes/size, 1), pageLength)
}

// pages gives visit the elements of a field in order, each once. The cursor is at its first page.
func (r *reader) pages(c *object.Cursor, visit func([]element) error) error {
	var page []element
	size := 0
	err := r.inOrder(c, func(e element) error {
		page = append(page, e)
		size += e.size()
		if len(page) < pageLength && size < pageBytes {
			return nil
		}
		full := page
		page, size = nil, 0
		return visit(full)
	})
	if err != nil || len(page) == 0 {
		return err
	}
	return visit(page)
}

// inOrder is elements, but sorts those of a hash or a set, which arrive in any order and maybe twice.
func (r *reader) inOrder(c *object.Cursor, visit func(element) error) error {
	if c.Kind.IsStream() {
		return r.streamEntries(c, visit)
	}
	if c.Kind.Ordered() || c.Kind.Single() {
		return r.elements(c, visit, nil)
	}
	var sorter spool.Sorter
	defer sorter.Reset()
	err := r.elements(c, func(e element) error { return sorter.Add(e.entry(c.Kind)) }, sorter.Reset)
	if err != nil || c.Err != nil {
		return err
	}
	return sorter.Each(func(e spool.Entry) error { return visit(elementIn(c.Kind, e)) })
}

// elements gives visit the sound elements of a field, as they arrive. If the cursor starts afresh, it
// calls forget and gives them all again.
func (r *reader) elements(c *object.Cursor, visit func(element) error, forget func()) error {
	reported := map[string]bool{}
	for count := firstPage; ; {
		switch shifted := errors.Is(c.Err, object.ErrShifted); {
		case shifted && r.shifting:
			return nil
		case shifted:
			return errChanged
		case c.Err != nil:
			return r.tolerate(c.Err)
		case c.Kind == 0 && len(c.Page) > 0:
			// Were there no key behind it, the marker might as well be a user's text.
			return r.onDamage(damaged(c.Key, "the field is of a kind that this release does not know"))
		}
		for i := range len(c.Page) / c.Kind.Stride() {
			stored := c.Kind.ElementAt(c.Page, i)
			e, err := parseStoredElement(c.Place, stored)
			switch identity, distinct := c.Kind.Identity(stored); {
			case err == nil:
				err = visit(e)
			case reported[identity]:
				continue
			default:
				// A stream gives no entry twice.
				if distinct && !c.Kind.IsStream() {
					reported[identity] = true
				}
				err = r.tolerate(err)
			}
			if err != nil {
				return err
			}
		}
		if c.Done {
			return nil
		}
		if c.Restarted() {
			forget()
		} else {
			count = nextCount(count, c.Page)
		}
		if err := object.Advance(r.session, count, c); err != nil {
			return err
		}
	}
}

// placesIn returns the places directly beneath a page of a field.
func placesIn(p layout.Place, page []element) []layout.Place {
	if !p.Kind.HasItems() {
		return nil
	}
	var places []layout.Place
	for _, item := range page {
		places = append(places, layout.Markers(layout.Child(p.Key, item.Name), item.Value)...)
	}
	return places
}

// walk gives visit each page at and beneath the places. A page of items comes before all that is beneath them.
// Each stream ends with an empty page, since it has more to it than its entries.
func (r *reader) walk(places []layout.Place, visit func(c *object.Cursor, page []element, first bool) error) error {
	read := func(cursors []*object.Cursor, descend func([]document.Child) error) error {
		err := r.firstPages(cursors)
		for i := 0; err == nil && i < len(cursors); i++ {
			c, pages := cursors[i], 0
			err = r.pages(c, func(page []element) error {
				pages++
				if err := visit(c, page, pages == 1); err != nil {
					return err
				}
				return descend(childrenAt(placesIn(c.Place, page)))
			})
			if err == nil && c.Err == nil && c.Kind.IsStream() {
				err = visit(c, nil, pages == 0)
			}
			cursors[i] = nil
		}
		return err
	}
	return object.Walker{Width: openWidth, Read: read}.Walk(childrenAt(places))
}

package admin

import (
	"context"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/admin/spool"
	"github.com/automap/automap/internal/layout"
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

// reader reads the fields of objects, a page at a time.
type reader struct {
	*Collection
	ctx context.Context
	// onDamage decides whether damage ends the reading. If it returns nil, the damaged part is left out.
	onDamage func(*Finding) error
	// shifting says that it does no harm to miss an element of a field that is being changed.
	shifting bool
}

// strictReader returns a reader that fails at the first damage.
func (c *Collection) strictReader(ctx context.Context) *reader {
	return &reader{Collection: c, ctx: ctx, onDamage: func(f *Finding) error { return f }}
}

// tolerate passes damage to onDamage, and returns any other error as it is.
func (r *reader) tolerate(err error) error {
	if f := asFinding(err); f != nil {
		return r.onDamage(f)
	}
	return err
}

// field is a place whose first page has been read.
type field struct {
	layout.Place
	first backend.ReadResult
}

// open returns a function that gives the field of each place in turn.
func (r *reader) open(places []layout.Place) func() (field, error) {
	var ready []backend.ReadResult
	return func() (field, error) {
		if len(ready) == 0 {
			plans := make([][]backend.Op, min(len(places), openWidth))
			for i := range plans {
				plans[i] = firstReads(places[i])
			}
			var err error
			if ready, err = r.readEach(r.ctx, plans); err != nil {
				return field{}, err
			}
		}
		f := field{places[0], ready[0]}
		places, ready = places[1:], ready[1:]
		return f, nil
	}
}

func firstReads(p layout.Place) []backend.Op {
	switch {
	case p.Kind == 0:
		return []backend.Op{op(backend.Type, p.Key)}
	case p.Kind.Single():
		return []backend.Op{p.Kind.ReadAll(p.Key)}
	case p.Kind.Ordered():
		return []backend.Op{p.Kind.ReadRange(p.Key, 0, firstPage), p.Kind.Length(p.Key)}
	}
	return []backend.Op{p.Kind.Scan(p.Key, "0", firstPage)}
}

// nextCount returns how many elements to ask for after a reply to a request for count of them.
func nextCount(count int, reply backend.Reply) int {
	size := 1
	for _, v := range reply {
		size += len(v.Text)
	}
	return min(max(count*pageBytes/size, 1), pageLength)
}

// pages gives visit the elements of a field in order, each once.
func (r *reader) pages(f field, visit func([]element) error) error {
	var page []element
	size := 0
	err := r.elements(f, func(e element) error {
		if page, size = append(page, e), size+e.size(); len(page) < pageLength && size < pageBytes {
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

func (r *reader) elements(f field, visit func(element) error) error {
	if f.first.Err != nil {
		return r.tolerate(f.first.Err)
	}
	first := f.first.Replies[0]
	if f.Kind == 0 {
		// With no key behind it, the marker may as well be a user's text.
		if typeIn(first) == backend.TypeNone {
			return nil
		}
		return r.onDamage(damaged(f.Key, "the field is of a kind that this release does not know"))
	}
	switch {
	case f.Kind.Ordered():
		return r.ranged(f, visit)
	case !f.Kind.Single():
		return r.scanned(f, visit)
	case !first[0].Present:
		return nil
	}
	return r.parse(f.Place, first, visit)
}

func (r *reader) parse(p layout.Place, reply backend.Reply, visit func(element) error) error {
	for i := range len(reply) / p.Kind.Stride() {
		e, err := parseStoredElement(p, p.Kind.ElementAt(reply, i))
		if err != nil {
			err = r.tolerate(err)
		} else {
			err = visit(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// scanned reads a hash or a set, whose elements arrive in any order, and maybe twice.
func (r *reader) scanned(f field, visit func(element) error) error {
	var sorter spool.Sorter
	defer sorter.Reset()
	for reply, count := f.first.Replies[0], firstPage; ; {
		if err := r.parse(f.Place, reply[1:], func(e element) error { return sorter.Add(e.entry(f.Kind)) }); err != nil {
			return err
		}
		if reply[0].Text == "0" {
			return sorter.Each(func(e spool.Entry) error { return visit(elementIn(f.Kind, e)) })
		}
		count = nextCount(count, reply)
		replies, err := r.read(r.ctx, f.Kind.Scan(f.Key, reply[0].Text, count))
		if err != nil {
			return r.tolerate(err)
		}
		reply = replies[0]
	}
}

// ranged reads a list or a sorted set, which can change without a new rev. It ends at the length that it first saw.
// Each read overlaps the one before by an element, which shows whether positions have shifted.
func (r *reader) ranged(f field, visit func(element) error) error {
	reply, length, step := f.first.Replies[0], int(numberIn(f.first.Replies[1])), f.Kind.Stride()
	for done, count := 0, firstPage; ; {
		if err := r.parse(f.Place, reply, visit); err != nil {
			return err
		}
		if done += len(reply) / step; done >= length {
			return nil
		}
		count = min(nextCount(count, reply), length-done)
		replies, err := r.read(r.ctx, f.Kind.ReadRange(f.Key, done-1, count+1))
		if err != nil {
			return r.tolerate(err)
		}
		if len(replies[0]) <= step || replies[0][0] != reply[len(reply)-step] {
			if r.shifting {
				return nil
			}
			return errChanged
		}
		reply = replies[0][step:]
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
func (r *reader) walk(places []layout.Place, visit func(p layout.Place, page []element, first bool) error) error {
	next := r.open(places)
	for range places {
		f, err := next()
		if err != nil {
			return err
		}
		pages := 0
		err = r.pages(f, func(page []element) error {
			pages++
			if err := visit(f.Place, page, pages == 1); err != nil {
				return err
			}
			return r.walk(placesIn(f.Place, page), visit)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

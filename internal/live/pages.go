package live

import (
	"bytes"
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/read"
	"github.com/automap/automap/internal/session"
)

// A page starts small, and then holds about pageBytes.
const (
	firstPage = 128
	maxPage   = 3900 // below the 3,999 arguments that some servers take in a request
	pageBytes = 1 << 20
)

// nextPage returns the size of the page after one that had so many items and bytes.
func nextPage(items, bytes int) int {
	return min(max(items*pageBytes/max(bytes, 1), 1), 2*items, maxPage)
}

func textSize(reply backend.Reply) (bytes int) {
	for _, value := range reply {
		bytes += len(value.Text)
	}
	return bytes
}

var errReplaced = fault.New(fault.ErrConflict, "the list was replaced while it was being read")

// Entries gives yield the entries that an AppendList has when it starts, as a []T for each page. A list only grows at its
// end unless it is replaced, so each later page starts with the last entry of the one before, which shows whether it was.
func (f Field) Entries(yield func(page reflect.Value) bool) error {
	kind := f.Binding.Kind
	var previous string
	for start, end, size := 0, 1, firstPage; start < end; {
		overlap := min(start, 1)
		var length, entries session.Reply
		if err := f.view(func(reader session.Reader) error {
			return reader.Ask(length.To(kind.Length(f.key)), entries.To(kind.ReadRange(f.key, start-overlap, size+overlap)))
		}); err != nil {
			return err
		}
		if start == 0 {
			end = int(length.Int())
		} else if int(length.Int()) < end || entries.Values[0].Text != previous {
			return f.Locate(errReplaced)
		}
		page := entries.Values[overlap:min(len(entries.Values), overlap+end-start)]
		content, err := f.Decode(page)
		if err != nil || len(page) == 0 || !yield(content.Items) {
			return err
		}
		// The text may share its memory with the whole page.
		previous = strings.Clone(page[len(page)-1].Text)
		start, size = start+len(page), nextPage(len(page), textSize(page))
	}
	return nil
}

// order is the ids of a list's items, packed so that a million take little memory.
type order struct {
	text  []byte
	items []orderItem
}

type orderItem struct {
	i int64
	// at holds the offset of the id in text above its 16 bits of length.
	at uint64
}

func (o *order) id(item orderItem) []byte { return o.text[item.at>>16:][:item.at&0xffff] }

func (o *order) add(stored layout.Element) {
	// An item that is damaged gets its error when it is read.
	i, _, ok := layout.CutEnvelope(stored.Value)
	if !ok {
		i, _, _ = layout.OpenEnvelope(stored.Value)
	}
	id := stored.Name[:min(len(stored.Name), 0xffff)]
	o.items = append(o.items, orderItem{i, uint64(len(o.text))<<16 | uint64(len(id))})
	o.text = append(o.text, id...)
}

func (o *order) sort() {
	// A scan may see an item twice, and with two numbers if it was moved meanwhile.
	slices.SortFunc(o.items, func(a, b orderItem) int { return bytes.Compare(o.id(a), o.id(b)) })
	o.items = slices.CompactFunc(o.items, func(a, b orderItem) bool { return bytes.Equal(o.id(a), o.id(b)) })
	slices.SortFunc(o.items, func(a, b orderItem) int {
		if a.i != b.i {
			return cmp.Compare(a.i, b.i)
		}
		return bytes.Compare(o.id(a), o.id(b))
	})
}

// scanOrder reads the order of a hash of items. A hash keeps none, so every item is looked at, but none is kept.
func (f Field) scanOrder() (o order, err error) {
	kind := f.Binding.Kind
	err = f.view(func(reader session.Reader) error {
		o = order{}
		for scan, size := (object.Scan{Key: f.key, Kind: kind}), firstPage; !scan.Done; {
			var page backend.Reply
			var length session.Reply
			queries := scan.Next(size, func(p backend.Reply) { page = p })
			if !scan.Begun() {
				queries = append(queries, length.To(kind.Length(f.key)))
			}
			if err := reader.Ask(queries...); err != nil {
				return err
			}
			if scan.Restarted {
				o = order{text: o.text[:0], items: o.items[:0]}
				continue
			}
			o.items = slices.Grow(o.items, int(length.Int()))
			bytes := 0
			for i := range len(page) / kind.Stride() {
				item := kind.ElementAt(page, i)
				o.add(item)
				bytes += len(item.Value)
			}
			size = nextPage(size, bytes)
		}
		return nil
	})
	o.sort()
	return o, err
}

// Items gives yield the items of a LazyList in order, as a []T for each page.
func (f Field) Items(yield func(page reflect.Value) bool) error {
	f.noteBrowsing()
	o, err := f.scanOrder()
	for rest, size := o.items, firstPage; err == nil && len(rest) > 0; {
		ids := make([]string, min(size, len(rest)))
		for i := range ids {
			ids[i] = string(o.id(rest[i]))
		}
		r, err := f.readItems(ids, nil)
		if err != nil {
			return err
		}
		bytes := 0
		for _, doc := range r.Lazy.Lists[f.key].Docs {
			bytes += len(doc.Stored)
		}
		page, err := read.BuildItems(f.session, f.Handle, r)
		if err != nil || page.IsValid() && !yield(page) {
			return err
		}
		rest, size = rest[len(ids):], nextPage(len(ids), bytes)
	}
	return err
}

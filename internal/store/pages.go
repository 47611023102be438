package store

import (
	"bytes"
	"cmp"
	"reflect"
	"slices"
	"strconv"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/graph"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
)

// A page starts small, and then holds about pageBytes.
const (
	firstPage = 128
	lastPage  = 4096
	pageBytes = 1 << 20
)

func nextPage(items, bytes int) int {
	return min(max(items*pageBytes/max(bytes, 1), 1), 2*items, lastPage)
}

// Entries gives yield the entries that an AppendList has when it starts, as a []T for each page.
func (c *Call) Entries(h *field.Handle, yield func(page reflect.Value) bool) error {
	key := h.StorageKey()
	for start, length, size := 0, 1, firstPage; start < length; {
		var page backend.Reply
		err := c.readAt(h, func(read reader) error {
			replies, err := read(backend.Op{Kind: backend.LLen, Key: key},
				backend.Op{Kind: backend.LRange, Key: key, Args: []string{strconv.Itoa(start), strconv.Itoa(start + size - 1)}})
			if err != nil {
				return err
			}
			if start == 0 {
				length, _ = strconv.Atoi(replies[0][0].Text)
			}
			page = replies[1][:min(len(replies[1]), length-start)]
			return nil
		})
		if err != nil || len(page) == 0 {
			return err
		}
		content, err := c.decode(h, page)
		if err != nil || !yield(content.Items) {
			return err
		}
		bytes := 0
		for _, entry := range page {
			bytes += len(entry.Text)
		}
		start, size = start+len(page), nextPage(len(page), bytes)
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

// scanOrder reads the order of a hash of items. A hash keeps none, so every item is looked at, but none is kept.
func (c *Call) scanOrder(h *field.Handle) (*order, error) {
	var o order
	key := h.StorageKey()
	err := c.readAt(h, func(read reader) error {
		o = order{}
		for cursor, size := "0", firstPage; ; {
			replies, err := read(backend.Op{Kind: backend.HScan, Key: key, Args: []string{cursor, strconv.Itoa(size)}}, backend.Op{Kind: backend.HLen, Key: key})
			if err != nil {
				return err
			}
			if length, _ := strconv.Atoi(replies[1][0].Text); o.items == nil {
				o.items = make([]orderItem, 0, length)
			}
			bytes := 0
			for pair := range slices.Chunk(replies[0][1:], 2) {
				// An item that is damaged gets its error when it is read.
				i, _, ok := layout.CutEnvelope(pair[1].Text)
				if !ok {
					i, _, _ = layout.OpenEnvelope(pair[1].Text)
				}
				id := pair[0].Text[:min(len(pair[0].Text), 0xffff)]
				o.items = append(o.items, orderItem{i, uint64(len(o.text))<<16 | uint64(len(id))})
				o.text, bytes = append(o.text, id...), bytes+len(pair[1].Text)
			}
			if cursor, size = replies[0][0].Text, nextPage(size, bytes); cursor == "0" {
				return nil
			}
		}
	})
	// A scan may see an item twice, and with two numbers if it was moved meanwhile.
	slices.SortFunc(o.items, func(a, b orderItem) int { return bytes.Compare(o.id(a), o.id(b)) })
	o.items = slices.CompactFunc(o.items, func(a, b orderItem) bool { return bytes.Equal(o.id(a), o.id(b)) })
	slices.SortFunc(o.items, func(a, b orderItem) int {
		if a.i != b.i {
			return cmp.Compare(a.i, b.i)
		}
		return bytes.Compare(o.id(a), o.id(b))
	})
	return &o, err
}

// Items gives yield the items of a LazyList in order, as a []T for each page.
func (c *Call) Items(h *field.Handle, yield func(page reflect.Value) bool) error {
	browse(h)
	o, err := c.scanOrder(h)
	for rest, size := o.items, firstPage; err == nil && len(rest) > 0; {
		ids := make([]string, min(size, len(rest)))
		for i := range ids {
			ids[i] = string(o.id(rest[i]))
		}
		var r *graph.Reading
		if err := c.readAt(h, func(read reader) (err error) {
			r, err = readItems(read, h, ids, nil)
			return err
		}); err != nil {
			return err
		}
		bytes := 0
		for _, doc := range r.Lazy.Lists[r.ListKey].Docs {
			bytes += len(doc.Stored)
		}
		page, err := c.buildItems(h, r)
		if err != nil || page.IsValid() && !yield(page) {
			return err
		}
		rest, size = rest[len(ids):], nextPage(len(ids), bytes)
	}
	return err
}

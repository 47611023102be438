package object

import (
	"slices"
	"strconv"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/session"
)

// markerScan is the state of a look through one hash of items.
//
// Each server keeps a hash in an order of its own. So after a failover, a restart or the move of a slot, a cursor would go
// on at another place and miss items. A scan of several pages therefore reads the first few fields again with each page, and
// starts afresh if they are not the same ones in the same order.
type markerScan struct {
	key, cursor string
	// leaf says that only the items with markers matter.
	leaf bool
	// paged says that the hash has proved longer than a page.
	paged, done bool
	// firstFields are those that came with the last page. It is nil before the first.
	firstFields []string
}

// next returns the queries for a page of about size items. take gets its fields and quoted strings.
func (sc *markerScan) next(size int, take func(page backend.Reply)) []session.Query {
	all := "1"
	if sc.leaf {
		all = "0"
	}
	page := layout.Op(backend.HScanQuoted, sc.key, sc.cursor, strconv.Itoa(size), layout.MarkerSign, all)
	if !sc.paged {
		return []session.Query{{Op: page, Take: func(r session.Reply) {
			// A longer hash is read from its start again, this time with its first fields.
			sc.done, sc.paged = r.Text() == "0", true
			if sc.done {
				take(r.Values[1:])
			}
		}}}
	}
	return []session.Query{
		{Op: page, Take: func(r session.Reply) {
			sc.cursor, sc.done = r.Text(), r.Text() == "0"
			take(r.Values[1:])
		}},
		{Op: layout.Op(backend.HScanQuoted, sc.key, "0", "8", layout.MarkerSign, "1"), Take: sc.takeFirstFields},
	}
}

func (sc *markerScan) takeFirstFields(r session.Reply) {
	fields := []string{}
	for pair := range slices.Chunk(r.Values[1:], 2) {
		fields = append(fields, pair[0].Text)
	}
	if sc.firstFields != nil && !slices.Equal(fields, sc.firstFields) {
		sc.cursor, sc.done = "0", false
	}
	sc.firstFields = fields
}

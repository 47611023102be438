package index

import (
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/session"
)

// Query is automap.Query.
type Query struct {
	Field    string
	In       []any
	Min, Max any
	Desc     bool
	After    string
	Limit    int
	Where    map[string]any
}

// Search checks a query, and starts a search for it.
func (x *Indexes) Search(s *session.Session, q Query) (*Search, error) {
	if err := q.check(); err != nil {
		return nil, err
	}
	serving, err := x.Serving(q)
	if err != nil {
		return nil, err
	}
	if q.After != "" {
		// The order depends on the index, so a later page comes from the same one as the first.
		i := slices.IndexFunc(serving, func(ix *model.Index) bool { _, ok := positionIn(ix.Name, q.After); return ok })
		serving = serving[max(i, 0):][:1]
	}
	search := &Search{scan: scan{indexes: x, session: s}, query: q, spare: serving[1:], done: map[string]bool{}}
	return search, search.use(serving[0])
}

// use makes a search start on an index.
func (q *Search) use(ix *model.Index) error {
	x, query := q.indexes, q.query
	starts, err := query.starts(ix)
	if err != nil {
		return err
	}
	ranges, err := query.ranges(ix, starts)
	if err != nil {
		return err
	}
	sc := scan{indexes: x, session: q.session, ForWrite: q.ForWrite, name: ix.Name, desc: query.Desc, rest: slices.Clone(ranges), width: 8, unchecked: ix}
	if x.Objects.Evicts {
		sc.evictable = ix
	}
	if ix.Unique {
		sc.width = maxWidth
	}
	if query.Desc {
		slices.Reverse(sc.rest)
	}
	if query.After != "" {
		err = sc.skipCursor(query.After, starts)
	}
	q.scan, q.index, q.ranges = sc, ix, ranges
	return err
}

// next is scan.next. If the first read finds that the index needs Reindex, it turns to another that serves the query, so
// that adding an index takes no working query down.
func (q *Search) next(size int) ([]entry, error) {
	entries, err := q.scan.next(size)
	spare := q.spare
	q.spare = nil
	for i := 0; errors.Is(err, fault.ErrNeedsReindex) && i < len(spare); i++ {
		if q.use(spare[i]) != nil {
			continue
		}
		if entries, other := q.scan.next(size); !errors.Is(other, fault.ErrNeedsReindex) {
			return entries, other
		}
	}
	return entries, err
}

// check refuses a query whose parts contradict each other.
func (q Query) check() error {
	_, fieldIsFixed := q.Where[q.Field]
	hasRange := q.Min != nil || q.Max != nil
	switch {
	case q.In != nil && hasRange:
		return fault.New(fault.ErrInvalid, "a query takes In, or Min and Max, and not both")
	case q.Limit < 0:
		return fault.New(fault.ErrInvalid, "the query's Limit is negative")
	case q.Field == "" && len(q.Where) == 0:
		return fault.New(fault.ErrInvalid, "the query has no Field and no Where: name an indexed field, or use All")
	case q.Field == "" && (q.In != nil || hasRange):
		return fault.New(fault.ErrInvalid, "In, Min and Max apply to the query's Field, and it has none")
	case fieldIsFixed:
		return fault.New(fault.ErrInvalid, "%q is both the query's Field and in its Where: keep one", q.Field)
	}
	return nil
}

// cursorAfter returns the cursor for what follows an entry. It holds the index's name, and the entry without its
// token, which is the same for all entries of one object under one value.
func cursorAfter(e entry) string {
	return base64.RawURLEncoding.EncodeToString([]byte(e.Index + "\x00" + e.Value + "\x00" + layout.Escape(e.id)))
}

// positionIn returns the value and the id in a cursor, if it is one for the index with that name.
func positionIn(index, cursor string) (position string, ok bool) {
	decoded, err := base64.RawURLEncoding.DecodeString(cursor)
	position, ok = strings.CutPrefix(string(decoded), index+"\x00")
	return position, err == nil && ok && strings.Count(position, "\x00") == 1
}

// skipCursor moves the scan past the entries that a cursor names. starts is what Query.starts gave.
func (sc *scan) skipCursor(cursor string, starts []string) error {
	position, ok := positionIn(sc.name, cursor)
	if !ok {
		return fault.New(fault.ErrInvalid, "the query's After is not a cursor that Find gave for %q", sc.name)
	}
	// To go on from another tenant's cursor would give the first page again, or none.
	if len(starts) > 0 && !slices.ContainsFunc(starts, func(start string) bool { return tupleRange(start, start).holds(position) }) {
		return fault.New(fault.ErrInvalid, "the query's After is a cursor for other values in Where")
	}
	named := valueRange(position, position)
	if sc.desc {
		sc.skipTo(named.min[1:])
	} else {
		sc.skipTo(named.max[1:])
	}
	return nil
}

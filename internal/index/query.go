package index

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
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
	ix, err := x.Serving(q)
	if err != nil {
		return nil, err
	}
	starts, err := q.starts(ix)
	if err != nil {
		return nil, err
	}
	ranges, err := q.ranges(ix, starts)
	if err != nil {
		return nil, err
	}
	sc := scan{indexes: x, session: s, name: ix.Name, desc: q.Desc, rest: slices.Clone(ranges), width: 8, unchecked: ix}
	if x.Objects.Evicts {
		sc.evictable = ix
	}
	if ix.Unique {
		sc.width = maxWidth
	}
	if q.Desc {
		slices.Reverse(sc.rest)
	}
	if q.After != "" {
		err = sc.skipCursor(q.After, starts)
	}
	return &Search{scan: sc, query: q, index: ix, ranges: ranges, done: map[string]bool{}}, err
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

// skipCursor moves the scan past the entries that a cursor names. starts is what Query.starts gave.
func (sc *scan) skipCursor(cursor string, starts []string) error {
	decoded, err := base64.RawURLEncoding.DecodeString(cursor)
	position, ok := strings.CutPrefix(string(decoded), sc.name+"\x00")
	if err != nil || !ok || strings.Count(position, "\x00") != 1 {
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

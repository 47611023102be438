package index

import (
	"encoding/base64"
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
}

// Search checks a query, and starts a search for it.
func (x *Indexes) Search(s *session.Session, q Query) (*Search, error) {
	ix := x.Named(q.Field)
	switch {
	case ix == nil:
		return nil, fault.New(fault.ErrInvalid, `%s has no index on %q: tag the field automap:"index"; the indexed fields are %q`, x.Objects.Model.Elem, q.Field, x.fieldNames())
	case q.In != nil && (q.Min != nil || q.Max != nil):
		return nil, fault.New(fault.ErrInvalid, "a query takes In, or Min and Max, and not both")
	case q.Limit < 0:
		return nil, fault.New(fault.ErrInvalid, "the query's Limit is negative")
	}
	ranges, err := q.ranges(ix)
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
		err = sc.skipCursor(q.After)
	}
	return &Search{scan: sc, query: q, index: ix, ranges: ranges, done: map[string]bool{}}, err
}

// ranges returns the members that a query takes, in ascending order.
func (q Query) ranges(ix *model.Index) ([]lexRange, error) {
	if q.In == nil {
		r, err := q.bounds(ix)
		return []lexRange{r}, err
	}
	var ranges []lexRange
	for _, value := range q.In {
		equal, err := ix.Equals(value)
		if err != nil {
			return nil, err
		}
		for _, encoded := range equal {
			ranges = append(ranges, valueRange(encoded, encoded))
		}
	}
	slices.SortFunc(ranges, func(a, b lexRange) int { return strings.Compare(a.min, b.min) })
	return slices.Compact(ranges), nil
}

func (q Query) bounds(ix *model.Index) (lexRange, error) {
	r := wholeIndex
	if q.Min != nil {
		low, err := ix.Bound(q.Min)
		if err != nil {
			return r, err
		}
		r.min = valueRange(low, low).min
	}
	if q.Max != nil {
		high, err := ix.Bound(q.Max)
		if err != nil {
			return r, err
		}
		r.max = valueRange(high, high).max
	}
	return r, nil
}

// cursorAfter returns the cursor for what follows an entry. It holds the index's name, and the entry without its
// token, which is the same for all entries of one object under one value.
func cursorAfter(e entry) string {
	return base64.RawURLEncoding.EncodeToString([]byte(e.Index + "\x00" + e.Value + "\x00" + layout.Escape(e.id)))
}

// skipCursor moves the scan past the entries that a cursor names.
func (sc *scan) skipCursor(cursor string) error {
	decoded, err := base64.RawURLEncoding.DecodeString(cursor)
	position, ok := strings.CutPrefix(string(decoded), sc.name+"\x00")
	if err != nil || !ok || strings.Count(position, "\x00") != 1 {
		return fault.New(fault.ErrInvalid, "the query's After is not a cursor that Find gave for %q", sc.name)
	}
	named := valueRange(position, position)
	if sc.desc {
		sc.skipTo(named.min[1:])
	} else {
		sc.skipTo(named.max[1:])
	}
	return nil
}

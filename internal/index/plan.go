package index

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
)

// The functions here choose the index for a query, and work out which of its members the query takes.

// Serving returns the indexes that serve a query, those with the fewest fields first. With no error, there is at least one.
func (x *Indexes) Serving(q Query) ([]*model.Index, error) {
	var serving []*model.Index
	var withoutNil *model.Index
	for _, ix := range x.Objects.Model.Indexes {
		switch {
		case !q.fits(ix):
		case !ix.Tuple && q.asksForNil():
			withoutNil = ix
		default:
			serving = append(serving, ix)
		}
	}
	if len(serving) > 0 {
		slices.SortStableFunc(serving, func(a, b *model.Index) int { return len(a.Columns) - len(b.Columns) })
		return serving, nil
	}
	needed := model.IndexOption{Fields: slices.Sorted(maps.Keys(q.Where))}
	if q.Field != "" {
		needed.Fields = append(needed.Fields, q.Field)
	}
	if withoutNil != nil {
		return nil, fault.At("", withoutNil.Label, fault.New(fault.ErrInvalid,
			"a value in the query is nil, and the index from a tag leaves nil out: replace the tag by %s", fault.Safe(needed.String())))
	}
	if err := x.Objects.Model.CheckPaths(needed.Fields); err != nil {
		return nil, fault.New(fault.ErrInvalid, "%s has no index on %q, and can have none: %w", x.Objects.Model.Elem, layout.IndexName(needed.Fields), err)
	}
	return nil, fault.New(fault.ErrInvalid, "%s has no index on %q: add %s, or name the first fields of one that it has in Where. The indexes are on %s",
		x.Objects.Model.Elem, fault.Safe(layout.IndexName(needed.Fields)), fault.Safe(needed.String()), fault.Safe(fmt.Sprintf("%q", x.fieldNames())))
}

// fits reports whether an index starts with the fields of Where, in any order, and goes on with Field if there is one.
func (q Query) fits(ix *model.Index) bool {
	fixed := len(q.Where)
	if fixed > len(ix.Columns) || q.Field != "" && (fixed == len(ix.Columns) || ix.Columns[fixed].Path != q.Field) {
		return false
	}
	return !slices.ContainsFunc(ix.Columns[:fixed], func(c *model.Column) bool {
		_, given := q.Where[c.Path]
		return !given
	})
}

func (q Query) asksForNil() bool {
	return slices.ContainsFunc(q.In, model.IsNil) || slices.ContainsFunc(slices.Collect(maps.Values(q.Where)), model.IsNil)
}

// starts returns the encoded values of Where, joined as the entries of the index start. There are several if a value
// has two spellings, and none if Where is empty.
func (q Query) starts(ix *model.Index) (starts []string, err error) {
	for _, c := range ix.Columns[:len(q.Where)] {
		equal, err := c.Equals(q.Where[c.Path])
		if err != nil {
			return nil, err
		}
		starts = model.JoinEach(starts, equal)
	}
	return starts, nil
}

// tupleRange holds the entries whose tuples start with the whole parts in low or high, or with any between those.
func tupleRange(low, high string) lexRange {
	return lexRange{"[" + low + "\x00", "(" + high + layout.PastPart}
}

// ranges returns the members that a query takes, in ascending order.
func (q Query) ranges(ix *model.Index, starts []string) (ranges []lexRange, err error) {
	between := valueRange
	if ix.Tuple {
		between = tupleRange
	}
	exact := starts
	switch {
	case q.In != nil:
		var values []string
		values, err = q.listed(ix.Columns[len(q.Where)])
		exact = model.JoinEach(starts, values)
	case q.Min != nil || q.Max != nil:
		exact = nil
		ranges, err = q.bounded(ix.Columns[len(q.Where)], starts, between)
	case len(starts) == 0:
		ranges = []lexRange{wholeIndex}
	}
	for _, value := range exact {
		ranges = append(ranges, between(value, value))
	}
	slices.SortFunc(ranges, func(a, b lexRange) int { return strings.Compare(a.min, b.min) })
	return slices.Compact(ranges), err
}

// listed returns the encoded values of In.
func (q Query) listed(c *model.Column) (values []string, err error) {
	for _, value := range q.In {
		equal, err := c.Equals(value)
		if err != nil {
			return nil, err
		}
		values = append(values, equal...)
	}
	return values, nil
}

// bounded returns the members from Min to Max in a column, after each of the starts.
func (q Query) bounded(c *model.Column, starts []string, between func(low, high string) lexRange) (ranges []lexRange, err error) {
	var low, high string
	if q.Min != nil {
		low, err = c.Bound(q.Min)
	}
	if q.Max != nil && err == nil {
		high, err = c.Bound(q.Max)
	}
	// Each prefix is all that comes before the column's value.
	for i, prefix := range model.JoinEach(starts, []string{""}) {
		r := between(prefix+low, prefix+high)
		all := wholeIndex
		if len(starts) > 0 {
			all = between(starts[i], starts[i])
		}
		if c.TakesNil() {
			all.min = "[" + prefix + layout.NilPart + layout.PastPart
		}
		if q.Min == nil {
			r.min = all.min
		}
		if q.Max == nil {
			r.max = all.max
		}
		ranges = append(ranges, r)
	}
	return ranges, err
}

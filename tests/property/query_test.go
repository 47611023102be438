package property_test

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/automap/automap"
)

// indexes gives an estate's values in each index.
var indexes = map[string]func(*node) []any{
	"rank": func(n *node) []any { return []any{n.rank} },
	"code": func(n *node) []any { return []any{n.code} },
	"tags": func(n *node) []any {
		return mapped(distinct(strings.Fields(n.tags)), func(tag string) any { return tag })
	},
}

func compareValues(a, b any) int {
	if n, ok := a.(int); ok {
		return cmp.Compare(n, b.(int))
	}
	return cmp.Compare(a.(string), b.(string))
}

func drawValue(t *rapid.T, field string) any {
	if field == "rank" {
		return between(t, "value", -3, 3)
	}
	return pick(t, "value", map[string][]string{"code": codes, "tags": tags}[field])
}

// matching returns the ids that a query selects, in order. Each comes at its first value that matches.
func (m *machine) matching(q automap.Query) []string {
	type hit struct {
		value any
		id    string
	}
	var hits []hit
	for id, n := range m.stored {
		for _, v := range indexes[q.Field](n) {
			if (q.In == nil || slices.Contains(q.In, v)) && (q.Min == nil || compareValues(v, q.Min) >= 0) && (q.Max == nil || compareValues(v, q.Max) <= 0) {
				hits = append(hits, hit{v, id})
			}
		}
	}
	slices.SortFunc(hits, func(a, b hit) int { return cmp.Or(compareValues(a.value, b.value), cmp.Compare(a.id, b.id)) })
	if q.Desc {
		slices.Reverse(hits)
	}
	var ids []string
	for _, h := range hits {
		if !slices.Contains(ids, h.id) {
			ids = append(ids, h.id)
		}
	}
	return ids
}

func (m *machine) query(t *rapid.T) {
	q := automap.Query{Field: pick(t, "field", slices.Sorted(maps.Keys(indexes))), Desc: oneIn(t, "desc", 2)}
	if oneIn(t, "in", 3) {
		q.In = several(t, "values", 0, 3, func() any { return drawValue(t, q.Field) })
	} else {
		if oneIn(t, "min", 2) {
			q.Min = drawValue(t, q.Field)
		}
		if oneIn(t, "max", 2) {
			q.Max = drawValue(t, q.Field)
		}
	}
	want, limit := m.matching(q), between(t, "limit", 0, 2)
	m.expect(t, nil, func(l *lane) error {
		require.Equal(t, want, m.findAll(t, l, q, limit), "%s: %+v", l.Name, q)
		count, err := l.repos[0].Count(t.Context(), q)
		require.Equal(t, len(want), count, "%s: %+v", l.Name, q)
		return err
	})

	value := drawValue(t, q.Field)
	var first *node
	if ids := m.matching(automap.Query{Field: q.Field, In: []any{value}}); len(ids) > 0 {
		first = m.stored[ids[0]]
	}
	m.expect(t, missing(first), func(l *lane) error {
		e, err := l.repos[0].FetchBy(t.Context(), q.Field, value)
		if err == nil {
			showing(t, first.fetched(nil))(l, e)
		}
		return err
	})
}

// findAll follows the cursors of a query to its end.
func (m *machine) findAll(t *rapid.T, l *lane, q automap.Query, limit int) (ids []string) {
	for q.Limit = limit; ; {
		page, next, err := l.repos[0].Find(t.Context(), q)
		require.NoError(t, err, l.Name)
		for _, e := range page {
			require.NotContains(t, ids, e.ID, l.Name)
			showing(t, m.stored[e.ID].fetched(nil))(l, e)
			ids = append(ids, e.ID)
		}
		q.After = next
		if next == "" {
			require.True(t, limit == 0 || len(page) <= limit, "%s: the page has %d estates", l.Name, len(page))
			return ids
		}
		require.Len(t, page, limit, "%s: a page before the last is full", l.Name)
	}
}

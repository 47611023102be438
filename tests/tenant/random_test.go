package tenant_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// The test here compares random queries with a plain filter and sort, which knows nothing of how entries are encoded.

// texts are prefixes of one another, and have the bytes that separate and escape the parts of an entry.
var texts = []any{"", "\x00", "\x01", "\x01\x01", "\x01\x02", "\x02", "=", "=a", "a", "a\x00", "a\x01", "a\x01\x01", "a\x01\x01a", "ab", "é"}

var noon = time.Date(2020, 1, 1, 12, 0, 0, 0, time.UTC)

// column is a field that can be indexed. A nil among its values is that of the index.
type column struct {
	path   string
	values []any
	// set gives a ticket those values. There is one, unless the field is in a slice.
	set     func(t *Ticket, values []any)
	inSlice bool
}

func pointerTo[T any](value any) *T {
	if value == nil {
		return nil
	}
	return new(value.(T))
}

var textsOrNil = append([]any{nil}, texts...)

var columns = []column{
	{path: "tenant", values: texts, set: func(t *Ticket, v []any) { t.Tenant = v[0].(string) }},
	{path: "status", values: texts, set: func(t *Ticket, v []any) { t.Status = v[0].(string) }},
	{path: "title", values: textsOrNil, set: func(t *Ticket, v []any) { t.Title = pointerTo[string](v[0]) }},
	{path: "rank", values: []any{math.MinInt64, -256, -1, 0, 1, 255, math.MaxInt64}, set: func(t *Ticket, v []any) { t.Rank = v[0].(int) }},
	{path: "score", values: []any{nil, -1e300, -0.5, 0.0, 5e-324, 2.0}, set: func(t *Ticket, v []any) { t.Score = pointerTo[float64](v[0]) }},
	{path: "due", set: func(t *Ticket, v []any) { t.Due = v[0].(time.Time) }, values: []any{
		time.Time{}, time.Unix(-1, 0), noon, noon.In(time.FixedZone("", -9*3600)), noon.Add(1), noon.Add(-time.Hour).In(time.FixedZone("", 19800)),
	}},
	{path: "assignee", values: []any{nil, "\x01", "a", "a\x00", "ab"}, set: func(t *Ticket, v []any) {
		id, _ := v[0].(string)
		t.Assignee = automap.RefTo[Ticket](id)
	}},
	{path: "place.city", values: textsOrNil, set: func(t *Ticket, v []any) {
		t.Place = nil
		if v[0] != nil {
			t.Place = &Place{v[0].(string)}
		}
	}},
	{path: "labels", inSlice: true, values: textsOrNil, set: func(t *Ticket, v []any) {
		t.Labels = nil
		for i := 0; i < len(v) && v[i] != nil; i++ {
			t.Labels = append(t.Labels, v[i].(string))
		}
	}},
	{path: "lines.count", inSlice: true, values: []any{nil, -1, 0, 1, 2}, set: func(t *Ticket, v []any) {
		t.Lines = []*Line{}
		for i := 0; i < len(v) && v[i] != nil; i++ {
			t.Lines = append(t.Lines, &Line{v[i].(int)})
		}
	}},
}

func compareValues(a, b any) int {
	switch a := a.(type) {
	case nil:
		if b == nil {
			return 0
		}
		return -1
	case string:
		return compareTo(a, b, cmp.Compare)
	case int:
		return compareTo(a, b, cmp.Compare)
	case float64:
		return compareTo(a, b, cmp.Compare)
	default:
		return compareTo(a.(time.Time), b, time.Time.Compare)
	}
}

func compareTo[T any](a T, b any, compare func(T, T) int) int {
	if b == nil {
		return 1
	}
	return compare(a, b.(T))
}

// world is a collection with one random index, and what it should hold.
type world struct {
	*testing.T
	random *rand.Rand
	repo   *tickets
	index  []column
	// stored has, for each ticket, its values in each column.
	stored map[string][][]any
}

func newWorld(t *testing.T, bed *testbed.Bed, random *rand.Rand) *world {
	w := &world{T: t, random: random, stored: map[string][][]any{}}
	var paths []string
	for _, i := range random.Perm(len(columns))[:1+random.IntN(4)] {
		c := columns[i]
		if c.inSlice && slices.ContainsFunc(w.index, func(c column) bool { return c.inSlice }) {
			continue
		}
		// With few values in play, tickets share them. Those of a run are neighbours, and so the hardest to tell apart.
		first := random.IntN(len(c.values) - 2)
		c.values = append([]any{c.values[0], c.values[random.IntN(len(c.values))]}, c.values[first:first+3]...)
		w.index, paths = append(w.index, c), append(paths, c.path)
	}
	bed.Reset()
	w.repo = must.Open[Ticket](t, bed.Backend, automap.WithIndex(paths...))
	return w
}

func (w *world) draw(c column) any { return c.values[w.random.IntN(len(c.values))] }

// drawSet draws a value that is not nil.
func (w *world) drawSet(c column) any {
	for {
		if value := w.draw(c); value != nil {
			return value
		}
	}
}

// write creates or changes a ticket.
func (w *world) write(id string) {
	values := make([][]any, len(w.index))
	for i, c := range w.index {
		values[i] = []any{w.draw(c)}
		for c.inSlice && values[i][0] != nil && w.random.IntN(2) == 0 {
			values[i] = append(values[i], w.drawSet(c))
		}
	}
	w.stored[id] = values
	_, err := w.repo.Upsert(w.Context(), id, func(ticket *Ticket) error {
		for i, c := range w.index {
			c.set(ticket, values[i])
		}
		return nil
	})
	require.NoError(w, err)
}

func (w *world) drawQuery() automap.Query {
	q := automap.Query{Where: where{}, Desc: w.random.IntN(2) == 0}
	fixed, like := w.random.IntN(len(w.index)+1), w.stored[fmt.Sprint("t", w.random.IntN(ticketCount))]
	for i, c := range w.index[:fixed] {
		if q.Where[c.path] = w.draw(c); like != nil && w.random.IntN(8) > 0 {
			q.Where[c.path] = like[i][0]
		}
	}
	if fixed == len(w.index) || fixed > 0 && w.random.IntN(4) == 0 {
		return q
	}
	c := w.index[fixed]
	q.Field = c.path
	switch w.random.IntN(6) {
	case 0:
		q.In = []any{w.draw(c), w.draw(c), w.draw(c)}[:w.random.IntN(4)]
	case 1:
		q.Min = w.drawSet(c)
	case 2:
		q.Max = w.drawSet(c)
	case 3:
		q.Min, q.Max = w.drawSet(c), w.drawSet(c)
	}
	return q
}

// takes reports whether a query takes a value of a column.
func takes(q automap.Query, c column, value any) bool {
	equals := func(other any) bool { return compareValues(value, other) == 0 }
	switch wanted, fixed := q.Where[c.path]; {
	case fixed:
		return equals(wanted)
	case c.path != q.Field:
		return true
	case q.In != nil:
		return slices.ContainsFunc(q.In, equals)
	case value == nil:
		return q.Min == nil && q.Max == nil
	}
	return (q.Min == nil || compareValues(value, q.Min) >= 0) && (q.Max == nil || compareValues(value, q.Max) <= 0)
}

// expected returns the ids that a query should give. A ticket comes at the first of its values that matches.
func (w *world) expected(q automap.Query) (ids []string) {
	compare := compareValues
	if q.Desc {
		compare = func(a, b any) int { return compareValues(b, a) }
	}
	var rows [][]any
	for id, values := range w.stored {
		var row []any
		for i, c := range w.index {
			if taken := slices.DeleteFunc(slices.Clone(values[i]), func(v any) bool { return !takes(q, c, v) }); len(taken) > 0 {
				row = append(row, slices.MinFunc(taken, compare))
			}
		}
		if len(row) == len(w.index) {
			rows = append(rows, append(row, id))
		}
	}
	slices.SortFunc(rows, func(a, b []any) int { return slices.CompareFunc(a, b, compare) })
	for _, row := range rows {
		ids = append(ids, row[len(row)-1].(string))
	}
	return ids
}

// check runs a query whole and page by page, and returns what it gives.
func (w *world) check(q automap.Query) []string {
	want := w.expected(q)
	require.Equal(w, want, find(w.T, w.repo, q), "%#v", q)
	q.Limit = 1 + w.random.IntN(6)
	for rest := want; ; {
		page, next, err := w.repo.Find(w.Context(), q)
		require.NoError(w, err)
		n := min(q.Limit, len(rest))
		require.True(w, slices.Equal(rest[:n], idsOf(page)), "the page %v of %v for %#v", idsOf(page), want, q)
		rest, q.After = rest[n:], next
		if next == "" {
			require.Empty(w, rest, "%#v", q)
			return want
		}
	}
}

const ticketCount = 30

func TestRandomQueriesGiveWhatAFilterAndSortGive(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		random, found, rounds := rand.New(rand.NewPCG(testbed.Seed(t), 0)), 0, testbed.Scale(3, 25)
		if bed.Memory != nil {
			rounds *= 10
		}
		for range rounds {
			w := newWorld(t, bed, random)
			for i := range ticketCount + ticketCount/3 {
				w.write(fmt.Sprint("t", i%ticketCount))
			}
			for range 15 {
				found += len(w.check(w.drawQuery()))
			}
			q := w.drawQuery()
			var updated []*Ticket
			must.Get(w.repo.UpdateWhere(t.Context(), q, func(ticket *Ticket) error { updated = append(updated, ticket); return nil }))(t)
			require.Equal(t, w.expected(q), idsOf(updated), "%#v", q)
			require.Equal(t, len(updated), must.Get(w.repo.DeleteWhere(t.Context(), q))(t))
			for _, ticket := range updated {
				delete(w.stored, ticket.ID)
			}
			w.check(automap.Query{Field: w.index[0].path})
		}
		require.Greater(t, found, rounds, "the queries are too narrow to show anything")
	})
}

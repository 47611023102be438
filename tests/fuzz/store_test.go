package fuzz_test

import (
	"context"
	"errors"
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

type shop struct {
	automap.Root
	ID      string                    `json:"id"`
	Name    string                    `json:"name" automap:"unique"`
	Ranks   []int                     `json:"ranks" automap:"index"`
	Opened  time.Time                 `json:"opened"`
	Extra   any                       `json:"extra"`
	Parent  automap.Ref[shop]         `json:"parent"`
	Office  *office                   `json:"office"`
	Shelves automap.List[*shelf]      `json:"shelves"`
	Staff   automap.LazyList[*shelf]  `json:"staff"`
	Sales   automap.AppendList[sale]  `json:"sales"`
	Visits  automap.Counter           `json:"visits"`
	Best    automap.Value[sale]       `json:"best"`
	Codes   automap.Set[int]          `json:"codes"`
	Prices  automap.Map[sale]         `json:"prices"`
	Top     automap.SortedSet[uint16] `json:"top"`
}

type office struct {
	Desks automap.List[int] `json:"desks"`
}

type shelf struct {
	ID    string                   `json:"id"`
	Size  int                      `json:"size"`
	Boxes automap.List[*shelf]     `json:"boxes"`
	Sales automap.AppendList[sale] `json:"sales"`
}

type sale struct {
	Sum float64 `json:"sum"`
}

func newShop(id string) *shop {
	sales := func() automap.AppendList[sale] { return automap.AppendListOf(sale{1}) }
	return &shop{
		ID: id, Name: "name of " + id, Ranks: []int{1, 2}, Parent: automap.RefTo[shop]("b"),
		Office:  &office{Desks: automap.List[int]{1, 2}},
		Shelves: automap.List[*shelf]{{ID: "x", Boxes: automap.List[*shelf]{{ID: "y"}}, Sales: sales()}, {ID: "z"}},
		Staff:   automap.LazyListOf(&shelf{ID: "x", Sales: sales()}),
		Sales:   sales(), Visits: automap.CounterOf(1), Best: automap.ValueOf(sale{1}), Codes: automap.SetOf(1),
		Prices: automap.MapOf(map[string]sale{"x": {1}}), Top: automap.SortedSetOf(automap.Scored[uint16]{Member: 1}),
	}
}

var everything = automap.With("staff.sales", "shelves.sales", "sales", "visits", "best", "codes", "prices", "top", "parent")

// store holds the shop "a", which a test damages, and the shop "b".
type store struct {
	*testbed.Bed
	t    testing.TB
	ctx  context.Context
	repo *automap.Repository[shop]
	// stale is "a" as it was fetched before the damage.
	stale *shop
}

func newStore(t testing.TB) *store {
	// A loop that never ends becomes an error of no class.
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Second)
	t.Cleanup(cancel)
	s := &store{Bed: testbed.Memory.New(t), t: t, ctx: ctx}
	s.repo = must.Open[shop](t, s.Backend)
	require.NoError(t, automap.Link(s.repo, s.repo))
	require.NoError(t, s.repo.Save(ctx, newShop("a")))
	require.NoError(t, s.repo.Save(ctx, &shop{ID: "b", Name: "name of b"}))
	s.stale = must.Get(s.repo.Fetch(ctx, "a"))(t)
	return s
}

func (s *store) write(kind backend.Kind, key string, args ...string) {
	_, err := s.Backend.Write(s.ctx, backend.WritePlan{Ops: []backend.Op{{Kind: kind, Key: key, Args: args}}})
	require.NoError(s.t, err)
}

// allow accepts no error, ErrCorrupt, ErrNotFound or one of the given classes. It reports whether there was none.
func (s *store) allow(err error, classes ...error) bool {
	s.t.Helper()
	if err == nil {
		return true
	}
	require.NoError(s.t, s.ctx.Err(), "the call did not end: %v", err)
	classes = append(classes, automap.ErrCorrupt, automap.ErrNotFound)
	require.True(s.t, slices.ContainsFunc(classes, func(class error) bool { return errors.Is(err, class) }), "%v", err)
	if errors.Is(err, automap.ErrCorrupt) {
		located, ok := errors.AsType[*automap.Error](err)
		require.True(s.t, ok && located.Key != "", "the error names no key: %v", err)
	}
	return false
}

func drain[T any](s *store, seq iter.Seq2[T, error]) {
	s.t.Helper()
	for _, err := range seq {
		s.allow(err)
	}
}

// exercise reads and writes the damaged shop in every way. Each step starts from the damage, which the one before
// may have mended.
func (s *store) exercise() {
	damaged := s.Dump()
	for _, step := range append([]func(){s.read, s.readFields}, s.changes()...) {
		s.Reset()
		s.Load(damaged)
		step()
	}
}

func (s *store) read() {
	ctx, repo := s.ctx, s.repo
	s.allow(testbed.ErrOf(repo.Fetch(ctx, "a", everything)))
	s.allow(testbed.ErrOf(repo.FetchMany(ctx, []string{"a", "b"})))
	s.allow(testbed.ErrOf(repo.Exists(ctx, "a")))
	s.allow(testbed.ErrOf(repo.Deadline(ctx, "a")))
	s.allow(testbed.ErrOf(automap.FetchItem[shelf](ctx, repo, automap.Path{"a", "shelves", "x", "boxes", "y"})))
	drain(s, repo.All(ctx))
	// ErrInvalid is an index that the registry does not call complete.
	s.allow(testbed.ErrOf(repo.FetchBy(ctx, "name", "name of a")), automap.ErrInvalid)
	s.allow(testbed.ErrOf(repo.Count(ctx, automap.Query{Field: "ranks"})), automap.ErrInvalid)
	for _, field := range []string{"name", "ranks"} {
		s.page(automap.Query{Field: field, Limit: 1})
		s.page(automap.Query{Field: field, Limit: 1, Desc: true})
	}
}

// page follows the cursors of a query to their end. Find must accept each cursor that it gave.
func (s *store) page(q automap.Query) {
	for first := true; first || q.After != ""; first = false {
		var err error
		_, q.After, err = s.repo.Find(s.ctx, q)
		if first {
			s.allow(err, automap.ErrInvalid)
		} else {
			s.allow(err)
		}
	}
}

func (s *store) readFields() {
	ctx, a := s.ctx, s.stale
	s.allow(testbed.ErrOf(a.Staff.Get(ctx, "x")))
	s.allow(testbed.ErrOf(a.Staff.Len(ctx)))
	drain(s, a.Staff.All(ctx))
	s.allow(testbed.ErrOf(a.Staff.Load(ctx)))
	drain(s, a.Sales.All(ctx))
	s.allow(testbed.ErrOf(a.Sales.Range(ctx, -2, 2)))
	s.allow(testbed.ErrOf(a.Shelves[0].Sales.Load(ctx)))
	s.allow(testbed.ErrOf(a.Visits.Get(ctx)))
	s.allow(testbed.ErrOf3(a.Best.Get(ctx)))
	drain(s, a.Codes.All(ctx))
	s.allow(testbed.ErrOf3(a.Prices.Get(ctx, "x")))
	drain(s, a.Prices.All(ctx))
	drain(s, a.Top.All(ctx))
	s.allow(testbed.ErrOf(a.Top.RangeDesc(ctx, 0, 5)))
}

func edit(a *shop) error {
	a.Ranks = append(a.Ranks, len(a.Ranks))
	a.Shelves = append(a.Shelves[min(len(a.Shelves), 1):], &shelf{ID: "new"})
	a.Staff.Remove("x")
	a.Sales.Add(sale{2})
	return nil
}

// refusals are what a write of stored values can meet: a name may be that of "b" or too long for an index, and a
// shelf may have the id "new".
var refusals = []error{automap.ErrDuplicate, automap.ErrTooLarge, automap.ErrInvalid}

func (s *store) changes() []func() {
	ctx, repo := s.ctx, s.repo
	return []func(){
		func() {
			s.allow(testbed.ErrOf(s.stale.Shelves[0].Sales.Append(ctx, sale{3})))
			s.allow(testbed.ErrOf(s.stale.Visits.Incr(ctx, 1)), automap.ErrInvalid)
			s.allow(testbed.ErrOf(automap.UpdateItem(ctx, repo, automap.Path{"a", "shelves", "x"}, func(item *shelf) error {
				item.Size++
				item.Boxes = nil
				return nil
			})))
		},
		func() {
			_ = edit(s.stale)
			s.allow(repo.Save(ctx, s.stale), automap.ErrConflict)
		},
		s.update,
		func() { s.allow(repo.Reindex(ctx), refusals...) },
		func() { s.allow(repo.Replace(ctx, newShop("a"))) },
		s.delete,
	}
}

// update checks that what could be read and written can be read again.
func (s *store) update() {
	saved, err := s.repo.Update(s.ctx, "a", edit, everything)
	if s.allow(err, refusals...) {
		again, err := s.repo.Fetch(s.ctx, "a")
		require.NoError(s.t, err)
		require.Equal(s.t, saved.Ranks, again.Ranks)
		require.Len(s.t, again.Shelves, len(saved.Shelves))
	}
}

// delete must work whatever the damage.
func (s *store) delete() {
	require.NoError(s.t, s.repo.Delete(s.ctx, "a"))
	exists, err := s.repo.Exists(s.ctx, "a")
	require.NoError(s.t, err)
	require.False(s.t, exists)
	s.allow(s.repo.Save(s.ctx, newShop("a")))
}

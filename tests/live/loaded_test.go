package live_test

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

type shelf struct {
	ID    string                   `json:"id"`
	Count int                      `json:"count"`
	Log   automap.AppendList[int]  `json:"log"`
	Boxes automap.LazyList[*shelf] `json:"boxes"`
}

type depot struct {
	automap.Root
	ID      string                  `json:"id"`
	Log     automap.AppendList[int] `json:"log"`
	Stock   automap.Counter         `json:"stock" automap:"eager"`
	Shelves automap.List[*shelf]    `json:"shelves"`
}

// depots holds the depot "d", with the log [1], a stock of 10, and a shelf "s" that has the log [1] and a box "a".
type depots struct {
	*automap.Repository[depot]
	t     *testing.T
	calls *testbed.Counting
	// rival is the same collection in another process.
	rival *automap.Repository[depot]
}

func newDepots(t *testing.T, bed *testbed.Bed, options ...automap.RepoOption) depots {
	bed.Reset()
	repo, calls := must.OpenCounted[depot](t, bed.Backend, options...)
	rival := must.Open[depot](t, bed.Backend)
	require.NoError(t, rival.Save(t.Context(), &depot{
		ID: "d", Log: automap.AppendListOf(1), Stock: automap.CounterOf(10),
		Shelves: automap.List[*shelf]{{ID: "s", Log: automap.AppendListOf(1), Boxes: automap.LazyListOf(&shelf{ID: "a"})}},
	}))
	return depots{repo, t, calls, rival}
}

func (r depots) fetch(with ...string) *depot {
	return must.Get(r.Fetch(r.t.Context(), "d", automap.With(with...)))(r.t)
}

func (r depots) rivalSells(n int64) {
	must.Get(must.OpenField[automap.Counter](r.t, r.rival, "d", "stock").Incr(r.t.Context(), -n))(r.t)
}

func (r depots) rivalAppends(entry int, owner ...string) {
	log := must.OpenField[automap.AppendList[int]](r.t, r.rival, slices.Concat([]string{"d"}, owner, []string{"log"})...)
	must.Get(log.Append(r.t.Context(), entry))(r.t)
}

func TestAssigningALoadedFieldConflictsWithEachChangeToIt(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		owners := map[string]func(*product) *fields{
			"root": func(p *product) *fields { return &p.fields },
			"item": func(p *product) *fields { return &p.Variants[0].fields },
		}
		for name, of := range owners {
			for i := range new(fields).fills(ctx) {
				s := newShop(t, bed)
				p := must.Get(s.Fetch(ctx, "p", everything))(t)
				require.NoError(t, of(s.saved).fills(ctx)[i]())
				before := bed.Dump()
				*of(p), p.Name = stocked(), "edited"
				require.ErrorIs(t, s.Save(ctx, p), automap.ErrConflict, "%s, write %d", name, i)
				require.Equal(t, before, bed.Dump())

				p = must.Get(s.Fetch(ctx, "p", everything))(t)
				*of(p) = stocked()
				require.NoError(t, s.Save(ctx, p))
			}
		}
	})
}

func TestUpdateRunsAgainAfterAChangeToWhatItLoaded(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		r := newDepots(t, bed, automap.WithCache(automap.CacheConfig{}))
		var drained []int
		runs := 0
		must.Get(r.Update(t.Context(), "d", func(d *depot) (err error) {
			drained, err = d.Log.Load(t.Context())
			runs++
			switch runs {
			case 1:
				r.rivalAppends(2)
			case 2:
				r.rivalSells(1)
			}
			d.Log, d.Stock = automap.AppendListOf[int](), automap.CounterOf(d.Stock.Value()-1)
			return err
		}))(t)
		d := r.fetch("log")
		assert.Equal(t, []int{1, 2}, drained)
		assert.Empty(t, d.Log.Items())
		assert.EqualValues(t, 8, d.Stock.Value())
		assert.Equal(t, 3, runs)
	})
}

func TestWhenAnAssignmentIsGuarded(t *testing.T) {
	ctx := t.Context()
	// Each case prepares an object and changes the stored stock. Then the stock is assigned, and the object saved.
	cases := map[string]struct {
		prepare func(r depots) *depot
		want    error
	}{
		"assigned by JSON": {want: automap.ErrConflict, prepare: func(r depots) *depot {
			d := r.fetch()
			r.rivalSells(1)
			require.NoError(r.t, json.Unmarshal([]byte(`{"stock":3}`), d))
			require.ErrorIs(r.t, automap.Commit(ctx, r.Saving(d)), automap.ErrConflict)
			return d
		}},
		"changed back": {prepare: func(r depots) *depot {
			defer r.rivalSells(-1)
			defer r.rivalSells(1)
			return r.fetch()
		}},
		"saved in between": {want: automap.ErrConflict, prepare: func(r depots) *depot {
			d := r.fetch()
			r.rivalSells(1)
			d.Log.Add(2)
			require.NoError(r.t, r.Save(ctx, d))
			return d
		}},
		"replaced in between": {want: automap.ErrConflict, prepare: func(r depots) *depot {
			d := r.fetch()
			require.NoError(r.t, r.Replace(ctx, d))
			r.rivalSells(1)
			return d
		}},
		"assigned before": {prepare: func(r depots) *depot {
			d := r.fetch()
			d.Stock = automap.CounterOf(5)
			require.NoError(r.t, r.Save(ctx, d))
			return d
		}},
		"assigned before a change": {want: automap.ErrConflict, prepare: func(r depots) *depot {
			d := r.fetch()
			d.Stock = automap.CounterOf(5)
			require.NoError(r.t, r.Save(ctx, d))
			r.rivalSells(1)
			return d
		}},
		"changed through its own field": {prepare: func(r depots) *depot {
			d := r.fetch()
			must.Get(d.Stock.Incr(ctx, 1))(r.t)
			return d
		}},
		"its own write was refused": {want: automap.ErrConflict, prepare: func(r depots) *depot {
			d := r.fetch()
			r.rivalSells(1)
			require.False(r.t, must.Get(pack(d.Stock.IncrWithin(ctx, 1, 0, 1)))(r.t).OK)
			return d
		}},
		"stored, and never read": {prepare: func(r depots) *depot {
			d := &depot{ID: "d", Stock: automap.CounterOf(5)}
			require.NoError(r.t, r.Replace(ctx, d))
			r.rivalSells(1)
			return d
		}},
		"stored, and then read": {want: automap.ErrConflict, prepare: func(r depots) *depot {
			d := &depot{ID: "d", Stock: automap.CounterOf(5)}
			require.NoError(r.t, r.Replace(ctx, d))
			r.rivalSells(1)
			require.EqualValues(r.t, 5, d.Stock.Value())
			return d
		}},
	}
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		for _, driver := range []backend.Backend{bed.Backend, testbed.Older(bed.Backend)} {
			for name, c := range cases {
				r := newDepots(t, bed)
				r.Repository = must.Open[depot](t, driver)
				d := c.prepare(r)
				d.Stock = automap.CounterOf(77)
				err := r.Save(ctx, d)
				require.ErrorIs(t, err, c.want, name)
				if located, ok := errors.AsType[*automap.Error](err); ok {
					assert.Equal(t, "depot.Stock", located.Field, name)
					require.NoError(t, r.Replace(ctx, d), name)
				}
				assert.EqualValues(t, 77, r.fetch().Stock.Value(), name)
			}
		}
	})
}

func TestAnObjectsOwnEntriesAreNoConflict(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, r := t.Context(), newDepots(t, bed)
		unloaded := r.fetch()
		r.rivalAppends(2)
		unloaded.Log = automap.AppendListOf(3)
		require.NoError(t, r.Save(ctx, unloaded), "a field that was never loaded is overwritten")

		d := r.fetch("log", "shelves.log")
		d.Log.Add(4)
		d.Shelves = nil
		require.NoError(t, r.Save(ctx, d))
		d.Shelves = automap.List[*shelf]{{ID: "s"}}
		require.NoError(t, r.Save(ctx, d))
		d.Log, d.Shelves[0].Log = automap.AppendListOf(5), automap.AppendListOf(5)
		require.NoError(t, r.Save(ctx, d))

		r.rivalAppends(6)
		d.Log.Add(7)
		require.NoError(t, r.Save(ctx, d))
		d.Log = automap.AppendListOf(d.Log.Items()[1:]...)
		require.ErrorIs(t, r.Save(ctx, d), automap.ErrConflict)
		assert.Equal(t, []int{5, 6, 7}, r.fetch("log").Log.Items())
	})
}

func TestAnySavedValueCanBeAssignedAgain(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, s := t.Context(), newShop(t, bed)
		score := func(member string, f float64) automap.Scored[string] {
			return automap.Scored[string]{Member: member, Score: f}
		}
		p := must.Get(s.Fetch(ctx, "p", everything))(t)
		for round := range 4 {
			if round == 2 {
				p = must.Get(s.Fetch(ctx, "p", everything))(t)
			}
			p.fields = fields{
				automap.CounterOf(math.MinInt64), automap.ValueOf([]byte{}), automap.SetOf("b", "", "b", "\xff"),
				automap.SortedSetOf(score("a", 1), score("a", 0.1), score("b", math.Inf(-1)), score("c", math.Copysign(0, -1)), score("d", 5e-300)),
				automap.MapOf(map[string]int{"": 0, "a:b": 1}),
			}
			require.NoError(t, s.Save(ctx, p), "round %d", round)
		}
	})
}

func TestTheGuardOfALargeFieldIsSmall(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, r := t.Context(), newDepots(t, bed)
		d := r.fetch()
		must.Get(d.Log.Append(ctx, make([]int, 20_000)...))(t)
		must.Get(d.Log.Load(ctx))(t)
		d.Log = automap.AppendListOf[int]()
		assert.Less(t, len(must.Get(r.Plan(ctx, d))(t).String()), 1000)
		require.NoError(t, r.Save(ctx, d))
	})
}

func TestAFieldThatWasLoadedBeforeItHadAKeyIsGuarded(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		type earlier struct {
			automap.Root
			ID    string `json:"id"`
			Stock int    `json:"stock"`
		}
		for _, sold := range []int64{0, 1} {
			ctx, r := t.Context(), newDepots(t, bed)
			bed.Reset()
			old := must.Open[earlier](t, bed.Backend, automap.WithName("depot"))
			require.NoError(t, old.Save(ctx, &earlier{ID: "d", Stock: 10}))
			d := r.fetch()
			r.rivalSells(sold)
			d.Stock = automap.CounterOf(d.Stock.Value() - 2)
			err := r.Save(ctx, d)
			if sold == 0 {
				require.NoError(t, err)
			} else {
				require.ErrorIs(t, err, automap.ErrConflict)
			}
			assert.Equal(t, 8+sold, r.fetch().Stock.Value())
		}
	})
}

func TestUpdateItemLosesNothingThatItsCallbackRead(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, path := t.Context(), automap.Path{"d", "shelves", "s"}
		bump := func(boxes []*shelf) (bumped []*shelf) {
			for _, box := range boxes {
				bumped = append(bumped, &shelf{ID: box.ID, Count: box.Count + 1})
			}
			return bumped
		}
		// Each edit reads, lets the rival in, and writes from what it read.
		for name, edit := range map[string]func(s *shelf, rival func()){
			"Load": func(s *shelf, rival func()) {
				boxes := must.Get(s.Boxes.Load(ctx))(t)
				rival()
				s.Boxes = automap.LazyListOf(bump(boxes)...)
			},
			"All": func(s *shelf, rival func()) {
				boxes := must.Get(testbed.Collect(s.Boxes.All(ctx)))(t)
				rival()
				s.Boxes.Set(bump(boxes))
			},
			"Get": func(s *shelf, rival func()) {
				box := must.Get(s.Boxes.Get(ctx, "a"))(t)
				rival()
				box.Count++
				s.Boxes.Add(box)
			},
		} {
			r, first := newDepots(t, bed), true
			must.Get(automap.UpdateItem(ctx, r.Repository, path, func(s *shelf) error {
				edit(s, func() {
					if first {
						must.Get(automap.UpdateItem(ctx, r.rival, append(path, "boxes", "a"), func(box *shelf) error { box.Count += 10; return nil }))(t)
					}
					first = false
				})
				return nil
			}))(t)
			assert.Equal(t, 11, r.fetch("shelves.boxes").Shelves[0].Boxes.Items()[0].Count, name)
		}

		r := newDepots(t, bed)
		must.Get(automap.UpdateItem(ctx, r.Repository, path, func(s *shelf) error {
			if len(s.Log.Items()) == 1 {
				r.rivalAppends(2, "shelves", "s")
			}
			s.Log = automap.AppendListOf(s.Log.Items()[1:]...)
			return nil
		}, automap.With("log")))(t)
		assert.Equal(t, []int{2}, r.fetch("shelves.log").Shelves[0].Log.Items())
	})
}

func TestConcurrentDrainsAndAppendsLoseNoEntry(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		const last = 60
		ctx, r := t.Context(), newDepots(t, bed)
		log := must.OpenField[automap.AppendList[int]](t, r.rival, "d", "log")
		var appender errgroup.Group
		appender.Go(func() (err error) {
			for entry := 2; entry <= last && err == nil; entry++ {
				_, err = log.Append(ctx, entry)
			}
			return err
		})
		var all, batch []int
		drain := func() {
			must.Get(r.Update(ctx, "d", func(d *depot) error {
				batch, d.Log = d.Log.Items(), automap.AppendListOf[int]()
				return nil
			}, automap.With("log")))(t)
			all = append(all, batch...)
		}
		for range last {
			drain()
		}
		require.NoError(t, appender.Wait())
		drain()
		assert.Len(t, all, last)
		assert.True(t, slices.IsSorted(all))
	})
}

// The stock can come back to what was loaded, and then a delayed copy of a refused Save would fit again.
func TestARefusedAssignmentNeverAppliesLate(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, r := t.Context(), newDepots(t, bed)
		d, other := r.fetch(), r.fetch()
		var delayed backend.WritePlan
		r.calls.SetHooks(testbed.Hooks{BeforeWrite: func(plan backend.WritePlan) error {
			r.calls.SetHooks(testbed.Hooks{})
			delayed = plan
			r.rivalSells(1)
			return context.DeadlineExceeded
		}})
		d.Stock = automap.CounterOf(77)
		require.ErrorIs(t, r.Save(ctx, d), automap.ErrConflict)
		r.rivalSells(-1)
		require.NotNil(t, must.Get(bed.Backend.Write(ctx, delayed))(t).Failed)
		assert.EqualValues(t, 10, r.fetch().Stock.Value())

		other.Stock = automap.CounterOf(5)
		require.NoError(t, r.Save(ctx, other), "a fence that has moved is no conflict")
	})
}

func TestAnAssignmentWhoseReplyIsLostSucceedsOnce(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, r := t.Context(), newDepots(t, bed)
		d := r.fetch()
		r.calls.SetHooks(testbed.Hooks{AfterWrite: func(backend.WritePlan, backend.WriteResult) error {
			r.calls.SetHooks(testbed.Hooks{})
			r.rivalSells(1)
			return context.DeadlineExceeded
		}})
		d.Stock = automap.CounterOf(77)
		require.NoError(t, r.Save(ctx, d))
		assert.EqualValues(t, 76, r.fetch().Stock.Value())
	})
}

func TestMovingLoadedDataLosesNoChangeToIt(t *testing.T) {
	ctx := t.Context()
	moved := func(d *depot) automap.List[*shelf] {
		return automap.List[*shelf]{{ID: "moved", Log: automap.AppendListOf(d.Shelves[0].Log.Items()...)}}
	}
	writes := map[string]struct {
		write func(r depots, archive *automap.Repository[depot], d *depot) error
		moves bool
	}{
		"to another item": {moves: true, write: func(r depots, _ *automap.Repository[depot], d *depot) error {
			d.Shelves = moved(d)
			return r.Save(ctx, d)
		}},
		"to another object": {moves: true, write: func(r depots, archive *automap.Repository[depot], d *depot) error {
			return automap.Commit(ctx, r.Deleting(d), archive.Saving(&depot{ID: "d", Stock: automap.CounterOf(d.Stock.Value()), Shelves: moved(d)}))
		}},
		"deleted beside another type of field": {write: func(r depots, archive *automap.Repository[depot], d *depot) error {
			return automap.Commit(ctx, r.Deleting(d), archive.Saving(&depot{ID: "d", Stock: automap.CounterOf(1)}))
		}},
		"only removed": {write: func(r depots, _ *automap.Repository[depot], d *depot) error {
			d.Shelves = nil
			return r.Save(ctx, d)
		}},
		"only deleted": {write: func(r depots, _ *automap.Repository[depot], d *depot) error {
			return automap.Commit(ctx, r.Deleting(d))
		}},
	}
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		for name, c := range writes {
			for _, changed := range []bool{false, true} {
				r := newDepots(t, bed)
				d := r.fetch("shelves.log")
				var want error
				if changed {
					r.rivalAppends(2, "shelves", "s")
				}
				if changed && c.moves {
					want = automap.ErrConflict
				}
				require.ErrorIs(t, c.write(r, r.archive(), d), want, name)
			}
		}

		r := newDepots(t, bed)
		d := r.fetch("shelves.log")
		require.NoError(t, r.fetch().Stock.Clear(ctx))
		require.ErrorIs(t, writes["to another object"].write(r, r.archive(), d), automap.ErrConflict, "a field that was emptied has changed too")

		key := strings.TrimSuffix(d.Stock.Key(), ":stock")
		bed.Reset()
		bed.Load(backend.Dump{key: {Type: backend.TypeString, String: `{"id":"d","stock":10,"shelves":[{"id":"s","log":[1]}]}`}})
		require.NoError(t, writes["to another object"].write(r, r.archive(), r.fetch("shelves.log")), "inline data has no key, and has not changed")
	})
}

// archive is another collection, so that on a cluster its depot "d" shares a slot with this one's.
func (r depots) archive() *automap.Repository[depot] {
	return must.Open[depot](r.t, r.calls, automap.WithName("archive"), automap.WithHashTags())
}

func TestUpdateItemMovesNoStaleCopyOfWhatIsBeneathAnItem(t *testing.T) {
	type node struct {
		ID     string                  `json:"id"`
		Count  int                     `json:"count"`
		Eager  automap.List[*node]     `json:"eager"`
		Lazily automap.LazyList[*node] `json:"lazily"`
	}
	type tree struct {
		automap.Root
		ID    string              `json:"id"`
		Nodes automap.List[*node] `json:"nodes"`
	}
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, path := t.Context(), automap.Path{"t", "nodes", "top"}
		repo := must.Open[tree](t, bed.Backend)
		for _, list := range []string{"eager", "lazily"} {
			bed.Reset()
			old := &node{ID: "old", Eager: automap.List[*node]{{ID: "leaf"}}, Lazily: automap.LazyListOf(&node{ID: "leaf"})}
			require.NoError(t, repo.Save(ctx, &tree{ID: "t", Nodes: automap.List[*node]{{ID: "top", Eager: automap.List[*node]{old}}}}))
			first := true
			top := must.Get(automap.UpdateItem(ctx, repo, path, func(top *node) error {
				if first {
					must.Get(automap.UpdateItem(ctx, repo, append(path, "eager", "old", list, "leaf"), func(leaf *node) error { leaf.Count++; return nil }))(t)
				}
				first = false
				old := top.Eager[0]
				top.Eager[0] = &node{ID: "new", Count: old.Eager[0].Count + old.Lazily.Items()[0].Count}
				return nil
			}, automap.With("eager.lazily")))(t)
			assert.Equal(t, 1, top.Eager[0].Count, list)
		}
	})
}

func TestLoadingAnotherCopyOfAFieldKeepsTheGuard(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, r := t.Context(), newDepots(t, bed)
		d := r.fetch()
		boxes := &d.Shelves[0].Boxes
		box := must.Get(boxes.Get(ctx, "a", automap.With("log")))(t)
		r.rivalAppends(1, "shelves", "s", "boxes", "a")
		must.Get(boxes.Get(ctx, "a", automap.With("log")))(t)
		box.Log = automap.AppendListOf(append(box.Log.Items(), 2)...)
		boxes.Add(box)
		require.ErrorIs(t, r.Save(ctx, d), automap.ErrConflict)
		box = must.Get(boxes.Get(ctx, "a", automap.With("log")))(t)
		box.Log = automap.AppendListOf(append(box.Log.Items(), 2)...)
		boxes.Add(box)
		require.NoError(t, r.Save(ctx, d), "the copy that was loaded last is up to date")

		d = r.fetch("log")
		r.rivalAppends(2)
		d.Log = automap.AppendListOf(must.Get(d.Log.Load(ctx))(t)[1:]...)
		require.NoError(t, r.Save(ctx, d), "loading the same field again brings it up to date")
	})
}

func TestAnUpsertThatCreatesLoadsWhatAFetchWould(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, r := t.Context(), newDepots(t, bed)
		bed.Reset()
		d := must.Get(r.Upsert(ctx, "d", func(d *depot) error { d.Log.Add(1); return nil }, automap.With("log")))(t)
		assert.JSONEq(t, string(must.Get(json.Marshal(r.fetch("log")))(t)), string(must.Get(json.Marshal(d))(t)))
		r.rivalSells(1)
		d.Stock = automap.CounterOf(d.Stock.Value() + 5)
		require.ErrorIs(t, r.Save(ctx, d), automap.ErrConflict)
	})
}

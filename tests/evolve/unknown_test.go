package evolve_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

type oldPart struct {
	ID string `json:"id"`
	A  int    `json:"a"`
}

type oldItem struct {
	ID   string  `json:"id"`
	A    int     `json:"a"`
	Part oldPart `json:"part"`
}

type oldDoc struct {
	automap.Root
	ID    string                    `json:"id"`
	A     int                       `json:"a"`
	Deep  struct{ Part *oldPart }   `json:"deep"`
	Slice []oldPart                 `json:"slice"`
	ByKey map[string]oldPart        `json:"byKey"`
	Items automap.List[*oldItem]    `json:"items"`
	Lazy  automap.LazyList[oldPart] `json:"lazy"`
}

type newPart struct {
	oldPart
	B int `json:"b"`
}

type newItem struct {
	ID   string                  `json:"id"`
	A    int                     `json:"a"`
	B    int                     `json:"b"`
	Part newPart                 `json:"part"`
	Log  automap.AppendList[int] `json:"log"`
}

type newDoc struct {
	automap.Root
	ID   string `json:"id"`
	A    int    `json:"a"`
	B    int64  `json:"b"`
	Deep struct {
		Part *newPart
		Tags automap.Set[string]
	} `json:"deep"`
	Slice []newPart                 `json:"slice"`
	ByKey map[string]newPart        `json:"byKey"`
	Items automap.List[*newItem]    `json:"items"`
	Lazy  automap.LazyList[newPart] `json:"lazy"`
	Extra automap.List[*newItem]    `json:"extra"`
	Views automap.Counter           `json:"views"`
}

// large is not exact as a float64.
const large = 1<<62 + 1

func createOld(d *oldDoc) {
	d.Deep.Part = &oldPart{}
	d.Slice = []oldPart{{ID: "x"}, {ID: "y"}}
	d.ByKey = map[string]oldPart{"k": {}}
	d.Items = automap.List[*oldItem]{{ID: "x"}, {ID: "y"}}
	d.Lazy.Add(oldPart{ID: "x"})
}

// editOld adds 1 to each A, and reverses what has an order.
func editOld(d *oldDoc) {
	d.A++
	d.Deep.Part.A++
	for i, item := range d.Items {
		item.A++
		item.Part.A++
		d.Slice[i].A++
	}
	d.ByKey["k"] = oldPart{A: d.A}
	d.Lazy.Add(oldPart{ID: "x", A: d.A})
	slices.Reverse(d.Slice)
	slices.Reverse(d.Items)
}

// editNew adds 1 to each B, or 10 where the id is "y", and adds to each new list and live field.
func editNew(d *newDoc) {
	step := map[string]int{"x": 1, "y": 10}
	d.B = max(d.B, large) + 1
	d.Deep.Part.B++
	round := d.Deep.Part.B
	d.Deep.Tags = automap.SetOf(fmt.Sprint(round))
	for i, item := range d.Items {
		item.B += step[item.ID]
		item.Part.B += step[item.ID]
		item.Log.Add(item.B)
		d.Slice[i].B += step[d.Slice[i].ID]
	}
	d.ByKey["k"] = newPart{d.ByKey["k"].oldPart, d.ByKey["k"].B + 1}
	d.Lazy.Add(newPart{oldPart{"x", d.A}, round})
	if d.Extra == nil {
		d.Extra = automap.List[*newItem]{{ID: "e"}}
	}
	d.Extra[0].Log.Add(round)
	d.Views = automap.CounterOf(int64(round))
}

var allOfNew = []string{"deep.Tags", "items.log", "lazy", "extra.log", "views"}

func deployBoth(t *testing.T, bed *testbed.Bed) (version[oldDoc], version[newDoc]) {
	t.Helper()
	bed.Reset()
	old, next := deploy[oldDoc](t, bed), deploy[newDoc](t, bed)
	old.edit(createOld)
	next.edit(editNew)
	return old, next
}

func TestOldAndNewStructsEditInTurn(t *testing.T) {
	ctx := t.Context()
	ways := map[string]func(version[oldDoc]) error{
		"Save": func(old version[oldDoc]) error {
			d := old.get("lazy")
			editOld(d)
			return old.Save(ctx, d)
		},
		"Update": func(old version[oldDoc]) error {
			_, err := old.Update(ctx, "a", func(d *oldDoc) error { editOld(d); return nil })
			return err
		},
		"Replace": func(old version[oldDoc]) error {
			d := old.get()
			editOld(d)
			d.Root = automap.Root{}
			return old.Replace(ctx, d)
		},
	}
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		for name, edit := range ways {
			t.Run(name, func(t *testing.T) {
				old, next := deployBoth(t, bed)
				require.NoError(t, edit(old))
				next.edit(editNew)
				require.NoError(t, edit(old))
				require.NoError(t, edit(old))
				assert.EqualValues(t, large+2, next.get().B)
				next.expect(fmt.Sprintf(`{
					"id": "a", "a": 3, "b": %d, "views": 2,
					"deep": {"Part": {"id": "", "a": 3, "b": 2}, "Tags": ["2"]},
					"slice": [{"id": "y", "a": 3, "b": 20}, {"id": "x", "a": 3, "b": 2}],
					"byKey": {"k": {"id": "", "a": 3, "b": 2}},
					"items": [
						{"id": "y", "a": 3, "b": 20, "part": {"id": "", "a": 3, "b": 20}, "log": [10, 20]},
						{"id": "x", "a": 3, "b": 2, "part": {"id": "", "a": 3, "b": 2}, "log": [1, 2]}],
					"lazy": [{"id": "x", "a": 3, "b": 2}],
					"extra": [{"id": "e", "a": 0, "b": 0, "part": {"id": "", "a": 0, "b": 0}, "log": [1, 2]}]
				}`, large+2), allOfNew...)

				require.NoError(t, old.Delete(ctx, "a"))
				assert.Empty(t, bed.Dump())
			})
		}
	})
}

func TestOneObjectOfTheOldStructIsSavedAgainAndAgain(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		old, next := deployBoth(t, bed)
		d := old.get()
		before := bed.Dump()
		require.NoError(t, old.Save(t.Context(), d))
		assert.Equal(t, before, bed.Dump(), "unknown members are no change")
		for range 3 {
			editOld(d)
			require.NoError(t, old.Save(t.Context(), d))
		}
		_, err := automap.UpdateItem(t.Context(), old.Repository, automap.Path{"a", "items", "y"}, func(i *oldItem) error {
			*i = oldItem{ID: "y", A: 9}
			return nil
		})
		require.NoError(t, err)
		got := next.get(allOfNew...)
		y := got.Items[0]
		assert.Equal(t, []int{9, 10, 10, 10}, append([]int{y.A, y.B, y.Part.B}, y.Log.Items()...))
		assert.Equal(t, newPart{oldPart{"y", 3}, 10}, got.Slice[0])
		assert.EqualValues(t, 1, got.Views.Value())
	})
}

func TestTheOldStructLooksAfterKeysThatItDoesNotKnow(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		old, next := deployBoth(t, bed)
		log := bed.RootKey("doc", "a") + ":items:x:log"
		require.Contains(t, bed.Dump(), log)
		old.edit(func(d *oldDoc) { d.Items, d.Slice = d.Items[1:], append(d.Slice[1:], oldPart{ID: "z"}) })
		assert.NotContains(t, bed.Dump(), log)
		old.edit(func(d *oldDoc) { d.Items = append(d.Items, &oldItem{ID: "x"}) })
		got := next.get(allOfNew...)
		assert.Zero(t, got.Items[1].B)
		assert.Empty(t, got.Items[1].Log.Items())
		assert.Equal(t, []newPart{{oldPart{ID: "y"}, 10}, {oldPart{ID: "z"}, 0}}, got.Slice)

		deadline := time.Now().Add(time.Hour)
		require.NoError(t, old.Save(t.Context(), old.get(), automap.ExpireAt(deadline)))
		for key, entry := range bed.Dump() {
			assert.Equal(t, deadline.UnixMilli(), entry.Deadline, key)
		}
		require.NoError(t, automap.Commit(t.Context(), old.Deleting(old.get())))
		assert.Empty(t, bed.Dump())
	})
}

func TestItemsWithoutIDsKeepTheirOwnUnknownMembers(t *testing.T) {
	type narrow struct{ A int }
	type wide struct{ A, B int }
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		old, next := deploy[with[automap.List[narrow]]](t, bed), deploy[with[automap.List[wide]]](t, bed)
		next.edit(func(d *with[automap.List[wide]]) { d.F = []wide{{1, 10}, {2, 20}, {3, 30}} })
		old.edit(func(d *with[automap.List[narrow]]) { d.F[2].A = 4 })
		old.edit(func(d *with[automap.List[narrow]]) { d.F = d.F[1:] })
		assert.Equal(t, automap.List[wide]{{2, 20}, {4, 30}}, next.get().F)
	})
}

func TestElementsWithoutDistinctIDsKeepTheirOwnUnknownMembers(t *testing.T) {
	bed := testbed.Memory.New(t)
	for _, id := range []string{"", "same"} {
		storePlain(bed, fmt.Sprintf(`{"id":"a","f":[{"id":%q,"n":1,"x":1},{"id":%[1]q,"n":2,"x":2}]}`, id))
		deploy[with[[]item]](t, bed).edit(func(w *with[[]item]) { w.F = w.F[1:] })
		assert.Equal(t, fmt.Sprintf(`{"id":"a","f":[{"id":%q,"n":2,"x":2}]}`, id), bed.Dump()["doc:a"].String)
	}
}

func TestUnknownMembersSurviveTheAssignmentOfALoadedField(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		newer := deploy[everywhere[contact]](t, bed)
		must.Save(t, newer.Repository, filledWith(contact{"c", "1", "2"}))
		v := deploy[everywhere[item]](t, bed, automap.WithDropped("map.fax", "set.fax"))
		object, same, added := v.get(lazyFields...), item{ID: "c"}, item{ID: "d"}
		object.Value = automap.ValueOf(item{"c", 1})
		object.Map = automap.MapOf(map[string]item{"j": same, "k": {"c", 1}})
		object.Log, object.Set = automap.AppendListOf(added, same), automap.SetOf(added, same, same)
		object.Ranks = automap.SortedSetOf(automap.Scored[item]{Member: same, Score: 1}, automap.Scored[item]{Member: same, Score: 7})
		must.Save(t, v.Repository, object)

		got, whole, withoutFax := newer.get(lazyFields...), contact{"c", "1", "2"}, contact{"c", "", "2"}
		value, _ := got.Value.Value()
		assert.Equal(t, whole, value)
		assert.Equal(t, map[string]contact{"j": {ID: "c"}, "k": withoutFax}, got.Map.Items())
		assert.Equal(t, []contact{{ID: "d"}, whole}, got.Log.Items())
		assert.Equal(t, []contact{withoutFax, {ID: "d"}}, got.Set.Items())
		score, found, err := got.Ranks.Score(t.Context(), whole)
		require.NoError(t, err)
		assert.True(t, found && score == 7)
		assert.Len(t, got.Ranks.Items(), 1)

		object.Value = automap.ValueOf(added)
		must.Save(t, v.Repository, object)
		value, _ = newer.get("value").Value.Value()
		assert.Equal(t, contact{ID: "d"}, value, "a value with another id has inherited members")
	})
}

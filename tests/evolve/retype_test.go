package evolve_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestListToLazyListAndBack(t *testing.T) {
	type lazy = with[automap.LazyList[item]]
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		asList, asLazy := deploy[small](t, bed), deploy[lazy](t, bed)
		asList.edit(func(d *small) { d.F = []item{{ID: "c"}, {ID: "b"}} })
		got, err := must.OpenField[automap.LazyList[item]](t, asLazy.Repository, "a", "f").Get(t.Context(), "b")
		require.NoError(t, err)
		assert.Equal(t, item{ID: "b"}, got)

		asLazy.edit(func(d *lazy) { d.N++; d.F.Add(item{ID: "a"}); d.F.Remove("c") })
		fetched, err := automap.FetchItem[item](t.Context(), asList.Repository, automap.Path{"a", "f", "a"})
		require.NoError(t, err)
		assert.Equal(t, "a", fetched.ID)
		asList.edit(func(d *small) { d.N++; d.F = append(d.F, item{ID: "0"}) })

		const want = `{"id": "a", "n": 2, "f": [{"id": "b"}, {"id": "a"}, {"id": "0"}]}`
		asList.expect(want)
		asLazy.expect(want, "f")
		require.NoError(t, asLazy.Delete(t.Context(), "a"))
		assert.Empty(t, bed.Dump())
	})
}

// becomes stores a plain field, and checks that the type To reads it as it is and moves it out at the next change.
func becomes[To, From any](t *testing.T, bed *testbed.Bed, plain From, want string) {
	t.Helper()
	bed.Reset()
	deploy[with[From]](t, bed).edit(func(d *with[From]) { d.F = plain })
	next := deploy[with[To]](t, bed)
	before := bed.Dump()
	next.expect(`{"id": "a", "f": `+want+`}`, "f")
	assert.Equal(t, before, bed.Dump())

	next.edit(func(d *with[To]) { d.N++ })
	assert.Contains(t, bed.Dump(), bed.RootKey("doc", "a")+":f")
	next.expect(`{"id": "a", "n": 1, "f": `+want+`}`, "f")
	require.NoError(t, next.Delete(t.Context(), "a"))
	assert.Empty(t, bed.Dump())
}

func TestAPlainFieldBecomesADetachedOne(t *testing.T) {
	items, itemsJSON := []item{{"b", 1}, {"a", 2}}, `[{"id": "b", "n": 1}, {"id": "a", "n": 2}]`
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		becomes[automap.List[item]](t, bed, items, itemsJSON)
		becomes[automap.List[int]](t, bed, []int{2, 2, 1}, `[2, 2, 1]`)
		becomes[automap.LazyList[*item]](t, bed, items, itemsJSON)
		becomes[automap.AppendList[item]](t, bed, items, itemsJSON)
		becomes[automap.Counter](t, bed, -7, `-7`)
		becomes[automap.Value[string]](t, bed, `say "hi"`, `"say \"hi\""`)
		becomes[automap.Value[[]byte]](t, bed, []byte{0xff}, `"/w=="`)
		becomes[automap.Set[string]](t, bed, []string{"b", "a", "b"}, `["a", "b"]`)
		becomes[automap.Map[int]](t, bed, map[string]int{"k": 1}, `{"k": 1}`)
	})
}

func TestAPlainIntBecomesACounterAtItsFirstIncr(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		old := deploy[with[int64]](t, bed)
		old.edit(func(d *with[int64]) { d.F = large })
		stale := old.get()
		counter := must.OpenField[automap.Counter](t, deploy[with[automap.Counter]](t, bed).Repository, "a", "f")
		n, err := counter.Get(t.Context())
		require.NoError(t, err)
		assert.EqualValues(t, large, n)
		n, added, err := counter.IncrWithin(t.Context(), -1, 0, large)
		require.NoError(t, err)
		assert.True(t, added)
		assert.EqualValues(t, large-1, n)

		stale.N++
		assert.ErrorIs(t, old.Save(t.Context(), stale), automap.ErrConflict, "the old number does not come back")
	})
}

// cannotBecome stores a field, and checks that a release that declares it as To fails and changes nothing.
func cannotBecome[To, From any](t *testing.T, bed *testbed.Bed, value From, says ...string) {
	t.Helper()
	bed.Reset()
	deploy[with[From]](t, bed).edit(func(d *with[From]) { d.F = value })
	before := bed.Dump()
	next := deploy[with[To]](t, bed)
	_, fetchErr := next.Fetch(t.Context(), "a")
	_, upsertErr := next.Upsert(t.Context(), "a", func(d *with[To]) error { d.N++; return nil })
	for _, err := range []error{fetchErr, upsertErr, next.Replace(t.Context(), &with[To]{ID: "a"})} {
		if assert.ErrorIs(t, err, automap.ErrCorrupt, "%T to %T", value, *new(To)) {
			for _, text := range append(says, bed.RootKey("doc", "a")) {
				assert.ErrorContains(t, err, text)
			}
		}
	}
	assert.Equal(t, before, bed.Dump())
	require.NoError(t, next.Delete(t.Context(), "a"))
	assert.Empty(t, bed.Dump())
}

func TestAChangeThatCannotWorkSaysSoAndChangesNothing(t *testing.T) {
	list := automap.List[item]{{ID: "x"}}
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		cannotBecome[automap.AppendList[item]](t, bed, list, "stored as a List", "AppendList", ".F")
		cannotBecome[automap.LazyList[item]](t, bed, automap.AppendListOf(list...), "AppendList", "LazyList")
		cannotBecome[automap.Map[item]](t, bed, list, "List", "Map")
		cannotBecome[automap.Value[int]](t, bed, automap.CounterOf(1), "Counter", "Value")
		cannotBecome[automap.SortedSet[int]](t, bed, automap.SetOf(1), "stored as a Set", "SortedSet")
		cannotBecome[[]item](t, bed, list, "stored as a List")
		cannotBecome[int](t, bed, automap.CounterOf(1), "Counter")
		cannotBecome[string](t, bed, automap.ValueOf("text"), "Value")
		cannotBecome[automap.Counter](t, bed, 1.5)
		cannotBecome[automap.List[item]](t, bed, "text", "List")
		cannotBecome[automap.List[item]](t, bed, []item{{ID: "x"}, {ID: "x"}}, "same id")
		cannotBecome[automap.List[item]](t, bed, []item{{}}, "empty")
		cannotBecome[automap.List[*item]](t, bed, []*item{nil}, "null")
	})
}

func TestOpenRefusesAFieldThatIsStoredAsAnotherKind(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		for _, items := range [][]item{nil, {{ID: "x"}}} {
			deploy[small](t, bed).edit(func(d *small) { d.F = items })
			before := bed.Dump()
			_, err := must.OpenField[automap.AppendList[item]](t, deploy[with[automap.AppendList[item]]](t, bed).Repository, "a", "f").Append(t.Context(), item{})
			assert.ErrorIs(t, err, automap.ErrCorrupt)
			assert.ErrorContains(t, err, "cannot become")
			byKey := must.OpenField[automap.Map[item]](t, deploy[with[automap.Map[item]]](t, bed).Repository, "a", "f")
			assert.ErrorIs(t, byKey.Put(t.Context(), "x", item{}), automap.ErrCorrupt)
			_, err = byKey.Len(t.Context())
			assert.ErrorIs(t, err, automap.ErrCorrupt)
			assert.Equal(t, before, bed.Dump())
		}
	})
}

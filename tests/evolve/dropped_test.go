package evolve_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// contact is item with two members that a later release does not know. It drops one of them.
type contact struct {
	ID    string `json:"id"`
	Fax   string `json:"fax"`
	Phone string `json:"phone"`
}

var everyPosition = []string{"plain", "ptr", "slice", "byKey", "inline", "items", "lazy", "log", "value", "set", "ranks", "map", "nested.items"}

func TestADroppedMemberGoesFromItsPositionAlone(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		must.Save(t, deploy[everywhere[contact]](t, bed).Repository, filledWith(contact{"c", "1", "2"}))
		for done, position := range everyPosition {
			v := deploy[everywhere[item]](t, bed, automap.WithDropped(position+".fax"))
			object := v.get(lazyFields...)
			must.Save(t, v.Repository, object)
			text := storedText(t, bed)
			require.Equal(t, positions-done-1, strings.Count(text, `"fax"`), position)
			require.Equal(t, positions, strings.Count(text, `"phone":"2"`), position)

			assert.Empty(t, must.Get(v.Plan(t.Context(), object))(t).Ops, "the object that was saved, after %s", position)
			assert.Empty(t, must.Get(v.Plan(t.Context(), v.get(lazyFields...)))(t).Ops, "a fresh copy, after %s", position)
		}
		expectEverywhere(t, deploy[everywhere[contact]](t, bed), contact{ID: "c", Phone: "2"})
	})
}

func TestAllAndSavePurgeADroppedListWithItsKeys(t *testing.T) {
	for name, option := range map[string]automap.RepoOption{"plain": {}, "cache": automap.WithCache(automap.CacheConfig{}), "eviction": automap.WithEviction()} {
		t.Run(name, func(t *testing.T) {
			testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
				type old struct {
					automap.Root
					ID    string                     `json:"id"`
					F     automap.List[*newItem]     `json:"f"`
					Gone  automap.LazyList[*newItem] `json:"gone"`
					Views automap.Counter            `json:"views"`
					Stays automap.Set[string]        `json:"stays"`
				}
				before := deploy[old](t, bed, option)
				before.edit(func(o *old) {
					o.F = automap.List[*newItem]{{ID: "i", Log: automap.AppendListOf(1)}}
					o.Gone.Add(&newItem{ID: "j", Log: automap.AppendListOf(2)})
					o.Views, o.Stays = automap.CounterOf(3), automap.SetOf("s")
				})
				v := deploy[with[automap.List[item]]](t, bed, option, automap.WithDropped("gone", "views"), automap.WithDropped("f.log"))
				for _, object := range must.Collect(t, v.All(t.Context())) {
					must.Save(t, v.Repository, object)
				}
				root := bed.RootKey("doc", "a")
				assert.Equal(t, []string{root, root + "::meta", root + ":f", root + ":stays"}, bed.Keys())
				before.expect(`{"id":"a","f":[{"id":"i","a":0,"b":0,"part":{"id":"","a":0,"b":0},"log":[]}],"gone":[],"views":0,"stays":["s"]}`,
					"f.log", "gone", "views", "stays")
			})
		})
	}
}

func TestEachWayToWriteAnItemDropsItsMembers(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		deploy[with[automap.LazyList[contact]]](t, bed).edit(func(w *with[automap.LazyList[contact]]) {
			w.F.Add(contact{"updated", "1", "2"}, contact{"added", "1", "2"}, contact{"untouched", "1", "2"})
		})
		v := deploy[with[automap.LazyList[item]]](t, bed, automap.WithDropped("f.fax"))
		must.Get(automap.UpdateItem(ctx, v.Repository, automap.Path{"a", "f", "updated"}, func(*item) error { return nil }))(t)
		v.edit(func(w *with[automap.LazyList[item]]) { w.F.Add(item{ID: "added"}) })
		text := storedText(t, bed)
		assert.Equal(t, 1, strings.Count(text, "fax"))
		assert.Contains(t, text, `{"id":"untouched","fax":"1","phone":"2"}`)

		require.NoError(t, v.Replace(ctx, &with[automap.LazyList[item]]{ID: "a", F: automap.LazyListOf(item{ID: "untouched"})}))
		assert.Contains(t, storedText(t, bed), `{"id":"untouched","phone":"2"}`)
	})
}

func TestAMovedItemDropsItsMembers(t *testing.T) {
	type numbered struct{ N int }
	bed := testbed.Memory.New(t)
	storePlain(bed, `{"id":"a","f":[{"N":1,"fax":1},{"N":2,"f\u0061x":2,"phone":2}]}`)
	deploy[with[automap.List[numbered]]](t, bed, automap.WithDropped("f.fax")).edit(func(w *with[automap.List[numbered]]) { w.F = w.F[1:] })
	assert.Equal(t, map[string]string{"0": `{"i":0,"json":{"N":2,"phone":2}}`}, bed.Dump()["doc:a:f"].Hash)
}

func TestPurgingALoadedFieldLosesNoOtherWrite(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		old := deploy[with[automap.AppendList[contact]]](t, bed)
		old.edit(func(w *with[automap.AppendList[contact]]) { w.F.Add(contact{"first", "1", "2"}) })
		v := deploy[with[automap.AppendList[item]]](t, bed, automap.WithDropped("f.fax"))
		stale := v.get("f")
		must.Get(old.get().F.Append(ctx, contact{"second", "1", "2"}))(t)
		assert.ErrorIs(t, v.Save(ctx, stale), automap.ErrConflict)
		stale.N = 1
		require.NoError(t, v.Replace(ctx, stale))

		object := v.get("f")
		object.F.Add(item{ID: "third"})
		must.Save(t, v.Repository, object)
		object.F.Add(item{ID: "fourth"})
		must.Save(t, v.Repository, object)
		assert.Equal(t, []string{`{"id":"first","phone":"2"}`, `{"id":"second","phone":"2"}`, `{"id":"third"}`, `{"id":"fourth"}`},
			bed.Dump()[bed.RootKey("doc", "a")+":f"].List)
	})
}

// migrating reads its number under an old name too.
type migrating struct {
	N int `json:"n"`
}

func (m *migrating) UnmarshalJSON(data []byte) error {
	var both struct{ N, Old int }
	err := json.Unmarshal(data, &both)
	m.N = both.N + both.Old
	return err
}

func TestADroppedMemberThatAMethodReadsKeepsItsValue(t *testing.T) {
	bed := testbed.Memory.New(t)
	storePlain(bed, `{"id":"a","f":[{"old":7,"other":1}]}`)
	v := deploy[with[automap.AppendList[migrating]]](t, bed, automap.WithDropped("f.old"))
	must.Save(t, v.Repository, v.get("f"))
	assert.Equal(t, []string{`{"n":7,"other":1}`}, bed.Dump()["doc:a:f"].List)
}

func TestAMemberIsDroppedFromTheVariantsThatLackIt(t *testing.T) {
	bed := testbed.Memory.New(t)
	storePlain(bed, `{"id":"a","f":[{"type":"circle","r":1},{"type":"arrow","length":1,"r":1},{"type":"attributes","r":1}]}`)
	deploy[with[[]shape]](t, bed, shapes, automap.WithDropped("f.r")).edit(func(*with[[]shape]) {})
	assert.Equal(t, `{"id":"a","f":[{"type":"circle","r":1},{"type":"arrow","length":1},{"type":"attributes","r":1}]}`, bed.Dump()["doc:a"].String)
}

func TestAWrongDroppedPathIsRefused(t *testing.T) {
	for path, remedy := range map[string]string{
		"plain":       "still has the field Plain: remove that first",
		"items.N":     "still has the field N",
		"itmes.fax":   `has no field that is stored as "itmes"; the valid names are ["id" "plain"`,
		"plain.id.x":  "a string is no struct",
		"":            "does not end in the name of a member",
		"items.":      "does not end in the name of a member",
		"nested..fax": `has no field that is stored as ""`,
	} {
		err := refusal[everywhere[item]](automap.WithDropped(path))
		assert.ErrorIs(t, err, automap.ErrInvalid, path)
		assert.ErrorContains(t, err, remedy)
	}
	assert.ErrorContains(t, refusal[with[shape]](shapes, automap.WithDropped("f.type")), "tells the variants")

	older := testbed.Older(testbed.Memory.New(t).Backend)
	assert.NoError(t, testbed.ErrOf(automap.NewRepository[everywhere[item]](older, automap.WithDropped("lazy.fax"))))
	assert.ErrorIs(t, testbed.ErrOf(automap.NewRepository[everywhere[item]](older, automap.WithDropped("log.fax"))), automap.ErrUnsupported)
}

func TestADroppedMemberLeavesItsIndexes(t *testing.T) {
	type indexed struct {
		automap.Root
		ID    string  `json:"id"`
		N     int     `json:"n" automap:"index"`
		Email string  `json:"email" automap:"unique"`
		Owner contact `json:"owner"`
	}
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		old := deploy[indexed](t, bed, automap.WithIndex("n", "owner.fax"))
		old.edit(func(o *indexed) { o.Email, o.Owner.Fax = "private", "private" })
		deploy[with[int]](t, bed, automap.WithDropped("email", "owner")).edit(func(*with[int]) {})
		assert.NotContains(t, fmt.Sprint(bed.Dump()), "private")
		assert.Equal(t, "a", must.Get(old.FetchBy(t.Context(), "n", 0))(t).ID)
	})
}

package evolve_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

type shape interface{ isShape() }

type (
	circle struct {
		ID string `json:"id,omitempty"`
		R  int    `json:"r"`
	}
	label struct {
		Words []string `json:"words"`
		Key   string   `json:"-" automap:"name=key"`
	}
	group struct {
		Shapes []shape `json:"shapes"`
	}
	// arrow writes its own type, as one does that an API shows.
	arrow struct {
		Length int `json:"length"`
	}
	attributes map[string]int
	signed     struct {
		By    automap.Ref[person] `json:"by"`
		Owner automap.Ref[person] `json:"owner" automap:"eager"`
		At    time.Time           `json:"at"`
	}
	stranger struct{}
)

type person struct {
	automap.Root
	ID string `json:"id"`
}

func (circle) isShape()     {}
func (*label) isShape()     {}
func (group) isShape()      {}
func (arrow) isShape()      {}
func (attributes) isShape() {}
func (signed) isShape()     {}
func (stranger) isShape()   {}

func (a arrow) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]any{"type": "arrow", "length": a.Length})
}

var shapes = automap.WithVariants("type", map[string]shape{
	"circle": circle{}, "label": &label{}, "group": group{}, "arrow": arrow{}, "attributes": attributes{}, "signed": signed{},
})

func TestAVariantComesBackFromEveryPosition(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		v := deploy[everywhere[shape]](t, bed, shapes)
		for stored, value := range map[string]shape{
			`{"type":"circle","r":2}`:                                      circle{R: 2},
			`{"type":"label","words":["hi"],"key":"k"}`:                    &label{[]string{"hi"}, "k"},
			`{"type":"arrow","length":3}`:                                  arrow{3},
			`{"type":"attributes"}`:                                        attributes{},
			`{"type":"group","shapes":[null,{"type":"attributes","a":1}]}`: group{[]shape{nil, attributes{"a": 1}}},
		} {
			bed.Reset()
			must.Save(t, v.Repository, filledWith(value))
			expectEverywhere(t, v, value)
			// The members of the two sets are in canonical order.
			assert.GreaterOrEqual(t, strings.Count(storedText(t, bed), stored), positions-2, stored)
		}
	})
}

func TestLiveFieldsTakeVariants(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, v := t.Context(), deploy[everywhere[shape]](t, bed, shapes)
		object := filledWith[shape](circle{R: 1})
		must.Save(t, v.Repository, object)
		var hi shape = &label{Words: []string{"hi"}}
		must.Get(object.Log.Append(ctx, hi, circle{R: 2}))(t)
		require.NoError(t, object.Value.Put(ctx, hi))
		must.Get(object.Set.Insert(ctx, hi))(t)
		must.Get(object.Set.Delete(ctx, circle{R: 1}))(t)
		must.Get(automap.UpdateItem(ctx, v.Repository, automap.Path{"a", "items", "0"}, func(s *shape) error { *s = hi; return nil }))(t)

		assert.True(t, must.Get(object.Set.Has(ctx, &label{Words: []string{"hi"}}))(t))
		assert.Equal(t, []shape{circle{R: 1}, hi, circle{R: 2}}, must.Collect(t, object.Log.All(ctx)))
		object = v.get(lazyFields...)
		value, _ := object.Value.Value()
		assert.Equal(t, []shape{hi, hi, hi}, []shape{value, object.Items[0], object.Set.Items()[0]})
	})
}

func TestAnEditInsideAVariantIsSavedAndSharesNothing(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		v := deploy[with[automap.List[shape]]](t, bed, shapes, automap.WithCache(automap.CacheConfig{}))
		object := &with[automap.List[shape]]{ID: "a", F: automap.List[shape]{group{[]shape{&label{Words: []string{"one"}}}}, attributes{"a": 1}}}
		must.Save(t, v.Repository, object)
		word := func(w *with[automap.List[shape]]) *string { return &w.F[0].(group).Shapes[0].(*label).Words[0] }
		for _, edited := range []*with[automap.List[shape]]{object, nil} {
			if edited == nil {
				edited = v.get()
			}
			before := *word(edited)
			*word(edited) += "!"
			edited.F[1].(attributes)["a"]++
			assert.Equal(t, before, *word(v.get()), "the cache shares the caller's value")
			must.Save(t, v.Repository, edited)
		}
		deploy[with[automap.List[shape]]](t, bed, shapes).expect(`{"id":"a","f":[{"shapes":[{"words":["one!!"]}]},{"a":3}]}`)
		assert.Empty(t, must.Get(v.Plan(t.Context(), v.get()))(t).Ops)
	})
}

func TestUnknownMembersSurviveInsideAVariant(t *testing.T) {
	const stored = `{"id":"a","f":[{"r":1,"id":"x","colour":"red","type":"circle"},{"type":"circle","id":"y","r":1,"colour":"blue"},` +
		`{"type":"arrow","length":1,"head":true},{"type":"group","shapes":[{"type":"circle","r":1,"colour":"green"}],"locked":true}]}`
	edit := func(all []shape) []shape {
		all[2], all[3].(group).Shapes[0] = arrow{2}, circle{R: 2}
		all[0] = circle{ID: "other"}
		return all
	}
	check := func(t *testing.T, bed *testbed.Bed) {
		t.Helper()
		text := storedText(t, bed)
		assert.Contains(t, text, `{"type":"circle","id":"y","r":5,"colour":"blue"}`)
		assert.Contains(t, text, `{"type":"arrow","length":2,"head":true}`)
		assert.Contains(t, text, `{"type":"group","shapes":[{"type":"circle","r":2,"colour":"green"}],"locked":true}`)
		assert.NotContains(t, text, `"red"`, "a circle with another id has inherited a member")
	}
	// The second edit moves a variant as it changes it, and only its id can tell where it went.
	move := func(all []shape) []shape { return append([]shape{circle{"y", 5}}, all[2:]...) }
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		storePlain(bed, stored)
		inline := deploy[with[[]shape]](t, bed, shapes)
		inline.edit(func(w *with[[]shape]) { w.F = edit(w.F) })
		inline.edit(func(w *with[[]shape]) { w.F = move(w.F) })
		check(t, bed)

		storePlain(bed, stored)
		list := deploy[with[automap.List[shape]]](t, bed, shapes)
		list.edit(func(w *with[automap.List[shape]]) { w.F = edit(w.F) })
		list.edit(func(w *with[automap.List[shape]]) { w.F = move(w.F) })
		check(t, bed)

		storePlain(bed, `{"id":"a","f":{"type":"circle","r":1,"colour":"red"}}`)
		deploy[with[shape]](t, bed, shapes).edit(func(w *with[shape]) { w.F = arrow{1} })
		assert.Equal(t, `{"id":"a","f":{"type":"arrow","length":1}}`, bed.Dump()["doc:a"].String)
	})
}

func TestRefsInsideAVariantAreLoaded(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		people := must.Open[person](t, bed.Backend)
		must.Save(t, people, &person{ID: "ann"}, &person{ID: "bob"})
		v := deploy[everywhere[shape]](t, bed, shapes)
		assert.ErrorContains(t, automap.Check(t.Context(), v.Repository), "signed.By")
		require.NoError(t, automap.Link(v.Repository, people))
		must.Save(t, v.Repository, filledWith[shape](signed{By: automap.RefTo[person]("ann"), Owner: automap.RefTo[person]("bob")}))

		object := v.get("plain.by", "byKey.by", "items.by", "log.by")
		for _, s := range []shape{object.Plain, object.ByKey["k"], object.Items[0], object.Log.Items()[0]} {
			require.NotNil(t, s.(signed).By.Value())
			assert.Equal(t, "ann", s.(signed).By.Value().ID)
		}
		unselected := object.Slice[0].(signed)
		assert.Nil(t, unselected.By.Value())
		assert.NotNil(t, unselected.Owner.Value(), "eager")
		assert.Equal(t, "ann", must.Get(unselected.By.Load(t.Context()))(t).ID)
	})
}

func TestAValueThatIsNoVariantIsNotStored(t *testing.T) {
	cycle := group{make([]shape, 1)}
	cycle.Shapes[0] = cycle
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, v := t.Context(), deploy[everywhere[shape]](t, bed, shapes)
		must.Save(t, v.Repository, filledWith[shape](circle{}))
		before := bed.Dump()
		for cause, bad := range map[string]shape{
			"stranger is no variant of evolve_test.shape: add it to WithVariants": group{[]shape{stranger{}}},
			"a *evolve_test.circle is no variant":                                 &circle{},
			"is nil":                                                              (*label)(nil),
			`a member "type" of its own`:                                          attributes{"type": 1},
			"contains itself":                                                     cycle,
			"invalid UTF-8":                                                       circle{ID: "\xff"},
		} {
			object := v.get()
			object.Items[0] = bad
			for _, err := range []error{v.Save(ctx, object), testbed.ErrOf(object.Log.Append(ctx, bad)), testbed.ErrOf(object.Set.Insert(ctx, bad))} {
				assert.ErrorIs(t, err, automap.ErrInvalid, cause)
				assert.ErrorContains(t, err, cause)
				assert.NotContains(t, err.Error(), "MarshalToFunc")
			}
		}
		_, err := automap.UpdateItem(ctx, v.Repository, automap.Path{"a", "items", "0"}, func(s *shape) error { *s = nil; return nil })
		assert.ErrorContains(t, err, "an item is nil")
		object := v.get()
		object.Items[0] = nil
		assert.ErrorContains(t, v.Save(ctx, object), "an item is nil")
		object.Items[0] = signed{At: time.Now().In(time.FixedZone("", 1))}
		assert.ErrorContains(t, v.Save(ctx, object), "time zone")
		assert.Equal(t, before, bed.Dump())
	})
}

func TestAnUnknownStoredVariantIsDamage(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		v := deploy[with[[]shape]](t, bed, shapes)
		const unknown, unnamed = `names an unknown variant: add it to WithVariants, which has ["arrow"`, `no object with the member "type"`
		for stored, cause := range map[string]string{
			`{"type":"private"}`: unknown, `{"type":7}`: unknown, `{"type":"group","shapes":[{"type":"private"}]}`: unknown, `{"r":1}`: unnamed, `"private"`: unnamed,
		} {
			storePlain(bed, `{"id":"a","f":[`+stored+`]}`)
			_, err := v.Update(t.Context(), "a", func(*with[[]shape]) error { return nil })
			require.ErrorIs(t, err, automap.ErrCorrupt, stored)
			assert.ErrorContains(t, err, cause)
			assert.NotContains(t, err.Error(), "private")
		}
		storePlain(bed, `{"id":"a","f":[{"type":"circle","r":"large"}]}`)
		assert.ErrorIs(t, testbed.ErrOf(v.Fetch(t.Context(), "a")), automap.ErrCorrupt)
	})
}

func TestEachRepositoryHasItsOwnVariants(t *testing.T) {
	bed := testbed.Memory.New(t)
	deploy[with[shape]](t, bed, shapes).edit(func(w *with[shape]) { w.F = circle{} })
	other := must.Open[with[shape]](t, bed.Backend, automap.WithVariants("kind", map[string]shape{"round": circle{}}))
	must.Save(t, other, &with[shape]{ID: "a", F: circle{}})
	assert.Equal(t, `{"id":"a","f":{"type":"circle","r":0}}`, bed.Dump()["doc:a"].String)
	assert.Equal(t, `{"id":"a","f":{"kind":"round","r":0}}`, bed.Dump()["with:a"].String)
}

type (
	word      string
	moment    struct{ time.Time }
	typed     struct{ Type string }
	withLog   struct{ Log automap.AppendList[int] }
	withIndex struct {
		N int `automap:"index"`
	}
)

func (word) isShape()      {}
func (moment) isShape()    {}
func (typed) isShape()     {}
func (withLog) isShape()   {}
func (withIndex) isShape() {}

func TestWrongVariantsAreRefused(t *testing.T) {
	only := func(s shape) error {
		return refusal[with[shape]](automap.WithVariants("type", map[string]shape{"x": s}))
	}
	for remedy, err := range map[string]error{
		"name its types with WithVariants":                          refusal[with[shape]](),
		"word, whose JSON is not an object":                         only(word("")),
		"moment, whose JSON is not an object":                       only(moment{}),
		`has the field Type under the name "type"`:                  only(typed{}),
		"withLog.Log: a AppendList needs a place of its own":        only(withLog{}),
		"withIndex.N: the index tag cannot work here":               only(withIndex{}),
		`the variant "x" is nil`:                                    only(nil),
		"a value can be stored under one name only":                 refusal[with[shape]](automap.WithVariants("type", map[string]shape{"a": circle{}, "b": circle{}})),
		"needs a name in UTF-8 that is not empty":                   refusal[with[shape]](automap.WithVariants("type", map[string]shape{"": circle{}})),
		"the member that tells the variant needs a name":            refusal[with[shape]](automap.WithVariants("", map[string]shape{"a": circle{}})),
		"the map is empty":                                          refusal[with[shape]](automap.WithVariants[shape]("type", nil)),
		"circle is no interface":                                    refusal[with[circle]](automap.WithVariants("type", map[string]circle{"a": {}})),
		"declare an interface type for them":                        refusal[with[any]](automap.WithVariants("type", map[string]any{"a": circle{}})),
		"twice for evolve_test.shape: put all its variants in one ": refusal[with[shape]](shapes, shapes),
	} {
		assert.ErrorIs(t, err, automap.ErrInvalid, remedy)
		assert.ErrorContains(t, err, remedy)
	}
}

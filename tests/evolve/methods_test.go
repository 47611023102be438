package evolve_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
)

// defaultedRoot has a default for "n", and takes it from "count", the name that it once had.
type defaultedRoot struct {
	automap.Root
	ID   string  `json:"id"`
	N    int     `json:"n"`
	Note string  `json:"note,omitempty"`
	Part oldPart `json:"part,omitzero"`
}

func (d *defaultedRoot) UnmarshalJSON(data []byte) error {
	type plain defaultedRoot
	d.N = 7
	return json.Unmarshal(data, &struct {
		*plain
		Count *int `json:"count"`
	}{(*plain)(d), &d.N})
}

type (
	defaultedPart  oldPart
	defaultedEntry struct{ A int }
)

func (p *defaultedPart) UnmarshalJSON(data []byte) error {
	p.A = 7
	return json.Unmarshal(data, (*oldPart)(p))
}

func (e *defaultedEntry) UnmarshalJSON(data []byte) error {
	type plain defaultedEntry
	e.A = 7
	return json.Unmarshal(data, (*plain)(e))
}

// holder has a P in each kind of place, and an E in each kind of list whose items have no id.
type holder[P, E any] struct {
	automap.Root
	ID        string              `json:"id"`
	Nested    P                   `json:"nested"`
	Pointer   *P                  `json:"pointer"`
	Slice     []P                 `json:"slice"`
	ByKey     map[string]P        `json:"byKey"`
	Items     automap.List[*P]    `json:"items"`
	Lazy      automap.LazyList[P] `json:"lazy"`
	Bare      []E                 `json:"bare"`
	BareItems automap.List[E]     `json:"bareItems"`
	BareLazy  automap.LazyList[E] `json:"bareLazy"`
}

// eachWay runs test with each call that stores a change to the object.
func eachWay[T any](t *testing.T, v version[T], forget func(*T), test func(t *testing.T, write func(change func(*T)))) {
	ctx := t.Context()
	for name, write := range map[string]func(change func(*T)) error{
		"Save": func(change func(*T)) error {
			object := v.get()
			change(object)
			return v.Save(ctx, object)
		},
		"Update": func(change func(*T)) error {
			_, err := v.Update(ctx, "a", func(object *T) error { change(object); return nil })
			return err
		},
		"Replace": func(change func(*T)) error {
			object := v.get()
			change(object)
			forget(object)
			return v.Replace(ctx, object)
		},
	} {
		t.Run(name, func(t *testing.T) {
			test(t, func(change func(*T)) { require.NoError(t, write(change)) })
		})
	}
}

func TestUnknownMembersSurviveARootWithUnmarshalJSON(t *testing.T) {
	cases := map[string]struct {
		stored string
		change func(*defaultedRoot)
		want   string
	}{
		"an unknown member stays": {
			`{"id":"a","n":1,"extra":true}`, func(d *defaultedRoot) { d.N++ }, `{"id":"a","n":2,"extra":true}`,
		},
		"in a nested struct too": {
			`{"id":"a","part":{"id":"p","a":1,"b":2}}`, func(d *defaultedRoot) { d.Part.A++ }, `{"id":"a","n":7,"part":{"id":"p","a":2,"b":2}}`,
		},
		"a legacy member goes": {
			`{"id":"a","count":1,"extra":true}`, func(d *defaultedRoot) { d.N++ }, `{"id":"a","n":2,"extra":true}`,
		},
		"a cleared member goes": {
			`{"id":"a","n":1,"note":"x","extra":true}`, func(d *defaultedRoot) { d.Note = "" }, `{"id":"a","n":1,"extra":true}`,
		},
	}
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		old := deploy[defaultedRoot](t, bed)
		eachWay(t, old, func(d *defaultedRoot) { d.Root = automap.Root{} }, func(t *testing.T, write func(func(*defaultedRoot))) {
			for name, c := range cases {
				storePlain(bed, c.stored)
				write(c.change)
				assert.Equal(t, c.want, bed.Dump()[bed.RootKey("doc", "a")].String, name)
			}
		})
	})
}

func TestUnknownMembersSurviveUnmarshalJSONInEveryPlace(t *testing.T) {
	type (
		entry  struct{ A, B int }
		narrow = holder[defaultedPart, defaultedEntry]
		wide   = holder[newPart, entry]
	)
	create := func(d *wide) {
		x, y := newPart{oldPart{"x", 1}, 10}, newPart{oldPart{"y", 2}, 20}
		entries := []entry{{1, 10}, {2, 20}, {3, 30}}
		d.Nested, d.Pointer, d.Slice, d.ByKey = x, &x, []newPart{x, y}, map[string]newPart{"k": x}
		d.Items, d.Lazy = automap.List[*newPart]{&x, &y}, automap.LazyListOf(x, y)
		d.Bare, d.BareItems, d.BareLazy = entries, entries, automap.LazyListOf(entries...)
	}
	change := func(d *narrow) {
		d.Nested.A, d.Pointer.A, d.Slice[0].A, d.Items[0].A = 5, 5, 5, 5
		d.ByKey["k"] = defaultedPart{"x", 5}
		d.Lazy.Add(defaultedPart{"x", 5})
		slices.Reverse(d.Slice)
		slices.Reverse(d.Items)
		moved := []defaultedEntry{{3}, {2}}
		d.Bare, d.BareItems, d.BareLazy = moved, moved, automap.LazyListOf(moved...)
	}
	const x, y, entries = `{"id":"x","a":5,"b":10}`, `{"id":"y","a":2,"b":20}`, `[{"A":3,"B":30},{"A":2,"B":20}]`
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		old, next := deploy[narrow](t, bed), deploy[wide](t, bed)
		eachWay(t, old, func(d *narrow) { d.Root = automap.Root{} }, func(t *testing.T, write func(func(*narrow))) {
			bed.Reset()
			next.edit(create)
			write(change)
			version[wide]{next.Repository, t}.expect(`{"id":"a","nested":`+x+`,"pointer":`+x+`,"byKey":{"k":`+x+`},
				"slice":[`+y+`,`+x+`],"items":[`+y+`,`+x+`],"lazy":[`+x+`,`+y+`],
				"bare":`+entries+`,"bareItems":`+entries+`,"bareLazy":`+entries+`}`, "lazy", "bareLazy")
		})
		for _, list := range []string{"items", "lazy"} {
			_, err := automap.UpdateItem(t.Context(), old.Repository, automap.Path{"a", list, "y"}, func(p *defaultedPart) error {
				p.A = 9
				return nil
			})
			require.NoError(t, err)
		}
		got, want := next.get("lazy"), newPart{oldPart{"y", 9}, 20}
		assert.Equal(t, want, *got.Items[0])
		assert.Equal(t, want, got.Lazy.Items()[1])
	})
}

func TestAListSurvivesARootWithUnmarshalJSON(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		old, next := deploy[defaultedRoot](t, bed), deploy[with[automap.List[item]]](t, bed)
		next.edit(func(d *with[automap.List[item]]) { d.F = []item{{ID: "x"}} })
		old.edit(func(d *defaultedRoot) { d.N++ })
		next.expect(`{"id":"a","n":8,"f":[{"id":"x"}]}`)
	})
}

// wrapped is encoded as its value alone.
type wrapped[T any] struct{ value T }

func (w wrapped[T]) MarshalJSON() ([]byte, error)     { return json.Marshal(w.value) }
func (w *wrapped[T]) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &w.value) }

func TestUnknownMembersFollowATaggedIDInsideAWrapper(t *testing.T) {
	type keyed struct {
		Key string `json:"key" automap:"id"`
		N   int    `json:"n"`
	}
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		storePlain(bed, `{"id":"a","f":[{"key":"1","n":0,"extra":1},{"key":"2","n":0,"extra":2}]}`)
		deploy[with[wrapped[[]keyed]]](t, bed).edit(func(w *with[wrapped[[]keyed]]) { w.F.value = []keyed{{"3", 0}, {"2", 5}} })
		assert.JSONEq(t, `{"id":"a","f":[{"key":"3","n":0},{"key":"2","n":5,"extra":2}]}`, bed.Dump()[bed.RootKey("doc", "a")].String)
	})
}

package core_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// interop reads a dump that the JavaScript library made.
func interop(t *testing.T, name string) backend.Dump {
	data, err := os.ReadFile(filepath.Join("..", "..", "testdata", "interop", name+".json"))
	require.NoError(t, err)
	var dump backend.Dump
	require.NoError(t, json.Unmarshal(data, &dump))
	for key, entry := range dump {
		entry.Type = backend.TypeString
		switch {
		case entry.Hash != nil:
			entry.Type = backend.TypeHash
		case entry.List != nil:
			entry.Type = backend.TypeList
		}
		dump[key] = entry
	}
	return dump
}

// assertSameLayout compares the keys, fields and JSON values of two dumps. got also has a meta hash for root.
func assertSameLayout(t *testing.T, want, got backend.Dump, root string) {
	assert.Contains(t, got, root+"::meta")
	require.Len(t, got, len(want)+1)
	for key, w := range want {
		g := got[key]
		require.Equal(t, []any{w.Type, len(w.Hash), len(w.List)}, []any{g.Type, len(g.Hash), len(g.List)}, key)
		if w.Type == backend.TypeString {
			assert.JSONEq(t, w.String, g.String, key)
		}
		for field, value := range w.Hash {
			assert.JSONEq(t, value, g.Hash[field], key)
		}
		assert.Equal(t, w.List, g.List, key)
	}
}

func TestInteropBuilding(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, theirs := t.Context(), interop(t, "building")
		repo := holding(t, bed.Backend, building())
		assertSameLayout(t, theirs, bed.Dump(), "building:foo")

		bed.Reset()
		bed.Load(theirs)
		b, stale := must.Fetch(t, repo, "foo", everything), must.Fetch(t, repo, "foo")
		assert.Equal(t, []string{"102", "101"}, flatIDs(b))
		assert.Equal(t, must.JSON(t, building()), must.JSON(t, b))
		require.NoError(t, repo.Save(ctx, b))
		assert.Equal(t, theirs, bed.Dump(), "reading, and saving no change, write nothing")

		b.Flats[1].Bedrooms++
		require.NoError(t, repo.Save(ctx, b))
		assert.NotEmpty(t, b.Rev())
		stale.Name = "late"
		assert.ErrorIs(t, repo.Save(ctx, stale), automap.ErrConflict)

		bed.Reset()
		bed.Load(theirs)
		require.NoError(t, repo.Delete(ctx, "foo"))
		assert.Empty(t, bed.Dump())
	})
}

func TestInteropNestedStruct(t *testing.T) {
	type (
		room struct {
			ID   int     `json:"id"`
			Size float64 `json:"size"`
		}
		wing struct {
			Name  string             `json:"name"`
			Rooms automap.List[room] `json:"rooms"`
		}
		house struct {
			automap.Root
			ID   string `json:"id"`
			Wing wing   `json:"wing"`
		}
	)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		theirs, want := interop(t, "nested-struct"), wing{"east", automap.List[room]{{7, 12.5}, {3, 9}}}
		repo := holding(t, bed.Backend, &house{ID: "foo", Wing: want})
		assertSameLayout(t, theirs, bed.Dump(), "house:foo")
		bed.Reset()
		bed.Load(theirs)
		assert.Equal(t, want, must.Fetch(t, repo, "foo").Wing)
	})
}

func TestInteropTiedOrder(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Load(interop(t, "tied-order"))
		repo := must.Open[Building](t, bed.Backend)
		want := []Person{{ID: "a", Name: "Ann"}, {ID: "c", Name: "Cy"}, {ID: "b", Name: "Bo"}}
		b := must.Fetch(t, repo, "foo")
		assert.Equal(t, want, load(t, &b.Visitors))

		b = must.Fetch(t, repo, "foo")
		b.Visitors.Add(Person{ID: "0"})
		require.NoError(t, repo.Save(t.Context(), b))
		assert.Equal(t, append(want, Person{ID: "0"}), load(t, &b.Visitors))
	})
}

func TestInteropUnescapedItemID(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Load(interop(t, "unescaped-item-id"))
		_, err := must.Open[Building](t, bed.Backend).Fetch(t.Context(), "foo", automap.With("flats.mail"))
		assert.ErrorIs(t, err, automap.ErrCorrupt)
		assert.Regexp(t, `12%3A30.*colon.*escape`, err.Error())
	})
}

func TestFaultsOfTheJavaScriptLibrary(t *testing.T) {
	for name, test := range map[string]func(*testing.T, *testbed.Bed){
		"a removed item stays removed": func(t *testing.T, bed *testbed.Bed) {
			b := building()
			repo := holding(t, bed.Backend, b)
			b.Flats = b.Flats[1:]
			require.NoError(t, repo.Save(t.Context(), b))
			assert.Equal(t, []string{"101"}, flatIDs(must.Fetch(t, repo, "foo")))
			assert.NotContains(t, must.JSON(t, bed.Keys()), "102")
		},
		"twenty increments make twenty": func(t *testing.T, bed *testbed.Bed) { raceIncrements(t, bed, 20, 1) },
		"a text with a colon": func(t *testing.T, bed *testbed.Bed) {
			repo := holding(t, bed.Backend, &Building{ID: "foo", Name: "Note: two rooms"})
			assert.Equal(t, "Note: two rooms", must.Fetch(t, repo, "foo").Name)
		},
		"an id with a space": func(t *testing.T, bed *testbed.Bed) {
			repo := holding(t, bed.Backend, &Building{ID: "my house", Flats: flats(2)})
			assert.Len(t, must.Fetch(t, repo, "my house").Flats, 2)
		},
		"items without an id": func(t *testing.T, bed *testbed.Bed) {
			type (
				person struct{ Name string }
				flat   struct {
					Persons automap.List[person] `json:"persons"`
				}
				building struct {
					Keyed
					Flats automap.List[flat] `json:"flats"`
				}
			)
			want := automap.List[flat]{{automap.List[person]{{"Ann"}, {"Bo"}}}, {}}
			repo := holding(t, bed.Backend, &building{Keyed{ID: "foo"}, want})
			assert.Equal(t, want, must.Fetch(t, repo, "foo").Flats)
			assert.Equal(t, testbed.Hash("0", `{"i":0,"json":{"Name":"Ann"}}`, "1", `{"i":1,"json":{"Name":"Bo"}}`), bed.Dump()["building:foo:flats:0:persons"])
		},
		"the first entries of an AppendList": func(t *testing.T, bed *testbed.Bed) {
			repo := holding(t, bed.Backend, building())
			assert.Equal(t, building().Mail.Items(), load(t, &must.Fetch(t, repo, "foo").Mail))
		},
		"Save leaves the object as it was": func(t *testing.T, bed *testbed.Bed) {
			b := building()
			first := b.Flats[0]
			holding(t, bed.Backend, b)
			assert.Same(t, first, b.Flats[0])
			assert.Equal(t, must.JSON(t, building()), must.JSON(t, b))
		},
	} {
		t.Run(name, func(t *testing.T) { testbed.Each(t, test) })
	}
}

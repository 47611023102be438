package core_test

import (
	"encoding/json"
	"math/big"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// likeStdlib returns a test that saves each value over the one before it, with encoding/json as the judge of both
// what is stored and what comes back.
func likeStdlib[V any](values ...V) func(*testing.T, *testbed.Bed) {
	return func(t *testing.T, bed *testbed.Bed) {
		plain := must.Open[Everywhere[V]](t, bed.Backend)
		cached := must.Open[Everywhere[V]](t, bed.Backend, automap.WithCache(automap.CacheConfig{}))
		for _, repo := range []*automap.Repository[Everywhere[V]]{plain, cached} {
			bed.Reset()
			e := &Everywhere[V]{ID: "e"}
			for _, v := range values {
				encoded := must.JSON(t, &v)
				var want V
				require.NoError(t, json.Unmarshal([]byte(encoded), &want))
				e.put(v)
				require.NoError(t, repo.Save(t.Context(), e))

				var stored Cell[json.RawMessage]
				require.NoError(t, json.Unmarshal([]byte(bed.Dump()["everywhere:e"].String), &stored))
				assert.JSONEq(t, encoded, string(stored.V))
				assert.Equal(t, want, must.Fetch(t, repo, "e").V)
				e = must.Fetch(t, repo, "e", automap.With("Lazy", "Log"))
				assert.Equal(t, []V{want, want, want, want}, e.all())

				rev := e.Rev()
				require.NoError(t, repo.Save(t.Context(), e))
				assert.Equal(t, rev, e.Rev(), "nothing has changed")
			}
		}
	}
}

type (
	// shout marshals through a pointer, and keeps its state out of sight.
	shout struct{ text *string }
	level int
	// unset has its own idea of zero.
	unset struct{ N int }

	Inner struct{ A, B int }
	Other struct{ B, C int }
	inner struct{ D int }
)

func (s *shout) MarshalJSON() ([]byte, error) {
	if s.text == nil {
		return []byte("null"), nil
	}
	return json.Marshal(strings.ToUpper(*s.text))
}

func (s *shout) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &s.text) }
func (l level) MarshalText() ([]byte, error)     { return []byte(strings.Repeat("*", int(l))), nil }
func (u unset) IsZero() bool                     { return u.N < 0 }

func (l *level) UnmarshalText(text []byte) error {
	*l = level(len(text))
	return nil
}

func TestAStructMeansWhatItMeansToEncodingJSON(t *testing.T) {
	type (
		tags struct {
			Renamed int `json:"a b"`
			Skipped int `json:"-"`
			Dash    int `json:"-,"` //nolint:staticcheck // The name is a dash.
			private int
		}
		omitted struct {
			N     int            `json:",omitempty"`
			S     []int          `json:",omitempty"`
			P     *int           `json:",omitempty"`
			M     map[string]int `json:",omitzero"`
			T     time.Time      `json:",omitzero"`
			Unset unset          `json:",omitzero"`
		}
		quoted struct {
			N int64    `json:",string"`
			B bool     `json:",string"`
			S string   `json:",string"`
			F *float64 `json:",string"`
		}
		embedding struct {
			Inner
			*Other
			inner
			A string
		}
		named struct {
			Inner `json:"inner"`
		}
		cased     struct{ Name, NAME string }
		recursive struct {
			Kids  []recursive
			ByKey map[string]*recursive
		}
		plain struct {
			Tags      tags
			Omitted   omitted
			Quoted    quoted
			Embedding embedding
			Named     named
			Cased     cased
			URL       url.URL
			Bytes     Cell[[]byte]
			Array     [2]byte
			Time      *time.Time
			Duration  time.Duration
			Float     float32
			Keys      map[int8]bool
			Recursive recursive
			Lists     map[string]automap.List[Person] `json:",omitempty"`
		}
		custom struct {
			Shout  shout
			Levels map[level]level
			Addr   Cell[netip.Addr]
			Big    *big.Int
			Number json.Number
			Raw    json.RawMessage
		}
	)
	noon := time.Date(2024, 2, 29, 12, 0, 0, 1, time.UTC)
	for name, test := range map[string]func(*testing.T, *testbed.Bed){
		"tags":        likeStdlib(within[plain](tags{1, 2, 3, 4}, tags{})...),
		"omitted":     likeStdlib(within[plain](omitted{1, []int{1}, new(0), map[string]int{}, noon, unset{1}}, omitted{S: []int{}, Unset: unset{-1}})...),
		"string":      likeStdlib(within[plain](quoted{1<<53 + 1, true, `"`, new(1.5)}, quoted{})...),
		"embedding":   likeStdlib(within[plain](embedding{Inner{1, 2}, &Other{3, 4}, inner{5}, "a"}, embedding{}, embedding{Other: &Other{}})...),
		"named":       likeStdlib(within[plain](named{Inner{1, 2}})...),
		"letter case": likeStdlib(within[plain](cased{"a", "b"}, cased{NAME: "c"})...),
		"marshaler":   likeStdlib(within[custom](shout{new("a")}, shout{new("b")}, shout{})...),
		"text":        likeStdlib(within[custom](map[level]level{1: 2, 3: 0}, map[level]level{1: 3})...),
		"library":     likeStdlib(within[custom](Cell[netip.Addr]{netip.MustParseAddr("::1")}, Cell[netip.Addr]{})...),
		"big":         likeStdlib(within[custom](new(big.Int).Lsh(big.NewInt(1), 100), big.NewInt(1), nil)...),
		"url":         likeStdlib(within[plain](url.URL{Scheme: "https", Host: "example.com"}, url.URL{})...),
		"Number":      likeStdlib(within[custom, json.Number]("1.10", "1.1", "123456789012345678901234567890", "")...),
		"RawMessage":  likeStdlib(within[custom](json.RawMessage(`{"b":1,"a":[1.0]}`), json.RawMessage(`{"c":2}`), json.RawMessage(`"x"`), nil)...),
		"any":         likeStdlib[any](1, "1", Inner{1, 2}, map[string]any{"C": []byte("x")}, []any{nil, 1.5}, noon, nil),
		"bytes":       likeStdlib(within[plain](Cell[[]byte]{[]byte("\xff")}, Cell[[]byte]{})...),
		"arrays":      likeStdlib(within[plain]([2]byte{1, 2}, [2]byte{})...),
		"time":        likeStdlib(within[plain](&noon, nil)...),
		"duration":    likeStdlib(within[plain](90*time.Minute, -1)...),
		"float32":     likeStdlib(within[plain, float32](0.1, 1e21, 1e-7)...),
		"number keys": likeStdlib(within[plain](map[int8]bool{-1: true, 2: false}, map[int8]bool{2: true})...),
		"recursive":   likeStdlib(within[plain](recursive{Kids: []recursive{{ByKey: map[string]*recursive{"a": {}, "b": nil}}}}, recursive{})...),
		"inline List": likeStdlib(within[plain](map[string]automap.List[Person]{"a": {{ID: "1"}, {ID: "1"}}}, nil)...),
	} {
		t.Run(name, func(t *testing.T) { testbed.Each(t, test) })
	}
}

func TestAChangeInPlaceIsSaved(t *testing.T) {
	type deep struct {
		Map   map[string][]int
		Any   any
		Raw   json.RawMessage
		Big   *big.Int
		Shout shout
	}
	for name, options := range map[string][]automap.RepoOption{"plain": nil, "cached": {automap.WithCache(automap.CacheConfig{})}} {
		t.Run(name, func(t *testing.T) {
			b := &Box[automap.List[*deep]]{ID: "b", V: automap.List[*deep]{{
				map[string][]int{"k": {1}}, map[string]any{}, json.RawMessage("1"), big.NewInt(1), shout{new("A")},
			}}}
			repo := holding(t, testbed.Memory.New(t).Backend, b, options...)
			for round, d := range []func() *deep{func() *deep { return b.V[0] }, func() *deep { b = must.Fetch(t, repo, "b"); return b.V[0] }} {
				for i, edit := range []func(*deep){
					func(d *deep) { d.Map["k"][0]++ },
					func(d *deep) { d.Any.(map[string]any)["k"] = round },
					func(d *deep) { d.Raw[0]++ },
					func(d *deep) { d.Big.Add(d.Big, big.NewInt(1)) },
					func(d *deep) { *d.Shout.text += "A" },
				} {
					before := must.JSON(t, b)
					edit(d())
					assert.Equal(t, before, must.JSON(t, must.Fetch(t, repo, "b")), "edit %d is not saved yet", i)
					require.NoError(t, repo.Save(t.Context(), b))
					assert.Equal(t, must.JSON(t, b), must.JSON(t, must.Fetch(t, repo, "b")), "edit %d", i)
				}
			}
		})
	}
}

// Rooms and Sheds are exported so that a pointer to them can be embedded.
type (
	Rooms struct {
		Rooms automap.List[Person] `json:"rooms,omitempty"`
	}
	Sheds struct {
		Sheds automap.LazyList[Person] `json:"the sheds,omitzero"`
	}
)

func TestListsInEmbeddedStructs(t *testing.T) {
	type farm struct {
		Keyed
		Rooms
		*Sheds
		Last automap.List[int] `json:"-"`
	}
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		people := []Person{{ID: "p"}}
		f := &farm{Keyed{ID: "f"}, Rooms{people}, &Sheds{automap.LazyListOf(people...)}, automap.List[int]{1}}
		repo := holding(t, bed.Backend, f)
		assert.Equal(t, []string{"farm:f", "farm:f::meta", "farm:f:rooms", "farm:f:the%20sheds"}, bed.Keys())
		f = must.Fetch(t, repo, "f")
		assert.EqualValues(t, people, f.Rooms.Rooms)
		assert.Equal(t, people, load(t, &f.Sheds.Sheds))
		assert.Nil(t, f.Last)

		f.Rooms.Rooms, f.Sheds = nil, nil
		require.NoError(t, repo.Save(t.Context(), f))
		assert.Equal(t, []string{"farm:f", "farm:f::meta"}, bed.Keys())
		assert.Equal(t, `{"ID":"f","rooms":"farm:f:rooms {\"type\":\"hash\"}"}`, bed.Dump()["farm:f"].String)
		assert.Nil(t, must.Fetch(t, repo, "f").Sheds)
	})
}

func TestListsOfScalarsAndInRecursiveStructs(t *testing.T) {
	type link struct {
		Bytes automap.List[byte]
		Words automap.List[*string]
		Grid  automap.List[[]int]
		Next  *link
	}
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		b := &Box[link]{ID: "b", V: link{Bytes: []byte{1, 1}, Next: &link{Words: []*string{new("")}, Next: &link{Grid: [][]int{{1}, {}, nil}}}}}
		repo := holding(t, bed.Backend, b)
		assert.Equal(t, b.V, must.Fetch(t, repo, "b").V)
		assert.Contains(t, bed.Dump(), "box:b:v:Next:Next:Grid")
		b.V.Next = b.V.Next.Next
		require.NoError(t, repo.Save(t.Context(), b))
		assert.Equal(t, b.V, must.Fetch(t, repo, "b").V)
		assert.Equal(t, []string{"box:b", "box:b::meta", "box:b:v:Bytes", "box:b:v:Next:Grid"}, bed.Keys())
	})
}

func TestStoredNamesMatchInAnyLetterCase(t *testing.T) {
	bed := testbed.Memory.New(t)
	bed.Load(backend.Dump{"building:foo": testbed.Text(`{"ID":"foo","NAME":"old","Flats":[{"Id":"1"}]}`)})
	repo := must.Open[Building](t, bed.Backend)
	b := must.Fetch(t, repo, "foo")
	assert.Equal(t, "old", b.Name)
	b.Name = ""
	require.NoError(t, repo.Save(t.Context(), b))
	b = must.Fetch(t, repo, "foo")
	assert.Empty(t, b.Name)
	assert.Equal(t, []string{"1"}, flatIDs(b))
}

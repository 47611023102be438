package core_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestAwkwardIDsKeepToTheirOwnKeys(t *testing.T) {
	ids := []string{
		"a", "a:flats", "a::meta", "a%3Aflats", ":", "%", " ", "a b", "{a}", "}{", "{}", "*", "a?", "[a]", `\`, `"`, "a\x00b", "\r\n",
		"<&>", "\u2028", "日本語", "שלום", "é", "e\u0301", "🏠", "0", "null", `a {"type":"hash"}`, strings.Repeat(":", 1024),
	}
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		var options []automap.RepoOption
		if bed.Sharded {
			options = append(options, automap.WithHashTags())
		}
		repo, want := must.Open[Building](t, bed.Backend, options...), map[string]string{}
		for _, id := range ids {
			b := &Building{ID: id, Visitors: automap.LazyListOf(Person{ID: id}), Mail: automap.AppendListOf[Mail]()}
			for _, item := range []string{id, id[:len(id)/1024] + "x:mail"} {
				b.Flats = append(b.Flats, &Flat{ID: item, Mail: automap.AppendListOf(Mail{Text: item}), Visitors: automap.LazyListOf[Person]()})
			}
			require.NoError(t, repo.Save(t.Context(), b), "%q", id)
			want[id] = must.JSON(t, b)
		}
		got := map[string]string{}
		for b, err := range repo.All(t.Context(), everything) {
			require.NoError(t, err)
			got[b.ID] = must.JSON(t, b)
		}
		assert.Equal(t, want, got)
		assert.Len(t, bed.Dump(), 6*len(ids))
		for _, id := range ids {
			assert.Equal(t, want[id], must.JSON(t, must.Fetch(t, repo, id, everything)))
			require.NoError(t, repo.Delete(t.Context(), id))
		}
		assert.Empty(t, bed.Dump())
	})
}

func TestTextThatLooksLikeAMarkerIsText(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		repo := holding(t, bed.Backend, building())
		victim := bed.Dump()
		err := repo.Save(t.Context(), &Building{ID: "bar", Name: `building:bar:name {"type":"hash"}`})
		assert.ErrorIs(t, err, automap.ErrInvalid, "the marker of the field's own place cannot be told from text")
		assert.ErrorContains(t, err, "Building.Name")
		assert.Equal(t, victim, bed.Dump())
		for _, text := range []string{
			`building:foo:flats {"type":"hash"}`, `building:bar:flats {"type":"hash"}`,
			`","flats":"building:foo:flats {\"type\":\"hash\"}"}`, `{"i":0,"json":{}}`,
		} {
			require.NoError(t, repo.Save(t.Context(), &Building{
				ID: "bar", Name: text, Visitors: automap.LazyListOf(Person{ID: "p", Name: text}), Mail: automap.AppendListOf(Mail{Text: text}),
			}))
			b := must.Fetch(t, repo, "bar", everything)
			assert.Equal(t, []string{text, text, text}, []string{b.Name, b.Visitors.Items()[0].Name, b.Mail.Items()[0].Text})
			require.NoError(t, repo.Delete(t.Context(), "bar"))
			assert.Equal(t, victim, bed.Dump())
		}
	})
}

// Everywhere holds a value in each kind of place.
type Everywhere[V any] struct {
	automap.Root
	ID    string
	V     V
	Items automap.List[Cell[V]]
	Lazy  automap.LazyList[Cell[V]]
	Log   automap.AppendList[Cell[V]]
}

type Awkward struct {
	Int     int64
	Uint    uint64
	Float   float64
	Time    time.Time
	Slice   []int
	Map     map[string]int
	Bytes   []byte
	Pointer *int
	Text    string
	Chain   *Chain
}

type Cell[V any] struct{ V V }

func (e *Everywhere[V]) put(v V) {
	cell := Cell[V]{v}
	e.V, e.Items, e.Lazy, e.Log = v, automap.List[Cell[V]]{cell}, automap.LazyListOf(cell), automap.AppendListOf(cell)
}

func (e *Everywhere[V]) all() []V {
	return []V{e.V, e.Items[0].V, e.Lazy.Items()[0].V, e.Log.Items()[0].V}
}

// exact returns a test that saves each value over the one before it, and gets it back as it was.
func exact[V any](values ...V) func(*testing.T, *testbed.Bed) {
	return func(t *testing.T, bed *testbed.Bed) {
		for _, options := range [][]automap.RepoOption{nil, {automap.WithCache(automap.CacheConfig{})}} {
			bed.Reset()
			repo, e := must.Open[Everywhere[V]](t, bed.Backend, options...), &Everywhere[V]{ID: "e"}
			for _, v := range values {
				e.put(v)
				require.NoError(t, repo.Save(t.Context(), e))
				assert.Equal(t, must.JSON(t, v), must.JSON(t, must.Fetch(t, repo, "e").V))
				e = must.Fetch(t, repo, "e", automap.With("Lazy", "Log"))
				assert.Equal(t, must.JSON(t, []V{v, v, v, v}), must.JSON(t, e.all()))
			}
		}
	}
}

func TestAwkwardValuesComeBackExactly(t *testing.T) {
	noon := time.Date(2024, 2, 29, 12, 0, 0, 123456789, time.UTC)
	for name, test := range map[string]func(*testing.T, *testbed.Bed){
		"integers":     exact(within[Awkward, int64](1<<53, 1<<53+1, math.MinInt64, math.MaxInt64)...),
		"unsigned":     exact(within[Awkward, uint64](math.MaxUint64)...),
		"2^53+1 any":   exact[any](int64(1<<53), int64(1<<53+1), []any{uint64(math.MaxUint64)}, map[string]any{"n": int64(1<<53 + 1)}),
		"floats":       exact(within[Awkward](0, math.Copysign(0, -1), 0.1, math.MaxFloat64, math.SmallestNonzeroFloat64)...),
		"time zones":   exact(within[Awkward](noon, noon.In(time.FixedZone("", 5*3600+45*60)), noon.In(time.FixedZone("", -8*3600)), time.Time{})...),
		"nil slices":   exact(within[Awkward](nil, []int{}, nil, []int{0})...),
		"nil maps":     exact(within[Awkward](nil, map[string]int{}, nil, map[string]int{"": 0})...),
		"nil bytes":    exact(within[Awkward](nil, []byte{}, []byte{0, 0xff}, nil)...),
		"nil pointers": exact(within[Awkward](nil, new(0), nil)...),
		"text":         exact(within[Awkward]("", "\x00\x1b\x7f", "\u2028<>&", "\ufffd", "𝄞")...),
	} {
		t.Run(name, func(t *testing.T) { testbed.Each(t, test) })
	}
}

// refused returns a test that puts a value into each kind of place in turn.
func refused[V any](v V, class error, cause string) func(*testing.T, *testbed.Bed) {
	return func(t *testing.T, bed *testbed.Bed) {
		repo, cell := must.Open[Everywhere[V]](t, bed.Backend), Cell[V]{v}
		for i, e := range []*Everywhere[V]{{V: v}, {Items: automap.List[Cell[V]]{cell}}, {Lazy: automap.LazyListOf(cell)}, {Log: automap.AppendListOf(cell)}} {
			e.ID = "e"
			err := repo.Save(t.Context(), e)
			require.ErrorIs(t, err, class, "place %d", i)
			assert.Contains(t, err.Error(), cause, "place %d", i)
			assert.Less(t, len(err.Error()), 1000, "place %d", i)
		}
		assert.Empty(t, bed.Dump())
	}
}

type Chain struct{ Next *Chain }

func TestAwkwardValuesAreRefusedByName(t *testing.T) {
	ring, loop, knot := &Chain{}, map[string]any{}, []any{nil}
	ring.Next, loop["self"], knot[0] = &Chain{ring}, loop, knot
	for name, test := range map[string]func(*testing.T, *testbed.Bed){
		"NaN":               refused(within[Awkward](math.NaN())[0], automap.ErrInvalid, "NaN"),
		"infinity":          refused(within[Awkward](math.Inf(1))[0], automap.ErrInvalid, "Inf"),
		"invalid UTF-8":     refused(within[Awkward]("a\xffb")[0], automap.ErrInvalid, "UTF-8"),
		"the same as a key": refused(within[Awkward](map[string]int{"\xff": 1})[0], automap.ErrInvalid, "UTF-8"),
		"the year 10000":    refused(within[Awkward](time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC))[0], automap.ErrInvalid, "year"),
		"a channel in any":  refused[any](make(chan int), automap.ErrInvalid, "chan"),
		"a pointer cycle":   refused(within[Awkward](ring)[0], automap.ErrInvalid, "cycle"),
		"a map cycle":       refused[any](loop, automap.ErrInvalid, "cycle"),
		"a slice cycle":     refused[any](knot, automap.ErrInvalid, "cycle"),
		"a cycle of items": func(t *testing.T, bed *testbed.Bed) {
			node := &Node{ID: "n"}
			node.Kids = automap.List[*Node]{{ID: "m", Kids: automap.List[*Node]{node}}}
			err := must.Open[Tree](t, bed.Backend).Save(t.Context(), &Tree{ID: "t", Kids: node.Kids})
			assert.ErrorIs(t, err, automap.ErrInvalid)
			assert.ErrorContains(t, err, "cycle")
			assert.Empty(t, bed.Dump())
		},
	} {
		t.Run(name, func(t *testing.T) { testbed.Each(t, test) })
	}
}

// RFC 3339 has no seconds in an offset, which zones had before about 1900.
func TestAnOffsetWithSecondsKeepsItsInstantOrIsRefused(t *testing.T) {
	then := time.Date(1880, 1, 1, 12, 0, 0, 0, time.FixedZone("LMT", 19*60+32))
	repo := must.Open[Everywhere[Awkward]](t, testbed.Memory.New(t).Backend)
	if err := repo.Save(t.Context(), &Everywhere[Awkward]{ID: "b", V: Awkward{Time: then}}); err != nil {
		assert.ErrorIs(t, err, automap.ErrInvalid)
		return
	}
	assert.Equal(t, then.UTC(), must.Fetch(t, repo, "b").V.Time.UTC())
}

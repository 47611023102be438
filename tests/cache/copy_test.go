package cache_test

import (
	"encoding/json"
	"math/big"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// Clear holds memory of each kind that reflection can follow.
type Clear struct {
	Pointer *int
	Slice   [][]string
	Map     map[string]*int
	Array   [1][]byte
	Raw     json.RawMessage
	Time    time.Time
	Skipped *int `json:"-"`
	private []int
}

// Opaque holds memory that it cannot.
type Opaque struct {
	Any    any
	Object map[string]any
	Big    *big.Int
	Hidden hidden
}

type hidden struct{ words []string }

func (h hidden) MarshalJSON() ([]byte, error)     { return json.Marshal(h.words) }
func (h *hidden) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &h.words) }

type Holder[V any] struct {
	automap.Root
	ID       string
	Own      V
	Items    automap.List[V]
	Pointers automap.List[*V]
}

func (h *Holder[V]) each(fn func(*V)) {
	fn(&h.Own)
	fn(&h.Items[0])
	fn(h.Pointers[0])
}

// isolated checks that edit, which changes a value in place, reaches the cache only by a Save.
func isolated[V any](t *testing.T, fresh func() V, edit func(*V)) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		name := automap.WithName("holder")
		repo, uncached := must.Open[Holder[V]](t, bed.Backend, name, withCache), must.Open[Holder[V]](t, bed.Backend, name)
		check := func(when string) {
			t.Helper()
			require.True(t, hit(t, repo, "a"), when)
			got, want := must.Fetch(t, repo, "a"), must.Fetch(t, uncached, "a")
			require.Equal(t, []any{want.Own, want.Items, want.Pointers}, []any{got.Own, got.Items, got.Pointers}, when)
		}
		h := &Holder[V]{ID: "a", Own: fresh(), Items: automap.List[V]{fresh()}, Pointers: automap.List[*V]{new(fresh())}}
		must.Save(t, repo, h)
		h.each(edit)
		check("after editing what was created")

		var editors sync.WaitGroup
		for range 4 {
			editors.Go(func() {
				if h, err := repo.Fetch(t.Context(), "a"); assert.NoError(t, err) {
					h.each(edit)
				}
			})
		}
		editors.Wait()
		check("after editing hits")

		for _, h := range []*Holder[V]{h, nil} {
			if h == nil {
				h = must.Fetch(t, repo, "a")
				h.each(edit)
			}
			rev := h.Rev()
			must.Save(t, repo, h)
			require.NotEqual(t, rev, h.Rev(), "the edit went unnoticed")
			h.each(edit)
			check("after editing what was saved")
		}

		require.Error(t, testbed.ErrOf(repo.Update(t.Context(), "a", func(h *Holder[V]) error { h.each(edit); return assert.AnError })))
		check("after a failed Update")

		repo = must.Open[Holder[V]](t, bed.Backend, name, withCache)
		must.Fetch(t, repo, "a").each(edit)
		check("after editing a miss")
	})
}

func TestEditsNeverReachTheCache(t *testing.T) {
	t.Run("clear", func(t *testing.T) {
		isolated(t, func() Clear {
			return Clear{new(1), [][]string{{"a"}}, map[string]*int{"k": new(1)}, [1][]byte{{1}}, json.RawMessage(`1`), time.Now(), new(1), []int{1}}
		}, func(c *Clear) {
			*c.Pointer++
			c.Slice[0][0] += "!"
			*c.Map["k"]++
			c.Array[0][0]++
			c.Raw[0]++
			c.Skipped, c.private = new(2), append(c.private, 2)
		})
	})
	t.Run("opaque", func(t *testing.T) {
		isolated(t, func() Opaque {
			return Opaque{[]any{"a", 1}, map[string]any{"k": map[string]any{"s": "a", "n": int8(1)}}, big.NewInt(1), hidden{[]string{"a"}}}
		}, func(o *Opaque) {
			list, object := o.Any.([]any), o.Object["k"].(map[string]any)
			list[0], object["s"] = list[0].(string)+"!", object["s"].(string)+"!"
			o.Big.Add(o.Big, o.Big)
			o.Hidden.words[0] += "!"
		})
	})
}

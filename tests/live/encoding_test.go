package live_test

import (
	"encoding/json"
	"math"
	"math/big"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// holder has each kind of live field for one type.
type holder[T any] struct {
	automap.Root
	ID     string
	Value  automap.Value[T]
	Set    automap.Set[T]
	Sorted automap.SortedSet[T]
	Map    automap.Map[T]
}

func newHolder[T any](t *testing.T, bed *testbed.Bed) (*holder[T], *automap.Repository[holder[T]]) {
	t.Helper()
	bed.Reset()
	repo := must.Open[holder[T]](t, bed.Backend, automap.WithName("holder"))
	h := &holder[T]{ID: "h"}
	require.NoError(t, repo.Save(t.Context(), h))
	return h, repo
}

func storedAs[T any](t *testing.T, bed *testbed.Bed, value T, text string) {
	t.Helper()
	ctx := t.Context()
	h, repo := newHolder[T](t, bed)
	require.NoError(t, h.Value.Put(ctx, value))
	require.NoError(t, testbed.ErrOf(h.Set.Insert(ctx, value)))
	require.NoError(t, h.Sorted.Put(ctx, value, 1))
	require.NoError(t, h.Map.Put(ctx, "k", value))
	stored := bed.Dump()
	assert.Equal(t, text, stored[h.Value.Key()].String)
	assert.Equal(t, []string{text}, stored[h.Set.Key()].Set)
	assert.Equal(t, map[string]float64{text: 1}, stored[h.Sorted.Key()].ZSet)
	assert.Equal(t, text, stored[h.Map.Key()].Hash["k"])

	assert.Equal(t, some(value), must.Get(pack(h.Value.Get(ctx)))(t))
	h = must.Get(repo.Fetch(ctx, "h", automap.With("Set", "Sorted", "Map")))(t)
	assert.Equal(t, []T{value, value, value}, append(h.Set.Items(), h.Sorted.Items()[0].Member, h.Map.Items()["k"]))
}

func TestBytesAndStringsAreStoredRawAndTheRestAsJSON(t *testing.T) {
	type label string
	everyByte := make([]byte, 256)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		storedAs(t, bed, everyByte, string(everyByte))
		storedAs(t, bed, string(everyByte), string(everyByte))
		storedAs(t, bed, label(`"a"`), `"a"`)
		storedAs(t, bed, "", "")
		storedAs(t, bed, uint64(math.MaxUint64), "18446744073709551615")
		storedAs(t, bed, struct{ A, B int }{1, 2}, `{"A":1,"B":2}`)
	})
}

// oneMember checks that a and b are one member, and that other is a second one.
func oneMember[T any](t *testing.T, bed *testbed.Bed, a, b, other T) {
	t.Helper()
	ctx := t.Context()
	h, _ := newHolder[T](t, bed)
	assert.Equal(t, 2, must.Get(h.Set.Insert(ctx, a, other))(t), "%T", a)
	assert.True(t, must.Get(h.Set.Has(ctx, b))(t), "%T", a)
	assert.Zero(t, must.Get(h.Set.Insert(ctx, b))(t), "%T", a)
	assert.Equal(t, 2, must.Get(h.Set.Delete(ctx, must.Get(testbed.Collect(h.Set.All(ctx)))(t)...))(t), "%T: what was read is a member", a)
	require.NoError(t, h.Sorted.Put(ctx, a, 1))
	assert.Equal(t, 2.0, must.Get(h.Sorted.Incr(ctx, b, 1))(t), "%T", a)
}

func TestEqualMembersAreOneMember(t *testing.T) {
	type visit struct {
		At    *time.Time
		Score float32
	}
	now, minusZero := time.Now(), math.Copysign(0, -1)
	elsewhere := now.In(time.FixedZone("", 5*3600))
	letters := func() map[string]int {
		m := map[string]int{}
		for c := 'a'; c <= 'z'; c++ {
			m[string(c)] = 1
		}
		return m
	}
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		oneMember(t, bed, now, elsewhere, now.Add(1))
		oneMember(t, bed, 0, minusZero, math.SmallestNonzeroFloat64)
		oneMember[int64](t, bed, 1<<53, 1<<53, 1<<53+1)
		oneMember(t, bed, letters(), letters(), map[string]int{})
		oneMember(t, bed, &visit{&now, 0}, &visit{&elsewhere, float32(minusZero)}, &visit{})
		oneMember(t, bed, big.NewInt(1<<62), big.NewInt(1<<62), big.NewInt(1<<62+1))
		oneMember[any](t, bed, map[string]any{"a": now, "b": 1}, map[string]any{"b": 1.0, "a": elsewhere}, "text")
		oneMember(t, bed, json.RawMessage(`{"a":1,"b":"A"}`), json.RawMessage(`{ "b": "\u0041", "a": 1 }`), json.RawMessage(`{}`))
	})
}

func TestAValueThatCannotBeStoredChangesNothing(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		h, _ := newHolder[float64](t, bed)
		before := bed.Dump()
		assert.ErrorIs(t, h.Value.Put(t.Context(), math.NaN()), automap.ErrInvalid)
		assert.ErrorIs(t, testbed.ErrOf(h.Set.Insert(t.Context(), 1, math.Inf(1))), automap.ErrInvalid)
		assert.Equal(t, before, bed.Dump())
	})
}

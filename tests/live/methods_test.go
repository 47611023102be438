package live_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestEachMethodIsOneRoundTripOnANativeType(t *testing.T) {
	eachHandle(t, func(t *testing.T, bed *testbed.Bed, s shop, f *fields) {
		ctx := t.Context()
		for i, call := range append(append(f.reads(ctx), f.writes(ctx)...), f.reads(ctx)...) {
			s.calls.Reset()
			require.NoError(t, call(), "call %d", i)
			assert.Equal(t, 1, s.calls.RoundTrips(), "call %d", i)
		}
		stored := bed.Dump()
		for key, want := range map[string]backend.Entry{
			f.Stock.Key():  {Type: backend.TypeString, String: "2"},
			f.Image.Key():  {Type: backend.TypeString, String: "x"},
			f.Tags.Key():   {Type: backend.TypeSet, Set: []string{"x"}},
			f.Scores.Key(): {Type: backend.TypeZSet, ZSet: map[string]float64{"x": 2}},
			f.Prices.Key(): {Type: backend.TypeHash, Hash: map[string]string{"x": "1"}},
		} {
			assert.Equal(t, want, stored[key], key)
		}
	})
}

func TestKeyServesTheCallersOwnClient(t *testing.T) {
	testbed.On(t, func(t *testing.T, bed *testbed.Bed) {
		assert.Empty(t, new(product).Tags.Key())
		tags := &newShop(t, bed).saved.Variants[0].Tags
		must.Get(tags.Insert(t.Context(), "a"))(t)
		assert.Equal(t, "a", must.Get(testbed.GoRedisClient(t, bed.Addrs...).SPop(t.Context(), tags.Key()).Result())(t))
		assert.Zero(t, must.Get(tags.Len(t.Context()))(t))
	}, testbed.GoRedis, testbed.RueidisCluster)
}

func TestValueTellsEmptyFromMissing(t *testing.T) {
	eachHandle(t, func(t *testing.T, _ *testbed.Bed, _ shop, f *fields) {
		ctx := t.Context()
		assert.Zero(t, must.Get(pack(f.Image.Get(ctx)))(t))
		require.NoError(t, f.Image.Put(ctx, nil))
		assert.Equal(t, some([]byte{}), must.Get(pack(f.Image.Get(ctx)))(t))
		require.NoError(t, f.Image.Clear(ctx))
		assert.Zero(t, must.Get(pack(f.Image.Get(ctx)))(t))
	})
}

func TestSet(t *testing.T) {
	eachHandle(t, func(t *testing.T, _ *testbed.Bed, _ shop, f *fields) {
		ctx := t.Context()
		assert.Zero(t, must.Get(f.Tags.Insert(ctx))(t))
		assert.Equal(t, 3, must.Get(f.Tags.Insert(ctx, "b", "", "a", "b"))(t))
		assert.Equal(t, 1, must.Get(f.Tags.Insert(ctx, "a", "c"))(t))
		assert.Equal(t, 1, must.Get(f.Tags.Delete(ctx, "b", "z", "b"))(t))
		assert.True(t, must.Get(f.Tags.Has(ctx, ""))(t))
		assert.False(t, must.Get(f.Tags.Has(ctx, "b"))(t))
		assert.Equal(t, 3, must.Get(f.Tags.Len(ctx))(t))
		assert.Equal(t, []string{"", "a", "c"}, must.Get(testbed.Collect(f.Tags.All(ctx)))(t))
		require.NoError(t, f.Tags.Clear(ctx))
		assert.Empty(t, must.Get(testbed.Collect(f.Tags.All(ctx)))(t))
	})
}

func TestMap(t *testing.T) {
	eachHandle(t, func(t *testing.T, _ *testbed.Bed, _ shop, f *fields) {
		ctx := t.Context()
		for i, key := range []string{"", "b", "\xff", "a", "b"} {
			require.NoError(t, f.Prices.Put(ctx, key, i))
		}
		assert.Equal(t, 1, must.Get(f.Prices.Delete(ctx, "a", "z"))(t))
		assert.Equal(t, some(0), must.Get(pack(f.Prices.Get(ctx, "")))(t))
		assert.Zero(t, must.Get(pack(f.Prices.Get(ctx, "a")))(t))
		assert.Equal(t, 3, must.Get(f.Prices.Len(ctx))(t))
		assert.Equal(t, []automap.Pair[int]{{Key: ""}, {Key: "b", Value: 4}, {Key: "\xff", Value: 2}}, must.Get(testbed.Collect(f.Prices.All(ctx)))(t))
		require.NoError(t, f.Prices.Clear(ctx))
		assert.Zero(t, must.Get(f.Prices.Len(ctx))(t))
	})
}

func TestSortedSet(t *testing.T) {
	inf := math.Inf(1)
	eachHandle(t, func(t *testing.T, _ *testbed.Bed, _ shop, f *fields) {
		ctx, s := t.Context(), &f.Scores
		for member, score := range map[string]float64{"a": -inf, "c": 0.1, "b": 0.1, "d": 9, "e": math.MaxFloat64, "z": 0} {
			require.NoError(t, s.Put(ctx, member, score))
		}
		assert.Equal(t, 1, must.Get(s.Delete(ctx, "z", "y"))(t))
		assert.Equal(t, 2.5, must.Get(s.Incr(ctx, "d", -6.5))(t))
		assert.Equal(t, some(math.MaxFloat64), must.Get(pack(s.Score(ctx, "e")))(t))
		assert.Equal(t, some(-inf), must.Get(pack(s.Score(ctx, "a")))(t))
		assert.Equal(t, some(0), must.Get(pack(s.Rank(ctx, "a")))(t))
		assert.Equal(t, some(2), must.Get(pack(s.RankDesc(ctx, "c")))(t))
		assert.Zero(t, must.Get(pack(s.Score(ctx, "z")))(t))
		assert.Zero(t, must.Get(pack(s.Rank(ctx, "z")))(t))
		assert.Equal(t, 5, must.Get(s.Len(ctx))(t))
		assert.Equal(t, []automap.Scored[string]{{Member: "b", Score: 0.1}}, must.Get(s.Range(ctx, 1, 1))(t))

		names := func(members []automap.Scored[string], err error) (joined string) {
			require.NoError(t, err)
			for _, m := range members {
				joined += m.Member
			}
			return joined
		}
		assert.Equal(t, "abcde", names(testbed.Collect(s.All(ctx))))
		assert.Equal(t, "de", names(s.Range(ctx, -2, math.MaxInt)))
		assert.Equal(t, "edc", names(s.RangeDesc(ctx, 0, 3)))
		assert.Equal(t, "bcd", names(s.RangeByScore(ctx, 0.1, 2.5, 0, math.MaxInt)))
		assert.Equal(t, "bc", names(s.RangeByScore(ctx, -inf, inf, 1, 2)))
		assert.Equal(t, "cb", names(s.RangeByScoreDesc(ctx, 0, 3, 1, 9)))
		assert.Empty(t, names(s.RangeByScore(ctx, 3, 0, 0, 9))+names(s.RangeByScore(ctx, 0, 3, 0, 0))+names(s.Range(ctx, 0, 0)))
	})
}

func TestNaNIsRefusedWithNothingChanged(t *testing.T) {
	nan := math.NaN()
	eachHandle(t, func(t *testing.T, bed *testbed.Bed, s shop, f *fields) {
		ctx := t.Context()
		require.NoError(t, f.Scores.Put(ctx, "top", math.Inf(1)))
		before := bed.Dump()
		assigned := fields{Stock: automap.CounterOf(1), Scores: automap.SortedSetOf(automap.Scored[string]{Score: nan})}
		expectEach(t, automap.ErrInvalid, []func() error{
			func() error { return f.Scores.Put(ctx, "top", nan) },
			func() error { return testbed.ErrOf(f.Scores.Incr(ctx, "new", nan)) },
			func() error { return testbed.ErrOf(f.Scores.Incr(ctx, "top", math.Inf(-1))) },
			func() error { return testbed.ErrOf(f.Scores.RangeByScore(ctx, nan, 1, 0, 1)) },
			func() error { return s.Replace(ctx, &product{ID: "p", fields: assigned}) },
		})
		assert.Equal(t, before, bed.Dump())
	})
}

func TestAKeyOfAnotherTypeIsCorrupt(t *testing.T) {
	eachHandle(t, func(t *testing.T, bed *testbed.Bed, _ shop, f *fields) {
		for _, key := range []string{f.Stock.Key(), f.Image.Key(), f.Tags.Key(), f.Scores.Key(), f.Prices.Key()} {
			bed.Load(backend.Dump{key: {Type: backend.TypeList, List: []string{"x"}}})
		}
		before := bed.Dump()
		expectEach(t, automap.ErrCorrupt, append(f.reads(t.Context()), f.fills(t.Context())...))
		assert.Equal(t, before, bed.Dump())
	})
}

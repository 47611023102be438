package live_test

import (
	"math"
	"math/big"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestFiftyBuyersSellExactlyTheStock(t *testing.T) {
	const buyers = 50
	stock := testbed.Scale[int64](200, 1000)
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[product](t, bed.Backend)
		require.NoError(t, repo.Save(t.Context(), &product{ID: "p", fields: fields{Stock: automap.CounterOf(stock)}}))
		counter := must.OpenField[automap.Counter](t, repo, "p", "stock")
		sales := make([]atomic.Int32, stock)
		var group errgroup.Group
		for range buyers {
			group.Go(func() error {
				for {
					left, sold, err := counter.IncrWithin(t.Context(), -1, 0, math.MaxInt64)
					if !sold {
						return err
					}
					sales[left].Add(1)
				}
			})
		}
		require.NoError(t, group.Wait())
		for left := range sales {
			require.EqualValues(t, 1, sales[left].Load(), "sales that left %d", left)
		}
		assert.Zero(t, must.Get(counter.Get(t.Context()))(t))
	})
}

func TestCountersAreExactAcrossInt64(t *testing.T) {
	edges := []int64{math.MinInt64, math.MinInt64 + 1, -1, 0, 1<<53 + 1, math.MaxInt64 - 1, math.MaxInt64}
	bounds := [][2]int64{{math.MinInt64, math.MaxInt64}, {math.MinInt64 + 1, -1}, {1<<53 + 1, math.MaxInt64 - 1}, {1 << 53, 1 << 53}}
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		counter := &newShop(t, bed).saved.Stock
		reset := func(n int64) {
			require.NoError(t, counter.Clear(ctx))
			require.Equal(t, n, must.Get(counter.Incr(ctx, n))(t))
		}
		for _, start := range edges {
			for _, delta := range edges {
				sum := new(big.Int).Add(big.NewInt(start), big.NewInt(delta))
				reset(start)
				for _, b := range bounds {
					want := maybe[int64]{Value: start}
					if sum.IsInt64() && b[0] <= sum.Int64() && sum.Int64() <= b[1] {
						want = some(sum.Int64())
					}
					require.Equal(t, want, must.Get(pack(counter.IncrWithin(ctx, delta, b[0], b[1])))(t), "%d + %d within %d", start, delta, b)
					if want.OK {
						reset(start)
					}
				}
				n, err := counter.Incr(ctx, delta)
				if sum.IsInt64() {
					require.NoError(t, err)
					require.Equal(t, sum.Int64(), n)
				} else {
					require.ErrorIs(t, err, automap.ErrInvalid, "%d + %d", start, delta)
					require.ErrorContains(t, err, "overflow")
					n = start
				}
				require.Equal(t, n, must.Get(counter.Get(ctx))(t))
			}
		}
	})
}

func TestARefusedIncrWithinCreatesNoKey(t *testing.T) {
	eachHandle(t, func(t *testing.T, bed *testbed.Bed, _ shop, f *fields) {
		assert.Zero(t, must.Get(pack(f.Stock.IncrWithin(t.Context(), -1, 0, 9)))(t))
		assert.ErrorIs(t, testbed.ErrOf(pack(f.Stock.IncrWithin(t.Context(), 1, 9, 0))), automap.ErrInvalid)
		assert.NotContains(t, bed.Dump(), f.Stock.Key())
	})
}

func TestACounterThatHoldsNoNumberIsCorrupt(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		s := newShop(t, bed)
		counter := &s.saved.Stock
		for _, text := range []string{"", "1.5", "01", "9223372036854775808"} {
			bed.Load(backend.Dump{counter.Key(): {Type: backend.TypeString, String: text}})
			for _, err := range []error{
				testbed.ErrOf(counter.Get(ctx)), testbed.ErrOf(counter.Incr(ctx, 1)), testbed.ErrOf(pack(counter.IncrWithin(ctx, 1, 0, 9))), testbed.ErrOf(s.Fetch(ctx, "p", everything)),
			} {
				assert.ErrorIs(t, err, automap.ErrCorrupt, "%q", text)
				assert.ErrorContains(t, err, counter.Key())
			}
			assert.Equal(t, text, bed.Dump()[counter.Key()].String)
		}
	})
}

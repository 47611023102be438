package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

var errLost = errors.New("the connection is lost")

// drops counts the replies that were dropped, and those of them that belonged to a checkout's write.
type drops struct{ all, writes atomic.Int64 }

// lossy returns a backend on the bed's store that loses one reply in ten. A cluster client would find its way around a
// proxy, so there, as in memory, hooks lose them.
func lossy(bed *testbed.Bed, seed uint64) (backend.Backend, *drops) {
	dropped := new(drops)
	if bed.Server != nil {
		store, proxy := bed.Proxied()
		proxy.Inject(redistest.Any().Chance(0.1, seed), redistest.Fault{Action: redistest.DropReply, After: func(r redistest.Request) {
			dropped.all.Add(1)
			if redistest.Containing(":outbox")(r) && redistest.Containing(`"buyer `)(r) {
				dropped.writes.Add(1)
			}
		}})
		return store, dropped
	}
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 0))
	drop := func(writes int64) error {
		mu.Lock()
		defer mu.Unlock()
		if random.Float64() >= 0.1 {
			return nil
		}
		dropped.all.Add(1)
		dropped.writes.Add(writes)
		return errLost
	}
	store := testbed.Count(bed.Other())
	store.SetHooks(testbed.Hooks{
		AfterRead:  func([]backend.ReadPlan, []backend.ReadResult) error { return drop(0) },
		AfterWrite: func(backend.WritePlan, backend.WriteResult) error { return drop(1) },
	})
	return store, dropped
}

// insist sends a request until it gets an order or a refusal, as a client would. It also returns how often it sent it again.
func insist(ctx context.Context, m *Market, r Request) (resent int64, err error) {
	for ; resent < 100; resent++ {
		_, err = m.Checkout(ctx, r)
		// Any error of automap's own but ErrOutcomeUnknown would be a wrong answer, which another try must not hide.
		for _, final := range []error{nil, ErrSoldOut, ErrIDReused, automap.ErrConflict, automap.ErrNotFound, automap.ErrInvalid, automap.ErrCorrupt} {
			if errors.Is(err, final) {
				return resent, err
			}
		}
	}
	return resent, err
}

func TestARushWithLostRepliesSellsEachItemOnce(t *testing.T) {
	const buyers, lamps = 50, 20
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		store, dropped := lossy(bed, testbed.Seed(t))
		direct, market := newMarket(t, bed.Backend), newMarket(t, store)
		rounds := testbed.Scale(4, 40)
		var resent atomic.Int64
		for round := range rounds {
			shop := fmt.Sprint("shop", round)
			openShop(t, direct, shop, lamps)
			answers := make([]error, buyers)
			var buying sync.WaitGroup
			for buyer := range buyers {
				buying.Go(func() {
					n, err := insist(t.Context(), market, lampFor(shop, buyer))
					resent.Add(n)
					answers[buyer] = err
				})
			}
			buying.Wait()

			var sold, stored []string
			for buyer, err := range answers {
				if !errors.Is(err, ErrSoldOut) {
					require.NoError(t, err)
					sold = append(sold, fmt.Sprint(shop, "/", buyer))
				}
			}
			for _, order := range must.Collect(t, direct.orders.All(t.Context())) {
				if number, ok := strings.CutPrefix(order.ID, shop+"/"); ok {
					assert.Equal(t, "buyer "+number, order.Buyer)
					stored = append(stored, order.ID)
				}
			}
			require.Len(t, sold, lamps)
			require.Zero(t, lampsLeft(t, direct, shop))
			// So each buyer who was told "sold out" has no order and no event.
			require.ElementsMatch(t, sold, stored)
			require.ElementsMatch(t, sold, waiting(t, direct, shop))
		}
		t.Logf("%d rounds: %d replies dropped, %d of them to a write; %d requests sent again", rounds, dropped.all.Load(), dropped.writes.Load(), resent.Load())
		assert.Positive(t, dropped.writes.Load())
	})
}

func TestARequestThatIsSentManyTimesMakesOneOrder(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		markets := []*Market{newMarket(t, bed.Backend), newMarket(t, bed.Other())}
		// With one lamp, the repeats also find that the stock is gone.
		for shop, lamps := range map[string]int{"full": 5, "last": 1} {
			openShop(t, markets[0], shop, lamps)
			var sending sync.WaitGroup
			for i := range 8 {
				sending.Go(func() {
					order, err := markets[i%2].Checkout(t.Context(), lampFor(shop, 1))
					if assert.NoError(t, err) {
						assert.Equal(t, shop+"/1", order.ID)
					}
				})
			}
			sending.Wait()
			assert.EqualValues(t, lamps-1, lampsLeft(t, markets[0], shop))
			assert.Equal(t, []string{shop + "/1"}, waiting(t, markets[0], shop))
		}
	})
}

func TestARequestCanBeSentAgainAfterAnUnknownOutcome(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		direct := newMarket(t, bed.Backend)
		for _, shop := range []string{"request-lost", "reply-lost"} {
			openShop(t, direct, shop, 5)
			// The context ends with the connection, so Checkout cannot find out what happened.
			ctx, cancel := context.WithCancel(t.Context())
			lose := func() error { cancel(); return errLost }
			store := testbed.Count(bed.Backend)
			if shop == "request-lost" {
				store.SetHooks(testbed.Hooks{BeforeWrite: func(backend.WritePlan) error { return lose() }})
			} else {
				store.SetHooks(testbed.Hooks{AfterWrite: func(backend.WritePlan, backend.WriteResult) error { return lose() }})
			}
			_, err := newMarket(t, store).Checkout(ctx, lampFor(shop, 1))
			require.ErrorIs(t, err, automap.ErrOutcomeUnknown, shop)

			must.Get(direct.Checkout(t.Context(), lampFor(shop, 1)))(t)
			assert.EqualValues(t, 4, lampsLeft(t, direct, shop))
			assert.Equal(t, []string{shop + "/1"}, waiting(t, direct, shop))
		}
	})
}

func TestARefusedRequestStoresNothing(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		market := newMarket(t, bed.Backend)
		openShop(t, market, "acme", 1)
		must.Get(market.Checkout(t.Context(), lampFor("acme", 1)))(t)
		before := bed.Dump()
		for r, expected := range map[Request]error{
			lampFor("acme", 2):   ErrSoldOut,
			lampFor("zenith", 2): automap.ErrNotFound,
			{ID: "2", Shop: "acme", Product: "desk", Buyer: "buyer 2"}: automap.ErrNotFound,
			{ID: "1", Shop: "acme", Product: "lamp", Buyer: "buyer 2"}: ErrIDReused,
			{Shop: "acme", Product: "lamp", Buyer: "buyer 2"}:          ErrNoID,
		} {
			_, err := market.Checkout(t.Context(), r)
			assert.ErrorIs(t, err, expected, "%+v", r)
			assert.Equal(t, before, bed.Dump(), "%+v", r)
		}
	})
}

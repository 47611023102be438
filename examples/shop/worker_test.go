package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// moment is when a worker is killed, in its work on one event.
type moment int

const (
	beforeDelivery moment = iota
	afterDelivery
	// The acknowledgement is on its way, and the server never gets it.
	ackUnapplied
	// The server has applied the acknowledgement, and the worker never learns that.
	ackApplied
	never
)

// killPlan returns what happens at each attempt to deliver an event, in a random order. Each moment has the same share,
// and the last attempt is a kill, so that the last worker ends too. It also returns the number of events that this takes.
func killPlan(t *testing.T, share int) (plan []moment, events int) {
	plan = slices.Repeat([]moment{beforeDelivery, afterDelivery, never, ackUnapplied, ackApplied}, share)
	rand.New(rand.NewPCG(testbed.Seed(t), 0)).Shuffle(len(plan)-1, func(i, j int) { plan[i], plan[j] = plan[j], plan[i] })
	return plan, 2 * share
}

// sell opens the shop "acme", sells n lamps, and returns the ids of the orders.
func sell(t *testing.T, m *Market, n int) (orders []string) {
	t.Helper()
	openShop(t, m, "acme", n)
	for buyer := range n {
		orders = append(orders, must.Get(m.Checkout(t.Context(), lampFor("acme", buyer)))(t).ID)
	}
	return orders
}

// checkDeliveries checks what was delivered under a killPlan: each event in order, and again only after the two kinds of
// kill that come between a delivery and its acknowledgement.
func checkDeliveries(t *testing.T, m *Market, share int, orders, delivered []string) {
	t.Helper()
	t.Logf("%d events, %d kills, %d deliveries", len(orders), 4*share, len(delivered))
	assert.Len(t, delivered, len(orders)+2*share)
	assert.Equal(t, orders, slices.Compact(delivered))
	assert.Empty(t, waiting(t, m, "acme"))
}

// patiently returns a context that ends only if an event never comes.
func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func TestAWorkerThatIsKilledAtRandomDeliversEveryEvent(t *testing.T) {
	errKilled := errors.New("killed")
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		share := testbed.Scale(20, 200)
		plan, events := killPlan(t, share)
		direct := newMarket(t, bed.Backend)
		orders := sell(t, direct, events)

		var delivered []string
		for len(plan) > 0 {
			// Once it is killed, nothing of a worker's reaches the store.
			var kill moment
			dead := false
			store := testbed.Count(bed.Backend)
			store.SetHooks(testbed.Hooks{
				BeforeWrite: func(backend.WritePlan) error {
					if dead || kill == ackUnapplied {
						return errKilled
					}
					return nil
				},
				AfterWrite: func(backend.WritePlan, backend.WriteResult) error {
					if kill == ackApplied {
						dead = true
						return errKilled
					}
					return nil
				},
			})
			err := newMarket(t, store).Deliver(patiently(t), "acme", func(entry automap.Entry[Event]) error {
				kill, plan = plan[0], plan[1:]
				if kill != beforeDelivery {
					delivered = append(delivered, entry.Value.Order)
				}
				if kill == beforeDelivery || kill == afterDelivery {
					dead = true
					return errKilled
				}
				return nil
			})
			require.ErrorIs(t, err, errKilled)
		}
		checkDeliveries(t, direct, share, orders, delivered)
	})
}

func TestAWorkerWaitsForNewEventsAndOutlivesALostReply(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		direct, store := newMarket(t, bed.Backend), testbed.Count(bed.Other())
		openShop(t, direct, "acme", 3)
		store.SetHooks(testbed.Hooks{AfterWrite: func(backend.WritePlan, backend.WriteResult) error {
			store.SetHooks(testbed.Hooks{})
			return errLost
		}})
		ctx, stop := context.WithCancel(patiently(t))
		defer stop()
		worker, delivered := newMarket(t, store), make(chan string, 10)
		var err error
		go func() {
			defer close(delivered)
			err = worker.Deliver(ctx, "acme", func(entry automap.Entry[Event]) error {
				delivered <- entry.Value.Order
				return nil
			})
		}()
		for buyer := range 3 {
			order := must.Get(direct.Checkout(t.Context(), lampFor("acme", buyer)))(t)
			require.Equal(t, order.ID, <-delivered)
		}
		stop()
		require.Empty(t, <-delivered)
		assert.ErrorIs(t, err, context.Canceled)
		assert.Empty(t, waiting(t, direct, "acme"))
	})
}

func TestAWorkerThatIsStoppedFinishesOneEventAndNoMore(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		market := newMarket(t, bed.Backend)
		orders := sell(t, market, 3)
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		err := market.Deliver(ctx, "acme", func(automap.Entry[Event]) error {
			stop()
			return nil
		})
		assert.ErrorIs(t, err, context.Canceled)
		assert.Equal(t, orders[1:], waiting(t, market, "acme"))
	})
}

package soak_test

import (
	"context"
	"math"
	"slices"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
)

const (
	orderCheckout = "shop: a checkout that creates an order"
	cartCheckout  = "shop: a checkout that changes a cart"
	fullCheckout  = "shop: a checkout with an order and a cart"
	restockCall   = "shop: restocking"
	soldOut       = "shop: ErrOutOfRange"
	settledRepeat = "shop: a checkout settled by repeating it"
	refusedCopy   = "shop: a refused checkout arrives after restocking"

	// maxCheckoutRepeats is that of the loop in docs/transactions.md.
	maxCheckoutRepeats = 10
)

func shopCalls() []string {
	return []string{orderCheckout, cartCheckout, fullCheckout, restockCall, soldOut, settledRepeat, refusedCopy, paymentCall, repeatedPayment}
}

// sale is an entry of the outbox: a checkout, or restocking. It says what else its Commit has written.
type sale struct {
	Token string `json:"token"`
	// Delta is the change to the stock.
	Delta    int64  `json:"delta"`
	HasOrder bool   `json:"hasOrder"`
	Cart     string `json:"cart"`
}

func orderID(token string) string { return shopID + "/" + token }

// courier is one client's backend. It can keep a write back for as long as the client likes, which no delay of the
// network is sure to do.
type courier struct {
	backend.Backend
	// onHold, if set, has the next append kept back, and is called then.
	onHold func()
	held   *backend.WritePlan
}

func (c *courier) Write(ctx context.Context, plan backend.WritePlan) (backend.WriteResult, error) {
	if c.onHold == nil || !slices.ContainsFunc(plan.Ops, opsOn(backend.XAdd, "")) {
		return c.Backend.Write(ctx, plan)
	}
	c.onHold()
	c.onHold, c.held = nil, &plan
	return backend.WriteResult{}, errHungUp
}

// checkOut buys some of the stock, and restocks now and then when there is too little.
func (t *till) checkOut() {
	s := sale{Token: t.newToken(), Delta: -1 - t.random.Int64N(3)}
	name := pick(t.client, []string{orderCheckout, cartCheckout, fullCheckout})
	changes := []automap.Change{t.stock.IncrementingWithin(s.Delta, 0, math.MaxInt64)}
	if name != cartCheckout {
		s.HasOrder, changes = true, append(changes, t.orders.Saving(&order{ID: orderID(s.Token)}))
	}
	if name != orderCheckout {
		s.Cart = pick(t.client, cartIDs)
		var c *cart
		fetched := t.askAs("shop: Fetch of a cart", func(ctx context.Context) (err error) {
			c, err = t.carts.Fetch(ctx, s.Cart)
			return err
		})
		if fetched.outcome != ok {
			return
		}
		c.Bought = append(c.Bought, s.Token)
		changes = append(changes, t.carts.Saving(c))
	}
	t.shop.note(t.shop.sales, s.Token, unknown)
	r := t.commitUntilKnown(name, append(changes, t.outbox.Appending(s)))
	t.shop.note(t.shop.sales, s.Token, r.outcome)
	switch {
	case r.outcome == outOfRange:
		t.tally.count(soldOut, ok)
		t.checkSoldOut(s)
		if t.courier.held != nil || t.chance(0.5) {
			t.restock()
		}
	case r.outcome == ok, r.outcome == unknown, r.outcome == failed, r.outcome == conflict && s.Cart != "":
	default:
		t.report(wrongError, "%s %s of %+v: %s", r.client, r.call, s, r.outcome)
	}
	t.deliverHeld(r.outcome)
	t.checkSales()
}

// commitUntilKnown is the loop of docs/transactions.md, whose last answer stands for all its calls.
func (t *till) commitUntilKnown(name string, changes []automap.Change) result {
	holds, givesUp := t.chance(0.4), t.chance(0.7)
	t.ambushText(t.outbox.Key())
	r := t.askAs(name, func(ctx context.Context) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer func() { t.courier.onHold = nil }()
		if holds {
			t.courier.onHold = func() {
				// A call whose context goes on mostly settles its write by itself.
				if givesUp {
					cancel()
				}
			}
		}
		return automap.Commit(ctx, changes...)
	})
	for tries := 0; r.outcome == unknown && tries < maxCheckoutRepeats; tries++ {
		r = t.askAs(repeatedCall, func(ctx context.Context) error { return automap.Commit(ctx, changes...) })
		t.tally.count(settledRepeat, r.outcome)
	}
	return r
}

// deliverHeld lets the write arrive that was kept back, if there is one. answer is what its caller was told.
func (t *till) deliverHeld(answer outcome) {
	plan := t.courier.held
	if plan == nil {
		return
	}
	t.courier.held = nil
	ctx, cancel := context.WithTimeout(context.Background(), hangLimit)
	defer cancel()
	if _, err := t.direct.Write(ctx, *plan); err != nil {
		t.report(wrongError, "delivering a checkout late: %v", err)
	} else if answer == outOfRange {
		t.tally.count(refusedCopy, ok)
	}
}

// restock has only live changes, so it is never repeated.
func (t *till) restock() {
	s := sale{Token: t.newToken(), Delta: 3}
	t.shop.note(t.shop.sales, s.Token, unknown)
	r := t.askAs(restockCall, func(ctx context.Context) error {
		return automap.Commit(ctx, t.stock.Incrementing(s.Delta), t.outbox.Appending(s))
	})
	t.shop.note(t.shop.sales, s.Token, r.outcome)
	if r.outcome != ok && r.outcome != unknown && r.outcome != failed {
		t.report(wrongError, "%s %s: %s", r.client, r.call, r.outcome)
	}
}

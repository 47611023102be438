package main

import (
	"context"
	"errors"
	"math"

	"github.com/automap/automap"
)

// The errors with which Checkout refuses a request. It has then stored nothing.
var (
	ErrSoldOut  = errors.New("sold out")
	ErrIDReused = errors.New("another request has that id")
	ErrNoID     = errors.New("the request has no id")
)

// Request asks for one item.
type Request struct {
	// ID is chosen by the client, once for each purchase. It becomes the order's id, which is how a repeat is noticed.
	ID                   string
	Shop, Product, Buyer string
}

// Checkout takes an item from stock, creates the order and adds an event to the shop's outbox: all three, or none.
//
// A request may be sent any number of times, also at once, and makes at most one order, which each call returns. So after
// a failure of the store, even automap.ErrOutcomeUnknown, send it again. An unknown shop or product is automap.ErrNotFound.
func (m *Market) Checkout(ctx context.Context, r Request) (*Order, error) {
	if r.ID == "" {
		return nil, ErrNoID
	}
	order := &Order{ID: r.Shop + "/" + r.ID, Product: r.Shop + "/" + r.Product, Buyer: r.Buyer}
	stock, err := m.stock(order.Product)
	if err != nil {
		return nil, err
	}
	outbox, err := m.outbox(r.Shop)
	if err != nil {
		return nil, err
	}
	// Given the same order again, Commit first finds out what became of its earlier call.
	err = repeatWhileUnknown(func() error {
		return automap.Commit(ctx,
			stock.IncrementingWithin(-1, 0, math.MaxInt64),
			m.orders.Saving(order),
			outbox.Appending(Event{Order: order.ID, Product: order.Product}),
		)
	})
	switch {
	case errors.Is(err, automap.ErrExists):
		// ErrExists comes ahead of ErrOutOfRange, so the buyer of the last item is never told that it is sold out.
		return m.earlierOrder(ctx, order)
	case errors.Is(err, automap.ErrOutOfRange):
		return nil, ErrSoldOut
	case err != nil:
		return nil, err
	}
	return order, nil
}

// earlierOrder returns the stored order with the id of wanted, if the same request has made both.
func (m *Market) earlierOrder(ctx context.Context, wanted *Order) (*Order, error) {
	stored, err := m.orders.Fetch(ctx, wanted.ID)
	if err != nil {
		return nil, err
	}
	if stored.Product != wanted.Product || stored.Buyer != wanted.Buyer {
		return nil, ErrIDReused
	}
	return stored, nil
}

// repeatWhileUnknown calls write until its outcome is known, but at most ten times. write must be safe to repeat.
func repeatWhileUnknown(write func() error) (err error) {
	for range 10 {
		if err = write(); !errors.Is(err, automap.ErrOutcomeUnknown) {
			break
		}
	}
	return err
}

package main

import (
	"github.com/automap/automap"
	"github.com/automap/automap/backend"
)

const keyPrefix = "automap-example:shop:"

// Shop has an id such as "acme", with which the ids of its products and orders begin.
type Shop struct {
	automap.Root
	ID string `json:"id"`
	// Outbox has no max=, which would drop events that are not yet delivered.
	Outbox automap.Stream[Event] `json:"outbox"`
}

// Product has an id such as "acme/lamp". Its stock is a live field, so buyers never conflict with each other.
type Product struct {
	automap.Root
	ID    string          `json:"id"`
	Stock automap.Counter `json:"stock"`
}

// Order is the sale of one item. It has an id such as "acme/1001".
type Order struct {
	automap.Root
	ID      string `json:"id"`
	Product string `json:"product"`
	Buyer   string `json:"buyer"`
}

// Event tells another system, such as a warehouse, of a new order.
type Event struct {
	Order   string `json:"order"`
	Product string `json:"product"`
}

// Market stores any number of shops. It is safe for concurrent use, by any number of processes.
type Market struct {
	shops    *automap.Repository[Shop]
	products *automap.Repository[Product]
	orders   *automap.Repository[Order]
}

// NewMarket returns a market on b.
func NewMarket(b backend.Backend) (*Market, error) {
	options := []automap.RepoOption{
		automap.WithPrefix(keyPrefix),
		// "acme", "acme/lamp" and "acme/1001" get one hash tag, so a Commit can take them all, on a cluster too.
		automap.WithHashTagsBefore("/"),
	}
	// With notifications, the worker hears of an event at once, and not at its next poll.
	shops, err := automap.NewRepository[Shop](b, append(options, automap.WithNotifications())...)
	if err != nil {
		return nil, err
	}
	products, err := automap.NewRepository[Product](b, options...)
	if err != nil {
		return nil, err
	}
	orders, err := automap.NewRepository[Order](b, options...)
	if err != nil {
		return nil, err
	}
	return &Market{shops: shops, products: products, orders: orders}, nil
}

func (m *Market) stock(productID string) (*automap.Counter, error) {
	return automap.Open[automap.Counter](m.products, automap.Path{productID, "stock"})
}

func (m *Market) outbox(shopID string) (*automap.Stream[Event], error) {
	return automap.Open[automap.Stream[Event]](m.shops, automap.Path{shopID, "outbox"})
}

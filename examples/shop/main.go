// Shop sells from a limited stock without overselling, and tells a warehouse of each order through an outbox. This file
// takes three buyers and a worker through it. Read model.go first, and then:
//
//	checkout.go   one Commit over the stock, the order and the outbox, which is safe to repeat
//	worker.go     delivery of the outbox, at least once
//
// It runs in memory, or on the server in REDIS_URL, such as redis://localhost:6379. It touches only keys that start
// with "automap-example:shop:".
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/automap/automap"
	"github.com/automap/automap/examples/internal/connect"
)

func main() {
	if err := run(context.Background(), os.Getenv("REDIS_URL"), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, url string, out io.Writer) error {
	store, disconnect, err := connect.Backend(ctx, url)
	if err != nil {
		return err
	}
	defer disconnect()

	market, err := NewMarket(store)
	if err != nil {
		return err
	}
	if err := openAcme(ctx, market); err != nil {
		return err
	}
	if err := showCheckouts(ctx, market, out); err != nil {
		return err
	}
	return showDelivery(ctx, market, out)
}

// openAcme deletes what an earlier run has stored, and creates a shop with two lamps.
func openAcme(ctx context.Context, m *Market) error {
	return errors.Join(
		m.orders.Delete(ctx, "acme/1001"),
		m.orders.Delete(ctx, "acme/1002"),
		m.shops.Delete(ctx, "acme"),
		m.shops.Save(ctx, &Shop{ID: "acme"}),
		m.products.Replace(ctx, &Product{ID: "acme/lamp", Stock: automap.CounterOf(2)}),
	)
}

func showCheckouts(ctx context.Context, m *Market, out io.Writer) error {
	fmt.Fprintln(out, "Three buyers want two lamps, and Ada's request arrives twice:")
	for _, r := range []Request{
		{ID: "1001", Shop: "acme", Product: "lamp", Buyer: "Ada"},
		{ID: "1001", Shop: "acme", Product: "lamp", Buyer: "Ada"},
		{ID: "1002", Shop: "acme", Product: "lamp", Buyer: "Bob"},
		{ID: "1003", Shop: "acme", Product: "lamp", Buyer: "Cy"},
	} {
		order, err := m.Checkout(ctx, r)
		switch {
		case errors.Is(err, ErrSoldOut):
			fmt.Fprintf(out, "  %s: %v\n", r.Buyer, err)
		case err != nil:
			return err
		default:
			fmt.Fprintf(out, "  %s: order %s\n", r.Buyer, order.ID)
		}
	}
	return showCounts(ctx, m, out)
}

func showDelivery(ctx context.Context, m *Market, out io.Writer) error {
	fmt.Fprintln(out, "A worker delivers an event, and fails before it can acknowledge that:")
	crash := errors.New("crash")
	err := m.Deliver(ctx, "acme", func(entry automap.Entry[Event]) error {
		fmt.Fprintf(out, "  delivered %s\n", entry.Value.Order)
		return crash
	})
	if !errors.Is(err, crash) {
		return err
	}

	fmt.Fprintln(out, "The next worker begins with the same event:")
	working, stop := context.WithCancel(ctx)
	defer stop()
	err = m.Deliver(working, "acme", func(entry automap.Entry[Event]) error {
		fmt.Fprintf(out, "  delivered %s\n", entry.Value.Order)
		if entry.Value.Order == "acme/1002" {
			stop()
		}
		return nil
	})
	if !errors.Is(err, context.Canceled) {
		return err
	}
	return showCounts(ctx, m, out)
}

func showCounts(ctx context.Context, m *Market, out io.Writer) error {
	lamp, err := m.products.Fetch(ctx, "acme/lamp", automap.With("stock"))
	if err != nil {
		return err
	}
	outbox, err := m.outbox("acme")
	if err != nil {
		return err
	}
	waiting, err := outbox.Len(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "There are %d lamps in stock, and %d events in the outbox.\n", lamp.Stock.Value(), waiting)
	return nil
}

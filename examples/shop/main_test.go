package main

import (
	"fmt"
	"log"
	"os"
	"testing"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/exampletest"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestMain(m *testing.M) {
	if url := os.Getenv(workerEnv); url != "" {
		log.Fatal(workAsChild(url))
	}
	testbed.MainWithoutLeaks(m)
}

func TestOutput(t *testing.T) { exampletest.Check(t, run, keyPrefix) }

func newMarket(t *testing.T, store backend.Backend) *Market {
	t.Helper()
	return must.Get(NewMarket(store))(t)
}

// openShop creates a shop that has some lamps.
func openShop(t *testing.T, m *Market, shop string, lamps int) {
	t.Helper()
	must.Save(t, m.shops, &Shop{ID: shop})
	must.Save(t, m.products, &Product{ID: shop + "/lamp", Stock: automap.CounterOf(int64(lamps))})
}

// lampFor returns the request of a buyer, who has a number.
func lampFor(shop string, buyer int) Request {
	return Request{ID: fmt.Sprint(buyer), Shop: shop, Product: "lamp", Buyer: fmt.Sprint("buyer ", buyer)}
}

func lampsLeft(t *testing.T, m *Market, shop string) int64 {
	t.Helper()
	return must.Fetch(t, m.products, shop+"/lamp", automap.With("stock")).Stock.Value()
}

// waiting returns the order of each event in a shop's outbox.
func waiting(t *testing.T, m *Market, shop string) (orders []string) {
	t.Helper()
	for _, entry := range must.Get(must.Get(m.outbox(shop))(t).After(t.Context(), "", 1<<20))(t) {
		orders = append(orders, entry.Value.Order)
	}
	return orders
}

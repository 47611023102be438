// Caching keeps fetched objects in the process, and shows that the cache follows each write.
//
// It runs in memory, or on the server in REDIS_URL, such as redis://localhost:6379. There it adds rueidis's
// client-side cache, so that a hit needs no round trip. It touches only keys that start with "automap-example:caching:".
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/backend/rueidis"
	"github.com/automap/automap/examples/internal/connect"
)

// Product is read far more often than it changes.
type Product struct {
	automap.Root
	ID    string `json:"id"`
	Price int    `json:"price"`
}

func main() {
	if err := run(context.Background(), os.Getenv("REDIS_URL"), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, url string, out io.Writer) error {
	var store backend.Backend = memory.New()
	if url != "" {
		client, err := connect.Rueidis(url)
		if err != nil {
			return err
		}
		defer client.Close()
		store = rueidis.New(client, rueidis.WithClientSideCache(time.Minute))
	}

	prefix := automap.WithPrefix("automap-example:caching:")
	shop, err := automap.NewRepository[Product](store, prefix, automap.WithCache(automap.CacheConfig{MaxEntries: 1000}))
	if err != nil {
		return err
	}
	// The office stands for another process: it shares the store with the shop, and not the cache.
	office, err := automap.NewRepository[Product](store, prefix)
	if err != nil {
		return err
	}
	if err := office.Replace(ctx, &Product{ID: "lamp", Price: 40}); err != nil {
		return err
	}

	var lamp *Product
	for range 1000 {
		if lamp, err = shop.Fetch(ctx, "lamp"); err != nil {
			return err
		}
	}
	stats := shop.CacheStats()
	fmt.Fprintf(out, "1000 fetches: %d miss, %d hits\n", stats.Misses, stats.Hits)

	// Each caller gets its own copy, so an edit reaches the cache only by Save.
	lamp.Price = 35
	if err := printPrice(ctx, out, shop, "edited, not saved"); err != nil {
		return err
	}
	if err := shop.Save(ctx, lamp); err != nil {
		return err
	}
	if err := printPrice(ctx, out, shop, "saved by the shop"); err != nil {
		return err
	}

	// WithCache alone sees another's write at once. With the client-side cache, that takes until the server's
	// invalidation arrives, which is shortly after. Update always asks the server, so it never builds on an old price.
	if err := office.Replace(ctx, &Product{ID: "lamp", Price: 50}); err != nil {
		return err
	}
	if _, err := shop.Update(ctx, "lamp", func(p *Product) error { p.Price -= 5; return nil }); err != nil {
		return err
	}
	return printPrice(ctx, out, shop, "set to 50 by the office, then cut by 5 by the shop")
}

func printPrice(ctx context.Context, out io.Writer, shop *automap.Repository[Product], when string) error {
	lamp, err := shop.Fetch(ctx, "lamp")
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%s: the lamp costs %d\n", when, lamp.Price)
	return nil
}

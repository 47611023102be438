// Building saves an object graph, shows the keys that hold it, and fetches it back.
//
// It runs on an embedded miniredis, or on the server in REDIS_URL, such as redis://localhost:6379. It touches only
// the keys of one building, which start with "automap-example:building:foo", and leaves them for redis-cli to read.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"slices"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/automap/automap"
	"github.com/automap/automap/backend/goredis"
	"github.com/automap/automap/examples/internal/connect"
)

// Building is a root: an object that a repository saves and fetches by its id. Each list has a key of its own.
type Building struct {
	automap.Root
	ID       string                   `json:"id"`
	Name     string                   `json:"name"`
	Flats    automap.List[*Flat]      `json:"flats"`    // a hash, loaded by Fetch
	Visitors automap.LazyList[Person] `json:"visitors"` // a hash, loaded on demand
	Mail     automap.AppendList[Mail] `json:"mail"`     // a Redis list, only ever added to
}

// Flat is an item of a list, and has a list of its own.
type Flat struct {
	ID        string               `json:"id"`
	Bedrooms  int                  `json:"bedrooms"`
	Residents automap.List[Person] `json:"residents"`
}

// Person is a resident or a visitor.
type Person struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// Mail is a letter to the building.
type Mail struct {
	Text string `json:"text"`
}

const prefix = "automap-example:"

func main() {
	if err := run(context.Background(), os.Getenv("REDIS_URL"), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, url string, out io.Writer) error {
	if url == "" {
		embedded, err := miniredis.Run()
		if err != nil {
			return err
		}
		defer embedded.Close()
		url = "redis://" + embedded.Addr()
	}
	client, err := connect.GoRedis(ctx, url)
	if err != nil {
		return err
	}
	defer client.Close()

	buildings, err := automap.NewRepository[Building](goredis.New(client), automap.WithPrefix(prefix))
	if err != nil {
		return err
	}

	// Save refuses to overwrite an object that it has not read, so the building of an earlier run goes first.
	if err := buildings.Delete(ctx, "foo"); err != nil {
		return err
	}
	err = buildings.Save(ctx, &Building{
		ID:   "foo",
		Name: "Harbour View",
		Flats: automap.List[*Flat]{
			{ID: "101", Bedrooms: 1, Residents: automap.List[Person]{{ID: "ada", Name: "Ada"}}},
			{ID: "102", Bedrooms: 2},
		},
		Visitors: automap.LazyListOf(Person{ID: "bob", Name: "Bob"}),
		Mail:     automap.AppendListOf(Mail{Text: "Welcome!"}),
	})
	if err != nil {
		return err
	}

	// Update fetches, edits and saves, and starts again if another writer came between. This one writes one flat and
	// one letter, atomically, and reads neither the visitors nor the mail.
	_, err = buildings.Update(ctx, "foo", func(b *Building) error {
		b.Flats[1].Bedrooms = 3
		b.Mail.Add(Mail{Text: "Flat 102 has a new bedroom."})
		return nil
	})
	if err != nil {
		return err
	}

	fmt.Fprintln(out, "Stored keys:")
	if err := printKeys(ctx, out, client, prefix+"building:foo"); err != nil {
		return err
	}

	// Fetch always loads the flats. With adds a lazy field to the same snapshot, and Load reads one later.
	b, err := buildings.Fetch(ctx, "foo", automap.With("visitors"))
	if err != nil {
		return err
	}
	if _, err := b.Mail.Load(ctx); err != nil {
		return err
	}

	fmt.Fprintln(out, "\nFetched object:")
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(b)
}

// printKeys lists an object's root key and those beneath it, as redis-cli would find them.
func printKeys(ctx context.Context, out io.Writer, client *redis.Client, root string) error {
	scan := client.Scan(ctx, 0, root+":*", 1000).Iterator()
	keys := slices.AppendSeq([]string{root}, scan.Vals(ctx))
	if err := scan.Err(); err != nil {
		return err
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		kind, err := client.Type(ctx, key).Result()
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "  %-6s  %s\n", kind, key)
	}
	return nil
}

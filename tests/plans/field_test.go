package plans_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestLiveFields(t *testing.T) {
	tr, ctx := record(t, "live"), t.Context()
	boards := open[Board](tr)
	b := &Board{
		ID: "b", Log: automap.AppendListOf("one"), Hits: automap.CounterOf(1), Motto: automap.ValueOf("hi"), Tags: automap.SetOf("y", "x"),
		Ranks: automap.SortedSetOf(automap.Scored[string]{Member: "m", Score: 1.5}), Prices: automap.MapOf(map[string]int{"tea": 2}),
	}
	tr.step("create with each kind", boards.save(b))
	tr.step("Append", func() error { return tr.result(b.Log.Append(ctx, "two", "three")) })
	tr.step("Incr", func() error { return tr.result(b.Hits.Incr(ctx, 2)) })
	for _, high := range []int64{10, 3} {
		tr.step("IncrWithin", func() error {
			n, added, err := b.Hits.IncrWithin(ctx, 1, 0, high)
			return tr.result([]any{n, added}, err)
		})
	}
	tr.step("Value.Put", func() error { return b.Motto.Put(ctx, "ho") })
	tr.step("Set.Insert", func() error { return tr.result(b.Tags.Insert(ctx, "z", "w")) })
	tr.step("Set.Delete", func() error { return tr.result(b.Tags.Delete(ctx, "x")) })
	tr.step("SortedSet.Put", func() error { return b.Ranks.Put(ctx, "n", -1) })
	tr.step("SortedSet.Incr", func() error { return tr.result(b.Ranks.Incr(ctx, "m", 1)) })
	tr.step("Map.Put", func() error { return b.Prices.Put(ctx, "jam", 3) })
	tr.step("Map.Get", func() error {
		n, ok, err := b.Prices.Get(ctx, "jam")
		return tr.result([]any{n, ok}, err)
	})
	tr.step("All of each kind", func() error {
		return tr.result([]any{
			must.Collect(t, b.Log.All(ctx)), must.Collect(t, b.Tags.All(ctx)),
			must.Collect(t, b.Ranks.All(ctx)), must.Collect(t, b.Prices.All(ctx)),
		}, nil)
	})
	tr.step("Load", func() error { return tr.result(b.Log.Load(ctx)) })
	tr.step("Map.Delete", func() error { return tr.result(b.Prices.Delete(ctx, "tea")) })
	tr.step("Clear", func() error { return b.Motto.Clear(ctx) })
	tr.step("a lost reply", func() error { return tr.result(b.Hits.Incr(ctx, 1)) }, loseReply)
	tr.step("a refusal by the server", func() error { return tr.result(b.Hits.Incr(ctx, 1)) }, outOfMemory)

	b = boards.fetched("b", automap.With("log", "hits", "motto", "tags", "ranks", "prices"))
	b.Log, b.Hits, b.Motto, b.Tags = automap.AppendListOf("new"), automap.CounterOf(0), automap.ValueOf("new"), automap.SetOf[string]()
	b.Ranks, b.Prices = automap.SortedSetOf(automap.Scored[string]{Member: "o"}), automap.MapOf(map[string]int{"oil": 9})
	tr.step("assign each kind after loading it", boards.save(b))
	older := openOn[Board](tr, testbed.Older(tr)).fetched("b")
	tr.step("through a driver of the first release", func() error { return tr.result(older.Hits.Incr(ctx, 1)) })
	tr.byHand(backend.Unlink, "board:b:hits")
	tr.byHand(backend.RPush, "board:b:hits", "x")
	tr.step("a key of the wrong type", func() error { return tr.result(b.Hits.Incr(ctx, 1)) })
	require.NoError(t, boards.Delete(ctx, "b"))
	tr.step("the owner is gone", func() error { return tr.result(b.Hits.Incr(ctx, 1)) })

	tr.byHand(backend.Set, "board:i", `{"id":"i","log":["a"],"hits":4,"motto":"m","tags":["t","t"],`+
		`"ranks":[{"member":"r","score":1},{"member":"r","score":2}],"prices":{"p":1}}`)
	b = boards.fetched("i")
	tr.step("read inline data", func() error { return tr.result(b.Hits.Get(ctx)) })
	tr.step("the first write moves inline data to its keys", func() error { return tr.result(b.Hits.Incr(ctx, 1)) })

	tr.byHand(backend.Set, "board:m", `{"id":"m"}`)
	tr.byHand(backend.HSet, "board:m::meta", "rev", "AAAAAAAAAAAAAAAA", "revs", "AAAAAAAAAAAAAAAA")
	b = boards.fetched("m")
	tr.step("read a field that has no marker yet", func() error { return tr.result(b.Hits.Get(ctx)) })
	tr.step("the first write adds the markers", func() error { return tr.result(b.Hits.Incr(ctx, 1)) })
	b.Log.Add("entry")
	tr.step("a Save from before the markers", boards.save(b))
}

func TestItems(t *testing.T) {
	tr, ctx := record(t, "item"), t.Context()
	shops := open[Shop](tr)
	shop := shops.fetched(shops.stored(newShop("s")).ID)
	update := func(id string, fn func(*Aisle)) func() error {
		return func() error {
			return testbed.ErrOf(automap.UpdateItem(ctx, shops.Repository, automap.Path{id, "aisles", "a"}, func(a *Aisle) error { fn(a); return nil }))
		}
	}
	label := func(text string) func(*Aisle) { return func(a *Aisle) { a.Label = text } }
	tr.step("FetchItem", func() error {
		return testbed.ErrOf(automap.FetchItem[Aisle](ctx, shops.Repository, automap.Path{"s", "aisles", "a"}, automap.With("goods")))
	})
	tr.step("Get a missing item", func() error { return testbed.ErrOf(shop.Aisles.Get(ctx, "x")) })
	tr.step("All", func() error { return tr.result(len(must.Collect(t, shop.Aisles.All(ctx))), nil) })
	tr.step("Load", func() error { return testbed.ErrOf(shop.Aisles.Load(ctx)) })
	tr.step("a live write beneath an item", func() error { return tr.result(shop.Aisles.Items()[0].Sold.Incr(ctx, 1)) })
	tr.step("UpdateItem", update("s", label("1")))
	tr.step("no change", update("s", label("1")))
	tr.step("add an item that turns out to be stored", update("s", func(a *Aisle) { a.Goods.Add(Good{"tea"}, Good{"jam"}) }))
	tr.step("a change that rests on another item", update("s", func(a *Aisle) {
		require.NoError(t, testbed.ErrOf(a.Goods.Get(ctx, "tea")))
		a.Goods.Remove("jam")
	}))
	tr.step("outraced once", update("s", label("2")), tr.after(func() { require.NoError(t, update("s", label("rival"))()) }, nil))
	tr.step("the reply is lost", update("s", label("3")), loseReply)
	tr.step("the request is lost", update("s", label("4")), loseRequest)
	tr.byHand(backend.Set, "shop:i", `{"id":"i","aisles":[{"id":"a","goods":[{"id":"tea"}]}]}`)
	tr.step("an item that is still inline", update("i", label("1")))
}

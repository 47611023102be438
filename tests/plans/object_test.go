package plans_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func rename(name string) func(*Shop) error {
	return func(s *Shop) error { s.Name = name; return nil }
}

func TestSaves(t *testing.T) {
	tr, ctx := record(t, "save"), t.Context()
	shops := open[Shop](tr)
	shop := newShop("s")
	tr.step("create", shops.save(shop))
	tr.step("create, the id is taken", shops.save(&Shop{ID: "s"}))
	tr.step("no change", shops.save(shop))
	stale := shops.fetched("s")
	shop.Aisles.Remove("a")
	tr.step("remove a loaded item with lists beneath it", shops.save(shop))
	tr.step("no change, the rev has moved", shops.save(stale))
	stale.Name = "stale"
	tr.step("the rev has moved", shops.save(stale))

	shop = shops.fetched(shops.stored(newShop("t")).ID)
	shop.Aisles.Add(&Aisle{ID: "a", Label: "again"})
	tr.step("add an item that turns out to be stored", shops.save(shop))
	tr.step("replace", func() error { return shops.Replace(ctx, &Shop{ID: "t", Name: "new"}) })
	tr.step("a new object with IfRev", shops.save(&Shop{ID: "t"}, automap.IfRev(shops.fetched("t").Rev())))
	rival := func() { require.NoError(t, testbed.ErrOf(shops.Update(ctx, "t", rename("rival")))) }
	tr.step("update, outraced once", func() error { return testbed.ErrOf(shops.Update(ctx, "t", rename("mine"))) }, tr.after(rival, nil))
	tr.step("upsert", func() error { return testbed.ErrOf(shops.Upsert(ctx, "u", rename("first"), automap.With("visits"))) })
	tr.step("fetch or create", func() error {
		return testbed.ErrOf(shops.FetchOrCreate(ctx, "v", func(context.Context) (*Shop, error) { return &Shop{}, nil }))
	})

	shop = shops.fetched("t", automap.With("visits"))
	shop.Visits = automap.CounterOf(9)
	tr.step("assign a loaded field", shops.save(shop))
	require.NoError(t, testbed.ErrOf(shops.fetched("t").Visits.Incr(ctx, 1)))
	shop.Visits = automap.CounterOf(11)
	tr.step("assign a loaded field that has changed", shops.save(shop))
	shop = shops.fetched("t", automap.With("visits"))
	shop.Visits = automap.CounterOf(12)
	tr.byHand(backend.HSet, "shop:t::meta", "fence", "moved")
	tr.step("the fence has moved", shops.save(shop))
	older := openOn[Shop](tr, testbed.Older(tr))
	shop = older.fetched("t", automap.With("visits"))
	shop.Visits = automap.CounterOf(13)
	tr.step("assign a loaded field through a driver of the first release", older.save(shop))

	tr.byHand(backend.Unlink, "shop:t")
	shop.Name = "gone"
	tr.step("the root is gone", shops.save(shop))
	tr.step("create over keys that were left behind", shops.save(&Shop{ID: "t"}))
	tr.byHand(backend.Set, "shop:w", `{"id":"w","aisles":[{"id":"a","sold":3}],"visits":2}`)
	shop = shops.fetched("w")
	shop.Name = "adopted"
	tr.step("save another program's object with inline data", shops.save(shop))
}

func TestCommits(t *testing.T) {
	tr := record(t, "commit")
	shops := open[Shop](tr)
	a, b := shops.stored(&Shop{ID: "a"}), shops.stored(&Shop{ID: "b"})
	a.Name = "changed"
	tr.step("a save, a check and a create", tr.commit(shops.Saving(a), shops.Saving(b), shops.Saving(&Shop{ID: "c"})))
	tr.step("one object twice", tr.commit(shops.Saving(a), shops.Saving(a)))
	a.Name = "with a deadline"
	b.Name = "without"
	tr.step("a new deadline goes first", tr.commit(shops.Saving(b), shops.Saving(a, automap.TTL(time.Hour))))

	from := shops.fetched(shops.stored(newShop("from")).ID, automap.With("visits"))
	to := &Shop{ID: "to", Visits: automap.CounterOf(from.Visits.Value())}
	tr.step("move a loaded field to another object", tr.commit(shops.Deleting(from), shops.Saving(to)))
	tr.byHand(backend.Set, "shop:inline", `{"id":"inline","visits":2}`)
	from = shops.fetched("inline", automap.With("visits"))
	to = &Shop{ID: "to2", Visits: automap.CounterOf(from.Visits.Value())}
	tr.step("move a field that is still inline", tr.commit(shops.Deleting(from), shops.Saving(to)))
}

func TestLostReplies(t *testing.T) {
	tr, ctx := record(t, "lost"), t.Context()
	shops := open[Shop](tr)
	shop := &Shop{ID: "s"}
	tr.step("a create whose reply is lost", shops.save(shop), loseReply)
	shop.Name = "1"
	tr.step("a save whose reply is lost", shops.save(shop), loseReply)
	shop.Name = "2"
	tr.step("a save whose request is lost", shops.save(shop), loseRequest)
	shop.Name = "3"
	rival := func() { require.NoError(t, testbed.ErrOf(shops.Update(ctx, "s", rename("rival")))) }
	tr.step("a lost save that a rival overtakes", shops.save(shop), tr.after(rival, loseRequest))

	shop = shops.fetched("s", automap.With("visits"))
	shop.Visits = automap.CounterOf(7)
	increment := func() { require.NoError(t, testbed.ErrOf(shops.fetched("s").Visits.Incr(ctx, 1))) }
	tr.step("a lost assignment whose second copy is refused", shops.save(shop), tr.after(increment, loseRequest))

	created := &Shop{ID: "n"}
	tr.step("a create whose request is lost", shops.save(created), loseRequest)
	tr.step("that Save again", shops.save(created))

	tr.step("a delete whose reply is lost", shops.delete("n"), loseReply)
	shop = shops.fetched("s")
	tr.step("a Commit that only deletes, whose reply is lost", tr.commit(shops.Deleting(shop)), loseReply)
	tr.step("that Commit again", tr.commit(shops.Deleting(shop)))

	a, b := shops.stored(&Shop{ID: "a"}), shops.stored(&Shop{ID: "b"})
	a.Name, b.Name = "1", "1"
	interrupted, cancel := context.WithCancel(ctx)
	defer cancel()
	cut := func(plan backend.WritePlan, write func() (backend.WriteResult, error)) (backend.WriteResult, error) {
		defer cancel()
		return loseReply(plan, write)
	}
	tr.step("a Commit whose context ends before the reply", func() error { return automap.Commit(interrupted, shops.Saving(a), shops.Saving(b)) }, cut)
	tr.step("a Commit of one of its objects with another", tr.commit(shops.Saving(a), shops.Saving(&Shop{ID: "c"})))
	tr.step("the first Commit again", tr.commit(shops.Saving(a), shops.Saving(b)))
}

func TestDeletes(t *testing.T) {
	tr := record(t, "delete")
	shops := open[Shop](tr)
	shops.stored(newShop("s"))
	tr.step("at another rev", shops.delete("s", automap.IfRev("old")))
	tr.step("a small object", shops.delete("s"))
	tr.step("a missing object", shops.delete("s"))
	tr.step("in a Commit", tr.commit(shops.Deleting(shops.stored(newShop("s")))))
	shops.stored(newShop("s"))
	tr.byHand(backend.Unlink, "shop:s")
	tr.byHand(backend.RPush, "shop:s", "x")
	tr.step("a root of the wrong type", shops.delete("s"))
	shops.stored(newShop("s"))
	tr.byHand(backend.Unlink, "shop:s::meta")
	tr.byHand(backend.Set, "shop:s::meta", "x")
	tr.step("a meta hash of the wrong type", shops.delete("s"))

	shops.stored(newLargeShop("l"))
	tr.step("a large object", shops.delete("l"))
	shops.stored(newLargeShop("l"))
	tr.step("a large object on a server that is full", shops.delete("l"), outOfMemory)
	shops.stored(newLargeShop("l"))
	tr.step("a large object whose purge stops", shops.delete("l"), nil, loseReply, nil, outOfMemory)
	tr.step("a create over its tombstone", shops.save(&Shop{ID: "l"}))
}

func TestExpiry(t *testing.T) {
	tr, ctx := record(t, "expiry"), t.Context()
	shops := open[Shop](tr, automap.WithTTL(time.Hour))
	shop := newShop("s")
	tr.step("create under WithTTL", shops.save(shop))
	tr.step("a new deadline at a time", shops.save(shop, automap.ExpireAt(time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC))))
	tr.step("read the deadline", func() error { return testbed.ErrOf(shops.Deadline(ctx, "s")) })
	tr.step("a new deadline for lists that are not loaded", shops.save(shops.fetched("s"), automap.TTL(time.Minute)))
	tr.step("no deadline", shops.save(shops.fetched("s"), automap.Persist()))
	shop = shops.fetched("s")
	shop.Name = "late"
	tr.step("a save that meets the deadline", shops.save(shop), atDeadline)
	tr.step("a create that meets an earlier object's deadline", shops.save(newShop("n")), atDeadline)
	tr.step("a delete that meets the deadline", shops.delete("n"), atDeadline)

	tr.sharded = true
	shops = open[Shop](tr, automap.WithHashTags())
	tr.step("a new deadline on a cluster", shops.save(shops.stored(&Shop{ID: "c"}), automap.TTL(time.Minute)))
}

func TestFetches(t *testing.T) {
	tr, ctx := record(t, "fetch"), t.Context()
	shops, cached := open[Shop](tr), open[Shop](tr, automap.WithCache(automap.CacheConfig{}))
	shops.stored(newShop("s"))
	fetch := func(r repository[Shop], id string, with ...string) func() error {
		return func() error { return testbed.ErrOf(r.Fetch(ctx, id, automap.With(with...))) }
	}
	tr.step("the root", fetch(shops, "s"))
	tr.step("two levels", fetch(shops, "s", "aisles.goods", "visits"))
	tr.step("a missing object", fetch(shops, "x"))
	tr.step("many", func() error { return testbed.ErrOf(shops.FetchMany(ctx, []string{"s", "x"})) })
	tr.step("exists", func() error { return tr.result(shops.Exists(ctx, "s")) })
	tr.step("all", func() error { return tr.result(len(must.Collect(t, shops.All(ctx))), nil) })
	tr.step("a cache miss", fetch(cached, "s"))
	tr.step("a cache hit", fetch(cached, "s"))
	tr.step("a cache hit with a lazy field", fetch(cached, "s", "visits"))
	require.NoError(t, testbed.ErrOf(cached.Update(ctx, "s", rename("own"))))
	require.NoError(t, testbed.ErrOf(shops.Update(ctx, "s", rename("other"))))
	tr.step("a stale entry from the cache's own save", fetch(cached, "s"))
}

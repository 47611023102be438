package cache_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	client "github.com/redis/rueidis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/backend/rueidis"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/sample"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestHitIsOneSmallRoundTrip(t *testing.T) {
	testbed.On(t, func(t *testing.T, bed *testbed.Bed) {
		b, proxy := bed.Proxied()
		repo := must.Open[Building](t, b, withCache)
		must.Save(t, repo, building("a", 200))
		warm(t, repo, "a")
		proxy.ResetTraffic()
		require.NoError(t, bed.Server.ResetCounts())
		const hits = 20
		for range hits {
			require.Len(t, must.Fetch(t, repo, "a").Flats, 200)
		}
		traffic := proxy.Traffic()
		assert.Equal(t, hits, traffic.RoundTrips)
		assert.Less(t, traffic.BytesSent+traffic.BytesReceived, 150*hits)
		assert.Equal(t, map[string]int{"hmget": hits, "type": hits}, commands(t, bed.Server))
	}, testbed.GoRedis)
}

// commands returns what servers ran, apart from a client's keep-alives.
func commands(t *testing.T, servers ...*redistest.Server) map[string]int {
	all := map[string]int{}
	for _, server := range servers {
		counts, err := server.CommandCounts()
		require.NoError(t, err)
		for name, n := range counts {
			all[name] += n
		}
	}
	delete(all, "ping")
	return all
}

func TestHitWithTrackingIsNoRoundTrip(t *testing.T) {
	testbed.On(t, func(t *testing.T, bed *testbed.Bed) {
		servers := []*redistest.Server{bed.Server}
		if bed.Sharded {
			servers = bed.Cluster.Nodes
		}
		repo := must.Open[Building](t, tracking(t, bed.Addrs...), withCache)
		ids := []string{"a", "b", "c"}
		for _, id := range ids {
			must.Save(t, repo, building(id, 3))
			warm(t, repo, id)
		}
		for _, server := range servers {
			require.NoError(t, server.ResetCounts())
		}
		for range 20 {
			require.True(t, hit(t, repo, "a"))
			require.NoError(t, testbed.ErrOf(repo.FetchMany(t.Context(), ids)))
		}
		assert.Empty(t, commands(t, servers...))
	}, testbed.Rueidis, testbed.RueidisCluster)
}

func TestNoTrackingIsAClearError(t *testing.T) {
	server := redistest.Start(t, "--user", "default", "on", "nopass", "~*", "&*", "+@all", "-client")
	for name, addr := range map[string]string{"server refuses": server.Addr, "client has it off": testbed.Rueidis.New(t).Addr} {
		c, err := client.NewClient(client.ClientOption{InitAddress: []string{addr}, ForceSingleClient: true, DisableCache: true})
		require.NoError(t, err, name)
		t.Cleanup(c.Close)
		repo := must.Open[Building](t, rueidis.New(c, rueidis.WithClientSideCache(time.Hour)), withCache)
		must.Save(t, repo, building("a", 1))
		_, err = repo.Fetch(t.Context(), "a")
		assert.ErrorIs(t, err, automap.ErrUnsupported, name)
		assert.ErrorContains(t, err, "CLIENT TRACKING", name)

		repo = must.Open[Building](t, rueidis.New(c), withCache)
		warm(t, repo, "a")
		assert.True(t, hit(t, repo, "a"), "WithCache alone needs no tracking")
	}
}

func TestCounts(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed, _ bool) {
		ctx, other := t.Context(), must.Open[Building](t, bed.Other())
		repo := must.Open[Building](t, bed.Backend, automap.WithCache(automap.CacheConfig{MaxEntries: 2}))
		check := func(want automap.CacheStats) {
			t.Helper()
			got := repo.CacheStats()
			assert.Equal(t, want.Entries > 0, got.Bytes != 0)
			got.Bytes = 0
			assert.Equal(t, want, got)
		}
		must.Save(t, other, building("a", 1))
		warm(t, repo, "a")
		check(automap.CacheStats{Misses: 1, Hits: 2, Entries: 1})
		must.Save(t, repo, building("b", 1))
		require.NoError(t, testbed.ErrOf(repo.FetchMany(ctx, []string{"b", "missing", "a"})))
		check(automap.CacheStats{Misses: 2, Hits: 4, Entries: 2})
		must.Save(t, repo, building("c", 1))
		require.NoError(t, repo.Delete(ctx, "a"))
		require.NoError(t, repo.Delete(ctx, "b"))
		require.NoError(t, repo.Delete(ctx, "c"))
		check(automap.CacheStats{Misses: 2, Hits: 4, Evictions: 1})
		assert.Zero(t, other.CacheStats())
	})
	assert.NotPanics(t, func() { new(Buildings).CacheStats() })
}

func readsOf(counting *testbed.Counting, key string) (n int) {
	for _, plan := range counting.Reads() {
		if slices.ContainsFunc(plan.Ops, func(op backend.Op) bool { return op.Key == key }) {
			n++
		}
	}
	return n
}

func TestConcurrentMissesShareOneRead(t *testing.T) {
	for name, tc := range map[string]struct {
		// meanwhile runs once the first read has its answer, and before the others start.
		meanwhile func(t *testing.T, other *Buildings, cancelFirst context.CancelFunc) error
		want      string
		oneRead   bool
	}{
		"quiet": {func(*testing.T, *Buildings, context.CancelFunc) error { return nil }, "first", true},
		"write during the first read": {func(t *testing.T, other *Buildings, _ context.CancelFunc) error {
			return other.Replace(t.Context(), &Building{ID: "a", Name: "second"})
		}, "second", false},
		"first caller gives up": {func(_ *testing.T, _ *Buildings, cancel context.CancelFunc) error {
			cancel()
			return context.Canceled
		}, "first", false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := memory.New()
				counting, other := testbed.Count(store), must.Open[Building](t, store)
				repo := must.Open[Building](t, counting, withCache)
				must.Save(t, other, building("a", 3))
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				var waiters sync.WaitGroup
				counting.SetHooks(testbed.Hooks{AfterRead: func([]backend.ReadPlan, []backend.ReadResult) error {
					counting.SetHooks(testbed.Hooks{})
					err := tc.meanwhile(t, other, cancel)
					for range 20 {
						waiters.Go(func() {
							if b, err := repo.Fetch(t.Context(), "a"); assert.NoError(t, err) {
								assert.Equal(t, tc.want, b.Name)
							}
						})
					}
					synctest.Wait()
					return err
				}})
				_, err := repo.Fetch(ctx, "a")
				assert.ErrorIs(t, err, ctx.Err())
				waiters.Wait()
				if tc.oneRead {
					assert.Equal(t, 1, readsOf(counting, "building:a:flats"))
				}
			})
		})
	}
}

func TestWithOnACachedObject(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed, _ bool) {
		counting, other := testbed.Count(bed.Backend), must.Open[Building](t, bed.Other())
		ctx, repo, with := t.Context(), must.Open[Building](t, counting, withCache), automap.With("mail", "flats.visitors")
		b := building("a", 2)
		b.Flats[1].Visitors.Add(sample.Person{ID: "p"})
		must.Save(t, other, b)
		must.Fetch(t, repo, "a", with).Flats[1].Visitors.Items()[0].Name = "not saved"
		plain := must.Fetch(t, repo, "a")
		assert.False(t, plain.Mail.Loaded() || plain.Flats[1].Visitors.Loaded())

		require.NoError(t, testbed.ErrOf(b.Mail.Append(ctx, sample.Mail{ID: "m"})))
		counting.Reset()
		got := must.Fetch(t, repo, "a", with)
		assert.Equal(t, 1, counting.RoundTrips())
		assert.Zero(t, readsOf(counting, "building:a:flats")+readsOf(counting, "building:{a}:flats"))
		assert.Equal(t, []sample.Mail{{ID: "m"}}, got.Mail.Items())
		assert.Equal(t, []sample.Person{{ID: "p"}}, got.Flats[1].Visitors.Items())

		b.Flats = append(b.Flats[1:], &sample.Flat{ID: "new", Visitors: automap.LazyListOf(sample.Person{ID: "q"})})
		must.Save(t, other, b)
		got = must.Fetch(t, repo, "a", with)
		assert.Equal(t, []sample.Person{{ID: "q"}}, got.Flats[1].Visitors.Items())

		got.Flats[0].Visitors.Remove("p")
		got.Mail.Add(sample.Mail{ID: "n"})
		must.Save(t, repo, got)
		must.Save(t, repo, must.Fetch(t, repo, "a"))
		got = must.Fetch(t, repo, "a", with)
		assert.Empty(t, got.Flats[0].Visitors.Items())
		assert.Len(t, got.Mail.Items(), 2)
	})
}

type Page struct {
	automap.Root
	ID    string
	Views automap.Counter `automap:"eager"`
}

func TestLiveDataIsNeverCached(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed, _ bool) {
		repo, page := must.Open[Page](t, bed.Backend, withCache), &Page{ID: "a", Views: automap.CounterOf(1)}
		must.Save(t, repo, page)
		for want := int64(1); want < 4; want++ {
			assert.Equal(t, want, must.Fetch(t, repo, "a").Views.Value())
			require.NoError(t, testbed.ErrOf(page.Views.Incr(t.Context(), 1)))
		}
	})
}

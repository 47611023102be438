package watch_test

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// connections returns the most clients that one of a bed's servers has.
func connections(t *testing.T, bed *testbed.Bed) (most int) {
	nodes := []*redistest.Server{bed.Server}
	if bed.Cluster != nil {
		nodes = bed.Cluster.Nodes
	}
	for _, node := range nodes {
		most = max(most, must.Get(strconv.Atoi(must.Get(node.Info("clients"))(t)["connected_clients"]))(t))
	}
	return most
}

// requireNoWatchGoroutine waits until the goroutines that serve watchers have ended.
func requireNoWatchGoroutine(t *testing.T) {
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		if err := goleak.Find(); err != nil {
			for _, sign := range []string{"automap/internal/watch", "subscribe.go", "PubSub"} {
				assert.False(c, strings.Contains(err.Error(), sign), "a goroutine is left in %s", sign)
			}
		}
	}, patience, time.Millisecond)
}

// deaf returns a backend whose subscriptions are confirmed, and then lose every message.
func deaf(b backend.Backend) backend.Backend { return deafBackend{b} }

type deafBackend struct{ backend.Backend }

func (b deafBackend) Info() backend.Info {
	info := b.Backend.Info()
	info.Subscriber = b
	return info
}

func (b deafBackend) Listen(ctx context.Context, changes <-chan backend.ChannelChange, hear func(channel, message string)) error {
	var heard sync.Map
	return b.Backend.Info().Subscriber.Listen(ctx, changes, func(channel, message string) {
		if _, confirmed := heard.LoadOrStore(channel, true); !confirmed {
			hear(channel, message)
		}
	})
}

func TestTenThousandWatchers(t *testing.T) {
	intact := func(b backend.Backend) backend.Backend { return b }
	for name, way := range map[string]struct {
		wrap    func(backend.Backend) backend.Backend
		options []automap.RepoOption
	}{
		"polling":                 {intact, nil},
		"notified":                {intact, notified},
		"every notification lost": {deaf, []automap.RepoOption{automap.WithNotifications(), automap.WithPollInterval(10 * time.Millisecond)}},
	} {
		t.Run(name, func(t *testing.T) {
			testbed.EachSlow(t, func(t *testing.T, bed *testbed.Bed) {
				const last = 3
				waiters, objects := 10_000, testbed.Scale(100, 2500)
				writer := must.Open[board](t, bed.Backend, way.options...)
				writeAll := func(n int) {
					for i := range objects {
						must.Get(writer.Upsert(t.Context(), strconv.Itoa(i), func(b *board) error { b.N = n; b.Log.Add(n); return nil }))(t)
					}
				}
				writeAll(1)
				repo := must.Open[board](t, way.wrap(bed.Other()), way.options...)
				ctx, cancel := context.WithTimeout(t.Context(), 5*patience)
				defer cancel()
				var started, finished sync.WaitGroup
				started.Add(waiters)
				for i := range waiters {
					id, began := strconv.Itoa(i/2%objects), sync.OnceFunc(started.Done)
					log := must.OpenField[automap.Stream[int]](t, repo, id, "log")
					finished.Go(func() {
						defer began()
						seen := 0
						if i%2 == 0 {
							for b, err := range repo.Watch(ctx, id) {
								if began(); !assert.NoError(t, err) || !assert.Greater(t, b.N, seen) || b.N == last {
									return
								}
								seen = b.N
							}
						}
						for e, err := range log.Follow(ctx, "") {
							if began(); !assert.NoError(t, err) || !assert.Equal(t, seen+1, e.Value) || e.Value == last {
								return
							}
							seen = e.Value
						}
					})
				}
				started.Wait()
				writeAll(2)
				if bed.Memory == nil {
					// Those of the writer and of the test count too.
					open := connections(t, bed)
					t.Logf("%d connections", open)
					assert.LessOrEqual(t, open, 12)
				}
				writeAll(last)
				finished.Wait()
				requireNoWatchGoroutine(t)
			})
		})
	}
}

func TestSubscriptionFollowsItsWatchers(t *testing.T) {
	testbed.EachRedis(t, func(t *testing.T, bed *testbed.Bed) {
		requireChannels := func(channels ...any) {
			require.EventuallyWithT(t, func(c *assert.CollectT) {
				assert.ElementsMatch(c, channels, bed.Server.Must(t, "PUBSUB", "CHANNELS"))
			}, patience, time.Millisecond)
		}
		repo := must.Open[board](t, bed.Backend, notified...)
		// An id is no pattern, and cannot lead to the channel of another.
		first, again, second := watch(t, repo, "*"), watch(t, repo, "*"), watch(t, repo, "a b")
		requireChannels("board:*", "board:a%20b")
		first.stop()
		second.stop()
		requireChannels("board:*")
		again.next()
		set(t, repo, "*", 1)
		require.Equal(t, 1, again.next().N)
		again.stop()
		requireChannels()
		requireNoWatchGoroutine(t)
	})
}

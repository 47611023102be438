package watch_test

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// step stores n in the board and adds it to the log, exactly once. It tries until the outcome is known.
func step(t *testing.T, repo *automap.Repository[board], n int) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		_, err := repo.Update(t.Context(), "b", func(b *board) error {
			if b.N < n {
				b.N = n
				b.Log.Add(n)
			}
			return nil
		})
		if !errors.Is(err, automap.ErrNotReplicated) {
			assert.NoError(c, err)
		}
	}, patience, time.Millisecond)
}

// audience is a watcher and a follower of the board.
type audience struct {
	t        *testing.T
	watcher  *feed[*board]
	follower *feed[automap.Entry[int]]
	// state and entry are the last that each has yielded.
	state, entry int
}

func attend(t *testing.T, repo *automap.Repository[board]) *audience {
	return &audience{t: t, watcher: watch(t, repo, "b"), follower: follow(t, must.OpenField[automap.Stream[int]](t, repo, "b", "log"), "")}
}

// catchUp requires that the follower gets each step up to n once and in order, and that the watcher moves only forward, to n.
func (a *audience) catchUp(n int) {
	a.t.Helper()
	requireEntries(a.t, a.follower, a.entry+1, n)
	a.entry = n
	for a.state < n {
		next := a.watcher.next().N
		require.GreaterOrEqual(a.t, next, a.state)
		a.state = next
	}
}

func TestCutConnections(t *testing.T) {
	for name, way := range ways {
		t.Run(name, func(t *testing.T) {
			testbed.EachRedis(t, func(t *testing.T, bed *testbed.Bed) {
				writer, _ := newBoard(t, bed.Backend, way...)
				proxied, proxy := bed.Proxied()
				seed := testbed.Seed(t)
				proxy.Inject(redistest.Command("EVALSHA", "EXEC").Chance(0.1, seed), redistest.Fault{Action: redistest.DropReply})
				proxy.Inject(redistest.Command("EVALSHA", "SUBSCRIBE").Chance(0.1, seed+1), redistest.Fault{Action: redistest.Cut})
				a := attend(t, must.Open[board](t, proxied, way...))
				last := testbed.Scale(60, 300)
				for n := 1; n <= last; n++ {
					if n%20 == 0 {
						proxy.Disconnect()
					}
					step(t, writer, n)
					if n%3 == 0 {
						a.catchUp(n)
					}
				}
			})
		})
	}
}

func TestServerThatIsDownAtFirstAndRestarts(t *testing.T) {
	testbed.EachDriver(t, func(t *testing.T, dial testbed.Dial) {
		server := redistest.Start(t, "--appendonly", "yes", "--appendfsync", "always")
		access := testbed.Access{Addrs: []string{server.Addr}}
		writer, _ := newBoard(t, dial(access), notified...)
		reader := must.Open[board](t, dial(access), notified...)
		server.Kill()
		a := attend(t, reader)
		for n := 1; n <= 2; n++ {
			require.NoError(t, server.Restart())
			step(t, writer, n)
			a.catchUp(n)
			server.Kill()
		}
	})
}

func TestSentinelFailoverWithWait(t *testing.T) {
	testbed.EachDriver(t, func(t *testing.T, dial testbed.Dial) {
		sentinels := redistest.StartSentinels(t)
		access := testbed.Access{Addrs: sentinels.Addrs(), Sentinel: true, Wait: 2 * time.Second}
		writer, _ := newBoard(t, dial(access), notified...)
		audiences := []*audience{attend(t, must.Open[board](t, dial(access), polling...)), attend(t, must.Open[board](t, dial(access), notified...))}
		for n := 1; n <= 30; n++ {
			step(t, writer, n)
			if n == 15 {
				// The followers are some entries behind.
				require.NoError(t, sentinels.Failover())
			}
			for _, a := range audiences {
				if n%10 == 0 {
					a.catchUp(n)
				}
			}
		}
	})
}

func TestClusterFailoverWithWait(t *testing.T) {
	if !testbed.Long() {
		t.Skip("the clients take many seconds to find the new primary, so it needs " + testbed.LongEnv)
	}
	testbed.EachDriver(t, func(t *testing.T, dial testbed.Dial) {
		cluster := redistest.StartCluster(t)
		replicas := cluster.StartReplicas(t)
		access := testbed.Access{Addrs: cluster.Addrs(), Wait: 200 * time.Millisecond}
		writer, _ := newBoard(t, dial(access), notified...)
		audiences := []*audience{attend(t, must.Open[board](t, dial(access), polling...)), attend(t, must.Open[board](t, dial(access), notified...))}
		owner := slices.Index(cluster.Nodes, cluster.Owner(must.Get(cluster.Slot("board:{b}"))(t)))
		for n := 1; n <= 12; n++ {
			step(t, writer, n)
			if n == 9 {
				cluster.Nodes[owner].Kill()
				require.NoError(t, cluster.Promote(replicas[owner], replicas))
			}
			for _, a := range audiences {
				if n%6 == 0 {
					a.catchUp(n)
				}
			}
		}
	})
}

func TestMigratingSlotDelaysOnlyItsOwnWatchers(t *testing.T) {
	for name, way := range ways {
		t.Run(name, func(t *testing.T) {
			testbed.On(t, func(t *testing.T, bed *testbed.Bed) {
				writer, b := newBoard(t, bed.Other(), way...)
				reader := must.Open[board](t, bed.Backend, way...)
				a, elsewhere := attend(t, reader), watch(t, reader, "other")
				elsewhere.next()
				slot := must.Get(bed.Cluster.Slot("board:{b}"))(t)
				for n := 1; n < 9; n += 3 {
					step(t, writer, n)
					migration := must.Get(bed.Cluster.BeginMigration(slot))(t)
					step(t, writer, n+1)
					// With its keys on two nodes, the board can be neither read nor written.
					require.NoError(t, migration.MoveKeys(b.Log.Key(), "board:{b}::meta"))
					late := attend(t, reader)
					for i := range 10 {
						set(t, writer, "other", 10*n+i)
						require.Equal(t, 10*n+i, elsewhere.next().N)
					}
					require.NoError(t, migration.Finish())
					step(t, writer, n+2)
					a.catchUp(n + 2)
					late.catchUp(n + 2)
				}
			}, testbed.GoRedisCluster, testbed.RueidisCluster)
		})
	}
}

func TestConcurrentAppendsReachEveryFollowerInOneOrder(t *testing.T) {
	eachWay(t, func(t *testing.T, bed *testbed.Bed, way []automap.RepoOption) {
		_, b := newBoard(t, bed.Backend, way...)
		followers := []*feed[automap.Entry[int]]{follow(t, &b.Log, ""), follow(t, &b.Log, ""), follow(t, &b.Log, "")}
		const writers, each = 4, 50
		var writing sync.WaitGroup
		for w := range writers {
			writing.Go(func() {
				for i := range each {
					assert.NoError(t, testbed.ErrOf(b.Log.Append(t.Context(), w*each+i)))
				}
			})
		}
		got := make([][]automap.Entry[int], len(followers))
		for range writers * each {
			for i, f := range followers {
				got[i] = append(got[i], f.next())
			}
		}
		writing.Wait()
		for i := range followers {
			require.Equal(t, must.Get(b.Log.After(t.Context(), "", 1000))(t), got[i], fmt.Sprint("follower ", i))
		}
	})
}

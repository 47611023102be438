package rueidis_test

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	client "github.com/redis/rueidis"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/rueidis"
	"github.com/automap/automap/internal/redistest"
)

const (
	manyWriters = 256
	// sharedConnections is the most that a client has to one server beside those of its blocking pool.
	sharedConnections = 4
)

var (
	neverLapse = rueidis.Patience{WriteLapse: time.Hour, WaitLapse: time.Hour}
	// smallBuffers keeps the tests small.
	smallBuffers = client.ClientOption{ReadBufferEachConn: 4096, WriteBufferEachConn: 4096, RingScaleEachConn: 4}
)

func pushTo(key string) backend.WritePlan {
	return backend.WritePlan{Ops: []backend.Op{{Kind: backend.RPush, Key: key, Args: []string{"x"}}}}
}

// startWriters starts goroutines that each push to the key that many times.
func startWriters(ctx context.Context, b backend.Backend, key string, writers, times int) *errgroup.Group {
	var group errgroup.Group
	for range writers {
		group.Go(func() error {
			for range times {
				if _, err := b.Write(ctx, pushTo(key)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return &group
}

func infoNumber(t *testing.T, server *redistest.Server, section, field string) int {
	t.Helper()
	info, err := server.Info(section)
	require.NoError(t, err)
	n, err := strconv.Atoi(info[field])
	require.NoError(t, err)
	return n
}

func awaitBlocked(t *testing.T, server *redistest.Server, n int) {
	t.Helper()
	require.Eventually(t, func() bool { return infoNumber(t, server, "clients", "blocked_clients") >= n }, time.Minute, time.Millisecond)
}

// holdWrites keeps back the writes to the key "held" until release is called. It counts those that have arrived.
func holdWrites(t *testing.T, proxy *redistest.Proxy) (arrived *atomic.Int64, release func()) {
	arrived = new(atomic.Int64)
	held, release := context.WithCancel(t.Context())
	proxy.Inject(redistest.Containing("\r\nheld\r\n"), redistest.Fault{Before: func(redistest.Request) { arrived.Add(1) }, Hold: held.Done()})
	return arrived, release
}

func awaitCount(t *testing.T, count *atomic.Int64, n int64) {
	t.Helper()
	require.Eventually(t, func() bool { return count.Load() >= n }, time.Minute, time.Millisecond)
}

func TestManyWritersShareFewConnections(t *testing.T) {
	t.Parallel()
	const times = 3
	check := func(t *testing.T, server *redistest.Server, c client.Client, most int, opts ...rueidis.Option) {
		server.Must(t, "DEL", "l")
		require.NoError(t, server.ResetCounts())
		b := rueidis.NewWithPatience(c, neverLapse, opts...)
		require.NoError(t, startWriters(t.Context(), b, "l", manyWriters, times).Wait())
		require.EqualValues(t, manyWriters*times, server.Must(t, "LLEN", "l"))
		require.LessOrEqual(t, infoNumber(t, server, "stats", "total_connections_received"), most+sharedConnections)
	}
	t.Run("single", func(t *testing.T) {
		server := redistest.Start(t)
		check(t, server, connect(t, server.Addr, smallBuffers), rueidis.PermitsPerPrimary)
	})
	t.Run("Sentinel", func(t *testing.T) {
		sentinels, option := redistest.StartSentinels(t), smallBuffers
		option.Sentinel.MasterSet = redistest.MasterName
		check(t, sentinels.Primary(), connect(t, sentinels.Addrs()[0], option), rueidis.PermitsPerPrimary)
		check(t, sentinels.Primary(), connect(t, sentinels.Addrs()[0], option), rueidis.PermitsPerPrimary, rueidis.WithWait(1, time.Minute))
	})
	t.Run("cluster", func(t *testing.T) {
		cluster := redistest.StartCluster(t)
		slot, err := cluster.Slot("l")
		require.NoError(t, err)
		// The first writes have the permits that all primaries share until the owners of the slots are known.
		check(t, cluster.Owner(slot), connect(t, cluster.Nodes[0].Addr, smallBuffers), 2*rueidis.PermitsPerPrimary)
	})
}

func TestWithWritesInFlightSetsTheBound(t *testing.T) {
	const bound = 2 * rueidis.PermitsPerPrimary
	proxy := redistest.StartProxy(t, redistest.Start(t).Addr)
	options := smallBuffers
	options.InitAddress, options.ForceSingleClient = []string{proxy.Addr}, true
	c, err := client.NewClient(options)
	require.NoError(t, err)
	defer c.Close()
	require.ErrorContains(t, rueidis.New(c, rueidis.WithWritesInFlight(0)).Info().Err, "WithWritesInFlight")

	arrived, release := holdWrites(t, proxy)
	writers := startWriters(t.Context(), rueidis.NewWithPatience(c, neverLapse, rueidis.WithWritesInFlight(bound)), "held", 2*bound, 1)
	awaitCount(t, arrived, bound)
	require.Never(t, func() bool { return arrived.Load() > bound }, 50*time.Millisecond, time.Millisecond)
	release()
	require.NoError(t, writers.Wait())
}

func TestWriteThatGetsNoPermitIsNotApplied(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	proxy := redistest.StartProxy(t, server.Addr)
	patience := neverLapse
	patience.WriteTimeout = 20 * time.Millisecond
	b := rueidis.NewWithPatience(connect(t, proxy.Addr, smallBuffers), patience)
	arrived, release := holdWrites(t, proxy)
	held := startWriters(t.Context(), b, "held", rueidis.PermitsPerPrimary, 1)
	awaitCount(t, arrived, rueidis.PermitsPerPrimary)

	for ending, newContext := range endings {
		ctx, end := newContext(t.Context())
		time.AfterFunc(20*time.Millisecond, end)
		err := failedWrite(ctx, t, b)
		require.ErrorIs(t, err, backend.ErrNotApplied, ending)
		require.ErrorIs(t, err, ctx.Err(), ending)
	}
	err := failedWrite(context.Background(), t, b)
	require.ErrorIs(t, err, backend.ErrNotApplied)
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	require.NotErrorIs(t, err, context.DeadlineExceeded, "the caller's context has not ended")
	require.NoError(t, read(t, b, backend.ReadPlan{Ops: revision.Ops}).Err, "a read needs no permit")

	release()
	require.NoError(t, held.Wait())
	requireApplied(t.Context(), t, b)
	require.EqualValues(t, 1, server.Must(t, "LLEN", "l"))
	require.EqualValues(t, rueidis.PermitsPerPrimary, server.Must(t, "LLEN", "held"))
}

func TestWritesThatFailGiveTheirPermitsBack(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	for name, opts := range map[string][]rueidis.Option{"plain": nil, "WithWait": {rueidis.WithWait(1, time.Millisecond)}} {
		t.Run(name, func(t *testing.T) {
			proxy, option := redistest.StartProxy(t, server.Addr), smallBuffers
			option.BlockingPoolSize = 1
			c := connect(t, proxy.Addr, option)
			b := rueidis.NewWithPatience(c, neverLapse, opts...)
			scripts := redistest.Command("eval", "evalsha")
			for range rueidis.PermitsPerPrimary + 1 {
				proxy.Inject(scripts.Once(), redistest.Fault{Action: redistest.Refuse})
				require.NotErrorIs(t, failedWrite(t.Context(), t, b), context.Canceled)
				proxy.Clear()

				ctx, cancel := context.WithCancel(t.Context())
				proxy.Inject(scripts.Once(), redistest.Fault{Action: redistest.Stall, Before: func(redistest.Request) { cancel() }})
				require.ErrorIs(t, failedWrite(ctx, t, b), context.Canceled)
				proxy.Clear()
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			requireApplied(ctx, t, b)
		})
	}
}

func TestPermitOfASilentConnectionLapses(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	proxy := redistest.StartProxy(t, server.Addr)
	b := rueidis.NewWithPatience(connect(t, proxy.Addr, smallBuffers), rueidis.Patience{WriteLapse: 10 * time.Millisecond})
	arrived, release := holdWrites(t, proxy)
	const silent = 2 * rueidis.PermitsPerPrimary
	held := startWriters(t.Context(), b, "held", silent, 1)
	awaitCount(t, arrived, silent)
	requireApplied(t.Context(), t, b)

	// A lapsed permit is not given back a second time, which would block for ever.
	release()
	require.NoError(t, held.Wait())
	require.EqualValues(t, silent, server.Must(t, "LLEN", "held"))
}

func TestWritesThatWaitForReplicasLetOthersPass(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	b := rueidis.NewWithPatience(connect(t, server.Addr, smallBuffers), rueidis.Patience{WriteLapse: time.Hour}, rueidis.WithWait(1, time.Hour))
	ctx, cancel := context.WithCancel(t.Context())
	const writers = 3 * rueidis.PermitsPerPrimary
	// The script is loaded first, or each write would wait for replicas before it learns that it must send the source.
	requireApplied(ctx, t, open(t, server.Addr, smallBuffers))
	waiting := startWriters(ctx, b, "l", writers, 1)
	awaitBlocked(t, server, writers)
	cancel()
	require.Error(t, waiting.Wait())
	require.EqualValues(t, 1+writers, server.Must(t, "LLEN", "l"))
}

// keyOn returns a key that a node of the cluster owns.
func keyOn(t *testing.T, cluster *redistest.Cluster, node *redistest.Server) string {
	for i := 0; ; i++ {
		key := fmt.Sprint("key", i)
		slot, err := cluster.Slot(key)
		require.NoError(t, err)
		if cluster.Owner(slot) == node {
			return key
		}
	}
}

func TestStalledPrimaryHoldsUpOnlyItsOwnWrites(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	stalled := cluster.Nodes[0]
	stalledKey := keyOn(t, cluster, stalled)
	b := rueidis.NewWithPatience(connect(t, stalled.Addr, smallBuffers), neverLapse)
	require.NoError(t, stalled.ResetCounts())
	stalled.Must(t, "CLIENT", "PAUSE", "600000", "WRITE")
	held := startWriters(t.Context(), b, stalledKey, manyWriters, 1)
	awaitBlocked(t, stalled, rueidis.PermitsPerPrimary)

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for _, node := range cluster.Nodes[1:] {
		require.NoError(t, startWriters(ctx, b, keyOn(t, cluster, node), 2*rueidis.PermitsPerPrimary, 1).Wait())
	}
	stalled.Must(t, "CLIENT", "UNPAUSE")
	require.NoError(t, held.Wait())
	require.EqualValues(t, manyWriters, stalled.Must(t, "LLEN", stalledKey))
	require.LessOrEqual(t, infoNumber(t, stalled, "stats", "total_connections_received"), 2*rueidis.PermitsPerPrimary+sharedConnections)
}

func TestWritesTakePermitsWithoutClusterSlots(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	c := connect(t, cluster.Nodes[0].Addr, smallBuffers)
	for _, node := range cluster.Nodes {
		node.Must(t, "ACL", "SETUSER", "default", "-cluster")
	}
	b := rueidis.NewWithPatience(c, neverLapse)
	require.NoError(t, startWriters(t.Context(), b, "l", manyWriters, 1).Wait())
	require.Equal(t, backend.Reply{backend.Int(manyWriters)}, read(t, b, backend.ReadPlan{Ops: []backend.Op{{Kind: backend.LLen, Key: "l"}}}).Replies[0])
}

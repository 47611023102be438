package rediscmd_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
)

func onCluster(t *testing.T, test func(*testing.T, *testbed.Bed)) {
	testbed.On(t, test, testbed.GoRedisCluster, testbed.RueidisCluster)
}

func TestClusterRefusesPlansAcrossSlots(t *testing.T) {
	onCluster(t, func(t *testing.T, bed *testbed.Bed) {
		_, err := bed.Backend.Write(t.Context(), writes(op(backend.Set, "{a}", ""), op(backend.Set, "{b}", "")))
		require.ErrorIs(t, err, backend.ErrUnsupported)
		require.ErrorIs(t, err, backend.ErrNotApplied)

		write(t, bed.Backend, op(backend.Unlink, "a"), op(backend.Set, "a", "1"), op(backend.Set, "x{a}{b}", "2"))
		get := func(key string) backend.Op { return op(backend.Get, key) }
		results, err := bed.Backend.Read(t.Context(), reads(get("{}a"), get("{}b")), reads(get("a"), get("x{a}{b}")))
		require.NoError(t, err)
		require.ErrorIs(t, results[0].Err, backend.ErrUnsupported)
		require.Equal(t, []backend.Reply{{backend.Text("1")}, {backend.Text("2")}}, results[1].Replies)
	})
}

func TestClusterReachesEveryPrimary(t *testing.T) {
	onCluster(t, func(t *testing.T, bed *testbed.Bed) {
		var (
			keys  []string
			plans []backend.ReadPlan
		)
		for i := range 200 {
			key := fmt.Sprint("k:", i)
			write(t, bed.Backend, op(backend.Set, key, key))
			keys, plans = append(keys, key), append(plans, reads(op(backend.Get, key)))
		}
		for _, node := range bed.Cluster.Nodes {
			require.NotZero(t, node.Must(t, "DBSIZE"))
			node.Must(t, "SCRIPT", "FLUSH")
		}
		require.ElementsMatch(t, keys, scan(t, bed.Backend, "k:"))
		results, err := bed.Backend.Read(t.Context(), plans...)
		require.NoError(t, err)
		for i, result := range results {
			require.Equal(t, backend.ReadResult{Replies: []backend.Reply{{backend.Text(keys[i])}}}, result)
		}
	})
}

func TestSlotInMigration(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	eachDriver(t, func(t *testing.T, open opener) {
		root, items := "{"+t.Name()+"}", "{"+t.Name()+"}:items"
		b := open(t, at(cluster.Addrs()...))
		write(t, b, op(backend.Set, root, "v"), op(backend.RPush, items, "old"))
		slot, err := cluster.Slot(root)
		require.NoError(t, err)
		migration, err := cluster.BeginMigration(slot)
		require.NoError(t, err)

		write(t, b, op(backend.Set, root, "still here"), op(backend.RPush, items, "too"))
		replace := writes(op(backend.Unlink, items), op(backend.RPush, items, "new"))
		_, err = b.Write(briefly(t), replace)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.EqualValues(t, 2, migration.From.Must(t, "LLEN", items), "the emptied key is not lost")

		require.NoError(t, migration.MoveKeys(root))
		require.Equal(t, []string{"still here"}, read(t, b, op(backend.Get, root)))
		both := []backend.Op{op(backend.Get, root), op(backend.LRange, items, "0", "-1")}
		_, err = b.Read(briefly(t), reads(both...))
		require.ErrorIs(t, err, context.DeadlineExceeded)

		// A write that waits for replicas is routed by the driver, not by the client.
		waiting := open(t, access{addrs: cluster.Addrs(), replicas: 1, timeout: time.Millisecond})
		require.Equal(t, []string{"2"}, read(t, waiting, op(backend.LLen, items)))
		done := make(chan error)
		go func() {
			_, err := waiting.Write(t.Context(), replace)
			done <- err
		}()
		require.NoError(t, migration.Finish())
		require.ErrorIs(t, <-done, backend.ErrNotReplicated)
		require.Equal(t, []string{"still here", "new"}, read(t, b, both...))
	})
}

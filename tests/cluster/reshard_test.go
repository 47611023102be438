package cluster_test

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/ledger"
)

func TestReshardingUnderLoadGoesUnnoticed(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed) {
		repo := ledger.Open(t, bed.Backend)
		load := ledger.Start(t, repo, 3)
		keys := []string{ledger.Key("0"), "book::index:count", ledger.Key("1"), ledger.Key("0"), ledger.Key("2"), ledger.Key("0")}
		for _, key := range testbed.Scale(keys[:2], keys) {
			load.Progress(3)
			migration, err := bed.Cluster.BeginMigration(slotOf(t, bed.Cluster, key))
			require.NoError(t, err)
			require.NoError(t, migration.MoveKeys(key))
			migration.To.Must(t, "SCRIPT", "FLUSH")
			require.NoError(t, migration.Finish())
		}
		load.Progress(3)
		require.NoError(t, load.Stop())
		load.Verify()
		requireAll(t, repo, load.IDs)
	})
}

// turnedAway returns how many commands a node has answered with TRYAGAIN or ASK since its counts were reset.
func turnedAway(node *redistest.Server) (total int) {
	stats, _ := node.Info("errorstats")
	for _, code := range []string{"TRYAGAIN", "ASK"} {
		n, _ := strconv.Atoi(strings.TrimPrefix(stats["errorstat_"+code], "count="))
		total += n
	}
	return total
}

func TestHalfMovedObjectIsWaitedFor(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed) {
		repo := ledger.Open(t, bed.Backend)
		id := ledger.Create(t, repo, 1)[0]
		book, err := repo.Fetch(t.Context(), id)
		require.NoError(t, err)
		migration, err := bed.Cluster.BeginMigration(slotOf(t, bed.Cluster, ledger.Key(id)))
		require.NoError(t, err)
		require.NoError(t, migration.MoveKeys(ledger.Key(id)+":pages"))

		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		_, err = repo.Fetch(ctx, id)
		require.ErrorIs(t, err, context.DeadlineExceeded)

		require.NoError(t, migration.From.ResetCounts())
		saved := make(chan error)
		book.Write("second")
		go func() { saved <- repo.Save(t.Context(), book) }()
		// The clients give up by themselves after fewer attempts than this.
		require.Eventually(t, func() bool { return turnedAway(migration.From) > 6 }, time.Minute, 5*time.Millisecond)
		require.NoError(t, migration.Finish())
		require.NoError(t, <-saved)

		book, err = repo.Fetch(t.Context(), id, automap.With("log"))
		require.NoError(t, err)
		require.NoError(t, book.Check())
		require.Equal(t, []string{"first", "second"}, book.Log.Items())
	})
}

// TestAllSeesASlotThatHasMoved scans with a client that still has the old slot map.
func TestAllSeesASlotThatHasMoved(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed) {
		repo := ledger.Open(t, bed.Backend)
		ids := ledger.Create(t, repo, 5)
		require.NoError(t, bed.Cluster.MoveSlot(slotOf(t, bed.Cluster, ledger.Key(ids[0]))))
		requireAll(t, repo, ids)
	})
}

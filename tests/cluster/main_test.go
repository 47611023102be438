package cluster_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/ledger"
)

func TestMain(m *testing.M) { testbed.MainWithoutLeaks(m) }

// each runs test for both drivers, on a cluster that other tests use afterwards.
func each(t *testing.T, test func(*testing.T, *testbed.Bed)) {
	testbed.On(t, test, testbed.GoRedisCluster, testbed.RueidisCluster)
}

// everywhere runs test on all setups: memory, single servers, clusters, and memory that refuses what a cluster does.
func everywhere(t *testing.T, test func(*testing.T, *testbed.Bed)) {
	testbed.EachWithCluster(t, test)
	t.Run("memory-sharded", func(t *testing.T) {
		bed, store := testbed.Memory.New(t), memory.NewSharded()
		bed.Memory, bed.Backend, bed.Sharded = store, store, true
		test(t, bed)
	})
}

func slotOf(t *testing.T, cluster *redistest.Cluster, key string) int {
	t.Helper()
	slot, err := cluster.Slot(key)
	require.NoError(t, err)
	return slot
}

// requireAll checks that All yields just the given books, each whole and once.
func requireAll(t *testing.T, repo *automap.Repository[ledger.Book], ids []string) {
	t.Helper()
	var got []string
	for book, err := range repo.All(t.Context()) {
		require.NoError(t, err)
		require.NoError(t, book.Check())
		got = append(got, book.ID)
	}
	require.ElementsMatch(t, ids, got)
}

// briefly returns a context that ends a call which is stuck.
func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	t.Cleanup(cancel)
	return ctx
}

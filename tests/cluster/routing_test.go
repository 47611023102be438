package cluster_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/ledger"
)

func TestObjectsSpreadOverAllPrimaries(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed) {
		repo := ledger.Open(t, bed.Backend)
		ids := ledger.Create(t, repo, 60)
		for _, node := range bed.Cluster.Nodes {
			require.Greater(t, len(node.Must(t, "KEYS", ledger.Key("*")).([]any)), 10)
		}
		requireAll(t, repo, ids)

		deleted, err := repo.DeleteWhere(t.Context(), automap.Query{Field: "count"})
		require.NoError(t, err)
		require.Equal(t, len(ids), deleted)
		for key := range bed.Dump() {
			require.Equal(t, "book::indexes", key)
		}
	})
}

// socketReads returns how often a server has read from its clients. Each round trip takes at least one.
func socketReads(t *testing.T, node *redistest.Server) int {
	stats, err := node.Info("stats")
	require.NoError(t, err)
	n, err := strconv.Atoi(stats["total_reads_processed"])
	require.NoError(t, err)
	return n
}

func TestFetchManyIsPipelinedPerNode(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed) {
		repo := ledger.Open(t, bed.Backend)
		ids := append(ledger.Create(t, repo, 150), "missing")
		// The first call opens connections and loads the script.
		_, err := repo.FetchMany(t.Context(), ids)
		require.NoError(t, err)
		for _, node := range bed.Cluster.Nodes {
			require.NoError(t, node.ResetCounts())
		}

		books, err := repo.FetchMany(t.Context(), ids)
		require.NoError(t, err)
		require.Nil(t, books[150])
		for i, book := range books[:150] {
			require.Equal(t, ids[i], book.ID)
			require.NoError(t, book.Check())
		}
		for _, node := range bed.Cluster.Nodes {
			reads := socketReads(t, node)
			counts, err := node.CommandCounts()
			require.NoError(t, err)
			require.Less(t, reads, counts["evalsha"]/3)
		}
	})
}

func TestWhatSpansSlotsIsRefused(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed) {
		_, err := automap.NewRepository[ledger.Book](bed.Backend)
		require.ErrorIs(t, err, automap.ErrUnsupported)
		require.ErrorContains(t, err, "WithHashTags")

		books, drafts := ledger.Open(t, bed.Backend), ledger.Open(t, bed.Backend, automap.WithName("draft"))
		err = automap.Commit(t.Context(), books.Saving(&ledger.Book{ID: "a"}), books.Saving(&ledger.Book{ID: "b"}))
		require.ErrorIs(t, err, automap.ErrUnsupported)
		require.Empty(t, bed.Dump())

		require.NoError(t, automap.Commit(t.Context(), books.Saving(&ledger.Book{ID: "a"}), drafts.Saving(&ledger.Book{ID: "a"})))
		requireAll(t, books, []string{"a"})
		requireAll(t, drafts, []string{"a"})
	})
}

package cluster_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/ledger"
)

// TestClusterWithReplicas is one test because such a cluster takes seconds to form. Its last step kills a primary.
func TestClusterWithReplicas(t *testing.T) {
	testbed.EachDriver(t, func(t *testing.T, dial testbed.Dial) {
		// Nodes tell each other of a change within half of the timeout. They list a replica once it has received a ping.
		cluster := redistest.StartCluster(t, "--cluster-node-timeout", "3000", "--cluster-replica-no-failover", "yes",
			"--repl-ping-replica-period", "1")
		replicas := cluster.StartReplicas(t)
		plain := testbed.Access{Addrs: cluster.Addrs()}
		waiting := testbed.Access{Addrs: cluster.Addrs(), Wait: time.Minute}

		t.Run("primaries serve every read", func(t *testing.T) {
			repo := ledger.Open(t, dial(testbed.Access{Addrs: cluster.Addrs(), ReplicaReads: true}), automap.WithName("read"))
			ids := ledger.Create(t, repo, 20)
			requireAll(t, repo, ids)
			n, err := repo.Count(t.Context(), automap.Query{Field: "count"})
			require.NoError(t, err)
			require.Equal(t, len(ids), n)
			for _, replica := range replicas {
				counts, err := replica.CommandCounts()
				require.NoError(t, err)
				require.NotZero(t, counts["set"]+counts["eval"]+counts["evalsha"], "replicated writes")
				for _, read := range []string{"scan", "get", "hgetall", "zrangebylex"} {
					require.Zero(t, counts[read], read)
				}
			}
		})

		t.Run("confirmed writes follow a slot", func(t *testing.T) {
			repo := ledger.Open(t, dial(waiting), automap.WithName("moved"))
			book := &ledger.Book{ID: "a"}
			require.NoError(t, repo.Save(t.Context(), book))
			require.NoError(t, cluster.MoveSlot(slotOf(t, cluster, ledger.Key("a"))))
			// No read comes first, from which the client could learn of the move.
			book.Log.Add("moved")
			require.NoError(t, repo.Save(briefly(t), book))
		})

		t.Run("failover", func(t *testing.T) {
			idle := ledger.Open(t, dial(plain), automap.WithName("idle"))
			ids := ledger.Create(t, ledger.Open(t, dial(waiting), automap.WithName("idle")), 10)
			requireAll(t, idle, ids)
			repo := ledger.Open(t, dial(plain))
			load := ledger.Start(t, repo, 3)
			load.Progress(5)

			primary := cluster.Owner(slotOf(t, cluster, ledger.Key("0")))
			primary.Kill()
			require.NoError(t, cluster.Promote(replicas[slices.Index(cluster.Nodes, primary)], replicas))
			load.Progress(5)
			load.VerifyLossy()
			requireAll(t, repo, load.IDs)
			// This client has sent nothing since the failover, and may fail until it has learned of it.
			require.EventuallyWithT(t, func(c *assert.CollectT) {
				for _, err := range idle.All(t.Context()) {
					require.NoError(c, err)
				}
			}, time.Minute, 10*time.Millisecond)
			requireAll(t, idle, ids)
		})
	})
}

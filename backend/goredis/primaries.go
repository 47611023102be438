package goredis

import (
	"context"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/automap/automap/backend/rediscmd"
)

// Primaries returns the primaries that own slots. The client's own list will not do: after a failover it can include
// the dead server for as long as the cluster remembers it.
func (c *conn) Primaries(ctx context.Context) ([]rediscmd.Conn, error) {
	var (
		mu    sync.Mutex
		nodes []*redis.Client
		slots []redis.ClusterSlot
	)
	asking, answered := context.WithCancel(ctx)
	defer answered()
	err := c.cluster.ForEachMaster(ctx, func(_ context.Context, node *redis.Client) error {
		view, err := node.ClusterSlots(asking).Result() //nolint:staticcheck // Redis 6.2 has no CLUSTER SHARDS.
		mu.Lock()
		defer mu.Unlock()
		nodes = append(nodes, node)
		if err == nil && len(view) > 0 {
			slots = view
			answered()
		}
		return nil
	})
	var primaries []rediscmd.Conn
	for _, node := range owners(nodes, slots) {
		primaries = append(primaries, &conn{client: node, single: node})
	}
	return primaries, err
}

// owners returns the nodes that serve slots. Unless it can match every slot to a node, it returns them all.
func owners(nodes []*redis.Client, slots []redis.ClusterSlot) []*redis.Client {
	var found []*redis.Client
	for _, slot := range slots {
		i := slices.IndexFunc(nodes, func(node *redis.Client) bool {
			return len(slot.Nodes) > 0 && (slot.Nodes[0].Addr == node.Options().Addr || slot.Nodes[0].Addr == node.NodeAddress())
		})
		if i < 0 {
			return nodes
		}
		if !slices.Contains(found, nodes[i]) {
			found = append(found, nodes[i])
		}
	}
	if found == nil {
		return nodes
	}
	return found
}

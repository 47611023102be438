package rueidis

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/rueidis"

	"github.com/automap/automap/backend/rediscmd"
)

// Primaries picks the owners of slots from the client's nodes, which include replicas and may include dead servers.
// It matches them by id, because a node's address can have several spellings.
func (c *conn) Primaries(ctx context.Context) ([]rediscmd.Conn, error) {
	var (
		nodes    = map[string]rueidis.Client{}
		owners   map[string]bool
		failures error
	)
	for address, node := range c.client.Nodes() {
		id, err := node.Do(ctx, node.B().Arbitrary("CLUSTER", "MYID").Build()).ToString()
		if err == nil && owners == nil {
			owners, err = slotOwners(ctx, node)
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("node %s: %w", address, err))
			continue
		}
		nodes[id] = node
	}
	var primaries []rediscmd.Conn
	for id := range owners {
		if node, ok := nodes[id]; ok {
			primaries = append(primaries, &conn{client: node})
		}
	}
	if len(primaries) == 0 || len(primaries) < len(owners) {
		return nil, errors.Join(errors.New("rueidis: the client does not reach every primary of the cluster"), failures)
	}
	return primaries, nil
}

func slotOwners(ctx context.Context, node rueidis.Client) (map[string]bool, error) {
	ranges, err := node.Do(ctx, node.B().Arbitrary("CLUSTER", "SLOTS").Build()).ToArray()
	if err != nil {
		return nil, err
	}
	// A range begins with its first slot, its last slot, and its primary's host, port and id.
	const idPosition = 4
	owners := map[string]bool{}
	for i := range ranges {
		fields := flatten(&ranges[i]).Reply
		if len(fields) <= idPosition {
			return nil, errors.New("CLUSTER SLOTS names no node ids")
		}
		owners[fields[idPosition].Text] = true
	}
	return owners, nil
}

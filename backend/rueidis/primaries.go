package rueidis

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/redis/rueidis"

	"github.com/automap/automap/backend/rediscmd"
)

const (
	// refreshWait is how long the client gets to learn of a new primary. It puts off a refresh by up to a second.
	refreshWait = 3 * time.Second
	refreshPoll = 20 * time.Millisecond
)

// Primaries picks the owners of slots from the client's nodes, which include replicas and may include dead servers.
func (c *conn) Primaries(ctx context.Context) ([]rediscmd.Conn, error) {
	nodes, err := slotOwners(ctx, c.client)
	if err != nil {
		return nil, errors.Join(errors.New("rueidis: the client does not reach every primary of the cluster"), err)
	}
	primaries := make([]rediscmd.Conn, len(nodes))
	for i, node := range nodes {
		primaries[i] = &conn{client: node}
	}
	return primaries, nil
}

// slotRange is a range of slots and their primary, as CLUSTER SLOTS describes them.
type slotRange struct {
	first, last uint16
	address     string
	id          string // empty if the server gives none
}

// slotOwners returns the client's node for each owner of slots. With an error, it returns those that it has found.
func slotOwners(ctx context.Context, client rueidis.Client) ([]rueidis.Client, error) {
	nodes := client.Nodes()
	owners, err := askOwners(ctx, nodes)
	var found []rueidis.Client
	for _, o := range owners {
		node, ok := nodes[o.address]
		if !ok {
			node, ok = nodeWithID(ctx, nodes, o.id)
		}
		if !ok {
			node, ok = meet(ctx, client, o)
		}
		if ok {
			found = append(found, node)
		} else {
			err = errors.Join(err, fmt.Errorf("node %s is unknown to it", o.address), ctx.Err())
		}
	}
	return found, err
}

// askOwners returns one range for each primary that the first node to answer knows of.
func askOwners(ctx context.Context, nodes map[string]rueidis.Client) ([]slotRange, error) {
	failures := errors.New("no node tells who owns the slots")
	for address, node := range nodes {
		ranges, err := askRanges(ctx, node, address)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("node %s: %w", address, err))
			continue
		}
		owners := map[string]slotRange{}
		for _, r := range ranges {
			owners[r.address] = r
		}
		return slices.Collect(maps.Values(owners)), nil
	}
	return nil, failures
}

// askCluster sends a subcommand of CLUSTER, and sends it again if no answer comes, as on a connection that was closed.
func askCluster(ctx context.Context, node rueidis.Client, subcommand string) rueidis.RedisResult {
	answer := node.Do(ctx, node.B().Arbitrary("CLUSTER", subcommand).Build().ToPipe())
	if answer.NonRedisError() != nil {
		answer = node.Do(ctx, node.B().Arbitrary("CLUSTER", subcommand).Build().ToPipe())
	}
	return answer
}

// askRanges sends CLUSTER SLOTS to the node at source. It spells addresses as rueidis does.
func askRanges(ctx context.Context, node rueidis.Client, source string) ([]slotRange, error) {
	// A range begins with its first slot, its last slot, and its primary's host, port and id.
	const firstSlot, lastSlot, hostPosition, portPosition, idPosition = 0, 1, 2, 3, 4
	answer, err := askCluster(ctx, node, "SLOTS").ToArray()
	if err != nil {
		return nil, err
	}
	if len(answer) == 0 {
		return nil, errors.New("CLUSTER SLOTS is empty")
	}
	ranges := make([]slotRange, len(answer))
	for i := range answer {
		fields := flatten(&answer[i]).Reply
		if len(fields) <= portPosition {
			return nil, errors.New("CLUSTER SLOTS names no primary for a range")
		}
		host := fields[hostPosition].Text
		if host == "" {
			host, _, _ = net.SplitHostPort(source)
		}
		first, _ := strconv.ParseUint(fields[firstSlot].Text, 10, 16)
		last, _ := strconv.ParseUint(fields[lastSlot].Text, 10, 16)
		ranges[i] = slotRange{first: uint16(first), last: uint16(last), address: net.JoinHostPort(host, fields[portPosition].Text)}
		if len(fields) > idPosition {
			ranges[i].id = fields[idPosition].Text
		}
	}
	return ranges, nil
}

// nodeWithID finds a node whose address the client spells in another way. Not every server has CLUSTER MYID.
func nodeWithID(ctx context.Context, nodes map[string]rueidis.Client, id string) (rueidis.Client, bool) {
	for _, node := range nodes {
		if own, err := askCluster(ctx, node, "MYID").ToString(); err == nil && own == id {
			return node, true
		}
	}
	return nil, false
}

// meet makes the client learn of a new primary. It refreshes its nodes only after a command has gone to the wrong one,
// which never happens in a program that only scans.
func meet(ctx context.Context, client rueidis.Client, o slotRange) (rueidis.Client, bool) {
	ctx, cancel := context.WithTimeout(ctx, refreshWait)
	defer cancel()
	for n := 0; ctx.Err() == nil; n++ {
		if probe := client.B().Arbitrary("TYPE").Keys(strconv.Itoa(n)).Build(); probe.Slot() == o.first {
			client.Do(ctx, probe)
			break
		}
	}
	for {
		if node, ok := client.Nodes()[o.address]; ok {
			return node, true
		}
		select {
		case <-ctx.Done():
			return nil, false
		case <-time.After(refreshPoll):
		}
	}
}

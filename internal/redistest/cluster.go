package redistest

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
)

const (
	slotCount = 16384
	nodeCount = 3
)

// Cluster is three primaries that share all the slots. It is safe for concurrent use.
type Cluster struct {
	Nodes []*Server

	args []string
	ids  map[*Server]string

	mu     sync.Mutex
	owners [slotCount]*Server
}

// StartCluster starts a cluster for one test, with extra configuration for each node. It takes two seconds, for
// which Redis keeps a new node from serving.
func StartCluster(t testing.TB, args ...string) *Cluster {
	t.Helper()
	return start(t, func() (*Cluster, error) { return LaunchCluster(args...) })
}

// LaunchCluster is StartCluster without a test.
func LaunchCluster(args ...string) (*Cluster, error) {
	c := &Cluster{ids: map[*Server]string{}}
	if err := c.form(args); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) form(args []string) error {
	// A node that gives its last slot away must stay a primary.
	c.args = slices.Concat([]string{"--cluster-enabled", "yes", "--cluster-allow-replica-migration", "no"}, args)
	for i := range nodeCount {
		node, err := Launch(c.args...)
		if err != nil {
			return err
		}
		c.Nodes = append(c.Nodes, node)
		if err := c.join(i, node); err != nil {
			return err
		}
	}
	for _, node := range c.Nodes {
		err := await("the cluster to form", func() error { return node.expect("cluster_state", "ok", "CLUSTER", "INFO") })
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) join(i int, node *Server) error {
	id, err := node.Do(context.Background(), "CLUSTER", "MYID")
	if err != nil {
		return err
	}
	c.ids[node] = fmt.Sprint(id)
	add := []string{"CLUSTER", "ADDSLOTS"}
	for slot := i * slotCount / nodeCount; slot < (i+1)*slotCount/nodeCount; slot++ {
		add = append(add, strconv.Itoa(slot))
		c.owners[slot] = node
	}
	commands := [][]string{add, {"CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(i + 1)}}
	for _, peer := range c.Nodes[:i] {
		commands = append(commands, []string{"CLUSTER", "MEET", host, peer.port})
	}
	for _, command := range commands {
		if err := node.run(command...); err != nil {
			return err
		}
	}
	return nil
}

// Addrs returns the addresses of the nodes.
func (c *Cluster) Addrs() []string { return addrs(c.Nodes) }

// Stop stops all the nodes.
func (c *Cluster) Stop() { stopAll(c.Nodes) }

// Slot returns the slot of a key.
func (c *Cluster) Slot(key string) (int, error) {
	reply, err := c.Nodes[0].Do(context.Background(), "CLUSTER", "KEYSLOT", key)
	slot, _ := reply.(int64)
	return int(slot), err
}

// Owner returns the node that serves a slot. Until a migration finishes, that is its source.
func (c *Cluster) Owner(slot int) *Server {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.owners[slot]
}

// Migration is a slot on its way from one node to another.
type Migration struct {
	From, To *Server

	cluster *Cluster
	slot    int
}

// MoveSlot moves a slot, with its keys, to the next node. Clients may use the slot meanwhile.
func (c *Cluster) MoveSlot(slot int) error {
	m, err := c.BeginMigration(slot)
	if err != nil {
		return err
	}
	return m.Finish()
}

// BeginMigration marks a slot as moving to the next node, and moves no key yet.
func (c *Cluster) BeginMigration(slot int) (*Migration, error) {
	from := c.Owner(slot)
	m := &Migration{From: from, To: c.Nodes[(slices.Index(c.Nodes, from)+1)%nodeCount], cluster: c, slot: slot}
	if err := m.mark(m.To, "IMPORTING", m.From); err != nil {
		return nil, err
	}
	return m, m.mark(m.From, "MIGRATING", m.To)
}

func (m *Migration) mark(on *Server, state string, node *Server) error {
	return on.run("CLUSTER", "SETSLOT", strconv.Itoa(m.slot), state, m.cluster.ids[node])
}

// MoveKeys moves some keys of the slot.
func (m *Migration) MoveKeys(keys ...string) error {
	timeout := strconv.FormatInt(patience.Milliseconds(), 10)
	return m.From.run(append([]string{"MIGRATE", host, m.To.port, "", "0", timeout, "KEYS"}, keys...)...)
}

// Finish moves the remaining keys, and returns once every node knows the slot's new owner.
func (m *Migration) Finish() error {
	for {
		keys, err := m.From.list("CLUSTER", "GETKEYSINSLOT", strconv.Itoa(m.slot), "100")
		if err != nil {
			return err
		}
		if len(keys) == 0 {
			return m.handOver()
		}
		if err := m.MoveKeys(keys...); err != nil {
			return err
		}
	}
}

func (m *Migration) handOver() error {
	c := m.cluster
	if err := m.mark(m.To, "NODE", m.To); err != nil {
		return err
	}
	info, err := m.To.report("CLUSTER", "INFO")
	if err != nil {
		return err
	}
	for _, node := range c.Nodes {
		if err := m.mark(node, "NODE", m.To); err != nil {
			return err
		}
		// A node that has not heard of the new epoch could claim its next slot with one that loses.
		err := await("the new epoch to spread", func() error {
			return node.expect("cluster_current_epoch", info["cluster_current_epoch"], "CLUSTER", "INFO")
		})
		if err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.owners[m.slot] = m.To
	return nil
}

package redistest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// StartReplicas gives each node of the cluster a replica for one test. It returns them in the order of Nodes, once
// they are in step and every server tells clients of them.
func (c *Cluster) StartReplicas(t testing.TB) []*Server {
	t.Helper()
	replicas := make([]*Server, len(c.Nodes))
	for i := range replicas {
		replicas[i] = Start(t, c.args...)
	}
	if err := c.attach(replicas); err != nil {
		t.Fatal(err)
	}
	return replicas
}

func (c *Cluster) attach(replicas []*Server) error {
	all := slices.Concat(c.Nodes, replicas)
	for i, replica := range replicas {
		// Gossip would take seconds to introduce them.
		for _, peer := range all[:len(c.Nodes)+i] {
			if err := replica.run("CLUSTER", "MEET", host, peer.port); err != nil {
				return err
			}
		}
	}
	for i, replica := range replicas {
		err := await("the replica to know its primary", func() error { return replica.run("CLUSTER", "REPLICATE", c.ids[c.Nodes[i]]) })
		if err != nil {
			return err
		}
	}
	for i, replica := range replicas {
		if err := replica.awaitSync(c.Nodes[i]); err != nil {
			return err
		}
	}
	for _, node := range all {
		if err := await("the replicas to be known", func() error { return node.lists(all) }); err != nil {
			return err
		}
	}
	return nil
}

// Promote has one of the replicas take over from its primary, which has been killed. It returns once each server that
// runs knows of that. Owner goes on naming the old primary.
func (c *Cluster) Promote(replica *Server, replicas []*Server) error {
	if err := replica.run("CLUSTER", "FAILOVER", "TAKEOVER"); err != nil {
		return err
	}
	old := c.Nodes[slices.Index(replicas, replica)]
	for _, node := range slices.Concat(c.Nodes, replicas) {
		err := await("the promotion to be known", func() error {
			if node != old && node.lists([]*Server{old}) == nil {
				return fmt.Errorf("%s still lists %s", node.Addr, old.Addr)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// lists returns an error unless the node is serving, and its slot map names each of the servers.
func (s *Server) lists(servers []*Server) error {
	slots, err := s.Do(context.Background(), "CLUSTER", "SLOTS")
	if err != nil {
		return err
	}
	for _, server := range servers {
		if !strings.Contains(fmt.Sprint(slots), host+" "+server.port+" ") {
			return fmt.Errorf("%s does not list %s", s.Addr, server.Addr)
		}
	}
	return s.expect("cluster_state", "ok", "CLUSTER", "INFO")
}

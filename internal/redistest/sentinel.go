package redistest

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
)

// MasterName is the name under which sentinels know their primary.
const MasterName = "automap"

const sentinelConfig = `sentinel monitor %[1]s %[2]s %[3]s 2
sentinel known-replica %[1]s %[2]s %[4]s
sentinel down-after-milliseconds %[1]s 5000
sentinel failover-timeout %[1]s 10000
`

// Sentinels is a primary and a replica, watched by three sentinels.
type Sentinels struct {
	sentinels []*Server

	mu               sync.Mutex
	primary, replica *Server
}

// StartSentinels starts the servers for one test. The arguments go to the primary and the replica.
func StartSentinels(t testing.TB, args ...string) *Sentinels {
	t.Helper()
	return start(t, func() (*Sentinels, error) { return LaunchSentinels(args...) })
}

// LaunchSentinels is StartSentinels without a test.
func LaunchSentinels(args ...string) (*Sentinels, error) {
	primary, err := Launch(args...)
	if err != nil {
		return nil, err
	}
	replica, err := LaunchReplica(primary, args...)
	if err != nil {
		primary.Stop()
		return nil, err
	}
	s := &Sentinels{primary: primary, replica: replica}
	config := fmt.Sprintf(sentinelConfig, MasterName, host, primary.port, replica.port)
	for range 3 {
		sentinel, err := launch(config, []string{"--sentinel"})
		if err != nil {
			s.Stop()
			return nil, err
		}
		s.sentinels = append(s.sentinels, sentinel)
	}
	return s, nil
}

// Addrs returns the addresses of the sentinels.
func (s *Sentinels) Addrs() []string { return addrs(s.sentinels) }

// Primary returns the server that was the primary at the start, or after the last Failover.
func (s *Sentinels) Primary() *Server {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.primary
}

// Replica returns the other server.
func (s *Sentinels) Replica() *Server {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.replica
}

// Failover promotes the replica, and returns once every sentinel names it. The old primary may have been killed.
// If it runs, it becomes the replica and drops its clients, and loses any write that it took after the promotion.
func (s *Sentinels) Failover() error {
	old, next := s.Primary(), s.Replica()
	err := await("a sentinel to promote the replica", func() error {
		err := s.sentinels[0].names(next)
		if err != nil {
			// This is refused while the sentinel knows too little of the replica, and while it is at work.
			err = errors.Join(err, s.sentinels[0].run("SENTINEL", "FAILOVER", MasterName))
		}
		return err
	})
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.primary, s.replica = next, old
	s.mu.Unlock()
	if err := old.demote(next); err != nil && !errors.Is(err, errDown) {
		return err
	}
	for _, sentinel := range s.sentinels {
		if err := await("the sentinels to agree", func() error { return sentinel.names(next) }); err != nil {
			return err
		}
	}
	return nil
}

// demote does at once what the sentinels would do to a former primary after eight seconds.
func (s *Server) demote(primary *Server) error {
	if err := s.run("REPLICAOF", host, primary.port); err != nil {
		return err
	}
	if err := s.run("CLIENT", "KILL", "TYPE", "normal"); err != nil {
		return err
	}
	return s.awaitSync(primary)
}

func (s *Server) names(primary *Server) error {
	addr, err := s.list("SENTINEL", "GET-MASTER-ADDR-BY-NAME", MasterName)
	if err == nil && !slices.Equal(addr, []string{host, primary.port}) {
		return fmt.Errorf("sentinel %s names %v", s.Addr, addr)
	}
	return err
}

// Stop stops all the servers.
func (s *Sentinels) Stop() {
	stopAll(s.sentinels)
	s.Replica().Stop()
	s.Primary().Stop()
}

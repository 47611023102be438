package redistest

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

// StartReplica starts a replica of primary, and returns once it receives the primary's writes.
func StartReplica(t testing.TB, primary *Server, args ...string) *Server {
	t.Helper()
	return start(t, func() (*Server, error) { return LaunchReplica(primary, args...) })
}

// LaunchReplica is StartReplica without a test.
func LaunchReplica(primary *Server, args ...string) (*Server, error) {
	replica, err := Launch(slices.Concat(args, []string{"--replicaof", host, primary.port})...)
	if err != nil {
		return nil, err
	}
	if err := replica.awaitSync(primary); err != nil {
		replica.Stop()
		return nil, err
	}
	return replica, nil
}

func (s *Server) awaitSync(primary *Server) error {
	return await("the replica to be in step", func() error {
		if err := s.expect("master_link_status", "up", "INFO", "replication"); err != nil {
			return err
		}
		// A primary holds its stream back until the replica's first acknowledgement. A message shows that it flows,
		// and leaves no key behind.
		if err := primary.run("PUBLISH", "redistest", ""); err != nil {
			return err
		}
		fields, err := primary.Info("replication")
		for _, link := range fields {
			if strings.Contains(link, "port="+s.port+",state=online") && !strings.Contains(link, "offset=0,") {
				return nil
			}
		}
		return errors.Join(err, errors.New("the primary has no acknowledgement"))
	})
}

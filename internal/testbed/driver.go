package testbed

import (
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/goredis"
	rueidisdriver "github.com/automap/automap/backend/rueidis"
	"github.com/automap/automap/internal/redistest"
)

// Access says how to reach servers that a test has started. What it leaves out keeps the client's default.
type Access struct {
	// Addrs names one server, the nodes of a cluster, or sentinels.
	Addrs    []string
	Sentinel bool
	// ReplicaReads lets a cluster client send reads to replicas.
	ReplicaReads bool
	// Wait, if not zero, is how long each write waits for one replica.
	Wait time.Duration
}

// Dial returns a backend, whose client is closed when the test ends.
type Dial func(Access) backend.Backend

// EachDriver runs test as a subtest for go-redis and for rueidis, in parallel with other tests, and starts no server.
func EachDriver(t *testing.T, test func(*testing.T, Dial)) {
	t.Helper()
	t.Parallel()
	// With t.Parallel, each driver would take up one of the few places for parallel tests, mostly to wait for a server.
	var running sync.WaitGroup
	for name, dial := range map[string]func(*testing.T, Access) backend.Backend{"goredis": dialGoRedis, "rueidis": dialRueidis} {
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				test(t, func(a Access) backend.Backend { return dial(t, a) })
			})
		})
	}
	running.Wait()
}

func (a Access) masterName() string {
	if a.Sentinel {
		return redistest.MasterName
	}
	return ""
}

func (a Access) replicas() int { return int(min(a.Wait, 1)) }

func dialGoRedis(t *testing.T, a Access) backend.Backend {
	client := redis.NewUniversalClient(&redis.UniversalOptions{Addrs: a.Addrs, MasterName: a.masterName(), ReadOnly: a.ReplicaReads})
	t.Cleanup(func() { _ = client.Close() })
	return goredis.New(client, goredis.WithWait(a.replicas(), a.Wait))
}

func dialRueidis(t *testing.T, a Access) backend.Backend {
	options := rueidis.ClientOption{InitAddress: a.Addrs, Sentinel: rueidis.SentinelOption{MasterSet: a.masterName()}}
	if a.ReplicaReads {
		options.SendToReplicas = func(cmd rueidis.Completed) bool { return cmd.IsReadOnly() }
	}
	client, err := rueidis.NewClient(options)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return rueidisdriver.New(client, rueidisdriver.WithWait(a.replicas(), a.Wait))
}

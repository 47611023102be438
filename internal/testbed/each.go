package testbed

import (
	"testing"

	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/redistest"
)

// Setup is a driver and the kind of store beneath it.
type Setup struct {
	name    string
	driver  driver
	sharded bool
}

// The setups, for a test that needs just one.
var (
	Memory         = Setup{name: "memory"}
	GoRedis        = Setup{name: "goredis", driver: openGoRedis}
	Rueidis        = Setup{name: "rueidis", driver: openRueidis}
	GoRedisCluster = Setup{name: "goredis-cluster", driver: openGoRedis, sharded: true}
	RueidisCluster = Setup{name: "rueidis-cluster", driver: openRueidis, sharded: true}
)

// New returns a bed with an empty store, which is the test's own until it ends.
// It skips the test if the setup needs a Redis and there is none.
func (s Setup) New(t testing.TB) *Bed {
	t.Helper()
	b := &Bed{Name: s.name, Sharded: s.sharded, t: t, driver: s.driver}
	switch {
	case s.driver == nil:
		b.Memory = memory.New()
		b.Backend = b.Memory
		return b
	case s.sharded:
		b.Cluster = clusters.lend(t)
		b.nodes, b.Addrs = b.Cluster.Nodes, b.Cluster.Addrs()
	default:
		b.Server = servers.lend(t)
		b.nodes, b.Addrs = []*redistest.Server{b.Server}, []string{b.Server.Addr}
	}
	b.Addr = b.Addrs[0]
	b.Reset()
	b.Backend = b.Other()
	return b
}

// Each runs test as a subtest on memory, go-redis and rueidis.
func Each(t *testing.T, test func(*testing.T, *Bed)) {
	t.Helper()
	On(t, test, Memory, GoRedis, Rueidis)
}

// EachRedis is Each without memory.
func EachRedis(t *testing.T, test func(*testing.T, *Bed)) {
	t.Helper()
	On(t, test, GoRedis, Rueidis)
}

// EachWithCluster is Each, and then both Redis drivers on a cluster.
func EachWithCluster(t *testing.T, test func(*testing.T, *Bed)) {
	t.Helper()
	On(t, test, Memory, GoRedis, Rueidis, GoRedisCluster, RueidisCluster)
}

// EachSlow is EachWithCluster for a slow test. Unless the run is long, it keeps to memory and one cluster.
func EachSlow(t *testing.T, test func(*testing.T, *Bed)) {
	t.Helper()
	On(t, test, Memory)
	OnSlow(t, test, RueidisCluster, GoRedisCluster, Rueidis, GoRedis)
}

// OnSlow is On for a slow test. Unless the run is long, it keeps to the first of the setups.
func OnSlow(t *testing.T, test func(*testing.T, *Bed), setups ...Setup) {
	t.Helper()
	On(t, test, Scale(setups[:1], setups)...)
}

// On runs test as a subtest on each of the setups.
func On(t *testing.T, test func(*testing.T, *Bed), setups ...Setup) {
	t.Helper()
	for _, s := range setups {
		t.Run(s.name, func(t *testing.T) { test(t, s.New(t)) })
	}
}

// All returns beds for memory, go-redis and rueidis, in that order, each with an empty store of its own.
func All(t testing.TB) []*Bed {
	t.Helper()
	return []*Bed{Memory.New(t), GoRedis.New(t), Rueidis.New(t)}
}

// Package rueidis is the automap driver for the client github.com/redis/rueidis.
//
// A write is sent once, whatever the client's retry and ConnLifetime settings. For that it takes a connection from
// the client's blocking pool. By default a backend has at most 32 writes in flight to each primary, and further ones
// wait. A write stops counting after two seconds, or after 50 ms under WithWait, so only BlockingPoolSize bounds
// the connections to a server that is that slow.
//
// No command is marked read-only, so a SendToReplicas function that goes by that mark leaves them all to the primary.
//
// Package rediscmd describes what is sent, and lists the permissions that it needs. On a cluster, Scan also needs
// CLUSTER SLOTS, and tries CLUSTER MYID only for a primary that the client knows under another address. Writes
// try CLUSTER SLOTS while they wait. If it is refused, all primaries share one bound.
//
// Keep Dialer.KeepAlive below the server's idle timeout, and leave DisableAutoPipelining off. Otherwise a write can
// meet a connection that the server has closed, and its outcome is then unknown.
//
// For miniredis, create the client with DisableCache and ForceSingleClient.
package rueidis

import (
	"errors"
	"fmt"
	"time"

	"github.com/redis/rueidis"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/rediscmd"
)

// Option is a setting for New.
type Option struct{ apply func(*settings) }

type settings struct {
	rediscmd.Config
	cache          *cache
	writesInFlight int
}

// WithScriptReads reads by Lua script in place of MULTI/EXEC, for a proxy that has no transactions.
// On a cluster, reads always use the script.
func WithScriptReads() Option {
	return Option{func(s *settings) { s.ScriptReads = true }}
}

// WithSharded is for one address with several shards behind it: twemproxy, Envoy, or a clustered database of Redis
// Cloud or Azure. The proxy must place keys by their {hash tag}. The backend then acts as on a cluster: a repository
// needs automap.WithHashTags, and reads use the script. With a cluster client the option has no effect.
//
// It cannot be combined with WithWait or WithClientSideCache.
//
// Where the address cannot SCAN all its shards, as with twemproxy and Envoy, a call that lists a collection finds them
// with a few hundred small scripts for each, and scans them by script. Scripts must then be allowed INFO and SCAN, or
// the call fails with backend.ErrUnsupported. Each shard must get at least a twelfth of an even share of the keys, and
// the proxy must not eject one that is down (twemproxy's auto_eject_hosts), or its keys can be left out with no error.
func WithSharded() Option {
	return Option{func(s *settings) { s.Sharded = true }}
}

// WithWait makes each write wait until that many replicas have it. If fewer confirm it within the timeout, the write
// stays on the primary and its error matches backend.ErrNotReplicated.
func WithWait(replicas int, timeout time.Duration) Option {
	return Option{func(s *settings) { s.Replicas, s.ReplicaTimeout = replicas, timeout }}
}

// WithClientSideCache answers the reads that allow stale data from the client's cache, with no round trip. The
// server invalidates an entry shortly after its key changes, and none is kept for longer than ttl. On a cluster, an
// entry can last that long if its slot moves. A plan that takes data from several ops always goes to the server.
//
// It needs CLIENT TRACKING, CLIENT TRACKINGINFO, CLIENT CACHING and PTTL. If the server lacks them, or the client has
// DisableCache, those reads fail with backend.ErrUnsupported. So they do if ClientTrackingOptions has NOLOOP or
// REDIRECT, or BCAST prefixes that do not cover the key, since the entry would then never be invalidated.
func WithClientSideCache(ttl time.Duration) Option {
	return Option{func(s *settings) { s.cache = &cache{ttl: ttl} }}
}

// maxWritesInFlight is more connections than one client can have to one address.
const maxWritesInFlight = 1 << 16

// WithWritesInFlight sets how many writes may be on their way to one primary at a time. The default is 32. Each has a
// connection of its own, so raise it only where the round trip is so long that 32 writes in that time are too few.
func WithWritesInFlight(n int) Option {
	return Option{func(s *settings) { s.writesInFlight = n }}
}

// New returns a backend over a client that the caller creates and closes. It does no I/O.
func New(client rueidis.Client, opts ...Option) backend.Backend {
	return rediscmd.New(newConn(client, opts))
}

func newConn(client rueidis.Client, opts []Option) (*conn, rediscmd.Config) {
	s := settings{writesInFlight: permitsPerPrimary}
	for _, opt := range opts {
		if opt.apply != nil {
			opt.apply(&s)
		}
	}
	c := &conn{client: client, cache: s.cache, timeout: timeout{length: max(replyTimeout, replyTimeout+s.ReplicaTimeout)}}
	if client == nil {
		c.err = errors.New("rueidis: the client is nil")
	} else if s.cache != nil && s.cache.ttl <= 0 {
		c.err = fmt.Errorf("rueidis: WithClientSideCache needs a positive ttl, not %v", s.cache.ttl)
	} else if s.writesInFlight < 1 || s.writesInFlight > maxWritesInFlight {
		c.err = fmt.Errorf("rueidis: WithWritesInFlight takes 1 to %d, not %d", maxWritesInFlight, s.writesInFlight)
	} else {
		c.permits = newPermits(client, s.writesInFlight)
	}
	return c, s.Config
}

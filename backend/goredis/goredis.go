// Package goredis is the automap driver for the client github.com/redis/go-redis/v9.
//
// A write is sent once, whatever the client's MaxRetries. go-redis does not interrupt a command whose context is
// cancelled, and honours a context's deadline only with ContextTimeoutEnabled. Package rediscmd describes what is
// sent, and lists the permissions that it needs. On a cluster, Scan needs CLUSTER SLOTS to pass over a primary that
// has failed and been replaced.
//
// Over TLS, go-redis cannot see that the server has closed an idle connection. So a write after a pause of a second
// first pings the pool's idle connections; PING may be denied, since any answer will do. Set TLSConfig even with a
// Dialer of your own, or the driver does not know of the TLS.
//
// The client's hooks see the server's errors, including a routine NOSCRIPT. Outside a cluster, every read reaches them
// as a pipeline. The client's own cache answers no read.
package goredis

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/rediscmd"
)

// Option is a setting for New.
type Option struct{ apply func(*rediscmd.Config) }

// WithScriptReads reads by Lua script in place of MULTI/EXEC, for a proxy that has no transactions.
// On a cluster, reads always use the script.
func WithScriptReads() Option {
	return Option{func(c *rediscmd.Config) { c.ScriptReads = true }}
}

// WithSharded is for one address with several shards behind it: twemproxy, Envoy, or a clustered database of Redis
// Cloud or Azure. The proxy must place keys by their {hash tag}. The backend then acts as on a cluster: a repository
// needs automap.WithHashTags, and reads use the script. With a cluster client the option has no effect.
//
// It cannot be combined with WithWait.
//
// Where the address cannot SCAN all its shards, as with twemproxy and Envoy, a call that lists a collection finds them
// with a few hundred small scripts for each, and scans them by script. Scripts must then be allowed INFO and SCAN, or
// the call fails with backend.ErrUnsupported. Each shard must get at least a twelfth of an even share of the keys, and
// the proxy must not eject one that is down (twemproxy's auto_eject_hosts), or its keys can be left out with no error.
func WithSharded() Option {
	return Option{func(c *rediscmd.Config) { c.Sharded = true }}
}

// WithWait makes each write wait until that many replicas have it. If fewer confirm it within the timeout, the write
// stays on the primary and its error matches backend.ErrNotReplicated.
func WithWait(replicas int, timeout time.Duration) Option {
	return Option{func(c *rediscmd.Config) { c.Replicas, c.ReplicaTimeout = replicas, timeout }}
}

// New returns a backend over a client that the caller creates and closes. It does no I/O.
//
// The client is a *redis.Client, with or without Sentinel, or a *redis.ClusterClient, which counts as sharded.
// A cluster's primaries serve all reads, whatever ReadOnly, RouteByLatency and RouteRandomly say.
//
// It can also be a struct that embeds such a client, as itself or as a redis.UniversalClient. Commands then pass
// through the struct's Process and Pipeline methods, which must not resend them. Writes under WithWait and scans of
// a cluster go straight to the embedded client. For any other client, such as a Ring, automap.NewRepository returns
// an error that matches backend.ErrUnsupported.
func New(client redis.UniversalClient, opts ...Option) backend.Backend {
	var config rediscmd.Config
	for _, opt := range opts {
		if opt.apply != nil {
			opt.apply(&config)
		}
	}
	c := &conn{client: client, replicaTimeout: config.ReplicaTimeout, subscriber: subscriber{client, pingInterval}}
	switch client := unwrap(client).(type) {
	case *redis.Client:
		c.single = client
	case *redis.ClusterClient:
		c.cluster = client
	case nil:
	case *redis.Ring:
		c.err = fmt.Errorf("goredis: %w: a Ring moves keys to another server when one is down, which splits objects: "+
			"use a *redis.Client or a *redis.ClusterClient", backend.ErrUnsupported)
	default:
		c.err = fmt.Errorf("goredis: %w: a %T may resend a write or send it to another server: "+
			"use or embed a *redis.Client or a *redis.ClusterClient", backend.ErrUnsupported, client)
	}
	if c.err == nil && c.single == nil && c.cluster == nil {
		c.err = errors.New("goredis: the client is nil")
	}
	return rediscmd.New(c, config)
}

// unwrap returns the innermost client that is embedded in client, or else client itself. The interface has no method
// that tells a cluster from a single server without I/O.
func unwrap(client redis.UniversalClient) redis.UniversalClient {
	wrapper := reflect.Indirect(reflect.ValueOf(client))
	if wrapper.Kind() != reflect.Struct {
		return client
	}
	for _, field := range reflect.VisibleFields(wrapper.Type()) {
		if !field.Anonymous || !field.IsExported() || !field.Type.Implements(reflect.TypeFor[redis.UniversalClient]()) {
			continue
		}
		value, err := wrapper.FieldByIndexErr(field.Index)
		if err != nil {
			return nil
		}
		inner, _ := value.Interface().(redis.UniversalClient)
		return unwrap(inner)
	}
	return client
}

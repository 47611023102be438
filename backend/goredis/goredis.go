// Package goredis is the automap driver for the client github.com/redis/go-redis/v9.
//
// A write is sent once, whatever the client's MaxRetries. go-redis does not interrupt a command whose context is
// cancelled, and honours a context's deadline only with ContextTimeoutEnabled. Package rediscmd describes what is
// sent, and lists the permissions that it needs.
package goredis

import (
	"errors"
	"fmt"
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

// WithWait makes each write wait until that many replicas have it. If fewer confirm it within the timeout, the write
// stays on the primary and its error matches backend.ErrNotReplicated.
func WithWait(replicas int, timeout time.Duration) Option {
	return Option{func(c *rediscmd.Config) { c.Replicas, c.ReplicaTimeout = replicas, timeout }}
}

// New returns a backend over a client that the caller creates and closes. It does no I/O.
//
// The client is a *redis.Client, with or without Sentinel, or a *redis.ClusterClient, which counts as sharded.
// A cluster's primaries serve all reads, whatever ReadOnly, RouteByLatency and RouteRandomly say. For any other
// client, such as a Ring, automap.NewRepository returns an error that matches backend.ErrUnsupported.
func New(client redis.UniversalClient, opts ...Option) backend.Backend {
	var config rediscmd.Config
	for _, opt := range opts {
		if opt.apply != nil {
			opt.apply(&config)
		}
	}
	c := &conn{client: client, replicaTimeout: config.ReplicaTimeout}
	switch client := client.(type) {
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
			"use a *redis.Client or a *redis.ClusterClient", backend.ErrUnsupported, client)
	}
	if c.err == nil && c.single == nil && c.cluster == nil {
		c.err = errors.New("goredis: the client is nil")
	}
	return rediscmd.New(c, config)
}

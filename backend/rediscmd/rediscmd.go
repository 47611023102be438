// Package rediscmd is automap's Redis backend, apart from the client. It turns plans into commands and Lua scripts,
// and sends them through a Conn. Applications use package goredis or rueidis. To support another client, implement
// Conn, pass it to New, and check the result with package conformance.
//
// It works with Redis 6.2 and later, Valkey and miniredis.
//
// # Reads
//
// A plan of one op is a plain command, and a longer one is MULTI/EXEC. A script takes their place on a cluster, for
// a plan with a Deadline or any guard but Outlives, and where the server refuses the transaction, as when it is out of memory.
//
// # Writes
//
// A plan is one script. Redis cannot roll back, so the script checks guards, key types, permissions and memory
// before its first write. A server over its maxmemory refuses each plan that can add data, and accepts the others.
//
// # Limits
//
// A plan that the server refuses for its number of arguments or its size is backend.ErrTooLarge. If a request of over
// 1,000 arguments fails with no clear reason, calls of a script that does not exist find out whether that was it.
//
// # Clusters
//
// A call that meets a slot in migration, a cluster that is down or a server that is loading waits for that to pass,
// or for its context to end. Scan can miss a key whose slot moves meanwhile.
//
// # Proxies
//
// With Config.Sharded, one address has several shards behind it. Plans are checked and sent as on a cluster, but a
// redirection is an error. Scan uses SCAN if the address scans all its shards under one cursor.
//
// Otherwise each Scan finds the shards, by a script that it sends under random hash tags: 256 for each shard, and 256
// more. It then scans each shard by script. If each shard gets at least a twelfth of an even share of the hash tags,
// the chance of missing a given one is under 1 in 10^9. Scan fails if a shard is down, restarts or is replaced. It
// cannot see a shard that the proxy has ejected, or one that is added meanwhile. It is backend.ErrUnsupported unless
// scripts may call INFO and SCAN, the ACL allows every key with the prefix, and each server has its own run_id.
//
// # Replicas
//
// A write that meets a read-only replica is not applied. It is sent once more, after a plain read of its first key:
// Valkey redirects that read, so a client that follows REDIRECT has then moved to the primary.
//
// # Permissions
//
// An ACL user needs these commands, besides those that its client sends to connect:
//
//	+eval +evalsha +multi +exec +scan +time +type +unlink +pexpireat +pexpiretime +persist
//	+get +set +incrby +hget +hmget +hgetall +hvals +hlen +hscan +hset +hdel +lrange +llen +rpush
//	+smembers +sismember +scard +sscan +sadd +srem +zscore +zrank +zrevrank +zcard +zrange +zrevrange
//	+zrangebyscore +zrevrangebyscore +zrangebylex +zrevrangebylex +zadd +zrem +zincrby
//
// On Redis 6.2, +pttl takes the place of +pexpiretime. On later servers it is optional: without it, most reads take
// a script. Config.Replicas needs +wait, and Scan behind a proxy that cannot SCAN needs +info.
//
// Only a program that uses the feature needs these:
//
//	+xadd +xrange +xrevrange +xlen +xdel +xtrim  for a Stream
//	+xinfo|stream                                for the command, on a Stream
//	+zremrangebyscore                            for SortedSet.DeleteByScore
//	+publish +subscribe +unsubscribe             for WithNotifications, with the channels that are named as its keys
//
// On a cluster it also needs +asking, or else a call cannot reach a key that has moved until its whole slot has.
package rediscmd

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/automap/automap/backend"
)

// Config holds the settings that all Redis drivers share. The zero value works.
type Config struct {
	// ScriptReads reads by script in place of MULTI/EXEC, for a proxy that has no transactions.
	ScriptReads bool
	// Replicas is how many replicas must confirm each write. If fewer do within ReplicaTimeout, which must then be
	// positive, Write returns backend.ErrNotReplicated.
	Replicas       int
	ReplicaTimeout time.Duration
	// Sharded says that the Conn's one address spreads keys over shards by hash tag, as a proxy does. It cannot be
	// combined with Replicas or with a client-side cache. It has no effect on a Conn that is sharded itself.
	Sharded bool
}

type redisBackend struct {
	conn        Conn
	info        ConnInfo
	scriptReads bool
	proxied     bool     // the shards are behind one address; info.Sharded is set too
	wait        []string // the WAIT command that follows each write, if any
	// noPTTL is set once the server has refused PTTL. A read plan that has an Outlives then goes by script.
	noPTTL atomic.Bool
	// scanByScript is set once the proxy has shown that it cannot SCAN, since asking can cost several connections.
	scanByScript atomic.Bool
}

// New returns a backend that executes plans through conn. It does no I/O. If conn or config is unusable, the
// backend's Info says why, and each call fails with that error.
func New(conn Conn, config Config) backend.Backend {
	b := &redisBackend{conn: conn, scriptReads: config.ScriptReads}
	if conn == nil {
		b.info.Err = errors.New("rediscmd: the Conn is nil")
		return b
	}
	b.info = conn.Info()
	if config.Sharded && !b.info.Sharded && b.info.Err == nil {
		b.conn, b.proxied, b.info.Sharded = proxy{conn}, true, true
		b.info.Err = checkProxySettings(b.info, config)
	}
	switch {
	case b.info.Err != nil || config.Replicas == 0:
	case config.Replicas < 0 || config.ReplicaTimeout <= 0:
		b.info.Err = fmt.Errorf("cannot wait for %d replicas for %v: both must be positive",
			config.Replicas, config.ReplicaTimeout)
	default:
		// To WAIT, 0 milliseconds means for ever.
		millis := max(config.ReplicaTimeout.Milliseconds(), 1)
		b.wait = []string{"WAIT", strconv.Itoa(config.Replicas), strconv.FormatInt(millis, 10)}
	}
	return b
}

func (b *redisBackend) Info() backend.Info {
	return backend.Info{
		Sharded:    b.info.Sharded,
		Replicated: b.wait != nil,
		Kinds:      slices.Sorted(maps.Keys(rows)),
		Err:        b.info.Err,
		Caches:     b.info.Caches,
		Inspector:  b,
		Subscriber: b.info.Subscriber,
	}
}

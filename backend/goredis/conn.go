package goredis

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/rediscmd"
)

// conn implements rediscmd.Conn. client is what the caller gave, which may be a wrapper. The go-redis client inside it
// is in single or in cluster. If there is none, err says why.
type conn struct {
	client         redis.UniversalClient
	single         *redis.Client
	cluster        *redis.ClusterClient
	replicaTimeout time.Duration
	err            error
	subscriber     subscriber
	idlePools      sync.Map // an *idlePool for the address of each primary that is reached over TLS
}

func (c *conn) Info() rediscmd.ConnInfo {
	return rediscmd.ConnInfo{Sharded: c.cluster != nil, Err: c.err, Subscriber: &c.subscriber}
}

func (c *conn) Pipeline(ctx context.Context, cmds []rediscmd.Command) []rediscmd.Result {
	if c.cluster != nil {
		return c.readCluster(ctx, cmds)
	}
	// Raw RESP is the cheapest reply to decode.
	sent, reads := make([]redis.Cmder, len(cmds)), make([]rawRead, len(cmds))
	for i, cmd := range cmds {
		reads[i].init(ctx, cmd)
		sent[i] = &reads[i]
	}
	// Even one command goes as a pipeline, for two reasons. The client's own cache, which could give a value older
	// than the last write, answers no pipeline. And only there can a rawRead show an error to hooks.
	return pipeline(ctx, c.client, sent)
}

// readCluster has go-redis decode the replies, since it would not see MOVED or ASK in raw RESP. A cluster is read by
// script, which the client's own cache never answers.
func (c *conn) readCluster(ctx context.Context, cmds []rediscmd.Command) []rediscmd.Result {
	sent := make([]redis.Cmder, len(cmds))
	for i, cmd := range cmds {
		sent[i] = redis.NewCmd(ctx, arguments(cmd)...)
	}
	if len(sent) != 1 {
		return pipeline(ctx, c.client, sent)
	}
	// Unlike a pipeline, a single command shares its pool with the writes, and spares them a check.
	pool, primary := c.idlePool(ctx, cmds[0])
	if pool != nil {
		pool.take(primary)
	}
	results := process(ctx, c.client, sent[0])
	if pool != nil {
		pool.put(results[0])
	}
	return results
}

// unrepeatable is a command that go-redis does not resend after a network error.
type unrepeatable struct{ *redis.Cmd }

func (unrepeatable) NoRetry() bool { return true }

func (c *conn) Once(ctx context.Context, cmds []rediscmd.Command) []rediscmd.Result {
	pool, primary := c.idlePool(ctx, cmds[0])
	if pool == nil {
		return c.write(ctx, cmds, false)
	}
	if err := pool.takeOpen(ctx, primary); err != nil {
		return unsent(cmds, err)
	}
	results := c.write(ctx, cmds, true)
	pool.put(results[0])
	return results
}

// write sends cmds once. With mainPool, it keeps off the client's separate pool for pipelines, which cannot be checked.
func (c *conn) write(ctx context.Context, cmds []rediscmd.Command, mainPool bool) []rediscmd.Result {
	if len(cmds) == 1 {
		return process(ctx, c.client, unrepeatable{redis.NewCmd(ctx, arguments(cmds[0])...)})
	}
	sent := make([]redis.Cmder, len(cmds))
	for i, cmd := range cmds {
		sent[i] = unrepeatable{redis.NewCmd(ctx, arguments(cmd)...)}
	}
	primary, err := c.primary(ctx, cmds[0].Args[cmds[0].KeyIndex])
	if err != nil {
		return unsent(cmds, err)
	}
	// The server may hold back its reply for as long as it waits for replicas.
	if timeout := primary.Options().ReadTimeout; timeout > 0 {
		primary = primary.WithTimeout(max(timeout, timeout+c.replicaTimeout))
	}
	var client redis.Cmdable = primary
	if mainPool {
		link := primary.Conn()
		defer link.Close()
		client = link
	}
	results := pipeline(ctx, client, sent)
	if c.cluster != nil && results[0].Err != nil {
		c.cluster.ReloadState(ctx)
	}
	return results
}

func unsent(cmds []rediscmd.Command, err error) []rediscmd.Result {
	return slices.Repeat([]rediscmd.Result{{Err: backend.NotApplied(err)}}, len(cmds))
}

func (c *conn) primary(ctx context.Context, key string) (*redis.Client, error) {
	if c.cluster == nil {
		return c.single, nil
	}
	return c.cluster.MasterForKey(ctx, key)
}

func arguments(cmd rediscmd.Command) []any {
	args := make([]any, len(cmd.Args))
	for i, arg := range cmd.Args {
		args[i] = arg
	}
	return args
}

func process(ctx context.Context, client redis.UniversalClient, cmd redis.Cmder) []rediscmd.Result {
	return []rediscmd.Result{result(cmd, client.Process(ctx, cmd))}
}

func pipeline(ctx context.Context, client redis.Cmdable, cmds []redis.Cmder) []rediscmd.Result {
	pipe := client.Pipeline()
	failure := pipe.BatchProcess(ctx, cmds...)
	if failure == nil {
		_, failure = pipe.Exec(ctx)
	}
	results := make([]rediscmd.Result, len(cmds))
	for i, cmd := range cmds {
		results[i] = result(cmd, failure)
	}
	return results
}

// result reads a command's answer. A command that has none gets the failure of the whole round trip.
func result(cmd redis.Cmder, failure error) rediscmd.Result {
	if read, ok := cmd.(*rawRead); ok && read.refused {
		// A hook may have replaced the error, and rediscmd acts on the server's own words.
		return read.answer
	}
	err := cmd.Err()
	if err == nil {
		switch cmd := cmd.(type) {
		case *rawRead:
			if cmd.answered {
				return cmd.answer
			}
		case interface{ Val() any }:
			if cmd.Val() != nil {
				return flatten(cmd.Val())
			}
		}
		err = failure
		if err == nil || errors.As(err, new(redis.Error)) {
			err = errors.New("goredis: a hook of the client dropped the command or its reply")
		}
	}
	return rediscmd.Result{Err: classify(err)}
}

func classify(err error) error {
	if reply, ok := errors.AsType[redis.Error](err); ok {
		return rediscmd.ServerError(reply.Error())
	}
	if errors.Is(err, redis.ErrClosed) || errors.Is(err, redis.ErrPoolTimeout) || errors.Is(err, redis.ErrPoolExhausted) {
		return backend.NotApplied(err)
	}
	return err
}

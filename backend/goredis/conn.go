package goredis

import (
	"context"
	"errors"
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
}

func (c *conn) Info() rediscmd.ConnInfo {
	return rediscmd.ConnInfo{Sharded: c.cluster != nil, Err: c.err}
}

func (c *conn) Pipeline(ctx context.Context, cmds []rediscmd.Command) []rediscmd.Result {
	// The client's own cache, if it has one, could answer with a value older than the last write.
	ctx = redis.WithoutCache(ctx)
	sent := make([]redis.Cmder, len(cmds))
	for i, cmd := range cmds {
		// Raw RESP is the cheapest reply to decode. A cluster client cannot use it: it would not see MOVED or ASK.
		if c.cluster == nil {
			sent[i] = redis.NewRawCmd(ctx, arguments(cmd)...)
		} else {
			sent[i] = redis.NewCmd(ctx, arguments(cmd)...)
		}
	}
	return process(ctx, c.client, cmds, sent)
}

// unrepeatable is a command that go-redis does not resend after a network error.
type unrepeatable struct{ *redis.Cmd }

func (unrepeatable) NoRetry() bool { return true }

func (c *conn) Once(ctx context.Context, cmds []rediscmd.Command) []rediscmd.Result {
	sent := make([]redis.Cmder, len(cmds))
	for i, cmd := range cmds {
		sent[i] = unrepeatable{redis.NewCmd(ctx, arguments(cmd)...)}
	}
	if len(cmds) == 1 {
		return process(ctx, c.client, cmds, sent)
	}
	primary, err := c.primary(ctx, cmds[0].Args[cmds[0].KeyIndex])
	if err != nil {
		results := make([]rediscmd.Result, len(cmds))
		for i := range results {
			results[i].Err = backend.NotApplied(err)
		}
		return results
	}
	// The server may hold back its reply for as long as it waits for replicas.
	if timeout := primary.Options().ReadTimeout; timeout > 0 {
		primary = primary.WithTimeout(max(timeout, timeout+c.replicaTimeout))
	}
	results := process(ctx, primary, cmds, sent)
	if c.cluster != nil && results[0].Err != nil {
		c.cluster.ReloadState(ctx)
	}
	return results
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

// process makes one round trip. sent holds each of cmds as a go-redis command.
func process(ctx context.Context, client redis.UniversalClient, cmds []rediscmd.Command, sent []redis.Cmder) []rediscmd.Result {
	var failure error
	if len(sent) == 1 {
		failure = client.Process(ctx, sent[0])
	} else {
		pipe := client.Pipeline()
		failure = pipe.BatchProcess(ctx, sent...)
		if failure == nil {
			_, failure = pipe.Exec(ctx)
		}
	}
	results := make([]rediscmd.Result, len(sent))
	for i, cmd := range sent {
		results[i] = result(cmd, cmds[i].Args[0] == "EXEC", failure)
	}
	return results
}

// result reads a command's answer. A command that has none gets the failure of the whole round trip.
func result(cmd redis.Cmder, exec bool, failure error) rediscmd.Result {
	err := cmd.Err()
	if err == nil {
		switch cmd := cmd.(type) {
		case *redis.RawCmd:
			if len(cmd.Val()) > 0 {
				return parse(string(cmd.Val()), exec)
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

// Package newdriver is an automap driver for the client github.com/gomodule/redigo, on one primary. It uses only
// automap's public API, and shows how to support another client. docs/drivers.md walks through it.
package newdriver

import (
	"context"
	"errors"
	"fmt"

	"github.com/gomodule/redigo/redis"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/rediscmd"
)

// New returns a backend over a pool that the caller creates and closes. It does no I/O.
//
// A context interrupts the wait for a connection or a reply. Only redis.DialWriteTimeout bounds the sending. With
// config.Replicas, a redis.DialReadTimeout must be longer than config.ReplicaTimeout.
func New(pool *redis.Pool, config rediscmd.Config) backend.Backend {
	return rediscmd.New(conn{pool}, config)
}

// conn implements rediscmd.Conn.
type conn struct{ pool *redis.Pool }

func (c conn) Info() rediscmd.ConnInfo {
	if c.pool == nil {
		return rediscmd.ConnInfo{Err: errors.New("newdriver: the pool is nil")}
	}
	return rediscmd.ConnInfo{}
}

// Pipeline may resend its commands but need not, since package rediscmd repeats a read that got no answer.
func (c conn) Pipeline(ctx context.Context, cmds []rediscmd.Command) []rediscmd.Result {
	return c.Once(ctx, cmds)
}

// Once has no retries to switch off, since redigo never resends a command.
func (c conn) Once(ctx context.Context, cmds []rediscmd.Command) []rediscmd.Result {
	results, err := c.exchange(ctx, cmds)
	for len(results) < len(cmds) {
		results = append(results, rediscmd.Result{Err: err})
	}
	return results
}

// Primaries is only called on a sharded Conn.
func (conn) Primaries(context.Context) ([]rediscmd.Conn, error) {
	return nil, fmt.Errorf("newdriver: %w: the pool is not sharded", backend.ErrUnsupported)
}

// exchange makes one round trip. It returns the answers that came, and the error that kept the others from coming.
func (c conn) exchange(ctx context.Context, cmds []rediscmd.Command) ([]rediscmd.Result, error) {
	link, err := c.pool.GetContext(ctx)
	if err != nil {
		// This is the one failure which proves that nothing was sent. Send may already write to the socket.
		return nil, backend.NotApplied(err)
	}
	defer link.Close()

	for _, cmd := range cmds {
		if err := link.Send(cmd.Args[0], redis.Args{}.AddFlat(cmd.Args[1:])...); err != nil {
			return nil, err
		}
	}
	if err := link.Flush(); err != nil {
		return nil, err
	}

	results := make([]rediscmd.Result, 0, len(cmds))
	for _, cmd := range cmds {
		answer, err := redis.ReceiveContext(link, ctx)
		if refusal, ok := errors.AsType[redis.Error](err); ok {
			answer = refusal
		} else if err != nil {
			return results, err
		}
		if cmd.Args[0] == "EXEC" {
			results = append(results, execResult(answer))
		} else {
			results = append(results, result(answer))
		}
	}
	return results, nil
}

// execResult keeps the answers of a transaction apart, since each can be an error of its own.
func execResult(answer any) rediscmd.Result {
	answers, ok := answer.([]any)
	if !ok {
		return result(answer)
	}
	each := make([]rediscmd.Result, len(answers))
	for i, answer := range answers {
		each[i] = result(answer)
	}
	return rediscmd.Result{Exec: each}
}

func result(answer any) rediscmd.Result {
	reply, err := flatten(nil, answer)
	return rediscmd.Result{Reply: reply, Err: err}
}

// flatten appends the strings, numbers and nulls of an answer to reply, however they are nested.
func flatten(reply backend.Reply, answer any) (backend.Reply, error) {
	switch answer := answer.(type) {
	case nil:
		return append(reply, backend.Value{}), nil
	case string:
		return append(reply, backend.Text(answer)), nil
	case []byte:
		return append(reply, backend.Text(string(answer))), nil
	case int64:
		return append(reply, backend.Int(answer)), nil
	case redis.Error:
		return nil, rediscmd.ServerError(answer)
	case []any:
		for _, element := range answer {
			var err error
			if reply, err = flatten(reply, element); err != nil {
				return nil, err
			}
		}
		return reply, nil
	}
	return nil, fmt.Errorf("newdriver: a reply holds an unexpected %T", answer)
}

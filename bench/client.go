package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/goredis"
	rueidisdriver "github.com/automap/automap/backend/rueidis"
)

// client is a Redis client, with automap's driver for it and the commands that the other contenders send.
type client interface {
	backend() backend.Backend
	// cachingBackend returns nil if the driver has no client-side cache.
	cachingBackend() backend.Backend

	get(ctx context.Context, key string) ([]byte, error)
	setNX(ctx context.Context, key string, value []byte) (bool, error)
	rpush(ctx context.Context, key string, value []byte) error
	incrBy(ctx context.Context, key string, delta int64) error
	// xadd adds an entry as a Stream stores it, and keeps exactly the newest maxLen.
	xadd(ctx context.Context, key string, maxLen int64, value []byte) error
	evalSHA(ctx context.Context, sha, key string, args ...[]byte) (int64, error)
	// replayer returns a function that sends cmds in one round trip, and gives the last reply undecoded.
	replayer(cmds commands) replay
	close()
}

type (
	commands [][]string
	replay   func(context.Context) (fmt.Stringer, error)
	dialer   func(addr string) (client, error)
)

var drivers = []struct {
	name string
	dial dialer
}{
	{"goredis", func(addr string) (client, error) { return newGoRedis(addr), nil }},
	{"rueidis", newRueidis},
}

// patience lets the largest reads and writes finish on a busy machine.
const patience = time.Minute

type goRedis struct{ *redis.Client }

func newGoRedis(addr string) goRedis {
	return goRedis{redis.NewClient(&redis.Options{Addr: addr, ReadTimeout: patience, WriteTimeout: patience})}
}

func (c goRedis) backend() backend.Backend      { return goredis.New(c.Client) }
func (goRedis) cachingBackend() backend.Backend { return nil }
func (c goRedis) close()                        { _ = c.Close() }

func (c goRedis) get(ctx context.Context, key string) ([]byte, error) { return c.Get(ctx, key).Bytes() }

func (c goRedis) setNX(ctx context.Context, key string, value []byte) (bool, error) {
	return c.SetNX(ctx, key, value, 0).Result()
}

func (c goRedis) rpush(ctx context.Context, key string, value []byte) error {
	return c.RPush(ctx, key, value).Err()
}

func (c goRedis) incrBy(ctx context.Context, key string, delta int64) error {
	return c.IncrBy(ctx, key, delta).Err()
}

func (c goRedis) xadd(ctx context.Context, key string, maxLen int64, value []byte) error {
	return c.XAdd(ctx, &redis.XAddArgs{Stream: key, MaxLen: maxLen, Values: []any{"json", value}}).Err()
}

func (c goRedis) evalSHA(ctx context.Context, sha, key string, args ...[]byte) (int64, error) {
	return c.EvalSha(ctx, sha, []string{key}, boxed(args)...).Int64()
}

func boxed[T any](values []T) []any {
	boxes := make([]any, len(values))
	for i, value := range values {
		boxes[i] = value
	}
	return boxes
}

type rawReply struct{ cmd *redis.RawCmd }

func (r rawReply) String() string { return string(r.cmd.Val()) }

func (c goRedis) replayer(cmds commands) replay {
	args := make([][]any, len(cmds))
	for i, cmd := range cmds {
		args[i] = boxed(cmd)
	}
	return func(ctx context.Context) (fmt.Stringer, error) {
		var last *redis.RawCmd
		pipe := c.Pipeline()
		for _, cmd := range args {
			last = redis.NewRawCmd(ctx, cmd...)
			if err := pipe.Process(ctx, last); err != nil {
				return nil, err
			}
		}
		_, err := pipe.Exec(ctx)
		return rawReply{last}, err
	}
}

type rueidisClient struct{ rueidis.Client }

func newRueidis(addr string) (client, error) {
	c, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{addr}, ConnWriteTimeout: patience})
	return rueidisClient{c}, err
}

func (c rueidisClient) backend() backend.Backend { return rueidisdriver.New(c.Client) }
func (c rueidisClient) close()                   { c.Close() }

func (c rueidisClient) cachingBackend() backend.Backend {
	return rueidisdriver.New(c.Client, rueidisdriver.WithClientSideCache(time.Minute))
}

func (c rueidisClient) get(ctx context.Context, key string) ([]byte, error) {
	return c.Do(ctx, c.B().Get().Key(key).Build()).AsBytes()
}

func (c rueidisClient) setNX(ctx context.Context, key string, value []byte) (bool, error) {
	return c.Do(ctx, c.B().Setnx().Key(key).Value(rueidis.BinaryString(value)).Build()).AsBool()
}

func (c rueidisClient) rpush(ctx context.Context, key string, value []byte) error {
	return c.Do(ctx, c.B().Rpush().Key(key).Element(rueidis.BinaryString(value)).Build()).Error()
}

func (c rueidisClient) incrBy(ctx context.Context, key string, delta int64) error {
	return c.Do(ctx, c.B().Incrby().Key(key).Increment(delta).Build()).Error()
}

func (c rueidisClient) xadd(ctx context.Context, key string, maxLen int64, value []byte) error {
	trimmed := c.B().Xadd().Key(key).Maxlen().Threshold(strconv.FormatInt(maxLen, 10))
	return c.Do(ctx, trimmed.Id("*").FieldValue().FieldValue("json", rueidis.BinaryString(value)).Build()).Error()
}

func (c rueidisClient) evalSHA(ctx context.Context, sha, key string, args ...[]byte) (int64, error) {
	cmd := c.B().Evalsha().Sha1(sha).Numkeys(1).Key(key).Arg()
	for _, arg := range args {
		cmd = cmd.Arg(rueidis.BinaryString(arg))
	}
	return c.Do(ctx, cmd.Build()).AsInt64()
}

func (c rueidisClient) replayer(cmds commands) replay {
	built := make([]rueidis.Completed, len(cmds))
	for i, cmd := range cmds {
		built[i] = c.B().Arbitrary(cmd[0]).Args(cmd[1:]...).Build().Pin()
	}
	return func(ctx context.Context) (fmt.Stringer, error) {
		if len(built) == 1 {
			only := c.Do(ctx, built[0])
			return &only, only.Error()
		}
		last := &c.DoMulti(ctx, built...)[len(built)-1]
		return last, last.Error()
	}
}

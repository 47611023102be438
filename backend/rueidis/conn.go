package rueidis

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/redis/rueidis"

	"github.com/automap/automap/backend/internal/safesize"
	"github.com/automap/automap/backend/rediscmd"
)

// conn implements rediscmd.Conn.
type conn struct {
	client  rueidis.Client
	cache   *cache // nil unless asked for
	timeout timeout
	err     error
	permits *permits
	leases  leases
}

func (c *conn) Info() rediscmd.ConnInfo {
	if c.err != nil {
		return rediscmd.ConnInfo{Err: c.err}
	}
	return rediscmd.ConnInfo{Sharded: c.client.Mode() == rueidis.ClientModeCluster, Caches: c.cache != nil, Subscriber: c}
}

func (c *conn) Pipeline(ctx context.Context, cmds []rediscmd.Command) (results []rediscmd.Result) {
	results = make([]rediscmd.Result, len(cmds))
	defer survive(results)
	if c.cache != nil {
		c.cache.serve(ctx, c.client, cmds, results)
	}
	if len(cmds) == 1 && !cmds[0].AllowStale {
		results[0] = result(c.client.Do(ctx, build(c.client, cmds[0], false)), false)
		return results
	}
	fresh := make([]rueidis.Completed, 0, len(cmds))
	for _, cmd := range cmds {
		if !cmd.AllowStale {
			fresh = append(fresh, build(c.client, cmd, false))
		}
	}
	if len(fresh) == 0 {
		return results
	}
	answers := c.client.DoMulti(ctx, fresh...)
	for i, cmd := range cmds {
		if !cmd.AllowStale {
			results[i], answers = result(answers[0], cmd.Args[0] == "EXEC"), answers[1:]
		}
	}
	return results
}

// unanswered reports whether err is an error, and not the server's.
func unanswered(err error) bool {
	return err != nil && !errors.As(err, new(rediscmd.ServerError))
}

func build(client rueidis.Client, cmd rediscmd.Command, blocking bool) rueidis.Completed {
	built := client.B().Arbitrary(cmd.Args[:cmd.KeyIndex]...)
	rest := cmd.Args[cmd.KeyIndex:]
	if cmd.KeyIndex > 0 {
		built, rest = built.Keys(rest[0]), rest[1:]
	}
	var completed rueidis.Completed
	if blocking {
		completed = built.Args(rest...).Blocking()
	} else {
		completed = built.Args(rest...).Build()
	}
	if mayBeRefusedEarly(rest) {
		// At the reply, rueidis gives a command's memory to the next one, even if it is still sending from it.
		return completed.Pin()
	}
	return completed
}

// mayBeRefusedEarly reports whether a server may refuse a request for its size, and so answer before it has read it all.
func mayBeRefusedEarly(args []string) bool {
	return len(args) > safesize.Width || slices.ContainsFunc(args, func(arg string) bool { return len(arg) > safesize.Length })
}

// survive, when deferred, turns a panic into an error for each command: rueidis panics on requests that it dislikes.
func survive(results []rediscmd.Result) {
	if cause := recover(); cause != nil {
		for i := range results {
			results[i] = rediscmd.Result{Err: fmt.Errorf("rueidis: the client panicked: %v", cause)}
		}
	}
}

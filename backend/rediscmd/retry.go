package rediscmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/automap/automap/backend"
)

// code returns the first word of a server's error, or "" if err is not from a server.
func code(err error) string {
	if err == nil {
		return ""
	}
	text, ok := errors.AsType[ServerError](err)
	if !ok {
		return ""
	}
	word, _, _ := strings.Cut(string(text), " ")
	if word == "" {
		return "ERR"
	}
	return word
}

// transient reports whether the server turned a command away for a reason that goes away by itself.
func (b *redisBackend) transient(err error) bool {
	switch code(err) {
	case "LOADING":
		return true
	case "MOVED", "ASK":
		// A client for one address that is pointed at a cluster would be redirected for ever.
		return b.info.Sharded && !b.proxied
	case "TRYAGAIN", "CLUSTERDOWN":
		return b.info.Sharded
	}
	return false
}

// lasting reports whether the server has refused a read, which is not transient, for a reason that only a change of the
// setup ends. REFUSED is the script's code for the error of one of its commands, which each version words differently.
func lasting(err error) bool {
	switch code(err) {
	case "NOPERM", "NOAUTH", "WRONGPASS", "DENIED", "MOVED", "CROSSSLOT":
		return true
	case "REFUSED":
		text := strings.ToLower(err.Error())
		return slices.ContainsFunc([]string{"noperm", "acl", "can't run", "can't access", "unknown redis command"}, func(sign string) bool { return strings.Contains(text, sign) })
	}
	return unknownCommand(err)
}

// unexecuted reports whether err proves that the write script changed nothing. The script catches the errors of its
// own commands and reports them as REFUSED, READONLY or PARTIAL, so the other codes come from before it started.
func unexecuted(err error) bool {
	switch code(err) {
	case "":
		dial, ok := errors.AsType[*net.OpError](err)
		return ok && dial.Op == "dial" || errors.Is(err, backend.ErrNotApplied)
	case "REFUSED", "READONLY", "NOSCRIPT", "NOAUTH", "WRONGPASS", "NOPERM", "OOM", "BUSY", "LOADING", "MISCONF",
		"NOREPLICAS", "MASTERDOWN", "MOVED", "ASK", "TRYAGAIN", "CLUSTERDOWN", "CROSSSLOT", "REDIRECT", "DENIED":
		return true
	}
	return says(err, "unknown command") || says(err, "max number of clients") || says(err, "Protocol error")
}

// says reports whether err is from a server and begins with start, after any "ERR ".
func says(err error, start string) bool {
	text, _ := errors.AsType[ServerError](err)
	return strings.HasPrefix(strings.TrimPrefix(string(text), "ERR "), start)
}

// broken reports whether a connection was closed while in use.
func broken(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op != "dial" && !op.Timeout()
	}
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

const (
	firstPause = 2 * time.Millisecond
	lastPause  = 250 * time.Millisecond
	// maxUnanswered is how many times a read is sent without an answer before it fails.
	maxUnanswered = 3
	// maxBroken is that limit when the cause is a closed connection. It is higher, because such an attempt fails at
	// once and a new connection is likely to work.
	maxBroken = 8
)

// retrier paces the attempts of one call.
type retrier struct {
	pauses     backoff.ExponentialBackOff
	unanswered int
}

func newRetrier() retrier {
	return retrier{pauses: backoff.ExponentialBackOff{
		InitialInterval: firstPause, MaxInterval: lastPause, Multiplier: 2, RandomizationFactor: 0.5,
	}}
}

// wait returns nil when it is time to try again after cause, or else the error that ends the call.
func (r *retrier) wait(ctx context.Context, cause error) error {
	if code(cause) == "" {
		limit := maxUnanswered
		if broken(cause) {
			limit = maxBroken
		}
		r.unanswered++
		if r.unanswered >= limit || errors.Is(cause, backend.ErrUnsupported) {
			return interrupted(ctx, cause)
		}
	}
	select {
	case <-ctx.Done():
		return interrupted(ctx, cause)
	case <-time.After(r.pauses.NextBackOff()):
		return nil
	}
}

// interrupted makes err match the context's error too, if the context has ended.
func interrupted(ctx context.Context, err error) error {
	if ended := ctx.Err(); ended != nil && !errors.Is(err, ended) {
		return fmt.Errorf("%w: %w", ended, err)
	}
	return err
}

// ready returns the error that forbids sending anything, if there is one.
func (b *redisBackend) ready(ctx context.Context) error {
	if b.info.Err != nil {
		return b.info.Err
	}
	return ctx.Err()
}

// sender is the Pipeline or the Once of a Conn.
type sender func(context.Context, []Command) []Result

// exchange calls a method of a Conn and makes sure that there is a result for each command.
func exchange(ctx context.Context, send sender, cmds []Command) []Result {
	results := send(ctx, cmds)
	if len(results) == len(cmds) {
		return results
	}
	err := fmt.Errorf("rediscmd: the Conn gave %d results for %d commands", len(results), len(cmds))
	results = make([]Result, len(cmds))
	for i := range results {
		results[i].Err = err
	}
	return results
}

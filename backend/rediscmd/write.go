package rediscmd

import (
	"context"
	"fmt"
	"strconv"

	"github.com/automap/automap/backend"
)

func (b *redisBackend) Write(ctx context.Context, plan backend.WritePlan) (backend.WriteResult, error) {
	if err := b.ready(ctx); err != nil {
		return backend.WriteResult{}, backend.NotApplied(err)
	}
	if err := plan.Validate(); err != nil {
		return backend.WriteResult{}, backend.NotApplied(err)
	}
	if len(plan.Guards)+len(plan.Ops) == 0 {
		return backend.WriteResult{}, nil
	}
	call, err := writeScript().call(plan.Guards, plan.Ops, b.info.Sharded)
	if err != nil {
		return backend.WriteResult{}, backend.NotApplied(err)
	}
	cmds := []Command{call}
	if b.wait != nil && len(plan.Ops) > 0 {
		cmds = append(cmds, Command{Args: b.wait})
	}
	results, err := b.deliver(ctx, cmds)
	if err != nil {
		return backend.WriteResult{}, err
	}
	result, err := writeResult(results[0].Reply, plan)
	if err != nil || result.Failed != nil || len(results) == 1 {
		return result, err
	}
	return result, b.confirmed(results[1])
}

// deliver sends the script call in cmds[0] until the server runs it. It resends only what the server turned away.
func (b *redisBackend) deliver(ctx context.Context, cmds []Command) ([]Result, error) {
	retry, soughtPrimary := newRetrier(), false
	for {
		results := exchange(ctx, b.conn.Once, cmds)
		err := results[0].Err
		switch {
		case err == nil:
			return results, nil
		case code(err) == "NOSCRIPT" && cmds[0].Args[0] == "EVALSHA" && ctx.Err() == nil:
			cmds[0] = writeScript().withSource(cmds[0])
		case code(err) == "READONLY" && !b.info.Sharded && !soughtPrimary:
			soughtPrimary = true
			if err := b.seekPrimary(ctx, cmds[0], err); err != nil {
				return nil, backend.NotApplied(interrupted(ctx, err))
			}
		case b.transient(err):
			if err := retry.wait(ctx, err); err != nil {
				return nil, backend.NotApplied(err)
			}
		default:
			return nil, b.writeError(ctx, cmds[0], err)
		}
	}
}

// seekPrimary lets the client leave the replica that gave the refusal. It returns nil if the call is worth resending.
//
// Valkey answers REDIRECT to a plain command, but to a script only if that declares flags, which Redis 6.2 cannot
// parse. So a plain read draws the redirection, and a client that follows it sends later commands to the primary.
func (b *redisBackend) seekPrimary(ctx context.Context, call Command, refusal error) error {
	read := Command{Args: []string{"TYPE", call.Args[call.KeyIndex]}, KeyIndex: 1}
	err := exchange(ctx, b.conn.Once, []Command{read})[0].Err
	switch {
	case code(err) == "REDIRECT":
		return fmt.Errorf("%w The client does not follow %w", refusal, err)
	case err != nil || ctx.Err() != nil:
		return refusal
	}
	return nil
}

// writeError returns the error of a write whose script call failed with err.
func (b *redisBackend) writeError(ctx context.Context, call Command, err error) error {
	size := sizeCheck{conn: b.conn}
	if refusal := size.explain(ctx, call, err); refusal != nil {
		return backend.NotApplied(refusal)
	}
	if unexecuted(err) {
		return backend.NotApplied(interrupted(ctx, b.adviseClusterClient(err)))
	}
	return interrupted(ctx, err)
}

func writeResult(reply backend.Reply, plan backend.WritePlan) (backend.WriteResult, error) {
	status, rest, err := outcome(reply, plan.Guards, plan.Ops)
	switch {
	case err != nil && status != "":
		return backend.WriteResult{}, backend.NotApplied(err)
	case status == statusFailed:
		if i, ok := leadingNumber(rest, len(plan.Guards)); ok {
			return backend.WriteResult{Failed: &backend.FailedGuard{Index: i, Saw: append(backend.Reply(nil), rest[1:]...)}}, nil
		}
	case status == statusDone && len(rest) == len(plan.Ops):
		replies := make([]backend.Reply, len(rest))
		for i, value := range rest {
			if value.Present {
				replies[i] = rest[i : i+1 : i+1]
			}
		}
		return backend.WriteResult{Replies: replies}, nil
	}
	return backend.WriteResult{}, errMalformed
}

// confirmed returns ErrNotReplicated unless the answer to WAIT counts enough replicas.
func (b *redisBackend) confirmed(wait Result) error {
	if wait.Err != nil {
		// WAIT's error is quoted and not wrapped: it can match ErrNotApplied, though the write was applied.
		return fmt.Errorf("%w: WAIT: %s", backend.ErrNotReplicated, wait.Err.Error())
	}
	needed, _ := strconv.Atoi(b.wait[1])
	got := 0
	if len(wait.Reply) == 1 {
		got, _ = strconv.Atoi(wait.Reply[0].Text)
	}
	if got < needed {
		return fmt.Errorf("%w: %d of %d within %s ms", backend.ErrNotReplicated, got, needed, b.wait[2])
	}
	return nil
}

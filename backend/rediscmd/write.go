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
	call, err := b.writer.call(plan.Guards, plan.Ops, b.info.Sharded)
	if err != nil {
		return backend.WriteResult{}, backend.NotApplied(err)
	}
	call.Args = appendShortcut(call.Args, plan)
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

// shortcutArgs is the most arguments that appendShortcut adds.
const shortcutArgs = 2

// appendShortcut tells lua/shortcut.lua whether it can execute the plan.
func appendShortcut(args []string, plan backend.WritePlan) []string {
	if len(plan.Guards) != 2 || len(plan.Ops) != 2 {
		return append(args, "")
	}
	contains, outlives, inherit, op := plan.Guards[0], plan.Guards[1], plan.Ops[0], plan.Ops[1]
	owner, t := contains.Key, kinds[op.Kind]
	guarded := contains.Kind == backend.Contains && outlives.Kind == backend.Outlives && outlives.Key == owner && outlives.Args[0] == "0"
	inherits := inherit.Kind == backend.InheritIfNone && inherit.Key == owner
	oneCommand := op.Key != owner && t.role == adds && t.isCommand() && op.Kind != backend.Set && len(op.Args) <= chunk
	if !guarded || !inherits || !oneCommand {
		return append(args, "")
	}
	return append(args, strconv.Itoa(2+len(contains.Args)+len(outlives.Args)), t.name)
}

// deliver sends the script call in cmds[0] until the server runs it. It resends only what the server turned away.
func (b *redisBackend) deliver(ctx context.Context, cmds []Command) ([]Result, error) {
	retry := newRetrier()
	for {
		results := exchange(ctx, b.conn.Once, cmds)
		switch err := results[0].Err; {
		case err == nil:
			return results, nil
		case code(err) == "NOSCRIPT" && cmds[0].Args[0] == "EVALSHA" && ctx.Err() == nil:
			cmds[0] = b.writer.withSource(cmds[0])
		case b.passing(err):
			if err := retry.wait(ctx, err); err != nil {
				return nil, backend.NotApplied(err)
			}
		case unexecuted(err):
			return nil, backend.NotApplied(interrupted(ctx, err))
		default:
			return nil, interrupted(ctx, err)
		}
	}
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

// confirmed judges the answer to WAIT.
func (b *redisBackend) confirmed(wait Result) error {
	if wait.Err != nil {
		// The cause stays out of the chain: the write is applied, even if WAIT is not.
		return fmt.Errorf("%w: WAIT: %s", backend.ErrNotReplicated, wait.Err.Error())
	}
	want, _ := strconv.Atoi(b.wait[1])
	got := 0
	if len(wait.Reply) == 1 {
		got, _ = strconv.Atoi(wait.Reply[0].Text)
	}
	if got < want {
		return fmt.Errorf("%w: %d of %d within %s ms", backend.ErrNotReplicated, got, want, b.wait[2])
	}
	return nil
}

package rediscmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/slot"
)

// method is a way to execute a ReadPlan.
type method int

const (
	byCommand     method = iota // one plain command
	byTransaction               // MULTI and EXEC
	byCache                     // plain commands that the client's cache may answer
	byDigest                    // EVALSHA
	bySource                    // EVAL, for a server that lacks the script
)

// maxSources is how many plans of one round trip may carry the script's source. A server keeps the first copy that
// it gets, so the other plans can go by digest.
const maxSources = 32

// reading is a ReadPlan that has no result yet, with the way in which it is sent next.
type reading struct {
	plan   backend.ReadPlan
	result *backend.ReadResult
	method method
	sent   int // how many commands stand for it in the current round trip
}

func (b *redisBackend) Read(ctx context.Context, plans ...backend.ReadPlan) ([]backend.ReadResult, error) {
	if err := b.ready(ctx); err != nil {
		return nil, err
	}
	results := make([]backend.ReadResult, len(plans))
	pending := make([]reading, 0, len(plans))
	for i, plan := range plans {
		results[i].Err = plan.Validate()
		if results[i].Err == nil && len(plan.Ops) > 0 {
			pending = append(pending, reading{plan: plan, result: &results[i], method: b.choose(plan)})
		}
	}
	retry := newRetrier()
	for len(pending) > 0 {
		var obstacle error
		pending, obstacle = b.readRound(ctx, pending)
		if obstacle != nil {
			if err := retry.wait(ctx, obstacle); err != nil {
				return nil, err
			}
		}
	}
	return results, nil
}

func (b *redisBackend) choose(plan backend.ReadPlan) method {
	for _, op := range plan.Ops {
		r := rows[op.Kind]
		// The answer to PTTL changes with the clock, so it must not come from a cache.
		byPTTL := r.fromPTTL != nil && !plan.AllowStale && len(plan.Ops) > 1 && !b.noPTTL.Load()
		// A plan that spans slots goes the script's way too, because script.call is what refuses it.
		spansSlots := b.info.Sharded && slot.HashTag(op.Key) != slot.HashTag(plan.Ops[0].Key)
		if !r.isCommand() && !byPTTL || spansSlots {
			return byDigest
		}
	}
	switch {
	case plan.AllowStale && b.info.Caches && oneSource(plan.Ops):
		return byCache
	case b.info.Sharded:
		// A cluster client may send a read command to a replica, but not EVALSHA.
		return byDigest
	case len(plan.Ops) == 1:
		return byCommand
	case b.scriptReads:
		return byDigest
	}
	return byTransaction
}

// oneSource reports whether at most one of the ops reads data, which makes the plan safe to answer from a client-side
// cache. Such a cache keeps each command's reply separately, so two replies can be from different states of the store.
// A Type does not count: it only tells whether the data's owner still exists.
func oneSource(ops []backend.Op) bool {
	sources := 0
	for _, op := range ops {
		if op.Kind != backend.Type {
			sources++
		}
	}
	return sources <= 1
}

// readRound makes one round trip. It returns the plans to send again, and the error to wait out first, if any.
func (b *redisBackend) readRound(ctx context.Context, pending []reading) (resend []reading, obstacle error) {
	cmds := b.readCommands(pending)
	if len(cmds) == 0 {
		return nil, nil
	}
	answers, sources := exchange(ctx, b.conn.Pipeline, cmds), 0
	size, refused := sizeCheck{conn: b.conn}, false
	for _, r := range pending {
		if r.sent == 0 {
			continue
		}
		replies, err := r.decode(answers[:r.sent])
		failure := unanswered(answers[:r.sent])
		if err != nil && slices.ContainsFunc(answers[:r.sent], refusesPTTL) {
			b.noPTTL.Store(true)
		}
		oversize := size.explainPlan(ctx, cmds[:r.sent], answers[:r.sent])
		cmds, answers = cmds[r.sent:], answers[r.sent:]
		switch {
		case oversize != nil:
			r.result.Err, refused = oversize, true
			continue
		case r.plan.NoWait && (failure != nil || b.transient(err)):
			r.result.Err = cmp.Or(failure, err)
			continue
		case failure != nil:
			obstacle = failure
		case err == nil:
			r.result.Replies = replies
			continue
		case r.method == byCache:
			// The cache may have kept the error for longer than its cause lasted.
			r.plan.AllowStale = false
			r.method = b.choose(r.plan)
		case r.method == byTransaction && code(err) != "":
			r.method = byDigest
		case r.method == byDigest && code(err) == "NOSCRIPT":
			sources++
			if sources <= maxSources {
				r.method = bySource
			}
		case b.transient(err):
			if obstacle == nil {
				obstacle = err
			}
		case r.plan.NoWait && lasting(err):
			r.result.Err = fmt.Errorf("%w: %w", backend.ErrUnsupported, b.adviseClusterClient(err))
			continue
		default:
			r.result.Err = b.adviseClusterClient(err)
			continue
		}
		resend = append(resend, r)
	}
	if refused && broken(obstacle) {
		// The refusal closed the connection, and its plan is not sent again.
		return resend, nil
	}
	return resend, obstacle
}

func refusesPTTL(answer Result) bool {
	return code(answer.Err) == "NOPERM" && strings.Contains(strings.ToLower(answer.Err.Error()), "pttl")
}

// unanswered returns the first error that is not the server's.
func unanswered(answers []Result) error {
	for _, answer := range answers {
		if answer.Err != nil && code(answer.Err) == "" {
			return answer.Err
		}
	}
	return nil
}

// readCommands encodes the plans. One that cannot be sent gets its error, and no command.
func (b *redisBackend) readCommands(pending []reading) []Command {
	cmds := make([]Command, 0, len(pending)+len(pending[0].plan.Ops)+1)
	for i := range pending {
		r, before := &pending[i], len(cmds)
		switch r.method {
		case byCommand, byCache:
			cmds = appendCommands(cmds, r.plan.Ops, r.method == byCache)
		case byTransaction:
			cmds = append(appendCommands(append(cmds, multi), r.plan.Ops, false), exec)
		case byDigest, bySource:
			call, err := readScript().call(r.plan.Ops, nil, b.info.Sharded)
			if err != nil {
				r.result.Err = err
				break
			}
			if r.method == bySource {
				call = readScript().withSource(call)
			}
			cmds = append(cmds, call)
		}
		r.sent = len(cmds) - before
	}
	return cmds
}

var multi, exec = Command{Args: []string{"MULTI"}}, Command{Args: []string{"EXEC"}}

func appendCommands(cmds []Command, ops []backend.Op, allowStale bool) []Command {
	const usualKeywords = 2 // such as WITHSCORES and LIMIT; more only cost an allocation
	size := 0
	for _, op := range ops {
		size += 2 + len(op.Args) + usualKeywords
	}
	words := make([]string, 0, size)
	for _, op := range ops {
		start := len(words)
		if r := rows[op.Kind]; r.fromPTTL != nil {
			words = append(words, "PTTL", op.Key)
		} else {
			words = r.appendArgs(append(words, r.name, op.Key), op.Args)
		}
		cmds = append(cmds, Command{Args: slices.Clip(words[start:]), KeyIndex: 1, AllowStale: allowStale})
	}
	return cmds
}

// errTornTransaction is for a client that reconnected in the middle of a transaction and sent only the rest.
const errTornTransaction = ServerError("EXECABORT the transaction did not run every command")

func (r reading) decode(answers []Result) ([]backend.Reply, error) {
	ops, last := r.plan.Ops, answers[len(answers)-1]
	switch {
	case r.method == byCommand || r.method == byCache:
		return commandReplies(answers, ops)
	case last.Err != nil:
		return nil, last.Err
	case r.method != byTransaction:
		return scriptReplies(last.Reply, ops)
	case len(last.Exec) != len(ops):
		return nil, errTornTransaction
	}
	return commandReplies(last.Exec, ops)
}

func commandReplies(answers []Result, ops []backend.Op) ([]backend.Reply, error) {
	replies := make([]backend.Reply, len(ops))
	for i, answer := range answers {
		if code(answer.Err) == "WRONGTYPE" {
			return nil, typeError(ops[i])
		}
		if answer.Err != nil {
			return nil, answer.Err
		}
		replies[i] = answer.Reply
		if convert := rows[ops[i].Kind].fromPTTL; convert != nil {
			replies[i] = convert(answer.Reply, ops[i])
		}
	}
	return replies, nil
}

// scriptReplies cuts up the reply of lua/read.lua, in which each op's values follow their count.
func scriptReplies(reply backend.Reply, ops []backend.Op) ([]backend.Reply, error) {
	status, rest, err := outcome(reply, ops, nil)
	if err != nil {
		return nil, err
	}
	replies := make([]backend.Reply, len(ops))
	for i := range replies {
		n, ok := leadingNumber(rest, len(rest))
		if !ok {
			return nil, errMalformed
		}
		replies[i], rest = rest[1:1+n:1+n], rest[1+n:]
	}
	if status != statusDone || len(rest) > 0 {
		return nil, errMalformed
	}
	return replies, nil
}

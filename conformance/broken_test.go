package conformance_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/automap/automap/backend"
)

type (
	readFunc  func(context.Context, backend.Backend, backend.ReadPlan) backend.ReadResult
	writeFunc func(context.Context, backend.Backend, backend.WritePlan) (backend.WriteResult, error)
	scanFunc  func(context.Context, backend.Backend, backend.ScanRequest) iter.Seq2[string, error]
)

// altered is a correct backend with some of its methods replaced.
type altered struct {
	backend.Backend
	info  func(*backend.Info)
	read  readFunc
	write writeFunc
	scan  scanFunc
}

func (a altered) Info() backend.Info {
	info := a.Backend.Info()
	if a.info != nil {
		a.info(&info)
	}
	return info
}

func (a altered) Read(ctx context.Context, plans ...backend.ReadPlan) ([]backend.ReadResult, error) {
	if a.read == nil || ctx.Err() != nil {
		return a.Backend.Read(ctx, plans...)
	}
	results := make([]backend.ReadResult, len(plans))
	for i, plan := range plans {
		results[i] = a.read(ctx, a.Backend, plan)
	}
	return results, nil
}

func (a altered) Write(ctx context.Context, plan backend.WritePlan) (backend.WriteResult, error) {
	if a.write == nil {
		return a.Backend.Write(ctx, plan)
	}
	return a.write(ctx, a.Backend, plan)
}

func (a altered) Scan(ctx context.Context, req backend.ScanRequest) iter.Seq2[string, error] {
	if a.scan == nil {
		return a.Backend.Scan(ctx, req)
	}
	return a.scan(ctx, a.Backend, req)
}

func readOne(ctx context.Context, b backend.Backend, plan backend.ReadPlan) backend.ReadResult {
	results, err := b.Read(ctx, plan)
	if err != nil {
		return backend.ReadResult{Err: err}
	}
	return results[0]
}

// rewriting replaces each write op with what change makes of it, and keeps the first reply of those.
func rewriting(change func(backend.Op) []backend.Op) altered {
	return altered{write: func(ctx context.Context, b backend.Backend, plan backend.WritePlan) (backend.WriteResult, error) {
		sent, firsts := backend.WritePlan{Guards: plan.Guards}, []int{}
		for _, op := range plan.Ops {
			op.Args = slices.Clone(op.Args)
			firsts, sent.Ops = append(firsts, len(sent.Ops)), append(sent.Ops, change(op)...)
		}
		result, err := b.Write(ctx, sent)
		if err != nil || result.Failed != nil {
			return result, err
		}
		var replies []backend.Reply
		for _, i := range firsts {
			replies = append(replies, result.Replies[i])
		}
		return backend.WriteResult{Replies: replies}, nil
	}}
}

// replacing is rewriting for the ops of one Kind.
func replacing(kind backend.Kind, change func(backend.Op) []backend.Op) altered {
	return rewriting(func(op backend.Op) []backend.Op {
		if op.Kind == kind {
			return change(op)
		}
		return []backend.Op{op}
	})
}

// afterWrite lets change edit the outcome of each write.
func afterWrite(change func(backend.WritePlan, *backend.WriteResult, *error)) altered {
	return altered{write: func(ctx context.Context, b backend.Backend, plan backend.WritePlan) (backend.WriteResult, error) {
		result, err := b.Write(ctx, plan)
		change(plan, &result, &err)
		return result, err
	}}
}

// eachValue lets change edit each value that a read returns.
func eachValue(change func(*backend.Value)) altered {
	return altered{read: func(ctx context.Context, b backend.Backend, plan backend.ReadPlan) backend.ReadResult {
		result := readOne(ctx, b, plan)
		for _, reply := range result.Replies {
			for i := range reply {
				change(&reply[i])
			}
		}
		return result
	}}
}

// gap lets other goroutines in where a broken driver is not atomic.
func gap() { time.Sleep(50 * time.Microsecond) }

func writeOpByOp(ctx context.Context, b backend.Backend, plan backend.WritePlan) (backend.WriteResult, error) {
	all, err := b.Write(ctx, backend.WritePlan{Guards: plan.Guards})
	for _, op := range plan.Ops {
		if err != nil || all.Failed != nil {
			break
		}
		gap()
		var one backend.WriteResult
		one, err = b.Write(ctx, backend.WritePlan{Ops: []backend.Op{op}})
		all.Replies = append(all.Replies, one.Replies...)
	}
	return all, err
}

func readOpByOp(ctx context.Context, b backend.Backend, plan backend.ReadPlan) (all backend.ReadResult) {
	for ops := range slices.Chunk(plan.Ops, 1) {
		gap()
		one := readOne(ctx, b, backend.ReadPlan{Ops: ops})
		all.Replies, all.Err = append(all.Replies, one.Replies...), errors.Join(all.Err, one.Err)
	}
	return all
}

// writeSlowly is a correct write. Were the writers of a race quicker, they could all be done within one gap of a read.
func writeSlowly(ctx context.Context, b backend.Backend, plan backend.WritePlan) (backend.WriteResult, error) {
	gap()
	return b.Write(ctx, plan)
}

// cachingForever never forgets an answer to a plan that it may cache.
func cachingForever(may func(backend.ReadPlan) bool) altered {
	var cache sync.Map
	return altered{read: func(ctx context.Context, b backend.Backend, plan backend.ReadPlan) backend.ReadResult {
		if !may(plan) {
			return readOne(ctx, b, plan)
		}
		result, _ := cache.LoadOrStore(fmt.Sprint(plan.Ops), readOne(ctx, b, plan))
		return result.(backend.ReadResult)
	}}
}

func scanByPattern(ctx context.Context, b backend.Backend, req backend.ScanRequest) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for key, err := range b.Scan(ctx, backend.ScanRequest{}) {
			if matches, _ := path.Match(req.Prefix+"*", key); matches && !yield(key, err) {
				return
			}
		}
	}
}

func scanOnePage(ctx context.Context, b backend.Backend, req backend.ScanRequest) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		n := 0
		for key, err := range b.Scan(ctx, req) {
			n++
			if n > 1000 || !yield(key, err) {
				return
			}
		}
	}
}

// fault is a broken driver, and a case that must notice.
type fault struct {
	name, caughtBy string
	driver         altered
}

func faults() []fault {
	return slices.Concat(atomicityFaults(), dataFaults(), reportingFaults(), streamFaults(), incrementFaults(), messageFaults())
}

func atomicityFaults() []fault {
	return []fault{
		{"does-not-roll-back", "type/write", altered{write: writeOpByOp}},
		{"checks-guards-apart", "concurrent/guard", altered{write: writeOpByOp}},
		{"writes-op-by-op", "concurrent/snapshot", altered{write: writeOpByOp}},
		{"reads-op-by-op", "concurrent/snapshot", altered{read: readOpByOp, write: writeSlowly}},
		{"writes-twice", "concurrent/once", rewriting(func(op backend.Op) []backend.Op { return []backend.Op{op, op} })},
		{"never-invalidates", "stale/change", cachingForever(func(p backend.ReadPlan) bool { return p.AllowStale })},
		{"caches-unasked", "stale/not-allowed", cachingForever(func(backend.ReadPlan) bool { return true })},
		{"spans-shards", "shard/plan", altered{info: func(info *backend.Info) { info.Sharded = true }}},
	}
}

func dataFaults() []fault {
	return []fault{
		{"pushes-twice", "story/lists", replacing(backend.RPush, func(op backend.Op) []backend.Op {
			return []backend.Op{op, op}
		})},
		{"set-drops-deadline", "deadline/kept", replacing(backend.Set, func(op backend.Op) []backend.Op {
			return []backend.Op{op, {Kind: backend.Persist, Key: op.Key}}
		})},
		{"never-inherits", "deadline/inherited", rewriting(func(op backend.Op) []backend.Op {
			if op.Kind == backend.Inherit {
				op.Key = "nowhere"
			}
			return []backend.Op{op}
		})},
		{"always-inherits", "deadline/inherit-keeps", rewriting(func(op backend.Op) []backend.Op {
			if op.Kind == backend.InheritIfNone {
				op.Kind = backend.Inherit
			}
			return []backend.Op{op}
		})},
		{"closes-open-bounds", "kind/zremrangebyscore", replacing(backend.ZRemRangeByScore, func(op backend.Op) []backend.Op {
			op.Args[0] = strings.TrimPrefix(op.Args[0], "(")
			return []backend.Op{op}
		})},
		{"cuts-long-ops", "size/list", rewriting(func(op backend.Op) []backend.Op {
			op.Args = op.Args[:min(len(op.Args), 8000)]
			return []backend.Op{op}
		})},
		{"repairs-utf8", "bytes/binary", eachValue(func(v *backend.Value) { v.Text = strings.ToValidUTF8(v.Text, "?") })},
		{"takes-empty-for-absent", "kind/hmget", eachValue(func(v *backend.Value) { v.Present = v.Text != "" })},
		{"rounds-scores", "number/score", eachValue(func(v *backend.Value) {
			if f, err := strconv.ParseFloat(v.Text, 64); err == nil {
				v.Text = strconv.FormatFloat(f, 'g', 14, 64)
			}
		})},
		{"sums-in-float64", "number/sum", afterWrite(func(plan backend.WritePlan, r *backend.WriteResult, _ *error) {
			if len(r.Replies) == 1 && plan.Ops[0].Kind == backend.IncrBy {
				f, _ := strconv.ParseFloat(r.Replies[0][0].Text, 64)
				r.Replies[0][0].Text = strconv.FormatFloat(f, 'f', 0, 64)
			}
		})},
		{"scans-by-pattern", "scan/prefix", altered{scan: scanByPattern}},
		{"scans-one-page", "scan/pages", altered{scan: scanOnePage}},
	}
}

func incrementFaults() []fault {
	return []fault{
		{"guarded-sum-in-float64", "kind/incrguarded", afterWrite(func(plan backend.WritePlan, r *backend.WriteResult, _ *error) {
			for i, reply := range r.Replies {
				if plan.Ops[i].Kind == backend.IncrGuarded {
					f, _ := strconv.ParseFloat(reply[0].Text, 64)
					reply[0].Text = strconv.FormatFloat(f, 'f', 0, 64)
				}
			}
		})},
		{"increments-unguarded", "increment/unguarded", altered{
			write: func(ctx context.Context, b backend.Backend, plan backend.WritePlan) (backend.WriteResult, error) {
				for _, op := range plan.Ops {
					plan.Guards = append(slices.Clip(plan.Guards), backend.Op{Kind: backend.Between, Key: op.Key, Args: []string{"0", "0"}})
				}
				return b.Write(ctx, plan)
			},
		}},
		{"increment-drops-deadline", "increment/deadline", replacing(backend.IncrGuarded, func(op backend.Op) []backend.Op {
			return []backend.Op{op, {Kind: backend.Persist, Key: op.Key}}
		})},
	}
}

func reportingFaults() []fault {
	return []fault{
		{"forgets-what-it-saw", "kind/hequals", afterWrite(func(_ backend.WritePlan, r *backend.WriteResult, _ *error) {
			if r.Failed != nil {
				r.Failed.Saw = nil
			}
		})},
		{"blames-the-first-guard", "guard/order", afterWrite(func(_ backend.WritePlan, r *backend.WriteResult, _ *error) {
			if r.Failed != nil {
				r.Failed.Index = 0
			}
		})},
		{"flattens-errors", "plan/invalid", afterWrite(func(_ backend.WritePlan, _ *backend.WriteResult, err *error) {
			if *err != nil {
				*err = errors.New((*err).Error())
			}
		})},
		{"appends-to-arguments", "write/order", afterWrite(func(plan backend.WritePlan, _ *backend.WriteResult, _ *error) {
			for _, op := range plan.Ops {
				_ = append(op.Args, "KEEPTTL")
			}
		})},
		{"reorders-the-plan", "write/order", afterWrite(func(plan backend.WritePlan, _ *backend.WriteResult, _ *error) {
			slices.Reverse(plan.Ops)
		})},
		{"ignores-the-context", "plan/cancelled", altered{
			write: func(ctx context.Context, b backend.Backend, plan backend.WritePlan) (backend.WriteResult, error) {
				return b.Write(context.WithoutCancel(ctx), plan)
			},
		}},
		{"refuses-no-wait", "plan/no-wait", altered{read: func(ctx context.Context, b backend.Backend, plan backend.ReadPlan) backend.ReadResult {
			if plan.NoWait {
				return backend.ReadResult{Err: backend.ErrUnsupported}
			}
			return readOne(ctx, b, plan)
		}}},
		{"runs-undeclared-kinds", "plan/undeclared", altered{info: withoutKinds(backend.HMax)}},
		{"declares-nothing", "plan/info", altered{info: func(info *backend.Info) { info.Kinds = nil }}},
	}
}

func withoutKinds(kinds ...backend.Kind) func(*backend.Info) {
	return func(info *backend.Info) {
		info.Kinds = slices.DeleteFunc(info.Kinds, func(k backend.Kind) bool { return slices.Contains(kinds, k) })
	}
}

func uses(ops []backend.Op, kinds ...backend.Kind) bool {
	return slices.ContainsFunc(ops, func(op backend.Op) bool { return slices.Contains(kinds, op.Kind) })
}

// garbling adds a value to each reply to one Kind, and is otherwise correct.
func garbling(kind backend.Kind) altered {
	garble := func(ops []backend.Op, replies []backend.Reply) {
		for i := range replies {
			if ops[i].Kind == kind {
				replies[i] = append(replies[i], backend.Text("7"))
			}
		}
	}
	driver := afterWrite(func(plan backend.WritePlan, r *backend.WriteResult, _ *error) { garble(plan.Ops, r.Replies) })
	driver.read = func(ctx context.Context, b backend.Backend, plan backend.ReadPlan) backend.ReadResult {
		result := readOne(ctx, b, plan)
		garble(plan.Ops, result.Replies)
		return result
	}
	return driver
}

// predating is a correct driver from before the kinds existed.
func predating(kinds ...backend.Kind) altered {
	return altered{
		info: withoutKinds(kinds...),
		read: func(ctx context.Context, b backend.Backend, plan backend.ReadPlan) backend.ReadResult {
			if uses(plan.Ops, kinds...) {
				return backend.ReadResult{Err: backend.ErrUnsupported}
			}
			return readOne(ctx, b, plan)
		},
		write: func(ctx context.Context, b backend.Backend, plan backend.WritePlan) (backend.WriteResult, error) {
			if uses(plan.Guards, kinds...) || uses(plan.Ops, kinds...) {
				return backend.WriteResult{}, backend.NotApplied(backend.ErrUnsupported)
			}
			return b.Write(ctx, plan)
		},
	}
}

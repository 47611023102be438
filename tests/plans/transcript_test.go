package plans_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"iter"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
)

var update = flag.Bool("update", false, "rewrite the files in testdata")

// transcript is a backend that writes down each plan that it passes on to a memory store, and what became of it.
type transcript struct {
	t       *testing.T
	store   *memory.Backend
	sharded bool

	text      strings.Builder
	recording bool
	// faults has one entry for each coming write. nil lets the write through.
	faults []fault
}

// fault takes the place of a write. It may call write.
type fault func(plan backend.WritePlan, write func() (backend.WriteResult, error)) (backend.WriteResult, error)

var errNetwork = errors.New("the connection broke")

func loseReply(_ backend.WritePlan, write func() (backend.WriteResult, error)) (backend.WriteResult, error) {
	_, _ = write()
	return backend.WriteResult{}, errNetwork
}

func loseRequest(backend.WritePlan, func() (backend.WriteResult, error)) (backend.WriteResult, error) {
	return backend.WriteResult{}, errNetwork
}

func outOfMemory(backend.WritePlan, func() (backend.WriteResult, error)) (backend.WriteResult, error) {
	return backend.WriteResult{}, backend.NotApplied(errors.New("out of memory"))
}

// atDeadline refuses a write as the server does in the millisecond of the object's deadline.
func atDeadline(plan backend.WritePlan, _ func() (backend.WriteResult, error)) (backend.WriteResult, error) {
	index := slices.IndexFunc(plan.Guards, func(op backend.Op) bool { return op.Kind == backend.Outlives })
	return backend.WriteResult{Failed: &backend.FailedGuard{Index: index}}, nil
}

// after lets a rival act, off the record, just before a write meets the given fault, which may be nil.
func (tr *transcript) after(rival func(), then fault) fault {
	return func(plan backend.WritePlan, write func() (backend.WriteResult, error)) (backend.WriteResult, error) {
		tr.recording = false
		rival()
		tr.recording = true
		if then != nil {
			return then(plan, write)
		}
		return write()
	}
}

// record starts a transcript, and compares it with its golden file when the test ends.
func record(t *testing.T, name string) *transcript {
	tr := &transcript{t: t, store: memory.New()}
	t.Cleanup(func() {
		golden, got := "testdata/"+name+".txt", stable(tr.text.String())
		if *update {
			require.NoError(t, os.WriteFile(golden, []byte(got), 0o644))
		}
		want, err := os.ReadFile(golden)
		require.NoError(t, err)
		require.Equal(t, string(want), got, "after a change that is meant, run with -update")
	})
	return tr
}

// step records one call, whose writes meet the faults in turn. What happens outside a step is not recorded.
func (tr *transcript) step(name string, call func() error, faults ...fault) {
	tr.recording, tr.faults = true, faults
	tr.printf("== %s", name)
	tr.printf("result: %v\n", call())
	require.Empty(tr.t, tr.faults, "%s: fewer writes than faults", name)
	tr.recording = false
}

func (tr *transcript) printf(format string, args ...any) {
	if tr.recording {
		fmt.Fprintf(&tr.text, format+"\n", args...)
	}
}

// printPlan indents a plan. Of a long plan or line it keeps the two ends.
func (tr *transcript) printPlan(heading string, plan backend.WritePlan) {
	tr.printf("%s", heading)
	lines := slices.Collect(strings.Lines(plan.String()))
	if len(lines) > 40 {
		lines = slices.Concat(lines[:6], []string{fmt.Sprintf("(%d more)", len(lines)-12)}, lines[len(lines)-6:])
	}
	for _, line := range lines {
		if len(line) > 2000 {
			line = fmt.Sprintf("%s (%d bytes)", line[:80], len(line))
		}
		tr.printf("    %s", strings.TrimSpace(line))
	}
}

func (tr *transcript) observe(ctx context.Context, e automap.Event) {
	// Once its context has ended, a call may or may not try one more round trip.
	if ctx.Err() != nil {
		return
	}
	tr.printf("%s: round trips %d, retries %d, cache hits %d, misses %d", e.Op, e.RoundTrips, e.Retries, e.CacheHits, e.CacheMisses)
}

func (tr *transcript) Info() backend.Info {
	info := tr.store.Info()
	info.Sharded = tr.sharded
	return info
}

func (tr *transcript) Read(ctx context.Context, plans ...backend.ReadPlan) ([]backend.ReadResult, error) {
	results, err := tr.store.Read(ctx, plans...)
	if err != nil {
		return nil, err
	}
	for i, plan := range plans {
		heading := "read"
		if i > 0 {
			heading = "and read"
		}
		if plan.AllowStale {
			heading += ", stale allowed"
		}
		if i < 8 {
			tr.printPlan(heading, backend.WritePlan{Ops: plan.Ops})
		}
		for k, reply := range results[i].Replies {
			sortHash(plan.Ops[k].Kind, reply)
		}
	}
	if len(plans) > 8 {
		tr.printf("and %d more reads", len(plans)-8)
	}
	return results, nil
}

// sortHash puts the fields of a hash in order, since the order of later ops can follow theirs.
func sortHash(kind backend.Kind, reply backend.Reply) {
	if kind == backend.HScan {
		reply = reply[1:]
	} else if kind != backend.HGetAll {
		return
	}
	pairs := slices.SortedFunc(slices.Chunk(reply, 2), func(a, b backend.Reply) int { return strings.Compare(a[0].Text, b[0].Text) })
	copy(reply, slices.Concat(pairs...))
}

func (tr *transcript) Write(ctx context.Context, plan backend.WritePlan) (result backend.WriteResult, err error) {
	write := func() (backend.WriteResult, error) { return tr.store.Write(ctx, plan) }
	var next fault
	if tr.recording && len(tr.faults) > 0 {
		next, tr.faults = tr.faults[0], tr.faults[1:]
	}
	if next != nil {
		result, err = next(plan, write)
	} else {
		result, err = write()
	}
	tr.printPlan("write", plan)
	if result.Failed != nil {
		tr.printf("    -> guard %d failed", result.Failed.Index)
	} else if err != nil {
		tr.printf("    -> %v", err)
	}
	return result, err
}

func (tr *transcript) Scan(ctx context.Context, req backend.ScanRequest) iter.Seq2[string, error] {
	tr.printf("scan %q", req.Prefix)
	return tr.store.Scan(ctx, req)
}

var (
	token = regexp.MustCompile(`(x00)?[A-Z2-7]{16}`)
	// age is a time in the index of WithLimit.
	age = regexp.MustCompile(`100000000[0-9a-f]{16}`)
)

// stable numbers the random tokens and the times in a text, in the order in which they first appear in each step.
func stable(text string) string {
	var out strings.Builder
	for _, step := range strings.SplitAfter(text, "\n== ") {
		for name, pattern := range map[string]*regexp.Regexp{"token": token, "age": age} {
			var seen []string
			step = pattern.ReplaceAllStringFunc(step, func(match string) string {
				value := strings.TrimPrefix(match, "x00")
				if !slices.Contains(seen, value) {
					seen = append(seen, value)
				}
				return fmt.Sprintf("%s<%s%d>", strings.TrimSuffix(match, value), name, slices.Index(seen, value)+1)
			})
		}
		out.WriteString(step)
	}
	return out.String()
}

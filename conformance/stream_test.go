package conformance_test

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/conformance"
)

func streamFaults() []fault {
	becomes := func(kind backend.Kind) func(backend.Op) []backend.Op {
		return func(op backend.Op) []backend.Op { return []backend.Op{{Kind: kind, Key: op.Key, Args: op.Args}} }
	}
	followedBy := func(kind backend.Kind) func(backend.Op) []backend.Op {
		return func(op backend.Op) []backend.Op { return []backend.Op{op, {Kind: kind, Key: op.Key}} }
	}
	return []fault{
		// The first three leave no stream in the Dump, which must not pass for a Dump that knows none.
		{"stores-no-stream", "kind/xlen", replacing(backend.XPut, func(op backend.Op) []backend.Op {
			return []backend.Op{{Kind: backend.Persist, Key: op.Key}}
		})},
		{"stores-a-list", "kind/xlen", replacing(backend.XPut, becomes(backend.RPush))},
		{"stores-elsewhere", "kind/xlen", replacing(backend.XPut, func(op backend.Op) []backend.Op {
			op.Key += ":entries"
			return []backend.Op{op}
		})},
		{"chooses-its-own-ids", "kind/xput", replacing(backend.XPut, becomes(backend.XAdd))},
		{"removes-an-empty-stream", "stream/emptied", replacing(backend.XTrim, followedBy(backend.Unlink))},
		{"append-drops-deadline", "stream/deadline-kept", replacing(backend.XAdd, followedBy(backend.Persist))},
		{"append-does-not-inherit", "stream/inherited", replacing(backend.XAdd, followedBy(backend.Persist))},
		{"appends-backwards", "stream/clock", replacing(backend.XAdd, func(op backend.Op) []backend.Op {
			slices.Reverse(op.Args)
			return []backend.Op{op}
		})},
		{"cuts-long-appends", "size/stream", replacing(backend.XAdd, func(op backend.Op) []backend.Op {
			op.Args = op.Args[:min(len(op.Args), 8000)]
			return []backend.Op{op}
		})},
		{"ids-in-float64", "stream/extreme-ids", eachValue(func(v *backend.Value) {
			if first, second, isID := strings.Cut(v.Text, "-"); isID {
				f, _ := strconv.ParseFloat(first, 64)
				v.Text = strconv.FormatFloat(f, 'f', 0, 64) + "-" + second
			}
		})},
		{"marks-the-first-dropped", "kind/xcap", replacing(backend.XCap, func(op backend.Op) []backend.Op {
			return []backend.Op{op, {Kind: backend.HSet, Key: op.Key, Args: []string{op.Args[2], "9-0"}}}
		})},
		{"caps-before-the-type-check", "cap/wrong-type", altered{write: capFirst}},
	}
}

// capFirst trims the stream of a lone XCap, and only then looks at its hash.
func capFirst(ctx context.Context, b backend.Backend, plan backend.WritePlan) (backend.WriteResult, error) {
	if len(plan.Ops) == 1 && plan.Ops[0].Kind == backend.XCap {
		op := plan.Ops[0]
		trim := backend.Op{Kind: backend.XTrim, Key: strings.TrimSuffix(op.Key, op.Args[0]) + op.Args[1], Args: []string{"10-0"}}
		if _, err := b.Write(ctx, backend.WritePlan{Ops: []backend.Op{trim}}); err != nil {
			return backend.WriteResult{}, err
		}
	}
	return b.Write(ctx, plan)
}

func TestADumpThatKnowsNoStreamsSkipsOnlyTheirCases(t *testing.T) {
	needsNoServer(t)
	t.Parallel()
	for name, blind := range map[string]func(backend.Dump){
		"no-key": func(dump backend.Dump) {
			maps.DeleteFunc(dump, func(_ string, e backend.Entry) bool { return e.Type == backend.TypeStream })
		},
		"no-content": func(dump backend.Dump) {
			for key, e := range dump {
				e.Stream, e.LastID = nil, ""
				dump[key] = e
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			skipped := skippedCases(t, blind)
			assert.Subset(t, skipped, []string{"kind/xadd", "kind/xcap", "stream/emptied", "size/stream"})
			for _, c := range skipped {
				assert.Regexp(t, `^(kind/x|stream/|cap/|size/stream)`, c)
			}
		})
	}
	t.Run("whole", func(t *testing.T) { assert.NotContains(t, skippedCases(t, func(backend.Dump) {}), "kind/xadd") })
}

// skippedCases runs the suite on the memory backend, with a Dump that edit has changed.
func skippedCases(t *testing.T, edit func(backend.Dump)) (skipped []string) {
	conformance.Run(t, conformance.Config{
		New: func(c *testing.T) backend.Backend {
			c.Cleanup(func() {
				if name := strings.TrimPrefix(c.Name(), t.Name()+"/"); c.Skipped() && !strings.HasPrefix(name, "inspect/") {
					skipped = append(skipped, name)
				}
			})
			return memory.New()
		},
		Dump: func(_ *testing.T, b backend.Backend) backend.Dump {
			dump := b.(*memory.Backend).Dump()
			edit(dump)
			return dump
		},
		Advance: func(_ *testing.T, b backend.Backend, d time.Duration) { b.(*memory.Backend).Advance(d) },
	})
	return skipped
}

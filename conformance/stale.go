package conformance

import (
	"reflect"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
)

// patience is how long a cache may take to hear of a change.
const patience = 5 * time.Second

func staleCases() []testCase {
	return []testCase{
		{"stale/change", "AllowStale answers with a state that was true, and catches up with a write and a delete.", checkStaleChanges},
		{"stale/expiry", "AllowStale catches up with an expiry.", checkStaleExpiry},
		{"stale/error", "AllowStale catches up with a key whose type was put right.", checkStaleError},
		{"stale/kinds", "AllowStale does not change the meaning of any read or guard.", checkStaleKinds},
		{"stale/snapshot", "AllowStale does not mix two states in one answer.", func(s *store) { raceStamps(s, true) }},
		{"stale/not-allowed", "Without AllowStale, a read sees every write that has returned.", checkFreshReads},
	}
}

// typeError stands for a plan that failed with a *backend.TypeError.
const typeError = "(type error)"

// converge reads with AllowStale until the answer is the current one. states lists the answers that the plan has had,
// oldest first: a cache may give any of them meanwhile, and nothing else.
func converge(s *store, ops []backend.Op, states ...[]words) {
	s.t.Helper()
	s.need(ops...)
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		got := []words{{typeError}}
		if result := s.sendRead(backend.ReadPlan{Ops: ops, AllowStale: true})[0]; result.Err == nil {
			got = s.canonical(ops, result.Replies)
		} else {
			require.ErrorAs(s.t, result.Err, new(*backend.TypeError))
		}
		require.Contains(s.t, states, got, "this was never the answer to %s", ops)
		if reflect.DeepEqual(got, states[len(states)-1]) {
			return
		}
		require.True(s.t, time.Now().Before(deadline), "after %s, %s still gives %q", patience, ops, got)
	}
}

// watch is a plan that a driver might cache, and its answer when the keys hold value.
type watch struct {
	ops    []backend.Op
	answer func(value string) []words
}

func watches() []watch {
	get, field := op(backend.Get, textKey), op(backend.HMGet, hashKey, "f")
	return []watch{
		{[]backend.Op{get}, func(v string) []words { return []words{{v}} }},
		{[]backend.Op{field}, func(v string) []words { return []words{{v}} }},
		{[]backend.Op{get, field}, func(v string) []words { return []words{{v}, {v}} }},
		{
			[]backend.Op{op(backend.HasType, textKey, "string"), field},
			func(v string) []words { return []words{flag(v != absent), {v}} },
		},
	}
}

// catchUp waits for every watch to reach the last value of history.
func catchUp(s *store, history ...string) {
	s.t.Helper()
	for _, w := range watches() {
		var states [][]words
		for _, value := range history {
			states = append(states, w.answer(value))
		}
		// The first read may fill a cache, and the second be answered from it.
		converge(s, w.ops, states...)
		converge(s, w.ops, states...)
	}
}

func watched(value string) []backend.Op {
	if value == absent {
		return []backend.Op{op(backend.Unlink, textKey), op(backend.Unlink, hashKey)}
	}
	return []backend.Op{op(backend.Set, textKey, value), op(backend.HSet, hashKey, "f", value)}
}

func checkStaleChanges(s *store) {
	history := []string{absent, "one", "two", absent, "three"}
	for i, value := range history {
		s.write(watched(value)...)
		catchUp(s, history[:i+1]...)
	}
}

func checkStaleExpiry(s *store) {
	// The keys may expire before they are read, on a slow machine: the case then shows less, but does not fail.
	life := 6 * moment
	soon := decimal(life.Milliseconds())
	s.write(append(watched("one"), op(backend.ExpireIn, textKey, soon), op(backend.ExpireIn, hashKey, soon))...)
	for _, w := range watches() {
		s.need(w.ops...)
		require.NoError(s.t, s.sendRead(backend.ReadPlan{Ops: w.ops, AllowStale: true})[0].Err)
	}
	s.pass(life)
	catchUp(s, "one", absent)
}

func checkStaleError(s *store) {
	field := []backend.Op{op(backend.HMGet, hashKey, "f")}
	empty, wrong, right := []words{{absent}}, []words{{typeError}}, []words{{"v"}}
	s.load(backend.Dump{hashKey: text("v")})
	converge(s, field, empty, wrong)
	s.load(backend.Dump{hashKey: hash(fields{"f": "v"})})
	converge(s, field, empty, wrong, right)
}

func checkStaleKinds(s *store) {
	s.load(fixture())
	ops := []backend.Op{
		// A cache that joins the arguments of an op would take these for each other.
		op(backend.HMGet, hashKey, "a", "b"), op(backend.HMGet, hashKey, "ab"), op(backend.HMGet, hashKey, "a", "", "b"),
	}
	for _, r := range readRules() {
		ops = append(ops, r.ops()...)
	}
	for _, r := range guardRules() {
		ops = append(ops, r.ops()...)
	}
	for plan := range slices.Chunk(s.declared(ops), 1) {
		fresh := s.read(plan...)
		// Nothing has read the store before it was filled, so no cache can know an earlier state.
		converge(s, plan, fresh)
		converge(s, plan, fresh)
	}
}

func checkFreshReads(s *store) {
	for i := range 20 {
		s.write(watched(decimal(i))...)
		for _, w := range watches() {
			assert.Equal(s.t, w.answer(decimal(i)), s.read(w.ops...))
			s.sendRead(backend.ReadPlan{Ops: w.ops, AllowStale: true})
		}
	}
}

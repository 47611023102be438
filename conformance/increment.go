package conformance

import (
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
)

func incrementCases() []testCase {
	return []testCase{
		{"kind/incrguarded", "IncrGuarded gives the exact sum over the whole of int64, beside other writes.", checkGuardedSums},
		{"increment/several", "One plan may have several IncrGuarded, and each sees those before it.", checkSeveralIncrements},
		{"increment/unguarded", "An IncrGuarded that its guard does not keep from failing is ErrInvalidPlan.", checkUnguardedIncrement},
		{"increment/refused", "If the guard of an IncrGuarded fails or meets no number, nothing is written.", checkRefusedIncrement},
		{"increment/deadline", "IncrGuarded keeps its key's deadline, and gives a new key the inherited one.", checkIncrementDeadline},
		{"increment/enlist", "Enlist lists a key that IncrGuarded has made.", checkEnlistAfterIncrement},
	}
}

// holding returns a plan with the guard that numberKey holds exactly n.
func holding(n string, ops ...backend.Op) backend.WritePlan {
	return backend.WritePlan{Guards: []backend.Op{op(backend.Between, numberKey, n, n)}, Ops: ops}
}

func increment(delta string) backend.Op { return op(backend.IncrGuarded, numberKey, delta) }

func checkGuardedSums(s *store) {
	for _, e := range exactSums() {
		s.replace(backend.Dump{numberKey: text(e.from)})
		assert.Equal(s.t, []words{{}, {e.sum}, {}}, s.apply(holding(e.from, mark(), increment(e.add), op(backend.Set, textKey, "v"))))
		s.expect(marked(backend.Dump{numberKey: text(e.sum), textKey: text("v")}))
	}
}

func checkSeveralIncrements(s *store) {
	plan := holding("0", increment(maxInt), op(backend.IncrGuarded, textKey, "-3"), increment("-1"), increment(minInt))
	plan.Guards = append(plan.Guards, op(backend.Between, textKey, "0", maxInt))
	assert.Equal(s.t, []words{{maxInt}, {"-3"}, {"9223372036854775806"}, {"-2"}}, s.apply(plan))
	s.expect(backend.Dump{numberKey: text("-2"), textKey: text("-3")})
}

func checkUnguardedIncrement(s *store) {
	s.need(op(backend.Between, numberKey), increment("1"))
	for _, plan := range []backend.WritePlan{
		writing(mark(), increment("1")),
		holding("0", op(backend.IncrGuarded, textKey, "1")),
		holding("0", increment(maxInt), increment("1")),
		holding("0", op(backend.Set, numberKey, "ten"), increment("1")),
		{Guards: []backend.Op{op(backend.Between, numberKey, minInt, "0")}, Ops: []backend.Op{increment("-1")}},
	} {
		assert.ErrorIs(s.t, s.refuse(plan), backend.ErrInvalidPlan, "%s", plan)
	}
}

func checkRefusedIncrement(s *store) {
	plan := holding("0", mark(), increment("1"))
	s.load(backend.Dump{numberKey: text(maxInt)})
	assert.Equal(s.t, &backend.FailedGuard{Saw: backend.Reply{backend.Text(maxInt)}}, s.try(plan).Failed)
	s.expect(backend.Dump{numberKey: text(maxInt)})
	s.load(backend.Dump{numberKey: text("00")})
	assert.ErrorIs(s.t, s.refuse(plan), backend.ErrBadNumber)
	s.load(backend.Dump{numberKey: list("0")})
	s.expectTypeError(s.refuse(plan), increment("1"))
}

func checkIncrementDeadline(s *store) {
	inherit := op(backend.Inherit, mortalKey)
	stored := s.seed(inherit)
	s.apply(holding("0", inherit, increment("1")))
	s.apply(holding("1", increment("1")))
	s.expect(changed(stored, backend.Dump{numberKey: until(far, text("2"))}))
}

func checkEnlistAfterIncrement(s *store) {
	s.load(backend.Dump{manifestKey: listing()})
	require.Equal(s.t, []words{{"0"}, {}}, s.apply(holding("0", increment("0"), naming(backend.Enlist, numberKey))))
	s.expect(backend.Dump{manifestKey: listing(numberKey), numberKey: text("0")})
}

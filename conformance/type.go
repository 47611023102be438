package conformance

import (
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
)

func typeCases() []testCase {
	return []testCase{
		{"type/read", "A read or guard on a key of another type fails its plan with a *TypeError.", checkTypeOfReads},
		{"type/guard", "A guard on a key of another type is a *TypeError, and nothing is written.", checkTypeOfGuards},
		{"type/write", "A write to a key of another type is a *TypeError, and no op before it is applied.", checkTypeOfWrites},
		{"type/unlinked-later", "An Unlink does not excuse a wrong type before it.", checkTypeBeforeUnlink},
		{"type/after-guard", "A guard that fails is reported ahead of a wrong type later in the plan.", checkTypeAfterGuard},
	}
}

// eachMistyped calls check with each op that needs a type, on each of the entries that has another.
func (s *store) eachMistyped(entries []backend.Entry, ops []backend.Op, check func(backend.Op)) {
	ops = s.declared(ops)
	for _, entry := range entries {
		s.load(backend.Dump{missingKey: entry})
		for _, o := range ops {
			if expected := o.Kind.KeyType(); expected != "" && expected != entry.Type {
				check(op(o.Kind, missingKey, o.Args...))
			}
		}
	}
}

func (s *store) expectTypeError(err error, cause backend.Op) {
	s.t.Helper()
	var got *backend.TypeError
	require.ErrorAs(s.t, err, &got, "%s", cause)
	assert.Equal(s.t, backend.TypeError{Key: cause.Key, Want: cause.Kind.KeyType()}, *got, "%s", cause)
}

func (s *store) expectMistypedRead(o backend.Op) {
	s.expectTypeError(s.readError(op(backend.Get, markKey), o), o)
}

// expectMistypedWrite also sends the op alone, since a driver may leave the check of a plan's first write to its server.
func (s *store) expectMistypedWrite(o backend.Op) {
	s.expectTypeError(s.refuse(afterMark(o)), o)
	s.expectTypeError(s.refuse(writing(o)), o)
}

func checkTypeOfReads(s *store) {
	s.eachMistyped(oneOfEachType(), slices.Concat(readSamples(), samples(guardRules())), s.expectMistypedRead)
}

func checkTypeOfGuards(s *store) {
	s.eachMistyped(oneOfEachType(), samples(guardRules()), func(o backend.Op) { s.expectTypeError(s.refuse(guarded(o)), o) })
}

func checkTypeOfWrites(s *store) {
	s.eachMistyped(oneOfEachType(), writeSamples(), s.expectMistypedWrite)
}

func checkTypeBeforeUnlink(s *store) {
	wrong := op(backend.Set, hashKey, "text")
	s.seed(wrong)
	s.expectTypeError(s.refuse(writing(mark(), wrong, op(backend.Unlink, hashKey))), wrong)
}

func checkTypeAfterGuard(s *store) {
	plan := backend.WritePlan{
		Guards: []backend.Op{op(backend.HasType, textKey, "hash"), op(backend.HAbsent, textKey, "a")},
		Ops:    []backend.Op{op(backend.HSet, textKey, "a", "1")},
	}
	stored := s.seed(plan.Ops...)
	assert.Equal(s.t, &backend.FailedGuard{Saw: backend.Reply{backend.Text("string")}}, s.try(plan).Failed)
	s.expect(stored)
}

package conformance

import (
	"context"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
)

func planCases() []testCase {
	return []testCase{
		{"plan/info", "Info always gives the same answer, and declares at least Get, Set and Unlink.", checkInfo},
		{"plan/undeclared", "A Kind that Info does not declare is ErrUnsupported, and nothing is written.", checkUndeclared},
		{"plan/invalid", "A plan that fails Validate is ErrInvalidPlan, and nothing is written.", checkInvalid},
		{"plan/empty", "A call without plans and a plan without ops succeed.", checkEmpty},
		{"plan/batch", "Read answers each plan in order, and a plan that fails does so alone.", checkBatch},
		{"plan/no-wait", "While nothing is in its way, a plan with NoWait is answered like any other.", checkNoWait},
		{"plan/cancelled", "A context that has ended fails the call, and nothing is written.", checkCancelled},
		{"plan/owned", "The caller owns its plans and its replies: changing them does not change the store.", checkOwnership},
	}
}

func checkInfo(s *store) {
	require.Subset(s.t, s.info.Kinds, []backend.Kind{backend.Get, backend.Set, backend.Unlink})
	s.write(mark())
	assert.Equal(s.t, s.info, s.backend.Info())
}

func checkUndeclared(s *store) {
	undeclared := func(ops []backend.Op) []backend.Op {
		ops = append(ops, op("no-such-kind", textKey), op("", textKey), op("GET", textKey), op("strlen", textKey))
		return slices.DeleteFunc(ops, func(o backend.Op) bool { return s.declares(o.Kind) })
	}
	for _, o := range undeclared(slices.Concat(readSamples(), samples(guardRules()))) {
		assert.ErrorIs(s.t, s.readError(op(backend.Get, textKey), o), backend.ErrUnsupported, "%s", o)
	}
	for _, o := range undeclared(samples(guardRules())) {
		assert.ErrorIs(s.t, s.refuse(guarded(o)), backend.ErrUnsupported, "%s", o)
	}
	for _, o := range undeclared(writeSamples()) {
		assert.ErrorIs(s.t, s.refuse(afterMark(o)), backend.ErrUnsupported, "%s", o)
	}
	if !s.declares(backend.IncrGuarded) {
		assert.ErrorIs(s.t, s.refuse(holding("0", mark(), increment("1"))), backend.ErrUnsupported, "%s", increment("1"))
	}
}

func checkInvalid(s *store) {
	for _, o := range s.declared([]backend.Op{
		mark(),
		op(backend.Get, textKey, "extra"),
		op(backend.HMGet, hashKey),
		op(backend.LRange, listKey, "0", "end"),
		op(backend.ZRangeByLex, wordsKey, "a", "+", "0", "-1"),
		op(backend.XRange, missingKey, "-", "+", "1"),
	}) {
		assert.ErrorIs(s.t, s.readError(o), backend.ErrInvalidPlan, "%s", o)
	}
	for _, o := range s.declared([]backend.Op{mark(), op(backend.Get, textKey), op(backend.HEquals, hashKey, "a")}) {
		assert.ErrorIs(s.t, s.refuse(guarded(o)), backend.ErrInvalidPlan, "as a guard: %s", o)
	}
	for _, o := range s.declared([]backend.Op{
		op(backend.Get, textKey),
		op(backend.Equals, textKey, ""),
		op(backend.Set, textKey),
		op(backend.HSet, hashKey, "a", "1", "b"),
		op(backend.HSet, markKey, "a", "1"),
		op(backend.IncrBy, numberKey, "1"),
		op(backend.ZAdd, scoresKey, "nan", "a"),
		op(backend.ExpireIn, markKey, "0"),
		op(backend.XPut, missingKey, leastID, "v"),
		op(backend.XTrim, missingKey, "5"),
		capping(hashKey, missingKey, 0),
	}) {
		assert.ErrorIs(s.t, s.refuse(writing(mark(), o)), backend.ErrInvalidPlan, "after a write: %s", o)
	}
	s.expect(backend.Dump{})
}

func checkEmpty(s *store) {
	assert.Empty(s.t, s.sendRead())
	assert.Empty(s.t, s.read())
	assert.Empty(s.t, s.write())
	s.expect(backend.Dump{})
}

func checkBatch(s *store) { expectBatch(s, false) }

func checkNoWait(s *store) { expectBatch(s, true) }

func expectBatch(s *store, noWait bool) {
	get, length := op(backend.Get, textKey), op(backend.HLen, hashKey)
	s.need(length)
	s.seed(get, length)
	plans := []backend.ReadPlan{
		reading(get, length),
		reading(get, op(backend.Get, hashKey), get),
		reading(),
		reading(op(backend.Get, textKey, "extra")),
		reading(length),
		reading(op(backend.Get, "{elsewhere}")),
	}
	for i := range plans {
		plans[i].NoWait = noWait
	}
	results := s.sendRead(plans...)
	for i, expected := range map[int][]words{0: {{"hello world"}, {"4"}}, 2: {}, 4: {{"4"}}, 5: {{absent}}} {
		require.NoError(s.t, results[i].Err, "plan %d", i)
		assert.Equal(s.t, expected, s.canonical(plans[i].Ops, results[i].Replies), "plan %d", i)
	}
	s.expectTypeError(results[1].Err, op(backend.Get, hashKey))
	assert.Empty(s.t, results[1].Replies, "a plan that fails has no replies")
	assert.ErrorIs(s.t, results[3].Err, backend.ErrInvalidPlan)
}

func checkCancelled(s *store) {
	ctx, cancel := context.WithCancel(s.t.Context())
	cancel()
	_, err := s.sendWrite(ctx, writing(mark()))
	assert.ErrorIs(s.t, err, context.Canceled, "Write")
	_, err = s.backend.Read(ctx, reading(op(backend.Get, markKey)))
	assert.ErrorIs(s.t, err, context.Canceled, "Read")

	var errs []error
	for _, err := range s.backend.Scan(ctx, backend.ScanRequest{}) {
		errs = append(errs, err)
	}
	require.Len(s.t, errs, 1, "Scan yields its error and stops")
	assert.ErrorIs(s.t, errs[0], context.Canceled, "Scan")

	assert.Equal(s.t, []words{{absent}}, s.read(op(backend.Get, markKey)), "the driver still works")
	s.expect(backend.Dump{})
}

func checkOwnership(s *store) {
	push, all := op(backend.RPush, listKey, "a", "b"), op(backend.LRange, listKey, "0", "-1")
	s.need(push, all)
	_, err := s.backend.Write(s.t.Context(), writing(push))
	require.NoError(s.t, err)
	push.Args[0] = "changed"
	for range 2 {
		result := s.sendRead(reading(all))[0]
		require.Equal(s.t, []words{{"a", "b"}}, s.canonical([]backend.Op{all}, result.Replies))
		result.Replies[0][0] = backend.Text("changed")
	}
}

package conformance

import (
	"math"
	"strconv"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
)

const (
	minInt = "-9223372036854775808"
	maxInt = "9223372036854775807"
)

func numberCases() []testCase {
	return []testCase{
		{"number/sum", "IncrBy is exact over the whole of int64.", checkExactSums},
		{"number/compare", "Between and HMax tell apart integers that a float64 cannot.", checkExactComparisons},
		{"number/overflow", "A sum beyond int64 is ErrBadNumber, and nothing is written.", checkOverflow},
		{"number/malformed", "A string that is no int64 is ErrBadNumber, and HMax replaces it.", checkMalformedNumbers},
		{"number/score", "A score comes back as the exact float64.", checkExactScores},
		{"number/score-spelling", "A score that Validate accepts means what ParseFloat reads.", checkScoreSpellings},
		{"number/nan", "A score that would become NaN is ErrBadNumber, and nothing is written.", checkNaN},
	}
}

type sumExample struct{ from, add, sum string }

func exactSums() []sumExample {
	return []sumExample{
		{"9007199254740992", "1", "9007199254740993"},
		{"9223372036854775806", "1", maxInt},
		{"0", minInt, minInt},
		{maxInt, minInt, "-1"},
		{"1", "99999999999999", "100000000000000"},
	}
}

func checkExactSums(s *store) {
	for _, e := range exactSums() {
		s.load(backend.Dump{numberKey: text(e.from)})
		assert.Equal(s.t, []words{{e.sum}}, s.write(op(backend.IncrBy, numberKey, e.add)))
		s.expect(backend.Dump{numberKey: text(e.sum)})
	}
}

func checkExactComparisons(s *store) {
	for _, e := range []struct{ less, more string }{
		{"9007199254740992", "9007199254740993"},
		{"9223372036854775806", maxInt},
		{minInt, "-9223372036854775807"},
		{"-10", "-9"},
		{"-1", "0"},
		{"999999999", "1000000000"},
	} {
		s.replace(backend.Dump{numberKey: text(e.less), textKey: text(e.more)})
		s.expectGuard(op(backend.Between, numberKey, e.less, e.less), holds())
		s.expectGuard(op(backend.Between, numberKey, e.more, maxInt), fails(e.less))
		s.expectGuard(op(backend.Between, textKey, minInt, e.less), fails(e.more))

		s.replace(backend.Dump{hashKey: hash(fields{"raised": e.less, "kept": e.more})})
		s.write(op(backend.HMax, hashKey, "raised", e.more), op(backend.HMax, hashKey, "kept", e.less))
		s.expect(backend.Dump{hashKey: hash(fields{"raised": e.more, "kept": e.more})})
	}
}

// refuseNumber checks that an increment fails, and that its key does not get the deadline of an Inherit before it.
func refuseNumber(s *store, increment backend.Op) {
	s.t.Helper()
	plan := writing(op(backend.Inherit, mortalKey), increment)
	s.need(plan.Ops...)
	s.load(backend.Dump{mortalKey: fixture()[mortalKey]})
	assert.ErrorIs(s.t, s.refuse(plan), backend.ErrBadNumber, "%s", increment)
}

func checkOverflow(s *store) {
	for from, add := range map[string]string{maxInt: "1", minInt: "-1", "1": maxInt, "-1": minInt} {
		s.load(backend.Dump{numberKey: text(from)})
		refuseNumber(s, op(backend.IncrBy, numberKey, add))
	}
}

func checkMalformedNumbers(s *store) {
	between := op(backend.Between, numberKey, minInt, maxInt)
	s.need(between)
	for _, bad := range []string{"", "ten", "1.0", "1e3", "0x10", " 1", "1\n", "+1", "01", "-0", "-", "9223372036854775808"} {
		s.load(backend.Dump{numberKey: text(bad), hashKey: hash(fields{"n": bad})})
		assert.ErrorIs(s.t, s.readError(between), backend.ErrBadNumber, "%q", bad)
		assert.ErrorIs(s.t, s.refuse(guarded(between)), backend.ErrBadNumber, "%q", bad)
		refuseNumber(s, op(backend.IncrBy, numberKey, "1"))
		s.write(op(backend.HMax, hashKey, "n", "-5"))
		assert.Equal(s.t, hash(fields{"n": "-5"}), s.dump()[hashKey], "%q", bad)
	}
}

// expectScore stores a score, and reads it back in each way.
func expectScore(s *store, spelling string) {
	s.t.Helper()
	score, err := strconv.ParseFloat(spelling, 64)
	require.NoError(s.t, err)
	s.write(op(backend.Unlink, scoresKey), op(backend.ZAdd, scoresKey, spelling, "m"))
	s.expect(backend.Dump{scoresKey: zset(scores{"m": score})}, spelling)
	exact := formatScore(score)
	assert.Equal(s.t, []words{{exact}, {"m", exact}, {"m", exact}}, s.read(
		op(backend.ZScore, scoresKey, "m"),
		op(backend.ZRange, scoresKey, "0", "-1"),
		op(backend.ZRangeByScore, scoresKey, spelling, spelling, "0", "-1"),
	), spelling)
	assert.Equal(s.t, []words{{exact}}, s.write(op(backend.ZIncrBy, scoresKey, "0", "m")), spelling)
}

func checkExactScores(s *store) {
	for _, score := range []float64{
		0.1, 1.0 / 3, -123456789.12345679, 1<<53 - 1, 1 << 63, 1e21, 1e-7,
		math.MaxFloat64, math.SmallestNonzeroFloat64, math.Inf(1), math.Inf(-1),
	} {
		expectScore(s, formatScore(score))
	}
}

func checkScoreSpellings(s *store) {
	for _, spelling := range []string{"+1", "007", ".5", "5.", "1E3", "inf", "-Infinity", "0x1p-2", "1e-999"} {
		if writing(op(backend.ZAdd, scoresKey, spelling, "m")).Validate() == nil {
			expectScore(s, spelling)
		}
	}
}

func checkNaN(s *store) {
	s.load(backend.Dump{scoresKey: zset(scores{"m": math.Inf(1)})})
	refuseNumber(s, op(backend.ZIncrBy, scoresKey, "-inf", "m"))
}

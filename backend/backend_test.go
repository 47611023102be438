package backend_test

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
)

func op(kind backend.Kind, key string, args ...string) backend.Op {
	return backend.Op{Kind: kind, Key: key, Args: args}
}

func reading(ops ...backend.Op) error  { return backend.ReadPlan{Ops: ops}.Validate() }
func guarding(ops ...backend.Op) error { return backend.WritePlan{Guards: ops}.Validate() }
func writing(ops ...backend.Op) error  { return backend.WritePlan{Ops: ops}.Validate() }

func TestValidatePlans(t *testing.T) {
	get, equals, set := op(backend.Get, "k"), op(backend.Equals, "k", "v"), op(backend.Set, "k", "v")
	push, incr, inherit := op(backend.RPush, "k", "v"), op(backend.IncrBy, "n", "1"), op(backend.Inherit, "k")
	invalid := backend.ErrInvalidPlan
	for name, c := range map[string]struct{ got, want error }{
		"empty":                    {errors.Join(reading(), writing()), nil},
		"a guard among reads":      {reading(get, equals), nil},
		"a write among reads":      {reading(get, set), invalid},
		"a read among guards":      {guarding(equals, get), invalid},
		"a guard among writes":     {writing(set, equals), invalid},
		"an unknown read":          {reading(op("GET", "k")), backend.ErrUnsupported},
		"an unknown write":         {writing(op("", "k")), backend.ErrUnsupported},
		"too few arguments":        {writing(op(backend.Set, "k")), invalid},
		"too many arguments":       {writing(op(backend.Set, "k", "v", "NX")), invalid},
		"half a pair":              {writing(op(backend.HSet, "k", "f", "v", "g")), invalid},
		"two pairs":                {writing(op(backend.HSet, "k", "f", "v", "g", "w")), nil},
		"an increment and Inherit": {writing(inherit, incr), nil},
		"an increment and a write": {writing(incr, set), invalid},
		"an increment and Publish": {writing(incr, op(backend.Publish, "n", "hint")), nil},
		"two increments":           {writing(incr, op(backend.ZIncrBy, "z", "1", "m")), invalid},
		"one key as two types":     {writing(set, push), invalid},
		"Unlink between the types": {writing(set, op(backend.Unlink, "k"), push), nil},
		"Unlink of another key":    {writing(set, op(backend.Unlink, "j"), push), invalid},
	} {
		assert.ErrorIs(t, c.got, c.want, name)
	}
}

func TestValidateGuardedIncrements(t *testing.T) {
	const least, greatest = "-9223372036854775808", "9223372036854775807"
	type ops = []backend.Op
	between := func(low, high string) backend.Op { return op(backend.Between, "n", low, high) }
	add := func(delta string) backend.Op { return op(backend.IncrGuarded, "n", delta) }
	zero, anything := between("0", "0"), between(least, greatest)
	for name, c := range map[string]struct {
		guards, ops ops
		valid       bool
	}{
		"no guard":                  {nil, ops{add("0")}, false},
		"a guard on another key":    {ops{op(backend.Between, "m", "0", "0")}, ops{add("1")}, false},
		"another kind of guard":     {ops{op(backend.Equals, "n", "0")}, ops{add("1")}, false},
		"up to the greatest":        {ops{between(least, "1")}, ops{add("9223372036854775806")}, true},
		"past the greatest":         {ops{between(least, "1")}, ops{add(greatest)}, false},
		"down to the least":         {ops{between("0", greatest)}, ops{add(least)}, true},
		"past the least":            {ops{between("-1", greatest)}, ops{add(least)}, false},
		"nothing added to anything": {ops{anything}, ops{add("0")}, true},
		"two that overflow":         {ops{zero}, ops{add(greatest), add("1")}, false},
		"two that cancel":           {ops{zero}, ops{add(greatest), add(least), add(greatest)}, true},
		"a guard that never holds":  {ops{between("1", "0")}, ops{add(greatest), add(greatest)}, true},
		"the narrow guard first":    {ops{zero, anything}, ops{add("1")}, true},
		"the narrow guard last":     {ops{anything, zero}, ops{add("1")}, true},
		"after a Set":               {ops{zero}, ops{op(backend.Set, "n", "x"), add("1")}, false},
		"after an Unlink":           {ops{zero}, ops{op(backend.Unlink, "n"), add("1")}, false},
		"before a Set":              {ops{zero}, ops{add("1"), op(backend.Set, "n", "x")}, true},
		"after Inherit and Publish": {ops{zero}, ops{op(backend.Inherit, "n"), op(backend.Publish, "n", ""), add("1")}, true},
		"beside an IncrBy":          {ops{zero}, ops{add("1"), op(backend.IncrBy, "m", "1")}, false},
	} {
		err := backend.WritePlan{Guards: c.guards, Ops: c.ops}.Validate()
		if c.valid {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorIs(t, err, backend.ErrInvalidPlan, name)
		}
	}
}

func TestValidateArguments(t *testing.T) {
	for name, c := range map[string]struct {
		validate  func(arg string) error
		good, bad []string
	}{
		"int64": {
			func(arg string) error { return writing(op(backend.IncrBy, "k", arg)) },
			[]string{"0", "-9223372036854775808", "9223372036854775807"},
			[]string{"", "+1", "01", "-0", "1.0", " 1", "9223372036854775808"},
		},
		"natural": {
			func(arg string) error { return guarding(op(backend.HLenIs, "k", arg)) },
			[]string{"0", "9007199254740991"}, []string{"-1", "9007199254740992"},
		},
		"positive": {
			func(arg string) error { return writing(op(backend.ExpireIn, "k", arg)) },
			[]string{"1"}, []string{"0", "-1"},
		},
		"a later score": {
			func(arg string) error { return writing(op(backend.ZAdd, "k", "1", "m", arg, "n")) },
			[]string{"-1.5", "1e+21", "+Inf"}, []string{"", "NaN", "1_0", "(1", "1e999"},
		},
		"score bound": {
			func(arg string) error { return reading(op(backend.ZRangeByScore, "k", arg, "+inf", "0", "-1")) },
			[]string{"1", "(1", "-inf"}, []string{"(", "((1", "[1", "nan"},
		},
		"stream id": {
			func(arg string) error { return writing(op(backend.XDel, "k", "1-1", arg)) },
			[]string{"0-0", "18446744073709551615-18446744073709551615"},
			[]string{"", "-", "+", "*", "$", "5", "5-", "5-*", "(5-0", "05-0", "+5-0", "5-0-0", "18446744073709551616-0", "0-18446744073709551616"},
		},
		"id of a new entry": {
			func(arg string) error { return writing(op(backend.XPut, "k", "1-1", "v", arg, "w")) },
			[]string{"0-1", "9223372036854775807-18446744073709551615"}, []string{"0-0", "*", "9223372036854775808-0"},
		},
		"byte bound": {
			func(arg string) error { return guarding(op(backend.ZOnly, "k", "-", arg)) },
			[]string{"-", "+", "[", "(\xff"}, []string{"", "a", "+a"},
		},
	} {
		for _, arg := range c.good {
			assert.NoError(t, c.validate(arg), "%s %q", name, arg)
		}
		for _, arg := range c.bad {
			assert.ErrorIs(t, c.validate(arg), backend.ErrInvalidPlan, "%s %q", name, arg)
		}
	}
}

func TestKeyTypeOfAKind(t *testing.T) {
	assert.Equal(t, backend.TypeHash, backend.HEquals.KeyType())
	assert.Empty(t, backend.Unlink.KeyType())
	assert.Empty(t, backend.Kind("unknown").KeyType())
}

func TestNotAppliedKeepsTheCause(t *testing.T) {
	cause := &backend.TypeError{Key: "a\nb", Want: backend.TypeHash}
	err := backend.NotApplied(cause)
	require.EqualError(t, err, `key "a\nb" does not hold a hash`)
	assert.ErrorIs(t, err, backend.ErrNotApplied)
	assert.ErrorIs(t, err, cause)
	assert.NotErrorIs(t, cause, backend.ErrNotApplied)
}

func TestPlanPrintsAsCommands(t *testing.T) {
	plan := backend.WritePlan{
		Guards: []backend.Op{op(backend.HasType, "a:{b}", "none")},
		Ops:    []backend.Op{op(backend.RPush, "k", "é", "", "two words", "it's", `"`, "\x1b[2J", "\xff")},
	}
	want := `# if HASTYPE a:{b} none
RPUSH k é "" "two words" "it's" "\"" "\x1b[2J" "\xff"
`
	assert.Equal(t, want, plan.String())
}

func FuzzOpPrintsOnlyPrintableText(f *testing.F) {
	f.Add("set", "k\r\n", "\x1b]0;title\a")
	f.Add("\x00", "\u202e", "\x9b\u0085")
	f.Fuzz(func(t *testing.T, kind, key, arg string) {
		line := op(backend.Kind(kind), key, arg).String()
		assert.True(t, utf8.ValidString(line), "%q", line)
		assert.False(t, strings.ContainsFunc(line, func(r rune) bool { return !strconv.IsPrint(r) }), "%q", line)
	})
}

package conformance

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
)

// many is well above the number of values that Lua passes in one call.
const many = 20_000

func sizeCases() []testCase {
	return []testCase{
		{"bytes/binary", "Keys, fields, members and values are arbitrary bytes.", checkBinary},
		{"bytes/empty-key", "The empty string is a key like any other.", checkEmptyKey},
		{"size/value", "A value may be large.", checkLargeValue},
		{"size/hash", "One op may have 20,000 fields.", checkLargeHash},
		{"size/list", "One op may have 20,000 entries.", checkLargeList},
		{"size/set", "One op may have 20,000 members.", checkLargeSet},
		{"size/zset", "One op may have 20,000 members with scores.", checkLargeSortedSet},
		{"size/plan", "One plan may have 10,000 guards and ops.", checkLargePlan},
	}
}

func everyByte() string {
	b := make([]byte, 256)
	for i := range b {
		b[i] = byte(i)
	}
	return string(b)
}

func checkBinary(s *store) {
	for _, b := range []string{everyByte(), "a\x00b", "\xff\xfe", "\r\n+OK\r\n", `"]] %s \ '`, " padded ", "007", "nil"} {
		key := func(name string) string { return tag + b + name }
		stored := backend.Dump{
			key("t"): text(b), key("h"): hash(fields{b: b}), key("l"): list(b), key("s"): set(b), key("z"): zset(scores{b: 1}),
		}
		s.replace(stored)
		s.expect(stored)
		assert.Equal(s.t, []words{{b}, {b}, {b, b}, {b}, {b}, {b, "1"}}, s.read(
			op(backend.Get, key("t")), op(backend.HMGet, key("h"), b), op(backend.HGetAll, key("h")),
			op(backend.LRange, key("l"), "0", "-1"), op(backend.SMembers, key("s")), op(backend.ZRange, key("z"), "0", "-1"),
		))
		assert.Equal(s.t, []words{{"1"}, {"1"}, {"0"}, {"0"}, {"1"}}, s.read(
			op(backend.Equals, key("t"), b), op(backend.Contains, key("t"), b[1:]), op(backend.Contains, key("t"), b+"x"),
			op(backend.HLacks, key("h"), b, b), op(backend.ZOnly, key("z"), "-", "+", b),
		), "%q", b)
		s.expectGuard(op(backend.HEquals, key("h"), b, b+"x"), fails(b))
		s.expectTypeError(s.refuse(writing(op(backend.Set, key("h"), b))), op(backend.Set, key("h")))
	}
}

func checkEmptyKey(s *store) {
	s.write(op(backend.Set, "", "v"))
	assert.Equal(s.t, []words{{"v"}}, s.read(op(backend.Get, "")))
	s.expect(backend.Dump{"": text("v")})
}

// same is assert.Equal for values that are too large to print.
func same[T any](s *store, expected, got T, what string) {
	s.t.Helper()
	assert.True(s.t, reflect.DeepEqual(expected, got), "%s differs", what)
}

// series returns many distinct texts, in byte order.
func series() words {
	all := make(words, many)
	for i := range all {
		all[i] = fmt.Sprintf("v%05d", i)
	}
	return all
}

func checkLargeValue(s *store) {
	value := strings.Repeat(everyByte(), 4<<10)
	s.write(op(backend.Set, textKey, value))
	same(s, backend.Dump{textKey: text(value)}, s.dump(), "the store")
	same(s, []words{{value}}, s.read(op(backend.Get, textKey)), "the value read")
}

func checkLargeHash(s *store) {
	names, values, pairs, stored := series(), words{}, words{}, fields{}
	for i, name := range names {
		stored[name] = decimal(i)
		values, pairs = append(values, stored[name]), append(pairs, name, stored[name])
	}
	assert.Equal(s.t, []words{{decimal(many)}}, s.write(op(backend.HSet, hashKey, pairs...)))
	same(s, backend.Dump{hashKey: hash(stored)}, s.dump(), "the store")
	same(s, []words{values, pairs, pairs}, s.read(
		op(backend.HMGet, hashKey, names...), op(backend.HGetAll, hashKey), op(backend.HScan, hashKey, "0", "5000"),
	), "the hash read")
	if s.declares(backend.HScanQuoted) {
		var bare words
		for _, name := range names {
			bare = append(bare, name, absent)
		}
		same(s, []words{bare}, s.read(op(backend.HScanQuoted, hashKey, "0", "1000", "x", "1")), "the fields")
	}

	last := names[many-1]
	pairs[len(pairs)-1] = "differs"
	failed := s.try(guarded(op(backend.HEquals, hashKey, pairs...))).Failed
	assert.Equal(s.t, &backend.FailedGuard{Saw: backend.Reply{backend.Text(stored[last])}}, failed)
	assert.Equal(s.t, []words{{"0"}}, s.read(op(backend.HLacks, hashKey, append(words{stored[last]}, names...)...)))
	assert.Equal(s.t, []words{{decimal(many - 1)}}, s.write(op(backend.HDel, hashKey, names[:many-1]...)))
	assert.Equal(s.t, []words{{"0"}}, s.read(op(backend.HAbsent, hashKey, names...)))
	assert.Equal(s.t, []words{{"1"}}, s.write(op(backend.HDel, hashKey, slices.Concat(words{last}, names)...)))
	s.expect(backend.Dump{})
}

func checkLargeList(s *store) {
	entries := series()
	assert.Equal(s.t, []words{{decimal(many)}}, s.write(op(backend.RPush, listKey, entries...)))
	same(s, backend.Dump{listKey: list(entries...)}, s.dump(), "the store")
	same(s, []words{entries}, s.read(op(backend.LRange, listKey, "0", "-1")), "the list read")
}

func checkLargeSet(s *store) {
	members := series()
	assert.Equal(s.t, []words{{decimal(many)}}, s.write(op(backend.SAdd, setKey, members...)))
	same(s, backend.Dump{setKey: set(members...)}, s.dump(), "the store")
	same(s, []words{members, members},
		s.read(op(backend.SMembers, setKey), op(backend.SScan, setKey, "0", "5000")), "the set read")
	assert.Equal(s.t, []words{{decimal(many)}}, s.write(op(backend.SRem, setKey, members...)))
	s.expect(backend.Dump{})
}

func checkLargeSortedSet(s *store) {
	members, args, listed, stored := series(), words{}, words{}, scores{}
	for _, member := range members {
		args, listed, stored[member] = append(args, "1", member), append(listed, member, "1"), 1
	}
	assert.Equal(s.t, []words{{decimal(many)}}, s.write(op(backend.ZAdd, scoresKey, args...)))
	same(s, backend.Dump{scoresKey: zset(stored)}, s.dump(), "the store")
	same(s, []words{listed}, s.read(op(backend.ZRange, scoresKey, "0", "-1")), "the sorted set read")
	failed := s.try(guarded(op(backend.ZOnly, scoresKey, slices.Concat(words{"-", "+"}, members[:many-1])...))).Failed
	assert.Equal(s.t, &backend.FailedGuard{Saw: backend.Reply{backend.Text(members[many-1])}}, failed)
	assert.Equal(s.t, []words{{decimal(many)}}, s.write(op(backend.ZRem, scoresKey, members...)))
	s.expect(backend.Dump{})
}

func checkLargePlan(s *store) {
	var guards, sets, gets, unlinks []backend.Op
	var expected []words
	for _, name := range series()[:many/2] {
		key := tag + name
		guards, sets = append(guards, op(backend.HasType, key, "none")), append(sets, op(backend.Set, key, name))
		gets, unlinks = append(gets, op(backend.Get, key)), append(unlinks, op(backend.Unlink, key))
		expected = append(expected, words{name})
	}
	require.Nil(s.t, s.try(backend.WritePlan{Guards: guards, Ops: sets}).Failed)
	same(s, expected, s.read(gets...), "the values read")
	s.write(unlinks[:len(unlinks)-1]...)
	failed := s.try(guarded(guards...)).Failed
	require.NotNil(s.t, failed)
	assert.Equal(s.t, len(guards)-1, failed.Index)
	assert.Len(s.t, s.dump(), 1)
}

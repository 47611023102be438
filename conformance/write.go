package conformance

import (
	"maps"

	"github.com/stretchr/testify/assert"

	"github.com/automap/automap/backend"
)

// writeExample gives the reply to a write, and what its key holds afterwards.
type writeExample struct {
	call
	reply words
	after backend.Entry
}

func writeCases() []testCase {
	return append(kindCases(writeRules(), checkWrites),
		testCase{"write/order", "Ops are applied in order, and each sees those before it.", checkWriteOrder},
		testCase{"write/emptied", "A key that a plan empties can be written again in that plan.", checkEmptiedKeys},
		testCase{"write/retyped", "After Unlink, a key can be written as any type.", checkRetyping},
		testCase{"write/from", "HSetFrom takes the string as the ops before it have left it.", checkSetFrom},
	)
}

func checkWrites(s *store, r kindRule[writeExample]) {
	for _, e := range r.examples {
		o := e.as(r.kind)
		stored := s.seed(o)
		assert.Equal(s.t, e.reply, s.write(o)[0], "%s", o)
		s.expect(changed(stored, backend.Dump{o.Key: e.after}), "%s", o)
	}
}

func checkWriteOrder(s *store) {
	replies := s.write(
		op(backend.Set, textKey, "first"), op(backend.RPush, listKey, "a"), op(backend.HSet, hashKey, "a", "1", "b", "2"),
		op(backend.HDel, hashKey, "a"), op(backend.RPush, listKey, "b", "c"), op(backend.Set, textKey, "second"),
		op(backend.HSet, hashKey, "a", "3", "b", "4"), mark(), op(backend.Unlink, markKey),
	)
	assert.Equal(s.t, []words{{}, {"1"}, {"2"}, {"1"}, {"3"}, {}, {"1"}, {}, {}}, replies)
	s.expect(backend.Dump{
		textKey: text("second"), listKey: list("a", "b", "c"), hashKey: hash(fields{"a": "3", "b": "4"}),
	})
}

func checkEmptiedKeys(s *store) {
	ops := []backend.Op{
		op(backend.HDel, hashKey, "a", "b", "blank", "n"), op(backend.HSet, hashKey, "a", "new"),
		op(backend.Unlink, listKey), op(backend.RPush, listKey, "new"),
		op(backend.SRem, setKey, "", "x", "y"), op(backend.SRem, setKey, "x"), op(backend.SAdd, setKey, "x"),
		op(backend.Unlink, scoresKey), op(backend.ZAdd, scoresKey, "1", "low"),
	}
	s.seed(ops...)
	assert.Equal(s.t, []words{{"4"}, {"1"}, {}, {"1"}, {"3"}, {"0"}, {"1"}, {}, {"1"}}, s.write(ops...))
	s.expect(backend.Dump{
		hashKey: hash(fields{"a": "new"}), listKey: list("new"), setKey: set("x"), scoresKey: zset(scores{"low": 1}),
	})
}

func checkSetFrom(s *store) {
	from := func(field string) backend.Op { return op(backend.HSetFrom, missingKey, "missing", "text", field, ">") }
	s.load(backend.Dump{textKey: text("old\x00\xff")})
	s.write(from("a"), op(backend.Set, textKey, "new"), from("b"), op(backend.Unlink, textKey), from("c"))
	s.expect(backend.Dump{missingKey: hash(fields{"a": ">old\x00\xff", "b": ">new", "c": ">"})})
	if s.info.Sharded {
		assert.ErrorIs(s.t, s.refuse(writing(op(backend.HSetFrom, "{a}", "{a}", "{b}", "f", ""))), backend.ErrUnsupported)
	}
}

func checkRetyping(s *store) {
	for _, from := range oneOfEachType() {
		for _, to := range oneOfEachType() {
			s.load(backend.Dump{markKey: from})
			s.load(backend.Dump{markKey: to})
			s.expect(backend.Dump{markKey: to}, "from %s to %s", from.Type, to.Type)
		}
	}
}

func oneOfEachType() []backend.Entry {
	return []backend.Entry{text("1"), hash(fields{"a": "1"}), list("a"), set("a"), zset(scores{"a": 1})}
}

// hashWith returns the fixture's hash with some fields set.
func hashWith(changes fields) backend.Entry { return fixtureWith(hashKey, changes) }

func fixtureWith(key string, changes fields) backend.Entry {
	entry := fixture()[key]
	maps.Copy(entry.Hash, changes)
	return entry
}

func writeRules() []kindRule[writeExample] {
	type examples = []writeExample
	before := fixture()
	return []kindRule[writeExample]{
		{backend.Set, "Set stores the string.", examples{
			{on(textKey, "new"), words{}, text("new")},
			{on(missingKey, ""), words{}, text("")},
		}},
		{backend.IncrBy, "IncrBy adds to the number, or to 0, and gives the sum.", examples{
			{on(numberKey, "5"), words{"15"}, text("15")},
			{on(numberKey, "-10"), words{"0"}, text("0")},
			{on(missingKey, "-3"), words{"-3"}, text("-3")},
			{on(missingKey, "0"), words{"0"}, text("0")},
		}},
		{backend.Unlink, "Unlink removes a key of any type.", examples{
			{on(textKey), words{}, gone()},
			{on(hashKey), words{}, gone()},
			{on(missingKey), words{}, gone()},
		}},
		{backend.HSet, "HSet stores fields in order, and counts the new ones.", examples{
			{on(hashKey, "a", "1", "c", "2", "c", "3"), words{"1"}, hashWith(fields{"a": "1", "c": "3"})},
			{on(missingKey, "", ""), words{"1"}, hash(fields{"": ""})},
		}},
		{backend.HDel, "HDel removes fields and counts them. An empty hash does not exist.", examples{
			{on(hashKey, "a", "a", "nope", "blank"), words{"2"}, hash(fields{"b": "banana", "n": "10"})},
			{on(hashKey, "a", "b", "blank", "n"), words{"4"}, gone()},
			{on(missingKey, "a"), words{"0"}, gone()},
		}},
		{backend.HPrepend, "HPrepend puts text before a field's value, and keeps the first bytes.", examples{
			{on(hashKey, "a", "pine", "100"), words{}, hashWith(fields{"a": "pineapple"})},
			{on(hashKey, "a", "pine", "6"), words{}, hashWith(fields{"a": "pineap"})},
			{on(hashKey, "a", "éé", "3"), words{}, hashWith(fields{"a": "é\xc3"})},
			{on(hashKey, "a", "", "9007199254740991"), words{}, before[hashKey]},
			{on(missingKey, "a", "pine", "4"), words{}, hash(fields{"a": "pine"})},
		}},
		{backend.HMax, "HMax sets the field unless it holds a greater int64.", examples{
			{on(hashKey, "n", "100"), words{}, hashWith(fields{"n": "100"})},
			{on(hashKey, "n", "9"), words{}, before[hashKey]},
			{on(hashKey, "n", "-11"), words{}, before[hashKey]},
			{on(hashKey, "a", "-1"), words{}, hashWith(fields{"a": "-1"})},
			{on(missingKey, "n", "-1"), words{}, hash(fields{"n": "-1"})},
		}},
		{backend.HFollow, "HFollow sets the field only if it holds its leader's value and the tag.", examples{
			{on(followKey, "tagged", "rev", "t", "2"), words{}, fixtureWith(followKey, fields{"tagged": "2t"})},
			{on(followKey, "level", "rev", "", ""), words{}, fixtureWith(followKey, fields{"level": ""})},
			{on(followKey, "tagged", "rev", "u", "2"), words{}, before[followKey]},
			{on(followKey, "tagged", "rev", "", "2"), words{}, before[followKey]},
			{on(followKey, "nope", "blank", "", "2"), words{}, before[followKey]},
			{on(followKey, "tag", "nope", "t", "2"), words{}, before[followKey]},
			{on(missingKey, "a", "b", "", "2"), words{}, gone()},
		}},
		{backend.HSetFrom, "HSetFrom stores just the text if the named key holds no string.", examples{
			{on(hashKey, "", "-none", "a", "pear"), words{}, hashWith(fields{"a": "pear"})},
			{on(hashKey, "hash", "hash", "c", ""), words{}, hashWith(fields{"c": ""})},
			{on(missingKey, "missing", "none", "a", "b"), words{}, hash(fields{"a": "b"})},
		}},
		{backend.RPush, "RPush appends in order, and gives the new length.", examples{
			{on(listKey, "z", "", "z"), words{"7"}, list("c", "a", "b", "a", "z", "", "z")},
			{on(missingKey, "a"), words{"1"}, list("a")},
		}},
		{backend.SAdd, "SAdd adds members, and counts the new ones.", examples{
			{on(setKey, "x", "z", "z"), words{"1"}, set("", "x", "y", "z")},
			{on(missingKey, "a"), words{"1"}, set("a")},
		}},
		{backend.SRem, "SRem removes members and counts them. An empty set does not exist.", examples{
			{on(setKey, "x", "x", "nope"), words{"1"}, set("", "y")},
			{on(setKey, "", "x", "y"), words{"3"}, gone()},
			{on(missingKey, "x"), words{"0"}, gone()},
		}},
		{backend.ZAdd, "ZAdd stores scores in order, and counts the new members.", examples{
			{
				on(scoresKey, "20", "low", "1", "new", "0.25", "new"), words{"1"},
				zset(scores{"low": 20, "new": 0.25, "tie-a": 2, "tie-b": 2, "high": 10}),
			},
			{on(missingKey, "0", ""), words{"1"}, zset(scores{"": 0})},
		}},
		{backend.ZRem, "ZRem removes members and counts them. An empty sorted set does not exist.", examples{
			{on(scoresKey, "tie-a", "tie-a", "nope", "low"), words{"2"}, zset(scores{"tie-b": 2, "high": 10})},
			{on(scoresKey, "low", "tie-a", "tie-b", "high"), words{"4"}, gone()},
			{on(missingKey, "low"), words{"0"}, gone()},
		}},
		{backend.ZIncrBy, "ZIncrBy adds to the score, or to 0, and gives the sum.", examples{
			{on(scoresKey, "0.25", "low"), words{"-1.25"}, zset(scores{"low": -1.25, "tie-a": 2, "tie-b": 2, "high": 10})},
			{on(missingKey, "-2", "a"), words{"-2"}, zset(scores{"a": -2})},
		}},
		{backend.ZRemRangeByScore, "ZRemRangeByScore removes the members within open or closed bounds, and counts them.", examples{
			{on(scoresKey, "-1.5", "2"), words{"3"}, zset(scores{"high": 10})},
			{on(scoresKey, "(-1.5", "(10"), words{"2"}, zset(scores{"low": -1.5, "high": 10})},
			{on(scoresKey, "0x1p1", "Infinity"), words{"3"}, zset(scores{"low": -1.5})},
			{on(scoresKey, "10", "2"), words{"0"}, before[scoresKey]},
			{on(scoresKey, "-inf", "+inf"), words{"4"}, gone()},
			{on(missingKey, "-inf", "+inf"), words{"0"}, gone()},
		}},
		{backend.Publish, "Publish changes nothing, on a key of any type, and needs no subscriber.", examples{
			{on(mortalKey, "message"), words{}, before[mortalKey]},
			{on(hashKey, ""), words{}, before[hashKey]},
			{on(missingKey, "message"), words{}, gone()},
		}},
		{backend.Inherit, "Inherit alone changes nothing, on a key of any type.", examples{
			{on(mortalKey), words{}, before[mortalKey]},
			{on(hashKey), words{}, before[hashKey]},
			{on(missingKey), words{}, gone()},
		}},
		{backend.InheritIfNone, "InheritIfNone alone changes nothing, on a key of any type.", examples{
			{on(mortalKey), words{}, before[mortalKey]},
			{on(hashKey), words{}, before[hashKey]},
			{on(missingKey), words{}, gone()},
		}},
		{backend.ExpireAt, "ExpireAt sets the exact deadline, and a past one removes the key.", examples{
			{on(hashKey, decimal(far)), words{}, until(far, before[hashKey])},
			{on(mortalKey, decimal(farther)), words{}, until(farther, before[mortalKey])},
			{on(mortalKey, decimal(far-1)), words{}, until(far-1, before[mortalKey])},
			{on(hashKey, decimal(past)), words{}, gone()},
			{on(missingKey, decimal(far)), words{}, gone()},
		}},
		{backend.ExpireIn, "ExpireIn leaves a missing key missing.", examples{
			{on(missingKey, "60000"), words{}, gone()},
		}},
		{backend.ExpireAlong, "With no deadline to inherit, ExpireAlong removes that of its key.", examples{
			{on(mortalKey), words{}, text("mortal")},
			{on(missingKey), words{}, gone()},
		}},
		{backend.Enlist, "Enlist lists the named keys that exist and no others, in a hash that has a rev.", examples{
			{on(manifestKey, ""), words{}, before[manifestKey]},
			{on(manifestKey, "manifest", "missing", "mark"), words{}, hash(fields{"rev": "1", "manifest": "1"})},
			{on(voidKey, "void", "void"), words{}, hash(fields{"rev": "2", "manifest": "1", "k:missing": "1", "k:void": "1"})},
			{on(hashKey, "hash", "hash"), words{}, before[hashKey]},
			{on(missingKey, "missing", "text"), words{}, gone()},
		}},
		{backend.Persist, "Persist removes the deadline and nothing else.", examples{
			{on(mortalKey), words{}, text("mortal")},
			{on(hashKey), words{}, before[hashKey]},
			{on(missingKey), words{}, gone()},
		}},
	}
}

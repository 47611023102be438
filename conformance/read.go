package conformance

import (
	"github.com/stretchr/testify/assert"

	"github.com/automap/automap/backend"
)

type readExample struct {
	call
	expected words
}

func readCases() []testCase { return kindCases(readRules(), checkReads) }

func checkReads(s *store, r kindRule[readExample]) {
	ops := r.ops()
	stored := s.seed(ops...)
	expected := make([]words, len(ops))
	for i, e := range r.examples {
		expected[i] = e.expected
		assert.Equal(s.t, e.expected, s.read(ops[i])[0], "%s", ops[i])
	}
	assert.Equal(s.t, expected, s.read(ops...), "all in one plan")
	s.expect(stored, "a read changes nothing")
}

func readRules() []kindRule[readExample] {
	type examples = []readExample
	return []kindRule[readExample]{
		{backend.Type, "Type gives the type of any key, and none for a missing one.", examples{
			{on(textKey), words{"string"}},
			{on(hashKey), words{"hash"}},
			{on(listKey), words{"list"}},
			{on(setKey), words{"set"}},
			{on(scoresKey), words{"zset"}},
			{on(missingKey), words{"none"}},
		}},
		{backend.Deadline, "Deadline gives the exact Unix milliseconds, or an absent value.", examples{
			{on(mortalKey), words{decimal(far)}},
			{on(hashKey), words{absent}},
			{on(missingKey), words{absent}},
		}},
		{backend.Get, "Get gives the string, and tells an empty one from none.", examples{
			{on(textKey), words{"hello world"}},
			{on(blankKey), words{""}},
			{on(missingKey), words{absent}},
		}},
		{backend.HMGet, "HMGet gives a value for each field, in order, and tells an empty one from none.", examples{
			{on(hashKey, "b", "nope", "blank", "a", "b", "nope"), words{"banana", absent, "", "apple", "banana", absent}},
			{on(missingKey, "a", "b"), words{absent, absent}},
		}},
		{backend.HGetAll, "HGetAll gives each field and its value.", examples{
			{on(hashKey), words{"a", "apple", "b", "banana", "blank", "", "n", "10"}},
			{on(missingKey), words{}},
		}},
		{backend.HLen, "HLen counts the fields.", examples{
			{on(hashKey), words{"4"}},
			{on(missingKey), words{"0"}},
		}},
		{backend.HScan, "HScan, followed from cursor 0 back to 0, gives each field and its value.", examples{
			{on(hashKey, "0", "1"), words{"a", "apple", "b", "banana", "blank", "", "n", "10"}},
			{on(missingKey, "0", "10"), words{}},
		}},
		{backend.HScanQuoted, "HScanQuoted gives each quoted string in which the text occurs, and with all the other fields too.", examples{
			{on(quotesKey, "0", "1", "x", "0"), words{"escaped", `"\"x\\"`, "escaped", `"x\\\""`, "two", `"x1"`, "two", `"x2"`}},
			{on(quotesKey, "0", "9", `1"`, "1"), words{"", absent, "escaped", absent, "outside", absent, "two", `"x1"`, "unclosed", absent}},
			{on(quotesKey, "0", "9", ".", "0"), words{}},
			{on(quotesKey, "0", "9", `":"`, "0"), words{}},
			{on(missingKey, "0", "10", "x", "1"), words{}},
		}},
		{backend.LRange, "LRange includes both ends, counts negatives from the end, and clamps to the list.", examples{
			{on(listKey, "0", "-1"), words{"c", "a", "b", "a"}},
			{on(listKey, "1", "2"), words{"a", "b"}},
			{on(listKey, "-2", "100"), words{"b", "a"}},
			{on(listKey, "-100", "0"), words{"c"}},
			{on(listKey, minInt, maxInt), words{"c", "a", "b", "a"}},
			{on(listKey, "0", "-100"), words{}},
			{on(listKey, "2", "1"), words{}},
			{on(listKey, "4", "9"), words{}},
			{on(missingKey, "0", "-1"), words{}},
		}},
		{backend.LLen, "LLen counts the entries.", examples{
			{on(listKey), words{"4"}},
			{on(missingKey), words{"0"}},
		}},
		{backend.SMembers, "SMembers gives each member once.", examples{
			{on(setKey), words{"", "x", "y"}},
			{on(missingKey), words{}},
		}},
		{backend.SIsMember, "SIsMember gives 1 or 0.", examples{
			{on(setKey, "x"), words{"1"}},
			{on(setKey, ""), words{"1"}},
			{on(setKey, "X"), words{"0"}},
			{on(missingKey, "x"), words{"0"}},
		}},
		{backend.SCard, "SCard counts the members.", examples{
			{on(setKey), words{"3"}},
			{on(missingKey), words{"0"}},
		}},
		{backend.SScan, "SScan, followed from cursor 0 back to 0, gives each member.", examples{
			{on(setKey, "0", "1"), words{"", "x", "y"}},
			{on(missingKey, "0", "10"), words{}},
		}},
		{backend.ZScore, "ZScore gives the score, and tells 0 from none.", examples{
			{on(scoresKey, "low"), words{"-1.5"}},
			{on(wordsKey, "a"), words{"0"}},
			{on(scoresKey, "nope"), words{absent}},
			{on(missingKey, "low"), words{absent}},
		}},
		{backend.ZRank, "ZRank counts from the lowest score, and equal scores sort by member.", examples{
			{on(scoresKey, "low"), words{"0"}},
			{on(scoresKey, "tie-b"), words{"2"}},
			{on(scoresKey, "nope"), words{absent}},
			{on(missingKey, "low"), words{absent}},
		}},
		{backend.ZRevRank, "ZRevRank counts from the highest score.", examples{
			{on(scoresKey, "high"), words{"0"}},
			{on(scoresKey, "tie-b"), words{"1"}},
			{on(scoresKey, "nope"), words{absent}},
			{on(missingKey, "low"), words{absent}},
		}},
		{backend.ZCard, "ZCard counts the members.", examples{
			{on(scoresKey), words{"4"}},
			{on(missingKey), words{"0"}},
		}},
		{backend.ZRange, "ZRange gives members and scores by position, from the lowest.", examples{
			{on(scoresKey, "0", "-1"), words{"low", "-1.5", "tie-a", "2", "tie-b", "2", "high", "10"}},
			{on(scoresKey, "-2", "100"), words{"tie-b", "2", "high", "10"}},
			{on(scoresKey, "1", "1"), words{"tie-a", "2"}},
			{on(scoresKey, "2", "1"), words{}},
			{on(missingKey, "0", "-1"), words{}},
		}},
		{backend.ZRevRange, "ZRevRange gives members and scores by position, from the highest.", examples{
			{on(scoresKey, "0", "2"), words{"high", "10", "tie-b", "2", "tie-a", "2"}},
			{on(scoresKey, "-1", "-1"), words{"low", "-1.5"}},
			{on(scoresKey, "4", "9"), words{}},
			{on(missingKey, "0", "-1"), words{}},
		}},
		{backend.ZRangeByScore, "ZRangeByScore keeps to open and closed bounds, an offset and a count.", examples{
			{on(scoresKey, "-inf", "+inf", "0", "-1"), words{"low", "-1.5", "tie-a", "2", "tie-b", "2", "high", "10"}},
			{on(scoresKey, "-1.5", "(2", "0", "-1"), words{"low", "-1.5"}},
			{on(scoresKey, "(2", "10", "0", "-7"), words{"high", "10"}},
			{on(scoresKey, "2", "+inf", "1", "1"), words{"tie-b", "2"}},
			{on(scoresKey, "-inf", "+inf", "0", "0"), words{}},
			{on(scoresKey, "-inf", "+inf", "4", "-1"), words{}},
			{on(scoresKey, "10", "2", "0", "-1"), words{}},
			{on(missingKey, "-inf", "+inf", "0", "-1"), words{}},
		}},
		{backend.ZRevRangeByScore, "ZRevRangeByScore takes the upper bound first, and starts from it.", examples{
			{on(scoresKey, "(10", "-1.5", "0", "-1"), words{"tie-b", "2", "tie-a", "2", "low", "-1.5"}},
			{on(scoresKey, "+inf", "-inf", "1", "2"), words{"tie-b", "2", "tie-a", "2"}},
			{on(scoresKey, "2", "10", "0", "-1"), words{}},
			{on(missingKey, "+inf", "-inf", "0", "-1"), words{}},
		}},
		{backend.ZRangeByLex, "ZRangeByLex gives members in byte order, within bounds, an offset and a count.", examples{
			{on(wordsKey, "-", "+", "0", "-1"), words{"B", "a", "ab", "b", "é"}},
			{on(wordsKey, "[a", "(b", "0", "-1"), words{"a", "ab"}},
			{on(wordsKey, "(a", "[b", "0", "-1"), words{"ab", "b"}},
			{on(wordsKey, "[", "+", "1", "2"), words{"a", "ab"}},
			{on(wordsKey, "-", "+", "0", "0"), words{}},
			{on(wordsKey, "[b", "[a", "0", "-1"), words{}},
			{on(missingKey, "-", "+", "0", "-1"), words{}},
		}},
		{backend.ZRevRangeByLex, "ZRevRangeByLex takes the upper bound first, and starts from it.", examples{
			{on(wordsKey, "+", "-", "0", "-1"), words{"é", "b", "ab", "a", "B"}},
			{on(wordsKey, "(b", "[a", "0", "-1"), words{"ab", "a"}},
			{on(wordsKey, "+", "-", "1", "2"), words{"b", "ab"}},
			{on(wordsKey, "[a", "[b", "0", "-1"), words{}},
			{on(missingKey, "+", "-", "0", "-1"), words{}},
		}},
	}
}

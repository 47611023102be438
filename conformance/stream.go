package conformance

import (
	"maps"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/streamid"
)

// streamCases lists every case that stores a stream. They are apart from the others since a driver that is built on
// rediscmd has the kinds for streams, though its Config.Dump may know nothing of them.
func streamCases() []testCase {
	rules := streamWriteRules()
	all := slices.Concat(kindCases(streamReadRules(), checkReads), kindCases(rules, checkWrites), capCases(), []testCase{
		{"stream/clock", "XAdd takes its ids from the clock, and they grow within one millisecond too.", checkIDsFromTheClock},
		{"stream/emptied", "A stream with no entry keeps its key, its deadline and its last id, until Unlink.", checkEmptiedStream},
		{"stream/extreme-ids", "Both numbers of an id are exact over their whole range.", checkExtremeIDs},
		{"stream/far-apart", "XTrim removes just the lesser ids of entries that are months apart.", checkTrimOfFarApartIDs},
		{"stream/carry", "After the greatest second number, XAdd goes on to the next first number.", checkIDCarry},
		{"stream/binary", "The key and the values of a stream are arbitrary bytes.", checkBinaryStream},
		{"stream/any-type", "An op that takes a key of any type takes a stream.", checkStreamAsAnyKey},
		{"stream/wrong-type", "An op for another type is a *TypeError on a stream, even one with no entry.", checkStreamAsWrongType},
		{"stream/deadline-kept", "A stream keeps its deadline through every write.", deadlineKeptBy(rules)},
		{"stream/inherited", "After Inherit, XAdd and XPut give their key the deadline.", inheritedBy(backend.Inherit, rules)},
		{"stream/inherited-if-none", "InheritIfNone does the same for a stream that has no deadline.", inheritedBy(backend.InheritIfNone, rules)},
		{"stream/enlist", "After each write to a stream, Enlist lists its key if and only if that exists.", enlistAfter(rules)},
		{"size/stream", "One op may have 20,000 entries or ids.", checkLargeStream},
	})
	for i, c := range all {
		all[i].check = func(s *store) {
			s.needStreams()
			c.check(s)
		}
	}
	return all
}

// needStreams skips the case if Config.Dump shows nothing of a stream's content, though the driver can read it back.
func (s *store) needStreams() {
	s.t.Helper()
	put, all := op(backend.XPut, streamKey, "1-1", "v"), op(backend.XRange, streamKey, leastID, greatestID, "2")
	s.write(put)
	dumped := s.dump()
	entry := dumped[streamKey]
	delete(dumped, streamKey)
	require.Empty(s.t, dumped, "a stream takes no key but its own")
	if entry.Stream == nil && entry.LastID == "" {
		require.Contains(s.t, []backend.KeyType{backend.TypeStream, backend.TypeNone, ""}, entry.Type, "XPut makes a stream")
		require.Equal(s.t, []words{{"1-1", "v"}}, s.read(all), "neither Config.Dump nor XRange shows what XPut has stored")
		s.write(op(backend.Unlink, streamKey))
		s.t.Skip("Config.Dump does not report streams: to run this case, fill Entry.Stream and Entry.LastID, as DumpRedis does")
	}
	s.write(op(backend.Unlink, streamKey))
}

func checkIDsFromTheClock(s *store) {
	replies := s.write(op(backend.XAdd, missingKey, "a", "b"), op(backend.XAdd, missingKey, "c"))
	s.pass(time.Millisecond)
	replies = append(replies, s.write(op(backend.XAdd, missingKey, "d"))...)
	stored := s.dump()[missingKey]
	require.Len(s.t, stored.Stream, 4)
	ids := make([]streamid.ID, len(stored.Stream))
	var previous streamid.ID
	for i, entry := range stored.Stream {
		ids[i] = streamid.Of(entry.ID)
		least := streamid.ID{Millis: ids[i].Millis}
		if ids[i].Millis <= previous.Millis {
			least, _ = previous.Next()
		}
		assert.Equal(s.t, least.String(), entry.ID, "the id after %s", previous)
		assert.InDelta(s.t, time.Now().UnixMilli(), ids[i].Millis, float64(time.Hour.Milliseconds()), "now, give or take")
		previous = ids[i]
	}
	assert.Greater(s.t, ids[3].Millis, ids[2].Millis, "the clock has moved")
	a, b, c, d := ids[0].String(), ids[1].String(), ids[2].String(), ids[3].String()
	assert.Equal(s.t, []words{{b}, {c}, {d}}, replies)
	assert.Equal(s.t, stream(d, a, "a", b, "b", c, "c", d, "d"), stored)
}

func checkEmptiedStream(s *store) {
	for _, empty := range []backend.Op{op(backend.XDel, streamKey, "1-1", futureID(0)), op(backend.XTrim, streamKey, greatestID)} {
		s.replace(backend.Dump{streamKey: until(far, stream(futureID(0), "1-1", "a", futureID(0), "b"))})
		s.write(empty)
		s.expect(backend.Dump{streamKey: until(far, stream(futureID(0)))}, "%s", empty)
		assert.Equal(s.t, []words{{"stream"}, {futureID(0)}}, s.read(op(backend.Type, streamKey), op(backend.XLastID, streamKey)))
		s.write(op(backend.XPut, streamKey, "2-0", "less", futureID(0), "removed"), op(backend.XAdd, streamKey, "c"))
		s.expect(backend.Dump{streamKey: until(far, stream(futureID(1), futureID(1), "c"))}, "%s", empty)
	}
	s.write(op(backend.Unlink, streamKey), op(backend.XPut, streamKey, "2-0", "new"))
	s.expect(backend.Dump{streamKey: stream("2-0", "2-0", "new")})
}

func checkExtremeIDs(s *store) {
	// A float64 cannot tell the neighbors in the middle apart.
	ids := []string{
		"0-1", "0-" + maxUint, "1-0", "9007199254740992-0", "9007199254740993-0",
		"9007199254740993-9007199254740992", "9007199254740993-9007199254740993", maxInt + "-" + maxUint,
	}
	var pairs words
	for i, id := range ids {
		pairs = append(pairs, id, decimal(i))
	}
	last := ids[len(ids)-1]
	s.write(op(backend.XPut, streamKey, pairs...))
	s.expect(backend.Dump{streamKey: stream(last, pairs...)})
	for i, id := range ids {
		entry := words{id, decimal(i)}
		assert.Equal(s.t, []words{entry, entry}, s.read(op(backend.XRange, streamKey, id, id, "9"), op(backend.XRevRange, streamKey, id, leastID, "1")))
	}
	assert.Equal(s.t, []words{{"4"}, {"1"}}, s.write(op(backend.XTrim, streamKey, ids[4]), op(backend.XDel, streamKey, ids[6], leastID, greatestID)))
	s.expect(backend.Dump{streamKey: stream(last, ids[4], "4", ids[5], "5", last, "7")})
}

func checkTrimOfFarApartIDs(s *store) {
	// In milliseconds, a month is more than an int32 holds.
	const start, month int64 = 1_700_000_000_000, 30 * 24 * 60 * 60 * 1000
	var pairs words
	for i := range int64(250) {
		pairs = append(pairs, decimal(start+i*month)+"-0", "v")
	}
	last := pairs[len(pairs)-2]
	for _, removed := range []int{1, 100, 230} {
		s.load(backend.Dump{streamKey: stream(last, pairs...)})
		kept := pairs[2*removed:]
		assert.Equal(s.t, []words{{decimal(removed)}}, s.write(op(backend.XTrim, streamKey, kept[0])))
		same(s, backend.Dump{streamKey: stream(last, kept...)}, s.dump(), "the store")
	}
}

func checkIDCarry(s *store) {
	const full, next = maxInt + "-" + maxUint, "9223372036854775808-0"
	assert.Equal(s.t, []words{{}, {next}}, s.write(op(backend.XPut, streamKey, full, "a"), op(backend.XAdd, streamKey, "b")))
	s.expect(backend.Dump{streamKey: stream(next, full, "a", next, "b")})
}

func checkBinaryStream(s *store) {
	for _, b := range []string{everyByte(), "json", "*", "007", "\r\n+OK\r\n"} {
		key, pairs := tag+b, words{futureID(0), b, futureID(1), b}
		s.replace(backend.Dump{})
		s.write(op(backend.XPut, key, futureID(0), b), op(backend.XAdd, key, b))
		s.expect(backend.Dump{key: stream(futureID(1), pairs...)})
		assert.Equal(s.t, []words{pairs}, s.read(op(backend.XRange, key, leastID, greatestID, "9")))
	}
}

func checkStreamAsAnyKey(s *store) {
	for key, entry := range streamFixture() {
		s.replace(backend.Dump{key: entry, manifestKey: listing(key)})
		s.expectGuard(op(backend.HasType, key, "stream"), holds())
		s.expectGuard(op(backend.HasType, key, "none"), fails("stream"))
		s.expectGuard(op(backend.HasDigest, key, entry.Digest()), holds())
		s.expectGuard(naming(backend.Intact, key), holds())
		assert.ElementsMatch(s.t, []string{key, manifestKey}, s.scan(tag))

		s.write(op(backend.Unlink, manifestKey), op(backend.ExpireAt, key, decimal(far)))
		s.write(op(backend.Inherit, key), mark())
		s.expect(backend.Dump{key: until(far, entry), markKey: until(far, text("written"))})
		s.write(op(backend.Unlink, markKey), op(backend.ExpireAt, key, decimal(past)))
		s.expect(backend.Dump{})
	}
}

func checkStreamAsWrongType(s *store) {
	entries := slices.Collect(maps.Values(streamFixture()))
	s.eachMistyped(entries, slices.Concat(readSamples(), samples(guardRules())), s.expectMistypedRead)
	s.eachMistyped(entries, writeSamples(), s.expectMistypedWrite)
}

func checkLargeStream(s *store) {
	values := series()
	var ids, pairs words
	for i, value := range values {
		ids, pairs = append(ids, futureID(i+1)), append(pairs, futureID(i+1), value)
	}
	last := ids[many-1]
	s.load(backend.Dump{emptiedKey: stream(futureID(0))})
	assert.Equal(s.t, []words{{}, {last}}, s.write(op(backend.XPut, streamKey, pairs...), op(backend.XAdd, emptiedKey, values...)))
	same(s, backend.Dump{streamKey: stream(last, pairs...), emptiedKey: stream(last, pairs...)}, s.dump(), "the store")
	same(s, []words{pairs}, s.read(op(backend.XRange, streamKey, leastID, greatestID, decimal(many))), "the stream read")

	assert.Equal(s.t, []words{{decimal(many - 1)}, {}},
		s.write(op(backend.XDel, emptiedKey, ids[:many-1]...), capping(hashKey, streamKey, 1)))
	newest := stream(last, last, values[many-1])
	s.expect(backend.Dump{streamKey: newest, emptiedKey: newest, hashKey: hash(fields{capField: ids[many-2]})})
}

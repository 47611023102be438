package conformance

import (
	"slices"

	"github.com/automap/automap/backend"
)

// The keys of streamFixture.
const (
	streamKey  = tag + "stream"
	emptiedKey = tag + "emptied"
)

const (
	maxUint    = "18446744073709551615"
	leastID    = "0-0"
	greatestID = maxUint + "-" + maxUint
)

// futureID returns an id that no clock has reached, so that the ids which XAdd gives after it are known.
func futureID(sequence int) string { return decimal(far) + "-" + decimal(sequence) }

// stream takes the last id, and then id, value, ....
func stream(lastID string, pairs ...string) backend.Entry {
	entry := backend.Entry{Type: backend.TypeStream, LastID: lastID}
	for pair := range slices.Chunk(pairs, 2) {
		entry.Stream = append(entry.Stream, backend.StreamEntry{ID: pair[0], Value: pair[1]})
	}
	return entry
}

// streamPairs returns the entries of streamKey, and more after them. As texts, their ids would sort in another order.
func streamPairs(more ...string) words {
	return append(words{"9-0", "a", "10-2", "", "10-10", "c", futureID(0), "d"}, more...)
}

// streamFixture is the fixture of the cases in streamCases. No other case may name its keys.
func streamFixture() backend.Dump {
	return backend.Dump{streamKey: stream(futureID(0), streamPairs()...), emptiedKey: stream(futureID(7))}
}

func streamReadRules() []kindRule[readExample] {
	type examples = []readExample
	return []kindRule[readExample]{
		{backend.XRange, "XRange includes both ids, which compare as numbers, and gives the oldest entries up to a count.", examples{
			{on(streamKey, leastID, greatestID, "9007199254740991"), streamPairs()},
			{on(streamKey, "10-2", "10-10", "9"), words{"10-2", "", "10-10", "c"}},
			{on(streamKey, "9-1", "10-9", "9"), words{"10-2", ""}},
			{on(streamKey, "9-1", greatestID, "2"), words{"10-2", "", "10-10", "c"}},
			{on(streamKey, "10-10", "9-0", "9"), words{}},
			{on(streamKey, leastID, leastID, "9"), words{}},
			{on(streamKey, greatestID, greatestID, "9"), words{}},
			{on(emptiedKey, leastID, greatestID, "9"), words{}},
			{on(missingKey, leastID, greatestID, "9"), words{}},
		}},
		{backend.XRevRange, "XRevRange takes the last id first, and gives the newest entries up to a count.", examples{
			{on(streamKey, greatestID, leastID, "9007199254740991"), words{futureID(0), "d", "10-10", "c", "10-2", "", "9-0", "a"}},
			{on(streamKey, "10-10", "10-2", "9"), words{"10-10", "c", "10-2", ""}},
			{on(streamKey, "11-0", leastID, "2"), words{"10-10", "c", "10-2", ""}},
			{on(streamKey, "9-0", "10-10", "9"), words{}},
			{on(emptiedKey, greatestID, leastID, "9"), words{}},
			{on(missingKey, greatestID, leastID, "9"), words{}},
		}},
		{backend.XLen, "XLen counts the entries.", examples{
			{on(streamKey), words{"4"}},
			{on(emptiedKey), words{"0"}},
			{on(missingKey), words{"0"}},
		}},
		{backend.XLastID, "XLastID gives the greatest id that the stream has had, or an absent value.", examples{
			{on(streamKey), words{futureID(0)}},
			{on(emptiedKey), words{futureID(7)}},
			{on(missingKey), words{absent}},
		}},
	}
}

func streamWriteRules() []kindRule[writeExample] {
	type examples = []writeExample
	before, last := streamFixture(), futureID(0)
	return []kindRule[writeExample]{
		{backend.XAdd, "XAdd appends in order, past a last id that is ahead of the clock, and gives the id of its last entry.", examples{
			{on(streamKey, "e", ""), words{futureID(2)}, stream(futureID(2), streamPairs(futureID(1), "e", futureID(2), "")...)},
			{on(emptiedKey, "a"), words{futureID(8)}, stream(futureID(8), futureID(8), "a")},
		}},
		{backend.XPut, "XPut adds each entry whose id is greater than the last id by then, and skips the others.", examples{
			{on(streamKey, last, "same", "11-0", "less", futureID(5), "e"), words{}, stream(futureID(5), streamPairs(futureID(5), "e")...)},
			{on(streamKey, "1-1", "less"), words{}, before[streamKey]},
			{on(emptiedKey, futureID(8), "a"), words{}, stream(futureID(8), futureID(8), "a")},
			{on(missingKey, "9-0", "a", "9-0", "same", "2-0", "less", "10-0", ""), words{}, stream("10-0", "9-0", "a", "10-0", "")},
		}},
		{backend.XDel, "XDel removes entries and counts them. The key and the last id stay.", examples{
			{on(streamKey, last, "10-2", "10-2", "10-3"), words{"2"}, stream(last, "9-0", "a", "10-10", "c")},
			{on(streamKey, "9-0", "10-2", "10-10", last), words{"4"}, stream(last)},
			{on(emptiedKey, futureID(7)), words{"0"}, before[emptiedKey]},
			{on(missingKey, "9-0"), words{"0"}, gone()},
		}},
		{backend.XTrim, "XTrim removes the entries with lesser ids and counts them. The key and the last id stay.", examples{
			{on(streamKey, "10-10"), words{"2"}, stream(last, "10-10", "c", last, "d")},
			{on(streamKey, "10-11"), words{"3"}, stream(last, last, "d")},
			{on(streamKey, leastID), words{"0"}, before[streamKey]},
			{on(streamKey, greatestID), words{"4"}, stream(last)},
			{on(missingKey, greatestID), words{"0"}, gone()},
		}},
	}
}

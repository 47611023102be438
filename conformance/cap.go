package conformance

import (
	"strings"

	"github.com/stretchr/testify/assert"

	"github.com/automap/automap/backend"
)

func capCases() []testCase {
	return []testCase{
		{"kind/xcap", "XCap removes the oldest entries beyond the limit, and sets the field to the id of the last one removed.", checkCap},
		{"cap/no-stream", "XCap does nothing if the named key is missing or holds no stream.", checkCapWithoutStream},
		{"cap/in-order", "XCap sees the stream as the ops before it have left it.", checkCapInOrder},
		{"cap/wrong-type", "XCap on a key that is no hash is a *TypeError, and removes no entry.", checkCapOnWrongType},
		{"cap/deadline", "After Inherit, XCap gives the deadline to its hash and not to the stream.", checkCapDeadline},
		{"cap/enlist", "After XCap, Enlist lists the hash if and only if that exists.", checkEnlistAfterCap},
		{"cap/shard", "The stream that XCap names is a key of the plan.", checkCapAcrossShards},
	}
}

// capField is the field that capping sets.
const capField = "trimmed"

func capping(hashKey, streamKey string, limit int64) backend.Op {
	return op(backend.XCap, hashKey, strings.TrimPrefix(hashKey, tag), strings.TrimPrefix(streamKey, tag), capField, decimal(limit))
}

func checkCap(s *store) {
	whole := streamFixture()[streamKey]
	for limit, dropped := range map[int64]int{1: 3, 2: 2, 3: 1, 4: 0, 5: 0, 1<<53 - 1: 0} {
		for _, held := range []backend.Entry{gone(), hash(fields{capField: "1-1"})} {
			s.load(backend.Dump{streamKey: whole, hashKey: held})
			assert.Equal(s.t, []words{{}}, s.write(capping(hashKey, streamKey, limit)))
			if dropped > 0 {
				held = hash(fields{capField: whole.Stream[dropped-1].ID})
			}
			rest := stream(whole.LastID, streamPairs()[2*dropped:]...)
			s.expect(changed(backend.Dump{streamKey: rest}, backend.Dump{hashKey: held}), "with the limit %d", limit)
		}
	}
}

func checkCapWithoutStream(s *store) {
	for _, entry := range []backend.Entry{gone(), text("ab"), list("a", "b"), hash(fields{"a": "1", "b": "2"})} {
		s.load(backend.Dump{streamKey: entry})
		s.write(capping(missingKey, streamKey, 1))
		s.expect(changed(backend.Dump{}, backend.Dump{streamKey: entry}), "on a key of type %s", entry.Type)
	}
}

func checkCapInOrder(s *store) {
	add := op(backend.XAdd, streamKey, "e", "f")
	s.seed(add)
	assert.Equal(s.t, []words{{futureID(2)}, {}}, s.write(add, capping(hashKey, streamKey, 1)))
	s.expect(backend.Dump{streamKey: stream(futureID(2), futureID(2), "f"), hashKey: hash(fields{capField: futureID(1)})})

	s.seed(add)
	s.write(op(backend.XDel, streamKey, "10-2"), capping(hashKey, streamKey, 2), add)
	s.expect(backend.Dump{
		streamKey: stream(futureID(2), "10-10", "c", futureID(0), "d", futureID(1), "e", futureID(2), "f"),
		hashKey:   hash(fields{capField: "9-0"}),
	})

	s.seed(add)
	s.write(op(backend.Unlink, streamKey), capping(hashKey, streamKey, 1))
	s.expect(backend.Dump{})
}

func checkCapOnWrongType(s *store) {
	add, wrong := op(backend.XAdd, streamKey, "e"), capping(textKey, streamKey, 1)
	s.need(add, wrong)
	s.seed(add, wrong)
	s.expectTypeError(s.refuse(writing(wrong)), wrong)
	s.expectTypeError(s.refuse(writing(add, wrong)), wrong)
}

func checkCapDeadline(s *store) {
	inherit := op(backend.Inherit, mortalKey)
	stored := s.seed(inherit, op(backend.XLen, streamKey))
	s.write(inherit, capping(missingKey, streamKey, 4), capping(hashKey, streamKey, 1))
	s.expect(changed(stored, backend.Dump{
		streamKey: stream(futureID(0), futureID(0), "d"), hashKey: until(far, hash(fields{capField: "10-10"})),
	}))
}

func checkEnlistAfterCap(s *store) {
	s.load(backend.Dump{streamKey: streamFixture()[streamKey], manifestKey: listing(missingKey)})
	s.write(capping(missingKey, streamKey, 4), capping(hashKey, streamKey, 1), naming(backend.Enlist, missingKey, hashKey, streamKey))
	assert.Equal(s.t, listing(hashKey, streamKey), s.dump()[manifestKey])
}

func checkCapAcrossShards(s *store) {
	across := op(backend.XCap, "{a}", "{a}", "{b}", capField, "1")
	s.need(across)
	s.write(op(backend.XPut, "{b}", "1-1", "a", "1-2", "b"))
	if s.info.Sharded {
		assert.ErrorIs(s.t, s.refuse(writing(across)), backend.ErrUnsupported)
		return
	}
	s.write(across)
	s.expect(backend.Dump{"{a}": hash(fields{capField: "1-1"}), "{b}": stream("1-2", "1-2", "b")})
}

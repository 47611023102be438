package conformance

import (
	"maps"
	"strings"

	"github.com/stretchr/testify/assert"

	"github.com/automap/automap/backend"
)

func manifestCases() []testCase {
	return []testCase{
		{"manifest/intact", "A listed key of any type is intact while it exists, and so is one that is not listed.", checkIntact},
		{"manifest/each-write", "After each kind of write, Enlist lists its key if and only if that exists.", enlistAfter(writeRules())},
		{"manifest/in-order", "Enlist sees the keys as the ops before it have left them.", checkEnlistInOrder},
		{"manifest/rev", "A manifest follows a new rev only if it counted before the plan.", checkManifestFollowsRev},
		{"size/manifest", "Intact and Enlist take any number of names.", checkLargeManifest},
		{"manifest/shard", "The keys that Intact and Enlist name are keys of the plan.", checkNamedKeysAcrossShards},
	}
}

// listing returns a manifest that counts, and lists the keys.
func listing(keys ...string) backend.Entry {
	all := fields{"rev": "1", "manifest": "1"}
	for _, key := range keys {
		all["k:"+strings.TrimPrefix(key, tag)] = "1"
	}
	return hash(all)
}

// naming returns an op on the manifest in manifestKey.
func naming(kind backend.Kind, keys ...string) backend.Op {
	o := op(kind, manifestKey, strings.TrimPrefix(manifestKey, tag))
	for _, key := range keys {
		o.Args = append(o.Args, strings.TrimPrefix(key, tag))
	}
	return o
}

func checkIntact(s *store) {
	for _, entry := range oneOfEachType() {
		s.replace(backend.Dump{manifestKey: listing(textKey, missingKey), textKey: entry, numberKey: entry})
		s.expectGuard(naming(backend.Intact, textKey, numberKey, blankKey), holds())
		s.expectGuard(naming(backend.Intact, textKey, missingKey), fails())
	}
}

func enlistAfter(rules []kindRule[writeExample]) func(*store) {
	return func(s *store) {
		s.eachDataWrite(rules, func(o backend.Op, after backend.Entry) {
			if o.Kind == backend.Enlist {
				return
			}
			expected := listing(o.Key)
			if after.Type == backend.TypeNone {
				expected = listing()
			}
			for _, before := range []backend.Entry{listing(), listing(o.Key)} {
				s.seed(o)
				s.load(backend.Dump{manifestKey: before})
				s.write(o, naming(backend.Enlist, o.Key))
				s.expect(changed(backend.Dump{manifestKey: expected}, backend.Dump{o.Key: after}), "%s", o)
			}
		})
	}
}

func checkEnlistInOrder(s *store) {
	keys := []string{hashKey, setKey, scoresKey, listKey, textKey, wordsKey, missingKey, markKey}
	ops := []backend.Op{
		op(backend.HSet, hashKey, "a", "same", "new", "v"), op(backend.HDel, hashKey, "a", "b", "blank", "n", "nope"),
		op(backend.SAdd, setKey, "x", "z"), op(backend.SRem, setKey, "", "x"), op(backend.SRem, setKey, "x", "y", "z"),
		op(backend.Unlink, scoresKey), op(backend.HPrepend, scoresKey, "f", "v", "9"), op(backend.HMax, scoresKey, "f", "1"),
		op(backend.HDel, scoresKey, "f"),
		op(backend.Unlink, listKey), op(backend.RPush, listKey, "new"),
		op(backend.Unlink, textKey),
		op(backend.ZRem, wordsKey, "B", "a", "ab", "b", "é"), op(backend.ZAdd, wordsKey, "0", "a"),
		op(backend.SRem, missingKey, "a"),
		naming(backend.Enlist, keys...), mark(),
	}
	s.seed(ops...)
	s.load(backend.Dump{manifestKey: listing(setKey, scoresKey, textKey, missingKey)})
	s.write(ops...)
	assert.Equal(s.t, listing(hashKey, listKey, wordsKey), s.dump()[manifestKey])
}

func checkManifestFollowsRev(s *store) {
	for stored, expected := range map[string]string{"1": "3", "0": "0", "3": "3"} {
		s.replace(backend.Dump{manifestKey: hash(fields{"rev": "1", "manifest": stored})})
		s.write(op(backend.HSet, manifestKey, "rev", "3"), naming(backend.Enlist))
		s.expect(backend.Dump{manifestKey: hash(fields{"rev": "3", "manifest": expected})})
	}
	s.replace(backend.Dump{})
	s.write(mark(), op(backend.HSet, manifestKey, "rev", "1"), naming(backend.Enlist, markKey))
	s.expect(marked(backend.Dump{manifestKey: hash(fields{"rev": "1", "k:mark": "1"})}))
}

func checkLargeManifest(s *store) {
	var keys, existing []string
	stored := backend.Dump{}
	for i := range 1100 {
		key := tag + decimal(i)
		keys = append(keys, key)
		if i%3 > 0 {
			existing, stored[key] = append(existing, key), text("v")
		}
	}
	s.load(changed(stored, backend.Dump{manifestKey: listing(keys[550:]...)}))
	s.expectGuard(naming(backend.Intact, keys...), fails())
	s.write(naming(backend.Enlist, keys...))
	assert.True(s.t, maps.Equal(listing(existing...).Hash, s.dump()[manifestKey].Hash), "just the keys that exist are listed")
	s.expectGuard(naming(backend.Intact, keys...), holds())
}

func checkNamedKeysAcrossShards(s *store) {
	intact, enlist := op(backend.Intact, "{a}", "{a}", "{b}"), op(backend.Enlist, "{a}", "{a}", "{b}")
	s.need(intact, enlist)
	s.write(op(backend.HSet, "{a}", "rev", "1"))
	if s.info.Sharded {
		assert.ErrorIs(s.t, s.readError(intact), backend.ErrUnsupported)
		assert.ErrorIs(s.t, s.refuse(writing(enlist)), backend.ErrUnsupported)
		return
	}
	s.write(op(backend.Set, "{b}", "v"), enlist)
	s.expect(backend.Dump{"{a}": hash(fields{"rev": "1", "k:{b}": "1"}), "{b}": text("v")})
}

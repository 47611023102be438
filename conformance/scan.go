package conformance

import (
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
)

func scanCases() []testCase {
	return []testCase{
		{"scan/prefix", "The prefix is matched byte for byte, and is no pattern.", checkScanPrefix},
		{"scan/types", "Scan yields keys of every type, and none from an empty store.", checkScanTypes},
		{"scan/pages", "Scan yields every key of every shard, while the caller writes.", checkScanPages},
		{"scan/stop", "Scan stops when the caller does.", checkScanStops},
	}
}

// scan returns the distinct keys that Scan yields, sorted.
func (s *store) scan(prefix string) []string {
	s.t.Helper()
	var keys []string
	for key, err := range s.backend.Scan(s.t.Context(), backend.ScanRequest{Prefix: prefix}) {
		require.NoError(s.t, err)
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func checkScanPrefix(s *store) {
	prefixes := []string{"a", "A", "ab", "a*", "a?", "a[b]", "a[", "a]", "a[^x]", `a\`, `a\b`, "a.", "a\x00", "a\n", "é", "ba"}
	var keys []string
	for _, prefix := range prefixes {
		keys = append(keys, prefix, prefix+":1")
	}
	slices.Sort(keys)
	for _, key := range keys {
		s.write(op(backend.Set, key, "v"))
	}
	for _, prefix := range append(prefixes, "", "*", "?", "none") {
		expected := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !strings.HasPrefix(key, prefix) })
		assert.ElementsMatch(s.t, expected, s.scan(prefix), "prefix %q", prefix)
	}
}

func checkScanTypes(s *store) {
	assert.Empty(s.t, s.scan(""))
	for _, entry := range oneOfEachType() {
		s.load(backend.Dump{markKey: entry})
		assert.Equal(s.t, []string{markKey}, s.scan(tag), "a key of type %s", entry.Type)
	}
}

// spread writes keys under many hash tags, and returns them sorted.
func (s *store) spread(prefix string, perTag int) []string {
	s.t.Helper()
	var keys []string
	for t := range 24 {
		ops := make([]backend.Op, perTag)
		for i := range ops {
			ops[i] = op(backend.Set, prefix+"{"+decimal(t)+"}"+decimal(i), "v")
			keys = append(keys, ops[i].Key)
		}
		s.write(ops...)
	}
	slices.Sort(keys)
	return keys
}

func checkScanPages(s *store) {
	rare, common := s.spread("rare:", 1), s.spread("common:", 200)
	assert.Equal(s.t, rare, s.scan("rare:"), "a page without a match does not end the scan")
	var seen []string
	for key, err := range s.backend.Scan(s.t.Context(), backend.ScanRequest{Prefix: "common:"}) {
		require.NoError(s.t, err)
		seen = append(seen, key)
		if len(seen)%100 == 0 {
			s.write(op(backend.Unlink, key), op(backend.Set, "other:"+key, "v"))
		}
	}
	slices.Sort(seen)
	same(s, common, slices.Compact(seen), "the set of keys")
}

func checkScanStops(s *store) {
	s.spread("", 1)
	yields := 0
	s.backend.Scan(s.t.Context(), backend.ScanRequest{})(func(_ string, err error) bool {
		assert.NoError(s.t, err)
		yields++
		return false
	})
	assert.Equal(s.t, 1, yields)
}

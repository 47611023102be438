package conformance

import (
	"maps"
	"slices"
	"strconv"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
)

// words is a reply in the one form that all correct replies share: sorted where any order will do, and with scores
// as formatScore writes them.
type words []string

// absent stands for a value that is not present.
const absent = "(absent)"

func wordsOf(reply backend.Reply) words {
	w := make(words, len(reply))
	for i, v := range reply {
		w[i] = v.Text
		if !v.Present {
			w[i] = absent
		}
	}
	return w
}

func flag(set bool) words {
	if set {
		return words{"1"}
	}
	return words{"0"}
}

func decimal[N int | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

func formatScore(score float64) string { return strconv.FormatFloat(score, 'g', -1, 64) }

// canonical turns the replies to ops into words. For a scan, it reads the remaining pages too.
func (s *store) canonical(ops []backend.Op, replies []backend.Reply) []words {
	s.t.Helper()
	require.Len(s.t, replies, len(ops), "there is one reply for each op")
	all := make([]words, len(ops))
	for i, o := range ops {
		w := wordsOf(replies[i])
		switch o.Kind {
		case backend.SMembers:
			slices.Sort(w)
		case backend.HGetAll:
			w = s.sortPairs(w)
		case backend.SScan:
			w = s.finishScan(o, w)
			slices.Sort(w)
			w = slices.Compact(w)
		case backend.HScan:
			w = s.distinctPairs(s.finishScan(o, w))
		case backend.HScanQuoted:
			w = s.distinctQuoted(s.finishScan(o, w))
		case backend.ZScore, backend.ZIncrBy:
			s.formatScores(w, 0)
		case backend.ZRange, backend.ZRevRange, backend.ZRangeByScore, backend.ZRevRangeByScore:
			s.formatScores(w, 1)
		}
		all[i] = w
	}
	return all
}

func (s *store) formatScores(w words, first int) {
	for i := first; i < len(w) && w[i] != absent; i += 2 {
		score, err := strconv.ParseFloat(w[i], 64)
		require.NoError(s.t, err, "a score is text that ParseFloat reads")
		w[i] = formatScore(score)
	}
}

func (s *store) sortPairs(w words) words {
	sorted := s.distinctPairs(w)
	require.Equal(s.t, len(w), len(sorted), "no field is given twice")
	return sorted
}

// distinctPairs sorts field, value, ... by field, and drops repeated fields.
func (s *store) distinctPairs(w words) words {
	require.Zero(s.t, len(w)%2, "each field has a value")
	values := make(map[string]string, len(w)/2)
	for pair := range slices.Chunk(w, 2) {
		values[pair[0]] = pair[1]
	}
	sorted := make(words, 0, len(w))
	for _, field := range slices.Sorted(maps.Keys(values)) {
		sorted = append(sorted, field, values[field])
	}
	return sorted
}

// distinctQuoted sorts field, string, ... and drops repeated pairs. A field may come with several strings.
func (s *store) distinctQuoted(w words) words {
	require.Zero(s.t, len(w)%2, "each field has a string")
	pairs := slices.SortedFunc(slices.Chunk(w, 2), slices.Compare)
	return append(words{}, slices.Concat(slices.CompactFunc(pairs, slices.Equal)...)...)
}

// finishScan follows the cursor of a first page to the end, and returns what all the pages held.
func (s *store) finishScan(scan backend.Op, page words) words {
	all := words{}
	for range many {
		require.NotEmpty(s.t, page, "a page starts with the next cursor")
		all = append(all, page[1:]...)
		if page[0] == "0" {
			return all
		}
		result := s.sendRead(backend.ReadPlan{Ops: []backend.Op{op(scan.Kind, scan.Key, append([]string{page[0]}, scan.Args[1:]...)...)}})[0]
		require.NoError(s.t, result.Err)
		require.Len(s.t, result.Replies, 1)
		page = wordsOf(result.Replies[0])
	}
	require.FailNow(s.t, "the cursor never came back to 0", "%s", scan)
	return nil
}

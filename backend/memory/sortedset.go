package memory

import (
	"cmp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/automap/automap/backend"
)

type scored struct {
	score  float64
	member string
}

func compareScored(a, b scored) int {
	return cmp.Or(cmp.Compare(a.score, b.score), strings.Compare(a.member, b.member))
}

type sortedSet struct {
	scores map[string]float64
	order  []scored
}

func (z *sortedSet) rank(member string) (int, bool) {
	score, ok := z.scores[member]
	if !ok {
		return 0, false
	}
	return slices.BinarySearchFunc(z.order, scored{score, member}, compareScored)
}

func (z *sortedSet) remove(member string) bool {
	i, ok := z.rank(member)
	if ok {
		z.order = slices.Delete(z.order, i, i+1)
		delete(z.scores, member)
	}
	return ok
}

func (z *sortedSet) put(member string, score float64) {
	z.remove(member)
	if z.scores == nil {
		z.scores = map[string]float64{}
	}
	z.scores[member] = score
	i, _ := slices.BinarySearchFunc(z.order, scored{score, member}, compareScored)
	z.order = slices.Insert(z.order, i, scored{score, member})
}

// byScore and byBytes compare a member with a bound.
func byScore(e scored, bound string) int {
	return cmp.Compare(e.score, floatArg(strings.TrimPrefix(bound, "(")))
}

func byBytes(e scored, bound string) int {
	switch bound {
	case "-":
		return 1
	case "+":
		return -1
	}
	return strings.Compare(e.member, bound[1:])
}

// within returns the members between two bounds. A bound that starts with "(" is left out.
func (z *sortedSet) within(low, high string, compare func(scored, string) int) []scored {
	first := func(bound string, past bool) int {
		return sort.Search(len(z.order), func(i int) bool {
			c := compare(z.order[i], bound)
			return c > 0 || c == 0 && !past
		})
	}
	from, to := first(low, low[0] == '('), first(high, high[0] != '(')
	return z.order[from:max(from, to)]
}

// listing replies with up to limit of the members, after skipping offset of them.
func listing(members []scored, offset, limit int64, reverse, withScores bool) backend.Reply {
	var reply backend.Reply
	for i := offset; i < int64(len(members)) && (limit < 0 || i-offset < limit); i++ {
		e := members[i]
		if reverse {
			e = members[int64(len(members))-1-i]
		}
		reply = append(reply, backend.Text(e.member))
		if withScores {
			reply = append(reply, scoreValue(e.score))
		}
	}
	return reply
}

func scoreValue(score float64) backend.Value {
	return backend.Text(strconv.FormatFloat(score, 'g', -1, 64))
}

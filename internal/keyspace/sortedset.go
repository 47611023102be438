package keyspace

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

// maxShifts is about the number of insertions into a sorted slice that cost as much as sorting it.
const maxShifts = 256

type sortedSet struct {
	scores map[string]float64
	// order holds the members by score. Keeping it sorted shifts the slice at each edit, so after maxShifts edits
	// without a read it is dropped, and sorted rebuilds it.
	order []scored
	edits int
}

// sorted returns the members from the lowest score.
func (z *sortedSet) sorted() []scored {
	if z.edits > maxShifts {
		z.order = make([]scored, 0, len(z.scores))
		for member, score := range z.scores {
			z.order = append(z.order, scored{score, member})
		}
		slices.SortFunc(z.order, compareScored)
	}
	z.edits = 0
	return z.order
}

// edit counts an insertion or a removal of e. It returns the position of e in order, or false if order was dropped.
func (z *sortedSet) edit(e scored) (int, bool) {
	z.edits++
	if z.edits > maxShifts {
		z.order = nil
		return 0, false
	}
	i, _ := slices.BinarySearchFunc(z.order, e, compareScored)
	return i, true
}

func (z *sortedSet) rank(member string) (int, bool) {
	score, ok := z.scores[member]
	if !ok {
		return 0, false
	}
	return slices.BinarySearchFunc(z.sorted(), scored{score, member}, compareScored)
}

func (z *sortedSet) remove(member string) {
	score, ok := z.scores[member]
	if !ok {
		return
	}
	delete(z.scores, member)
	if i, kept := z.edit(scored{score, member}); kept {
		z.order = slices.Delete(z.order, i, i+1)
	}
}

func (z *sortedSet) put(member string, score float64) {
	z.remove(member)
	put(&z.scores, member, score)
	if i, kept := z.edit(scored{score, member}); kept {
		z.order = slices.Insert(z.order, i, scored{score, member})
	}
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
	order := z.sorted()
	first := func(bound string, past bool) int {
		return sort.Search(len(order), func(i int) bool {
			c := compare(order[i], bound)
			return c > 0 || c == 0 && !past
		})
	}
	from, to := first(low, low[0] == '('), first(high, high[0] != '(')
	return order[from:max(from, to)]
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

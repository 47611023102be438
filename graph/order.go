package graph

import (
	"slices"
	"sort"

	"github.com/automap/automap/internal/layout"
)

// number gives the slots order numbers that sort them as they stand, and changes as few stored ones as it can.
func number(slots []slot) {
	kept, ok := keptAtEnds(slots)
	if !ok {
		kept = keptWithRoom(slots)
	}
	// Each other item counts on from the kept one before it, or back from the first.
	var offset int64
	if len(kept) > 0 {
		offset = slots[kept[0]].base.I - int64(kept[0])
	}
	for at := range slots {
		if len(kept) > 0 && kept[0] == at {
			offset, kept = slots[at].base.I-int64(at), kept[1:]
		}
		slots[at].i = offset + int64(at)
	}
}

// keptAtEnds returns the positions of all stored items if they are still in order with nothing new between them.
// That holds even where their numbers tie.
func keptAtEnds(slots []slot) (kept []int, ok bool) {
	for at, s := range slots {
		if s.base == nil {
			continue
		}
		if len(kept) > 0 {
			if last := slots[at-1].base; last == nil || layout.CompareItems(last.I, last.Field, s.base.I, s.base.Field) > 0 {
				return nil, false
			}
		}
		kept = append(kept, at)
	}
	return kept, true
}

// keptWithRoom returns the most stored items whose numbers leave room for the items between them. Two do if the
// number minus the position does not fall from one to the other, so this is a longest non-decreasing subsequence.
func keptWithRoom(slots []slot) []int {
	slack := func(at int) int64 { return slots[at].base.I - int64(at) }
	var tails []int
	previous := make([]int, len(slots))
	for at, s := range slots {
		if s.base == nil {
			continue
		}
		length := sort.Search(len(tails), func(k int) bool { return slack(tails[k]) > slack(at) })
		if length > 0 {
			previous[at] = tails[length-1]
		}
		tails = slices.Replace(tails, length, min(length+1, len(tails)), at)
	}
	for k := len(tails) - 1; k > 0; k-- {
		tails[k-1] = previous[tails[k]]
	}
	return tails
}

package graph

import (
	"math/bits"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/automap/automap/internal/snapshot"
)

// mostKept tries every subset of the stored items, and returns the size of the largest that leaves room for the rest.
func mostKept(slots []slot) int {
	most := 0
subsets:
	for subset := range uint(1) << len(slots) {
		last := -1
		for at, s := range slots {
			if subset>>at&1 == 0 {
				continue
			}
			if s.base == nil || last >= 0 && s.base.I-slots[last].base.I < int64(at-last) {
				continue subsets
			}
			last = at
		}
		most = max(most, bits.OnesCount(subset))
	}
	return most
}

func TestNumberSortsTheSlotsAndRewritesTheFewest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var slots []slot
		for at, i := range rapid.SliceOfNDistinct(rapid.Int64Range(-6, 12), 0, 9, rapid.ID).Draw(t, "stored") {
			s := slot{field: strconv.Itoa(at)}
			if rapid.IntRange(0, 3).Draw(t, "new") > 0 {
				s.base = &snapshot.Doc{Field: s.field, I: i}
			}
			slots = append(slots, s)
		}
		number(slots)
		kept := 0
		for at, s := range slots {
			if at > 0 {
				require.Less(t, slots[at-1].i, s.i)
			}
			if s.base != nil && s.base.I == s.i {
				kept++
			}
		}
		require.Equal(t, mostKept(slots), kept)
	})
}

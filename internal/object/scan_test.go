package object

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/session"
)

// shuffledSet is a set on a server that keeps it in a random order. A cursor is a position in that order.
type shuffledSet struct {
	members []string
	random  *rand.Rand
	// fixedPage, unless it is zero, is the size of every page.
	fixedPage int
}

func newShuffledSet(t *testing.T, length int) *shuffledSet {
	seed := rand.Uint64()
	t.Log("seed", seed)
	s := &shuffledSet{random: rand.New(rand.NewPCG(seed, 0))}
	for i := range length {
		s.members = append(s.members, strconv.Itoa(i))
	}
	return s
}

func (s *shuffledSet) failOver() {
	s.random.Shuffle(len(s.members), func(i, j int) { s.members[i], s.members[j] = s.members[j], s.members[i] })
}

func (s *shuffledSet) read(ops ...backend.Op) (replies []backend.Reply, _ error) {
	for _, op := range ops {
		if op.Kind == backend.SCard {
			replies = append(replies, backend.Reply{backend.Text(strconv.Itoa(len(s.members)))})
			continue
		}
		start, _ := strconv.Atoi(op.Args[0])
		size, _ := strconv.Atoi(op.Args[1])
		if s.fixedPage != 0 {
			size = s.fixedPage
		}
		end := min(start+size, len(s.members))
		reply := backend.Reply{backend.Text(strconv.Itoa(end % len(s.members)))}
		for _, member := range s.members[start:end] {
			reply = append(reply, backend.Text(member))
		}
		replies = append(replies, reply)
	}
	return replies, nil
}

// scan returns the finished scan and all that it gave. It calls between before each page but the first.
func (s *shuffledSet) scan(t *testing.T, size int, between func(pages int)) (sc Scan, given []string) {
	sc.Kind = layout.KindIn(backend.TypeSet)
	for pages := 0; !sc.Done; pages++ {
		require.Less(t, pages, 10_000, "the scan does not end")
		if pages > 0 {
			between(pages)
		}
		require.NoError(t, session.Reader(s.read).Ask(sc.Next(size, func(page backend.Reply) {
			for _, member := range page {
				given = append(given, member.Text)
			}
		})...))
	}
	return sc, given
}

func TestAScanOfOnePageIsOneOp(t *testing.T) {
	sc := Scan{Kind: layout.KindIn(backend.TypeSet)}
	require.Len(t, sc.Next(100, nil), 1)
}

func TestAQuietScanGivesEachElementOnce(t *testing.T) {
	for length := 1; length < 100; length++ {
		set := newShuffledSet(t, length)
		_, given := set.scan(t, 1, func(int) {})
		require.Equal(t, set.members, given)
	}
}

func TestAScanMissesNothingHoweverOftenTheOrderChanges(t *testing.T) {
	for _, length := range []int{15, 30, 60, 150, 2000} {
		set := newShuffledSet(t, length)
		for every := range 100 {
			_, given := set.scan(t, 10, func(pages int) {
				if pages%(every%4+1) == 0 {
					set.failOver()
				}
			})
			require.Equal(t, length, len(slices.Compact(slices.Sorted(slices.Values(given)))))
		}
	}
}

func TestALongScanGoesOnBesideAWriterThatReplacesHalfOfTheSample(t *testing.T) {
	set := newShuffledSet(t, 20_000)
	sc, _ := set.scan(t, 100, func(pages int) {
		for i := range sampleSize / 2 {
			set.members[2*i] = strconv.Itoa(-pages*sampleSize - i)
		}
	})
	require.Zero(t, sc.restarts)
}

func TestAScanEndsOnADriverThatIgnoresTheSizeOfAPage(t *testing.T) {
	set := newShuffledSet(t, 100)
	set.fixedPage = 3
	_, given := set.scan(t, 10, func(int) {})
	require.Subset(t, given, set.members)
}

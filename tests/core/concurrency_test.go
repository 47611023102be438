package core_test

import (
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func increment(b *Building) error {
	b.Count++
	return nil
}

// raceIncrements shares the writers among several repositories, which can learn of each other only from the store.
func raceIncrements(t *testing.T, bed *testbed.Bed, writers, each int) {
	repos := []*automap.Repository[Building]{holding(t, bed.Backend, &Building{ID: "foo"}), must.Open[Building](t, bed.Other())}
	var running sync.WaitGroup
	for i := range writers {
		running.Go(func() {
			for range each {
				assert.NoError(t, testbed.ErrOf(repos[i%len(repos)].Update(t.Context(), "foo", increment)))
			}
		})
	}
	running.Wait()
	assert.EqualValues(t, writers*each, must.Fetch(t, repos[0], "foo").Count)
}

func TestNoIncrementIsLost(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		raceIncrements(t, bed, testbed.Scale(16, 64), testbed.Scale(5, 50))
	})
}

// generation returns three levels of nodes that all hold n. Which nodes there are depends on n too.
func generation(n, depth int) (kids automap.List[*Node]) {
	for i := 0; depth > 0 && i < 2; i++ {
		kids = append(kids, &Node{ID: strconv.Itoa((n + i) % 3), N: n, Kids: generation(n, depth-1)})
	}
	return kids
}

func TestReadersSeeOneGeneration(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		tree := &Tree{ID: "t", Kids: generation(0, 3)}
		writer, reader := holding(t, bed.Backend, tree), must.Open[Tree](t, bed.Other())
		var (
			readers sync.WaitGroup
			done    atomic.Bool
		)
		for range 3 {
			readers.Go(func() {
				for last := 0; !done.Load(); {
					got, err := reader.Fetch(t.Context(), "t")
					if !assert.NoError(t, err) || !assert.Equal(t, generation(got.N, 3), got.Kids) || !assert.GreaterOrEqual(t, got.N, last) {
						return
					}
					last = got.N
				}
			})
		}
		for n := 1; n <= testbed.Scale(40, 200); n++ {
			tree.N, tree.Kids = n, generation(n, 3)
			assert.NoError(t, writer.Save(t.Context(), tree))
		}
		done.Store(true)
		readers.Wait()
	})
}

// A race may never hit a given gap, so this puts a write into each.
func TestAWriteBetweenTheReadsOfAFetch(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		tree, counting := &Tree{ID: "t", Kids: generation(0, 3)}, testbed.Count(bed.Backend)
		writer, reader := holding(t, bed.Backend, tree), must.Open[Tree](t, counting)
		before := func(reads []int, write func() error) {
			counting.Reset()
			counting.SetHooks(testbed.Hooks{BeforeRead: func([]backend.ReadPlan) error {
				if slices.Contains(reads, counting.RoundTrips()) {
					return write()
				}
				return nil
			}})
		}
		for _, reads := range [][]int{{2}, {3}, {2, 3}, {2, 3, 4, 5}} {
			before(reads, func() error {
				tree.N++
				tree.Kids = generation(tree.N, 3)
				return writer.Save(t.Context(), tree)
			})
			got := must.Fetch(t, reader, "t")
			assert.Equal(t, tree.N, got.N, reads)
			assert.Equal(t, tree.Kids, got.Kids, reads)
		}
		before([]int{3}, func() error { return writer.Delete(t.Context(), "t") })
		assert.ErrorIs(t, testbed.ErrOf(reader.Fetch(t.Context(), "t")), automap.ErrNotFound)
	})
}

package conformance

import (
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/stretchr/testify/assert"

	"github.com/automap/automap/backend"
)

// The size of a race: how many goroutines write, and how often each does.
const (
	racers = 4
	rounds = 40
)

func concurrencyCases() []testCase {
	return []testCase{
		{"concurrent/snapshot", "A read plan sees all of a write plan or none of it.", checkSnapshots},
		{"concurrent/guard", "No write comes between a plan's guards and its ops.", checkNoLostUpdate},
		{"concurrent/once", "Each write is applied once, and each caller gets its own reply.", checkOwnReplies},
	}
}

// race runs step in several goroutines at once, for some rounds or until the case has failed.
// A step must not stop the test, since only the test's own goroutine can.
func (s *store) race(step func(racer, round int)) {
	var running sync.WaitGroup
	for racer := range racers {
		running.Go(func() {
			for round := 0; round < rounds && !s.t.Failed(); round++ {
				step(racer, round)
			}
		})
	}
	running.Wait()
}

// glance returns the replies to a plan as one list, or nil after failing the case. Any goroutine may call it.
func glance(s *store, plan backend.ReadPlan) words {
	results, err := s.backend.Read(s.t.Context(), plan)
	if !assert.NoError(s.t, err) || !assert.Len(s.t, results, 1) || !assert.NoError(s.t, results[0].Err) {
		return nil
	}
	return wordsOf(slices.Concat(results[0].Replies...))
}

// stamp returns a plan that writes one value to several keys, and a plan that reads them back.
func stamp(value string) (write backend.WritePlan, read backend.ReadPlan) {
	for i := range 4 {
		text, hash := textKey+decimal(i), hashKey+decimal(i)
		write.Ops = append(write.Ops, op(backend.Set, text, value), op(backend.Unlink, hash), op(backend.HSet, hash, "f", value))
		read.Ops = append(read.Ops, op(backend.Get, text), op(backend.HMGet, hash, "f"))
	}
	return write, read
}

func checkSnapshots(s *store) { raceStamps(s, false) }

func raceStamps(s *store, allowStale bool) {
	first, read := stamp("first")
	read.AllowStale = allowStale
	s.need(read.Ops...)
	s.write(first.Ops...)
	var (
		done    atomic.Bool
		readers sync.WaitGroup
	)
	for range 2 {
		readers.Go(func() {
			for more := true; more; more = !done.Load() && !s.t.Failed() {
				seen := glance(s, read)
				assert.Len(s.t, slices.Compact(slices.Clone(seen)), 1, "these were never stored together: %q", seen)
			}
		})
	}
	s.race(func(racer, round int) {
		plan, _ := stamp(decimal(racer*rounds + round))
		_, err := s.sendWrite(s.t.Context(), plan)
		assert.NoError(s.t, err)
	})
	done.Store(true)
	readers.Wait()
}

func checkNoLostUpdate(s *store) {
	s.need(op(backend.Equals, numberKey))
	s.write(op(backend.Set, numberKey, "0"))
	var applied atomic.Int64
	s.race(func(int, int) {
		seen := glance(s, reading(op(backend.Get, numberKey)))
		if !assert.Len(s.t, seen, 1) {
			return
		}
		n, err := strconv.Atoi(seen[0])
		assert.NoError(s.t, err)
		result, err := s.sendWrite(s.t.Context(), backend.WritePlan{
			Guards: []backend.Op{op(backend.Equals, numberKey, seen[0])},
			Ops:    []backend.Op{op(backend.Set, numberKey, decimal(n+1))},
		})
		if assert.NoError(s.t, err) && result.Failed == nil {
			applied.Add(1)
		}
	})
	s.expect(backend.Dump{numberKey: text(decimal(applied.Load()))})
	assert.GreaterOrEqual(s.t, applied.Load(), int64(rounds), "a guard fails only because another write was applied")
}

func checkOwnReplies(s *store) {
	s.need(op(backend.RPush, listKey))
	var lengths [racers * rounds]words
	s.race(func(racer, round int) {
		id := racer*rounds + round
		result, err := s.sendWrite(s.t.Context(), writing(op(backend.RPush, listKey, decimal(id))))
		assert.NoError(s.t, err)
		lengths[id] = wordsOf(slices.Concat(result.Replies...))
	})
	stored := s.dump()[listKey].List
	assert.Len(s.t, stored, len(lengths))
	for id, length := range lengths {
		assert.Equal(s.t, words{decimal(slices.Index(stored, decimal(id)) + 1)}, length, "the reply to write %d", id)
	}
}

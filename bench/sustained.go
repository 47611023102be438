package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

const workers = 20

// crew is the workers of one mapper. Each cycles a building of its own, with a hundred realistic flats.
type crew struct {
	entrant[[]*realisticFlat]
	ids       [workers]string
	cycles    [workers]int
	elapsed   time.Duration
	serverCPU time.Duration
	// latencies holds the nanoseconds of every cycle.
	latencies []float64
	// heaps holds the live heap after each turn.
	heaps []float64
}

// sustained runs automap for a minute. The mappers beside it get turns a third as long, to keep the whole run short.
func sustained(ctx context.Context, r *rig) error {
	list, err := entrants(ctx, r, hundredRealistic, ours, withCache, oneKey)
	if err = errors.Join(err, r.flush(ctx)); err != nil {
		return err
	}
	crews := make([]*crew, len(list))
	for i, e := range list {
		crews[i] = &crew{entrant: e}
		for w := range workers {
			crews[i].ids[w] = objectID(i, w)
			if err := e.Create(ctx, crews[i].ids[w], hundredRealistic.sample()); err != nil {
				return err
			}
		}
	}
	for range r.effort.sustainedTurns {
		for _, i := range rand.Perm(len(crews)) {
			c, length := crews[i], r.effort.sustainedTurn
			if c.name != ours {
				length /= 3
			}
			if err := c.work(ctx, r, length); err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			heap := liveHeap()
			// The measurements are no part of the mappers' heap.
			for _, c := range crews {
				heap -= 8 * float64(cap(c.latencies))
			}
			c.heaps = append(c.heaps, heap)
		}
	}
	var rows [][]string
	for _, c := range crews {
		if err := c.check(ctx); err != nil {
			return fmt.Errorf("%s: the result is wrong: %w", c.name, err)
		}
		early, late := c.heapTrend()
		rows = append(rows, []string{
			c.name, c.elapsed.Round(100 * time.Millisecond).String(), fmt.Sprintf("%.0f", c.rate()),
			duration(quantile(c.latencies, 0.5)), duration(quantile(c.latencies, 0.99)),
			duration(float64(c.serverCPU) / float64(len(c.latencies))), size(early), size(late),
		})
	}
	r.report.table([]string{"contender", "ran for", "cycles a second", "p50", "p99", "server CPU", "heap, early", "heap, late"}, rows)
	r.report.target("cycles a second, one key ÷ automap", crews[2].rate()/crews[0].rate(), 1)
	early, late := crews[0].heapTrend()
	r.report.target("live heap, late ÷ early", late/early, 1.1)
	return nil
}

func (c *crew) rate() float64 { return float64(len(c.latencies)) / c.elapsed.Seconds() }

// heapTrend returns the median live heap in each half of the run.
func (c *crew) heapTrend() (early, late float64) {
	half := len(c.heaps) / 2
	return quantile(c.heaps[:half], 0.5), quantile(c.heaps[half:], 0.5)
}

// work is one turn.
func (c *crew) work(ctx context.Context, r *rig, length time.Duration) error {
	before, err := r.usage()
	if err != nil {
		return err
	}
	var (
		group     sync.WaitGroup
		latencies [workers][]float64
		failures  [workers]error
	)
	start := time.Now()
	for w, id := range c.ids {
		group.Go(func() {
			for more := true; more; more = failures[w] == nil && time.Since(start) < length {
				began := time.Now()
				failures[w] = c.Cycle(ctx, id, hundredRealistic.edit)
				latencies[w] = append(latencies[w], float64(time.Since(began)))
			}
		})
	}
	group.Wait()
	c.elapsed += time.Since(start)
	after, err := r.usage()
	if err = errors.Join(err, errors.Join(failures[:]...)); err != nil {
		return err
	}
	c.serverCPU += after.minus(before).cpu
	c.latencies = append(c.latencies, slices.Concat(latencies[:]...)...)
	for w := range c.ids {
		c.cycles[w] += len(latencies[w])
	}
	return nil
}

// check fails unless every edit is stored.
func (c *crew) check(ctx context.Context) error {
	for w, id := range c.ids {
		if err := hundredRealistic.checkStored(ctx, c.witness, id, hundredRealistic.edited(c.cycles[w])); err != nil {
			return err
		}
	}
	return nil
}

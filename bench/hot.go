package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/pprof"
	"sync"
	"time"

	"github.com/automap/automap"
)

// The sections in this file count the updates a second of one object that many goroutines write.

const (
	mostWriters = 256
	// hotMinimum is the least that mostWriters may achieve, over what one writer does.
	hotMinimum = 0.7
	// A call fails if it is still running this many turns after its own turn has ended.
	graceTurns = 4
)

var writerCounts = []int{1, 16, mostWriters}

func hotSections() []section {
	return []section{
		hotSection(accounts, func(a *account) int64 { return a.Logins }),
		hotSection(hundredRealistic, func(flats []*realisticFlat) int64 { return flats[len(flats)/2].Rent }),
	}
}

// hotSection takes the function that reads the number to which each edit adds 1.
func hotSection[C any](s subject[C], count func(C) int64) section {
	return section{"hot/" + s.name, func(ctx context.Context, r *rig) error {
		crowds, err := newRace(r, s).gather(ctx, count)
		if err != nil || len(crowds) == 0 {
			return err
		}
		for range r.effort.hotTurns {
			for _, i := range rand.Perm(len(crowds)) {
				crowds[i].work(ctx, r.effort.hotTurn)
			}
		}
		for _, c := range crowds {
			stored, err := c.storedEdits(ctx)
			if err == nil {
				err = c.check(stored)
			}
			if err != nil {
				return fmt.Errorf("%s, %d writers: %w", c.name, c.writers, err)
			}
		}
		r.report.crowds(crowds)
		return nil
	}}
}

// gather empties the server, and returns the crowds of each contender in the order of writerCounts.
func (r race[C]) gather(ctx context.Context, count func(C) int64) ([]*crowd, error) {
	if err := r.flush(ctx); err != nil {
		return nil, err
	}
	var crowds []*crowd
	for _, locks := range []bool{false, true} {
		list, err := entrants(ctx, r.rig, r.subject, updating, updatingWithCache)
		if err != nil {
			return nil, err
		}
		for _, e := range list {
			if locks {
				e.name += ", behind a mutex"
			}
			if !r.chosen(e.name) {
				continue
			}
			for _, writers := range writerCounts {
				id := objectID(len(crowds), 0)
				if err := e.Create(ctx, id, r.content); err != nil {
					return nil, err
				}
				crowds = append(crowds, &crowd{
					name: e.name, writers: writers, locks: locks,
					update: func(ctx context.Context) error { return e.Cycle(ctx, id, r.edit) },
					storedEdits: func(ctx context.Context) (int, error) {
						content, err := e.witness.Fetch(ctx, id)
						if err != nil {
							return 0, err
						}
						return int(count(content) - count(r.content)), nil
					},
				})
			}
		}
	}
	return crowds, nil
}

// crowd is some goroutines that all update one object.
type crowd struct {
	name    string
	writers int
	// locks says that each writer holds turnstile during its call, so that no two conflict.
	locks       bool
	turnstile   sync.Mutex
	update      func(context.Context) error
	storedEdits func(context.Context) (int, error)

	// rates holds the updates a second of each turn.
	rates []float64

	mu sync.Mutex
	// unknown counts those of the failed calls that may have been applied.
	succeeded, failed, unknown int
	// latencies holds the nanoseconds of every call, failed or not.
	latencies []float64
}

// work is one turn. Its rate leaves out the calls that end after it, since those meet ever fewer rivals.
func (c *crowd) work(ctx context.Context, length time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, (1+graceTurns)*length)
	defer cancel()
	var group sync.WaitGroup
	before, start := c.successes(), time.Now()
	pprof.Do(ctx, pprof.Labels("contender", c.name), func(ctx context.Context) {
		for range c.writers {
			group.Go(func() {
				for more := true; more; more = time.Since(start) < length {
					c.call(ctx)
				}
			})
		}
	})
	time.Sleep(time.Until(start.Add(length)))
	c.rates = append(c.rates, float64(c.successes()-before)/time.Since(start).Seconds())
	group.Wait()
}

func (c *crowd) call(ctx context.Context) {
	began := time.Now()
	if c.locks {
		c.turnstile.Lock()
		defer c.turnstile.Unlock()
	}
	err := c.update(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latencies = append(c.latencies, float64(time.Since(began)))
	if err == nil {
		c.succeeded++
		return
	}
	c.failed++
	if errors.Is(err, automap.ErrOutcomeUnknown) {
		c.unknown++
	}
}

func (c *crowd) successes() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.succeeded
}

// check fails if an update that succeeded is missing, or if one was applied twice or although it had failed for sure.
func (c *crowd) check(storedEdits int) error {
	if storedEdits < c.succeeded || storedEdits > c.succeeded+c.unknown {
		return fmt.Errorf("the result is wrong: %d updates are stored, but %d succeeded and %d have an unknown outcome",
			storedEdits, c.succeeded, c.unknown)
	}
	return nil
}

func (c *crowd) rate() float64 { return quantile(c.rates, 0.5) }

// crowds reports crowds in the order that gather gives them.
func (r *report) crowds(crowds []*crowd) {
	// alone holds the rate of each contender's single writer. It is at least 1, since it is a divisor.
	alone := map[string]float64{}
	var rows [][]string
	for _, c := range crowds {
		if c.writers == 1 {
			alone[c.name] = max(c.rate(), 1)
		}
		rows = append(rows, []string{
			c.name, fmt.Sprint(c.writers), fmt.Sprintf("%.0f", c.rate()), fmt.Sprintf("%.2f", c.rate()/alone[c.name]),
			duration(quantile(c.latencies, 0.5)), duration(quantile(c.latencies, 0.99)), fmt.Sprint(c.failed),
		})
	}
	r.table([]string{"contender", "writers", "updates a second", "÷ one writer", "p50", "p99", "failed calls"}, rows)
	for _, c := range crowds {
		if c.writers == mostWriters && !c.locks {
			r.minimum(fmt.Sprintf("%s: %d writers ÷ 1", c.name, c.writers), c.rate()/alone[c.name], hotMinimum)
		}
	}
}

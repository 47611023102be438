package main

import (
	"context"
	"fmt"
	"slices"
)

// The sections in this file set automap against one key, for each of four operations.

// limits bound the time of automap over that of one key. The goal lies beyond the target. Zero means none.
type limits struct{ target, goal float64 }

// row holds the limits for one subject.
type row struct {
	fetch, cycle, create, cachedCycle limits
	// cachedFetch holds the targets for the fetches that a cache answers.
	cachedFetch []goal
}

func everydaySections() []section {
	return slices.Concat(
		rowSections(accounts, row{
			fetch: limits{target: 1.1}, cycle: limits{target: 1.25}, create: limits{target: 1.2}, cachedCycle: limits{target: 0.8},
		}),
		rowSections(buildings(realisticFlats, 10), row{
			fetch: limits{target: 0.85}, cycle: limits{target: 1}, create: limits{target: 1.3}, cachedCycle: limits{target: 0.6},
		}),
		rowSections(buildings(smallFlats, targetFlats), row{
			fetch: limits{target: 1.05}, cycle: limits{target: 1.2}, create: limits{target: 2.3}, cachedCycle: limits{target: 0.7},
			cachedFetch: []goal{{withCache, oneKey, 0.5}, {withClientCache, oneKey, 0.06}},
		}),
		rowSections(hundredRealistic, row{
			fetch: limits{target: 0.65, goal: 0.45}, cycle: limits{target: 0.62, goal: 0.45},
			create: limits{target: 1.5}, cachedCycle: limits{target: 0.3},
			cachedFetch: []goal{{withCache, oneKey, 0.25}, {withClientCache, oneKey, 0.13}},
		}),
	)
}

func largeSections(e effort) []section {
	return slices.Concat(
		rowSections(buildings(smallFlats, e.manyFlats), row{}), rowSections(buildings(realisticFlats, e.manyFlats), row{}),
	)
}

// cell is an operation with its floor and its limits. The first of its entrants stands for automap.
type cell[C any] struct {
	operation[C]
	floor func(race[C], context.Context, variant) (contender, error)
	limits
}

func rowSections[C any](s subject[C], limits row) []section {
	against := func(ours ...string) []string { return append(ours, oneKey, oneKeyFastJSON, byHand) }
	var list []section
	for _, c := range []cell[C]{
		{operation[C]{"fetch", against(ours, withCache, withClientCache), race[C].fetch, limits.cachedFetch}, race[C].floorFetch, limits.fetch},
		{operation[C]{"cycle", against(ours), race[C].cycle, nil}, race[C].floorCycle, limits.cycle},
		{operation[C]{"create", append(against(ours), oneKeySetNX), race[C].create, nil}, race[C].floorCreate, limits.create},
		{operation[C]{"cached-cycle", against(updatingWithCache), race[C].cycle, nil}, race[C].floorCycle, limits.cachedCycle},
	} {
		list = append(list, section{c.name + "/" + s.name, func(ctx context.Context, r *rig) error {
			return c.run(ctx, newRace(r, s))
		}})
	}
	return list
}

func (c cell[C]) run(ctx context.Context, r race[C]) error {
	contenders, err := r.lineUp(ctx, c.operation)
	if err != nil {
		return err
	}
	judged := c.entrants[0]
	bare, err := c.floor(r, ctx, variants[judged])
	if err != nil {
		return fmt.Errorf("%s: %w", floor, err)
	}
	times, err := r.measure(ctx, append(contenders, bare))
	if err != nil {
		return err
	}
	if c.target > 0 {
		r.report.goals(times, []goal{{judged, oneKey, c.target}})
	}
	r.report.goals(times, c.goals)
	r.report.standing(times, judged, c.limits)
	return nil
}

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/automap/automap/internal/redistest"
)

// The sections in this file compare automap with an option to automap without it.

const (
	// evictionLimit is the most that WithEviction may multiply the time of a fetch or a cycle by.
	evictionLimit = 1.15
	// slidingTTL is so long that no slide is due within a run.
	slidingTTL = 24 * time.Hour
)

func evictionSections[F any](kind flatKind[F], sizes ...int) []section {
	var list []section
	for _, n := range sizes {
		fetchers := []string{ours, withEviction}
		goals := []goal{{withEviction, ours, evictionLimit}}
		fetchGoals := goals
		if n == targetFlats {
			fetchers = append(fetchers, withCache, withCacheAndEviction)
			fetchGoals = append(fetchGoals, goal{withCacheAndEviction, withCache, evictionLimit})
		}
		for _, op := range []operation[[]*F]{
			{name: "fetch", entrants: fetchers, enter: race[[]*F].fetch, goals: fetchGoals},
			{name: "cycle", entrants: []string{ours, withEviction}, enter: race[[]*F].cycle, goals: goals},
		} {
			list = append(list, section{fmt.Sprintf("eviction/%s/%s/%d", op.name, kind.name, n), func(ctx context.Context, r *rig) error {
				return newRace(r, buildings(kind, n)).compareOptions(ctx, op)
			}})
		}
	}
	return list
}

// compareOptions is run without a floor, and with ratios to the contenders that lack the options.
func (r race[C]) compareOptions(ctx context.Context, op operation[C]) error {
	contenders, err := r.lineUp(ctx, op)
	if err != nil {
		return err
	}
	for i, c := range contenders {
		contenders[i].reference = c.name == ours || c.name == withCache
		contenders[i].owns = rootKey(objectID(i, 0))
		contenders[i].check = func() error { return errors.Join(c.check(), r.checkOptions(ctx, c.name, objectID(i, 0))) }
	}
	return r.compare(ctx, contenders, op.goals...)
}

// checkOptions fails unless an object has a manifest and a deadline just if its contender's options call for them.
func (r race[C]) checkOptions(ctx context.Context, name, id string) error {
	pipe := r.admin.Pipeline()
	meta, ttl := pipe.HGetAll(ctx, rootKey(id)+"::meta"), pipe.TTL(ctx, rootKey(id))
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	v := variants[name]
	return errors.Join(
		same("whether the manifest counts", v.evicts, meta.Val()["manifest"] == meta.Val()["rev"]),
		same("whether there is a deadline", v.slides, ttl.Val() > 0),
	)
}

// slidingSection times a fetch that need not slide, and counts its round trips.
func slidingSection[F any](kind flatKind[F]) section {
	return section{fmt.Sprintf("sliding/fetch/%s/%d", kind.name, targetFlats), func(ctx context.Context, r *rig) error {
		sliding := newRace(r, buildings(kind, targetFlats))
		sliders := []string{withSliding, withSlidingAndEviction}
		if err := sliding.compareOptions(ctx, operation[[]*F]{entrants: append([]string{ours}, sliders...), enter: race[[]*F].fetch}); err != nil {
			return err
		}
		for _, name := range sliders {
			trips, err := sliding.roundTripsOfFetch(ctx, name)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			r.report.target("round trips of "+name, trips, 1)
		}
		return nil
	}}
}

// roundTripsOfFetch counts on the wire, through a proxy. It returns the median, which leaves out the fetches that open
// a connection, load a script, or meet a client's ping.
func (r race[C]) roundTripsOfFetch(ctx context.Context, name string) (float64, error) {
	proxy, err := redistest.LaunchProxy(r.Addr)
	if err != nil {
		return 0, err
	}
	defer proxy.Stop()
	c, err := r.dial(proxy.Addr)
	if err != nil {
		return 0, err
	}
	defer c.close()
	m, err := r.automapper(c.backend(), variants[name])
	if err != nil {
		return 0, err
	}
	const id = "counted"
	if err := errors.Join(r.flush(ctx), m.Create(ctx, id, r.content)); err != nil {
		return 0, err
	}
	trips := make([]float64, 51)
	for i := range trips {
		proxy.ResetTraffic()
		if err := r.checkStored(ctx, m, id, r.content); err != nil {
			return 0, err
		}
		trips[i] = float64(proxy.Traffic().RoundTrips)
	}
	return quantile(trips, 0.5), nil
}

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"
)

// rig is what a section runs on.
type rig struct {
	*server
	client client
	// dial makes another client of the same driver.
	dial dialer
	// others holds the clients that anotherClient has made.
	others []client
	effort effort
	report *report
	// contenders, if set, matches the names of the contenders that are to run.
	contenders *regexp.Regexp
}

// anotherClient returns a new client that is closed with the rig.
func (r *rig) anotherClient() (client, error) {
	c, err := r.dial(r.Addr)
	if err == nil {
		r.others = append(r.others, c)
	}
	return c, err
}

func (r *rig) close() {
	for _, c := range append(r.others, r.client) {
		c.close()
	}
}

// contender is one way to do a section's job.
type contender struct {
	name string
	// reference says that the report gives the others' times as ratios to this one's.
	reference bool
	// prepare, if set, runs off the clock before each turn of n operations.
	prepare func(n int) error
	// do is the operation. Its argument counts from 0 in each turn.
	do func(i int) error
	// check runs after a first turn of checkedOps operations, and fails unless they did the whole job.
	check func() error
	// owns, if set, is the prefix of the keys of one object that the first turn stored.
	owns string
}

// checkedOps is more than one, so that a check also sees an operation that follows another, or hits a cache.
const checkedOps = 3

// cost is that of one operation. Times are in nanoseconds.
type cost struct {
	time, allocs, allocated   float64
	serverCPU, sent, received float64
}

// result holds a contender's typical cost.
type result struct {
	contender
	cost
	memory int64
}

// goal is a target: the time of one contender over that of another is at most limit.
type goal struct {
	of, over string
	limit    float64
}

// compare measures the contenders, and reports them and the goals. Goals for an absent contender are left out.
func (r *rig) compare(ctx context.Context, contenders []contender, goals ...goal) error {
	t, err := r.measure(ctx, contenders)
	if err == nil {
		r.report.goals(t, goals)
	}
	return err
}

// timings holds the typical nanoseconds of each contender, by its name.
type timings map[string]float64

// ratio returns the time of one contender over that of another, unless one of them has not run.
func (t timings) ratio(of, over string) (ratio float64, ok bool) {
	if t[of] == 0 || t[over] == 0 {
		return 0, false
	}
	return t[of] / t[over], true
}

// chosen reports whether -contender lets a contender run.
func (r *rig) chosen(name string) bool { return r.contenders == nil || r.contenders.MatchString(name) }

// measure checks the chosen contenders, times them in turns, and reports their costs.
func (r *rig) measure(ctx context.Context, contenders []contender) (timings, error) {
	contenders = slices.DeleteFunc(slices.Clone(contenders), func(c contender) bool { return !r.chosen(c.name) })
	if len(contenders) == 0 {
		return nil, nil
	}
	results := make([]result, len(contenders))
	ops := make([]int, len(contenders))
	for i, c := range contenders {
		var err error
		if results[i], err = r.admit(ctx, c); err == nil {
			ops[i], err = r.calibrate(ctx, c)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
	}
	runtime.GC()
	turns := make([][]cost, len(contenders))
	for round, start := 0, time.Now(); round < r.effort.rounds || time.Since(start) < r.effort.budget; round++ {
		for _, i := range rand.Perm(len(contenders)) {
			spent, err := r.turn(ctx, contenders[i], ops[i])
			if err != nil {
				return nil, fmt.Errorf("%s: %w", contenders[i].name, err)
			}
			turns[i] = append(turns[i], spent)
		}
	}
	times := timings{}
	for i := range results {
		results[i].cost = typical(turns[i])
		times[results[i].name] = results[i].time
	}
	r.report.results(results)
	return times, nil
}

func (r *rig) admit(ctx context.Context, c contender) (result, error) {
	if _, err := r.turn(ctx, c, checkedOps); err != nil {
		return result{}, err
	}
	if err := c.check(); err != nil {
		return result{}, fmt.Errorf("the result is wrong: %w", err)
	}
	if c.owns == "" {
		return result{contender: c}, nil
	}
	memory, err := r.memory(ctx, c.owns)
	return result{contender: c, memory: memory}, err
}

// calibrate returns the number of operations that fill a turn.
func (r *rig) calibrate(ctx context.Context, c contender) (int, error) {
	for n := 1; ; n *= 4 {
		spent, err := r.turn(ctx, c, n)
		if err != nil {
			return 0, err
		}
		if fit := int(float64(r.effort.turn) / spent.time); fit < 4*n {
			return max(fit, 1), nil
		}
	}
}

// turn runs n operations, and returns their mean cost, which so includes the garbage collector's share.
func (r *rig) turn(ctx context.Context, c contender, n int) (cost, error) {
	if c.prepare != nil {
		if err := c.prepare(n); err != nil {
			return cost{}, err
		}
	}
	// The first two readings tell what a reading itself costs the server.
	idle, err := r.usage()
	if err != nil {
		return cost{}, err
	}
	before, err := r.usage()
	if err != nil {
		return cost{}, err
	}
	var (
		heapBefore, heapAfter runtime.MemStats
		elapsed               time.Duration
	)
	pprof.Do(ctx, pprof.Labels("contender", c.name), func(context.Context) {
		runtime.ReadMemStats(&heapBefore)
		start := time.Now()
		for i := 0; i < n && err == nil; i++ {
			err = c.do(i)
		}
		elapsed = time.Since(start)
		runtime.ReadMemStats(&heapAfter)
	})
	if err != nil {
		return cost{}, err
	}
	after, err := r.usage()
	used := after.minus(before).minus(before.minus(idle))
	each := func(total float64) float64 { return max(total, 0) / float64(n) }
	return cost{
		time:      each(float64(elapsed)),
		allocs:    each(float64(heapAfter.Mallocs - heapBefore.Mallocs)),
		allocated: each(float64(heapAfter.TotalAlloc - heapBefore.TotalAlloc)),
		serverCPU: each(float64(used.cpu)), sent: each(used.sent), received: each(used.received),
	}, err
}

// typical returns the mean cost of the turns, without the lowest and the highest tenth of each figure. A median would be less
// steady: a round trip takes one of two times, depending on whether the server has to be woken on another core.
func typical(turns []cost) cost {
	mean := func(of func(cost) float64) (sum float64) {
		values := make([]float64, len(turns))
		for i, turn := range turns {
			values[i] = of(turn)
		}
		slices.Sort(values)
		middle := values[len(values)/10 : len(values)-len(values)/10]
		for _, value := range middle {
			sum += value
		}
		return sum / float64(len(middle))
	}
	return cost{
		time:      mean(func(c cost) float64 { return c.time }),
		allocs:    mean(func(c cost) float64 { return c.allocs }),
		allocated: mean(func(c cost) float64 { return c.allocated }),
		serverCPU: mean(func(c cost) float64 { return c.serverCPU }),
		sent:      mean(func(c cost) float64 { return c.sent }),
		received:  mean(func(c cost) float64 { return c.received }),
	}
}

// quantile sorts values, and returns the one that a share q of them lie below.
func quantile(values []float64, q float64) float64 {
	slices.Sort(values)
	return values[int(q*float64(len(values)))]
}

// liveHeap returns the bytes that are still reachable.
func liveHeap() float64 {
	// A sync.Pool gives up its contents at the second collection.
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

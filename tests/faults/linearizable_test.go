package faults_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// register holds one number in two keys. Each write has a number of its own, and 0 stands for no object.
type register struct {
	automap.Root
	ID     string              `json:"id"`
	Number int64               `json:"number"`
	Copy   automap.List[int64] `json:"copy"`
}

func (r *register) set(n int64) *register {
	r.Number, r.Copy = n, automap.List[int64]{n}
	return r
}

// number gives a torn register a number that nobody wrote.
func (r *register) number() int64 {
	if !slices.Equal(r.Copy, []int64{r.Number}) {
		return -1
	}
	return r.Number
}

// call is an operation on a register, with its result.
type call struct {
	method string
	// saw is the number that the call read or built on, and wrote the one that it stores.
	saw, wrote int64
	err        error
}

// specification is a register with no concurrency. A call with an unknown outcome never returns, so the checker can
// put it last if it had no effect.
var specification = porcupine.Model{
	Init: func() any { return int64(0) },
	Step: func(state, input, _ any) (bool, any) {
		held, c := state.(int64), input.(call)
		switch {
		case errors.Is(c.err, automap.ErrNotFound):
			return held == 0, held
		case errors.Is(c.err, automap.ErrExists):
			return held != 0 && c.method == "Save", held
		case errors.Is(c.err, automap.ErrConflict):
			return held != 0 && held != c.saw && c.method == "Save", held
		case c.method == "Fetch":
			return held == c.saw, held
		case c.method == "Replace", c.method == "Delete", held == c.saw:
			return true, c.wrote
		}
		return errors.Is(c.err, automap.ErrOutcomeUnknown), held
	},
}

// client makes random calls on one register.
type client struct {
	repo   *automap.Repository[register]
	id     string
	random *rand.Rand
	// held is the copy that the client fetched or saved last, if any.
	held *register
}

func (c *client) call(ctx context.Context, n int64) call {
	fresh := (&register{ID: c.id}).set(n)
	switch choice := c.random.IntN(20); {
	case choice < 6:
		var err error
		if c.held, err = c.repo.Fetch(ctx, c.id); err != nil {
			return call{method: "Fetch", err: err}
		}
		return call{method: "Fetch", saw: c.held.number()}
	case choice < 13:
		result := call{method: "Save", wrote: n}
		if c.held == nil {
			c.held = fresh
		} else {
			result.saw = c.held.number()
		}
		if result.err = c.repo.Save(ctx, c.held.set(n)); result.err != nil {
			c.held = nil
		}
		return result
	case choice < 17:
		result := call{method: "Update", wrote: n}
		_, result.err = c.repo.Update(ctx, c.id, func(r *register) error {
			result.saw = r.number()
			r.set(n)
			return nil
		})
		return result
	case choice < 19:
		return call{method: "Replace", wrote: n, err: c.repo.Replace(ctx, fresh)}
	}
	return call{method: "Delete", err: c.repo.Delete(ctx, c.id)}
}

// history has two clients on each repository work on one register.
func history(t *testing.T, repos []*automap.Repository[register], id string, seed uint64) []porcupine.Operation {
	const callsEach = 25
	var clock atomic.Int64
	var running sync.WaitGroup
	parts := make([][]porcupine.Operation, 2*len(repos))
	for i := range parts {
		c := &client{repo: repos[i/2], id: id, random: rand.New(rand.NewPCG(seed, uint64(i)))}
		running.Go(func() {
			for range callsEach {
				start := clock.Add(1)
				result := c.call(t.Context(), start)
				op := porcupine.Operation{ClientId: i, Input: result, Call: start, Return: clock.Add(1)}
				switch err := result.err; {
				case errors.Is(err, automap.ErrOutcomeUnknown):
					op.Return = math.MaxInt64
				case err == nil, errors.Is(err, automap.ErrNotFound), errors.Is(err, automap.ErrExists), errors.Is(err, automap.ErrConflict):
				default:
					// The call says that it did nothing. If it did, a later one sees a number that nobody wrote.
					assert.NotErrorIs(t, err, automap.ErrCorrupt)
					continue
				}
				parts[i] = append(parts[i], op)
			}
		})
	}
	running.Wait()
	return slices.Concat(parts...)
}

// unguarded is a backend that ignores each guard on a rev.
type unguarded struct{ backend.Backend }

func (b unguarded) Write(ctx context.Context, plan backend.WritePlan) (backend.WriteResult, error) {
	plan.Guards = slices.Clone(plan.Guards)
	for i, guard := range plan.Guards {
		if guard.Kind == backend.HEquals && guard.Args[0] == layout.Rev {
			plan.Guards[i] = backend.Op{Kind: backend.HAbsent, Key: guard.Key, Args: []string{"nothing"}}
		}
	}
	return b.Backend.Write(ctx, plan)
}

// illegalHistory returns the first history under faults that is not linearizable, or nil.
func illegalHistory(t *testing.T, bed *testbed.Bed, wrap func(backend.Backend) backend.Backend, options ...automap.RepoOption) []porcupine.Operation {
	b, proxy, _ := proxied(t, bed)
	repos := []*automap.Repository[register]{must.Open[register](t, wrap(b), options...), must.Open[register](t, wrap(b), options...)}
	disturb(t, proxy, 0.02)
	seed := testbed.Seed(t)
	for round := range testbed.Scale(4, 10) {
		ops := history(t, repos, strconv.Itoa(round), seed+uint64(round))
		require.Greater(t, len(ops), 50, "calls that had a result")
		verdict := porcupine.CheckOperationsTimeout(specification, ops, time.Minute)
		if verdict == porcupine.Illegal {
			return ops
		}
		require.Equal(t, porcupine.Ok, verdict)
	}
	require.NotZero(t, proxy.Traffic().Faults)
	require.Equal(t, len(options) > 0, repos[0].CacheStats().Hits > 0, "cache hits")
	return nil
}

func TestHistoriesAreLinearizable(t *testing.T) {
	for name, options := range map[string][]automap.RepoOption{"plain": nil, "cached": {automap.WithCache(automap.CacheConfig{})}} {
		t.Run(name, func(t *testing.T) {
			testbed.EachRedis(t, func(t *testing.T, bed *testbed.Bed) {
				t.Parallel()
				require.Empty(t, illegalHistory(t, bed, func(b backend.Backend) backend.Backend { return b }, options...))
			})
		})
	}
}

func TestHistoriesWithoutTheRevGuardAreNot(t *testing.T) {
	testbed.EachRedis(t, func(t *testing.T, bed *testbed.Bed) {
		require.NotEmpty(t, illegalHistory(t, bed, func(b backend.Backend) backend.Backend { return unguarded{b} }))
	})
}

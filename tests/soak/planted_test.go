package soak_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/testbed"
)

// plant is a broken Write, built on a store that works.
type plant func(context.Context, backend.Backend, backend.WritePlan) (backend.WriteResult, error)

type planted struct {
	backend.Backend
	write plant
}

func (p planted) Write(ctx context.Context, plan backend.WritePlan) (backend.WriteResult, error) {
	return p.write(ctx, p.Backend, plan)
}

// choice picks ops of a plan.
type choice func(backend.Op) bool

func opsOn(kind backend.Kind, keyPart string) choice {
	return func(op backend.Op) bool { return op.Kind == kind && strings.Contains(op.Key, keyPart) }
}

// dropping leaves out the chosen guards and ops. Others that do nothing take their places, so that the replies line up.
func dropping(chosen choice) plant {
	neutral := func(ops []backend.Op, kind backend.Kind) []backend.Op {
		ops = slices.Clone(ops)
		for i, op := range ops {
			if chosen(op) {
				ops[i] = backend.Op{Kind: kind, Key: "nothing", Args: []string{"nothing"}}
			}
		}
		return ops
	}
	return func(ctx context.Context, b backend.Backend, plan backend.WritePlan) (backend.WriteResult, error) {
		return b.Write(ctx, backend.WritePlan{Guards: neutral(plan.Guards, backend.HAbsent), Ops: neutral(plan.Ops, backend.HDel)})
	}
}

// only breaks the plans that have a chosen op.
func only(chosen choice, broken plant) plant {
	return func(ctx context.Context, b backend.Backend, plan backend.WritePlan) (backend.WriteResult, error) {
		if !slices.ContainsFunc(plan.Ops, chosen) {
			return b.Write(ctx, plan)
		}
		return broken(ctx, b, plan)
	}
}

func twice(ctx context.Context, b backend.Backend, plan backend.WritePlan) (backend.WriteResult, error) {
	result, err := b.Write(ctx, plan)
	_, _ = b.Write(ctx, plan)
	return result, err
}

func denying(ctx context.Context, b backend.Backend, plan backend.WritePlan) (backend.WriteResult, error) {
	_, _ = b.Write(ctx, plan)
	return backend.WriteResult{}, backend.NotApplied(errors.New("planted"))
}

func TestPlantedFaultsAreFound(t *testing.T) {
	seed := testbed.Seed(t)
	everything := func(backend.Op) bool { return true }
	for name, c := range map[string]struct {
		write plant
		want  class
	}{
		"one op of a plan is dropped":     {dropping(opsOn(backend.RPush, ":notes")), unexplained},
		"a write is only acknowledged":    {only(opsOn(backend.SAdd, ":tags"), dropping(everything)), unexplained},
		"a write is applied twice":        {only(opsOn(backend.RPush, ":log"), twice), appliedTwice},
		"a refused write is applied":      {only(opsOn(backend.RPush, ":log"), denying), refusedButStored},
		"the rev is not checked":          {dropping(opsOn(backend.HEquals, "::meta")), unexplained},
		"a key gets no deadline":          {dropping(opsOn(backend.ExpireIn, ":rooms")), strayKey},
		"an index entry is not removed":   {dropping(opsOn(backend.ZRem, "::index:group")), leftKey},
		"an index entry is not added":     {dropping(opsOn(backend.ZAdd, "::index:group")), wrongIndex},
		"a unique value is not checked":   {dropping(opsOn(backend.ZOnly, "::index:email")), heldTwice},
		"an object's age is not recorded": {dropping(opsOn(backend.ZAdd, "::index:,age")), overLimit},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store, counts := memory.New(), &tally{}
			l := &lane{
				network: &network{tally: counts}, drivers: []driver{{"planted", planted{store, c.write}}},
				direct: planted{store, c.write}, kinds: kinds(), tally: counts,
			}
			found := map[class]int{}
			for n := 0; n < overtimeRounds && found[c.want] == 0; n++ {
				r := newRound(l, seed, n, n)
				// Faults would only slow the round down.
				r.faultRate = 0
				violations, err := r.run()
				require.NoError(t, err)
				for _, v := range violations {
					found[v.class]++
				}
			}
			require.Contains(t, found, c.want)
		})
	}
}

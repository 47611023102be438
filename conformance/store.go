package conformance

import (
	"context"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed/dump"
)

// store is the driver under test. Its methods check what holds for every call, and skip the case if it needs a Kind
// that is not declared.
type store struct {
	t       *testing.T
	config  Config
	backend backend.Backend
	info    backend.Info
}

func open(t *testing.T, config Config) *store {
	b := config.New(t)
	s := &store{t: t, config: config, backend: b, info: b.Info()}
	require.NoError(t, s.info.Err, "the driver says that it cannot keep the contract")
	require.Empty(t, s.dump(), "Config.New must return an empty store")
	return s
}

func (s *store) dump() backend.Dump { return s.config.Dump(s.t, s.backend) }

func (s *store) declares(kind backend.Kind) bool { return slices.Contains(s.info.Kinds, kind) }

func (s *store) need(ops ...backend.Op) {
	s.t.Helper()
	for _, o := range ops {
		if !s.declares(o.Kind) {
			s.t.Skipf("the driver does not declare %q", o.Kind)
		}
	}
}

// pass lets more than d go by on the store's clock.
func (s *store) pass(d time.Duration) {
	d += 2 * time.Millisecond
	if s.config.Advance == nil {
		time.Sleep(d)
		return
	}
	s.config.Advance(s.t, s.backend, d)
}

// lend returns a copy of ops for the driver, and a function that fails the case if the driver changed that copy.
// Each slice has a sentinel beyond its length, to catch an append: that would overwrite the data of a caller whose
// slice is cut from a longer one.
func (s *store) lend(ops []backend.Op) ([]backend.Op, func()) {
	const spare = "spare"
	lent := append(slices.Clone(ops), backend.Op{Key: spare})
	for i, o := range ops {
		lent[i].Args = append(slices.Clone(o.Args), spare)[:len(o.Args)]
	}
	return lent[:len(ops)], func() {
		same := lent[len(ops)].Key == spare && slices.EqualFunc(ops, lent[:len(ops)], func(o, l backend.Op) bool {
			return o.Kind == l.Kind && o.Key == l.Key && slices.Equal(o.Args, l.Args) &&
				cap(l.Args) > len(o.Args) && l.Args[:len(o.Args)+1][len(o.Args)] == spare
		})
		assert.True(s.t, same, "a driver does not change the plans that it is given")
	}
}

// sendWrite and sendRead pass any plan to the driver, declared or not.
func (s *store) sendWrite(ctx context.Context, plan backend.WritePlan) (backend.WriteResult, error) {
	guards, checkGuards := s.lend(plan.Guards)
	defer checkGuards()
	ops, checkOps := s.lend(plan.Ops)
	defer checkOps()
	return s.backend.Write(ctx, backend.WritePlan{Guards: guards, Ops: ops})
}

func (s *store) sendRead(plans ...backend.ReadPlan) []backend.ReadResult {
	s.t.Helper()
	plans = slices.Clone(plans)
	for i := range plans {
		ops, check := s.lend(plans[i].Ops)
		defer check()
		plans[i].Ops = ops
	}
	results, err := s.backend.Read(s.t.Context(), plans...)
	require.NoError(s.t, err, "a plan fails alone, in its result")
	require.Len(s.t, results, len(plans), "there is one result for each plan")
	return results
}

// try writes a plan that gives no error, though a guard may fail.
func (s *store) try(plan backend.WritePlan) backend.WriteResult {
	s.t.Helper()
	s.need(slices.Concat(plan.Guards, plan.Ops)...)
	result, err := s.sendWrite(s.t.Context(), plan)
	require.NoError(s.t, err, "%.500s", plan)
	return result
}

// write applies ops and returns their replies.
func (s *store) write(ops ...backend.Op) []words {
	s.t.Helper()
	return s.apply(writing(ops...))
}

// apply writes a plan whose guards hold, and returns its replies.
func (s *store) apply(plan backend.WritePlan) []words {
	s.t.Helper()
	result := s.try(plan)
	require.Nil(s.t, result.Failed, "no guard of this plan can fail: %.500s", plan)
	return s.canonical(plan.Ops, result.Replies)
}

// read returns the replies to one plan.
func (s *store) read(ops ...backend.Op) []words {
	s.t.Helper()
	s.need(ops...)
	result := s.sendRead(backend.ReadPlan{Ops: ops})[0]
	require.NoError(s.t, result.Err, "%.500s", ops)
	return s.canonical(ops, result.Replies)
}

// refuse sends a plan that must fail and change nothing, and returns its error.
func (s *store) refuse(plan backend.WritePlan) error {
	s.t.Helper()
	before := s.dump()
	_, err := s.sendWrite(s.t.Context(), plan)
	require.ErrorIs(s.t, err, backend.ErrNotApplied, "%s", plan)
	s.expect(before, "after the refusal of\n%s", plan)
	return err
}

// readError returns the error of one read plan.
func (s *store) readError(ops ...backend.Op) error {
	s.t.Helper()
	return s.sendRead(backend.ReadPlan{Ops: ops})[0].Err
}

// load makes each key hold its entry. The keys share a hash tag.
func (s *store) load(entries backend.Dump) {
	s.t.Helper()
	var ops []backend.Op
	for key, entry := range entries {
		ops = append(append(ops, op(backend.Unlink, key)), dump.Ops(key, entry)...)
	}
	s.write(ops...)
}

func (s *store) expect(expected backend.Dump, msgAndArgs ...any) {
	s.t.Helper()
	require.Equal(s.t, expected, s.dump(), msgAndArgs...)
}

// changed returns base with the changes made to it. An entry of TypeNone removes its key.
func changed(base, changes backend.Dump) backend.Dump {
	result := maps.Clone(base)
	maps.Copy(result, changes)
	maps.DeleteFunc(result, func(_ string, e backend.Entry) bool { return e.Type == backend.TypeNone })
	return result
}

package checkout_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestConcurrentTransactsEachApplyOnce(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		const callers, each = 16, 10
		s := newShop(t, bed.Backend, 0)
		must.Save(t, s.products, &product{ID: "s/desk"})
		var calling sync.WaitGroup
		for caller := range callers {
			calling.Go(func() {
				for range each {
					assert.NoError(t, automap.Transact(t.Context(), func() ([]automap.Change, error) {
						both, err := s.products.FetchMany(t.Context(), []string{"s/lamp", "s/desk"})
						if err != nil {
							return nil, err
						}
						both[0].Price++
						both[1].Price--
						return []automap.Change{s.products.Saving(both[caller%2]), s.products.Saving(both[1-caller%2]), both[0].Stock.Incrementing(1)}, nil
					}))
				}
			})
		}
		calling.Wait()
		require.Equal(t, callers*each, must.Fetch(t, s.products, "s/lamp").Price)
		require.Equal(t, -callers*each, must.Fetch(t, s.products, "s/desk").Price)
		require.EqualValues(t, callers*each, s.stock())
	})
}

func TestTransactStartsAgainOnlyForARivalsWrite(t *testing.T) {
	var events []automap.Event
	s := newShop(t, memory.New(), 0, automap.WithObserver(func(_ context.Context, e automap.Event) { events = append(events, e) }))
	ctx, own := t.Context(), fmt.Errorf("the callback's own: %w", automap.ErrConflict)
	must.Save(t, s.orders, &order{ID: "s/taken"})
	// outraced returns a fresh copy of the lamp, edited, which a rival changes during the first run.
	outraced := func(run int) *product {
		p := must.Fetch(t, s.products, "s/lamp", automap.With("stock"))
		if p.Price++; run == 1 {
			must.Get(s.products.Update(ctx, "s/lamp", func(p *product) error { p.Price += 10; return nil }))(t)
		}
		return p
	}
	must.Save(t, s.products, &product{ID: "s/desk"})
	assigned := must.Fetch(t, s.products, "s/desk", automap.With("stock"))
	assigned.Stock = automap.CounterOf(1)
	must.Get(must.Fetch(t, s.products, "s/desk").Stock.Incr(ctx, 5))(t)
	type changes = []automap.Change
	for name, c := range map[string]struct {
		fn   func(run int) (changes, error)
		runs int
		err  error
	}{
		"a rival": {func(run int) (changes, error) { return changes{s.products.Saving(outraced(run))}, nil }, 2, nil},
		"a rival at a loaded field": {func(run int) (changes, error) {
			p := outraced(0)
			if p.Stock = automap.CounterOf(0); run == 1 {
				must.Get(s.lamp.Stock.Incr(ctx, 1))(t)
			}
			return changes{s.products.Saving(p)}, nil
		}, 2, nil},
		"IfRev of another object": {func(run int) (changes, error) {
			o := must.Fetch(t, s.orders, "s/taken")
			return changes{s.orders.Saving(o, automap.IfRev(o.Rev())), s.products.Saving(outraced(run))}, nil
		}, 2, nil},
		"IfRev": {func(run int) (changes, error) {
			p := outraced(run)
			return changes{s.products.Saving(p, automap.IfRev(p.Rev()))}, nil
		}, 1, automap.ErrConflict},
		"a stale copy": {func(run int) (changes, error) {
			outraced(run)
			return changes{s.products.Saving(s.lamp)}, nil
		}, 2, automap.ErrConflict},
		"a copy with a stale field": {func(int) (changes, error) { return changes{s.products.Saving(assigned)}, nil }, 2, automap.ErrConflict},
		"its own error": {func(run int) (changes, error) {
			if run == 2 {
				return nil, own
			}
			return changes{s.products.Saving(outraced(run))}, nil
		}, 2, own},
		"a taken id": {func(int) (changes, error) { return changes{s.orders.Saving(&order{ID: "s/taken"})}, nil }, 1, automap.ErrExists},
		"sold out":   {func(int) (changes, error) { return s.checkout(&order{ID: "s/1"}), nil }, 1, automap.ErrOutOfRange},
		"no change":  {func(int) (changes, error) { return nil, nil }, 1, nil},
		"zero":       {func(int) (changes, error) { return changes{{}}, nil }, 1, automap.ErrInvalid},
	} {
		runs := 0
		err := automap.Transact(ctx, func() ([]automap.Change, error) { runs++; return c.fn(runs) })
		assert.ErrorIs(t, err, c.err, name)
		assert.Equal(t, c.runs, runs, name)
		if last := events[max(len(events)-1, 0)]; name == "a rival" {
			assert.Equal(t, []any{"Transact", 1}, []any{last.Op, last.Retries})
		}
	}
	assert.Same(t, own, automap.Transact(ctx, func() ([]automap.Change, error) { return nil, own }))
	assert.ErrorIs(t, automap.Transact(ctx, nil), automap.ErrInvalid)

	ending, cancel := context.WithCancel(ctx)
	runs := 0
	require.ErrorIs(t, automap.Transact(ending, func() ([]automap.Change, error) {
		if runs++; runs == 3 {
			cancel()
		}
		return changes{s.products.Saving(outraced(1))}, nil
	}), context.Canceled)
}

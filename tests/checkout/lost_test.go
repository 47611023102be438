package checkout_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// eachCheckout runs a test with a checkout that only creates its order, and with one that also changes the product.
// changes makes equal changes anew at each call.
func eachCheckout(t *testing.T, stock int64, test func(t *testing.T, s *shop, o *order, changes func() []automap.Change)) {
	for name, savesProduct := range map[string]bool{"create": false, "create and save": true} {
		t.Run(name, func(t *testing.T) {
			testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
				s, o := newShop(t, bed.Backend, stock), &order{ID: "s/1"}
				s.lamp.Price++
				test(t, s, o, func() []automap.Change {
					if savesProduct {
						return append(s.checkout(o), s.products.Saving(s.lamp))
					}
					return s.checkout(o)
				})
			})
		})
	}
}

func (s *shop) requireSold(stock int64, orders ...string) {
	s.t.Helper()
	require.Equal(s.t, stock, s.stock())
	require.Equal(s.t, orders, s.events())
	require.Len(s.t, must.Collect(s.t, s.orders.All(s.t.Context())), len(orders))
}

func TestLostReplyIsSettledByTheObjects(t *testing.T) {
	eachCheckout(t, 5, func(t *testing.T, s *shop, _ *order, changes func() []automap.Change) {
		require.NoError(t, automap.Commit(s.loseReply(false), changes()...))
		s.requireSold(4, "s/1")
	})
}

func TestRepeatedCommitAppliesNothingTwice(t *testing.T) {
	eachCheckout(t, 5, func(t *testing.T, s *shop, _ *order, changes func() []automap.Change) {
		require.ErrorIs(t, automap.Commit(s.loseReply(true), changes()...), automap.ErrOutcomeUnknown)
		again := changes()
		slices.Reverse(again)
		require.NoError(t, automap.Commit(t.Context(), again...))
		s.requireSold(4, "s/1")
	})
}

func TestLostRequestIsSentAgainAndItsLateCopyRefused(t *testing.T) {
	eachCheckout(t, 5, func(t *testing.T, s *shop, _ *order, changes func() []automap.Change) {
		deliver := s.holdRequest()
		if err := automap.Commit(t.Context(), changes()...); err != nil {
			require.ErrorIs(t, err, automap.ErrOutcomeUnknown)
			require.NoError(t, automap.Commit(t.Context(), changes()...))
		}
		require.NotNil(t, deliver().Failed)
		s.requireSold(4, "s/1")
	})
}

func TestCheckoutThatWasSoldOutDoesNotApplyAfterARestock(t *testing.T) {
	eachCheckout(t, 0, func(t *testing.T, s *shop, _ *order, changes func() []automap.Change) {
		// The second round starts from a fence that has been moved.
		for range 2 {
			deliver := s.holdRequest()
			err := automap.Commit(t.Context(), changes()...)
			if errors.Is(err, automap.ErrOutcomeUnknown) {
				err = automap.Commit(t.Context(), changes()...)
			}
			require.ErrorIs(t, err, automap.ErrOutOfRange)
			must.Get(s.lamp.Stock.Incr(t.Context(), 1))(t)
			require.NotNil(t, deliver().Failed)
			s.requireSold(1)
			must.Get(s.lamp.Stock.Incr(t.Context(), -1))(t)
		}

		must.Get(s.lamp.Stock.Incr(t.Context(), 2))(t)
		require.NoError(t, automap.Commit(t.Context(), s.checkout(&order{ID: "s/1"})...))
		s.calls.Reset()
		require.NoError(t, automap.Commit(t.Context(), s.checkout(&order{ID: "s/2"})...))
		require.Equal(t, 1, s.calls.RoundTrips(), "a moved fence does not make each later checkout dearer")
	})
}

func TestCallThatOnlyLooksLikeARepetitionIsRefused(t *testing.T) {
	eachCheckout(t, 5, func(t *testing.T, s *shop, o *order, changes func() []automap.Change) {
		ctx := t.Context()
		require.ErrorIs(t, automap.Commit(s.loseReply(true), changes()...), automap.ErrOutcomeUnknown)
		for range 2 {
			require.ErrorIs(t, automap.Commit(ctx, append(changes(), s.lamp.Events.Appending("more"))...), automap.ErrConflict)
			require.ErrorIs(t, automap.Commit(ctx, s.orders.Saving(o), s.lamp.Stock.Incrementing(-1)), automap.ErrConflict)
		}
		o.Note = "edited"
		for range 2 {
			err := automap.Commit(ctx, changes()...)
			require.ErrorIs(t, err, automap.ErrConflict)
			require.ErrorContains(t, err, "edited since")
		}
		must.Save(t, s.orders, o)
		require.Equal(t, "edited", must.Fetch(t, s.orders, "s/1").Note)
		s.requireSold(4, "s/1")
	})
}

func TestLiveChangesAfterAnUnknownSaveAreApplied(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		s, o := newShop(t, bed.Backend, 5), &order{ID: "s/1"}
		require.ErrorIs(t, s.orders.Save(s.loseReply(true), o), automap.ErrOutcomeUnknown)
		require.NoError(t, automap.Commit(t.Context(), s.checkout(o)...))
		s.requireSold(4, "s/1")
	})
}

func TestCommitThatMovesNoRevIsNeverSentAgain(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		s := newShop(t, bed.Backend, 5)
		take := s.lamp.Stock.Incrementing(-1)
		for _, changes := range [][]automap.Change{{take, s.lamp.Tags.Inserting("x")}, {take, s.products.Saving(s.lamp)}} {
			s.calls.Reset()
			require.ErrorIs(t, automap.Commit(s.loseReply(false), changes...), automap.ErrOutcomeUnknown)
			require.Len(t, s.calls.Writes(), 1)
		}
		require.ErrorIs(t, automap.Commit(t.Context(), take, s.products.Saving(s.lamp)), automap.ErrOutcomeUnknown)
		require.EqualValues(t, 3, s.stock())
	})
}

func TestOtherCommitTakesThePlaceOfOneThatNeverArrived(t *testing.T) {
	eachCheckout(t, 5, func(t *testing.T, s *shop, o *order, changes func() []automap.Change) {
		// With its context ended, the first call cannot send its write again by itself.
		ctx, cancel := context.WithCancel(t.Context())
		var held backend.WritePlan
		s.calls.SetHooks(testbed.Hooks{BeforeWrite: func(plan backend.WritePlan) error {
			held = plan
			cancel()
			return errLost
		}})
		require.ErrorIs(t, automap.Commit(ctx, append(changes(), s.lamp.Stock.Incrementing(-3))...), automap.ErrOutcomeUnknown)
		s.calls.SetHooks(testbed.Hooks{})
		require.NoError(t, automap.Commit(t.Context(), changes()...))
		require.NoError(t, s.orders.Delete(t.Context(), o.ID))
		require.NotNil(t, must.Get(s.calls.Write(t.Context(), held))(t).Failed)
		require.EqualValues(t, 4, s.stock())
	})
}

func TestObjectsOwnLiveChangeIsNoConflictAfterARepetition(t *testing.T) {
	s := newShop(t, memory.New(), 0)
	p := must.Fetch(t, s.products, "s/lamp", automap.With("notes"))
	p.Notes.Add("added")
	changes := []automap.Change{s.products.Saving(p), p.Notes.Appending("live")}
	require.ErrorIs(t, automap.Commit(s.loseReply(true), changes...), automap.ErrOutcomeUnknown)
	require.NoError(t, automap.Commit(t.Context(), changes...))
	p.Notes = automap.AppendListOf("anew")
	must.Save(t, s.products, p)
}

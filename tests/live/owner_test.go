package live_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// removals take the variant away, and leave that many keys.
var removals = map[string]struct {
	run  func(context.Context, shop) error
	keys int
}{
	"Delete":   {func(ctx context.Context, s shop) error { return s.Delete(ctx, "p") }, 0},
	"Deleting": {func(ctx context.Context, s shop) error { return automap.Commit(ctx, s.Deleting(s.saved)) }, 0},
	"Replace":  {func(ctx context.Context, s shop) error { return s.Replace(ctx, &product{ID: "p"}) }, 2},
	"Update": {func(ctx context.Context, s shop) error {
		return testbed.ErrOf(s.Update(ctx, "p", func(p *product) error { p.Variants = nil; return nil }))
	}, 2},
}

func TestFieldsEndWithTheirOwner(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		for name, removal := range removals {
			s := newShop(t, bed)
			handles := []*fields{&s.saved.Variants[0].fields, s.open(t, "p", "variants", "v")}
			if removal.keys == 0 {
				handles = append(handles, &s.saved.fields)
			}
			// The fields get their keys as late as they can: after the removal has read all that it reads.
			s.calls.SetHooks(testbed.Hooks{BeforeWrite: func(backend.WritePlan) error {
				s.calls.SetHooks(testbed.Hooks{})
				for _, f := range handles {
					expectEach(t, nil, f.fills(ctx))
				}
				return nil
			}})
			require.NoError(t, removal.run(ctx, s), name)
			for _, f := range handles {
				expectEach(t, automap.ErrNotFound, append(f.reads(ctx), f.writes(ctx)...))
			}
			assert.Len(t, bed.Dump(), removal.keys, name)
		}
	})
}

func TestWritesThatRaceARemovalCreateNothing(t *testing.T) {
	rounds := testbed.Scale(1, 5)
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		for range rounds {
			for name, removal := range removals {
				s := newShop(t, bed)
				writes := s.open(t, "p", "variants", "v").fills(t.Context())
				running := make(chan struct{}, len(writes))
				var group errgroup.Group
				for _, write := range writes {
					group.Go(func() error {
						err := write()
						for running <- struct{}{}; err == nil; {
							err = write()
						}
						if errors.Is(err, automap.ErrNotFound) {
							return nil
						}
						return err
					})
				}
				for range writes {
					<-running
				}
				require.NoError(t, removal.run(t.Context(), s), name)
				require.NoError(t, group.Wait(), name)
				require.Len(t, bed.Dump(), removal.keys, name)
			}
		}
	})
}

func TestALiveWriteNeitherConflictsNorEvicts(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		s := newShop(t, bed, automap.WithCache(automap.CacheConfig{}))
		p := must.Get(s.Fetch(ctx, "p"))(t)
		want := s.CacheStats()
		want.Hits++
		expectEach(t, nil, append(p.writes(ctx), s.open(t, "p", "variants", "v").writes(ctx)...))
		assert.Equal(t, p.Rev(), must.Get(s.Fetch(ctx, "p"))(t).Rev())
		assert.Equal(t, want, s.CacheStats())

		p.Name = "renamed"
		require.NoError(t, s.Save(ctx, p))
		assert.EqualValues(t, 2, must.Get(s.Fetch(ctx, "p", everything))(t).Variants[0].Stock.Value())
	})
}

func TestLiveWritesAreRefusedInsideUpdate(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		s := newShop(t, bed)
		p := must.Get(s.Update(ctx, "p", func(p *product) error {
			expectEach(t, automap.ErrInvalid, append(p.writes(ctx), p.Variants[0].writes(ctx)...))
			expectEach(t, nil, p.reads(ctx))
			return nil
		}))(t)
		assert.Empty(t, s.calls.Writes())
		expectEach(t, nil, p.writes(ctx))
	})
}

func TestALiveWriteWithALostReplyIsNotRepeated(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		s := newShop(t, bed)
		s.calls.SetHooks(testbed.Hooks{AfterWrite: func(backend.WritePlan, backend.WriteResult) error { return errors.New("lost") }})
		writes := s.saved.writes(ctx)
		expectEach(t, automap.ErrOutcomeUnknown, writes)
		assert.Len(t, s.calls.Writes(), len(writes))
		assert.EqualValues(t, 2, must.Get(s.saved.Stock.Get(ctx))(t))
	})
}

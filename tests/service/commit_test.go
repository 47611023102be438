package service_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

type Line struct {
	ID string `json:"id"`
}

type Cart struct {
	automap.Root
	ID    string             `json:"id"`
	Moves int                `json:"moves"`
	Lines automap.List[Line] `json:"lines"`
}

// cartAt is where a cart is stored.
type cartAt struct {
	*automap.Repository[Cart]
	id string
}

func (c cartAt) get(t *testing.T) *Cart {
	t.Helper()
	return must.Fetch(t, c.Repository, c.id)
}

// twoCarts stores a cart with the lines and an empty one. To share a slot on a cluster, they have one id in two
// collections.
func twoCarts(t *testing.T, bed *testbed.Bed, lines ...Line) (a, b cartAt, calls *testbed.Counting) {
	t.Helper()
	repo, calls := must.OpenCounted[Cart](t, bed.Backend)
	a, b = cartAt{repo, "ann"}, cartAt{repo, "bob"}
	if bed.Sharded {
		later := must.Open[Cart](t, calls, automap.WithName("later"), automap.WithHashTags())
		b = cartAt{later, a.id}
	}
	require.NoError(t, automap.Commit(t.Context(), a.Saving(&Cart{ID: a.id, Lines: lines}), b.Saving(&Cart{ID: b.id})))
	return a, b, calls
}

func TestMovingLinesBetweenCartsNeverLosesOrDuplicatesOne(t *testing.T) {
	const movers = 16
	// An odd number of moves leaves each line in the second cart.
	moves := testbed.Scale(1, 5)
	lines := numbered(movers, func(id string) Line { return Line{id} })
	testbed.EachSlow(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		a, b, _ := twoCarts(t, bed, lines...)
		move := func(from, to cartAt, line Line) error {
			for {
				source, err := from.Fetch(ctx, from.id)
				if err != nil {
					return err
				}
				target, err := to.Fetch(ctx, to.id)
				if err != nil {
					return err
				}
				i := slices.Index(source.Lines, line)
				if i < 0 || slices.Contains(target.Lines, line) {
					return errors.New("line " + line.ID + " is not where its mover left it")
				}
				source.Lines, target.Lines = slices.Delete(source.Lines, i, i+1), append(target.Lines, line)
				source.Moves++
				if err := automap.Commit(ctx, from.Saving(source), to.Saving(target)); !errors.Is(err, automap.ErrConflict) {
					return err
				}
			}
		}
		var group errgroup.Group
		for _, line := range lines {
			group.Go(func() (err error) {
				for i, from, to := 0, a, b; i < moves && err == nil; i, from, to = i+1, to, from {
					err = move(from, to, line)
				}
				return err
			})
		}
		require.NoError(t, group.Wait())
		assert.Empty(t, a.get(t).Lines)
		assert.ElementsMatch(t, lines, b.get(t).Lines)
		assert.Equal(t, movers*moves, a.get(t).Moves+b.get(t).Moves)
	})
}

func TestCommitIsAllOrNothing(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		a, b, _ := twoCarts(t, bed, Line{"x"})
		stale, edited := b.get(t), a.get(t)
		_, err := b.Update(t.Context(), b.id, func(c *Cart) error { c.Moves++; return nil })
		require.NoError(t, err)
		edited.Lines = nil
		invalid := b.get(t)
		invalid.Lines = automap.List[Line]{{"x"}, {"x"}}
		elsewhere := must.Open[Cart](t, bed.Backend, automap.WithName("elsewhere"))
		before := bed.Dump()
		for name, c := range map[string]struct {
			second automap.Change
			want   error
		}{
			"stale but unchanged": {b.Saving(stale), automap.ErrConflict},
			"stale deletion":      {b.Deleting(stale), automap.ErrConflict},
			"id taken":            {b.Saving(&Cart{ID: b.id}), automap.ErrExists},
			"duplicate lines":     {b.Saving(invalid), automap.ErrInvalid},
			"same object twice":   {a.Saving(edited), automap.ErrInvalid},
			"nil object":          {b.Saving(nil), automap.ErrInvalid},
			"zero change":         {automap.Change{}, automap.ErrInvalid},
			"deleting a new one":  {b.Deleting(&Cart{ID: b.id}), automap.ErrInvalid},
			"another backend":     {elsewhere.Saving(&Cart{ID: a.id}), automap.ErrUnsupported},
		} {
			assert.ErrorIs(t, automap.Commit(t.Context(), a.Saving(edited), c.second), c.want, name)
			assert.Equal(t, before, bed.Dump(), name)
		}
		if bed.Sharded {
			assert.ErrorIs(t, automap.Commit(t.Context(), a.Saving(edited), a.Saving(&Cart{ID: "bob"})), automap.ErrUnsupported)
			assert.Equal(t, before, bed.Dump())
		}

		require.NoError(t, automap.Commit(t.Context()))
		require.NoError(t, automap.Commit(t.Context(), a.Saving(edited), b.Deleting(b.get(t))))
		assert.Empty(t, a.get(t).Lines)
		assert.Equal(t, edited.Rev(), a.get(t).Rev())
		assert.Len(t, bed.Keys(), 2, "only the root and the meta hash of the first cart")
	})
}

func TestCommitWithALostReplyIsAppliedOnce(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		a, b, calls := twoCarts(t, bed, Line{"x"})
		source, target := a.get(t), b.get(t)
		target.Lines = source.Lines
		calls.SetHooks(testbed.Hooks{AfterWrite: func(backend.WritePlan, backend.WriteResult) error {
			calls.SetHooks(testbed.Hooks{})
			return errDown
		}})
		require.NoError(t, automap.Commit(t.Context(), a.Deleting(source), b.Saving(target)))
		assert.Equal(t, automap.List[Line]{{"x"}}, b.get(t).Lines)
		_, err := a.Fetch(t.Context(), a.id)
		assert.ErrorIs(t, err, automap.ErrNotFound)
	})
}

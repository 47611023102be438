package evolve_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestAnOldStructThatDropsAStructDropsItsUnknownLists(t *testing.T) {
	type wing struct{ Rooms automap.List[int] }
	type newer struct {
		automap.Root
		ID   string
		Wing *wing
	}
	type older struct {
		automap.Root
		ID   string
		Wing *struct{ Name string }
	}
	bed := testbed.Memory.New(t)
	next := must.Open[newer](t, bed.Backend, automap.WithName("house"))
	old := must.Open[older](t, bed.Backend, automap.WithName("house"))

	require.NoError(t, next.Save(t.Context(), &newer{ID: "a", Wing: &wing{automap.List[int]{1}}}))
	require.Contains(t, bed.Dump(), "house:a:Wing:Rooms")
	_, err := old.Update(t.Context(), "a", func(h *older) error { h.Wing = nil; return nil })
	require.NoError(t, err)
	require.NotContains(t, bed.Dump(), "house:a:Wing:Rooms")
}

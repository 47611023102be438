package core_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func chain(length int) (head *Chain) {
	for range length {
		head = &Chain{head}
	}
	return head
}

func TestLimitsAreRefusedBeforeAnyCall(t *testing.T) {
	counting := testbed.Count(testbed.Memory.New(t).Backend)
	ctx, buildings, long := t.Context(), must.Open[Building](t, counting), strings.Repeat("x", 1025)
	type logged = Box[automap.AppendList[int]]
	type listed = Box[automap.List[int]]
	type raw = Box[automap.Set[string]]
	megabytes := slices.Repeat([]string{strings.Repeat("x", 1<<20)}, 257)
	for _, c := range []struct {
		err   error
		limit string
	}{
		{buildings.Save(ctx, &Building{ID: long}), "1024"},
		{testbed.ErrOf(buildings.Fetch(ctx, long)), "1024"},
		{buildings.Delete(ctx, long), "1024"},
		{buildings.Save(ctx, &Building{ID: "a", Flats: automap.List[*Flat]{{ID: long}}}), "1024"},
		{must.Open[Tree](t, counting).Save(ctx, &Tree{ID: "a", Kids: nodes(1, 101)}), "100"},
		{must.Open[Tree](t, counting).Save(ctx, &Tree{ID: "a", Kids: nodes(1, 100_000)}), "100"},
		{must.Open[Box[*Chain]](t, counting).Save(ctx, &Box[*Chain]{ID: "a", V: chain(100_000)}), "100"},
		{must.Open[logged](t, counting).Save(ctx, &logged{ID: "a", V: automap.AppendListOf(make([]int, 1_000_001)...)}), "1000000"},
		{must.Open[listed](t, counting).Save(ctx, &listed{ID: "a", V: make([]int, 500_001)}), "1000000"},
		{must.Open[raw](t, counting).Save(ctx, &raw{ID: "a", V: automap.SetOf(megabytes...)}), "256 MiB"},
	} {
		require.ErrorIs(t, c.err, automap.ErrTooLarge, c.limit)
		assert.Contains(t, c.err.Error(), c.limit)
		assert.Less(t, len(c.err.Error()), 1500)
	}
	assert.Zero(t, counting.RoundTrips())
}

func TestTheDeepestTreeWorks(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		repo := holding(t, bed.Backend, &Tree{ID: "t", Kids: nodes(1, 100)})
		assert.Equal(t, nodes(1, 100), must.Fetch(t, repo, "t").Kids)
		require.NoError(t, repo.Delete(t.Context(), "t"))
		assert.Empty(t, bed.Dump())
	})
}

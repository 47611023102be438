package cluster_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// This file tests the other features under WithHashTagsBefore. The root key of "acme/1" is the start of that of "acme/10",
// and that of "acme" is the start of both, so each test also shows that the neighbours are left alone.

const firstRoot, secondRoot, bareRoot = "order:{acme}/1", "order:{acme}/10", "order:{acme}"

func saveNeighbours(t *testing.T, repo *automap.Repository[order]) {
	t.Helper()
	must.Save(t, repo, newOrder("acme/1"), newOrder("acme/10"), newOrder("acme"))
}

func TestReindexFindsTheObjectsOfEachTenant(t *testing.T) {
	everywhere(t, func(t *testing.T, bed *testbed.Bed) {
		unindexed := openOrders(t, bed.Backend)
		saveNeighbours(t, unindexed)
		must.Save(t, unindexed, newOrder("acme/{:}"), newOrder("bolt/1"))
		repo := openOrders(t, bed.Backend, automap.WithIndex("tenant", "status"))
		acme := automap.Query{Where: map[string]any{"tenant": "acme", "status": "open"}}
		require.ErrorIs(t, testbed.ErrOf(repo.Count(t.Context(), acme)), automap.ErrNeedsReindex)

		require.NoError(t, repo.Reindex(t.Context()))
		found, _, err := repo.Find(t.Context(), acme)
		require.NoError(t, err)
		require.ElementsMatch(t, []string{"acme", "acme/1", "acme/10", "acme/{:}"}, idsOf(found))

		require.Equal(t, len(found), must.Get(repo.DeleteWhere(t.Context(), acme))(t))
		require.ElementsMatch(t, append(orderKeys("order:{bolt}/1"), "order::indexes", "order::index:tenant,status"), bed.Keys())
	})
}

func TestDeleteTakesOneObjectOfATenant(t *testing.T) {
	everywhere(t, func(t *testing.T, bed *testbed.Bed) {
		repo := openOrders(t, bed.Backend)
		saveNeighbours(t, repo)
		require.NoError(t, repo.Delete(t.Context(), "acme"))
		require.NoError(t, repo.Delete(t.Context(), "acme/1"))
		require.Equal(t, orderKeys(secondRoot), bed.Keys())
	})
}

func TestEachObjectOfATenantHasItsOwnDeadline(t *testing.T) {
	everywhere(t, func(t *testing.T, bed *testbed.Bed) {
		repo := openOrders(t, bed.Backend)
		require.NoError(t, automap.Commit(t.Context(), repo.Saving(newOrder("acme/1"), automap.TTL(time.Hour)),
			repo.Saving(newOrder("acme/10"), automap.TTL(2*time.Hour)), repo.Saving(newOrder("acme"))))
		require.NoError(t, repo.Touch(t.Context(), "acme/1", 3*time.Hour))

		stored := bed.Dump()
		for id, c := range map[string]struct {
			root string
			life time.Duration
		}{"acme/1": {firstRoot, 3 * time.Hour}, "acme/10": {secondRoot, 2 * time.Hour}, "acme": {bareRoot, 0}} {
			deadline := must.Get(repo.Deadline(t.Context(), id))(t)
			assert.Equal(t, c.life, max(time.Until(deadline), 0).Round(time.Hour), id)
			for _, key := range orderKeys(c.root) {
				assert.Equal(t, max(deadline.UnixMilli(), 0), stored[key].Deadline, key)
			}
		}

		require.NoError(t, repo.Save(t.Context(), must.Fetch(t, repo, "acme/1"), automap.TTL(20*time.Millisecond)))
		bed.Pass(20 * time.Millisecond)
		assert.ErrorIs(t, testbed.ErrOf(repo.Fetch(t.Context(), "acme/1")), automap.ErrNotFound)
		assert.ElementsMatch(t, append(orderKeys(secondRoot), orderKeys(bareRoot)...), bed.Keys())
	})
}

func TestEvictionCostsOneObjectOfATenant(t *testing.T) {
	everywhere(t, func(t *testing.T, bed *testbed.Bed) {
		repo := openOrders(t, bed.Backend, automap.WithEviction())
		saveNeighbours(t, repo)
		lost, whole := must.Fetch(t, repo, "acme/1"), must.Fetch(t, repo, "acme/10")
		bed.Load(backend.Dump{firstRoot + ":lines": {Type: backend.TypeNone}})

		lost.Lines[0].Count, whole.Lines[0].Count = 0, 2
		require.ErrorIs(t, automap.Commit(t.Context(), repo.Saving(whole), repo.Saving(lost)), automap.ErrNotFound)
		assert.Equal(t, 1, must.Fetch(t, repo, "acme/10").Lines[0].Count)
		assert.ErrorIs(t, testbed.ErrOf(repo.Fetch(t.Context(), "acme/1")), automap.ErrNotFound)
		assert.ElementsMatch(t, append(orderKeys(secondRoot), orderKeys(bareRoot)...), bed.Keys())
	})
}

func TestCacheSeesACommitWithinATenant(t *testing.T) {
	everywhere(t, func(t *testing.T, bed *testbed.Bed) {
		cached, rival := openOrders(t, bed.Backend, automap.WithCache(automap.CacheConfig{})), openOrders(t, bed.Other())
		saveNeighbours(t, cached)
		first, second := must.Fetch(t, rival, "acme/1"), must.Fetch(t, rival, "acme/10")
		first.Status = "paid"
		require.NoError(t, automap.Commit(t.Context(), rival.Saving(first), rival.Deleting(second)))

		assert.Equal(t, "paid", must.Fetch(t, cached, "acme/1").Status)
		assert.ErrorIs(t, testbed.ErrOf(cached.Fetch(t.Context(), "acme/10")), automap.ErrNotFound)
		hits := cached.CacheStats().Hits
		assert.Equal(t, "paid", must.Fetch(t, cached, "acme/1").Status)
		assert.Equal(t, "open", must.Fetch(t, cached, "acme").Status)
		assert.Equal(t, hits+2, cached.CacheStats().Hits)
	})
}

func TestLiveFieldsAndItemsBelongToOneObjectOfATenant(t *testing.T) {
	everywhere(t, func(t *testing.T, bed *testbed.Bed) {
		repo, ctx := openOrders(t, bed.Backend), t.Context()
		saveNeighbours(t, repo)
		assert.EqualValues(t, 6, must.Get(must.OpenField[automap.Counter](t, repo, "acme/1", "views").Incr(ctx, 5))(t))
		must.Get(must.Fetch(t, repo, "acme/1").Log.Append(ctx, "seen"))(t)
		must.Get(must.OpenField[automap.Set[string]](t, repo, "acme/1", "lines", "a", "labels").Insert(ctx, "big"))(t)
		must.Get(automap.UpdateItem(ctx, repo, automap.Path{"acme/1", "lines", "a"}, func(l *line) error { l.Count++; return nil }))(t)
		// The tenant's other objects do not stand in for one that is missing.
		assert.ErrorIs(t, testbed.ErrOf(must.OpenField[automap.Counter](t, repo, "acme/2", "views").Incr(ctx, 1)), automap.ErrNotFound)

		whole := automap.With("views", "log", "lines.labels")
		got := must.Fetch(t, repo, "acme/1", whole)
		assert.EqualValues(t, 6, got.Views.Value())
		assert.Equal(t, []string{"placed", "seen"}, got.Log.Items())
		assert.ElementsMatch(t, []string{"red", "big"}, got.Lines[0].Labels.Items())
		assert.Equal(t, 2, got.Lines[0].Count)
		for _, id := range []string{"acme/10", "acme"} {
			assert.JSONEq(t, must.JSON(t, newOrder(id)), must.JSON(t, must.Fetch(t, repo, id, whole)))
		}
	})
}

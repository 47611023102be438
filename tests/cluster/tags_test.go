package cluster_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

type order struct {
	automap.Root
	ID     string                     `json:"id"`
	Tenant string                     `json:"tenant"`
	Status string                     `json:"status"`
	Parent automap.Ref[order]         `json:"parent"`
	Lines  automap.List[*line]        `json:"lines"`
	Log    automap.AppendList[string] `json:"log"`
	Views  automap.Counter            `json:"views"`
}

type line struct {
	ID     string              `json:"id"`
	Count  int                 `json:"count"`
	Labels automap.Set[string] `json:"labels"`
}

// newOrder returns an order with a key of each kind.
func newOrder(id string) *order {
	tenant, _, _ := strings.Cut(id, "/")
	return &order{
		ID: id, Tenant: tenant, Status: "open", Log: automap.AppendListOf("placed"), Views: automap.CounterOf(1),
		Lines: automap.List[*line]{{ID: "a", Count: 1, Labels: automap.SetOf("red")}},
	}
}

// orderKeys returns the keys of a new order, sorted.
func orderKeys(root string) []string {
	return []string{root, root + "::meta", root + ":lines", root + ":lines:a:labels", root + ":log", root + ":views"}
}

// openOrders returns a repository whose hash tags end at a slash.
func openOrders(t *testing.T, b backend.Backend, options ...automap.RepoOption) *automap.Repository[order] {
	t.Helper()
	repo := must.Open[order](t, b, append(options, automap.WithHashTagsBefore("/"))...)
	require.NoError(t, automap.Link(repo, repo))
	return repo
}

func idsOf(orders []*order) (ids []string) {
	for _, o := range orders {
		ids = append(ids, o.ID)
	}
	return ids
}

func TestKeysHaveBracesAroundWhatComesBeforeTheSeparator(t *testing.T) {
	// For each separator, the root key of each id.
	roots := map[string]map[string]string{
		"/": {
			"acme/7": "order:{acme}/7", "acme": "order:{acme}", "acme/": "order:{acme}/",
			"acme//7": "order:{acme}//7", "acme/7/8": "order:{acme}/7/8",
			"{a}/{b}": "order:{%7Ba%7D}/%7Bb%7D", "}/{": "order:{%7D}/%7B", "{}": "order:{%7B%7D}",
			"a:b/c::meta": "order:{a%3Ab}/c%3A%3Ameta", "5%/%2F": "order:{5%25}/%252F",
			"a b/*?[": "order:{a%20b}/*?[", "żółć/日本": "order:{żółć}/日本",
		},
		":":  {"acme:7": "order:{acme}%3A7", "acme::": "order:{acme}%3A%3A", "acme%3A7": "order:{acme%253A7}"},
		"}":  {"a}b": "order:{a}%7Db", "{a}": "order:{%7Ba}%7D"},
		"{":  {"a{b}": "order:{a}%7Bb%7D"},
		"%":  {"a%b": "order:{a}%25b", "a b": "order:{a%20b}"},
		"3A": {"a:b": "order:{a%3Ab}", "a:3Ab": "order:{a%3A}3Ab"},
		"--": {"a-b--c": "order:{a-b}--c", "a---b": "order:{a}---b", "-a": "order:{-a}"},
		"→":  {"日本→7→8": "order:{日本}→7→8", "a←b": "order:{a←b}"},
	}
	everywhere(t, func(t *testing.T, bed *testbed.Bed) {
		for sep, rootOf := range roots {
			repo := must.Open[order](t, bed.Backend, automap.WithHashTagsBefore(sep))
			var ids, keys []string
			for id, root := range rootOf {
				must.Save(t, repo, newOrder(id))
				ids, keys = append(ids, id), append(keys, orderKeys(root)...)
			}
			require.ElementsMatch(t, keys, bed.Keys(), "separator %q", sep)
			// All has to read each id back from its key.
			all := must.Collect(t, repo.All(t.Context(), automap.With("lines.labels")))
			require.ElementsMatch(t, ids, idsOf(all), "separator %q", sep)
			for _, o := range all {
				require.Equal(t, []string{"red"}, o.Lines[0].Labels.Items(), o.ID)
				require.NoError(t, repo.Delete(t.Context(), o.ID))
			}
			require.Empty(t, bed.Keys(), "separator %q", sep)
		}
	})
}

func TestATenantHasOneSlotAndTenantsSpread(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed) {
		repo := openOrders(t, bed.Backend)
		tenants := strings.Split("abcdefghijklmnopqrstuvwxyz", "")
		for _, tenant := range tenants {
			must.Save(t, repo, newOrder(tenant+"/1"), newOrder(tenant+"/{2}"))
		}
		slots := map[int]int{}
		for _, key := range bed.Keys() {
			slots[slotOf(t, bed.Cluster, key)]++
		}
		for _, tenant := range tenants {
			assert.Equal(t, 2*len(orderKeys("")), slots[slotOf(t, bed.Cluster, tenant)], tenant)
		}
		for _, node := range bed.Cluster.Nodes {
			assert.NotZero(t, node.Must(t, "DBSIZE"))
		}
	})
}

func TestCommitAcrossTenantsNeedsOneShard(t *testing.T) {
	everywhere(t, func(t *testing.T, bed *testbed.Bed) {
		orders := openOrders(t, bed.Backend, automap.WithIndex("tenant", "status"))
		drafts := openOrders(t, bed.Backend, automap.WithName("draft"))
		wholeIDs := must.Open[order](t, bed.Backend, automap.WithName("whole"), automap.WithHashTags())
		must.Save(t, orders, newOrder("acme/1"))
		for name, other := range map[string]func() automap.Change{
			"another tenant":              func() automap.Change { return orders.Saving(newOrder("bolt/1")) },
			"a tenant that starts alike":  func() automap.Change { return orders.Saving(newOrder("acme2/1")) },
			"another repository's tenant": func() automap.Change { return drafts.Saving(newOrder("bolt/1")) },
			"the same id as a whole tag":  func() automap.Change { return wholeIDs.Saving(newOrder("acme/1")) },
			"a delete": func() automap.Change {
				doomed := newOrder("cog/1")
				must.Save(t, orders, doomed)
				return orders.Deleting(doomed)
			},
		} {
			own, change := must.Fetch(t, orders, "acme/1"), other()
			own.Status = name
			before := bed.Dump()
			err := automap.Commit(t.Context(), orders.Saving(own), change)
			if bed.Sharded {
				require.ErrorIs(t, err, automap.ErrUnsupported, name)
				require.ErrorContains(t, err, "WithHashTagsBefore", name)
				require.Equal(t, before, bed.Dump(), name)
				// The refusal has left the copy as it was.
				err = orders.Save(t.Context(), own)
			}
			require.NoError(t, err, name)
			require.Equal(t, name, must.Fetch(t, orders, "acme/1").Status)
		}
	})
}

func TestCommitTakesOneTagHoweverItIsDeclared(t *testing.T) {
	everywhere(t, func(t *testing.T, bed *testbed.Bed) {
		slashed := openOrders(t, bed.Backend)
		dotted := must.Open[order](t, bed.Backend, automap.WithName("dotted"), automap.WithHashTagsBefore("."))
		whole := must.Open[order](t, bed.Backend, automap.WithName("whole"), automap.WithHashTags())
		old := newOrder("acme/old")
		must.Save(t, slashed, old)

		require.NoError(t, automap.Commit(t.Context(), slashed.Deleting(old), slashed.Saving(newOrder("acme/1")),
			slashed.Saving(newOrder("acme")), dotted.Saving(newOrder("acme.2")), whole.Saving(newOrder("acme"))))
		want := slices.Concat(orderKeys("order:{acme}/1"), orderKeys("order:{acme}"), orderKeys("dotted:{acme}.2"), orderKeys("whole:{acme}"))
		require.ElementsMatch(t, want, bed.Keys())
	})
}

func TestIDWithAnEmptyTagIsInvalid(t *testing.T) {
	const id = "/7"
	everywhere(t, func(t *testing.T, bed *testbed.Bed) {
		repo, counts := must.OpenCounted[order](t, bed.Backend, automap.WithHashTagsBefore("/"))
		ctx, item := t.Context(), automap.Path{id, "lines", "a"}
		edit := func(*order) error { t.Error("the callback has run"); return nil }
		load := func(context.Context) (*order, error) { t.Error("the load has run"); return newOrder(id), nil }
		for call, err := range map[string]error{
			"Save":          repo.Save(ctx, newOrder(id)),
			"Replace":       repo.Replace(ctx, newOrder(id)),
			"Plan":          testbed.ErrOf(repo.Plan(ctx, newOrder(id))),
			"Commit":        automap.Commit(ctx, repo.Saving(newOrder("acme/1")), repo.Saving(newOrder(id))),
			"Fetch":         testbed.ErrOf(repo.Fetch(ctx, id)),
			"FetchMany":     testbed.ErrOf(repo.FetchMany(ctx, []string{"acme/1", id})),
			"FetchOrCreate": testbed.ErrOf(repo.FetchOrCreate(ctx, id, load)),
			"FailOpen":      testbed.ErrOf(repo.FetchOrCreate(ctx, id, load, automap.FailOpen())),
			"Update":        testbed.ErrOf(repo.Update(ctx, id, edit)),
			"Upsert":        testbed.ErrOf(repo.Upsert(ctx, id, edit)),
			"Exists":        testbed.ErrOf(repo.Exists(ctx, id)),
			"Deadline":      testbed.ErrOf(repo.Deadline(ctx, id)),
			"Touch":         repo.Touch(ctx, id, time.Hour),
			"Delete":        repo.Delete(ctx, id),
			"FetchItem":     testbed.ErrOf(automap.FetchItem[line](ctx, repo, item)),
			"UpdateItem":    testbed.ErrOf(automap.UpdateItem(ctx, repo, item, func(*line) error { return nil })),
			"Open":          testbed.ErrOf(automap.Open[automap.Counter](repo, automap.Path{id, "views"})),
		} {
			assert.ErrorIs(t, err, automap.ErrInvalid, call)
			assert.ErrorContains(t, err, "hash tag is empty", call)
		}
		assert.Empty(t, counts.Writes())
	})
}

func TestRefToAnIDWithAnEmptyTagDangles(t *testing.T) {
	everywhere(t, func(t *testing.T, bed *testbed.Bed) {
		repo := openOrders(t, bed.Backend)
		stray, child := newOrder("acme/1"), newOrder("acme/2")
		stray.Parent, child.Parent = automap.RefTo[order]("/7"), automap.RefTo[order]("bolt/1")
		must.Save(t, repo, stray, child, newOrder("bolt/1"))

		// Both targets are in one batch, which the dangling Ref must not fail.
		got := must.Get(repo.FetchMany(t.Context(), []string{"acme/1", "acme/2"}, automap.With("parent")))(t)
		assert.Equal(t, "/7", got[0].Parent.ID())
		assert.Nil(t, got[0].Parent.Value())
		require.NotNil(t, got[1].Parent.Value())
		assert.Equal(t, "bolt", got[1].Parent.Value().Tenant)
	})
}

// TestLoadOfARefWithAnEmptyTagFindsNothing holds Load to what With does: no object can have the id, so the Ref dangles.
func TestLoadOfARefWithAnEmptyTagFindsNothing(t *testing.T) {
	everywhere(t, func(t *testing.T, bed *testbed.Bed) {
		repo, stray := openOrders(t, bed.Backend), newOrder("acme/1")
		stray.Parent = automap.RefTo[order]("/7")
		must.Save(t, repo, stray)
		assert.ErrorIs(t, testbed.ErrOf(stray.Parent.Load(t.Context())), automap.ErrNotFound)
	})
}

// TestOnlyTheStoredSpellingOfAnIDNeedsATag uses "0101", which starts with the separator but is the integer 101.
func TestOnlyTheStoredSpellingOfAnIDNeedsATag(t *testing.T) {
	type room struct {
		automap.Root
		ID int `json:"id"`
	}
	everywhere(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[room](t, bed.Backend, automap.WithHashTagsBefore("0"))
		must.Save(t, repo, &room{ID: 101})
		assert.Equal(t, 101, must.Fetch(t, repo, "0101").ID)
		assert.NoError(t, repo.Delete(t.Context(), "0101"))
		assert.Empty(t, bed.Keys())
	})
}

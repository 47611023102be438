package query_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// Site has a slice of unique values, and PlainSite is the same before it had the index.
type (
	Site struct {
		automap.Root
		ID    string   `json:"id"`
		Names []string `json:"names" automap:"unique"`
	}
	PlainSite struct {
		automap.Root
		ID    string   `json:"id"`
		Names []string `json:"names"`
	}
)

// manyValues returns n values, in ascending order.
func manyValues(n int) []string {
	values := make([]string, n)
	for i := range values {
		values[i] = fmt.Sprintf("v%05d", i)
	}
	return values
}

// readsOf counts the plans that have read a key.
func readsOf(calls *testbed.Counting, key string) (n int) {
	for _, plan := range calls.Reads() {
		if slices.ContainsFunc(plan.Ops, func(op backend.Op) bool { return op.Key == key }) {
			n++
		}
	}
	return n
}

// guardsSent counts the guards on unique values in all writes.
func guardsSent(calls *testbed.Counting) (n int) {
	for _, plan := range calls.Writes() {
		for _, guard := range plan.Guards {
			if guard.Kind == backend.ZOnly {
				n++
			}
		}
	}
	return n
}

// vanish removes an object and leaves its entries, as expiry does.
func vanish(bed *testbed.Bed, id string) {
	root := bed.RootKey("user", id)
	bed.Load(backend.Dump{root: {Type: backend.TypeNone}, root + "::meta": {Type: backend.TypeNone}})
}

func TestAQueryReadsAnObjectWithManyValuesOnce(t *testing.T) {
	bed := testbed.Memory.New(t)
	repo, calls := must.OpenCounted[User](t, bed.Backend)
	must.Save(t, repo, &User{ID: "a", Tags: manyValues(1000)}, &User{ID: "b", Tags: []string{"z"}})
	// The first query also sweeps.
	find(t, repo, is("age", 1))
	page := func(q automap.Query) (ids []string, next string) {
		calls.Reset()
		users, next, err := repo.Find(t.Context(), q)
		require.NoError(t, err)
		assert.LessOrEqual(t, readsOf(calls, "user:a"), 1, "%+v", q)
		assert.Less(t, calls.RoundTrips(), 20, "%+v", q)
		return idsOf(users), next
	}
	for q, want := range map[*automap.Query][]string{
		{Field: "tags"}:             {"a", "b"},
		{Field: "tags", Limit: 2}:   {"a", "b"},
		{Field: "tags", Desc: true}: {"b", "a"},
	} {
		ids, _ := page(*q)
		assert.Equal(t, want, ids)
	}
	ids, next := page(automap.Query{Field: "tags", Limit: 1})
	assert.Equal(t, []string{"a"}, ids)
	ids, _ = page(automap.Query{Field: "tags", Limit: 1, After: next})
	assert.Equal(t, []string{"b"}, ids)
}

func TestCountChecksFewEntriesOfAnObjectWithManyValues(t *testing.T) {
	bed := testbed.Memory.New(t)
	repo, calls := must.OpenCounted[User](t, bed.Backend)
	must.Save(t, repo, &User{ID: "a", Tags: manyValues(2000)})
	calls.Reset()
	assert.Equal(t, 1, must.Get(repo.Count(t.Context(), automap.Query{Field: "tags"}))(t))
	assert.LessOrEqual(t, readsOf(calls, "user:a"), 500, "one page")
}

func TestADamagedObjectWithManyValuesIsReportedOnce(t *testing.T) {
	bed := testbed.Memory.New(t)
	repo, calls := must.OpenCounted[User](t, bed.Backend)
	must.Save(t, repo, &User{ID: "a", Tags: manyValues(1000)})
	bed.Load(backend.Dump{"user:a::meta": wrongType})
	calls.Reset()
	_, _, findErr := repo.Find(t.Context(), automap.Query{Field: "tags"})
	assert.Less(t, readsOf(calls, "user:a"), 200)
	_, countErr := repo.Count(t.Context(), automap.Query{Field: "tags"})
	for _, err := range []error{findErr, countErr} {
		require.ErrorIs(t, err, automap.ErrCorrupt)
		assert.NotContains(t, err.Error(), "\n")
	}
}

func TestManyValuesChangeHandsInTwoClaims(t *testing.T) {
	const n = 60
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		repo, calls := must.OpenCounted[Site](t, bed.Backend, asUser)
		ways := map[string]func(old *Site) error{
			"from an expired object": func(*Site) error {
				vanish(bed, "a")
				return repo.Save(ctx, &Site{ID: "b", Names: manyValues(n)})
			},
			"from an earlier object with the same id": func(*Site) error {
				vanish(bed, "a")
				return repo.Save(ctx, &Site{ID: "a", Names: manyValues(n)})
			},
		}
		if !bed.Sharded {
			ways["in one commit"] = func(old *Site) error {
				old.Names = nil
				return automap.Commit(ctx, repo.Saving(&Site{ID: "b", Names: manyValues(n)}), repo.Saving(old))
			}
		}
		for name, takeOver := range ways {
			bed.Reset()
			old := &Site{ID: "a", Names: manyValues(n)}
			must.Save(t, repo, old)
			calls.Reset()
			require.NoError(t, takeOver(old), name)
			assert.Equal(t, 2*n, guardsSent(calls), name)
			assert.Less(t, calls.RoundTrips(), 20, name)
			assert.Equal(t, 1, must.Get(repo.Count(ctx, automap.Query{Field: "names"}))(t), name)
			require.ErrorIs(t, repo.Save(ctx, &Site{ID: "c", Names: manyValues(n)[n-1:]}), automap.ErrDuplicate, name)
		}
	})
}

func TestManyValuesAreTakenFromAStalledWriterInTwoClaims(t *testing.T) {
	const n = 60
	synctest.Test(t, func(t *testing.T) {
		bed := testbed.Memory.New(t)
		stalled, stalledCalls := must.OpenCounted[Site](t, bed.Backend, asUser)
		rival, calls := must.OpenCounted[Site](t, bed.Backend, asUser)
		stalledCalls.SetHooks(testbed.Hooks{BeforeWrite: func(plan backend.WritePlan) error {
			if len(plan.Guards) > 0 && plan.Guards[0].Kind == backend.HasType {
				stalledCalls.SetHooks(testbed.Hooks{})
				must.Save(t, rival, &Site{ID: "b", Names: manyValues(n)})
			}
			return nil
		}})
		require.ErrorIs(t, stalled.Save(t.Context(), &Site{ID: "a", Names: manyValues(n)}), automap.ErrDuplicate)
		assert.Equal(t, 2*n, guardsSent(calls))
	})
}

func TestOneHeldValueAmongManyFreeOnesIsADuplicate(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		repo, values := must.Open[Site](t, bed.Backend, asUser), manyValues(20)
		must.Save(t, repo, &Site{ID: "gone", Names: values[:19]}, &Site{ID: "holder", Names: values[19:]})
		vanish(bed, "gone")
		requireField(t, repo.Save(t.Context(), &Site{ID: "b", Names: values}), automap.ErrDuplicate, "Site.Names")
		assert.Equal(t, "holder", must.Get(repo.FetchBy(t.Context(), "names", values[19]))(t).ID)
		assert.Equal(t, 1, indexSizes(bed)["names"])
	})
}

func TestReindexFindsManySharedValuesInOneClaim(t *testing.T) {
	const n = 40
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		repo, calls := must.OpenCounted[Site](t, bed.Backend, asUser)
		must.Save(t, repo, &Site{ID: "a", Names: manyValues(n)})
		must.Save(t, must.Open[PlainSite](t, bed.Backend, asUser), &PlainSite{ID: "b", Names: manyValues(n + 1)})
		calls.Reset()
		err := repo.Reindex(t.Context())
		requireField(t, err, automap.ErrDuplicate, "Site.Names")
		assert.Equal(t, n, strings.Count(err.Error(), "has the same value"))
		assert.LessOrEqual(t, guardsSent(calls), 2*n)
		assert.Equal(t, n+1, indexSizes(bed)["names"], "the object gets the value that is free")
	})
}

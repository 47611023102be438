package query_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// storeUntagged stores n objects without entries. Each has its id as its email.
func storeUntagged(t *testing.T, b backend.Backend, n int, options ...automap.RepoOption) (ids []string) {
	t.Helper()
	plain := must.Open[Plain](t, b, append(options, asUser)...)
	ids = manyValues(n)
	for _, id := range ids {
		must.Save(t, plain, &Plain{ID: id, Email: id})
	}
	return ids
}

// requireIndexed checks that just these objects have entries, one in each index, and that no lease is left.
func requireIndexed(t *testing.T, bed *testbed.Bed, ids []string) {
	t.Helper()
	require.Equal(t, map[string]int{"age": len(ids), "email": len(ids), "nick": len(ids)}, indexSizes(bed))
	require.ElementsMatch(t, ids, find(t, must.Open[User](t, bed.Backend), automap.Query{Field: "email"}))
	require.Len(t, bed.DumpObjects("user"), 2*len(ids))
}

// isCommit tells the write that records entries in meta hashes from the others.
func isCommit(plan backend.WritePlan) bool {
	return len(plan.Guards) > 0 && plan.Guards[0].Kind == backend.HasType
}

// beforeFirstCommit runs a function once, after Reindex has read the first objects and before it writes them.
func beforeFirstCommit(calls *testbed.Counting, run func()) {
	calls.SetHooks(testbed.Hooks{BeforeWrite: func(plan backend.WritePlan) error {
		if isCommit(plan) {
			calls.SetHooks(testbed.Hooks{})
			run()
		}
		return nil
	}})
}

func TestReindexWritesManyObjectsAtOnce(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		for _, option := range []automap.RepoOption{{}, automap.WithEviction(), automap.WithLimit(1000)} {
			bed.Reset()
			ids := storeUntagged(t, bed.Backend, 130, option)
			repo, calls := must.OpenCounted[User](t, bed.Backend, option)
			require.NoError(t, repo.Reindex(t.Context()))
			assert.Less(t, len(calls.Writes()), 20)
			assert.Equal(t, ids, find(t, repo, automap.Query{Field: "email"}))
			require.ErrorIs(t, repo.Save(t.Context(), &User{ID: "twin", Email: ids[77]}), automap.ErrDuplicate)
		}
	})
}

func TestReindexOfManyObjectsKeepsEachDeadlineAndEndsOldEntries(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo, plain := t.Context(), must.Open[User](t, bed.Backend), must.Open[Plain](t, bed.Backend, asUser)
		ids := manyValues(12)
		for i, id := range ids {
			must.Save(t, repo, &User{ID: id, Email: "old " + id})
			expiry := automap.TTL(time.Duration(i+1) * time.Hour)
			if i == len(ids)/2 {
				expiry = automap.Persist()
			}
			require.NoError(t, plain.Replace(ctx, &Plain{ID: id, Email: id}, expiry))
		}
		before := bed.DumpObjects("user")
		require.NoError(t, repo.Reindex(ctx))
		requireIndexed(t, bed, ids)
		for key, entry := range bed.DumpObjects("user") {
			assert.Equal(t, before[key].Deadline, entry.Deadline, key)
			assert.Equal(t, before[key].String, entry.String, key)
		}
		assert.Zero(t, bed.Dump()["user::index:email"].Deadline)
	})
}

func TestReindexOfManyObjectsGivesASharedValueToOne(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo, plain := t.Context(), must.Open[User](t, bed.Backend), must.Open[Plain](t, bed.Backend, asUser)
		ids := storeUntagged(t, bed.Backend, 30)
		must.Save(t, repo, &User{ID: "indexed", Email: "held"})
		require.NoError(t, plain.Replace(ctx, &Plain{ID: ids[5], Email: "held"}))
		require.NoError(t, plain.Replace(ctx, &Plain{ID: ids[20], Email: ids[21]}))

		err := repo.Reindex(ctx)
		requireField(t, err, automap.ErrDuplicate, "User.Email")
		assert.Equal(t, 2, strings.Count(err.Error(), "has the same value"))
		for _, id := range []string{"indexed", ids[5], ids[20], ids[21]} {
			assert.ErrorContains(t, err, id)
		}
		assert.Equal(t, map[string]int{"age": 31, "email": 29, "nick": 31}, indexSizes(bed))
		requireUnbuilt(t, repo, is("email", "held"))
		assert.Len(t, find(t, repo, is("age", 0)), 31)
	})
}

func TestReindexOfManyObjectsUndoesNoRivalsWrite(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		ids, rival := storeUntagged(t, bed.Backend, 30), must.Open[User](t, bed.Other())
		repo, calls := must.OpenCounted[User](t, bed.Backend)
		beforeFirstCommit(calls, func() {
			require.NoError(t, rival.Replace(t.Context(), &User{ID: ids[10], Email: "changed"}))
			require.NoError(t, rival.Delete(t.Context(), ids[29]))
		})
		require.NoError(t, repo.Reindex(t.Context()))
		requireIndexed(t, bed, ids[:29])
		assert.Equal(t, []string{ids[10]}, find(t, repo, is("email", "changed")))
	})
}

func TestReindexOfManyObjectsTakesNoValueThatARivalHasJustTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bed := testbed.Memory.New(t)
		ids := storeUntagged(t, bed.Backend, 30)
		repo, calls := must.OpenCounted[User](t, bed.Backend)
		beforeFirstCommit(calls, func() { must.Save(t, must.Open[User](t, bed.Other()), &User{ID: "rival", Email: ids[10]}) })
		requireField(t, repo.Reindex(t.Context()), automap.ErrDuplicate, "User.Email")
		assert.Equal(t, map[string]int{"age": 31, "email": 30, "nick": 31}, indexSizes(bed))
	})
}

func TestReindexOfManyObjectsTakesNoValueFromUnderARivalsClaim(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bed := testbed.Memory.New(t)
		ids, repo := storeUntagged(t, bed.Backend, 30), must.Open[User](t, bed.Backend)
		stalled, calls := must.OpenCounted[User](t, bed.Backend)
		beforeFirstCommit(calls, func() { require.NoError(t, repo.Reindex(t.Context())) })
		require.ErrorIs(t, stalled.Save(t.Context(), &User{ID: "rival", Email: ids[10]}), automap.ErrDuplicate)
		requireIndexed(t, bed, ids)
	})
}

func TestReindexOfManyObjectsClearsDeadEntriesTogether(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		repo, calls := must.OpenCounted[User](t, bed.Backend)
		for i, id := range manyValues(30) {
			// Half of the dead entries have the id of the object that is to get their value.
			holder := []string{id, "earlier" + id}[i%2]
			must.Save(t, repo, &User{ID: holder, Email: id})
		}
		for key := range bed.DumpObjects("user") {
			bed.Load(backend.Dump{key: {Type: backend.TypeNone}})
		}
		ids := storeUntagged(t, bed.Backend, 30)
		calls.Reset()
		require.NoError(t, repo.Reindex(t.Context()))
		assert.Less(t, len(calls.Writes()), 10)
		requireIndexed(t, bed, ids)
	})
}

func TestReindexOfManyObjectsStartsAgainIfAnIndexIsEvicted(t *testing.T) {
	bed := testbed.Memory.New(t)
	ids := storeUntagged(t, bed.Backend, 30, automap.WithEviction())
	repo, calls := must.OpenCounted[Cased](t, bed.Backend, asUser, automap.WithEviction())
	calls.SetHooks(testbed.Hooks{AfterWrite: func(plan backend.WritePlan, _ backend.WriteResult) error {
		if isCommit(plan) {
			calls.SetHooks(testbed.Hooks{})
			bed.Memory.Evict("user::index:email")
		}
		return nil
	}})
	require.NoError(t, repo.Reindex(t.Context()))
	assert.Equal(t, len(ids), must.Get(repo.Count(t.Context(), automap.Query{Field: "email"}))(t))
}

func TestReindexOfManyObjectsSurvivesALossAtEachWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, f := range []fate{lost, applied, late} {
			// The writes are the registration and the commit.
			for step := range 2 {
				bed := testbed.Memory.New(t)
				ids := storeUntagged(t, bed.Backend, 10)
				repo, calls := must.OpenCounted[User](t, bed.Backend)
				network := &mortal{Backend: bed.Backend, fate: f}
				calls.SetHooks(testbed.Hooks{BeforeWrite: func(plan backend.WritePlan) error {
					if len(calls.Writes()) != step+1 {
						return nil
					}
					network.inFlight = &plan
					network.deliver(t, applied)
					return errKilled
				}})
				require.NoError(t, repo.Reindex(t.Context()), "%s at write %d", f, step)
				network.deliver(t, late)
				assert.Equal(t, ids, find(t, repo, automap.Query{Field: "email"}), "%s at write %d", f, step)
			}
		}
	})
}

func TestReindexOfManyObjectsEndsAtARefusedWrite(t *testing.T) {
	bed := testbed.Memory.New(t)
	storeUntagged(t, bed.Backend, 30)
	repo, calls := must.OpenCounted[User](t, bed.Backend)
	calls.SetHooks(testbed.Hooks{BeforeWrite: func(plan backend.WritePlan) error {
		if isCommit(plan) {
			return backend.NotApplied(errKilled)
		}
		return nil
	}})
	require.ErrorIs(t, repo.Reindex(t.Context()), errKilled)
	requireUnbuilt(t, repo, is("age", 0))
	assert.Empty(t, indexSizes(bed))
}

func TestReindexWritesFewerObjectsAtOnceIfTheServerRefusesTheSize(t *testing.T) {
	bed := testbed.Memory.New(t)
	ids := storeUntagged(t, bed.Backend, 30)
	repo, calls := must.OpenCounted[User](t, bed.Backend)
	calls.SetHooks(testbed.Hooks{BeforeWrite: func(plan backend.WritePlan) error {
		if isCommit(plan) && len(plan.Ops) > 10 {
			return backend.NotApplied(backend.ErrTooLarge)
		}
		return nil
	}})
	require.NoError(t, repo.Reindex(t.Context()))
	requireIndexed(t, bed, ids)
}

func TestReindexKeepsWithinTheArgumentsOfAHostedServer(t *testing.T) {
	testbed.OnSlow(t, func(t *testing.T, bed *testbed.Bed) {
		for _, values := range []int{4, 30} {
			bed.Reset()
			plain := must.Open[PlainSite](t, bed.Backend, asUser, automap.WithEviction())
			for i := range 100 {
				site := &PlainSite{ID: fmt.Sprint(i)}
				for _, value := range manyValues(values) {
					site.Names = append(site.Names, site.ID+value)
				}
				must.Save(t, plain, site)
			}
			b, proxy := bed.Proxied()
			proxy.LimitArguments(3999, redistest.Fail)
			repo, calls := must.OpenCounted[Site](t, b, asUser, automap.WithEviction())
			require.NoError(t, repo.Reindex(t.Context()))
			assert.Equal(t, 100*values, guardsSent(calls), "no write is sent twice")
			assert.Less(t, len(slices.DeleteFunc(calls.Writes(), func(plan backend.WritePlan) bool { return !isCommit(plan) })), 10)
		}
	}, testbed.Rueidis, testbed.GoRedis)
}

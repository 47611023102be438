package query_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func stored(t *testing.T, repo *automap.Repository[User]) (ids []string) {
	t.Helper()
	for u, err := range repo.All(t.Context()) {
		require.NoError(t, err)
		ids = append(ids, u.ID)
	}
	slices.Sort(ids)
	return ids
}

func TestLimitEvictsTheOldestWhole(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo := t.Context(), must.Open[User](t, bed.Backend, automap.WithLimit(3))
		for _, id := range []string{"z", "y", "x"} {
			must.Save(t, repo, &User{ID: id, Nick: id, Mail: automap.AppendListOf("hello")})
		}
		require.NoError(t, repo.Replace(ctx, &User{ID: "z", Nick: "z", Age: 1}))
		require.ErrorIs(t, repo.Save(ctx, &User{ID: "x"}), automap.ErrExists)
		require.ErrorIs(t, repo.Save(ctx, &User{ID: "w", Nick: "x"}), automap.ErrDuplicate)
		assert.Equal(t, []string{"x", "y", "z"}, stored(t, repo), "only a create evicts")

		require.NoError(t, repo.Replace(ctx, &User{ID: "c"}))
		assert.Equal(t, []string{"c", "x", "y"}, stored(t, repo), "an edit does not make an object younger")
		_, err := repo.Upsert(ctx, "b", func(u *User) error { u.Nick = "z"; return nil })
		require.NoError(t, err)
		require.NoError(t, repo.Delete(ctx, "c"))
		must.Save(t, repo, &User{ID: "a"})
		assert.Equal(t, []string{"a", "b", "x"}, stored(t, repo), "a delete makes room")
		assert.Equal(t, map[string]int{",age": 3, "age": 3, "email": 3, "nick": 3}, indexSizes(bed))
		assert.Len(t, bed.DumpObjects("user"), 3*2+1)
	})
}

func TestLimitCountsOnlyObjectsThatExist(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		counting := testbed.Count(bed.Backend)
		ctx, repo := t.Context(), must.Open[User](t, counting, automap.WithLimit(3))
		t.Run("expired", func(t *testing.T) {
			b := &User{ID: "b"}
			must.Save(t, repo, &User{ID: "a"}, b, &User{ID: "c"})
			require.NoError(t, repo.Save(ctx, b, automap.TTL(time.Millisecond)))
			bed.Pass(time.Millisecond)
			must.Save(t, repo, &User{ID: "d"})
			assert.Equal(t, []string{"a", "c", "d"}, stored(t, repo))
		})
		t.Run("create that fails", func(t *testing.T) {
			bed.Reset()
			must.Save(t, repo, &User{ID: "a"}, &User{ID: "b"})
			counting.SetHooks(testbed.Hooks{BeforeWrite: func(plan backend.WritePlan) error {
				if len(plan.Guards) > 0 && plan.Guards[0].Kind == backend.HasType {
					counting.SetHooks(testbed.Hooks{})
					must.Save(t, repo, &User{ID: "c"})
				}
				return nil
			}})
			require.ErrorIs(t, repo.Save(ctx, &User{ID: "c"}), automap.ErrExists)
			assert.Equal(t, []string{"a", "b", "c"}, stored(t, repo))
		})
	})
}

func TestALargeLimitTakesNoObjectForADeadEntry(t *testing.T) {
	testbed.EachSlow(t, func(t *testing.T, bed *testbed.Bed) {
		limit := 33
		if bed.Memory != nil {
			// That is more than one page of the index.
			limit = 700
		}
		counting := testbed.Count(bed.Backend)
		ctx, repo := t.Context(), must.Open[Plain](t, counting, asUser, automap.WithLimit(limit))
		for name, vanishing := range map[string]func(*Plain){
			"expired": func(p *Plain) {
				require.NoError(t, repo.Save(ctx, p, automap.TTL(time.Millisecond)))
				bed.Pass(time.Millisecond)
			},
			"cancelled after its claim": func(p *Plain) {
				ctx, cancel := context.WithCancel(ctx)
				defer cancel()
				counting.SetHooks(testbed.Hooks{AfterWrite: func(plan backend.WritePlan, _ backend.WriteResult) error {
					if slices.ContainsFunc(plan.Ops, func(op backend.Op) bool { return op.Kind == backend.ZAdd }) {
						cancel()
					}
					return nil
				}})
				defer counting.SetHooks(testbed.Hooks{})
				require.ErrorIs(t, repo.Save(ctx, p), context.Canceled)
			},
		} {
			bed.Reset()
			for i := range limit + 1 {
				p := &Plain{ID: tag(i)}
				if i == limit/2 {
					vanishing(p)
				} else {
					must.Save(t, repo, p)
				}
			}
			all := stored(t, must.Open[User](t, bed.Backend))
			assert.Len(t, all, limit, name)
			assert.Contains(t, all, tag(0), name)

			must.Save(t, repo, &Plain{ID: "one too many"})
			all = stored(t, must.Open[User](t, bed.Backend))
			assert.Len(t, all, limit, name)
			assert.NotContains(t, all, tag(0), name)
		}
	})
}

func TestAVeryLargeLimitIsEnforcedInBatches(t *testing.T) {
	const limit, slack = 5100, 51
	bed := testbed.Memory.New(t)
	counting := testbed.Count(bed.Backend)
	repo, created := must.Open[Plain](t, counting, asUser, automap.WithLimit(limit)), 0
	create := func(ctx context.Context, options ...automap.Option) {
		created++
		require.NoError(t, repo.Save(ctx, &Plain{ID: fmt.Sprint(created)}, options...))
	}
	for range limit + slack {
		create(t.Context())
	}
	assert.Less(t, len(counting.Reads()), 10*created, "no create has counted the objects")
	require.Len(t, bed.DumpObjects("user"), 2*(limit+slack))
	create(t.Context())
	require.Len(t, bed.DumpObjects("user"), 2*limit)
	assert.NotContains(t, bed.DumpObjects("user"), fmt.Sprint("user:", slack+1))
	assert.Contains(t, bed.DumpObjects("user"), fmt.Sprint("user:", slack+2))

	// A count that fails is of no use later, when the objects that it saw have expired.
	counting.SetHooks(testbed.Hooks{BeforeWrite: func(plan backend.WritePlan) error {
		if plan.Ops[0].Kind == backend.Unlink {
			return backend.NotApplied(assert.AnError)
		}
		return nil
	}})
	for range slack + 1 {
		create(t.Context(), automap.TTL(time.Hour))
	}
	counting.SetHooks(testbed.Hooks{})
	bed.Pass(time.Hour)
	create(t.Context())
	assert.Len(t, bed.DumpObjects("user"), 2*limit)
}

func TestLimitOnABatchAndOnOlderObjects(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo := t.Context(), must.Open[User](t, bed.Backend, automap.WithLimit(2))
		var batch []automap.Change
		for i := range 40 {
			batch = append(batch, repo.Saving(&User{ID: tag(40 - i)}))
		}
		require.NoError(t, automap.Commit(ctx, batch...))
		assert.Equal(t, []string{tag(1), tag(2)}, stored(t, repo))

		unbounded := must.Open[User](t, bed.Backend)
		for i := range 40 {
			must.Save(t, unbounded, &User{ID: fmt.Sprint("old", i)})
		}
		require.NoError(t, repo.Reindex(ctx))
		assert.Equal(t, []string{tag(1), tag(2)}, stored(t, repo))
	})
}

// census follows the number of objects by the writes that create and delete them. A create counts from its reply
// and a delete from its request, so the peak is never overstated.
type census struct {
	mu       sync.Mutex
	deleted  map[string]bool
	existing map[string]bool
	peak     int
}

func (c *census) hooks() testbed.Hooks {
	root := func(plan backend.WritePlan, kind backend.Kind) (key string, ok bool) {
		if len(plan.Guards) == 0 {
			return "", false
		}
		key = plan.Guards[0].Key
		return key, slices.ContainsFunc(plan.Ops, func(op backend.Op) bool { return op.Kind == kind && op.Key == key })
	}
	return testbed.Hooks{
		BeforeWrite: func(plan backend.WritePlan) error {
			c.mu.Lock()
			defer c.mu.Unlock()
			if key, ok := root(plan, backend.Unlink); ok {
				c.deleted[key] = true
				delete(c.existing, key)
			}
			return nil
		},
		AfterWrite: func(plan backend.WritePlan, result backend.WriteResult) error {
			c.mu.Lock()
			defer c.mu.Unlock()
			if key, ok := root(plan, backend.Set); ok && result.Failed == nil && !c.deleted[key] {
				c.existing[key] = true
				c.peak = max(c.peak, len(c.existing))
			}
			return nil
		},
	}
}

func TestLimitUnderConcurrentWriters(t *testing.T) {
	const limit, writers = 10, 8
	testbed.EachSlow(t, func(t *testing.T, bed *testbed.Bed) {
		count, counting := &census{deleted: map[string]bool{}, existing: map[string]bool{}}, testbed.Count(bed.Backend)
		counting.SetHooks(count.hooks())
		var all sync.WaitGroup
		for w := range writers {
			repo := must.Open[User](t, counting, automap.WithLimit(limit))
			all.Go(func() {
				for i := range testbed.Scale(3, 12) {
					assert.NoError(t, repo.Save(t.Context(), &User{ID: fmt.Sprint(w, "-", i)}))
				}
			})
		}
		all.Wait()
		t.Logf("limit %d, %d writers: peak %d", limit, writers, count.peak)
		assert.Greater(t, count.peak, limit-writers)
		assert.LessOrEqual(t, count.peak, limit+writers)
		assert.Len(t, stored(t, must.Open[User](t, bed.Backend)), limit)
		assert.Len(t, bed.DumpObjects("user"), 2*limit)
	})
}

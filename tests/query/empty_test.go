package query_test

import (
	"context"
	"iter"
	"path"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// scanTime is how long a scan of slowScans takes. The tests run in a bubble, where that costs no real time.
const scanTime = time.Minute

// slowScans is a backend with a large keyspace. It counts its scans, and each misses the keys that are made after its
// start, as a scan of Redis may.
type slowScans struct {
	backend.Backend
	scans atomic.Int64
}

func (b *slowScans) Scan(ctx context.Context, req backend.ScanRequest) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		b.scans.Add(1)
		keys, err := testbed.Collect(b.Backend.Scan(ctx, req))
		select {
		case <-time.After(scanTime):
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			yield("", err)
			return
		}
		for _, key := range keys {
			if !yield(key, nil) {
				return
			}
		}
	}
}

// withSlowScans runs a test in a bubble, on an empty collection, with and without WithEviction. untagged writes to the
// same collection, and knows no index.
func withSlowScans(t *testing.T, test func(t *testing.T, b *slowScans, repo *automap.Repository[User], untagged *automap.Repository[Plain])) {
	for name, option := range map[string]automap.RepoOption{"plain": {}, "eviction": automap.WithEviction()} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := &slowScans{Backend: memory.New()}
				test(t, b, must.Open[User](t, b, option), must.Open[Plain](t, b, asUser, option))
			})
		})
	}
}

func evicts(t *testing.T) bool { return path.Base(t.Name()) == "eviction" }

// scansOfOneSave is what the first Save of a collection costs when it is alone.
func scansOfOneSave(t *testing.T) int64 {
	return map[string]int64{"plain": 1, "eviction": 3}[path.Base(t.Name())]
}

func TestFirstSavesShareTheirScans(t *testing.T) {
	withSlowScans(t, func(t *testing.T, b *slowScans, repo *automap.Repository[User], _ *automap.Repository[Plain]) {
		var writers sync.WaitGroup
		for i := range 16 {
			writers.Go(func() {
				time.Sleep(time.Duration(i) * time.Second)
				assert.NoError(t, repo.Save(t.Context(), (&User{ID: strconv.Itoa(i)}).hold(strconv.Itoa(i))))
			})
		}
		writers.Wait()
		assert.Len(t, find(t, repo, is("age", 0)), 16)
		assert.Equal(t, scansOfOneSave(t), b.scans.Load())
	})
}

func TestQueriesOnAnEmptyCollectionShareTheirScans(t *testing.T) {
	withSlowScans(t, func(t *testing.T, b *slowScans, repo *automap.Repository[User], _ *automap.Repository[Plain]) {
		var readers sync.WaitGroup
		for range 16 {
			readers.Go(func() { assert.ErrorIs(t, testbed.ErrOf(repo.FetchBy(t.Context(), "nick", "x")), automap.ErrNotFound) })
			synctest.Wait()
		}
		readers.Wait()
		if evicts(t) {
			assert.EqualValues(t, 2, b.scans.Load(), "one for the first query, and one for all that came during it")
			return
		}
		for range 5 {
			time.Sleep(time.Minute)
			assert.Empty(t, find(t, repo, is("age", 1)))
		}
		assert.EqualValues(t, 1, b.scans.Load())
	})
}

func TestAnEmptyCollectionIsNotScannedAfterReindex(t *testing.T) {
	withSlowScans(t, func(t *testing.T, b *slowScans, repo *automap.Repository[User], _ *automap.Repository[Plain]) {
		require.NoError(t, repo.Reindex(t.Context()))
		b.scans.Store(0)
		assert.Empty(t, find(t, repo, is("age", 0)))
		must.Save(t, repo, &User{ID: "a", Nick: "x"})
		assert.Zero(t, b.scans.Load())
	})
}

func TestAQueryNoticesAWriterWithoutTheTags(t *testing.T) {
	withSlowScans(t, func(t *testing.T, _ *slowScans, repo *automap.Repository[User], untagged *automap.Repository[Plain]) {
		assert.Empty(t, find(t, repo, is("age", 1)))
		var earlier sync.WaitGroup
		defer earlier.Wait()
		earlier.Go(func() { assert.NoError(t, testbed.ErrOf(repo.Count(t.Context(), is("age", 1)))) })
		synctest.Wait()
		must.Save(t, untagged, &Plain{ID: "a", Age: 1})
		if !evicts(t) {
			time.Sleep(10 * time.Minute)
		}
		requireUnbuilt(t, repo, is("age", 1))
	})
}

func TestAQueryOnAnEmptyCollectionNoticesAWriterWithTheTagsAtOnce(t *testing.T) {
	withSlowScans(t, func(t *testing.T, b *slowScans, repo *automap.Repository[User], untagged *automap.Repository[Plain]) {
		other := must.Open[User](t, b)
		assert.Empty(t, find(t, repo, is("age", 1)))
		must.Save(t, untagged, &Plain{ID: "a", Age: 1})
		must.Save(t, other, &User{ID: "b", Age: 1})
		requireUnbuilt(t, repo, is("age", 1))
	})
}

func TestAWriteByQueryTrustsNoEarlierScan(t *testing.T) {
	withSlowScans(t, func(t *testing.T, _ *slowScans, repo *automap.Repository[User], untagged *automap.Repository[Plain]) {
		assert.Empty(t, find(t, repo, is("age", 1)))
		must.Save(t, untagged, &Plain{ID: "a", Age: 1})
		require.ErrorIs(t, testbed.ErrOf(repo.DeleteWhere(t.Context(), is("age", 1))), automap.ErrNeedsReindex)
		requireUnbuilt(t, repo, is("age", 1))
	})
}

func TestIndexKeysThatAreLostSoonAfterTheFirstSaveAreNoticed(t *testing.T) {
	bed := testbed.Memory.New(t)
	writer, reader := must.Open[User](t, bed.Backend), must.Open[User](t, bed.Other())
	assert.Empty(t, find(t, writer, is("age", 1)))
	assert.Empty(t, find(t, reader, is("age", 1)))
	must.Save(t, writer, &User{ID: "a", Age: 1})
	assert.Len(t, find(t, reader, is("age", 1)), 1)
	for _, key := range bed.Keys() {
		if strings.HasPrefix(key, "user::") {
			bed.Load(backend.Dump{key: {Type: backend.TypeNone}})
		}
	}
	requireUnbuilt(t, writer, is("age", 1))
	requireUnbuilt(t, reader, is("age", 1))
}

func TestAFirstSaveTrustsNoScanOfAnEarlierQuery(t *testing.T) {
	withSlowScans(t, func(t *testing.T, _ *slowScans, repo *automap.Repository[User], untagged *automap.Repository[Plain]) {
		var earlier sync.WaitGroup
		defer earlier.Wait()
		earlier.Go(func() { assert.NoError(t, testbed.ErrOf(repo.Count(t.Context(), is("age", 1)))) })
		synctest.Wait()
		must.Save(t, untagged, &Plain{ID: "a", Age: 1})
		must.Save(t, repo, &User{ID: "b", Age: 1})
		requireUnbuilt(t, repo, is("age", 1))
	})
}

func TestACallThatGivesUpOnAScanFailsNoOther(t *testing.T) {
	type call func(ctx context.Context, repo *automap.Repository[User], id string) error
	for name, call := range map[string]call{
		"Save": func(ctx context.Context, repo *automap.Repository[User], id string) error {
			return repo.Save(ctx, (&User{ID: id}).hold(id))
		},
		"Count": func(ctx context.Context, repo *automap.Repository[User], id string) error {
			return testbed.ErrOf(repo.Count(ctx, is("nick", id)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			withSlowScans(t, func(t *testing.T, _ *slowScans, repo *automap.Repository[User], _ *automap.Repository[Plain]) {
				var callers sync.WaitGroup
				defer callers.Wait()
				// The first caller gives up while it scans, and the second while it waits.
				for _, patience := range []time.Duration{scanTime / 2, scanTime / 4} {
					callers.Go(func() {
						ctx, cancel := context.WithTimeout(t.Context(), patience)
						defer cancel()
						start := time.Now()
						assert.ErrorIs(t, call(ctx, repo, "impatient"), context.DeadlineExceeded)
						assert.Equal(t, patience, time.Since(start))
					})
					synctest.Wait()
				}
				require.NoError(t, call(t.Context(), repo, "patient"))
			})
		})
	}
}

func TestAQueryReadsAnIndexAgainThatWasBuiltDuringItsScan(t *testing.T) {
	bed := testbed.Memory.New(t)
	must.Save(t, must.Open[Plain](t, bed.Backend, asUser), &Plain{ID: "a", Age: 1})
	repo, calls := must.OpenCounted[User](t, bed.Backend)
	calls.SetHooks(testbed.Hooks{AfterRead: func([]backend.ReadPlan, []backend.ReadResult) error {
		calls.SetHooks(testbed.Hooks{})
		return must.Open[User](t, bed.Other()).Reindex(t.Context())
	}})
	assert.Equal(t, 1, must.Get(repo.Count(t.Context(), is("age", 1)))(t))
}

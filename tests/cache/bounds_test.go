package cache_test

import (
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/sample"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestMaxEntriesKeepsTheMostRecentlyUsed(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[Building](t, bed.Backend, automap.WithCache(automap.CacheConfig{MaxEntries: 3}))
		for i := range 10 {
			must.Save(t, repo, building(strconv.Itoa(i), 1))
			require.True(t, hit(t, repo, "0"))
			require.Equal(t, min(i+1, 3), repo.CacheStats().Entries)
		}
		assert.EqualValues(t, 7, repo.CacheStats().Evictions)
		assert.True(t, hit(t, repo, "8"))
		assert.False(t, hit(t, repo, "7"))
	})
}

func TestMaxBytes(t *testing.T) {
	const bound = 100_000
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[Building](t, bed.Backend, automap.WithCache(automap.CacheConfig{MaxBytes: bound}))
		for i := range 40 {
			require.NoError(t, repo.Replace(t.Context(), &Building{ID: strconv.Itoa(i % 25), Name: strings.Repeat("x", bound/20+i)}))
			require.LessOrEqual(t, repo.CacheStats().Bytes, int64(bound))
		}
		full := repo.CacheStats()
		assert.Less(t, full.Entries, 20)
		assert.Greater(t, full.Bytes, int64(bound/2))

		must.Save(t, repo, &Building{ID: "huge", Name: strings.Repeat("x", bound)})
		assert.False(t, hit(t, repo, "huge"))
		assert.Equal(t, full.Entries, repo.CacheStats().Entries, "an object over the bound displaces none")
	})
}

func heap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMaxBytesBoundsTheHeap(t *testing.T) {
	const bound = 2 << 20
	big := strings.Repeat("x", 50_000)
	for name, use := range map[string]func(t *testing.T, repo, other *Buildings, id string){
		"small objects": func(t *testing.T, repo, _ *Buildings, id string) {
			for i := range 30 {
				must.Save(t, repo, building(id+"-"+strconv.Itoa(i), 0))
			}
		},
		"saved": func(t *testing.T, repo, _ *Buildings, id string) { must.Save(t, repo, building(id, 100)) },
		"fetched": func(t *testing.T, repo, other *Buildings, id string) {
			must.Save(t, other, building(id, 100))
			must.Fetch(t, repo, id)
		},
		"large lazy data": func(t *testing.T, repo, _ *Buildings, id string) {
			b := building(id, 1)
			b.Mail.Add(sample.Mail{Text: big})
			b.Flats[0].Visitors.Add(sample.Person{ID: "p", Name: big})
			must.Save(t, repo, b)
			b = must.Fetch(t, repo, id, automap.With("mail", "flats.visitors"))
			b.Flats[0].Bedrooms++
			must.Save(t, repo, b)
		},
		"large lazy data in the first fetch": func(t *testing.T, repo, other *Buildings, id string) {
			b := building(id, 1)
			b.Mail.Add(sample.Mail{Text: big})
			must.Save(t, other, b)
			must.Fetch(t, repo, id, automap.With("mail"))
		},
		"a long list that is cut short": func(t *testing.T, repo, other *Buildings, id string) {
			must.Save(t, other, building(id, 100))
			b := must.Fetch(t, repo, id)
			b.Flats = b.Flats[:1]
			must.Save(t, repo, b)
		},
		"ids that are part of a long text": func(t *testing.T, repo, _ *Buildings, id string) {
			b := building((id + big)[:len(id)], 1)
			b.Flats[0].ID = (id + big)[:len(id)]
			must.Save(t, repo, b)
		},
	} {
		measure := func(t *testing.T, bed *testbed.Bed) (estimated, taken int64) {
			repo, other := must.Open[Building](t, bed.Backend, automap.WithCache(automap.CacheConfig{MaxBytes: bound})), must.Open[Building](t, bed.Backend)
			for i := range 100 {
				use(t, repo, other, strconv.Itoa(i))
			}
			bed.Reset()
			full := heap()
			stats := repo.CacheStats()
			taken = full - heap()
			t.Logf("%d entries, estimated at %d bytes, take %d", stats.Entries, stats.Bytes, taken)
			runtime.KeepAlive(bed)
			return stats.Bytes, taken
		}
		t.Run(name, func(t *testing.T) {
			testbed.OnSlow(t, func(t *testing.T, bed *testbed.Bed) {
				estimated, taken := measure(t, bed)
				// What an earlier test's client frees between the two readings counts as the cache's, so a high figure
				// is measured again. A cache that is too large is so each time.
				for again := 0; again < 2 && taken >= 2*estimated; again++ {
					estimated, taken = measure(t, bed)
				}
				assert.Positive(t, taken)
				assert.Less(t, taken, 2*estimated)
			}, testbed.GoRedis, testbed.Memory, testbed.Rueidis)
		})
	}
}

func TestMaxBytesCountsValuesThatAreMuchLargerThanTheirJSON(t *testing.T) {
	type Cell struct {
		Samples [64]int64 `json:"samples,omitzero"`
	}
	type Sparse struct {
		automap.Root
		ID     string           `json:"id"`
		Cells  []Cell           `json:"cells"`
		Counts []map[string]int `json:"counts"`
		Any    any              `json:"any"`
	}
	for name, fill := range map[string]func(*Sparse){
		"omitted arrays": func(s *Sparse) { s.Cells = make([]Cell, 200) },
		"small maps":     func(s *Sparse) { s.Counts = slices.Repeat([]map[string]int{{"a": 1}}, 400) },
		"numbers in any": func(s *Sparse) { s.Any = slices.Repeat([]any{1.5}, 4000) },
	} {
		t.Run(name, func(t *testing.T) {
			const bound = 2 << 20
			bed := testbed.Memory.New(t)
			repo := must.Open[Sparse](t, bed.Backend, automap.WithCache(automap.CacheConfig{MaxBytes: bound}))
			for i := range 100 {
				s := &Sparse{ID: strconv.Itoa(i)}
				fill(s)
				must.Save(t, repo, s)
			}
			bed.Reset()
			full := heap()
			require.Positive(t, repo.CacheStats().Entries)
			assert.Less(t, full-heap(), int64(2*bound))
		})
	}
}

func TestMaxAge(t *testing.T) {
	for name, use := range map[string]func(*testing.T, *Buildings){
		"Fetch":           func(t *testing.T, repo *Buildings) { must.Fetch(t, repo, "a") },
		"With":            func(t *testing.T, repo *Buildings) { must.Fetch(t, repo, "a", automap.With("mail")) },
		"Save, unchanged": func(t *testing.T, repo *Buildings) { must.Save(t, repo, must.Fetch(t, repo, "a")) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				repo := must.Open[Building](t, memory.New(), automap.WithCache(automap.CacheConfig{MaxAge: time.Minute}))
				must.Save(t, repo, building("a", 1))
				must.Save(t, repo, building("idle", 1))
				time.Sleep(59 * time.Second)
				use(t, repo)
				require.EqualValues(t, 1, repo.CacheStats().Hits)
				time.Sleep(2 * time.Second)
				assert.False(t, hit(t, repo, "a"), "using an entry does not make it younger")
				assert.True(t, hit(t, repo, "a"))
				assert.Equal(t, 1, repo.CacheStats().Entries, "an idle entry is freed")
			})
		})
	}
}

func TestNegativeBoundIsRefused(t *testing.T) {
	for _, config := range []automap.CacheConfig{{MaxEntries: -1}, {MaxBytes: -1}, {MaxAge: -1}} {
		assert.ErrorIs(t, testbed.ErrOf(automap.NewRepository[Building](memory.New(), automap.WithCache(config))), automap.ErrInvalid)
	}
}

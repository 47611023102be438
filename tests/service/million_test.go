package service_test

import (
	"context"
	"iter"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// heapGauge is a backend that tracks the peak of the live heap, also while an iterator reads and yields nothing.
type heapGauge struct {
	backend.Backend
	reads, peak int
}

func (g *heapGauge) Read(ctx context.Context, plans ...backend.ReadPlan) ([]backend.ReadResult, error) {
	results, err := g.Backend.Read(ctx, plans...)
	g.reads++
	if g.reads%8 == 1 {
		g.peak = max(g.peak, liveHeap())
	}
	return results, err
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// fill has the server make the entries, which is much faster than sending them.
const fill = `
local text = string.rep('x', 60)
for i = tonumber(ARGV[1]), ARGV[1] + ARGV[2] - 1 do
	redis.call('RPUSH', KEYS[1], '{"id":"' .. i .. '","text":"' .. text .. '"}')
	redis.call('HSET', KEYS[2], i, '{"i":' .. i .. ',"json":{"id":"' .. i .. '","name":"' .. text .. '"}}')
end`

func TestAMillionEntries(t *testing.T) {
	const step = 25_000
	size, limit := testbed.Scale(100_000, 1_000_000), testbed.Scale(6<<20, 32<<20)
	bed := testbed.GoRedis.New(t)
	gauge := &heapGauge{Backend: bed.Backend}
	repo := must.Open[Building](t, gauge)
	b := &Building{ID: "foo"}
	require.NoError(t, repo.Save(t.Context(), b))
	for from := 0; from < size; from += step {
		bed.Server.Must(t, "EVAL", fill, "2", "building:foo:mail", "building:foo:visitors", strconv.Itoa(from), strconv.Itoa(step))
	}

	for name, ids := range map[string]iter.Seq2[string, error]{
		"AppendList.All": idsOf(b.Mail.All(t.Context()), func(m Mail) string { return m.ID }),
		"LazyList.All":   idsOf(b.Visitors.All(t.Context()), func(p Person) string { return p.ID }),
	} {
		before, n := liveHeap(), 0
		gauge.reads, gauge.peak = 0, 0
		for id, err := range ids {
			if err != nil || id != strconv.Itoa(n) {
				t.Fatalf("%s: entry %d is %q, %v", name, n, id, err)
			}
			n++
			if n%step == 0 {
				gauge.peak = max(gauge.peak, liveHeap())
			}
		}
		t.Logf("%s over %d entries held at most %.1f MiB", name, n, float64(gauge.peak-before)/(1<<20))
		assert.Equal(t, size, n, name)
		assert.Less(t, gauge.peak-before, limit, name)
	}

	require.NoError(t, repo.Delete(t.Context(), "foo"))
	assert.Equal(t, int64(0), bed.Server.Must(t, "DBSIZE"))
}

func idsOf[T any](all iter.Seq2[T, error], id func(T) string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		all(func(item T, err error) bool { return yield(id(item), err) })
	}
}

package expiry_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

type Token struct {
	automap.Root
	ID     string `json:"id"`
	Serial int    `json:"serial" automap:"unique"`
	Kind   int    `json:"kind"   automap:"index"`
}

func token(n int) *Token { return &Token{ID: strconv.Itoa(n), Serial: n, Kind: n % 3} }

func indexSize(bed *testbed.Bed, field string) int { return len(bed.Dump()["x::index:"+field].ZSet) }

func TestObjectsExpireWhileNoAppRuns(t *testing.T) {
	together(t, func(t *testing.T, bed *testbed.Bed) {
		n := testbed.Scale(120, 1000)
		ctx, repo := t.Context(), must.Open[Token](t, bed.Backend, named, automap.WithTTL(time.Hour))
		for i := range n {
			require.NoError(t, repo.Save(ctx, token(i)))
		}
		count, err := repo.Count(ctx, automap.Query{Field: "kind"})
		require.NoError(t, err)
		require.Equal(t, n, count)
		passAnHour(t, bed)
		require.Empty(t, bed.DumpObjects("x"))
		require.Equal(t, n, indexSize(bed, "kind"))

		repo = must.Open[Token](t, bed.Other(), named)
		count, err = repo.Count(ctx, automap.Query{Field: "kind"})
		require.NoError(t, err)
		assert.Zero(t, count)
		found, next, err := repo.Find(ctx, automap.Query{Field: "serial", Limit: 10})
		require.NoError(t, err)
		assert.Empty(t, found)
		assert.Empty(t, next)
		assert.Zero(t, indexSize(bed, "kind")+indexSize(bed, "serial"))
	})
}

// passAnHour brings each deadline an hour closer, behind the library's back.
func passAnHour(t *testing.T, bed *testbed.Bed) {
	if bed.Memory != nil {
		bed.Pass(time.Hour)
		return
	}
	nodes := []*redistest.Server{bed.Server}
	if bed.Sharded {
		nodes = bed.Cluster.Nodes
	}
	for _, node := range nodes {
		node.Must(t, "EVAL", `
			for _, key in ipairs(redis.call("KEYS", "*")) do
				local ms = redis.call("PTTL", key)
				if ms > 0 then redis.call("PEXPIRE", key, ms - 3600000) end
			end`, "0")
	}
}

func TestIndexDoesNotGrowUnderChurn(t *testing.T) {
	const alive = 50
	run := func(t *testing.T, bed *testbed.Bed, writes int) {
		ctx, repo := t.Context(), must.Open[Token](t, bed.Backend, named)
		var window []*Token
		peak := 0
		for i := range writes {
			window = append(window, token(i))
			require.NoError(t, repo.Save(ctx, window[len(window)-1]))
			if len(window) > alive {
				require.NoError(t, repo.Save(ctx, window[0], automap.ExpireAt(inHours(-1))))
				window = window[1:]
			}
			if i%100 == 99 {
				peak = max(peak, indexSize(bed, "kind"), indexSize(bed, "serial"))
			}
		}
		t.Logf("%d alive of %d written: at most %d entries", alive, writes, peak)
		assert.Less(t, peak, 3*alive)
	}
	together(t, func(t *testing.T, bed *testbed.Bed) {
		if bed.Memory != nil {
			run(t, bed, testbed.Scale(300, 1000))
		} else if testbed.Long() || bed.Name == "goredis" {
			run(t, bed, 200)
		}
	})
}

func TestLookupsClearDeadEntriesAFewAtATime(t *testing.T) {
	const n = 500
	bed := testbed.Memory.New(t)
	ctx, repo := t.Context(), must.Open[Token](t, bed.Backend, named)
	require.NoError(t, repo.Save(ctx, token(n)))
	for i := range n {
		require.NoError(t, repo.Save(ctx, token(i), automap.TTL(time.Hour)))
	}
	bed.Pass(time.Hour)
	for size, lookups := n+1, 0; size > n/10; lookups++ {
		require.Less(t, lookups, n)
		require.NoError(t, testbed.ErrOf(repo.FetchBy(ctx, "serial", n)))
		now := indexSize(bed, "kind")
		require.LessOrEqual(t, size-now, 64)
		size = now
	}
}

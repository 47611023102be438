package rediscmd_test

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/goredis"
	"github.com/automap/automap/backend/rueidis"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
)

// versus takes turns between the two, so that noise hits both, and reports the ratio of their times.
// The other figures are for both together.
func versus(b *testing.B, plan, bare func() error) {
	var spent [2]time.Duration
	b.ReportAllocs()
	for b.Loop() {
		for i, run := range []func() error{plan, bare} {
			start := time.Now()
			for range 10 {
				if err := run(); err != nil {
					b.Fatal(err)
				}
			}
			spent[i] += time.Since(start)
		}
	}
	b.ReportMetric(float64(spent[0])/float64(spent[1]), "x-bare")
}

func BenchmarkAgainstBareClient(b *testing.B) {
	ctx, addr := context.Background(), redistest.Start(b).Addr
	g, r := testbed.GoRedisClient(b, addr), testbed.RueidisClient(b, addr)
	var fields []string
	for i := range 100 {
		fields = append(fields, strconv.Itoa(i), strings.Repeat("v", 100))
	}
	write(b, goredis.New(g), op(backend.Set, "root", strings.Repeat("v", 200)+"marker"), op(backend.HSet, "items", fields...))
	increment := backend.WritePlan{
		Guards: []backend.Op{op(backend.Contains, "root", "marker"), op(backend.Outlives, "root", "0")},
		Ops:    []backend.Op{op(backend.InheritIfNone, "root"), op(backend.IncrBy, "n", "1")},
	}
	fetch := reads(op(backend.Get, "root"), op(backend.HGetAll, "items"))

	for _, driver := range []struct {
		name             string
		backend          backend.Backend
		increment, fetch func() error
	}{
		{"goredis", goredis.New(g), func() error { return g.IncrBy(ctx, "n", 1).Err() }, func() error {
			_, err := g.TxPipelined(ctx, func(tx redis.Pipeliner) error {
				tx.Get(ctx, "root")
				return tx.HGetAll(ctx, "items").Err()
			})
			return err
		}},
		{"rueidis", rueidis.New(r), func() error {
			return r.Do(ctx, r.B().Incrby().Key("n").Increment(1).Build()).Error()
		}, func() error {
			replies, err := r.DoMulti(ctx, r.B().Multi().Build(), r.B().Get().Key("root").Build(),
				r.B().Hgetall().Key("items").Build(), r.B().Exec().Build())[3].ToArray()
			if err == nil {
				_, err = replies[1].AsStrMap()
			}
			return err
		}},
	} {
		require.Len(b, read(b, driver.backend, fetch.Ops...), 201)
		b.Run(driver.name+"/increment", func(b *testing.B) {
			versus(b, func() error { _, err := driver.backend.Write(ctx, increment); return err }, driver.increment)
		})
		b.Run(driver.name+"/fetch", func(b *testing.B) {
			versus(b, func() error { _, err := driver.backend.Read(ctx, fetch); return err }, driver.fetch)
		})
	}
}

package goredis_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/goredis"
	"github.com/automap/automap/internal/redistest"
)

func TestManyWritersStayWithinTheClientsPools(t *testing.T) {
	t.Parallel()
	const writers, poolSize = 256, 8
	server := redistest.Start(t)
	redistest.StartReplica(t, server)
	plan := backend.WritePlan{Ops: []backend.Op{{Kind: backend.RPush, Key: "l", Args: []string{"x"}}}}
	for name, opts := range map[string][]goredis.Option{"plain": nil, "WithWait": {goredis.WithWait(1, time.Minute)}} {
		t.Run(name, func(t *testing.T) {
			server.Must(t, "DEL", "l")
			require.NoError(t, server.ResetCounts())
			c := redis.NewClient(&redis.Options{Addr: server.Addr, PoolSize: poolSize, PoolTimeout: time.Minute, ReadTimeout: time.Minute})
			defer c.Close()
			b := goredis.New(c, opts...)
			var group errgroup.Group
			for range writers {
				group.Go(func() error { _, err := b.Write(t.Context(), plan); return err })
			}
			require.NoError(t, group.Wait())
			require.EqualValues(t, writers, server.Must(t, "LLEN", "l"))
			stats, err := server.Info("stats")
			require.NoError(t, err)
			opened, err := strconv.Atoi(stats["total_connections_received"])
			require.NoError(t, err)
			require.LessOrEqual(t, opened, poolSize+redis.DefaultPipelinePoolSize)
		})
	}
}

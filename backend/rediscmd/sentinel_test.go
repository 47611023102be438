package rediscmd_test

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/goredis"
	rueidisdriver "github.com/automap/automap/backend/rueidis"
	"github.com/automap/automap/internal/redistest"
)

func TestConfirmedWriteSurvivesFailover(t *testing.T) {
	t.Parallel()
	sentinels := redistest.StartSentinels(t)
	g := redis.NewFailoverClient(&redis.FailoverOptions{MasterName: redistest.MasterName, SentinelAddrs: sentinels.Addrs()})
	t.Cleanup(func() { _ = g.Close() })
	r, err := rueidis.NewClient(rueidis.ClientOption{
		InitAddress: sentinels.Addrs(), Sentinel: rueidis.SentinelOption{MasterSet: redistest.MasterName},
	})
	require.NoError(t, err)
	t.Cleanup(r.Close)
	write(t, goredis.New(g, goredis.WithWait(1, time.Minute)), op(backend.Set, "goredis", "before"))
	write(t, rueidisdriver.New(r, rueidisdriver.WithWait(1, time.Minute)), op(backend.Set, "rueidis", "before"))

	sentinels.Primary().Kill()
	require.NoError(t, sentinels.Failover())

	for key, b := range map[string]backend.Backend{"goredis": goredis.New(g), "rueidis": rueidisdriver.New(r)} {
		plan := backend.WritePlan{
			Guards: []backend.Op{op(backend.Equals, key, "before")}, Ops: []backend.Op{op(backend.Set, key, "after")},
		}
		require.Eventually(t, func() bool {
			_, err := b.Write(t.Context(), plan)
			return err == nil
		}, time.Minute, 10*time.Millisecond, key)
		require.Equal(t, []string{"after", "string"}, read(t, b, op(backend.Get, key), op(backend.Type, key)))
	}
}

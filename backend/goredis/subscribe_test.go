package goredis_test

import (
	"context"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/goredis"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/redistest/listentest"
)

func TestListen(t *testing.T) {
	cluster := redistest.StartCluster(t)
	for name, protocol := range map[string]int{"RESP2": 2, "RESP3": 3} {
		connect := func(t *testing.T, addrs ...string) backend.Backend {
			return open(t, redis.NewUniversalClient(&redis.UniversalOptions{Addrs: addrs, Protocol: protocol}))
		}
		pingOften := func(t *testing.T, addrs ...string) backend.Backend {
			b := connect(t, addrs...)
			goredis.SetPingInterval(b, 400*time.Millisecond)
			return b
		}
		t.Run(name, func(t *testing.T) {
			listentest.OnServer(t, connect)
			listentest.Pings(t, pingOften)
			t.Run("cluster", func(t *testing.T) { listentest.OnCluster(t, connect, cluster) })
			t.Run("miniredis", func(t *testing.T) { listentest.Works(t, connect(t, miniredis.RunT(t).Addr())) })
		})
	}
}

func TestListenEndsWhenTheClientIsClosed(t *testing.T) {
	client := redis.NewClient(&redis.Options{Addr: redistest.Start(t).Addr})
	l := listentest.Start(t, goredis.New(client))
	l.Add("a")
	require.NoError(t, client.Close())
	require.Error(t, l.Wait())
}

func TestListenOutlastsItsCallsOfHear(t *testing.T) {
	server := redistest.Start(t)
	b := open(t, redis.NewClient(&redis.Options{Addr: server.Addr}))
	changes := make(chan backend.ChannelChange, 1)
	changes <- backend.ChannelChange{Channels: []string{"a"}}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	finished := make(chan struct{})
	err := b.Info().Subscriber.Listen(ctx, changes, func(string, string) {
		defer close(finished)
		cancel()
		// Listen has taken its last step once it has closed the connection.
		for t.Context().Err() == nil {
			if channels, _ := server.Do(t.Context(), "PUBSUB", "CHANNELS"); channels == nil || len(channels.([]any)) == 0 {
				return
			}
		}
	})
	require.ErrorIs(t, err, context.Canceled)
	select {
	case <-finished:
	default:
		t.Fatal("hear is still running")
	}
}

package rueidis_test

import (
	"net"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	client "github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/rueidis"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/redistest/listentest"
)

func opener(option client.ClientOption) listentest.Open {
	return func(t *testing.T, addrs ...string) backend.Backend {
		option.ForceSingleClient = len(addrs) == 1
		return open(t, addrs[0], option)
	}
}

func TestListen(t *testing.T) {
	cluster := redistest.StartCluster(t)
	for name, option := range map[string]client.ClientOption{
		"RESP3": {}, "AlwaysRESP2": {AlwaysRESP2: true}, "DisableAutoPipelining": {DisableAutoPipelining: true},
	} {
		// With two places in the pool, a subscription that keeps its own soon blocks the next, or a write.
		option.DisableCache, option.BlockingPoolSize = true, 2
		connect := opener(option)
		option.Dialer, option.ConnWriteTimeout = net.Dialer{KeepAlive: 50 * time.Millisecond}, time.Second
		pingOften := opener(option)
		t.Run(name, func(t *testing.T) {
			listentest.OnServer(t, connect)
			listentest.Pings(t, pingOften)
			t.Run("cluster", func(t *testing.T) { listentest.OnCluster(t, connect, cluster) })
			t.Run("miniredis", func(t *testing.T) { listentest.Works(t, connect(t, miniredis.RunT(t).Addr())) })
		})
	}
}

func TestListenThatGetsNoConnectionEndsWithItsContext(t *testing.T) {
	b := open(t, redistest.Start(t).Addr, client.ClientOption{BlockingPoolSize: 1})
	holder := listentest.Start(t, b)
	holder.Add("a")
	listentest.Start(t, b).Stop()
	holder.Stop()
	requireApplied(t.Context(), t, b)
}

func TestListenFailsOnAClosedClient(t *testing.T) {
	c, err := client.NewClient(client.ClientOption{InitAddress: []string{redistest.Start(t).Addr}})
	require.NoError(t, err)
	b := rueidis.New(c)
	running := listentest.Start(t, b)
	running.Add("a")
	c.Close()
	later := listentest.Start(t, b)
	later.Ask("a")
	require.Error(t, later.Wait())
	// rueidis leaves a dedicated connection to whoever holds it.
	running.Stop()
}

// Package listentest checks what package conformance cannot of a Redis driver's Subscriber: how Listen ends when its
// connection or its server fails it, and what it leaves behind.
package listentest

import (
	"context"
	"crypto/rand"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/redistest"
)

// Open returns the driver on a new client, which the end of the test closes. Several addresses mean a cluster.
type Open func(t *testing.T, addrs ...string) backend.Backend

// timeout is how long a test waits for an event that must come.
const timeout = 20 * time.Second

// Listener is one call of Listen.
type Listener struct {
	t       *testing.T
	backend backend.Backend
	changes chan backend.ChannelChange
	heard   chan [2]string
	ended   chan error
	cancel  context.CancelFunc
}

// Start calls Listen, with no channel.
func Start(t *testing.T, b backend.Backend) *Listener {
	ctx, cancel := context.WithCancel(t.Context())
	l := &Listener{t, b, make(chan backend.ChannelChange, 8), make(chan [2]string, 64), make(chan error, 1), cancel}
	go func() {
		l.ended <- b.Info().Subscriber.Listen(ctx, l.changes, func(channel, message string) { l.heard <- [2]string{channel, message} })
	}()
	return l
}

// Ask sends the change that adds a channel, and does not wait for it.
func (l *Listener) Ask(channel string) {
	l.changes <- backend.ChannelChange{Channels: []string{channel}}
}

// Add adds a channel, and waits for its confirmation.
func (l *Listener) Add(channel string) {
	l.t.Helper()
	l.Ask(channel)
	l.hears(channel, "")
}

// Echo publishes on a channel, and waits to hear that.
func (l *Listener) Echo(channel string) {
	l.t.Helper()
	_, err := l.backend.Write(l.t.Context(), backend.WritePlan{Ops: []backend.Op{{Kind: backend.Publish, Key: channel, Args: []string{"hint"}}}})
	require.NoError(l.t, err)
	l.hears(channel, "hint")
}

func (l *Listener) hears(channel, message string) {
	l.t.Helper()
	select {
	case got := <-l.heard:
		require.Equal(l.t, [2]string{channel, message}, got)
	case err := <-l.ended:
		l.t.Fatalf("Listen has returned %v", err)
	case <-time.After(timeout):
		l.t.Fatalf("%q was not heard on %q", message, channel)
	}
}

// Wait returns the error of Listen.
func (l *Listener) Wait() error {
	l.t.Helper()
	select {
	case err := <-l.ended:
		return err
	case <-time.After(timeout):
		l.t.Fatal("Listen goes on")
		return nil
	}
}

// Stop ends the context, and checks that Listen returns its error.
func (l *Listener) Stop() {
	l.t.Helper()
	l.cancel()
	require.ErrorIs(l.t, l.Wait(), context.Canceled)
}

// Works takes a subscription through its life, on channels that lie on each node of a cluster.
func Works(t *testing.T, b backend.Backend) {
	// The names are new each time, since a message of an earlier call can still be on its way between two nodes.
	suffix := rand.Text()
	channels := []string{"{a}" + suffix, "{b}" + suffix, "{c}" + suffix}
	l := Start(t, b)
	for _, channel := range channels {
		l.Add(channel)
		l.Echo(channel)
	}
	l.changes <- backend.ChannelChange{Channels: channels, Remove: true}
	l.Add(channels[1])
	l.Echo(channels[1])
	l.Stop()
}

// OnServer checks a client of one server. Like OnCluster and Pings, it needs every other call of Listen to have ended.
func OnServer(t *testing.T, open Open) {
	throughProxy(t, open, map[string]proxyTest{
		"broken": broken, "broken-during-a-change": brokenDuringChange, "down": down,
		"cancelled-while-stalled": cancelledWhileStalled, "denied-channel": deniedChannel,
	})
	t.Run("leaves-nothing", func(t *testing.T) {
		server := redistest.Start(t)
		leavesNothing(t, open(t, server.Addr), server)
	})
}

// Pings checks a client that is set to ping its subscriptions several times a second.
func Pings(t *testing.T, open Open) {
	throughProxy(t, open, map[string]proxyTest{"silent": silent, "denied-ping": deniedPing})
}

type proxyTest func(*testing.T, backend.Backend, *redistest.Server, *redistest.Proxy)

func throughProxy(t *testing.T, open Open, tests map[string]proxyTest) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			server := redistest.Start(t)
			proxy := redistest.StartProxy(t, server.Addr)
			test(t, open(t, proxy.Addr), server, proxy)
			requireNoGoroutine(t)
		})
	}
}

// OnCluster checks a client of a cluster.
func OnCluster(t *testing.T, open Open, cluster *redistest.Cluster) {
	b := open(t, cluster.Addrs()...)
	leavesNothing(t, b, cluster.Nodes...)
	l := Start(t, b)
	l.Add("{a}")
	for _, node := range cluster.Nodes {
		node.Must(t, "CLIENT", "KILL", "TYPE", "pubsub")
	}
	require.Error(t, l.Wait())
	Works(t, b)
}

func broken(t *testing.T, b backend.Backend, server *redistest.Server, _ *redistest.Proxy) {
	l := Start(t, b)
	l.Add("a")
	server.Must(t, "CLIENT", "KILL", "TYPE", "pubsub")
	require.Error(t, l.Wait())
	Works(t, b)
}

func brokenDuringChange(t *testing.T, b backend.Backend, _ *redistest.Server, proxy *redistest.Proxy) {
	l := Start(t, b)
	l.Add("a")
	proxy.Inject(redistest.Command("subscribe").Once(), redistest.Fault{Action: redistest.Cut})
	l.Ask("b")
	require.Error(t, l.Wait())
	Works(t, b)
}

func silent(t *testing.T, b backend.Backend, _ *redistest.Server, proxy *redistest.Proxy) {
	l := Start(t, b)
	l.Add("a")
	proxy.Inject(redistest.Command("ping"), redistest.Fault{Hold: make(chan struct{})})
	require.Error(t, l.Wait())
}

func down(t *testing.T, b backend.Backend, _ *redistest.Server, proxy *redistest.Proxy) {
	proxy.Stop()
	l := Start(t, b)
	l.Ask("a")
	require.Error(t, l.Wait())
}

func cancelledWhileStalled(t *testing.T, b backend.Backend, _ *redistest.Server, proxy *redistest.Proxy) {
	arrived := make(chan struct{})
	proxy.Inject(redistest.Command("subscribe").Once(), redistest.Fault{Hold: make(chan struct{}), Before: func(redistest.Request) { close(arrived) }})
	l := Start(t, b)
	l.Ask("a")
	<-arrived
	l.Stop()
	require.Empty(t, l.heard, "the channel was never subscribed")
	Works(t, b)
}

func deniedChannel(t *testing.T, b backend.Backend, server *redistest.Server, _ *redistest.Proxy) {
	server.Must(t, "ACL", "SETUSER", "default", "resetchannels", "&allowed")
	l := Start(t, b)
	l.Add("allowed")
	l.Ask("denied")
	require.ErrorContains(t, l.Wait(), "NOPERM")
}

func deniedPing(t *testing.T, b backend.Backend, server *redistest.Server, proxy *redistest.Proxy) {
	l := Start(t, b)
	l.Add("a")
	server.Must(t, "ACL", "SETUSER", "default", "-ping")
	proxy.ResetTraffic()
	proxy.Inject(redistest.Command("ping"), redistest.Fault{})
	require.Eventually(t, func() bool { return proxy.Traffic().Faults >= 4 || len(l.ended) > 0 }, timeout, time.Millisecond)
	l.Echo("a")
	l.Stop()
}

func leavesNothing(t *testing.T, b backend.Backend, servers ...*redistest.Server) {
	const rounds = 20
	before := connections(t, servers)
	for range rounds {
		Works(t, b)
		Start(t, b).Stop()
	}
	requireNoGoroutine(t)
	require.Eventually(t, func() bool {
		for _, server := range servers {
			if fmt.Sprint(server.Must(t, "PUBSUB", "CHANNELS")) != "[]" {
				return false
			}
		}
		// The writes leave a few connections in the client's pools.
		return connections(t, servers) < before+rounds/2
	}, timeout, time.Millisecond, "a subscription or its connection is left")
}

func connections(t *testing.T, servers []*redistest.Server) (total int) {
	for _, server := range servers {
		info, err := server.Info("clients")
		require.NoError(t, err)
		n, err := strconv.Atoi(info["connected_clients"])
		require.NoError(t, err)
		total += n
	}
	return total
}

// requireNoGoroutine waits until no goroutine is in a Listen, or was started by one.
func requireNoGoroutine(t *testing.T) {
	stacks := make([]byte, 4<<20)
	require.Eventually(t, func() bool {
		return !strings.Contains(string(stacks[:runtime.Stack(stacks, true)]), ").Listen")
	}, timeout, time.Millisecond, "a goroutine of Listen is left")
}

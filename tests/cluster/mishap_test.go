package cluster_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"
	rueidisclient "github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/goredis"
	"github.com/automap/automap/backend/rueidis"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
)

// mishap is what goes wrong with one write.
type mishap struct {
	// action is DropReply or Refuse, which loses the request.
	action redistest.Action
	// then runs before the client can learn of the mishap.
	then func()
}

// unreliable is a backend on which chosen writes go wrong.
type unreliable struct {
	backend backend.Backend
	// plan has the next write that contains a text meet a mishap.
	plan func(text string, m mishap)
}

// newUnreliable puts a proxy before each server, so that the driver's own client meets a broken connection. On memory it
// wraps the backend.
func newUnreliable(t *testing.T, bed *testbed.Bed) unreliable {
	if bed.Memory != nil {
		return unreliableMemory(bed)
	}
	proxies := map[string]*redistest.Proxy{}
	for _, addr := range bed.Addrs {
		proxies[addr] = redistest.StartProxy(t, addr)
	}
	// The nodes of a cluster announce their own addresses, so only the dialer can keep a client on the proxies.
	dial := func(ctx context.Context, network, addr string) (net.Conn, error) {
		proxy, known := proxies[addr]
		if !known {
			return nil, fmt.Errorf("%s is no server of this test", addr)
		}
		return new(net.Dialer).DialContext(ctx, network, proxy.Addr)
	}
	return unreliable{openWithDialer(t, bed, dial), func(text string, m mishap) {
		fault := redistest.Fault{Action: m.action, After: func(redistest.Request) { m.then() }}
		if m.action == redistest.Refuse {
			fault.Before, fault.After = fault.After, nil
		}
		for _, proxy := range proxies {
			proxy.Inject(redistest.Containing(text).Once(), fault)
		}
	}}
}

// openWithDialer returns a backend of the bed's driver.
func openWithDialer(t *testing.T, bed *testbed.Bed, dial func(ctx context.Context, network, addr string) (net.Conn, error)) backend.Backend {
	if strings.HasPrefix(bed.Name, "goredis") {
		client := redis.NewUniversalClient(&redis.UniversalOptions{Addrs: bed.Addrs, Dialer: dial})
		t.Cleanup(func() { _ = client.Close() })
		return goredis.New(client)
	}
	client, err := rueidisclient.NewClient(rueidisclient.ClientOption{
		InitAddress: bed.Addrs, ForceSingleClient: !bed.Sharded,
		DialCtxFn: func(ctx context.Context, addr string, _ *net.Dialer, _ *tls.Config) (net.Conn, error) {
			return dial(ctx, "tcp", addr)
		},
	})
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return rueidis.New(client)
}

func unreliableMemory(bed *testbed.Bed) unreliable {
	var mu sync.Mutex
	planned := map[string]mishap{}
	strike := func(plan backend.WritePlan, action redistest.Action) error {
		mu.Lock()
		defer mu.Unlock()
		for _, op := range plan.Ops {
			args := strings.Join(op.Args, " ")
			for text, m := range planned {
				if m.action == action && strings.Contains(args, text) {
					delete(planned, text)
					m.then()
					return errors.New("the connection has broken")
				}
			}
		}
		return nil
	}
	hooked := testbed.Count(bed.Backend)
	hooked.SetHooks(testbed.Hooks{
		BeforeWrite: func(plan backend.WritePlan) error { return strike(plan, redistest.Refuse) },
		AfterWrite:  func(plan backend.WritePlan, _ backend.WriteResult) error { return strike(plan, redistest.DropReply) },
	})
	return unreliable{hooked, func(text string, m mishap) {
		mu.Lock()
		defer mu.Unlock()
		planned[text] = m
	}}
}

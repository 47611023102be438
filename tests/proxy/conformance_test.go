package proxy_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/conformance"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
)

// conform runs the cases of the suite that runs chooses, on an address with those servers behind it.
func conform(t *testing.T, b backend.Backend, runs func(name string) bool, servers ...*redistest.Server) {
	conformance.Run(t, conformance.Config{
		New: func(t *testing.T) backend.Backend {
			if !runs(t.Name()) {
				t.Skip("another test runs this case")
			}
			if strings.Contains(t.Name(), "/size/") && !testbed.Long() {
				t.Skip("the small scale leaves out the large plans")
			}
			for _, server := range servers {
				server.Must(t, "FLUSHALL")
			}
			return b
		},
		Dump: func(t *testing.T, _ backend.Backend) backend.Dump {
			var primaries []func(context.Context, ...string) (any, error)
			for _, server := range servers {
				primaries = append(primaries, server.Do)
			}
			dump, err := conformance.DumpRedis(t.Context(), primaries...)
			require.NoError(t, err)
			return dump
		},
	})
}

func subscribes(name string) bool { return strings.Contains(name, "/subscribe/") }

// scans reports whether a case needs Scan. A collection's first indexed Save does.
func scans(name string) bool {
	return strings.Contains(name, "/scan/") || strings.HasSuffix(name, "/deadline/expiry") || strings.Contains(name, "/story/indexes")
}

func TestConformanceThroughTwemproxy(t *testing.T) {
	eachDriver(t, func(t *testing.T, open opener) {
		// twemproxy hangs up on SUBSCRIBE. The small scale runs each other case on one driver.
		runs := func(name string) bool { return !subscribes(name) && (testbed.Long() || scans(name) != onGoRedis(t)) }
		proxy := redistest.StartTwemproxy(t)
		conform(t, open(t, proxy.Addr, true), runs, proxy.Shards...)
	})
}

// One server stands in for an address that scans all its shards under one cursor, as that of Redis Cloud does.
func TestConformanceOfAnAddressThatScans(t *testing.T) {
	eachDriver(t, func(t *testing.T, open opener) {
		server := redistest.Start(t)
		conform(t, open(t, server.Addr, true), scans, server)
	})
}

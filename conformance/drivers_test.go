package conformance_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/goredis"
	"github.com/automap/automap/backend/memory"
	rueidisdriver "github.com/automap/automap/backend/rueidis"
	"github.com/automap/automap/conformance"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
)

// onMemory runs the suite on the driver that wrap makes of a memory backend.
func onMemory(t *testing.T, wrap func(*memory.Backend) backend.Backend) { onStore(t, memory.New, wrap) }

func onStore(t *testing.T, empty func() *memory.Backend, wrap func(*memory.Backend) backend.Backend) {
	var store *memory.Backend
	conformance.Run(t, conformance.Config{
		New: func(*testing.T) backend.Backend {
			store = empty()
			return wrap(store)
		},
		Dump:    func(*testing.T, backend.Backend) backend.Dump { return store.Dump() },
		Advance: func(_ *testing.T, _ backend.Backend, d time.Duration) { store.Advance(d) },
	})
}

func TestMemory(t *testing.T) {
	t.Parallel()
	onMemory(t, func(m *memory.Backend) backend.Backend { return m })
}

func TestShardedMemory(t *testing.T) {
	t.Parallel()
	require.True(t, memory.NewSharded().Info().Sharded)
	onStore(t, memory.NewSharded, func(m *memory.Backend) backend.Backend { return m })
}

// needsNoServer skips a test under -short, which is for trying other Redis servers.
func needsNoServer(t *testing.T) {
	if testing.Short() {
		t.Skip("the result does not depend on the Redis server")
	}
}

type opener func(t *testing.T, addrs ...string) backend.Backend

func withGoRedis(opts ...goredis.Option) opener {
	return func(t *testing.T, addrs ...string) backend.Backend {
		return goredis.New(testbed.GoRedisClient(t, addrs...), opts...)
	}
}

func withRueidis(opts ...rueidisdriver.Option) opener {
	return func(t *testing.T, addrs ...string) backend.Backend {
		return rueidisdriver.New(testbed.RueidisClient(t, addrs...), opts...)
	}
}

// withPlainRueidis asks for none of what miniredis lacks.
func withPlainRueidis(opts ...rueidisdriver.Option) opener {
	return func(t *testing.T, addrs ...string) backend.Backend {
		client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: addrs, DisableCache: true, ForceSingleClient: true})
		require.NoError(t, err)
		t.Cleanup(client.Close)
		return rueidisdriver.New(client, opts...)
	}
}

type command = func(ctx context.Context, args ...string) (any, error)

func dumping(primaries ...command) func(*testing.T, backend.Backend) backend.Dump {
	return func(t *testing.T, _ backend.Backend) backend.Dump {
		dump, err := conformance.DumpRedis(t.Context(), primaries...)
		require.NoError(t, err)
		return dump
	}
}

// variant skips each variant of a driver but the plain one, unless the run is long.
func variant(t *testing.T) {
	if !testbed.Long() && strings.Contains(t.Name(), "-") {
		t.Skip("the small scale runs one variant of each driver")
	}
}

// sizeOnlyOn skips the large plans, which take most of the time, in all but the named tests.
func sizeOnlyOn(t *testing.T, names ...string) {
	test, _, large := strings.Cut(t.Name(), "/size/")
	if large && !slices.Contains(names, test) {
		t.Skip("other variants send the same large plans")
	}
}

func onRedis(t *testing.T, open opener, primaries ...*redistest.Server) {
	variant(t)
	large := []string{"TestRedis/goredis", "TestRedis/rueidis-script", "TestRedis/rueidis", "TestCluster/goredis"}
	var addrs []string
	var commands []command
	for _, p := range primaries {
		addrs, commands = append(addrs, p.Addr), append(commands, p.Do)
	}
	conformance.Run(t, conformance.Config{
		New: func(t *testing.T) backend.Backend {
			sizeOnlyOn(t, testbed.Scale(large[:1], large)...)
			for _, p := range primaries {
				p.Must(t, "FLUSHALL")
			}
			b := open(t, addrs...)
			require.Equal(t, len(primaries) > 1, b.Info().Sharded)
			return b
		},
		Dump: dumping(commands...),
	})
}

func TestRedis(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	for name, open := range map[string]opener{
		"goredis":        withGoRedis(),
		"goredis-script": withGoRedis(goredis.WithScriptReads()),
		"rueidis":        withRueidis(),
		"rueidis-script": withRueidis(rueidisdriver.WithScriptReads()),
		"rueidis-cache":  withRueidis(rueidisdriver.WithClientSideCache(time.Hour)),
	} {
		t.Run(name, func(t *testing.T) { onRedis(t, open, server) })
	}
}

func TestCluster(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	for name, open := range map[string]opener{
		"goredis":       withGoRedis(),
		"rueidis":       withRueidis(),
		"rueidis-cache": withRueidis(rueidisdriver.WithClientSideCache(time.Hour)),
	} {
		t.Run(name, func(t *testing.T) { onRedis(t, open, cluster.Nodes...) })
	}
}

func TestMiniredis(t *testing.T) {
	needsNoServer(t)
	t.Parallel()
	for name, open := range map[string]opener{
		"goredis":        withGoRedis(),
		"goredis-script": withGoRedis(goredis.WithScriptReads()),
		"rueidis":        withPlainRueidis(),
		"rueidis-script": withPlainRueidis(rueidisdriver.WithScriptReads()),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			onMiniredis(t, open)
		})
	}
}

// miniredisGaps lists the cases that miniredis itself gets wrong.
var miniredisGaps = map[string]string{
	"/number/malformed": `increments "+1" and "01"`,
	"/number/nan":       "stores a score of NaN",
	"/stream/emptied":   "takes an id below that of an entry which it has removed",
	"/stream/carry":     "has no id after the greatest second number",
}

func onMiniredis(t *testing.T, open opener) {
	variant(t)
	server := miniredis.RunT(t)
	client := testbed.GoRedisClient(t, server.Addr())
	// miniredis keeps times to live, which stand still, so deadlines are exact only while its clock does too.
	var now time.Time
	conformance.Run(t, conformance.Config{
		New: func(t *testing.T) backend.Backend {
			for name, gap := range miniredisGaps {
				if strings.HasSuffix(t.Name(), name) {
					t.Skip("unlike Redis, miniredis", gap)
				}
			}
			sizeOnlyOn(t, testbed.Scale(nil, []string{"TestMiniredis/goredis"})...)
			server.FlushAll()
			now = time.Now().Truncate(time.Millisecond)
			server.SetTime(now)
			return open(t, server.Addr())
		},
		Dump: dumping(func(ctx context.Context, args ...string) (any, error) {
			words := make([]any, len(args))
			for i, arg := range args {
				words[i] = arg
			}
			return client.Do(ctx, words...).Result()
		}),
		Advance: func(_ *testing.T, _ backend.Backend, d time.Duration) {
			now = now.Add(d)
			server.SetTime(now)
			server.FastForward(d)
		},
	})
}

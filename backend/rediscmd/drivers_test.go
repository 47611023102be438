package rediscmd_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/goredis"
	rueidisdriver "github.com/automap/automap/backend/rueidis"
	"github.com/automap/automap/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// access says how to reach a store.
type access struct {
	addrs       []string
	user        string // with the password "secret"
	scriptReads bool
	replicas    int
	timeout     time.Duration
	miniredis   bool
}

func at(addrs ...string) access { return access{addrs: addrs} }

func (a access) password() string {
	if a.user == "" {
		return ""
	}
	return "secret"
}

type opener func(testing.TB, access) backend.Backend

func openGoRedis(t testing.TB, a access) backend.Backend {
	client := redis.NewUniversalClient(&redis.UniversalOptions{Addrs: a.addrs, Username: a.user, Password: a.password()})
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	opts := []goredis.Option{goredis.WithWait(a.replicas, a.timeout)}
	if a.scriptReads {
		opts = append(opts, goredis.WithScriptReads())
	}
	return goredis.New(client, opts...)
}

func openRueidis(t testing.TB, a access) backend.Backend {
	client, err := rueidis.NewClient(rueidis.ClientOption{
		InitAddress: a.addrs, Username: a.user, Password: a.password(),
		DisableCache: a.miniredis || a.user != "", ForceSingleClient: len(a.addrs) == 1,
	})
	require.NoError(t, err)
	t.Cleanup(client.Close)
	opts := []rueidisdriver.Option{rueidisdriver.WithWait(a.replicas, a.timeout)}
	if a.scriptReads {
		opts = append(opts, rueidisdriver.WithScriptReads())
	}
	return rueidisdriver.New(client, opts...)
}

func eachDriver(t *testing.T, test func(*testing.T, opener)) {
	t.Run("goredis", func(t *testing.T) { test(t, openGoRedis) })
	t.Run("rueidis", func(t *testing.T) { test(t, openRueidis) })
}

func op(kind backend.Kind, key string, args ...string) backend.Op {
	return backend.Op{Kind: kind, Key: key, Args: args}
}

func writes(ops ...backend.Op) backend.WritePlan { return backend.WritePlan{Ops: ops} }

func reads(ops ...backend.Op) backend.ReadPlan { return backend.ReadPlan{Ops: ops} }

func write(t testing.TB, b backend.Backend, ops ...backend.Op) {
	t.Helper()
	_, err := b.Write(t.Context(), writes(ops...))
	require.NoError(t, err)
}

// read returns the texts of all the replies.
func read(t testing.TB, b backend.Backend, ops ...backend.Op) (texts []string) {
	t.Helper()
	results, err := b.Read(t.Context(), reads(ops...))
	require.NoError(t, err)
	require.NoError(t, results[0].Err)
	for _, value := range slices.Concat(results[0].Replies...) {
		texts = append(texts, value.Text)
	}
	return texts
}

func scan(t *testing.T, b backend.Backend, prefix string) (keys []string) {
	t.Helper()
	for key, err := range b.Scan(t.Context(), backend.ScanRequest{Prefix: prefix}) {
		require.NoError(t, err)
		keys = append(keys, key)
	}
	return keys
}

// briefly returns a context for a call that is expected to wait for ever.
func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

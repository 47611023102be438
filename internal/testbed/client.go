package testbed

import (
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/goredis"
	rueidisdriver "github.com/automap/automap/backend/rueidis"
)

// GoRedisClient returns a client with default settings, which is closed when the test ends.
// Several addresses mean a cluster.
func GoRedisClient(t testing.TB, addrs ...string) redis.UniversalClient {
	client := redis.NewUniversalClient(&redis.UniversalOptions{Addrs: addrs})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// RueidisClient is as GoRedisClient.
func RueidisClient(t testing.TB, addrs ...string) rueidis.Client {
	t.Helper()
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: addrs, ForceSingleClient: len(addrs) == 1})
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

type driver func(t testing.TB, addrs ...string) backend.Backend

func openGoRedis(t testing.TB, addrs ...string) backend.Backend {
	return goredis.New(GoRedisClient(t, addrs...))
}

func openRueidis(t testing.TB, addrs ...string) backend.Backend {
	return rueidisdriver.New(RueidisClient(t, addrs...))
}

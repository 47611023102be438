package faults_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
)

func TestMain(m *testing.M) { testbed.MainWithoutLeaks(m) }

func open[T any](t *testing.T, b backend.Backend, options ...automap.RepoOption) *automap.Repository[T] {
	t.Helper()
	repo, err := automap.NewRepository[T](b, options...)
	require.NoError(t, err)
	return repo
}

// scaled returns full, or short under -short.
func scaled(full, short int) int {
	if testing.Short() {
		return short
	}
	return full
}

func newSeed(t *testing.T) uint64 {
	seed := rand.Uint64()
	t.Logf("seed %d", seed)
	return seed
}

// proxied returns a backend behind a proxy, and what chooses its writes. The server knows the write script by then,
// so each write is one request.
func proxied(t *testing.T, bed *testbed.Bed) (backend.Backend, *redistest.Proxy, redistest.Match) {
	t.Helper()
	b, proxy := bed.Proxied()
	digests := make(chan string, 1)
	proxy.Inject(redistest.Command("evalsha").Once(), redistest.Fault{Before: func(r redistest.Request) { digests <- r.Args[1] }})
	_, err := b.Write(t.Context(), backend.WritePlan{Ops: []backend.Op{{Kind: backend.Unlink, Key: "nothing"}}})
	require.NoError(t, err)
	proxy.Clear()
	proxy.ResetTraffic()
	return b, proxy, redistest.Containing(<-digests)
}

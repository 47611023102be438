package faults_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
)

func TestMain(m *testing.M) { testbed.MainWithoutLeaks(m) }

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

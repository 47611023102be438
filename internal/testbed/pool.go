package testbed

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/internal/redistest"
)

var (
	servers  = pool[*redistest.Server]{launch: redistest.Launch}
	clusters = pool[*redistest.Cluster]{launch: redistest.LaunchCluster}
)

// Main runs the tests and then stops the servers that they shared. Call it from TestMain, and return.
func Main(m *testing.M) {
	defer servers.stop()
	defer clusters.stop()
	m.Run()
}

// pool lends a server to one test at a time, and grows when all are out, so tests may run in parallel.
type pool[T interface{ Stop() }] struct {
	launch func(args ...string) (T, error)

	mu   sync.Mutex
	idle []T
}

func (p *pool[T]) lend(t testing.TB) T {
	t.Helper()
	redistest.Require(t)
	lent, ok := p.take()
	if !ok {
		var err error
		lent, err = p.launch()
		require.NoError(t, err)
	}
	t.Cleanup(func() {
		// A test that failed may have left a writer running or a slot half moved.
		if t.Failed() {
			lent.Stop()
			return
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.idle = append(p.idle, lent)
	})
	return lent
}

func (p *pool[T]) take() (first T, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return first, false
	}
	first, p.idle = p.idle[0], p.idle[1:]
	return first, true
}

func (p *pool[T]) stop() {
	for idle, ok := p.take(); ok; idle, ok = p.take() {
		idle.Stop()
	}
}

package rueidis

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/redis/rueidis"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/rediscmd"
)

// sendDedicated sends cmds over one dedicated connection. The client's own DoMulti will not do: on a cluster it would
// redirect the write and leave its WAIT behind.
//
// It ends the permit once the connection is back in the pool, so that the next write need not open another.
func (c *conn) sendDedicated(ctx context.Context, t *permit, cmds []rueidis.Completed, results []rediscmd.Result) {
	l, err := c.leases.acquire(ctx, c.client)
	if err != nil {
		t.end()
		results[0].Err = backend.NotApplied(err)
		return
	}
	// With a deadline, rueidis does not watch for an earlier cancellation. Close also gives the connection back.
	stop := context.AfterFunc(ctx, func() { l.client.Close(); t.end() })
	defer func() {
		if stop() {
			// This can take a round trip, which no context bounds.
			go func() { l.release(); t.end() }()
		}
	}()
	for i, answer := range l.client.DoMulti(ctx, cmds...) {
		results[i] = result(answer, false)
	}
	switch err := results[0].Err; {
	case errors.Is(err, rueidis.ErrDedicatedClientRecycled):
		results[0].Err = backend.NotApplied(ctx.Err())
	case ctx.Err() != nil && unanswered(err):
		results[0].Err = ctx.Err()
	}
}

// lease is a call of Dedicate. Its other fields are set once ready is closed.
type lease struct {
	ready   chan struct{}
	client  rueidis.DedicatedClient
	release func()
}

// leases calls Dedicate, which takes no context, for writes that may give up. The next write takes over a call that
// was given up, so no more goroutines wait for a connection than writes have waited at one time.
type leases struct {
	mu        sync.Mutex
	abandoned []*lease
}

func (ls *leases) acquire(ctx context.Context, client rueidis.Client) (*lease, error) {
	if client.Mode() == rueidis.ClientModeCluster {
		// A cluster client waits for the connection only with the first command, and under that command's context.
		// Its error does not tell whether the command was sent, so that stays unknown.
		l := new(lease)
		l.client, l.release = client.Dedicate()
		return l, nil
	}
	l := ls.request(client)
	select {
	case <-l.ready:
		return l, nil
	case <-ctx.Done():
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	select {
	case <-l.ready:
		go l.release()
	default:
		ls.abandoned = append(ls.abandoned, l)
	}
	return nil, ctx.Err()
}

func (ls *leases) request(client rueidis.Client) *lease {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if len(ls.abandoned) > 0 {
		l := ls.abandoned[0]
		ls.abandoned = slices.Delete(ls.abandoned, 0, 1)
		return l
	}
	l := &lease{ready: make(chan struct{})}
	go func() {
		l.client, l.release = client.Dedicate()
		ls.mu.Lock()
		defer ls.mu.Unlock()
		close(l.ready)
		if i := slices.Index(ls.abandoned, l); i >= 0 {
			ls.abandoned = slices.Delete(ls.abandoned, i, i+1)
			go l.release()
		}
	}()
	return l
}

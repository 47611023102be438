package rueidis

import (
	"context"
	"time"

	"github.com/redis/rueidis"
)

// Each write in flight has a connection to itself, with more than a megabyte of buffers, and rueidis keeps every
// connection that it has opened. So a write needs a permit before it is sent, and a primary has only so many.
//
// A permit lapses if its write takes long. The write goes on, but the next one no longer waits for it.
const (
	// permitsPerPrimary is the default.
	permitsPerPrimary = 32
	// writeLapse keeps connections that have gone silent, as after a failover, from using up the permits.
	writeLapse = 2 * time.Second
	// waitLapse is for a write that is followed by WAIT, which is slow whenever a replica lags. If all of those kept
	// their permits until their timeouts, the writes behind them would wait for many timeouts.
	waitLapse = 50 * time.Millisecond
)

// gate holds the free permits of one primary. Those who wait for one are served in order.
type gate chan *permit

func newGate(permits int) gate {
	g := make(gate, permits)
	for range permits {
		g <- &permit{gate: g}
	}
	return g
}

// permit is the right to send one write.
type permit struct {
	gate gate
	// lapse is kept from one write to the next. When it fires, the gate gets a new permit in place of this one.
	lapse *time.Timer
}

// begin makes the permit lapse after d, unless end comes first.
func (t *permit) begin(d time.Duration) {
	if t.lapse != nil {
		t.lapse.Reset(d)
		return
	}
	t.lapse = time.AfterFunc(d, func() { t.gate <- &permit{gate: t.gate} })
}

// end gives the permit back, unless it has lapsed. It is called once for each begin.
func (t *permit) end() {
	if t.lapse.Stop() {
		t.gate <- t
	}
}

// permits hands out the permits of all a client's primaries.
type permits struct {
	// common is the gate of the one primary. On a cluster it serves the slots whose primary is not known.
	common gate
	routes *routes // nil unless on a cluster

	writeLapse, waitLapse time.Duration
}

func newPermits(client rueidis.Client, perPrimary int) *permits {
	ts := &permits{common: newGate(perPrimary), writeLapse: writeLapse, waitLapse: waitLapse}
	if client.Mode() == rueidis.ClientModeCluster {
		ts.routes = newRoutes(client, perPrimary)
	}
	return ts
}

// free returns a permit for a write to the slot, or nil if the write must wait for one.
func (ts *permits) free(slot uint16) *permit {
	g, _ := ts.gateOf(slot)
	select {
	case t := <-g:
		return t
	default:
		return nil
	}
}

// await returns the next permit for a write to the slot, or the error of the context.
func (ts *permits) await(ctx context.Context, slot uint16) (*permit, error) {
	if ts.routes != nil {
		ts.routes.refresh()
	}
	for {
		g, rerouted := ts.gateOf(slot)
		select {
		case t := <-g:
			return t, nil
		case <-rerouted:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// gateOf returns the gate for a slot. If that is a stopgap, rerouted is closed once there may be a better one.
func (ts *permits) gateOf(slot uint16) (g gate, rerouted <-chan struct{}) {
	if ts.routes == nil {
		return ts.common, nil
	}
	table := ts.routes.table.Load()
	if g := table.gateOf(slot); g != nil {
		return g, nil
	}
	return ts.common, table.replaced
}

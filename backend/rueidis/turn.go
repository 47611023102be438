package rueidis

import (
	"context"
	"time"

	"github.com/redis/rueidis"
)

// Each write in flight has a connection to itself, with more than a megabyte of buffers, and rueidis keeps every
// connection that it has opened. So a write needs a turn before it is sent, and a primary has only so many.
//
// A turn lapses if its write takes long. The write goes on, but the next one no longer waits for it.
const (
	turnsPerPrimary = 32
	// writeLapse keeps connections that have gone silent, as after a failover, from using up the turns.
	writeLapse = 2 * time.Second
	// waitLapse is for a write that is followed by WAIT, which is slow whenever a replica lags. If all of those kept
	// their turns until their timeouts, the writes behind them would wait for many timeouts.
	waitLapse = 50 * time.Millisecond
)

// gate holds the free turns of one primary. Those who wait for one are served in order.
type gate chan *turn

func newGate() gate {
	g := make(gate, turnsPerPrimary)
	for range turnsPerPrimary {
		g <- &turn{gate: g}
	}
	return g
}

// turn is the right to send one write.
type turn struct {
	gate gate
	// lapse is kept from one write to the next. When it fires, the gate gets a new turn in place of this one.
	lapse *time.Timer
}

// begin makes the turn lapse after d, unless end comes first.
func (t *turn) begin(d time.Duration) {
	if t.lapse != nil {
		t.lapse.Reset(d)
		return
	}
	t.lapse = time.AfterFunc(d, func() { t.gate <- &turn{gate: t.gate} })
}

// end gives the turn back, unless it has lapsed. It is called once for each begin.
func (t *turn) end() {
	if t.lapse.Stop() {
		t.gate <- t
	}
}

// turns hands out the turns of all a client's primaries.
type turns struct {
	// common is the gate of the one primary. On a cluster it serves the slots whose primary is not known.
	common gate
	routes *routes // nil unless on a cluster

	writeLapse, waitLapse time.Duration
}

func newTurns(client rueidis.Client) *turns {
	ts := &turns{common: newGate(), writeLapse: writeLapse, waitLapse: waitLapse}
	if client.Mode() == rueidis.ClientModeCluster {
		ts.routes = newRoutes(client)
	}
	return ts
}

// free returns a turn for a write to the slot, or nil if the write must wait for one.
func (ts *turns) free(slot uint16) *turn {
	g, _ := ts.gateOf(slot)
	select {
	case t := <-g:
		return t
	default:
		return nil
	}
}

// await returns the next turn for a write to the slot, or the error of the context.
func (ts *turns) await(ctx context.Context, slot uint16) (*turn, error) {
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
func (ts *turns) gateOf(slot uint16) (g gate, rerouted <-chan struct{}) {
	if ts.routes == nil {
		return ts.common, nil
	}
	table := ts.routes.table.Load()
	if g := table.gateOf(slot); g != nil {
		return g, nil
	}
	return ts.common, table.replaced
}

package rueidis

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"
)

const (
	// routesLife is the least time between two questions about the owners of the slots.
	routesLife = 5 * time.Second
	// nodesAsked is how many nodes get that question at once, so that one which is stalled does not delay the answer.
	nodesAsked = 3
)

// routes gives each primary of a cluster a gate of its own, so that a stalled one holds up only its own writes.
//
// rueidis does not tell where it sends a slot, so routes asks the cluster, but only while writes wait for permits. The
// answer decides where a write waits and never where it goes, so an old or a missing one costs only time.
type routes struct {
	client rueidis.Client
	// permits is how many each primary gets.
	permits int
	table   atomic.Pointer[routeTable]

	mu    sync.Mutex
	asked time.Time
}

// routeTable is one answer of the cluster. It never changes.
type routeTable struct {
	// ranges is in the order of the slots.
	ranges    []slotRange
	byAddress map[string]gate
	// replaced is closed when there is a newer table.
	replaced chan struct{}
}

func newRoutes(client rueidis.Client, permits int) *routes {
	r := &routes{client: client, permits: permits}
	r.table.Store(&routeTable{replaced: make(chan struct{})})
	return r
}

// gateOf returns nil if the slot's primary is not known.
func (t *routeTable) gateOf(slot uint16) gate {
	i, _ := slices.BinarySearchFunc(t.ranges, slot, func(r slotRange, slot uint16) int { return cmp.Compare(r.last, slot) })
	if i == len(t.ranges) || slot < t.ranges[i].first {
		return nil
	}
	return t.byAddress[t.ranges[i].address]
}

// refresh has the table replaced in the background, unless the cluster was asked a short while ago.
func (r *routes) refresh() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.asked) < routesLife {
		return
	}
	r.asked = time.Now()
	old, asked := r.table.Load(), 0
	for address, node := range r.client.Nodes() {
		go r.ask(node, address, old)
		asked++
		if asked == nodesAsked {
			return
		}
	}
}

// ask replaces the old table with what one node says, unless another node has answered first.
func (r *routes) ask(node rueidis.Client, address string, old *routeTable) {
	// At a context's deadline rueidis would close a connection that other calls share. Its own timeouts end this call.
	ranges, err := askRanges(context.Background(), node, address)
	if err != nil {
		return
	}
	slices.SortFunc(ranges, func(a, b slotRange) int { return cmp.Compare(a.first, b.first) })
	table := &routeTable{ranges: ranges, byAddress: map[string]gate{}, replaced: make(chan struct{})}
	for _, owned := range ranges {
		if g, ok := old.byAddress[owned.address]; ok {
			table.byAddress[owned.address] = g
		} else if table.byAddress[owned.address] == nil {
			table.byAddress[owned.address] = newGate(r.permits)
		}
	}
	if r.table.CompareAndSwap(old, table) {
		close(old.replaced)
	}
}

package soak_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/redistest"
)

// fault is what can befall a request.
type fault struct {
	name string
	// weight is how often it does, against the other faults.
	weight int
	// lost keeps the request from the server. late holds it back, and lateReply its reply.
	lost, late, lateReply bool
	// hangsUp gives the client an error in place of the reply. With late, it does so before the request arrives.
	hangsUp bool
}

var faults = []fault{
	{name: "fault: dropped reply", weight: 4, hangsUp: true},
	{name: "fault: lost request", weight: 2, hangsUp: true, lost: true},
	{name: "fault: request arrives after its client has an error", weight: 2, hangsUp: true, late: true},
	{name: "fault: late request", weight: 1, late: true},
	{name: "fault: late reply", weight: 1, lateReply: true},
}

// maxDelay is the longest that a request or a reply is held back.
const maxDelay = 25 * time.Millisecond

// delays range from less than a round trip to a short life.
var delays = []time.Duration{500 * time.Microsecond, time.Millisecond, 3 * time.Millisecond, 8 * time.Millisecond, maxDelay}

// network decides which requests of a lane meet a fault.
type network struct {
	tally *tally

	mu     sync.Mutex
	rate   float64
	random *rand.Rand
	// ambushes holds texts. The next request that has one as an argument meets a fault.
	ambushes []string
	// lastArrival is when the last request that was held back is due.
	lastArrival time.Time
}

func (n *network) disturb(rate float64, seed uint64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.rate, n.random = rate, rand.New(rand.NewPCG(seed, 0))
}

// calm ends the faults, and waits until the requests that are held back are due.
func (n *network) calm() {
	n.mu.Lock()
	n.rate, n.ambushes = 0, nil
	due := n.lastArrival
	n.mu.Unlock()
	time.Sleep(time.Until(due))
}

func (n *network) ambush(text string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.ambushes = append(n.ambushes, text)
}

// draw returns the fault of a request with the given arguments, which is mostly the zero value, and how long it holds
// anything back.
func (n *network) draw(args []string) (fault, time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	waiting := len(n.ambushes)
	n.ambushes = slices.DeleteFunc(n.ambushes, func(text string) bool { return slices.Contains(args, text) })
	if n.rate == 0 || len(n.ambushes) == waiting && n.random.Float64() >= n.rate {
		return fault{}, 0
	}
	var urn []fault
	for _, f := range faults {
		for range f.weight {
			urn = append(urn, f)
		}
	}
	f, delay := urn[n.random.IntN(len(urn))], delays[n.random.IntN(len(delays))]
	if due := time.Now().Add(delay); f.late && due.After(n.lastArrival) {
		n.lastArrival = due
	}
	n.tally.count(f.name, ok)
	return f, delay
}

// govern has a proxy inject the network's faults. It aims at scripts, scans and the end of a MULTI, so that a
// round trip is about as likely to fail however many commands it has.
func (n *network) govern(proxy *redistest.Proxy) {
	// The proxy tries its rules in order, for one request at a time. So the first draws, and the others carry that out.
	var drawn fault
	var delay time.Duration
	exposed := redistest.Command("evalsha", "eval", "evalsha_ro", "eval_ro", "exec", "scan")
	proxy.Inject(func(r redistest.Request) bool {
		drawn = fault{}
		if exposed(r) && !readsMarks(r) {
			drawn, delay = n.draw(r.Args)
		}
		return false
	}, redistest.Fault{})
	for _, f := range faults {
		for _, d := range delays {
			proxy.Inject(func(redistest.Request) bool { return drawn == f && delay == d }, f.inProxy(d))
		}
	}
}

// readsMarks reports whether a request is a script with one key, the marks of a ledger's entry. A look sends hundreds of
// those in one round trip, which would never pass if each could meet a fault.
func readsMarks(r redistest.Request) bool {
	const keyCount, firstKey = 2, 3
	return len(r.Args) > firstKey && r.Args[keyCount] == "1" && strings.HasSuffix(r.Args[firstKey], ":marks")
}

func (f fault) inProxy(delay time.Duration) redistest.Fault {
	switch {
	case f.lost:
		return redistest.Fault{Action: redistest.Refuse}
	case f.late && f.hangsUp:
		return redistest.Fault{Action: redistest.Late, Delay: delay}
	case f.late:
		return redistest.Fault{Delay: delay}
	case f.lateReply:
		return redistest.Fault{After: func(redistest.Request) { time.Sleep(delay) }}
	}
	return redistest.Fault{Action: redistest.DropReply}
}

// faulty injects the network's faults above a driver, for stores that have no proxy.
type faulty struct {
	backend.Backend
	network *network
	// stragglers waits for the writes that arrive after their call has returned.
	stragglers *sync.WaitGroup
}

var errHungUp = errors.New("the connection was closed by an injected fault")

func (b *faulty) Read(ctx context.Context, plans ...backend.ReadPlan) ([]backend.ReadResult, error) {
	f, delay := b.network.draw(nil)
	if f.hangsUp {
		return nil, errHungUp
	}
	defer f.hold(delay)()
	return b.Backend.Read(ctx, plans...)
}

func (b *faulty) Write(ctx context.Context, plan backend.WritePlan) (backend.WriteResult, error) {
	var args []string
	for _, guard := range plan.Guards {
		args = append(append(args, guard.Key), guard.Args...)
	}
	for _, op := range plan.Ops {
		args = append(args, op.Key)
	}
	f, delay := b.network.draw(args)
	switch {
	case !f.hangsUp:
		defer f.hold(delay)()
		return b.Backend.Write(ctx, plan)
	case f.late:
		b.stragglers.Go(func() {
			time.Sleep(delay)
			_, _ = b.Backend.Write(context.WithoutCancel(ctx), plan)
		})
	case !f.lost:
		_, _ = b.Backend.Write(ctx, plan)
	}
	return backend.WriteResult{}, errHungUp
}

// hold waits if the request is late, and returns what waits if the reply is.
func (f fault) hold(delay time.Duration) func() {
	if f.late {
		time.Sleep(delay)
	}
	return func() {
		if f.lateReply {
			time.Sleep(delay)
		}
	}
}

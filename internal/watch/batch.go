package watch

import (
	"context"
	"encoding/binary"
	"errors"
	"sync"
	"time"

	"github.com/automap/automap/backend"
)

// batcher is a backend whose concurrent reads share round trips, and whose equal plans share a reply. A read joins a
// batch that has not been sent yet, so it sees every write that came before it.
type batcher struct {
	backend.Backend
	// ctx is that of the batches, each of which serves many callers.
	ctx     context.Context
	timeout timeout
	// ready has a token while there is a waiting batch that no sender has come for.
	ready chan struct{}

	mu sync.Mutex
	// waiting is the batch that is sent next, or nil.
	waiting *batch
}

// startBatcher returns one that works until the context ends.
func startBatcher(ctx context.Context, b backend.Backend) *batcher {
	r := &batcher{Backend: b, ctx: ctx, ready: make(chan struct{}, 1)}
	// A new goroutine for each batch would have to grow its stack each time, which takes a good part of a round trip.
	for range senders {
		go r.keepSending()
	}
	return r
}

// senders is the most batches of reads that are on their way at a time, and so the most connections that they take.
const senders = 3

// batch is the plans of one round trip, each once.
type batch struct {
	plans     []backend.ReadPlan
	positions map[string]int
	// The other fields are set by send. err is the error of the whole call.
	results []backend.ReadResult
	err     error
	sent    chan struct{}
}

// keyOf returns a text that two plans share only if they have the same ops.
func keyOf(plan backend.ReadPlan) string {
	key := make([]byte, 0, 256)
	add := func(text string) { key = append(binary.AppendUvarint(key, uint64(len(text))), text...) }
	for _, op := range plan.Ops {
		add(string(op.Kind))
		add(op.Key)
		key = binary.AppendUvarint(key, uint64(len(op.Args)))
		for _, arg := range op.Args {
			add(arg)
		}
	}
	return string(key)
}

// add returns the position of a plan, which has the given keyOf.
func (b *batch) add(key string, plan backend.ReadPlan) int {
	position, known := b.positions[key]
	if !known {
		if b.positions == nil {
			b.positions = map[string]int{}
		}
		position = len(b.plans)
		b.plans, b.positions[key] = append(b.plans, plan), position
	}
	return position
}

func (b *batch) result(position int) backend.ReadResult {
	if b.err != nil {
		return backend.ReadResult{Err: b.err}
	}
	return b.results[position]
}

// Read implements backend.Backend. It returns as soon as its own context ends.
func (r *batcher) Read(ctx context.Context, plans ...backend.ReadPlan) ([]backend.ReadResult, error) {
	b, positions := r.join(plans)
	select {
	case <-b.sent:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	results := make([]backend.ReadResult, len(plans))
	for i, position := range positions {
		results[i] = b.result(position)
	}
	return results, nil
}

// join adds plans to the waiting batch, and sees to it that this is sent.
func (r *batcher) join(plans []backend.ReadPlan) (b *batch, positions []int) {
	keys := make([]string, len(plans))
	for i, plan := range plans {
		keys[i] = keyOf(plan)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiting == nil {
		r.waiting = &batch{sent: make(chan struct{})}
		signal(r.ready)
	}
	for i, plan := range plans {
		positions = append(positions, r.waiting.add(keys[i], plan))
	}
	return r.waiting, positions
}

func (r *batcher) keepSending() {
	for {
		select {
		case <-r.ctx.Done():
			return
		case <-r.ready:
		}
		r.mu.Lock()
		b := r.waiting
		r.waiting = nil
		r.mu.Unlock()
		r.send(b)
		close(b.sent)
	}
}

// send makes the round trip of a batch.
func (r *batcher) send(b *batch) {
	if len(b.plans) == 0 {
		return
	}
	length := r.timeout.length(time.Now())
	ctx, cancel := context.WithTimeout(r.ctx, length)
	defer cancel()
	b.results, b.err = r.Backend.Read(ctx, b.plans...)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		r.timeout.ranOut(length, time.Now())
	}
}

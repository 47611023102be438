package soak_test

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
)

// trouble is what has gone wrong inside one call, whatever its answer. A call goes on when a slide fails, or the
// removal of a lost object. The model excuses that only in a call that has met a cause for it.
type trouble struct {
	// call is the name of the call.
	call string
	// tolerated is the error that FailOpen has kept from the caller, if any.
	tolerated error
	// failedStep says that a request has failed, that the context has ended, or that rivals have outraced a slide.
	failedStep atomic.Bool
	// strayWrite says that a write got no reply, so that it may yet arrive.
	strayWrite atomic.Bool
}

type troubleKey struct{}

// troubleOf returns the record of the call that a context belongs to.
func troubleOf(ctx context.Context) *trouble {
	if t, found := ctx.Value(troubleKey{}).(*trouble); found {
		return t
	}
	return &trouble{}
}

// noteEnd records that a context has ended, if it has.
func (t *trouble) noteEnd(ctx context.Context) {
	if ctx.Err() != nil {
		t.failedStep.Store(true)
	}
}

func (r result) hadFailedStep() bool { return r.trouble != nil && r.trouble.failedStep.Load() }
func (r result) hadStrayWrite() bool { return r.trouble != nil && r.trouble.strayWrite.Load() }

// observe checks the steps that have failed without failing their call.
func (r *round) observe(ctx context.Context, e automap.Event) {
	isSlide, isFailOpen := strings.HasSuffix(e.Op, ".Slide"), strings.HasSuffix(e.Op, ".FailOpen")
	if isFailOpen {
		troubleOf(ctx).tolerated = e.Err
	}
	switch {
	case !isSlide && !isFailOpen && !strings.HasSuffix(e.Op, ".Discard"):
	case outcomeOf(e.Err) == wrong || outcomeOf(e.Err) == unbuilt:
		r.report(wrongError, "%s: %v", e.Op, e.Err)
	case isSlide && errors.Is(e.Err, automap.ErrConflict):
		troubleOf(ctx).failedStep.Store(true)
	case errors.Is(e.Err, context.DeadlineExceeded):
		// A step has only a share of its call's time, so it can run out while the caller's context goes on.
		troubleOf(ctx).failedStep.Store(true)
	}
}

// watched is a backend as the clients of one round see it. It records their trouble, and evicts keys between their
// requests.
type watched struct {
	backend.Backend
	round *round
}

func (w *watched) Read(ctx context.Context, plans ...backend.ReadPlan) ([]backend.ReadResult, error) {
	if len(plans) > 0 {
		w.round.evictor.before(plans[0].Ops)
	}
	results, err := w.Backend.Read(ctx, plans...)
	hasFailed := err != nil
	for _, result := range results {
		hasFailed = hasFailed || result.Err != nil
	}
	if hasFailed {
		troubleOf(ctx).failedStep.Store(true)
	}
	return results, err
}

func (w *watched) Write(ctx context.Context, plan backend.WritePlan) (backend.WriteResult, error) {
	onRev := func(guard backend.Op) bool { return guard.Kind == backend.HEquals && guard.Args[0] == "rev" }
	if i := slices.IndexFunc(plan.Guards, onRev); i >= 0 && troubleOf(ctx).call == outracedDeleteCall {
		return backend.WriteResult{Failed: &backend.FailedGuard{Index: i}}, nil
	}
	w.round.evictor.before(plan.Guards, plan.Ops)
	result, err := w.Backend.Write(ctx, plan)
	if err != nil {
		troubleOf(ctx).failedStep.Store(true)
	}
	if err != nil && !errors.Is(err, backend.ErrNotApplied) {
		troubleOf(ctx).strayWrite.Store(true)
	}
	return result, err
}

// Scan waits while a slot moves, since a scan of a cluster promises nothing then.
func (w *watched) Scan(ctx context.Context, request backend.ScanRequest) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		w.round.moving.RLock()
		keys, err := collect(w.Backend.Scan(ctx, request))
		w.round.moving.RUnlock()
		if err != nil {
			yield("", err)
		}
		for _, key := range keys {
			if !yield(key, nil) {
				return
			}
		}
	}
}

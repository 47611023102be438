package soak_test

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/automap/automap"
)

const (
	fetchOrCreateCall = "FetchOrCreate"
	failOpenCall      = "FetchOrCreate with FailOpen"
	failedOpen        = "a load that FailOpen returns after a fault"
	failedLoad        = "a load that fails its call under FailOpen"
	invalidatedLoad   = "a load during which its id is deleted or created"
	unstoredLoad      = "a load that is returned unstored"
	// maxLoads is how often FetchOrCreate loads before it gives up storing.
	maxLoads = 3
	// loadPatience is how long FetchOrCreate may take under faults. They leave leases that nobody holds, for which a
	// call waits half of its time, or else two seconds.
	loadPatience = 120 * time.Millisecond
)

var errLoad = errors.New("the load has failed")

func (r result) isFetchOrCreate() bool { return r.call == fetchOrCreateCall || r.call == failOpenCall }

// fetchOrCreate mostly deletes the object first, since only a miss takes the lease. As failOpenCall it adds FailOpen.
func (u *user[T]) fetchOrCreate(id int) {
	if u.chance(0.5) {
		u.beside(deleteCall, func() { u.delete(id) })
	}
	life, h, start := u.someLifetime(), u.histories[id], now()
	rivalry := pick(u.client, []float64{0, 0.3, 1})
	leaseKey, ambushed := u.rootKey(u.collection, id)+loadSuffix, u.chance(10*u.faultRate)
	if ambushed {
		u.network.ambush(leaseKey)
	}
	options := slices.Concat(life.options, u.somePaths())
	if u.call == failOpenCall {
		options = append(options, automap.FailOpen())
	}
	var attempts []attempt[T]
	var misses []result
	var got *T
	loadFailed := false
	load := func(context.Context) (*T, error) {
		began := now()
		misses = append(misses, u.soFar(start))
		if u.chance(0.3 * (1 - rivalry)) {
			loadFailed = true
			return nil, errLoad
		}
		if u.chance(rivalry) {
			u.invalidate(id)
		}
		if ambushed {
			// A late request for the lease may arrive meanwhile.
			time.Sleep(pick(u.client, delays))
		}
		c := newCopy[T](id)
		w := u.edit(c, u.newToken(), life)
		w.load = result{start: began, end: now()}
		attempts = append(attempts, attempt[T]{copy: c, write: w, ended: w.load.end})
		if u.chance(5 * u.faultRate) {
			// The create is the next request to name the lease.
			u.network.ambush(leaseKey)
		}
		return c.value, nil
	}
	r := u.ask(func(ctx context.Context) (err error) {
		if u.faultRate > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, loadPatience)
			defer cancel()
			defer func() { troubleOf(ctx).noteEnd(ctx) }()
		}
		got, err = u.repo.FetchOrCreate(ctx, u.spell(id), load, options...)
		u.judgeLoadError(ctx, err, loadFailed)
		return err
	})
	// onServer is how the call would have ended without FailOpen.
	onServer, tolerated := r, r.trouble.tolerated != nil
	if tolerated {
		onServer.outcome = outcomeOf(r.trouble.tolerated)
		// The last load may have followed the error, and no miss.
		misses = misses[:max(len(misses)-1, 0)]
	}
	for _, miss := range misses {
		h.sawNothing(miss)
	}
	h.forbid(onServer, conflict, exists, notFound)
	gotOwn := false
	for i, a := range attempts {
		switch isOwn := got == a.copy.value; {
		case i < len(attempts)-1:
			a.write.record(a.within(r, retried), "")
		case r.outcome == ok && isOwn && asObject(got).Rev() == "":
			gotOwn = true
			u.returnedUnstored(a, onServer, len(attempts))
		case r.outcome != ok || isOwn:
			gotOwn = true
			u.settle(a.copy, a.write, a.within(r, r.outcome))
		default:
			// The call fetched the object after its create, which either lost to a rival's or was stored.
			e := a.write.event(a.within(r, ok))
			e.certainty = atMostOnce
			h.add(e)
		}
	}
	if r.outcome == ok && !gotOwn {
		h.sawObject(r, asObject(got))
	}
	switch {
	case len(life.options) > 0:
		// An expiry option wins for its own call, which therefore does not slide.
	case len(attempts) == 0:
		u.used(h, r)
	default:
		u.maySlide(h, r)
	}
}

// judgeLoadError checks the error of a FetchOrCreate. loadFailed says that the call's own load has given errLoad.
func (c *client) judgeLoadError(ctx context.Context, err error, loadFailed bool) {
	switch {
	case loadFailed && !errors.Is(err, errLoad):
		c.report(lostLoadError, "%s %s %s gave %v", now(), c.name, c.call, err)
	case c.call != failOpenCall || err == nil:
	case loadFailed:
		c.tally.count(failedLoad, ok)
	case errors.Is(err, errLoad), ctx.Err() != nil, outcomeOf(err) == unbuilt:
		// FailOpen hides neither the error of a shared load, nor the end of the context, nor the need to call Reindex.
	default:
		c.report(brokenFailOpen, "%s %s %s: %v", now(), c.name, c.call, err)
	}
}

// returnedUnstored records that a call gave its last load with no rev. The outcome of r is that of the error which
// FailOpen has tolerated, or ok if there was none.
func (u *user[T]) returnedUnstored(a attempt[T], r result, loads int) {
	hasZeroRoot := reflect.ValueOf(a.copy.value).Elem().FieldByName("Root").IsZero()
	asLoaded := maps.Equal(eagerView(asObject(a.copy.value)), a.write.eager)
	if !hasZeroRoot || !asLoaded || r.outcome == ok && loads != maxLoads {
		a.write.history.add(impossibleAnswer(r))
	}
	switch r.outcome {
	case ok:
		u.tally.count(unstoredLoad, ok)
		r.outcome = retried
	case failed, unknown:
		u.tally.count(failedOpen, ok)
	default:
	}
	// A create of unknown outcome may be stored all the same.
	a.write.record(a.within(r, r.outcome), "")
}

// invalidate ends the lease of a load, as a writer of the source would: by a Delete, or by a create whose object is
// gone again at once.
func (u *user[T]) invalidate(id int) {
	u.tally.count(invalidatedLoad, ok)
	if u.chance(0.7) {
		u.beside(deleteCall, func() { u.delete(id) })
		return
	}
	u.beside(createCall, func() {
		c := newCopy[T](id)
		u.send(u.repo.Save, c, u.editUnindexed(c, expireAt(now().add(u.reprieve-shortestLife))))
	})
}

// beside makes a call of another name, in the course of the one that is running.
func (c *client) beside(name string, call func()) {
	running := c.call
	c.call = name
	call()
	c.call = running
}

// staleLoads returns the position of each load that was stored, though an acknowledged create or delete of its id
// came while it ran, or that was read after a Delete which it had begun before.
func staleLoads(events []event) (positions []int) {
	for i, e := range events {
		isWithin := func(rival event) bool {
			return rival.invalidates && rival.outcome == ok && rival.start > e.load.start && rival.end < e.load.end
		}
		isOutlived := func(rival event) bool {
			return rival.call == deleteCall && rival.outcome == ok && rival.start > e.load.start && isReadAfter(events, e.token, rival.end)
		}
		isStoredLoad := e.load.start != 0 && e.certainty == once
		if isStoredLoad && (slices.ContainsFunc(events, isWithin) || slices.ContainsFunc(events, isOutlived)) {
			positions = append(positions, i)
		}
	}
	return positions
}

// isReadAfter reports whether a call that began after t has read a token.
func isReadAfter(events []event, token string, t instant) bool {
	seen := map[string]bool{}
	addSeenTokens(seen, slices.DeleteFunc(slices.Clone(events), func(e event) bool { return e.start <= t }))
	return seen[token]
}

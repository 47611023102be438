package soak_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/automap/automap/backend"
)

// The kinds of key that are evicted, as the tally names them.
const (
	evictedRoot     = "evicted: a root"
	evictedMeta     = "evicted: a meta hash"
	evictedField    = "evicted: a field of a root"
	evictedNested   = "evicted: a field of an item"
	evictedLease    = "evicted: a lease"
	evictedIndex    = "evicted: an index"
	evictedRegistry = "evicted: a registry"
)

var evictions = []string{evictedRoot, evictedMeta, evictedField, evictedNested, evictedLease, evictedIndex, evictedTuples, evictedRegistry}

// What follows the root in the keys of the meta hash and of the lease of a load.
const metaSuffix, loadSuffix = "::meta", "::w:load"

// keyPlaces gives, for what follows the root in the key of a field, the place that is lost with that key.
var keyPlaces = map[string]place{
	":rooms": roomOrder, ":rooms:a:lamps": roomA, ":rooms:b:lamps": roomB, ":rooms:a:notes": notesA, ":rooms:b:notes": notesB,
	":guests": guests, ":log": log, ":stock": stock, ":motto": motto, ":tags": tags, ":prices": prices, ":scores": scores,
}

// evictor removes keys of a round, as a server does that is short of memory: one at a time, and telling nobody.
type evictor struct {
	round *round
	// repairs waits for the calls of Reindex that follow the eviction of an index.
	repairs sync.WaitGroup

	mu     sync.Mutex
	random *rand.Rand
	// rate is the share of requests that an eviction comes before, and spareIndexes how many more may hit an index.
	rate         float64
	spareIndexes int
	// reindex has the Reindex of each collection, which meets no fault.
	reindex map[*collection]func(context.Context) error
	evicted map[string]bool
}

// start lets the evictions begin. p is the process that repairs the indexes.
func (e *evictor) start(p process) {
	r := e.round
	e.random, e.rate, e.spareIndexes = rand.New(rand.NewPCG(r.random.Uint64(), 0)), r.evictionRate, min(r.random.IntN(4), 2)
	e.evicted, e.reindex = map[string]bool{}, map[*collection]func(context.Context) error{}
	for i, c := range r.collections() {
		e.reindex[c] = p[i](nil).rebuild
	}
}

// stop ends the evictions, and returns once the indexes are repaired.
func (e *evictor) stop() {
	e.mu.Lock()
	e.rate = 0
	e.mu.Unlock()
	e.repairs.Wait()
}

// note records an eviction that a round has made by itself.
func (e *evictor) note(key string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.evicted[key] = true
}

func (e *evictor) hasEvicted(key string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.evicted[key]
}

// before now and then evicts a key ahead of a request with the given ops.
func (e *evictor) before(ops ...[]backend.Op) {
	key, pause := e.choose(ops)
	if key == "" {
		return
	}
	r := e.round
	c, id, suffix := r.parse(key)
	if id == 0 {
		defer e.repairs.Done()
	}
	removal := result{client: "server", call: "evicts " + strings.TrimPrefix(key, r.prefix), start: now()}
	removed, err := r.remove(key)
	removal.end, removal.outcome = now(), ok
	if err != nil {
		r.report(wrongError, "%s: %v", removal.call, err)
	}
	e.mu.Lock()
	if removed {
		e.evicted[key] = true
	} else if id == 0 {
		// Early in a round there is no index yet, and the attempt does not count.
		e.spareIndexes++
	}
	e.mu.Unlock()
	if !removed {
		return
	}
	if id == 0 {
		name := evictedIndex
		if isRegistry(key) {
			name = evictedRegistry
		} else if strings.HasSuffix(key, floorIndex) || strings.HasSuffix(key, handleIndex) {
			name = evictedTuples
		}
		r.tally.count(name, ok)
		e.repairs.Go(func() { e.repair(c, removal, pause) })
		return
	}
	ev, name := evictionOf(suffix, removal)
	r.tally.count(name, ok)
	c.histories[id].add(ev)
}

// choose returns the key to evict, which is mostly "", and how long to leave it unrepaired if it is an index. Half of
// the keys are ones that the request is about to use.
func (e *evictor) choose(plan [][]backend.Op) (key string, pause time.Duration) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.rate == 0 || e.random.Float64() >= e.rate {
		return "", 0
	}
	r := e.round
	c := r.collections()[e.random.IntN(2)]
	var candidates []string
	switch draw := e.random.IntN(20); {
	case draw < 10:
		for _, op := range slices.Concat(plan...) {
			candidates = append(candidates, op.Key)
		}
	case draw < 15 && e.spareIndexes > 0:
		candidates = r.indexKeys(c)
	default:
		root := r.rootKey(c, ids[e.random.IntN(len(ids))])
		for _, suffix := range append(slices.Sorted(maps.Keys(keyPlaces)), "", metaSuffix, loadSuffix) {
			candidates = append(candidates, root+suffix)
		}
	}
	if len(candidates) == 0 {
		return "", 0
	}
	slices.Sort(candidates)
	candidates = slices.Compact(candidates)
	key = candidates[e.random.IntN(len(candidates))]
	if _, id, _ := r.parse(key); id == 0 {
		if e.spareIndexes == 0 {
			return "", 0
		}
		e.spareIndexes--
		e.repairs.Add(1)
		// Requests seldom name these.
		switch draw := e.random.IntN(3); {
		case draw == 0:
			key = r.registryKey(c)
		case draw == 1 && c.hasTuples:
			key = r.indexKey(c, []string{floorIndex, handleIndex}[e.random.IntN(2)])
		}
	}
	return key, delays[e.random.IntN(len(delays))]
}

// evictionOf returns the event of an eviction, and its name in the tally. suffix is what follows the root in the key.
func evictionOf(suffix string, r result) (event, string) {
	p, isField := keyPlaces[suffix]
	switch {
	case isField:
		e := event{result: r, apply: func(s *state) { s.lose(p) }}
		if strings.Count(suffix, ":") > 1 {
			return e, evictedNested
		}
		return e, evictedField
	case isLease(suffix):
		return event{result: r, certainty: noEffect}, evictedLease
	}
	// Every call reads the root and the meta hash, so an object without either is gone at once.
	e := event{result: r, deletes: true, apply: func(s *state) { *s = state{} }}
	if suffix == metaSuffix {
		return e, evictedMeta
	}
	return e, evictedRoot
}

// repair calls Reindex after the eviction of an index or a registry, as the operator must.
func (e *evictor) repair(c *collection, removal result, pause time.Duration) {
	time.Sleep(pause)
	ctx, cancel := context.WithTimeout(context.Background(), hangLimit)
	defer cancel()
	rebuild := result{client: "operator", call: "Reindex", start: now(), outcome: ok}
	err := e.reindex[c](ctx)
	rebuild.end, removal.end = now(), now()
	if outcomeOf(err) == duplicate {
		e.round.report(heldTwice, "Reindex after the server %s: %v", removal.call, err)
	} else if err != nil {
		e.round.report(wrongError, "Reindex after the server %s: %v", removal.call, err)
	}
	c.outages.add(event{result: removal})
	c.rebuilds.add(event{result: rebuild})
}

func (r result) overlaps(other result) bool { return r.start <= other.end && other.start <= r.end }

// addRebuilds adds to the histories that a Reindex gives a new rev to each object whose entries were evicted.
func (c *collection) addRebuilds() {
	outages := c.outages.inOrder()
	for _, rebuild := range c.rebuilds.inOrder() {
		if !slices.ContainsFunc(outages, func(o event) bool { return o.overlaps(rebuild.result) }) {
			continue
		}
		if rebuild.hadStrayWrite() {
			rebuild.end = never
		}
		for _, h := range c.histories {
			h.add(event{
				result: rebuild.result, certainty: anyTimes, needs: present, detail: "restores entries",
				apply: func(s *state) { s.revMoved = true },
			})
		}
	}
}

// judgeRefusals reports each call that was told to call Reindex, though no index was waiting for that.
func (r *round) judgeRefusals() {
	causes := slices.Concat(r.owners.outages.inOrder(), r.others.outages.inOrder())
	refusals := r.refusals.inOrder()
	hasCause := func(e event) bool {
		return slices.ContainsFunc(causes, func(cause event) bool { return cause.overlaps(e.result) })
	}
	for _, e := range refusals {
		// The calls of FetchOrCreate for one id share the error of the first.
		shared := e.isFetchOrCreate() && slices.ContainsFunc(refusals, func(first event) bool {
			return first.isFetchOrCreate() && first.overlaps(e.result) && hasCause(first)
		})
		if !hasCause(e) && !shared {
			text := fmt.Sprintf("%s\nThe indexes were out of use:\n", &e)
			for _, cause := range causes {
				text += fmt.Sprintf("   %s\n", &cause)
			}
			r.report(needlessRefusal, "%s", text)
		}
	}
}

package soak_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
)

const boundedCreate = "Save under WithLimit"

// creation is the Save of a new object in a bounded collection. Nobody deletes the object, or writes it again.
type creation struct {
	result
	id int
	// expires is never, or the object's short deadline.
	expires instant
}

// mayBeLiveAt reports whether the object can have been stored at t, had there been no eviction.
func (c creation) mayBeLiveAt(t instant) bool {
	return (c.outcome == ok || c.outcome == unknown) && c.start <= t && deadline{c.expires, c.expires}.allowsLifeAt(t)
}

// bounded is a round in which clients fill a collection that has WithLimit.
type bounded struct {
	*round
	limit int

	mu        sync.Mutex
	creations []creation
	lastID    int
}

// playBounded fills a collection to its limit, lets some objects expire, and then adds a few more.
func (r *round) playBounded() error {
	// Eviction reads the index in batches, so one limit is larger than two of them.
	b := &bounded{round: r, limit: []int{1, 3, 40}[r.random.IntN(3)]}
	options := append(r.repoOptions(false), automap.WithLimit(b.limit))
	direct, err := automap.NewRepository[plain](r.direct, options...)
	if err != nil {
		return err
	}
	clients, repos, err := startClients(r, 4, func(_ *client, b backend.Backend) (*automap.Repository[plain], error) {
		return automap.NewRepository[plain](b, options...)
	})
	if err != nil {
		return err
	}
	for _, each := range []int{max(b.limit/len(clients), 2), 1} {
		r.underFaults(clients, func(c *client) {
			for range each {
				b.create(c, repos[c], c.chance(r.lifetimeRate/2))
			}
		})
		time.Sleep(longestLife)
	}
	if r.faultRate > 0 {
		// An eviction that failed is made up for by the next create.
		b.create(r.newClient(len(clients), "auditor", conditions{}), direct, false)
	}
	b.check(direct)
	r.insist(strayKey, r.checkKeys)
	r.insist(leftKey, func(ctx context.Context) error {
		return r.empty(ctx, func(ctx context.Context) error { return deleteAll(ctx, direct) })
	})
	return nil
}

func (b *bounded) create(c *client, repo *automap.Repository[plain], shortLived bool) {
	b.mu.Lock()
	b.lastID++
	made := creation{id: b.lastID, expires: never}
	b.mu.Unlock()

	var options []automap.Option
	if shortLived {
		made.expires = now().add(c.between(shortestLife, longestLife))
		options = expireAt(made.expires).options
	}
	value := &plain{Fields: Fields{ID: made.id, Log: automap.AppendListOf("first")}}
	made.result = c.askAs(boundedCreate, func(ctx context.Context) error { return repo.Save(ctx, value, options...) })

	b.mu.Lock()
	defer b.mu.Unlock()
	b.creations = append(b.creations, made)
}

func (b *bounded) check(repo *automap.Repository[plain]) {
	stored := map[int]bool{}
	b.insist(overLimit, func(ctx context.Context) error {
		values, err := collect(repo.All(ctx))
		clear(stored)
		acknowledged := 0
		for _, value := range values {
			stored[value.ID] = true
		}
		for _, c := range b.creations {
			// A create of unknown outcome can arrive after the last eviction.
			if stored[c.id] && c.outcome == ok {
				acknowledged++
			}
		}
		if acknowledged > b.limit {
			return fmt.Errorf("%d objects are stored\n%s", acknowledged, b.recount(stored))
		}
		return err
	})
	for _, c := range b.creations {
		switch {
		case stored[c.id] && c.outcome != ok && c.outcome != unknown:
			b.report(refusedButStored, "%d is stored\n%s", c.id, b.recount(stored))
		case !stored[c.id] && c.outcome == ok && c.expires == never && b.mostNewerThan(c) < b.limit:
			b.report(evictedEarly, "%d is gone, with at most %d newer\n%s", c.id, b.mostNewerThan(c), b.recount(stored))
		}
	}
}

// mostNewerThan returns the most objects that can have been newer than old, and live at one time with it.
func (b *bounded) mostNewerThan(old creation) int {
	most := 0
	for _, moment := range b.creations {
		n := 0
		for _, c := range b.creations {
			if c.id != old.id && c.end >= old.start && c.mayBeLiveAt(max(moment.start, old.start)) {
				n++
			}
		}
		most = max(most, n)
	}
	return most
}

func (b *bounded) recount(stored map[int]bool) string {
	var text strings.Builder
	fmt.Fprintf(&text, "The creates under WithLimit(%d), in seconds:\n", b.limit)
	for _, c := range b.creations {
		fmt.Fprintf(&text, "   %s to %s %-10s id %d: %s, expires %s, stored %t\n", c.start, c.end, c.client, c.id, c.outcome, c.expires, stored[c.id])
	}
	return text.String()
}

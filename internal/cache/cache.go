// Package cache keeps the snapshots of a repository's objects in the process.
//
// An entry is used only after a check shows that its rev is current. A client-side cache may answer that check, and
// may lag, so an entry must never be older than a write that this repository has finished. Tickets see to that: each
// read and write takes one before it starts, and a write that ends voids the other tickets for its id.
package cache

import (
	"cmp"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/snapshot"
)

// Config is automap.CacheConfig.
type Config struct {
	MaxEntries int
	MaxBytes   int64
	MaxAge     time.Duration
}

// Stats is automap.CacheStats.
type Stats struct {
	Hits, Misses, Evictions int64
	Entries                 int
	Bytes                   int64
}

// Cache holds snapshots by id. A nil Cache holds nothing.
type Cache struct {
	// Misses lets the concurrent fetches of an id that is not cached wait for the first.
	Misses Flights
	config Config
	now    func() time.Time

	mu      sync.Mutex
	entries *simplelru.LRU[string, cached]
	watched map[string]*watch
	stats   Stats
}

type cached struct {
	object *snapshot.Object
	since  time.Time
}

// watch counts the writes to an id for as long as a ticket for it is out.
type watch struct{ tickets, writes int }

// Ticket is the right to put the result of one read or write into the cache. The zero Ticket has not been taken.
type Ticket struct {
	id    string
	watch *watch
	// writes is the watch's count when the ticket was taken.
	writes int
}

// Taken reports whether the ticket came from a cache.
func (t Ticket) Taken() bool { return t.watch != nil }

// New returns an empty cache, whose entries age by the given clock.
func New(config Config, now func() time.Time) (*Cache, error) {
	if config.MaxEntries < 0 || config.MaxBytes < 0 || config.MaxAge < 0 {
		return nil, fault.New(fault.ErrInvalid, "a bound in CacheConfig is negative")
	}
	c := &Cache{now: now, watched: map[string]*watch{}, config: Config{
		cmp.Or(config.MaxEntries, 10_000), cmp.Or(config.MaxBytes, 64<<20), cmp.Or(config.MaxAge, 10*time.Minute),
	}}
	var err error
	c.entries, err = simplelru.NewLRU(c.config.MaxEntries, func(_ string, e cached) { c.stats.Bytes -= int64(e.object.Size) })
	return c, err
}

// Get returns the entry for an id, or nil. Its rev is still to be checked.
func (c *Cache) Get(id string) *snapshot.Object {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	e, ok := c.entries.Get(id)
	if ok && c.now().Sub(e.since) > c.config.MaxAge {
		c.entries.Remove(id)
		c.stats.Evictions++
		return nil
	}
	return e.object
}

// Begin takes a ticket, before a read or a write of an object.
func (c *Cache) Begin(id string) Ticket {
	if c == nil {
		return Ticket{}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	w := c.watched[id]
	if w == nil {
		w = &watch{}
		c.watched[id] = w
	}
	w.tickets++
	return Ticket{id, w, w.writes}
}

// EndRead hands back the ticket of a read, with what it found or nil.
func (c *Cache) EndRead(t Ticket, object *snapshot.Object) { c.end(t, object, false) }

// EndWrite hands back the ticket of a write, with what the object now is, or nil if that is not known.
func (c *Cache) EndWrite(t Ticket, object *snapshot.Object) { c.end(t, object, true) }

func (c *Cache) end(t Ticket, object *snapshot.Object, wrote bool) {
	if !t.Taken() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	valid := t.watch.writes == t.writes
	if wrote {
		t.watch.writes++
	}
	t.watch.tickets--
	if t.watch.tickets == 0 {
		delete(c.watched, t.id)
	}
	if held, _ := c.entries.Peek(t.id); valid && held.object == object {
		return
	}
	if valid || wrote {
		c.entries.Remove(t.id)
	}
	if valid && object != nil && object.Rev != "" && object.Shared() && int64(object.Size) <= c.config.MaxBytes {
		c.add(object.ID, object)
	}
}

// add puts an entry in, and takes out the least recently used ones until the bounds hold.
func (c *Cache) add(id string, object *snapshot.Object) {
	c.stats.Bytes += int64(object.Size)
	if c.entries.Add(id, cached{object, c.now()}) {
		c.stats.Evictions++
	}
	for {
		_, oldest, _ := c.entries.GetOldest()
		if c.stats.Bytes <= c.config.MaxBytes && c.now().Sub(oldest.since) <= c.config.MaxAge {
			return
		}
		if _, _, ok := c.entries.RemoveOldest(); !ok {
			return
		}
		c.stats.Evictions++
	}
}

// Count records the result of a lookup, for the cache and for the call.
func (c *Cache) Count(call *session.Stats, hit bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if hit {
		c.stats.Hits++
		call.CacheHits++
	} else {
		c.stats.Misses++
		call.CacheMisses++
	}
}

// Stats returns the cache's counts.
func (c *Cache) Stats() Stats {
	if c == nil {
		return Stats{}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := c.stats
	stats.Entries = c.entries.Len()
	return stats
}

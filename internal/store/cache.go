package store

import (
	"cmp"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/snapshot"
)

// CacheConfig is automap.CacheConfig.
type CacheConfig struct {
	MaxEntries int
	MaxBytes   int64
	MaxAge     time.Duration
}

// CacheStats is automap.CacheStats.
type CacheStats struct {
	Hits, Misses, Evictions int64
	Entries                 int
	Bytes                   int64
}

// cache keeps snapshots by id. An entry is used only when a check shows that its rev is current, and that check may
// be answered by a client-side cache that lags. So an entry must never be older than a write that this store has
// finished: whoever brings a snapshot takes a ticket first, and a write that ends in between voids the ticket.
//
// A nil cache holds nothing.
type cache struct {
	config CacheConfig
	misses flights

	mu      sync.Mutex
	entries *simplelru.LRU[string, cached]
	watched map[string]*watch
	stats   CacheStats
}

type cached struct {
	object *snapshot.Object
	since  time.Time
}

// watch counts the writes to an id for as long as a ticket for it is out.
type watch struct{ tickets, writes int }

type ticket struct {
	id     string
	watch  *watch
	writes int
}

func newCache(config CacheConfig) (*cache, error) {
	if config.MaxEntries < 0 || config.MaxBytes < 0 || config.MaxAge < 0 {
		return nil, fault.New(fault.ErrInvalid, "a bound in CacheConfig is negative")
	}
	c := &cache{watched: map[string]*watch{}, config: CacheConfig{
		cmp.Or(config.MaxEntries, 10_000), cmp.Or(config.MaxBytes, 64<<20), cmp.Or(config.MaxAge, 10*time.Minute),
	}}
	var err error
	c.entries, err = simplelru.NewLRU(c.config.MaxEntries, func(_ string, e cached) { c.stats.Bytes -= int64(e.object.Size) })
	return c, err
}

func (c *cache) get(id string) *snapshot.Object {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	e, ok := c.entries.Get(id)
	if ok && time.Since(e.since) > c.config.MaxAge {
		c.entries.Remove(id)
		c.stats.Evictions++
		return nil
	}
	return e.object
}

func (c *cache) begin(id string) ticket {
	if c == nil {
		return ticket{}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	w := c.watched[id]
	if w == nil {
		w = &watch{}
		c.watched[id] = w
	}
	w.tickets++
	return ticket{id, w, w.writes}
}

// end hands a ticket back with what the object now is, or nil if that is not known.
func (c *cache) end(t ticket, object *snapshot.Object, wrote bool) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	valid := t.watch.writes == t.writes
	if wrote {
		t.watch.writes++
	}
	if t.watch.tickets--; t.watch.tickets == 0 {
		delete(c.watched, t.id)
	}
	if held, _ := c.entries.Peek(t.id); valid && held.object == object {
		return
	}
	if valid || wrote {
		c.entries.Remove(t.id)
	}
	if !valid || object == nil || object.Rev == "" || object.Size == 0 || int64(object.Size) > c.config.MaxBytes {
		return
	}
	c.stats.Bytes += int64(object.Size)
	if c.entries.Add(t.id, cached{object, time.Now()}) {
		c.stats.Evictions++
	}
	for {
		_, oldest, _ := c.entries.GetOldest()
		if c.stats.Bytes <= c.config.MaxBytes && time.Since(oldest.since) <= c.config.MaxAge {
			return
		}
		if _, _, ok := c.entries.RemoveOldest(); !ok {
			return
		}
		c.stats.Evictions++
	}
}

// count records the result of a lookup.
func (c *Call) count(hit bool) {
	if c.cache == nil {
		return
	}
	c.cache.mu.Lock()
	defer c.cache.mu.Unlock()
	if hit {
		c.cache.stats.Hits++
		c.CacheHits++
	} else {
		c.cache.stats.Misses++
		c.CacheMisses++
	}
}

// CacheStats returns the counts of the store's cache.
func (s *Store) CacheStats() CacheStats {
	if s == nil || s.cache == nil {
		return CacheStats{}
	}
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	stats := s.cache.stats
	stats.Entries = s.cache.entries.Len()
	return stats
}

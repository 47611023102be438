package automap

import (
	"time"

	"github.com/automap/automap/internal/cache"
	"github.com/automap/automap/internal/store"
)

// CacheConfig bounds a repository's cache. A zero field takes its default.
type CacheConfig struct {
	// MaxEntries is the most objects kept. The default is 10,000.
	MaxEntries int
	// MaxBytes bounds an estimate of the memory that they take. The default is 64 MiB.
	MaxBytes int64
	// MaxAge is how long an entry is used before the object is read again. The default is 10 minutes.
	MaxAge time.Duration
}

// CacheStats holds a cache's counts since it was made, and its present size.
type CacheStats struct {
	Hits, Misses, Evictions int64
	Entries                 int
	Bytes                   int64
}

// WithCache keeps fetched and saved objects in the process. A fetch then asks the server only whether the object's
// rev is current, and so is as consistent as without a cache. Each caller gets its own copy. Lazy fields are never cached.
// An Update starts from the cached object, and mostly takes one round trip.
//
// With the rueidis driver's WithClientSideCache, that question needs no round trip. The repository still sees its
// own writes at once, and those of others when the server's invalidation arrives.
func WithCache(config CacheConfig) RepoOption {
	return RepoOption{func(c *store.Config) error { c.Cache = (*cache.Config)(&config); return nil }}
}

// CacheStats returns the counts of the repository's cache. They are zero without WithCache.
func (r *Repository[T]) CacheStats() CacheStats {
	return cacheStats(r.unwrap())
}

//go:noinline
func cacheStats(st *store.Store) CacheStats {
	if st == nil {
		return CacheStats{}
	}
	return CacheStats(st.Loader().Cache.Stats())
}

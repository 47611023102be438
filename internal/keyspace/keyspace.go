// Package keyspace executes plans on Go maps, with the results that Redis gives. Package backend/memory makes a
// backend of it, and the core uses it to answer reads of data that is not yet stored in keys of its own.
package keyspace

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/automap/automap/backend"
)

// Keyspace is a set of keys with their values and deadlines. The zero value is empty and ready.
// It is not safe for concurrent use, even by readers: a read drops expired keys and sorts sorted sets.
type Keyspace struct {
	keys     map[string]*value
	expiries expiryQueue
	skew     time.Duration // how far the clock is ahead of the system's
}

// Kinds lists the operations that a Keyspace executes.
func Kinds() []backend.Kind {
	return slices.Concat(slices.Sorted(maps.Keys(reads)), slices.Sorted(maps.Keys(guards)), slices.Sorted(maps.Keys(writes)))
}

// Advance moves the clock forward. The clock also runs by itself.
func (k *Keyspace) Advance(d time.Duration) {
	k.skew += d
	k.expire()
}

// Dump returns a copy of all that is stored.
func (k *Keyspace) Dump() backend.Dump {
	k.expire()
	dump := make(backend.Dump, len(k.keys))
	for key, v := range k.keys {
		dump[key] = v.entry()
	}
	return dump
}

// Keys returns the keys that begin with prefix, in order.
func (k *Keyspace) Keys(prefix string) []string {
	k.expire()
	var keys []string
	for key := range k.keys {
		if strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

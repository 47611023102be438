// Package testbed runs one test on every driver, and lets it look at the store from outside.
//
// The tests of a binary share their Redis servers, one test at a time. A test that kills or reconfigures a server
// starts its own with package redistest, and reaches it with Bed.Open.
package testbed

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed/dump"
)

// Bed is a driver on a store. Its methods fail the test that it was made for.
type Bed struct {
	Name    string
	Backend backend.Backend
	// Sharded says that the store is a cluster, so that keys need hash tags.
	Sharded bool
	// Addrs holds the address of each server, and Addr the first. Both are empty on memory.
	Addrs []string
	Addr  string

	// One of these is set: the store itself.
	Memory  *memory.Backend
	Server  *redistest.Server
	Cluster *redistest.Cluster

	t      testing.TB
	driver driver
	nodes  []*redistest.Server
}

// Dump returns all that is stored, without the help of the driver. No slot may be migrating.
func (b *Bed) Dump() backend.Dump {
	b.t.Helper()
	if b.Memory != nil {
		return b.Memory.Dump()
	}
	commands := make([]dump.Command, len(b.nodes))
	for i, node := range b.nodes {
		commands[i] = node.Do
	}
	all, err := dump.Take(context.Background(), commands...)
	require.NoError(b.t, err)
	return all
}

// Keys returns all the stored keys, sorted.
func (b *Bed) Keys() []string {
	b.t.Helper()
	return slices.Sorted(maps.Keys(b.Dump()))
}

// DumpObjects is Dump without the keys that belong to the collection as a whole, such as its indexes.
func (b *Bed) DumpObjects(collection string) backend.Dump {
	b.t.Helper()
	all := b.Dump()
	maps.DeleteFunc(all, func(key string, _ backend.Entry) bool { return strings.HasPrefix(key, collection+"::") })
	return all
}

// RootKey returns the key of an object, which has a hash tag if the store is sharded. The id must need no escaping.
func (b *Bed) RootKey(collection, id string) string {
	if b.Sharded {
		return collection + ":{" + id + "}"
	}
	return collection + ":" + id
}

// Load makes each key hold its entry, deadline included, and leaves other keys alone. An entry of TypeNone removes
// its key.
func (b *Bed) Load(entries backend.Dump) {
	b.t.Helper()
	for key, entry := range entries {
		ops := append([]backend.Op{{Kind: backend.Unlink, Key: key}}, dump.Ops(key, entry)...)
		_, err := b.Backend.Write(context.Background(), backend.WritePlan{Ops: ops})
		require.NoError(b.t, err, "loading key %q of type %q", key, entry.Type)
	}
}

// Reset removes every key.
func (b *Bed) Reset() {
	b.t.Helper()
	for _, node := range b.nodes {
		node.Must(b.t, "FLUSHALL")
	}
	if b.Memory != nil {
		gone := backend.Dump{}
		for key := range b.Memory.Dump() {
			gone[key] = backend.Entry{Type: backend.TypeNone}
		}
		b.Load(gone)
	}
}

// Pass lets more than d go by on the store's clock: at once on memory, and by sleeping on Redis.
func (b *Bed) Pass(d time.Duration) {
	// Redis keeps a key through the millisecond of its deadline.
	d += time.Millisecond
	if b.Memory != nil {
		b.Memory.Advance(d)
		return
	}
	time.Sleep(d)
}

// Other returns a second backend on the same store, as another process would have.
func (b *Bed) Other() backend.Backend {
	b.t.Helper()
	if b.Memory != nil {
		return &struct{ backend.Backend }{b.Memory}
	}
	return b.Open(b.Addrs...)
}

// Open returns a backend of the same Redis driver on other addresses. Several mean a cluster.
func (b *Bed) Open(addrs ...string) backend.Backend {
	b.t.Helper()
	require.NotNil(b.t, b.driver, "the memory backend has no address: use EachRedis")
	return b.driver(b.t, addrs...)
}

// Proxied returns a backend that reaches the bed's single server through a new proxy.
func (b *Bed) Proxied() (backend.Backend, *redistest.Proxy) {
	b.t.Helper()
	require.NotNil(b.t, b.Server, "a proxy needs a single Redis server: use EachRedis")
	proxy := redistest.StartProxy(b.t, b.Addr)
	return b.Open(proxy.Addr), proxy
}

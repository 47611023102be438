// Package index keeps a collection's indexes, and answers queries from them.
//
// An index is a sorted set of entries. It may be in another cluster slot than its objects, so a write that changes an
// indexed value takes four steps:
//
//  1. Lease: set a key, named by the write's token, beside the object.
//  2. Claim: add an entry with that token to the index. For a unique value, only if no other object has one.
//  3. Commit: the write itself, also guarded by the lease. It records the entry in the meta hash, and ends the lease.
//  4. Release: remove the entries that the meta hash held before.
//
// So an entry is claimed while its lease exists, live if the meta hash records it, and otherwise dead for good.
// Only Reindex, where one write can reach both the objects and the indexes, makes entries that are live from the start.
package index

import (
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/read"
)

// Indexes is the indexes of one collection.
type Indexes struct {
	Objects *object.Collection
	Loader  *read.Loader
	// Limit is the most objects that the collection keeps, or zero for any number.
	Limit int

	// untilSweep counts down the calls before the next look for dead entries.
	untilSweep atomic.Int32
	// lastAge is the last time that was given to a new object in the age index.
	lastAge atomic.Int64
	// foundObjects is when sealIfEmpty last found that the collection is not empty, or nil.
	foundObjects atomic.Pointer[time.Time]
	// counting is held by the create that enforces a limit over exactLimit.
	counting sync.Mutex
	// formers holds what model.Index.Former gave for the registry as it was last read. It is nil until then.
	formers atomic.Pointer[[]*model.Index]
	// emptiness tells whether the collection has no object.
	emptiness emptiness
	// registerStep and sealStep are what the first writes to a collection share.
	registerStep, sealStep sharedStep
}

// New returns the indexes of a collection. A limit of zero is none.
func New(objects *object.Collection, loader *read.Loader, limit int) *Indexes {
	return &Indexes{
		Objects: objects, Loader: loader, Limit: limit,
		emptiness:    emptiness{objects: objects, lock: semaphore.NewWeighted(1), queryLock: semaphore.NewWeighted(1)},
		registerStep: sharedStep{lock: semaphore.NewWeighted(1)},
		sealStep:     sharedStep{lock: semaphore.NewWeighted(1)},
	}
}

// Named returns the model's index with that name, or nil.
func (x *Indexes) Named(name string) *model.Index {
	for _, ix := range x.Objects.Model.Indexes {
		if ix.Name == name {
			return ix
		}
	}
	return nil
}

// fieldNames lists the indexes that the model's tags and options ask for.
func (x *Indexes) fieldNames() []string {
	var names []string
	for _, ix := range x.Objects.Model.Indexes {
		names = append(names, ix.Name)
	}
	return names
}

// allNames is fieldNames, and the age index if the collection has a limit.
func (x *Indexes) allNames() []string {
	if x.Limit > 0 {
		return append(x.fieldNames(), ageIndex)
	}
	return x.fieldNames()
}

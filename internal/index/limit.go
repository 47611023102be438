package index

import (
	"reflect"
	"time"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/txn"
)

// ageIndex orders a collection that has a limit by creation. No other index's name starts with a comma.
const ageIndex = ",age"

// age returns an object's value in the age index. One that is older than its entry has only its created time to go by.
func (d *delta) age(root reflect.Value) string {
	if d.change.Mode != txn.Create {
		var created time.Time
		if stamp := d.Objects.Model.Created; stamp != nil {
			created = stamp.Get(root)
		}
		return layout.SortableTime(created)
	}
	// A coarse clock must not tie two objects of one process.
	for {
		last := d.lastAge.Load()
		if now := max(d.Objects.Driver.Now().UnixNano(), last+1); d.lastAge.CompareAndSwap(last, now) {
			return layout.SortableTime(time.Unix(0, now))
		}
	}
}

// exactLimit is the greatest limit that is enforced after each create. A collection with a greater one may grow by a
// hundredth first, so that one count serves many creates.
const exactLimit = 5000

// BeyondLimit gives remove each object that has Limit newer ones, with its entry in the age index.
//
// The size of that index is only an upper bound on the number of objects, since any entry may be that of an object
// which has expired, or of a create that never finished. So an object is named only when each of the newer ones has
// been seen to be there, and that costs time in proportion to the limit.
func (x *Indexes) BeyondLimit(s *session.Session, remove func(Recorded) error) error {
	if x.Limit == 0 {
		return nil
	}
	reply, err := s.One(layout.Op(backend.ZCard, x.Objects.Keys.Index(ageIndex)))
	size := int(reply.Int())
	if size <= x.Limit {
		return err
	}
	if x.Limit > exactLimit {
		if size <= x.Limit+x.Limit/100 || !x.counting.TryLock() {
			return nil
		}
		defer x.counting.Unlock()
	}
	counted := 0
	return x.eachLive(s, ageIndex, true, func(e entry) error {
		counted++
		if counted <= x.Limit {
			return nil
		}
		return remove(Recorded{e.Entry, e.id})
	})
}

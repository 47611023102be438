package store

import (
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
)

// ageIndex orders a bounded collection by creation. No JSON name in a struct tag starts with a comma.
const ageIndex = ",age"

// age returns an object's value in the age index. One that is older than its entry has only its created time to go by.
func (p *part) age(object reflect.Value) string {
	if p.role != creates {
		var created time.Time
		if p.Model.Created != nil {
			created = p.Model.Created.Get(object)
		}
		return layout.SortableTime(created)
	}
	// A coarse clock must not tie two objects of one process.
	for {
		last := p.lastAge.Load()
		if now := max(time.Now().UnixNano(), last+1); p.lastAge.CompareAndSwap(last, now) {
			return layout.SortableTime(time.Unix(0, now))
		}
	}
}

// The size of the age index is only an upper bound on the number of objects. Any entry in it may be that of an object
// which has expired, or of a create that never finished. So an object is evicted only when each of the newer ones has
// been seen to be there, and that costs time in proportion to the limit.

// exactLimit is the greatest limit that is enforced after each create. A collection with a greater one may grow by a
// hundredth first, so that one count serves many creates.
const exactLimit = 5000

// evict deletes the objects that have Limit newer ones. It follows a write that has been applied, so it reports no
// error: the next create tries again, with a count of its own, since the objects of this one may expire meanwhile.
func (c *Call) evict() {
	if c.Limit == 0 {
		return
	}
	replies, err := c.read(backend.Op{Kind: backend.ZCard, Key: c.Collection.Index(ageIndex)})
	if err != nil {
		return
	}
	size, _ := strconv.Atoi(replies[0][0].Text)
	switch {
	case size <= c.Limit:
	case c.Limit <= exactLimit:
		c.evictBeyondLimit()
	case size > c.Limit+c.Limit/100 && c.counting.TryLock():
		defer c.counting.Unlock()
		c.evictBeyondLimit()
	}
}

// evictBeyondLimit counts the objects from the newest on, and deletes those after the limit.
func (c *Call) evictBeyondLimit() {
	counted := 0
	_ = c.eachLive(ageIndex, true, func(e entry) error {
		counted++
		if counted <= c.Limit {
			return nil
		}
		_, err := c.remove(e.id, anyDeleter, func(r *remains) (bool, error) { return slices.Contains(r.meta.Entries, e.Entry), nil })
		return err
	})
}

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

const (
	// exactLimit is the greatest limit that is enforced after each create. A collection with a greater one may grow by a
	// hundredth first, so that one count serves many creates.
	exactLimit = 5000
	// censusLife is how long a count that was interrupted can be taken up by another create.
	censusLife = 30 * time.Second
)

// census is a count of the objects, from the newest to the oldest.
type census struct {
	began time.Time
	// rest is the part of the age index that is still to be counted.
	rest    lexRange
	counted int
}

func newCensus() census { return census{began: time.Now(), rest: wholeIndex} }

// evict deletes the objects that have Limit newer ones. It follows a write that has been applied, so it reports no
// error: the next create tries again.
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
		_ = c.evictUncounted(new(newCensus()))
	case size > c.Limit+c.Limit/100 && c.counting.TryLock():
		defer c.counting.Unlock()
		// A large count can take longer than the context of any one create allows.
		if time.Since(c.census.began) > censusLife {
			c.census = newCensus()
		}
		if c.evictUncounted(&c.census) == nil {
			c.census = census{}
		}
	}
}

// evictUncounted goes on with a count up to the limit, and deletes the objects that are left.
func (c *Call) evictUncounted(count *census) error {
	return c.eachLive(ageIndex, count.rest, true, func(e entry) error {
		if count.counted < c.Limit {
			count.counted++
			count.rest.max = "(" + e.member
			return nil
		}
		_, err := c.remove(e.id, anyDeleter, func(r *remains) (bool, error) { return slices.Contains(r.meta.Entries, e.Entry), nil })
		return err
	})
}

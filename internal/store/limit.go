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

// evict deletes the objects that have Limit newer ones. It follows a write that has been applied, so it reports no
// error: the next create tries again.
//
// The size of the age index is only an upper bound. Any entry in it may be that of an object which has expired, or
// of a create that never finished, so an object goes only when each of the newer ones has been seen to be there.
func (c *Call) evict() {
	if c.Limit == 0 {
		return
	}
	replies, err := c.read(backend.Op{Kind: backend.ZCard, Key: c.Collection.Index(ageIndex)})
	if err != nil {
		return
	}
	if size, _ := strconv.Atoi(replies[0][0].Text); size <= c.Limit {
		return
	}
	newer := 0
	_ = c.eachLive(ageIndex, true, func(e entry) error {
		if newer++; newer <= c.Limit {
			return nil
		}
		_, err := c.remove(e.id, anyDeleter, func(r *remains) (bool, error) { return slices.Contains(r.meta.Entries, e.Entry), nil })
		return err
	})
}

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

const evictBatch = 16

// evict deletes the oldest objects until at most Limit are left. It follows a write that has been applied, so it
// reports no error: the next create tries again.
func (c *Call) evict() {
	for c.Limit > 0 && c.evictSome() {
	}
}

// evictSome reports whether it made progress and more is to be done.
func (c *Call) evictSome() bool {
	key, batch := c.Collection.Index(ageIndex), []string{"0", strconv.Itoa(evictBatch - 1)}
	replies, err := c.read(backend.Op{Kind: backend.ZCard, Key: key},
		backend.Op{Kind: backend.ZRange, Key: key, Args: batch}, backend.Op{Kind: backend.ZRevRange, Key: key, Args: batch})
	if err != nil {
		return false
	}
	size, _ := strconv.Atoi(replies[0][0].Text)
	if size <= c.Limit {
		return false
	}
	// Entries that are not live do not count. Those of creates in flight are among the newest, and each such create
	// evicts for itself if it succeeds.
	oldest, newest := c.parseEntries(ageIndex, replies[1], 2), c.parseEntries(ageIndex, replies[2], 2)
	states, err := c.prune(slices.Concat(oldest, newest[:min(len(newest), size-len(oldest))]))
	excess := size - c.Limit
	for _, state := range states {
		if state != live {
			excess--
		}
	}
	progress := false
	for i := 0; err == nil && excess > 0 && i < len(oldest); i++ {
		if e := oldest[i]; states[i] == live {
			_, err = c.remove(e.id, anyDeleter, func(r *remains) (bool, error) { return slices.Contains(r.meta.Entries, e.Entry), nil })
			excess--
		}
		progress = progress || states[i] != claimed
	}
	return err == nil && excess > 0 && progress
}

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

// evict deletes the objects that are older than the newest Limit. It follows a write that has been applied, so it
// reports no error: the next create tries again. An object that is still being created is left to its own writer.
func (c *Call) evict() {
	if c.Limit == 0 {
		return
	}
	key := c.Collection.Index(ageIndex)
	for {
		replies, err := c.read(backend.Op{Kind: backend.ZCard, Key: key}, backend.Op{Kind: backend.ZRange, Key: key, Args: []string{"0", strconv.Itoa(evictBatch - 1)}})
		if err != nil {
			return
		}
		size, _ := strconv.Atoi(replies[0][0].Text)
		oldest := c.parseEntries(ageIndex, replies[1], 2)
		excess := oldest[:min(max(size-c.Limit, 0), len(oldest))]
		states, err := c.judgeEntries(excess)
		for i := 0; err == nil && i < len(states); i++ {
			switch e := excess[i]; states[i] {
			case live:
				_, err = c.remove(e.id, func(r *remains) (bool, error) { return slices.Contains(r.meta.Entries, e.Entry), nil })
			case dead:
				err = c.removeEntries([]entry{e})
			case claimed:
			}
		}
		if err != nil || size-c.Limit <= evictBatch || !slices.ContainsFunc(states, func(s entryState) bool { return s != claimed }) {
			return
		}
	}
}

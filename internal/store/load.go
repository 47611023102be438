package store

import (
	"errors"
	"reflect"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/graph"
	"github.com/automap/automap/internal/assemble"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/snapshot"
)

// load gets the snapshot of one object, from the cache if its entry is current.
type load struct {
	id, key string
	sel     model.Selection
	// stale lets a client-side cache confirm the entry.
	stale bool

	object *snapshot.Object
	lazy   snapshot.Lazy
	err    error

	entry   *snapshot.Object
	reading *graph.Reading
	ticket  ticket
	done    bool
}

func (c *Call) newLoad(id string, sel model.Selection, stale bool) (*load, error) {
	key, err := c.key(id)
	return &load{id: id, key: key, sel: sel, stale: stale}, err
}

// run does loads in step, so that many take the round trips of one. Each has its own error.
func (c *Call) run(loads ...*load) {
	for _, l := range loads {
		if l.entry = c.cache.get(l.id); l.entry == nil || l.sel != nil || c.Model.EagerLive {
			c.startReading(l)
		}
	}
	for {
		var plans []backend.ReadPlan
		for _, l := range loads {
			plans = c.nextPlans(l, plans)
		}
		if len(plans) == 0 {
			return
		}
		results, err := c.readEach(plans)
		for _, l := range loads {
			switch {
			case l.done:
			case err != nil:
				c.finish(l, nil, err)
			case l.reading == nil:
				c.confirm(l, results[0], results[1])
				results = results[2:]
			default:
				if err := c.take(l, results[0]); err != nil {
					c.finish(l, nil, err)
				}
				results, l.entry = results[1:], nil
			}
		}
	}
}

// take gives a reading the result of its plan. One from the millisecond of the deadline is dropped, so that the
// reading asks again once the object is gone.
func (c *Call) take(l *load, result backend.ReadResult) error {
	replies, alive := c.cutAliveCheck(result.Replies)
	if !alive {
		return c.awaitExpiry(0)
	}
	return l.reading.Take(replies, result.Err)
}

func (c *Call) startReading(l *load) {
	l.reading = &graph.Reading{ID: l.id, Key: l.key, Selection: l.sel, Root: c.Model.Doc, Cached: l.entry}
	if l.ticket.watch == nil {
		l.ticket = c.cache.begin(l.id)
	}
}

func (c *Call) nextPlans(l *load, plans []backend.ReadPlan) []backend.ReadPlan {
	if l.done {
		return plans
	}
	if l.reading != nil {
		if ops := l.reading.Next(); ops != nil {
			return append(plans, backend.ReadPlan{Ops: c.withAliveCheck(l.key, ops)})
		}
		if l.lazy = l.reading.Lazy; l.entry == nil {
			c.finish(l, l.reading.Object, nil)
			return plans
		}
		// The selection needed no key, so nothing has checked the entry yet.
		l.reading = nil
	}
	// The two need not be atomic, and cost less apart. The second notices a root that was removed by hand.
	ops := []backend.Op{{Kind: backend.HMGet, Key: layout.MetaKey(l.key), Args: []string{layout.Rev}}, {Kind: backend.Type, Key: l.key}}
	return append(plans, backend.ReadPlan{Ops: ops[:1], AllowStale: l.stale}, backend.ReadPlan{Ops: ops[1:], AllowStale: l.stale})
}

func (c *Call) confirm(l *load, rev, root backend.ReadResult) {
	switch err := errors.Join(rev.Err, root.Err); {
	case err != nil:
		c.finish(l, nil, err)
	case rev.Replies[0][0].Text == l.entry.Rev && root.Replies[0][0].Text == string(backend.TypeString):
		c.finish(l, l.entry, nil)
	case l.stale && l.entry.Saved:
		// A client-side cache may not have heard of this store's own write yet.
		l.stale = false
	default:
		l.entry = nil
		c.startReading(l)
	}
}

func (c *Call) finish(l *load, object *snapshot.Object, err error) {
	l.done, l.object, l.err = true, object, fault.At(l.key, "", err)
	if c.cache == nil {
		return
	}
	hit := object != nil && object.Size > 0
	if object != nil && !hit {
		object.Share()
	}
	c.count(hit)
	if l.ticket.watch != nil {
		c.cache.end(l.ticket, object, false)
	}
}

// runOne is run for one load. Concurrent misses of an id wait for the first, and then check what it has cached.
func (c *Call) runOne(l *load) error {
	if c.cache != nil && c.cache.get(l.id) == nil {
		if led, _ := c.cache.misses.do(c.Context, l.id, func() error { c.run(l); return nil }); led {
			return l.err
		}
		// The first read may have begun before a write that this call must see.
		l.stale = false
	}
	c.run(l)
	return l.err
}

// build fills the zero object with the caller's own copy of what was loaded, and returns the Refs still to load.
func (c *Call) build(l *load, object reflect.Value) ([]assemble.PendingRef, error) {
	a := assemble.Assembler{Instance: &field.Instance{Repository: c.Store, ID: l.id, RootKey: l.key}, Lazy: l.lazy, Shared: c.cache != nil}
	if err := a.Root(c.Model.Doc, l.object.Root, object, l.sel); err != nil {
		return nil, err
	}
	*c.baseline(object) = field.Baseline{Snapshot: l.object, Instance: a.Instance}
	return a.Pending, nil
}

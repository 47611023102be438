package read

import (
	"errors"
	"reflect"
	"time"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/graph"
	"github.com/automap/automap/internal/cache"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/snapshot"
)

// Load is the fetch of one object.
type Load struct {
	Request
	// Value is the caller's copy of the object. It is not valid if there is an Err, which is ErrNotFound for no object.
	Value reflect.Value
	Err   error

	id, key  string
	snapshot *snapshot.Object
	lazy     snapshot.Lazy
	done     bool
	// cached is the cache's snapshot, until its rev has been checked.
	cached *snapshot.Object
	// reading is nil while nothing but that check is needed.
	reading *graph.Reading
	ticket  cache.Ticket
	check   object.ReadCheck
	turns   readerTurns
	// visit is what the first round trip does beside using the cached snapshot. See visit.go.
	visit []backend.ReadPlan
	// confirmed says that the server has answered a reading or a visit, so that check.SlideDue is known.
	confirmed bool
	// warms says that the load uses each eager key of the object.
	warms bool
	// began is a time before the load's first request, if the collection has visits.
	began *time.Time
	// sent is how many plans of the present round trip are the load's, without those of visit.
	sent int
}

// Failed reports whether the load has an error other than that there is no such object.
func (l *Load) Failed() bool { return l.Err != nil && !errors.Is(l.Err, fault.ErrNotFound) }

func (r *Loader) newLoad(id string, req Request) (*Load, error) {
	key, err := r.Objects.Key(id)
	// Without detached fields, an object is its root and its meta hash, and only eviction takes one of them early.
	check := object.ReadCheck{Objects: r.Objects, Root: key, AskSlide: true, ExpectAll: r.Objects.Model.Struct == nil && !r.Objects.Evicts}
	return &Load{Request: req, id: id, key: key, check: check}, err
}

func (r *Loader) runEach(s *session.Session, ids []string, req Request) ([]*Load, error) {
	loads := make([]*Load, len(ids))
	for i, id := range ids {
		var err error
		if loads[i], err = r.newLoad(id, req); err != nil {
			return nil, err
		}
	}
	r.run(s, loads...)
	return loads, nil
}

// runShared is run for one load. Concurrent misses of an id wait for the first, and then check what it has cached.
func (r *Loader) runShared(s *session.Session, l *Load) error {
	if r.Cache != nil && r.Cache.Get(l.id) == nil {
		if led, _ := r.Cache.Misses.Do(s.Context, l.id, nil, func() error { r.run(s, l); return nil }); led {
			return l.Err
		}
		// The first read may have begun before a write that this call must see.
		l.AllowStale = false
	}
	r.run(s, l)
	return l.Err
}

// run gets the snapshot of each load. The loads go in step, so that each round trip has the next plans of them all.
func (r *Loader) run(s *session.Session, loads ...*Load) {
	var began *time.Time
	if r.visits() {
		began = new(s.Now())
	}
	for _, l := range loads {
		l.cached, l.began = r.Cache.Get(l.id), began
		r.planVisit(l)
		if l.cached == nil || l.Selection != nil || r.Objects.Model.EagerLive {
			r.startReading(l)
		}
	}
	// A panic, as in a decoding method of the user's, must not leave writers waiting for a reader's turn.
	defer func() {
		for _, l := range loads {
			l.turns.end()
		}
	}()
	for {
		var plans []backend.ReadPlan
		for _, l := range loads {
			before := len(plans)
			plans = r.appendPlans(s, plans, l)
			l.sent = len(plans) - before
			plans = append(plans, l.visit...)
		}
		if len(plans) == 0 {
			return
		}
		results, err := s.ReadEach(plans)
		for _, l := range loads {
			switch n := l.sent + len(l.visit); {
			case l.done:
			case err != nil:
				r.finish(s, l, nil, err)
			default:
				r.take(s, l, results[:l.sent], results[l.sent:n])
				results = results[n:]
			}
		}
	}
}

// take gives a load the results of its own plans, and of its visit.
func (r *Loader) take(s *session.Session, l *Load, own, visit []backend.ReadResult) {
	switch {
	case !r.takeVisit(l, visit):
		l.cached = nil
		r.startReading(l)
	case l.reading == nil:
		r.checkCached(s, l, own)
	default:
		r.continueReading(s, l, own[0])
	}
}

func (r *Loader) startReading(l *Load) {
	l.reading = &graph.Reading{
		ID: l.id, Key: l.key, Selection: l.Selection, Root: r.Objects.Model.Doc, Cached: l.cached,
		ShortMeta: r.Objects.HasLongMeta(), NeedsEntries: r.Objects.Indexed,
	}
	if !l.ticket.Taken() {
		l.ticket = r.Cache.Begin(l.id)
	}
}

// appendPlans adds what a load needs next: the plan of its reading, or those for checkCached, or nothing.
func (r *Loader) appendPlans(s *session.Session, plans []backend.ReadPlan, l *Load) []backend.ReadPlan {
	if l.done {
		return plans
	}
	if l.reading != nil {
		if ops := l.reading.Next(); ops != nil {
			return append(plans, backend.ReadPlan{Ops: l.check.Add(ops)})
		}
		l.lazy = l.reading.Lazy
		if l.cached == nil {
			r.finish(s, l, l.reading.Object, nil)
			return plans
		}
		// The selection needed no key, so nothing has checked the cached snapshot yet.
		l.reading = nil
	}
	// The two need not be atomic, and cost less apart. The second notices a root that was removed by hand.
	ops := []backend.Op{layout.Op(backend.HMGet, layout.MetaKey(l.key), layout.Rev), layout.Op(backend.Type, l.key)}
	plans = append(plans, backend.ReadPlan{Ops: ops[:1], AllowStale: l.AllowStale})
	if l.visit != nil {
		// The visit looks at the root.
		return plans
	}
	return append(plans, backend.ReadPlan{Ops: ops[1:], AllowStale: l.AllowStale})
}

// continueReading gives a reading the result of its plan. One that may be from the millisecond of the object's
// deadline is dropped, so that the reading asks again.
func (r *Loader) continueReading(s *session.Session, l *Load, result backend.ReadResult) {
	replies, err := result.Replies, result.Err
	if err == nil {
		replies, err = l.check.Cut(s, replies)
	}
	// The reading checks the rev itself.
	l.cached, l.confirmed = nil, true
	if errors.Is(err, object.ErrAskAgain) {
		return
	}
	if err = l.reading.Take(replies, err); err == nil {
		err = l.turns.await(s, r.Objects.Queue, l.reading)
	}
	if err != nil {
		r.finish(s, l, nil, err)
	}
}

// checkCached ends a load with the cached snapshot if that is current, and otherwise starts to read the object.
// The results are those of the rev and, unless there was a visit, of the root's type.
func (r *Loader) checkCached(s *session.Session, l *Load, results []backend.ReadResult) {
	var err error
	current, expected := true, [...]string{l.cached.Rev, string(backend.TypeString)}
	for i, result := range results {
		err = errors.Join(err, result.Err)
		current = current && result.Err == nil && result.Replies[0][0].Text == expected[i]
	}
	switch {
	case err != nil:
		r.finish(s, l, nil, err)
	case current:
		r.finish(s, l, l.cached, nil)
	case l.AllowStale && l.cached.Saved:
		// A client-side cache may not have heard of this repository's own write yet, so ask the server.
		l.AllowStale = false
	default:
		l.cached = nil
		r.startReading(l)
	}
}

func (r *Loader) finish(s *session.Session, l *Load, found *snapshot.Object, err error) {
	l.done, l.snapshot, l.Err = true, found, fault.At(l.key, "", err)
	l.visit = nil
	l.turns.end()
	if found != nil && l.confirmed && !l.check.SlideDue && r.visits() {
		found.Confirmed.Store(l.began)
	}
	// A snapshot that the cache has not shared yet has just been read whole.
	if found != nil && r.Objects.Evicts && (l.warms || !found.Shared()) {
		found.Warmed.Store(l.began)
	}
	if r.Cache == nil {
		return
	}
	// Only a snapshot that came from the cache has been shared before.
	hit := found != nil && found.Shared()
	if found != nil && !hit {
		found.Share()
	}
	r.Cache.Count(s.Stats, hit)
	r.Cache.EndRead(l.ticket, found)
}

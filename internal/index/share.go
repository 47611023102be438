package index

import (
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/snapshot"
)

// Only a scan of the whole keyspace shows that a collection is empty, and that can take seconds. So the calls of one
// repository do the work that needs a scan one at a time, and a call skips what another has done for it while it waited.
//
// Each call waits and works on its own goroutine, under its own context. If it gives up or fails, the next in line
// does the work itself.

// emptiness shares the scans that tell whether a collection is empty.
//
// For a write, an answer counts only if its scan began after the call did: the write records for good that the indexes
// are built, and a writer without the index tags leaves no sign but its objects. A query records nothing, and goes by a
// recent answer.
type emptiness struct {
	objects *object.Collection
	lock    *semaphore.Weighted
	// begun counts the scans that have begun.
	begun atomic.Int64
	// answered is the number of the last scan that came to its end, and empty what it found. lock guards both.
	answered int64
	empty    bool
	// emptyAt is when a query last found the collection empty and unrecorded, or nil. queryLock lets one query find that out.
	emptyAt   snapshot.Moment
	queryLock *semaphore.Weighted
}

// scanMark is a moment, told by the number of scans that had begun until then.
type scanMark int64

func (e *emptiness) now() scanMark { return scanMark(e.begun.Load()) }

// check reports whether the collection is empty, by a scan that has not begun yet.
func (e *emptiness) check(s *session.Session) (bool, error) { return e.since(s, e.now()) }

// since reports whether the collection is empty, by a scan that began after the mark.
func (e *emptiness) since(s *session.Session, mark scanMark) (bool, error) {
	if err := e.lock.Acquire(s.Context, 1); err != nil {
		return false, err
	}
	defer e.lock.Release(1)
	if e.answered > int64(mark) {
		return e.empty, nil
	}
	number := e.begun.Add(1)
	empty, err := e.objects.IsEmpty(s)
	if err != nil {
		return false, err
	}
	e.answered, e.empty = number, empty
	if !empty {
		e.forget()
	}
	return empty, nil
}

// emptyTrust is how long queries go by a scan that has found the collection empty.
const emptyTrust = 10 * time.Minute

// lately is check for a query on a collection of which the registry has no record. It spares the scan if one has lately
// found the collection empty. Any writer with the index tags would have made a record since.
func (e *emptiness) lately(s *session.Session) (bool, error) {
	mark := e.now()
	if err := e.queryLock.Acquire(s.Context, 1); err != nil {
		return false, err
	}
	defer e.queryLock.Release(1)
	if e.emptyAt.Within(emptyTrust, s.Now()) {
		return true, nil
	}
	empty, err := e.since(s, mark)
	if empty {
		e.emptyAt.Store(new(s.Now()))
	}
	return empty, err
}

// forget ends the trust in an earlier scan. Once the registry has had a record, its absence shows a loss of keys.
func (e *emptiness) forget() { e.emptyAt.Store(nil) }

// sharedStep is a step that many writes find due at once, and that only one of them needs to take.
type sharedStep struct {
	lock *semaphore.Weighted
	// taken counts the times that the step has succeeded.
	taken atomic.Int64
}

// stepMark is a moment, told by the number of times that a step had succeeded until then.
type stepMark int64

func (p *sharedStep) now() stepMark { return stepMark(p.taken.Load()) }

// take runs the step, unless it has succeeded since the mark. Set the mark before the read that finds the step due.
func (p *sharedStep) take(s *session.Session, mark stepMark, step func() error) error {
	if err := p.lock.Acquire(s.Context, 1); err != nil {
		return err
	}
	defer p.lock.Release(1)
	if p.now() != mark {
		return nil
	}
	err := step()
	if err == nil {
		p.taken.Add(1)
	}
	return err
}

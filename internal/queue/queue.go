// Package queue lets the calls of one repository take turns at an object, once they have got in each other's way.
//
// A turn is only a hint, which spares attempts that are bound to fail. The guards of a write still decide whether it
// applies. So a turn may lapse while its call is still at work, and other processes need know nothing of it.
package queue

import (
	"cmp"
	"container/list"
	"slices"
	"sync"
	"time"

	"github.com/automap/automap/internal/session"
)

const (
	// shortTurn is how long a turn can keep others waiting, unless its call is known to need more. longTurn is the most
	// that any call gets.
	shortTurn = 50 * time.Millisecond
	longTurn  = time.Second
)

// Queue has a line for each key at which a call is at work. The zero value is ready, and safe for concurrent use.
type Queue struct {
	mu    sync.Mutex
	lines map[string]*line
}

// line is the turns at one key. A turn is either shared, and runs beside the other shared ones, or sole. Sole turns run
// in the order of their arrival. After each, all the shared ones that have waited for it run together.
type line struct {
	running []*turn
	// shared and sole hold the turns that wait, as *turn.
	shared, sole list.List
	// lapseAt is when the running turns lapse. It is zero unless others wait for them.
	lapseAt time.Time
	// timer fires at least once in each shortTurn while lapseAt is set, and is nil while it is not due to. One timer for
	// each turn would be a noticeable part of a small write's cost.
	timer *time.Timer
	// shortest is the least time in which a Rewriter has written, or zero.
	shortest time.Duration
	// wasted counts the sole turns that have lapsed or written nothing, since a Rewriter has last written. While it grows,
	// taking turns does no good, so the line lets twice as many go each time, and lets new calls share a turn.
	wasted int
}

// turn is one attempt's place in a line.
type turn struct {
	// call tells whose turn it is. The sessions of one call share their Stats.
	call *session.Stats
	sole bool
	// length is how long the attempt is expected to take, or zero. losses counts the call's attempts that were outraced.
	length time.Duration
	losses int
	// place is nil unless the turn waits, and admitted is closed when it stops waiting.
	place    *list.Element
	admitted chan struct{}
}

// hot reports whether some call wants the key to itself.
func (l *line) hot() bool { return l.sole.Len() > 0 || l.runsSole() }

func (l *line) runsSole() bool { return len(l.running) > 0 && l.running[0].sole }

func (l *line) waiting(t *turn) *list.List {
	if t.sole {
		return &l.sole
	}
	return &l.shared
}

// join puts a turn in the line at key, and returns the turn that its call has there now. A call that has a turn already
// keeps that one, which becomes sole if t is. With soleIfHot, a new turn is sole while sole turns do good.
// The channel is nil if the turn runs at once, and is otherwise closed when it does.
func (q *Queue) join(key string, t *turn, soleIfHot bool) (*turn, <-chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.lines[key]
	if l == nil {
		if q.lines == nil {
			q.lines = map[string]*line{}
		}
		q.lines[key] = &line{running: []*turn{t}}
		return t, nil
	}
	switch i := slices.IndexFunc(l.running, func(other *turn) bool { return other.call == t.call }); {
	case i >= 0 && (!t.sole || l.running[i].sole):
		return l.running[i], nil
	case i >= 0:
		own := l.running[i]
		l.running = slices.Delete(l.running, i, i+1)
		*own = *t
		t = own
	case !l.hot() && !t.sole:
		l.running = append(l.running, t)
		return t, nil
	case l.hot() && soleIfHot && l.wasted < 2:
		t.sole = true
	}
	t.place, t.admitted = l.waiting(t).PushBack(t), make(chan struct{})
	q.advance(key, l, false)
	return t, t.admitted
}

// crowded reports whether the line at key has more than one turn.
func (q *Queue) crowded(key string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.lines[key]
	return l != nil && len(l.running)+l.shared.Len()+l.sole.Len() > 1
}

// report is what the attempt of a Rewriter tells its line. It is zero for any other, and for one that was outraced.
type report struct {
	// wroteIn is how long the attempt took, if it has written. idle says that it has ended without a write.
	wroteIn time.Duration
	idle    bool
}

// leave takes a turn out of its line, whether it waits, runs or has lapsed.
func (q *Queue) leave(key string, t *turn, r report) {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.lines[key]
	if l == nil {
		return
	}
	if r.wroteIn > 0 {
		l.wasted, l.shortest = 0, min(cmp.Or(l.shortest, r.wroteIn), r.wroteIn)
	} else if r.idle && t.sole {
		l.wasted++
	}
	afterSole := l.runsSole()
	if t.place != nil {
		l.waiting(t).Remove(t.place)
		t.place = nil
	} else if i := slices.Index(l.running, t); i >= 0 {
		l.running = slices.Delete(l.running, i, i+1)
	}
	q.advance(key, l, afterSole)
}

// advance admits the turns that may run now, sets the timer, and drops a line that is empty. afterSole says that if no
// turn runs, the last one was sole.
func (q *Queue) advance(key string, l *line, afterSole bool) {
	switch idle := len(l.running) == 0; {
	case !l.hot(), idle && afterSole && l.shared.Len() > 0:
		l.admit(&l.shared, l.shared.Len())
	case idle:
		l.admit(&l.sole, 1<<min(max(l.wasted-1, 0), 16))
	}
	switch {
	case len(l.running) == 0:
		if l.timer != nil {
			l.timer.Stop()
		}
		l.lapseAt = time.Time{}
		delete(q.lines, key)
	case l.shared.Len()+l.sole.Len() == 0:
		l.lapseAt = time.Time{}
	case l.lapseAt.IsZero():
		l.lapseAt = time.Now().Add(l.patience())
		if l.timer == nil {
			l.timer = time.AfterFunc(shortTurn, func() { q.checkLapse(key, l) })
		}
	}
}

// admit lets the first n of the turns run.
func (l *line) admit(waiting *list.List, n int) {
	for range min(n, waiting.Len()) {
		t := waiting.Remove(waiting.Front()).(*turn)
		t.place = nil
		l.running = append(l.running, t)
		close(t.admitted)
		l.lapseAt = time.Time{}
	}
}

// checkLapse is what the timer of a line calls.
func (q *Queue) checkLapse(key string, l *line) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if l.lapseAt.IsZero() {
		l.timer = nil
		return
	}
	if left := time.Until(l.lapseAt); left > 0 {
		l.timer.Reset(min(left, shortTurn))
		return
	}
	afterSole := l.runsSole()
	if afterSole {
		l.wasted++
	}
	l.running, l.lapseAt, l.timer = nil, time.Time{}, nil
	q.advance(key, l, afterSole)
}

// patience returns how long others wait for the running turns.
func (l *line) patience() time.Duration {
	if l.runsSole() {
		length := l.shortest
		for _, t := range l.running {
			length = max(length, t.length)
		}
		return min(shortTurn+2*length, longTurn)
	}
	// If the next call keeps losing, the shared turns may be slow ones that write after they have lapsed.
	next := l.sole.Front().Value.(*turn)
	return min(shortTurn<<min(max(next.losses-1, 0), 5), longTurn)
}

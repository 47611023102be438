package soak_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
)

// place is a part of an object that the model follows. Its content is text: words with spaces between, and "" if it
// is empty.
type place int

const (
	stamp place = iota
	group
	email
	owner
	tenant
	floor
	handle
	roomOrder
	roomA
	roomB
	notesA
	notesB
	guests
	log
	stock
	motto
	tags
	prices
	scores
	// These are the places of a channel. A life is the token of the write that made the root, or the thread.
	rootLife
	threadLife
	feed
	recent
	threadFeed
	threadRecent
	placeCount
)

var placeNames = [placeCount]string{
	stamp: "stamp", group: "group", email: "email", owner: "owner", roomOrder: "rooms", roomA: "rooms.a",
	roomB: "rooms.b", notesA: "rooms.a.notes", notesB: "rooms.b.notes", guests: "guests", log: "log", stock: "stock",
	motto: "motto", tags: "tags", prices: "prices", scores: "scores", tenant: "tenant", floor: "floor", handle: "handle",
	rootLife: "life", threadLife: "threads.a.life", feed: "feed", recent: "recent", threadFeed: "threads.a.feed",
	threadRecent: "threads.a.recent",
}

func (p place) String() string { return placeNames[p] }

// roomSlot is a room that an object can have: its id, the place of its stamp and lamps, and that of its notes.
type roomSlot struct {
	id          string
	room, notes place
}

var roomSlots = []roomSlot{{"a", roomA, notesA}, {"b", roomB, notesB}}

// view is the content of some of an object's places.
type view map[place]string

func (v view) String() string {
	var parts []string
	for _, p := range slices.Sorted(maps.Keys(v)) {
		parts = append(parts, fmt.Sprintf("%s[%s]", p, v[p]))
	}
	return strings.Join(parts, " ")
}

// instant is Unix nanoseconds. The servers run on the test's machine, so they have the same clock.
type instant int64

const (
	never       instant = math.MaxInt64
	millisecond         = instant(time.Millisecond)
	// clockSlack is how far the time that a server keeps for a command may lag the clock.
	clockSlack = instant(100 * time.Microsecond)
)

func now() instant { return instant(time.Now().UnixNano()) }

func (t instant) time() time.Time { return time.Unix(0, int64(t)) }

// add returns the time d later, cut to the whole milliseconds in which servers keep deadlines.
func (t instant) add(d time.Duration) instant {
	if t == never {
		return never
	}
	return (t + instant(d)) / millisecond * millisecond
}

// String gives the seconds of the minute and their fraction, which is enough within a round.
func (t instant) String() string {
	if t == never {
		return "never"
	}
	return t.time().Format("05.000000")
}

// deadline is what is known of when an object expires. The bounds differ after a TTL, which counts from an unknown
// instant of its call.
type deadline struct{ earliest, latest instant }

var noDeadline = deadline{never, never}

// allowsLifeAt reports whether the object can still be there. A server keeps a key through the millisecond of its
// deadline.
func (d deadline) allowsLifeAt(t instant) bool { return t-millisecond-clockSlack < d.latest }

// state is one object in the model. The zero value is an object that does not exist.
type state struct {
	exists   bool
	content  [placeCount]string
	deadline deadline
	// rev is the last rev that a call has seen. revMoved says that a write has since changed it to an unknown one.
	rev      string
	revMoved bool
	// lost has a bit for each place whose key has been evicted. The object can then vanish at any time, but for as
	// long as it is there, it must show all its content.
	lost uint32
	// skew is how much earlier than the root another key may expire, since their slot has moved.
	skew time.Duration
	// torn says that the content no longer counts. Only a diagnosis sets it.
	torn bool
}

// lose records the eviction of a place's key. One that an earlier object or item has left behind is no loss.
func (s *state) lose(p place) {
	isRoom := slices.ContainsFunc(roomSlots, func(r roomSlot) bool { return r.room == p })
	if s.exists && s.has(p) && (!isRoom || s.content[p] != "") {
		s.lost |= 1 << p
	}
}

func (s *state) hasLost(p place) bool { return s.lost&(1<<p) != 0 }

// move records that the object's slot has moved, which has put off the deadline of each key by at most skew.
func (s *state) move(skew time.Duration) {
	if s.exists && s.deadline != noDeadline {
		s.deadline.latest, s.skew = s.deadline.latest.add(skew), s.skew+skew
	}
}

// isAt reports whether the object can be at a rev, and if so records that it is.
func (s *state) isAt(rev string) bool {
	if !s.revMoved {
		return rev == s.rev
	}
	if rev == "" || rev == s.rev {
		return false
	}
	s.rev, s.revMoved = rev, false
	return true
}

// mayHaveLeft reports whether the object can be at another rev than the given one.
func (s *state) mayHaveLeft(rev string) bool { return s.revMoved || s.rev != rev }

// expiresAt reports whether t can be the deadline, and if so records that it is.
func (s *state) expiresAt(t instant) bool {
	if t < s.deadline.earliest || t > s.deadline.latest || t == never && s.deadline != noDeadline {
		return false
	}
	s.deadline = deadline{t, t}
	return true
}

func (s *state) shows(v view) bool {
	for p, content := range v {
		if s.content[p] != content {
			return false
		}
	}
	return true
}

// has reports whether the item that a place belongs to is there.
func (s *state) has(p place) bool {
	if isInThread(p) {
		return s.content[threadLife] != ""
	}
	return !slices.ContainsFunc(roomSlots, func(r roomSlot) bool { return r.notes == p && s.content[r.room] == "" })
}

func (s state) String() string {
	if !s.exists {
		return "no object"
	}
	all := view{}
	for p, content := range s.content {
		if content != "" {
			all[place(p)] = content
		}
	}
	rev := s.rev
	if s.revMoved {
		rev = "not seen yet"
	}
	for p := range placeCount {
		if s.hasLost(p) {
			all[p] += " (evicted)"
		}
	}
	return fmt.Sprintf("rev %s, deadline %s to %s, %s", rev, s.deadline.earliest, s.deadline.latest, all)
}

package object

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/session"
)

// Redis shows a key through the millisecond of its deadline, but an object is not safe to use then: a key that is
// created cannot be given that deadline, and Redis 8 may already have removed some of the others. So reads and writes
// check that the deadline has not come. One that meets it waits until the object is gone, and tries again. It then
// finds what any other call would, so that ErrNotFound is never followed by a Fetch that succeeds.

// Outlives returns the guard that a key has more than margin left.
func Outlives(key string, margin time.Duration) backend.Op {
	return layout.Op(backend.Outlives, key, strconv.FormatInt(margin.Milliseconds(), 10))
}

var errExpiring = errors.New("the object is about to expire")

// AwaitExpiry waits until a key that has at most margin left is gone.
func AwaitExpiry(s *session.Session, margin time.Duration) error {
	return s.Sleep(margin+time.Millisecond, errExpiring)
}

// appendAliveCheck appends to a read plan the op that tells whether the object's deadline has come.
func appendAliveCheck(d *session.Driver, root string, ops []backend.Op) []backend.Op {
	if !d.Supports(backend.Outlives) {
		return ops
	}
	return append(ops, Outlives(root, 0))
}

// cutAliveCheck takes the reply to that op off the others. If the object is not alive, they may show half of it.
func cutAliveCheck(d *session.Driver, replies []backend.Reply) (others []backend.Reply, alive bool) {
	last := len(replies) - 1
	if !d.Supports(backend.Outlives) || last < 0 {
		return replies, true
	}
	return replies[:last], session.Reply{Values: replies[last]}.Holds()
}

// Alive returns a reader for the keys of one object, which waits out the millisecond of the object's deadline.
func Alive(s *session.Session, root string) session.Reader {
	return func(ops ...backend.Op) ([]backend.Reply, error) {
		for {
			replies, err := s.Read(appendAliveCheck(s.Driver, root, slices.Clip(ops))...)
			if replies, alive := cutAliveCheck(s.Driver, replies); alive {
				return replies, err
			}
			if err := AwaitExpiry(s, 0); err != nil {
				return nil, err
			}
		}
	}
}

// Inherit returns the op that gives the object's deadline to the keys that the later ops of a write create.
func Inherit(d *session.Driver, root string) backend.Op {
	if d.Supports(backend.InheritIfNone) {
		return layout.Op(backend.InheritIfNone, root)
	}
	return layout.Op(backend.Inherit, root)
}

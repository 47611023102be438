package store

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/automap/automap/backend"
)

// Expiry is a new deadline for an object. The zero value is none.
type Expiry struct {
	kind backend.Kind
	ms   int64
}

// ExpireIn is a deadline counted on the server's clock.
func ExpireIn(d time.Duration) *Expiry {
	return &Expiry{backend.ExpireIn, int64((d-1)/time.Millisecond) + 1}
}

// lastDeadline is the end of the year 9999.
const lastDeadline = 253_402_300_799_999

// ExpireAt is a deadline at a given time.
func ExpireAt(t time.Time) *Expiry {
	if t.After(time.UnixMilli(lastDeadline)) {
		return &Expiry{backend.ExpireAt, lastDeadline}
	}
	return &Expiry{backend.ExpireAt, max(t.UnixMilli(), 1)}
}

// same reports whether two options, of which either may be nil, ask for the same.
func (e *Expiry) same(other *Expiry) bool {
	return e == other || e != nil && other != nil && *e == *other
}

// newExpiry returns the deadline that the write gives to the object, or nil if that stays as it is.
func (s *saving) newExpiry() *Expiry {
	if s.expiry != nil {
		return s.expiry
	}
	if tag := s.Model.Expires; tag != nil {
		switch at := tag.Get(s.object); {
		case s.base != nil && at.Equal(tag.Get(s.stored())):
		case !at.IsZero():
			return ExpireAt(at.Add(tag.After))
		case s.base != nil:
			return &Expiry{}
		}
	}
	if s.base == nil && s.TTL > 0 {
		return ExpireIn(s.TTL)
	}
	return nil
}

// apply extends a part's ops to give the deadline to every key that exists after them. keys existed before.
func (e *Expiry) apply(ops []backend.Op, keys []string) []backend.Op {
	unlinked := map[string]bool{}
	for _, op := range ops {
		keys, unlinked[op.Key] = append(keys, op.Key), op.Kind == backend.Unlink
	}
	op := backend.Op{Kind: backend.Persist}
	if e.kind != "" {
		op = backend.Op{Kind: e.kind, Args: []string{strconv.FormatInt(e.ms, 10)}}
	}
	for _, op.Key = range keys {
		if !unlinked[op.Key] {
			ops, unlinked[op.Key] = append(ops, op), true
		}
	}
	return ops
}

// clusterSkew is how far apart the deadlines of one object can be after its slot has moved.
const clusterSkew = 100 * time.Millisecond

// margin returns how long an object on a cluster must still have to live to be given this deadline. With less, one
// of its keys may have expired already, and the renewal would keep the others. It is at most a tenth of the new
// life, so that a short one can still be renewed.
func (e *Expiry) margin() time.Duration {
	life := e.ms
	switch e.kind {
	case "":
		return clusterSkew
	case backend.ExpireAt:
		life -= time.Now().UnixMilli()
	default:
	}
	return time.Duration(min(max(life/10, 0), clusterSkew.Milliseconds())) * time.Millisecond
}

// inherit returns the op that gives the object's deadline to the keys that later ops create.
func (s *Store) inherit(root string) backend.Op {
	if s.kinds[backend.InheritIfNone] {
		return backend.Op{Kind: backend.InheritIfNone, Key: root}
	}
	return backend.Op{Kind: backend.Inherit, Key: root}
}

// outlives returns the guard that a key has more than margin left. Redis shows a key through the millisecond of its
// deadline, but an object is not safe to use then: a key that is created cannot be given that deadline, and Redis 8
// may already have removed some of the others.
func outlives(key string, margin time.Duration) backend.Op {
	return backend.Op{Kind: backend.Outlives, Key: key, Args: []string{strconv.FormatInt(margin.Milliseconds(), 10)}}
}

var errExpiring = errors.New("the object is about to expire")

// awaitExpiry waits until an object that has failed the guard of outlives is gone. The next attempt then finds what
// any other call would, so that ErrNotFound is never followed by a Fetch that succeeds.
func (c *Call) awaitExpiry(margin time.Duration) error {
	return c.sleep(margin+time.Millisecond, errExpiring)
}

// requireAlive guards the part against an object that has reached its deadline.
func (p *part) requireAlive() {
	if !p.kinds[backend.Outlives] {
		return
	}
	var margin time.Duration
	if p.deadline != nil && p.info.Sharded {
		margin = p.deadline.margin()
	}
	p.require(outlives(p.key, margin), func(backend.Reply) error { return p.awaitExpiry(margin) })
}

// maxExpiryGuards keeps the guards of requireNoneExpiring from making a create too large.
const maxExpiryGuards = 10_000

// requireNoneExpiring guards the ops of a create against the keys of an earlier object with its id. In the millisecond
// of that one's deadline, a key beneath an item can still be there when all that leads to it has been removed.
func (p *part) requireNoneExpiring(ops []backend.Op) {
	if !p.kinds[backend.Outlives] || len(ops) > maxExpiryGuards {
		return
	}
	top := p.topKeys(p.key)
	for _, op := range ops {
		if op.Key != p.key && !slices.Contains(top, op.Key) {
			p.require(outlives(op.Key, 0), func(backend.Reply) error { return p.awaitExpiry(0) })
		}
	}
}

// withAliveCheck returns the ops of a read plan with one more, which tells whether the object's deadline has come.
func (s *Store) withAliveCheck(root string, ops []backend.Op) []backend.Op {
	if !s.kinds[backend.Outlives] {
		return ops
	}
	return append(slices.Clip(ops), outlives(root, 0))
}

// cutAliveCheck takes the reply to that op off the others. If the deadline has come, they may show half an object.
func (s *Store) cutAliveCheck(replies []backend.Reply) (others []backend.Reply, alive bool) {
	last := len(replies) - 1
	if !s.kinds[backend.Outlives] || last < 0 {
		return replies, true
	}
	return replies[:last], replies[last][0].Text == "1"
}

// readAlive is read for the keys of one object. It waits out the millisecond of the object's deadline.
func (c *Call) readAlive(root string, ops ...backend.Op) ([]backend.Reply, error) {
	for {
		replies, err := c.read(c.withAliveCheck(root, ops)...)
		if replies, alive := c.cutAliveCheck(replies); alive {
			return replies, err
		}
		if err := c.awaitExpiry(0); err != nil {
			return nil, err
		}
	}
}

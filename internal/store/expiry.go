package store

import (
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

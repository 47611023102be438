package object

import (
	"crypto/rand"
	"slices"
	"strconv"
	"time"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/session"
)

// NewToken returns a random token, which names one write. It becomes the rev of the objects that the write changes.
func NewToken() string { return rand.Text()[:layout.TokenSize] }

// LeaseTime is how long a lease lasts unless it is renewed. A lease is a key that says that a writer is at work.
const LeaseTime = 30 * time.Second

// TakeLease returns the ops that create a lease whose key has the writer's token.
func TakeLease(key string) []backend.Op {
	return []backend.Op{layout.Op(backend.Set, key, "1"), RenewLease(key)}
}

// RenewLease returns the op that gives a lease its full time again.
func RenewLease(key string) backend.Op {
	return layout.Op(backend.ExpireIn, key, strconv.FormatInt(LeaseTime.Milliseconds(), 10))
}

// EndLease removes a lease.
func EndLease(s *session.Session, key string) error {
	_, err := s.Housekeep(nil, layout.Op(backend.Unlink, key))
	return err
}

// Lock is a lease under a fixed key, which one writer has at a time. The key holds that writer's token.
type Lock struct {
	Key, Token string
	// Asked is a time just before the lock was taken.
	Asked time.Time
}

// TryLock takes a lock if it is free and the guards hold. Otherwise the result has no Token. With an error, it has the
// token of a request that may have been applied, if there is one.
//
// It sends no token twice, since a late copy of the request would bring back a lock that someone has ended.
func TryLock(s *session.Session, key string, guards ...backend.Op) (Lock, error) {
	guards = append(slices.Clip(guards), layout.HasType(key, backend.TypeNone))
	for attempt := 1; ; attempt++ {
		lock := Lock{key, NewToken(), s.Now()}
		failed, err := s.Housekeep(guards, lock.take()...)
		switch {
		case !fault.ReplyLost(err) && (err != nil || failed != nil):
			return Lock{}, err
		case err == nil || attempt == session.MaxSends:
			return lock, err
		}
		if holder, err := s.One(layout.Op(backend.Get, key)); err != nil || holder.Text() == lock.Token {
			return lock, err
		}
	}
}

func (l *Lock) take() []backend.Op {
	return []backend.Op{layout.Op(backend.Set, l.Key, l.Token), RenewLease(l.Key)}
}

// Rotate gives the lock a new token, if it is still this writer's, and reports whether it is.
func (l *Lock) Rotate(s *session.Session) (held bool, err error) {
	next := Lock{l.Key, NewToken(), s.Now()}
	held, err = s.Ensure([]backend.Op{l.Held()}, next.take()...)
	if !held && err == nil {
		// The refused request may have been the second copy of one that was applied.
		held, err = s.Ensure([]backend.Op{next.Held()}, RenewLease(l.Key))
	}
	if held {
		*l = next
	}
	return held, err
}

// Held returns the guard that the lock is still this writer's.
func (l *Lock) Held() backend.Op { return layout.Op(backend.Equals, l.Key, l.Token) }

// EndIfSilent ends a lease that its holder has not renewed for that long, as when its process has died.
func EndIfSilent(s *session.Session, key string, silence time.Duration) error {
	stale := layout.Op(backend.ExpiresWithin, key, strconv.FormatInt((LeaseTime-silence).Milliseconds(), 10))
	_, err := s.Ensure([]backend.Op{stale}, layout.Op(backend.Unlink, key))
	return err
}

// Release ends the lock, if it is still this writer's.
func (l *Lock) Release(s *session.Session) error {
	_, err := s.Ensure([]backend.Op{l.Held()}, layout.Op(backend.Unlink, l.Key))
	return err
}

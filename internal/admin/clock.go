package admin

import (
	"time"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
)

// serverClock tells the time by which the server expires keys, which may differ from that of this machine.
// The zero value has not been set.
type serverClock struct {
	// millis is the server's Unix time at some moment before readAt.
	millis int64
	readAt time.Time
}

func (s serverClock) isSet() bool { return !s.readAt.IsZero() }

// passed reports whether the server's clock has certainly reached a deadline.
func (s serverClock) passed(deadline int64) bool {
	return deadline <= s.millis+time.Since(s.readAt).Milliseconds()
}

// readClock reads the clock of the server that holds a root. A backend has no op for that, so it gives a lease of
// its own a known lifetime, and asks for the deadline.
func readClock(s *session.Session, root string) (serverClock, error) {
	lease := layout.Lease(root, object.NewToken())
	if _, err := s.Housekeep(nil, object.TakeLease(lease)...); err != nil {
		return serverClock{}, err
	}
	deadline, err := s.One(layout.Op(backend.Deadline, lease))
	if err != nil {
		return serverClock{}, err
	}
	clock := serverClock{millis: deadline.Int() - object.LeaseTime.Milliseconds(), readAt: time.Now()}
	return clock, object.EndLease(s, lease)
}

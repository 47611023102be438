package admin

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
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
func (c *Collection) readClock(ctx context.Context, root string) (serverClock, error) {
	lease := layout.Lease(root, rand.Text()[:layout.TokenSize])
	if _, err := c.write(ctx, nil, op(backend.Set, lease, "1"), renewal(lease)); err != nil {
		return serverClock{}, err
	}
	replies, err := c.read(ctx, op(backend.Deadline, lease))
	if err != nil {
		return serverClock{}, err
	}
	clock := serverClock{millis: numberIn(replies[0]) - leaseMillis, readAt: time.Now()}
	_, err = c.write(ctx, nil, op(backend.Unlink, lease))
	return clock, err
}

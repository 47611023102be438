package rueidis

import (
	"cmp"
	"time"

	"github.com/redis/rueidis"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/rediscmd"
)

const PermitsPerPrimary = permitsPerPrimary

// Patience holds the times that a test puts in place of the driver's own, so that it does not depend on the machine's
// speed. A zero keeps the driver's.
type Patience struct{ WriteLapse, WaitLapse, WriteTimeout time.Duration }

// NewWithPatience is New with other times.
func NewWithPatience(client rueidis.Client, p Patience, opts ...Option) backend.Backend {
	c, config := newConn(client, opts)
	c.permits.writeLapse = cmp.Or(p.WriteLapse, c.permits.writeLapse)
	c.permits.waitLapse = cmp.Or(p.WaitLapse, c.permits.waitLapse)
	c.timeout.length = cmp.Or(p.WriteTimeout, c.timeout.length)
	return rediscmd.New(c, config)
}

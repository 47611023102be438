package goredis

import (
	"time"

	"github.com/automap/automap/backend"
)

// SetPingInterval changes how often the later subscriptions of a backend from New check their connections.
func SetPingInterval(b backend.Backend, interval time.Duration) {
	b.Info().Subscriber.(*subscriber).pingInterval = interval
}

package goredis

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/automap/automap/backend"
)

// pingInterval is how often a subscription checks its connection. One that is silent for a whole interval after a ping
// counts as broken.
const pingInterval = 5 * time.Second

type subscriber struct {
	client       redis.UniversalClient
	pingInterval time.Duration
}

// Listen implements backend.Subscriber. On a cluster any node will do, since each gets every message.
func (s *subscriber) Listen(ctx context.Context, changes <-chan backend.ChannelChange, hear func(channel, message string)) error {
	pubsub := s.client.Subscribe(ctx)
	var (
		silent    atomic.Bool
		receiving sync.WaitGroup
	)
	defer receiving.Wait()
	defer pubsub.Close()
	broken := make(chan error, 1)
	receiving.Go(func() { broken <- receive(ctx, pubsub, &silent, hear) })

	pings := time.NewTicker(s.pingInterval)
	defer pings.Stop()
	var err error
	for err == nil {
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case err = <-broken:
		case change := <-changes:
			if change.Remove {
				err = pubsub.Unsubscribe(ctx, change.Channels...)
			} else {
				err = pubsub.Subscribe(ctx, change.Channels...)
			}
		case <-pings.C:
			if silent.Swap(true) {
				return fmt.Errorf("goredis: the subscription has not answered a ping: %w", os.ErrDeadlineExceeded)
			}
			err = pubsub.Ping(ctx)
		}
	}
	return cmp.Or(ctx.Err(), classify(err))
}

// receive passes messages on until the connection fails or is closed. Whatever arrives resets silent.
func receive(ctx context.Context, pubsub *redis.PubSub, silent *atomic.Bool, hear func(channel, message string)) error {
	for {
		received, err := pubsub.Receive(ctx)
		// Of a user who may not ping, the refusal shows just as well that the connection works.
		if err != nil && !refusesPing(err) {
			return err
		}
		silent.Store(false)
		switch received := received.(type) {
		case *redis.Message:
			hear(received.Channel, received.Payload)
		case *redis.Subscription:
			if received.Kind == "subscribe" {
				hear(received.Channel, "")
			}
		}
	}
}

func refusesPing(err error) bool {
	return redis.HasErrorPrefix(err, "NOPERM") && strings.Contains(err.Error(), "'ping'")
}

package rueidis

import (
	"cmp"
	"context"
	"fmt"

	"github.com/redis/rueidis"

	"github.com/automap/automap/backend"
)

// Listen implements backend.Subscriber, on a connection from the blocking pool, which rueidis pings by itself. On a
// cluster any node will do, since each gets every message.
func (c *conn) Listen(ctx context.Context, changes <-chan backend.ChannelChange, hear func(channel, message string)) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("rueidis: the client panicked: %v", cause)
		}
	}()
	l, err := c.leases.acquire(ctx, c.client)
	if err != nil {
		return err
	}
	// Closing also ends a command that waits for its reply, and gives the connection's place in the pool back.
	defer l.client.Close()
	defer context.AfterFunc(ctx, l.client.Close)()
	broken := l.client.SetPubSubHooks(rueidis.PubSubHooks{
		OnMessage: func(m rueidis.PubSubMessage) { hear(m.Channel, m.Message) },
		OnSubscription: func(s rueidis.PubSubSubscription) {
			if s.Kind == "subscribe" {
				hear(s.Channel, "")
			}
		},
	})
	// Under RESP2, rueidis repeats a SUBSCRIBE on a broken connection until its context ends. So the break ends that.
	connected, end := context.WithCancelCause(ctx)
	defer end(nil)
	go func() {
		select {
		case err := <-broken:
			end(cmp.Or(err, rueidis.ErrClosing))
		case <-connected.Done():
		}
	}()
	for err == nil {
		select {
		case <-connected.Done():
			err = connected.Err()
		case change := <-changes:
			if change.Remove {
				err = l.client.Do(connected, l.client.B().Unsubscribe().Channel(change.Channels...).Build()).Error()
			} else {
				err = l.client.Do(connected, l.client.B().Subscribe().Channel(change.Channels...).Build()).Error()
			}
		}
	}
	return cmp.Or(ctx.Err(), classify(cmp.Or(context.Cause(connected), err)))
}

package memory

import (
	"context"

	"github.com/automap/automap/backend"
)

// subscriber implements backend.Subscriber.
type subscriber struct{ *Backend }

// subscription is one call of Listen. The Backend's lock guards its channels.
type subscription struct {
	channels map[string]bool
	hear     func(channel, message string)
}

func (b subscriber) Listen(ctx context.Context, changes <-chan backend.ChannelChange, hear func(channel, message string)) error {
	s := &subscription{map[string]bool{}, hear}
	defer b.unsubscribe(s)
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case change := <-changes:
			b.subscribe(s, change)
		}
	}
}

func (b *Backend) subscribe(s *subscription, change backend.ChannelChange) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.subscriptions == nil {
		b.subscriptions = map[*subscription]bool{}
	}
	b.subscriptions[s] = true
	for _, channel := range change.Channels {
		if change.Remove {
			delete(s.channels, channel)
		} else {
			s.channels[channel] = true
			s.hear(channel, "")
		}
	}
}

func (b *Backend) unsubscribe(s *subscription) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.subscriptions, s)
}

// publish delivers the messages of a plan that has been applied.
func (b *Backend) publish(ops []backend.Op) {
	for s := range b.subscriptions {
		for _, op := range ops {
			if op.Kind == backend.Publish && s.channels[op.Key] {
				s.hear(op.Key, op.Args[0])
			}
		}
	}
}

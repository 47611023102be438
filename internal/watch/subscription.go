package watch

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/automap/automap/backend"
)

// subscription is one call of Listen. The crowd's lock guards it.
type subscription struct {
	// unreviewed holds the channels that have got their first waiter or lost their last, since changes were last sent.
	unreviewed map[string]bool
	// due has a token while that is not empty.
	due chan struct{}
	// works says that the server has confirmed a channel.
	works bool
}

// review notes that a channel may have to be added or removed. It does nothing without a subscription.
func (s *subscription) review(channel string) {
	if s != nil {
		s.unreviewed[channel] = true
		signal(s.due)
	}
}

// isSubscribed reports whether notifications can be expected.
func (c *crowd) isSubscribed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.subscription != nil && c.subscription.works
}

// lastingTime is how long a subscription must have lasted for the next to be tried without a long pause.
const lastingTime = 5 * time.Second

// keepSubscribed opens a new subscription whenever one ends, until the context does. Why one has ended does not matter,
// since the polls do its job meanwhile, and each new one starts by waking every waiter.
func (c *crowd) keepSubscribed(ctx context.Context, subscriber backend.Subscriber) {
	s := c.driver.Begin(ctx)
	fresh := s.Pacer(10*time.Millisecond, lastingTime)
	for pace := fresh; ctx.Err() == nil; {
		began := time.Now()
		err := c.listen(ctx, subscriber)
		if time.Since(began) > lastingTime {
			pace = fresh
		}
		_ = pace.Pause(err)
	}
}

// listen holds one subscription, until that ends.
func (c *crowd) listen(ctx context.Context, subscriber backend.Subscriber) error {
	s := &subscription{unreviewed: map[string]bool{}, due: make(chan struct{}, 1)}
	c.mu.Lock()
	c.subscription = s
	for channel := range c.channels {
		s.review(channel)
	}
	c.mu.Unlock()

	ctx, cancel := context.WithCancel(ctx)
	changes := make(chan backend.ChannelChange)
	var feeding sync.WaitGroup
	feeding.Go(func() { c.feed(ctx, s, changes) })
	err := subscriber.Listen(ctx, changes, func(channel, message string) {
		c.mu.Lock()
		defer c.mu.Unlock()
		s.works = true
		c.notify(channel, message)
	})
	cancel()
	feeding.Wait()

	c.mu.Lock()
	defer c.mu.Unlock()
	c.subscription = nil
	if s.works {
		// The present pause is the long one.
		signal(c.pollNow)
	}
	return err
}

// maxChannels keeps a change below the arguments that a server takes in one request.
const maxChannels = 1000

// feed sends the changes that keep a subscription's channels those of the waiters.
func (c *crowd) feed(ctx context.Context, s *subscription, changes chan<- backend.ChannelChange) {
	subscribed := map[string]bool{}
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.due:
		}
		for _, change := range c.takeChanges(s, subscribed) {
			select {
			case <-ctx.Done():
				return
			case changes <- change:
			}
		}
	}
}

// takeChanges returns the changes for the unreviewed channels, and applies them to the set of those that are subscribed.
func (c *crowd) takeChanges(s *subscription, subscribed map[string]bool) (changes []backend.ChannelChange) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var added, removed []string
	for channel := range s.unreviewed {
		switch wanted := c.channels[channel] != nil; {
		case wanted && !subscribed[channel]:
			added, subscribed[channel] = append(added, channel), true
		case !wanted && subscribed[channel]:
			removed = append(removed, channel)
			delete(subscribed, channel)
		}
	}
	s.unreviewed = map[string]bool{}
	for channels := range slices.Chunk(added, maxChannels) {
		changes = append(changes, backend.ChannelChange{Channels: channels})
	}
	for channels := range slices.Chunk(removed, maxChannels) {
		changes = append(changes, backend.ChannelChange{Channels: channels, Remove: true})
	}
	return changes
}

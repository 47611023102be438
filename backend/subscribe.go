package backend

import "context"

// Subscriber receives what Publish sends. Messages are hints, so one that is lost costs time and nothing else.
type Subscriber interface {
	// Listen holds one subscription, which starts with no channel, and applies each change to it in order. It calls
	// hear for each message, and with an empty message for each channel once that is subscribed. hear returns at once,
	// and is safe for concurrent use. The caller never closes changes.
	//
	// Listen returns an error when the context ends, and as soon as it may have missed a message, as when its connection
	// breaks or a change is refused. It need not reconnect, and releases all that it holds.
	Listen(ctx context.Context, changes <-chan ChannelChange, hear func(channel, message string)) error
}

// ChannelChange names channels to add to a subscription, or to remove from it. It has at least one.
type ChannelChange struct {
	Channels []string
	Remove   bool
}

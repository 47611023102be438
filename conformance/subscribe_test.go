package conformance_test

import (
	"context"
	"slices"
	"strings"

	"github.com/automap/automap/backend"
)

type (
	changes    = <-chan backend.ChannelChange
	hearFunc   = func(channel, message string)
	listenFunc func(context.Context, changes, hearFunc) error
)

func (f listenFunc) Listen(ctx context.Context, c changes, hear hearFunc) error {
	return f(ctx, c, hear)
}

// listening replaces Listen with a function that is given the correct Subscriber.
func listening(listen func(context.Context, backend.Subscriber, changes, hearFunc) error) altered {
	return altered{info: func(info *backend.Info) {
		correct := info.Subscriber
		info.Subscriber = listenFunc(func(ctx context.Context, c changes, hear hearFunc) error { return listen(ctx, correct, c, hear) })
	}}
}

func neverRemove(ctx context.Context, s backend.Subscriber, all changes, hear hearFunc) error {
	additions := make(chan backend.ChannelChange, 8)
	go func() {
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case change := <-all:
				if !change.Remove {
					additions <- change
				}
			}
		}
	}()
	return s.Listen(ctx, additions, hear)
}

// publishAnyway sends the messages of a plan whatever becomes of the plan.
func publishAnyway(ctx context.Context, b backend.Backend, plan backend.WritePlan) (backend.WriteResult, error) {
	result, err := b.Write(ctx, plan)
	if err != nil || result.Failed != nil {
		messages := slices.DeleteFunc(slices.Clone(plan.Ops), func(op backend.Op) bool { return op.Kind != backend.Publish })
		_, _ = b.Write(ctx, backend.WritePlan{Ops: messages})
	}
	return result, err
}

func messageFaults() []fault {
	return []fault{
		{"stores-messages", "kind/publish", replacing(backend.Publish, func(op backend.Op) []backend.Op {
			return []backend.Op{op, {Kind: backend.Set, Key: op.Key, Args: op.Args}}
		})},
		{"publishes-twice", "subscribe/beside-writes", replacing(backend.Publish, func(op backend.Op) []backend.Op { return []backend.Op{op, op} })},
		{"publishes-when-refused", "subscribe/refused", altered{write: publishAnyway}},
		{"never-removes", "subscribe/remove", listening(neverRemove)},
		{"confirms-with-a-text", "subscribe/confirm", listening(func(ctx context.Context, s backend.Subscriber, c changes, hear hearFunc) error {
			return s.Listen(ctx, c, func(channel, message string) { hear(channel, "subscribe"+message) })
		})},
		{"repairs-messages", "subscribe/messages", listening(func(ctx context.Context, s backend.Subscriber, c changes, hear hearFunc) error {
			return s.Listen(ctx, c, func(channel, message string) { hear(channel, strings.ToValidUTF8(message, "?")) })
		})},
		{"ends-without-an-error", "subscribe/context", listening(func(ctx context.Context, s backend.Subscriber, c changes, hear hearFunc) error {
			_ = s.Listen(ctx, c, hear)
			return nil
		})},
	}
}

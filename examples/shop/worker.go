package main

import (
	"context"
	"time"

	"github.com/automap/automap"
)

// Deliver gives each event of a shop's outbox to send, oldest first, and then waits for more. It returns when ctx ends or
// at the first error, and a new call goes on where this one stopped. Run one for each shop.
//
// An event leaves the outbox only after send has returned nil, so each is delivered at least once. If the worker dies in
// between, the event is delivered again: the receiver can tell by the entry's ID.
func (m *Market) Deliver(ctx context.Context, shopID string, send func(automap.Entry[Event]) error) error {
	outbox, err := m.outbox(shopID)
	if err != nil {
		return err
	}
	for entry, err := range outbox.Follow(ctx, "") {
		if err != nil {
			return err
		}
		if err := send(entry); err != nil {
			return err
		}
		if err := acknowledge(ctx, outbox, entry.ID); err != nil {
			return err
		}
	}
	return nil
}

// acknowledge removes a delivered event. It outlasts ctx for a moment, so that an orderly stop causes no repeat.
func acknowledge(ctx context.Context, outbox *automap.Stream[Event], id string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	return repeatWhileUnknown(func() error {
		_, err := outbox.TrimThrough(ctx, id)
		return err
	})
}

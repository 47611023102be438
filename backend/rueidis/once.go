package rueidis

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/redis/rueidis"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/rediscmd"
)

// Once marks its commands as blocking, so that rueidis sends them over a connection from its blocking pool. A shared
// connection would resend what it has in flight on reaching ConnLifetime; a pooled one does not expire while in use.
func (c *conn) Once(ctx context.Context, cmds []rediscmd.Command) (results []rediscmd.Result) {
	results = make([]rediscmd.Result, len(cmds))
	defer survive(results)
	first := build(c.client, cmds[0], true)
	var rest []rueidis.Completed
	for _, cmd := range cmds[1:] {
		rest = append(rest, build(c.client, cmd, true))
	}
	t, err := c.takePermit(ctx, first.Slot())
	if err != nil {
		for i := range results {
			results[i].Err = backend.NotApplied(err)
		}
		return results
	}
	endless := ctx.Done() == nil
	if endless {
		ctx = c.timeout.bound(ctx)
	}
	if len(rest) == 0 {
		t.begin(c.permits.writeLapse)
		defer t.end()
		results[0] = result(c.client.Do(ctx, first), false)
	} else {
		t.begin(c.permits.waitLapse)
		c.sendDedicated(ctx, t, slices.Insert(rest, 0, first), results)
	}
	if err := results[0].Err; endless && errors.Is(err, context.DeadlineExceeded) {
		results[0].Err = fmt.Errorf("rueidis: no reply within %v: %w", c.timeout.length, os.ErrDeadlineExceeded)
		if errors.Is(err, backend.ErrNotApplied) {
			results[0].Err = backend.NotApplied(results[0].Err)
		}
	}
	return results
}

// takePermit returns a permit for a write to the slot, if the context is still alive when it gets one.
func (c *conn) takePermit(ctx context.Context, slot uint16) (*permit, error) {
	t := c.permits.free(slot)
	if t == nil {
		var err error
		if t, err = c.awaitPermit(ctx, slot); err != nil {
			return nil, err
		}
	}
	// rueidis would not send the write either, but its error would not tell that.
	if err := ctx.Err(); err != nil {
		t.gate <- t
		return nil, err
	}
	return t, nil
}

func (c *conn) awaitPermit(ctx context.Context, slot uint16) (*permit, error) {
	if ctx.Done() != nil {
		return c.permits.await(ctx, slot)
	}
	t, err := c.permits.await(c.timeout.bound(ctx), slot)
	if err != nil {
		return nil, fmt.Errorf("rueidis: earlier writes have held this one up for %v: %w", c.timeout.length, os.ErrDeadlineExceeded)
	}
	return t, nil
}

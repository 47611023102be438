package admin

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/admin/spool"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
)

// head is the part of an object that one atomic read gives.
type head struct {
	id, key, doc   string
	rev            string
	next, deadline int64
}

func (c *Collection) readHead(ctx context.Context, id string) (head, error) {
	if err := layout.CheckID(id); err != nil {
		return head{}, err
	}
	key := c.keys.Root(id)
	replies, err := c.read(ctx, op(backend.Get, key), op(backend.Deadline, key), op(backend.HGetAll, layout.MetaKey(key)))
	if f := asFinding(err); f != nil {
		return head{}, f
	} else if err != nil {
		return head{}, err
	}
	if !replies[0][0].Present {
		return head{}, fault.At(key, "", fault.ErrNotFound)
	}
	meta := layout.ParseMeta(replies[2])
	h := head{id, key, replies[0][0].Text, meta.Rev, meta.NextOrder(), numberIn(replies[1])}
	return h, checkStoredRoot(key, h.doc)
}

// attempts is how often an object is read before the reading gives up.
const attempts = 10

var errChanged = fault.New(fault.ErrConflict, "the object changed each time that it was read: try again, or pause its writers")

// snapshot has render read an object and write it out, until the object is the same before and after. Only that
// rendering reaches w. Until then it waits in the buffer.
func (c *Collection) snapshot(ctx context.Context, id string, w io.Writer, buffer *spool.Buffer, render func(head, io.Writer) error) error {
	defer buffer.Reset()
	attempt := func() error {
		buffer.Reset()
		before, err := c.readHead(ctx, id)
		if err != nil {
			return err
		}
		rendered := render(before, buffer)
		if rendered != nil && !errors.Is(rendered, fault.ErrCorrupt) {
			return rendered
		}
		after, err := c.readHead(ctx, id)
		if err != nil {
			return err
		}
		if after.rev != before.rev || after.doc != before.doc {
			return errChanged
		}
		return rendered
	}
	pace := &backoff.ExponentialBackOff{InitialInterval: time.Millisecond, MaxInterval: 100 * time.Millisecond, Multiplier: 2, RandomizationFactor: 0.9}
	for n := 1; ; n++ {
		switch err := attempt(); {
		case err == nil:
			_, err = io.Copy(w, buffer.From(0))
			return err
		case !errors.Is(err, errChanged):
			return err
		case n == attempts:
			return fault.At(c.keys.Root(id), "", err)
		}
		time.Sleep(pace.NextBackOff())
	}
}

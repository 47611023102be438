package admin

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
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
	// entries are the index entries that the meta hash records, by index and then by value.
	entries []layout.Entry
}

// sameAs reports whether no write has changed the object between two readings. Another program moves no rev.
func (h head) sameAs(other head) bool { return h.rev == other.rev && h.doc == other.doc }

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
	slices.SortFunc(meta.Entries, func(a, b layout.Entry) int {
		return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(a.Value, b.Value))
	})
	h := head{id: id, key: key, doc: replies[0][0].Text, rev: meta.Rev, next: meta.NextOrder(), deadline: numberIn(replies[1]), entries: meta.Entries}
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
		if !after.sameAs(before) {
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

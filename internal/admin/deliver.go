package admin

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
)

// An object of one step is one write. A larger one is built as a large delete in reverse:
//
//  1. A tombstone with the root document goes into the meta hash, together with a lease.
//  2. Each step adds keys that the tombstone leads to, if the lease still exists, and renews the lease.
//  3. The last step writes the root, and removes the tombstone and the lease.
//
// So what an interruption leaves is an unfinished delete, which any create or Delete of the id finishes. They revoke
// the lease first, which stops an import that is still running. Check waits until the lease has lapsed.
//
// Each step gives the object's deadline to the keys that it writes, and the last step to the root. So if an earlier
// key has met the deadline, the root meets it too, and goes as it is written.

const leaseMillis = 30_000

// renewal returns the op that gives a lease its full time.
func renewal(lease string) backend.Op { return op(backend.ExpireIn, lease, strconv.Itoa(leaseMillis)) }

var errDisplaced = fault.New(fault.ErrConflict, "other writers keep creating or deleting this object")

// deliver writes a parcel where there is nothing. The fingerprint goes among the earlier revs, which is how a
// later import knows the object as its own.
func (c *Collection) deliver(ctx context.Context, p *parcel, fingerprint string) error {
	token, meta := rand.Text()[:layout.TokenSize], layout.MetaKey(p.key)
	guards := []backend.Op{layout.HasType(p.key, backend.TypeNone), layout.HasType(meta, backend.TypeNone)}
	send := func(ops []backend.Op, lease ...backend.Op) error {
		applied, err := c.write(ctx, guards, slices.Concat(ops, p.expiries(ops), lease)...)
		if err == nil && !applied {
			return errDisplaced
		}
		return err
	}
	_, stamp := layout.Meta{Revs: fingerprint}.Advance(p.key, token, p.next)
	last := append(p.ops, op(backend.Set, p.key, p.doc), stamp)
	if p.earlier == 0 {
		return send(last)
	}
	tombstone := token + p.doc
	lease := tombstoneLease(p.key, tombstone)
	renew := renewal(lease)
	if err := send([]backend.Op{op(backend.HSet, meta, layout.Deleted, tombstone)}, op(backend.Set, lease, "1"), renew); err != nil {
		return err
	}
	guards = []backend.Op{guards[0], layout.HasType(lease, backend.TypeString), op(backend.HContains, meta, layout.Deleted, token)}
	err := p.eachEarlierStep(func(ops []backend.Op) error { return send(ops, renew) })
	if err == nil {
		err = send(append(last, op(backend.HDel, meta, layout.Deleted)), op(backend.Unlink, lease))
	}
	if errors.Is(err, errDisplaced) {
		// The tombstone may have expired, and the lease would outlive it. If this write fails, the lease lapses.
		_, _ = c.write(ctx, nil, op(backend.Unlink, lease))
	}
	return err
}

// expiries returns the ops that give the object's deadline to each key that ops write.
func (p *parcel) expiries(ops []backend.Op) []backend.Op {
	if p.deadline == 0 {
		return nil
	}
	var expiries []backend.Op
	done := map[string]bool{}
	for _, write := range ops {
		if write.Kind != backend.Unlink && !done[write.Key] {
			expiries, done[write.Key] = append(expiries, op(backend.ExpireAt, write.Key, strconv.FormatInt(p.deadline, 10))), true
		}
	}
	return expiries
}

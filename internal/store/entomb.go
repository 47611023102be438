package store

import (
	"cmp"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/txn"
)

// deleteLosses is how often a delete may be outraced before it becomes a rootFirstDelete.
const deleteLosses = 3

// rootFirstDelete is a delete that no writer can outrace. It is a txn.Drafter. Its write turns the root, whatever that holds
// by then, into a tombstone. Every writer stops at the missing root, and the other keys can be purged at leisure.
//
// It is guarded by the object's fence, which writers leave alone and which no later object with the id has. So a copy of
// the write that comes late cannot delete such an object.
type rootFirstDelete struct {
	store    *Store
	head     *object.Head
	purgeErr error
}

// canEntomb reports whether a rootFirstDelete can remove what is stored.
func (st *Store) canEntomb(h *object.Head) bool {
	return h.RootType == backend.TypeString && h.Meta.Rev != "" && st.Objects.Driver.Supports(backend.HSetFrom)
}

// commit makes one attempt. If the object has no fence yet, that only gives it one.
func (d *rootFirstDelete) commit(s *session.Session) (again bool, err error) {
	if d.head.Meta.Fence == "" {
		if err := txn.MoveFence(s, d.head.Key); err != nil && !fault.ReplyLost(err) {
			return false, fault.At(d.head.Key, "", err)
		}
		return true, txn.ErrChanged
	}
	err = txn.Commit(s, d)
	return txn.Outraced(err), cmp.Or(err, d.purgeErr)
}

// Draft implements txn.Drafter.
func (d *rootFirstDelete) Draft(s *session.Session, token string) (*txn.Change, error) {
	h := d.head
	c := &txn.Change{
		Mode: txn.Delete, Objects: d.store.Objects, ID: h.ID, Key: h.Key, Base: h.Meta, Idempotent: true, ByFence: true,
		Cache: d.store.loader.Cache, SkipIntact: true,
	}
	c.RequireRoot()
	c.Require(txn.ContentChanged, h.Meta.Unchanged(h.Key, layout.Fence))
	// The meta hash keeps its manifest and its index entries, which may have changed since it was read.
	c.Ops = []backend.Op{
		object.Inherit(s.Driver, h.Key), layout.Entomb(h.Key, token), layout.Meta{}.ForgetAllButKeys(h.Key), layout.Op(backend.Unlink, h.Key),
	}
	c.OnApplied = func(s *session.Session) {
		tombstone, entries, stands, err := c.Objects.Entombed(s, h.Key, token)
		if stands {
			c.Base.Entries, err = entries, c.Objects.Purge(s, tombstone)
		}
		d.purgeErr = err
		d.store.Indexes.Delete(c)
	}
	return c, nil
}

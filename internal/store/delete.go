package store

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/index"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/queue"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/snapshot"
	"github.com/automap/automap/internal/txn"
)

// Delete removes every key of an object. It reports whether there was one.
func (st *Store) Delete(s *session.Session, id string, o Options) (bool, error) {
	return st.deleteIf(s, id, deletion{idempotent: true, anyRev: o.IfRev == nil}, func(h *object.Head) (bool, error) {
		switch {
		case !h.Exists():
			return true, nil
		case st.Objects.IsVacant(h):
			// The root is no object, so there is no conflict. But it may be another program's, which no rev stands for.
			return o.IfRev == nil, nil
		}
		return true, o.checkRev(h.Key, h.Meta.Rev)
	})
}

// DeleteAsGiven is Delete for an id that a caller spelled. If there is an object under that very text, though the
// id's type spells it otherwise, it is one that cannot be fetched, and this is the only way to remove it.
func (st *Store) DeleteAsGiven(s *session.Session, text string, o Options) (bool, error) {
	id := st.Respell(text)
	if id != text && st.Objects.Keys.CheckID(text) == nil {
		switch exists, err := st.Objects.Exists(s, text); {
		case exists || fault.IsDamage(err):
			id = text
		case err != nil:
			return false, err
		}
	}
	return st.Delete(s, id, o)
}

// enforceLimit deletes the objects that WithLimit no longer keeps. It follows a write that has been applied, so it
// reports no error: the next create tries again.
func (st *Store) enforceLimit(s *session.Session) {
	_ = st.Indexes.BeyondLimit(s, func(oldest index.Recorded) error {
		// The id may have been given to a new object since the entry was read.
		same := func(h *object.Head) (bool, error) { return slices.Contains(h.Meta.Entries, oldest.Entry), nil }
		_, err := st.deleteIf(s, oldest.ID, deletion{idempotent: true, anyRev: true}, same)
		return err
	})
}

// discard removes a lost object, by a write which proves that the key with that name is listed and missing.
func (st *Store) discard(s *session.Session, id, name string) error {
	proof := func(h *object.Head) []backend.Op {
		return []backend.Op{
			layout.Op(backend.HEquals, layout.MetaKey(h.Key), layout.Manifest, h.Meta.Rev, layout.ListedField(name), "1"),
			layout.HasType(layout.KeyNamed(h.Key, name), backend.TypeNone),
		}
	}
	covered := func(h *object.Head) (bool, error) { return h.Meta.ManifestCounts(), nil }
	if _, err := st.deleteIf(s, id, deletion{idempotent: true, sparesLoad: true, proof: proof}, covered); !errors.Is(err, txn.ErrCondition) {
		return err
	}
	return nil
}

// deletion says how deleteIf goes about it.
type deletion struct {
	// idempotent lets a delete whose reply was lost count as applied if the object is gone, whoever deleted it.
	idempotent bool
	// anyRev says that the condition holds for as long as the object is the same one, whatever is written to it.
	anyRev bool
	// sparesLoad leaves the lease of FetchOrCreate standing. It is for clearing away what is no object any more.
	sparesLoad bool
	// proof, if set, returns further guards. If one fails, the error is txn.ErrCondition.
	proof func(*object.Head) []backend.Op
}

// deleteIf deletes what is stored under an id, however damaged, if the condition holds for it at that moment.
func (st *Store) deleteIf(s *session.Session, id string, how deletion, condition func(*object.Head) (bool, error)) (existed bool, err error) {
	key, err := st.Objects.Key(id)
	if err != nil {
		return false, err
	}
	// A client-side cache may still say that an object is there, though this call has seen that it is not.
	defer st.loader.Cache.EndWrite(st.loader.Cache.Begin(id), nil)
	endsLoad, losses := !how.sparesLoad, 0
	err = txn.Retry(s, st.turnsAt(id, queue.Overwriter), func() (outraced bool, err error) {
		existed = false
		h, anyKey, err := st.Objects.Inspect(s, id, key)
		if err != nil {
			return false, err
		}
		proceed, err := condition(h)
		if err != nil {
			return false, err
		}
		if h.Loading && endsLoad {
			// The load may be stored before its lease ends, so look again. A later lease is that of a later load.
			endsLoad = false
			_, err := s.Ensure(nil, layout.Op(backend.Unlink, layout.LoadLease(key)))
			return err == nil, cmp.Or(fault.At(key, "", err), txn.ErrRedraft)
		}
		if !proceed || !anyKey {
			return false, nil
		}
		if tombstone, ok := h.Tombstone(); ok && !h.Exists() {
			return false, st.Objects.Purge(s, tombstone)
		}
		existed = h.Exists()
		if how.anyRev && losses >= deleteLosses && st.canEntomb(h) {
			return (&rootFirstDelete{store: st, head: h}).commit(s)
		}
		losses++
		err = (&objectDelete{store: st, head: h, deletion: how, limit: smallObject}).commit(s)
		return txn.Outraced(err), err
	})
	return existed && fault.Applied(err), err
}

// smallObject is the most items and keys that an object may have to be deleted in one write.
const smallObject = 10_000

// objectDelete is the write that makes an object vanish. It is a txn.Drafter. An object with at most limit items and
// keys goes whole. Of a larger one the root goes, into a tombstone, and the rest is purged afterwards.
type objectDelete struct {
	deletion
	store *Store
	head  *object.Head
	limit int
	// baseline is that of the caller's object, if the delete is of one.
	baseline *field.Baseline

	// large says that the last draft has a tombstone, and purgeErr is the error of purging that.
	large    bool
	purgeErr error
}

// deleteFetched prepares the delete of a fetched object, at the rev of its snapshot. If a purge fails after it, the
// commit has been applied all the same, and the next Delete or create of the id finishes the job.
func deleteFetched(r Request) (*objectDelete, error) {
	b := r.Store.Objects.Baseline(r.Value)
	base := b.Snapshot
	if base == nil || base.Key != r.Store.Objects.Keys.Root(base.ID) {
		return nil, fault.New(fault.ErrInvalid, "Deleting needs an object that was fetched or saved through this repository")
	}
	return &objectDelete{store: r.Store, head: headOf(base), limit: smallObject, baseline: b}, r.Options.checkRev(base.Key, base.Rev)
}

// headOf returns the head that a snapshot was read from.
func headOf(o *snapshot.Object) *object.Head {
	return &object.Head{ID: o.ID, Key: o.Key, RootType: backend.TypeString, MetaType: backend.TypeHash, Root: o.Root.Stored, Meta: o.Meta}
}

// Shrink implements txn.Shrinker.
func (d *objectDelete) Shrink() bool {
	smaller := d.limit > 0 && !d.large
	d.limit = 0
	return smaller
}

// commit deletes the object on its own.
func (d *objectDelete) commit(s *session.Session) error {
	err := txn.Commit(s, d)
	if d.large && errors.Is(err, backend.ErrNotApplied) {
		// A server that is out of memory refuses a tombstone, but takes a write that only removes.
		d.limit = math.MaxInt
		if err := txn.Commit(s, d); !errors.Is(err, fault.ErrTooLarge) {
			return cmp.Or(err, d.purgeErr)
		}
	}
	return cmp.Or(err, d.purgeErr)
}

// Draft implements txn.Drafter.
func (d *objectDelete) Draft(s *session.Session, token string) (*txn.Change, error) {
	objects, h := d.store.Objects, d.head
	c := &txn.Change{
		Mode: txn.Delete, Objects: objects, ID: h.ID, Key: h.Key, Base: h.Meta, Idempotent: d.idempotent,
		Cache: d.store.loader.Cache, Baseline: d.baseline, SkipIntact: d.baseline == nil,
	}
	requireHead(c, h)
	if d.proof != nil {
		for _, guard := range d.proof(h) {
			c.Require(txn.ConditionFailed, guard)
		}
	}
	d.store.Indexes.Delete(c)
	keys, large, err := objects.ListRemains(s, h, d.limit)
	d.large = large
	if d.baseline != nil {
		c.Removed = d.baseline.Instance.Observations.Seen()
		keys = append(keys, layout.LoadLease(h.Key))
	}
	// A tombstone keeps the manifest, which leads to the keys beneath one that has been evicted.
	keepsManifest := large && objects.Evicts && h.MetaType == backend.TypeHash
	keys = append(keys, h.Key)
	if !keepsManifest {
		keys = append(keys, layout.MetaKey(h.Key))
	}
	c.Ops = object.Unlinks(keys)
	if large {
		tombstone := object.Tombstone{Key: h.Key, Token: token, Root: h.Root}
		c.Ops = slices.Concat([]backend.Op{object.Inherit(s.Driver, h.Key)}, c.Ops, []backend.Op{tombstone.Write()})
		c.OnApplied = func(s *session.Session) { d.purgeErr = objects.Purge(s, tombstone) }
	}
	if keepsManifest {
		c.Ops = append(c.Ops, h.Meta.ForgetAllButKeys(h.Key))
	}
	return c, fault.At(h.Key, "", err)
}

// requireHead guards a change by a root and a meta hash that may be missing, or of the wrong type.
func requireHead(c *txn.Change, h *object.Head) {
	switch metaIsSound := h.MetaType == backend.TypeHash || h.MetaType == backend.TypeNone; {
	case metaIsSound && h.RootType == backend.TypeString:
		c.RequireRev(h.Root)
	case metaIsSound:
		c.Require(txn.ContentChanged, layout.HasType(h.Key, h.RootType))
		c.Require(txn.ContentChanged, h.Meta.Unchanged(h.Key, layout.Rev))
		c.Require(txn.ContentChanged, h.Meta.Unchanged(h.Key, layout.Deleted))
	default:
		c.Require(txn.ContentChanged, layout.HasType(h.Key, h.RootType))
		c.Require(txn.ContentChanged, layout.HasType(layout.MetaKey(h.Key), h.MetaType))
	}
}

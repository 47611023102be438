package store

import (
	"errors"
	"reflect"
	"slices"

	"github.com/google/uuid"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/graph"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/snapshot"
	"github.com/automap/automap/internal/txn"
)

// objectWrite is the caller's object on its way to the backend. It is a txn.Drafter.
type objectWrite struct {
	store *Store
	value reflect.Value
	// base is what is stored of the object. It is nil for a create.
	base *snapshot.Object
	diff graph.Diff
	// option is the caller's expiry option, or nil.
	option *txn.Expiry
	// overwrite says that an assigned field replaces what is stored, even if that has changed since it was loaded.
	overwrite bool
	// inSteps says that the object has too many keys for one write to give them all a deadline.
	inSteps bool
	// planOnly says that the write is only drafted, so nothing may be stored on the way.
	planOnly bool
	// loadToken, if set, must still be in the lease of FetchOrCreate for a create to apply.
	loadToken string
	// liveKeys holds the keys of the fields that have live changes in the same commit.
	liveKeys map[string]bool
	// undo takes back what was set in the object for a write that did not happen.
	undo []func()
}

// prepare starts to save the object over its own baseline.
func (w *objectWrite) prepare(s *session.Session, o Options) error {
	w.option = o.Expiry
	switch b := w.store.Objects.Baseline(w.value); {
	case b.Snapshot != nil:
		if err := o.checkRev(b.Snapshot.Key, b.Snapshot.Rev); err != nil {
			return err
		}
		return w.setBase(b.Snapshot, b.Instance)
	case o.IfRev != nil:
		// A new object that names a rev is meant to replace the one at that rev.
		return w.prepareReplace(s, o)
	}
	return w.setBase(nil, nil)
}

// prepareReplace starts to save the object over whatever is stored now.
func (w *objectWrite) prepareReplace(s *session.Session, o Options) error {
	id, key, err := w.identify(true)
	if err != nil {
		return err
	}
	stored, err := w.store.loader.Snapshot(s, id)
	if err == nil {
		err = o.checkRev(key, stored.Rev)
	}
	if mayCreate := errors.Is(err, fault.ErrNotFound) && o.IfRev == nil; err != nil && !mayCreate {
		return err
	}
	if err := object.FailedRemoval(err); err != nil {
		return err
	}
	w.option, w.overwrite = o.Expiry, true
	if err := w.setBase(stored, nil); err != nil {
		return err
	}
	// What the object has loaded still guards a later Save of it.
	if own := w.store.Objects.Baseline(w.value).Instance; own != nil && Of(own.Repository) == w.store && own.RootKey == key {
		w.diff.Instance = own
	}
	return nil
}

// identify returns the id and root key of the object. It gives a new one an id if the store generates them.
func (w *objectWrite) identify(isNew bool) (id, key string, err error) {
	idField := w.store.Objects.Model.ID
	if isNew && w.store.GenerateIDs && idField.IsZero(w.value) {
		generated, err := uuid.NewV7()
		if err != nil {
			return "", "", err
		}
		w.undo = append(w.undo, func() { idField.Clear(w.value) })
		if err := idField.Set(w.value, generated.String()); err != nil {
			return "", "", err
		}
	}
	if id, err = idField.Stored(w.value); err == nil {
		key, err = w.store.Objects.Key(id)
	}
	return id, key, fault.At("", idField.Label, err)
}

// setBase says what the object is to be compared with. instance is nil if its fields did not come from that fetch.
func (w *objectWrite) setBase(base *snapshot.Object, instance *field.Instance) error {
	m := w.store.Objects.Model
	id, key, err := w.identify(base == nil)
	switch {
	case base != nil && id != base.ID:
		return fault.At(base.Key, m.ID.Label, fault.New(fault.ErrInvalid, "the id was changed: to store a copy under a new id, build a new object"))
	case err != nil:
		return err
	case base != nil && key != base.Key:
		return fault.At(key, "", fault.New(fault.ErrInvalid, "the object was fetched from another collection, as %q: use Replace", base.Key))
	}
	w.base = base
	w.diff = graph.Diff{Instance: instance, Doc: m.Doc, Value: w.value, Decode: w.store.Cache != nil, CheckBackend: instance == nil}
	w.diff.ClearNewPlaces, w.diff.Dropped, w.diff.Unguarded = w.store.Eviction, m.Dropped, w.overwrite
	w.diff.LiveKeys = w.liveKeys
	if instance == nil {
		w.diff.Instance = &field.Instance{Repository: w.store, ID: id, RootKey: key}
	}
	if base != nil {
		w.diff.Base, w.diff.Rev, w.diff.Next = base.Root, base.Rev, base.NextOrder()
	}
	w.setTimes()
	return nil
}

// readyBase does what must come before a write to a stored object: it slides the deadline, and builds the manifest.
// It is no part of prepare, since Plan writes nothing.
func (w *objectWrite) readyBase(s *session.Session) error {
	if w.base == nil {
		return nil
	}
	if w.option == nil {
		w.store.slideBeforeWrite(s, w.base)
	}
	if !w.store.Eviction || w.base.ManifestCounts() {
		return nil
	}
	// If the object has moved, the write's own guards say what follows.
	if err := w.store.Objects.BuildManifest(s, w.base.Key, w.base.Rev, w.base.FilledKeys()); !errors.Is(err, object.ErrMoved) {
		return fault.At(w.base.Key, "", err)
	}
	return nil
}

// Shrink implements txn.Shrinker.
func (w *objectWrite) Shrink() bool {
	if w.inSteps || w.base == nil || !w.diff.ListKeys || !w.store.Objects.Driver.Supports(backend.ExpireAlong) {
		return false
	}
	w.inSteps = true
	return true
}

// Draft implements txn.Drafter.
func (w *objectWrite) Draft(s *session.Session, token string) (*txn.Change, error) {
	if err := w.checkIndexedValues(); err != nil {
		return nil, fault.At(w.diff.Instance.RootKey, "", err)
	}
	// A new deadline goes on every key, so the draft must list them.
	w.diff.ListKeys = !w.inSteps && (w.diff.ListKeys || w.option != nil)
	d, err := txn.DraftWithReads(s, &w.diff)
	if err != nil {
		return nil, err
	}
	// Drafting may have set the updated time, on which the deadline can depend.
	deadline := w.deadline()
	if deadline != nil && w.base != nil && !w.diff.ListKeys && !w.inSteps {
		w.diff.ListKeys = true
		return w.Draft(s, token)
	}
	var listing *object.Listing
	if deadline != nil && w.base != nil {
		if listing, err = w.listUnread(s, d); err != nil {
			return nil, err
		}
	}
	st, instance := w.store, w.diff.Instance
	c := &txn.Change{
		Mode: txn.Update, Objects: st.Objects, ID: instance.ID, Key: instance.RootKey, Deadline: deadline,
		Cache: st.loader.Cache, After: w.base, Baseline: st.Objects.Baseline(w.value), Option: w.option,
	}
	if w.base == nil {
		c.Mode, c.ClearLeftovers, c.LoadToken = txn.Create, w.clearLeftovers, w.loadToken
		c.RequireVacant(d.Ops)
	} else {
		c.Base, c.Rebase = w.base.Meta, w.rebase
		c.RequireRev(w.base.Root.Stored)
	}
	if listing != nil && listing.Look != "" {
		c.Base.Look, c.Base.Found = listing.Look, listing.Found
	}
	c.Assume(&w.diff, d)
	if w.overwrite {
		c.Overwritten, c.Removed = nil, nil
	}
	if len(d.Ops) > 0 || deadline != nil {
		if err := w.addOps(s, c, d, listing, token); err != nil {
			return nil, fault.At(c.Key, "", err)
		}
	}
	after := c.After
	c.OnApplied = func(*session.Session) {
		d.Applied(after.Rev)
		*c.Baseline = field.Baseline{Snapshot: after, Instance: instance}
	}
	return c, nil
}

// checkIndexedValues refuses a large root whose indexed value has become too long, before the root is encoded. A
// marshaler could shorten the value, so a model with one is left to Indexes.Save.
func (w *objectWrite) checkIndexedValues() error {
	const large = 1 << 20
	m := w.store.Objects.Model
	if len(m.Indexes) == 0 || m.Shape.Custom || m.Shape.CheckDepth(w.value, fault.MaxDepth) != nil || !m.Codec.Exceeds(w.value, large) {
		return nil //nolint:nilerr // The draft reports a value that is too deep.
	}
	for _, ix := range m.Indexes {
		_, err := ix.Values(w.value)
		if !errors.Is(err, fault.ErrTooLarge) {
			continue
		}
		if w.base == nil {
			return err
		}
		// A value that was stored before it had an index is no reason to refuse a Save that changes nothing.
		if _, storedErr := ix.Values(w.stored()); storedErr == nil {
			return err
		}
	}
	return nil
}

// listUnread lists the keys for a new deadline on the server, if the draft's own list will not do. Otherwise it returns nil.
func (w *objectWrite) listUnread(s *session.Session, d *graph.Draft) (*object.Listing, error) {
	objects := w.store.Objects
	mayAssume := !w.diff.ReadFirst && !objects.Recalls(w.base.Key, w.base.Meta)
	if !w.inSteps && (len(d.Unread) == 0 || mayAssume && d.AssumeKeysComplete()) {
		return nil, nil
	}
	listing, err := objects.ListForDeadline(s, headOf(w.base), w.planOnly)
	return &listing, fault.At(w.base.Key, "", err)
}

// addOps gives a change the ops for the data, the rev, the index entries and the deadline, and its new snapshot.
func (w *objectWrite) addOps(s *session.Session, c *txn.Change, d *graph.Draft, listing *object.Listing, token string) (err error) {
	c.After = &snapshot.Object{ID: c.ID, Key: c.Key, Meta: c.Write(d.Ops, token, d.Next), Root: d.Doc, Saved: true}
	if c.After.Entries, err = w.store.Indexes.Save(c, token, w.value, d.Doc.JSON, w.stored); err != nil {
		return err
	}
	if listing != nil {
		if err := c.ApplyDeadlineTo(s, *listing, w.inSteps, 0); err != nil {
			return err
		}
	} else if c.Deadline != nil {
		c.ApplyDeadline(append(d.Keys, c.Key))
	}
	if w.store.Eviction {
		c.After.Manifest = token
	}
	if w.store.SlidingTTL > 0 && w.option == nil && w.base == nil {
		c.After.Confirmed.Store(new(s.Now()))
	} else if w.option == nil && w.base != nil {
		c.After.Confirmed.Store(w.base.Confirmed.Load())
		c.After.Warmed.Store(w.base.Warmed.Load())
	}
	// The new snapshot has the unchanged parts of the base, so it is fit for the cache only if the base was.
	if c.Cache != nil && (w.base == nil || w.base.Shared()) {
		c.After.Share()
	}
	return nil
}

// rebase moves the base past writes that only added markers, so the first write to a new live field makes no conflict.
func (w *objectWrite) rebase(s *session.Session) error {
	stored, err := w.store.loader.Snapshot(s, w.base.ID)
	if err != nil && !errors.Is(err, fault.ErrCorrupt) {
		return err
	}
	// An older struct cannot read a field that a newer one has just moved to a key of its own.
	if err != nil || !w.base.Precedes(stored.Rev) {
		return txn.ErrChanged
	}
	checkBackend := w.diff.CheckBackend
	err = w.setBase(stored, w.diff.Instance)
	w.diff.CheckBackend = checkBackend
	if err != nil {
		return err
	}
	return w.readyBase(s)
}

// clearLeftovers removes the keys that an earlier object with the id has left behind.
func (w *objectWrite) clearLeftovers(s *session.Session) error {
	vacant := func(h *object.Head) (bool, error) { return w.store.Objects.IsVacant(h), nil }
	if _, err := w.store.deleteIf(s, w.diff.Instance.ID, deletion{idempotent: true, sparesLoad: true}, vacant); !fault.Applied(err) {
		return err
	}
	return nil
}

// commit writes the object on its own.
func (w *objectWrite) commit(s *session.Session) error {
	err := w.readyBase(s)
	if err == nil {
		err = txn.Commit(s, w)
	}
	w.finish(s, err)
	return err
}

// finish follows the write, or the failure to prepare it.
func (w *objectWrite) finish(s *session.Session, outcome error) {
	if fault.Applied(outcome) && w.base == nil {
		w.store.enforceLimit(s)
	} else if !fault.Applied(outcome) && !errors.Is(outcome, fault.ErrOutcomeUnknown) {
		w.revert()
	}
}

// revert takes the generated id and the times back out of the caller's object.
func (w *objectWrite) revert() {
	for _, undo := range slices.Backward(w.undo) {
		undo()
	}
	w.undo = nil
}

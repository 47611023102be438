package live

import (
	"cmp"
	"errors"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/queue"
	"github.com/automap/automap/internal/read"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/txn"
)

// Write runs one op on the field's key, at once, and leaves the object's rev as it is.
func (f Field) Write(kind backend.Kind, args ...string) (session.Reply, error) {
	return f.WriteIf(nil, layout.Op(kind, "", args...))
}

// WriteIf is Write under a guard on the field's key, which may be nil. It fills in the keys of both. If the guard
// fails, the error is txn.ErrCondition, and the reply is what the guard saw.
func (f Field) WriteIf(condition *backend.Op, op backend.Op) (session.Reply, error) {
	b := f.Binding
	if err := b.CheckUnlocked(); err != nil {
		return session.Reply{}, f.Locate(err)
	}
	op.Key = f.key
	ops := append(make([]backend.Op, 0, 2), op)
	if b.Kind.Adds(op.Kind) {
		ops = document.AppendCap(ops, b.Field, b.RootKey, f.key)
	}
	c := f.change(ops...)
	if condition != nil {
		c.Require(txn.ConditionFailed, layout.Op(condition.Kind, f.key, condition.Args...))
	}
	var reply session.Reply
	err := f.untilMarked(func() error {
		err := txn.Commit(f.session, c)
		forgetLoaded(b, f.key, err)
		if fault.Applied(err) || errors.Is(err, txn.ErrCondition) {
			reply.Values = c.Reply
		}
		return err
	}, f.addMarker)
	return reply, err
}

// change returns the change that runs ops on the field, if its owner is there.
func (f Field) change(ops ...backend.Op) *txn.Change {
	b := f.Binding
	c := &txn.Change{Mode: txn.Live, Objects: f.loader.Objects, ID: b.ID, Key: f.key}
	c.WriteLive(b.RootKey, ops...)
	for _, guard := range f.appendMarked(make([]backend.Op, 0, 2)) {
		c.Require(txn.Unmarked, guard)
	}
	c.RequireAlive(b.RootKey)
	if c.Objects.Evicts {
		c.RequireIntact(b.RootKey)
		c.RequireOwner(txn.Unmarked, b.RootKey, b.Hash)
	}
	return c
}

// forgetLoaded follows a write through an object's own field. What the object has loaded of the field may now be out of
// date by its own doing, which is no conflict.
func forgetLoaded(b *field.Binding, key string, outcome error) {
	if fault.Applied(outcome) || errors.Is(outcome, fault.ErrOutcomeUnknown) {
		b.Observations.Put(key, nil)
	}
}

// Clear empties the field.
func (f Field) Clear() error {
	_, err := f.WriteIf(nil, f.Binding.Kind.Clear(f.key))
	return err
}

// addMarker gives the field its marker, and moves its data out of the owner's document if it is there.
func (f Field) addMarker() error {
	turns := txn.Turns{f.loader.Objects.Queue.At(f.Binding.RootKey, queue.Sharer)}
	return txn.Retry(f.session, turns, func() (outraced bool, err error) {
		owner, err := f.loader.Objects.FindOwner(f.session, f.Handle)
		if err != nil || owner.Doc.Adoption == nil {
			return false, err
		}
		if err = txn.Commit(f.session, adoption{f.loader, owner}); fault.Applied(err) {
			return false, nil
		}
		return txn.Outraced(err), err
	})
}

// adoption is the write that stores a document with all its markers. It is a txn.Drafter.
type adoption struct {
	loader *read.Loader
	owner  *object.Owner
}

// Draft implements txn.Drafter.
func (a adoption) Draft(_ *session.Session, token string) (*txn.Change, error) {
	o := a.owner
	// A successor of the rev tells other writers that only markers were added.
	c := &txn.Change{Mode: txn.Update, Objects: a.loader.Objects, Cache: a.loader.Cache, ID: o.ID, Key: o.Key, Base: o.Meta, Token: o.Meta.Successor()}
	c.Streams.Added = o.Doc.Adoption.Streams
	c.RequireRoot()
	c.Require(txn.ContentChanged, o.Meta.Unchanged(o.Key, layout.Rev))
	c.Require(txn.ContentChanged, o.Unchanged())
	c.Write(append(slices.Clip(o.Doc.Adoption.Ops), o.Rewrite()), cmp.Or(c.Token, token), max(o.Meta.NextOrder(), o.Doc.Adoption.Next))
	return c, nil
}

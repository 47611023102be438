package store

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
)

// remains is what is stored under an id, however damaged.
type remains struct {
	id, key            string
	rootType, metaType backend.KeyType
	root               string
	meta               layout.Meta
	// anything says that at least one key was found.
	anything bool
	// large says that the last removal drafted for it needs a tombstone.
	large bool
}

func (r *remains) exists() bool { return r.rootType != backend.TypeNone }

func (c *Call) inspect(id, key string) (*remains, error) {
	ops := []backend.Op{{Kind: backend.Get, Key: key}, {Kind: backend.HGetAll, Key: layout.MetaKey(key)}, {Kind: backend.Type, Key: key}}
	for _, top := range c.topKeys(key) {
		ops = append(ops, backend.Op{Kind: backend.Type, Key: top})
	}
	for {
		replies, err := c.readAlive(key, ops...)
		if wrong, ok := errors.AsType[*backend.TypeError](err); ok {
			if i := slices.IndexFunc(ops, func(op backend.Op) bool { return op.Key == wrong.Key && op.Kind != backend.Type }); i >= 0 {
				ops[i].Kind = backend.Type
				continue
			}
		}
		if err != nil {
			return nil, fault.At(key, "", err)
		}
		return &remains{
			id: id, key: key, root: replies[0][0].Text, meta: layout.ParseMeta(replies[1]),
			rootType: backend.KeyType(replies[2][0].Text), metaType: backend.KeyType(replies[3][0].Text),
			anything: slices.ContainsFunc(replies[2:], func(r backend.Reply) bool { return r[0].Text != string(backend.TypeNone) }),
		}, nil
	}
}

// Delete removes every key of an object. It reports whether there was one.
func (c *Call) Delete(id string, o Options) (bool, error) {
	return c.remove(id, anyDeleter, func(r *remains) (bool, error) {
		if r.exists() {
			return true, o.checkRev(r.key, r.meta.Rev)
		}
		return true, nil
	})
}

// DeleteAsGiven is Delete for an id that a caller spelled. If there is an object under that very text, though the
// id's type spells it otherwise, it is one that cannot be fetched, and this is the only way to remove it.
func (c *Call) DeleteAsGiven(text string, o Options) (bool, error) {
	id := c.Respell(text)
	if id != text {
		switch exists, err := c.Exists(text); {
		case exists || isDamage(err):
			id = text
		case err != nil:
			return false, err
		}
	}
	return c.Delete(id, o)
}

// deleter says who must have deleted an object for a delete whose reply was lost to count as applied.
type deleter bool

const (
	anyDeleter deleter = true
	thisCall   deleter = false
)

// remove deletes what is stored under an id, if the condition holds for it at that moment.
func (c *Call) remove(id string, by deleter, condition func(*remains) (bool, error)) (existed bool, err error) {
	key, err := c.key(id)
	if err != nil {
		return false, err
	}
	// A client-side cache may still say that an object is there, though this call has seen that it is not.
	defer func(t ticket) { c.cache.end(t, nil, true) }(c.cache.begin(id))
	err = c.persist(func() (func() error, error) {
		existed = false
		r, err := c.inspect(id, key)
		if err != nil {
			return nil, err
		}
		proceed, err := condition(r)
		return func() error {
			switch {
			case !proceed || !r.anything:
				return nil
			case !r.exists() && r.meta.Deleted != "":
				return c.Purge(key, r.meta.Deleted)
			}
			existed = r.exists()
			var unfinished error
			err := c.commit(c.removal(r, by, smallObject, func(err error) { unfinished = err }))
			if r.large && errors.Is(err, backend.ErrNotApplied) {
				// A server that is out of memory refuses a tombstone, but takes a write that only removes.
				if err := c.commit(c.removal(r, by, math.MaxInt, nil)); !errors.Is(err, fault.ErrTooLarge) {
					return err
				}
			}
			return cmp.Or(err, unfinished)
		}, err
	})
	return existed && Applied(err), err
}

// deleting drafts the removal of an object at the rev of its snapshot.
func (c *Call) deleting(b *field.Baseline, o Options) (drafter, error) {
	base := b.Snapshot
	if base == nil || base.Key != c.Collection.Root(base.ID) {
		return nil, fault.New(fault.ErrInvalid, "Deleting needs an object that was fetched or saved through this repository")
	}
	r := &remains{
		id: base.ID, key: base.Key, rootType: backend.TypeString, metaType: backend.TypeHash,
		root: base.Root.Stored, meta: base.Meta,
	}
	// The commit has been applied by then, and the next Delete or create of the id finishes the job.
	removal := c.removal(r, thisCall, smallObject, func(error) {})
	return func(token string) (*part, error) {
		p, err := removal(token)
		p.pending, p.removed = b, b.Instance.Observations.Seen()
		return p, err
	}, o.checkRev(base.Key, base.Rev)
}

// removal drafts the write that makes an object vanish. One with at most limit items and keys goes whole. Of a
// larger one the root goes, into a tombstone, and the rest is purged afterwards; purged gets the result of that.
func (c *Call) removal(r *remains, by deleter, limit int, purged func(error)) drafter {
	return func(token string) (*part, error) {
		p := &part{Call: c, id: r.id, key: r.key, role: deletes, meta: r.meta, releases: r.meta.Entries, idempotent: by == anyDeleter}
		meta := layout.MetaKey(r.key)
		switch intact := r.metaType == backend.TypeHash || r.metaType == backend.TypeNone; {
		case intact && r.rootType == backend.TypeString:
			p.requireUnchanged(r.root)
		case intact:
			p.require(layout.HasType(r.key, r.rootType), conflict)
			p.require(p.meta.Unchanged(r.key, layout.Rev), conflict)
			p.require(p.meta.Unchanged(r.key, layout.Deleted), conflict)
		default:
			p.require(layout.HasType(r.key, r.rootType), conflict)
			p.require(layout.HasType(meta, r.metaType), conflict)
		}
		keys, small, err := c.survey(r.key, r.root, limit)
		p.ops = unlinks(append(keys, r.key, meta))
		if r.large = !small; r.large {
			tombstone := token + r.root
			p.ops = slices.Concat([]backend.Op{c.inherit(r.key)}, p.ops,
				[]backend.Op{{Kind: backend.HSet, Key: meta, Args: []string{layout.Deleted, tombstone}}})
			p.applied = func() { purged(c.Purge(r.key, tombstone)) }
		}
		return p, fault.At(r.key, "", err)
	}
}

func unlinks(keys []string) []backend.Op {
	ops := make([]backend.Op, len(keys))
	for i, key := range keys {
		ops[i] = backend.Op{Kind: backend.Unlink, Key: key}
	}
	return ops
}

func errUnfinished(cause error) error {
	return fmt.Errorf("the object is deleted, but some of its keys remain until Delete is called again: %w", cause)
}

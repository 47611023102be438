package txn

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/graph"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
)

// meaning is what the failure of a guard says.
type meaning struct {
	reason Reason
	// loaded is the field that the guard compares, if the reason is about one.
	loaded *field.Observation
}

// Require adds a guard to the change.
func (c *Change) Require(reason Reason, guard backend.Op) { c.require(meaning{reason: reason}, guard) }

func (c *Change) require(m meaning, guard backend.Op) {
	if c.guards == nil {
		// A Save has three guards, and a live write two or three.
		c.guards, c.meanings = make([]backend.Op, 0, 3), make([]meaning, 0, 3)
	}
	c.guards = append(c.guards, guard)
	c.meanings = append(c.meanings, m)
}

// RequireRoot guards the change against an object that is gone, has reached its deadline, or is lost.
func (c *Change) RequireRoot() {
	c.Require(rootGone, layout.Exists(c.Key))
	c.RequireAlive(c.Key)
	c.RequireIntact(c.Key)
}

// RequireIntact guards the change against the eviction of the meta hash, or of any key that the change names.
func (c *Change) RequireIntact(root string) {
	if c.Objects.Evicts && !c.SkipIntact {
		c.Require(evicted, layout.OnManifest(backend.Intact, root, nil))
	}
}

// nameKeysToCheck completes the guard of RequireIntact, now that the change has all its guards and ops.
func (c *Change) nameKeysToCheck() {
	if !c.Objects.Evicts {
		return
	}
	if i := slices.IndexFunc(c.meanings, func(m meaning) bool { return m.reason == evicted }); i >= 0 {
		c.guards[i] = layout.OnManifest(backend.Intact, c.Objects.Keys.Root(c.ID), c.keys())
	}
}

func (c *Change) keys() []string { return layout.KeysOf(c.guards, c.Ops) }

// RequireOwner guards a change that starts from a hash of items against one which an earlier object with the same id has
// left behind. The hash is "" for a field of the root.
func (c *Change) RequireOwner(reason Reason, root, hash string) {
	if name, ok := layout.ManifestName(root, hash); ok && c.Objects.Evicts {
		c.Require(reason, layout.Op(backend.Listed, layout.MetaKey(root), name))
	}
}

// RequireAlive guards the change against a key that has reached its deadline, if the driver can tell.
func (c *Change) RequireAlive(key string) {
	if c.Objects.Driver.Supports(backend.Outlives) {
		c.Require(expiring, object.Outlives(key, c.margin()))
	}
}

// RequireRev guards the change by the object's rev. Where there is none, the stored text of the root stands in.
func (c *Change) RequireRev(root string) {
	c.RequireRoot()
	c.Require(revMoved, c.Base.Unchanged(c.Key, layout.Rev))
	if c.Base.Rev == "" {
		c.Require(ContentChanged, layout.Op(backend.Equals, c.Key, root))
	}
}

// maxExpiryGuards keeps the guards of RequireVacant from making a create too large.
const maxExpiryGuards = 10_000

// RequireVacant guards the ops of a create: the id is free, and no earlier object with that id has left keys behind,
// whose data the new one would inherit.
func (c *Change) RequireVacant(ops []backend.Op) {
	c.Require(idTaken, layout.HasType(c.Key, backend.TypeNone))
	top := c.Objects.TopKeys(c.Key)
	for _, key := range top {
		c.Require(leftovers, layout.HasType(key, backend.TypeNone))
	}
	if len(ops) > maxExpiryGuards {
		return
	}
	// In the millisecond of an earlier object's deadline, a key beneath one of its items can outlast the top keys.
	for _, op := range ops {
		if op.Key != c.Key && op.Kind != backend.Unlink && !slices.Contains(top, op.Key) {
			c.RequireAlive(op.Key)
		}
	}
}

// endLoads lets each create end the load lease of its id. A load that began before the create must not be stored after
// it, even once the object is gone again. There is seldom a lease, so a first draft only checks that.
func (t *transaction) endLoads() {
	for _, c := range t.changes {
		if c.Mode != Create {
			continue
		}
		lease := object.Lock{Key: layout.LoadLease(c.Key), Token: c.LoadToken}
		if lease.Token != "" {
			c.Require(ConditionFailed, lease.Held())
		} else if !t.learned.loading {
			c.Require(loading, layout.HasType(lease.Key, backend.TypeNone))
			continue
		}
		c.Ops = append(c.Ops, layout.Op(backend.Unlink, lease.Key))
	}
}

// Assume guards the change by the assumptions of a draft, and notes the loaded fields that the draft discards.
func (c *Change) Assume(diff *graph.Diff, d *graph.Draft) {
	c.diff, c.fills, c.Streams = diff, d.Fills, d.Streams
	c.Overwritten, c.Removed = d.Overwritten, d.Removed
	for _, op := range d.Assumptions {
		wasRead := diff.ReadFirst || diff.Hash != "" && (op.Kind == backend.HEquals || op.Kind == backend.HLenIs)
		if wasRead {
			c.Require(ContentChanged, op)
		} else {
			c.Require(assumptionWrong, op)
		}
	}
}

// requireAsLoaded guards the loaded fields whose data the transaction discards. Appends and live writes leave the rev
// alone, so only a digest of what was loaded shows that such a field has changed since.
//
// A field that is overwritten is always guarded. One that is removed is guarded only if the transaction also fills
// a field of that kind, which is how data moves to another place. A plain removal is meant to discard all.
func (t *transaction) requireAsLoaded(s *session.Session) error {
	filled := map[layout.Kind]bool{}
	for _, c := range t.changes {
		maps.Copy(filled, c.fills)
	}
	for _, c := range t.changes {
		for _, o := range c.Overwritten {
			if err := t.requireDigest(s, c, fieldChanged, o); err != nil {
				return err
			}
		}
		for _, o := range c.Removed {
			if !filled[o.Field.Kind] || t.learned.inline[o.Key] {
				continue
			}
			if err := t.requireDigest(s, c, movedFieldChanged, o); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *transaction) requireDigest(s *session.Session, c *Change, reason Reason, o *field.Observation) error {
	if s.Supports(backend.HasDigest) {
		c.require(meaning{reason, o}, layout.Op(backend.HasDigest, o.Key, o.Digest()))
		return nil
	}
	// With a driver that has no digests, a change that comes between this read and the write is missed.
	stored, err := s.One(o.Field.Kind.ReadAll(o.Key))
	if err != nil || o.Field.Kind.Digest(stored.Values) == o.Digest() {
		return fault.At(o.Key, o.Field.Label, err)
	}
	if err := t.react(s, &refusal{meaning: meaning{reason, o}, change: c}); !errors.Is(err, ErrRedraft) {
		return err
	}
	return nil
}

// A rev never comes back, so a write that it has refused once can never apply. Other guards can fail now and hold
// later: that a counter is still 10, or that an id is free. A copy of the write that is delayed in the network could
// then apply after the caller was told that it had not. Such a write is also guarded by the fence of one of its
// objects: a token in the meta hash, which settle changes to rule out every copy that is still on its way.
// In a commit of creates and live changes, the owner of a field holds it. One of nothing but creates has no object
// to hold a fence. docs/guarantees.md says what follows from that.

// needsFence reports whether the change has a guard that can fail and later hold again.
func (c *Change) needsFence() bool {
	return c.Mode == Create || c.Mode == ItemUpdate || c.Mode == Live || slices.ContainsFunc(c.meanings, func(m meaning) bool { return m.loaded != nil })
}

// writesExisting reports whether the change is no Live one, and writes to an object that is stored already.
func (c *Change) writesExisting() bool { return c.Mode != Create && c.Mode != Live && len(c.Ops) > 0 }

func (t *transaction) indexOf(mode Mode) int {
	return slices.IndexFunc(t.changes, func(c *Change) bool { return c.Mode == mode })
}

// requireFence guards the transaction by a fence, if it needs one and has an object to hold it.
func (t *transaction) requireFence() {
	i := slices.IndexFunc(t.changes, (*Change).writesExisting)
	if i < 0 && t.indexOf(Create) >= 0 {
		i = t.indexOf(Live)
	}
	if i < 0 || !slices.ContainsFunc(t.changes, (*Change).needsFence) {
		return
	}
	c := t.changes[i]
	t.fenced = c
	if c.Mode == ItemUpdate {
		// Its drafter has added the guard, since for an item a moved fence is a conflict.
		return
	}
	root := c.root()
	meta, moved := t.learned.metas[root]
	switch {
	case !moved && c.Mode == Live:
		meta.Fence, _ = c.Objects.Fences.Get(root)
	case !moved:
		meta = c.Base
	case c.Mode == Live:
		c.Objects.Fences.Add(root, strings.Clone(meta.Fence))
	case c.After != nil:
		c.After.Fence = meta.Fence
	}
	c.Require(fenceMoved, meta.Unchanged(root, layout.Fence))
}

package txn

import (
	"cmp"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
)

// A Live change writes to one lazy field and leaves its object's rev alone, so nothing shows afterwards that it was applied.
// In a commit with other changes it shares their outcome, which their revs show. Its drafter comes after theirs, so
// that a conflict is reported ahead of a counter's bounds. Its ops come before those of its own object.

// LiveOp is one thing that a Live change does, as the caller has asked for it.
type LiveOp struct {
	backend.Op
	// Low and High bound the sum of an increment.
	Low, High int64
}

func (o LiveOp) equal(other LiveOp) bool {
	return o.Kind == other.Kind && o.Key == other.Key && o.Low == other.Low && o.High == other.High && slices.Equal(o.Args, other.Args)
}

// root returns the root key of the change's object.
func (c *Change) root() string { return cmp.Or(c.liveRoot, c.Key) }

// hasLive reports whether the transaction has a Live change.
func (t *transaction) hasLive() bool { return t.changes[len(t.changes)-1].Mode == Live }

// WriteLive sets the ops of a Live change, with those that give its key the object's deadline and keep the manifest right.
func (c *Change) WriteLive(root string, ops ...backend.Op) {
	c.liveRoot = root
	c.Ops = append(append(make([]backend.Op, 0, len(ops)+2), object.Inherit(c.Objects.Driver, root)), ops...)
	if c.Objects.Evicts {
		c.Ops = append(c.Ops, layout.OnManifest(backend.Enlist, root, []string{c.Key}))
	}
}

// Fill notes that the change adds data to a field of that kind, which may have come from one that the commit removes.
func (c *Change) Fill(kind layout.Kind) { c.fills = map[layout.Kind]bool{kind: true} }

// shareNewDeadlines gives the key of each Live change the deadline that the commit gives to its object, if it gives one.
// Such a key must not inherit the old one, which may pass while the write runs.
func (t *transaction) shareNewDeadlines() {
	if t.changes[0].Mode == Live || !t.hasLive() {
		return
	}
	owners := map[string]*Change{}
	for _, c := range t.changes {
		if c.Mode != Live {
			if c.Deadline != nil {
				owners[c.Key] = c
			}
		} else if owner := owners[c.root()]; owner != nil {
			inherit := object.Inherit(c.Objects.Driver, owner.Key).Kind
			c.Ops = slices.DeleteFunc(c.Ops, func(op backend.Op) bool { return op.Kind == inherit })
			c.Deadline = owner.Deadline
			expire := owner.Deadline.op()
			expire.Key = c.Key
			owner.Ops = append(owner.Ops, expire)
		}
	}
}

// liveOps returns what all the Live changes of the transaction do.
func (t *transaction) liveOps() (ops []LiveOp) {
	for _, c := range t.changes {
		ops = append(ops, c.LiveOps...)
	}
	return ops
}

// appendNotice appends the op that tells the watchers of the change's object, if there is anything that they wait for.
func (c *Change) appendNotice(ops []backend.Op) []backend.Op {
	if !c.Objects.Notifies || len(c.Ops) == 0 || c.Mode == Blind {
		return ops
	}
	root, subject := c.root(), ""
	if c.Mode == Live {
		if !slices.ContainsFunc(c.Ops, func(op backend.Op) bool { return op.Kind == backend.XAdd }) {
			return ops
		}
		subject, _ = layout.ManifestName(root, c.Key)
	}
	return append(ops, layout.Op(backend.Publish, root, subject))
}

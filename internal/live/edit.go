package live

import (
	"cmp"
	"errors"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/txn"
)

// Edit is a write to a lazy field that waits for a Commit. One with no arguments does nothing.
type Edit struct {
	// Field is bound, and has no State.
	Field field.Handle
	txn.LiveOp
}

// fieldEdits is all that a Commit does to one field. It is a txn.Drafter.
type fieldEdits struct {
	Field
	edits []*Edit
	mends int
}

// Edits is the live changes of a Commit, in the order of their fields' keys.
type Edits []*fieldEdits

// Gather sorts the edits of a Commit by field. Those of one field keep their order.
func Gather(s *session.Session, edits []*Edit) (all Edits, err error) {
	for _, e := range slices.SortedStableFunc(slices.Values(edits), func(a, b *Edit) int { return cmp.Compare(a.Key, b.Key) }) {
		if err := e.Field.Binding.CheckUnlocked(); err != nil {
			return nil, e.Field.Locate(err)
		}
		if len(e.Args) == 0 {
			continue
		}
		if len(all) == 0 || all[len(all)-1].key != e.Key {
			all = append(all, &fieldEdits{Field: At(s, &e.Field)})
		}
		last := all[len(all)-1]
		if last.Binding.Kind != e.Field.Binding.Kind {
			return nil, e.Field.Locate(fault.New(fault.ErrInvalid, "the field is changed as a %s and as a %s", last.Binding.Kind, e.Field.Binding.Kind))
		}
		last.edits = append(last.edits, e)
	}
	return all, nil
}

// Ops returns what the edits do, as their transaction will record it.
func (all Edits) Ops() (ops []txn.LiveOp) {
	for _, f := range all {
		ops = append(ops, f.ops()...)
	}
	return ops
}

// Keys returns the keys of the fields, or nil if there are none.
func (all Edits) Keys() map[string]bool {
	if len(all) == 0 {
		return nil
	}
	keys := make(map[string]bool, len(all))
	for _, f := range all {
		keys[f.key] = true
	}
	return keys
}

// CheckOutside refuses an edit of the object with that root key, which the Commit creates or deletes.
func (all Edits) CheckOutside(root string) error {
	for _, f := range all {
		if f.Binding.RootKey == root {
			return f.Locate(fault.New(fault.ErrInvalid, "the Commit creates or deletes the object, so it cannot also have a live change of it"))
		}
	}
	return nil
}

// AppendDrafters appends a drafter for each field.
func (all Edits) AppendDrafters(drafters []txn.Drafter) []txn.Drafter {
	for _, f := range all {
		drafters = append(drafters, f)
	}
	return drafters
}

// Finish follows the Commit. It returns its outcome, which names the field if that is damaged.
func (all Edits) Finish(outcome error) error {
	wrongType, _ := errors.AsType[*backend.TypeError](outcome)
	for _, f := range all {
		for _, e := range f.edits {
			forgetLoaded(e.Field.Binding, f.key, outcome)
		}
		if wrongType != nil && wrongType.Key == f.key {
			outcome = f.Locate(outcome)
		}
		if errors.Is(outcome, backend.ErrBadNumber) && f.edits[0].Kind == backend.IncrGuarded {
			if _, err := f.Values(backend.Get); fault.IsDamage(err) {
				return err
			}
		}
	}
	return outcome
}

func (f *fieldEdits) ops() []txn.LiveOp {
	ops := make([]txn.LiveOp, len(f.edits))
	for i, e := range f.edits {
		ops[i] = e.LiveOp
	}
	return ops
}

// Draft implements txn.Drafter.
func (f *fieldEdits) Draft(*session.Session, string) (*txn.Change, error) {
	var ops []backend.Op
	for _, e := range f.edits {
		ops = append(ops, e.Op)
	}
	b := f.Binding
	c := f.change(document.AppendCap(ops, b.Field, b.RootKey, f.key)...)
	c.LiveOps, c.Mend = f.ops(), f.mend
	if slices.ContainsFunc(ops, func(op backend.Op) bool { return op.Kind == backend.IncrGuarded || b.Kind.Adds(op.Kind) }) {
		c.Fill(b.Kind)
	}
	if ops[0].Kind == backend.IncrGuarded {
		c.Require(txn.OutOfBounds, StartGuard(f.key, c.LiveOps...))
		c.Explain = func(n int64) error { return f.Locate(explainRefusal(n, c.LiveOps)) }
	}
	return c, nil
}

// mend gives the field the marker that a guard has missed, or finds that its owner is gone.
func (f *fieldEdits) mend() error {
	if f.mends++; f.mends > maxMends {
		return f.Locate(errNotAccepted)
	}
	return f.Locate(f.addMarker())
}

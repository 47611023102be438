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
	// commit holds all the fields of the Commit.
	commit []*fieldEdits
	mends  int
}

// Edits is the live changes of a Commit. The zero value has none.
type Edits struct {
	// Keys holds the keys of the fields.
	Keys map[string]bool
	// fields is in the order of their keys. byRoot has one field of each object.
	fields []*fieldEdits
	byRoot map[string]*fieldEdits
}

// Gather sorts the edits of a Commit by field. Those of one field keep their order.
func Gather(s *session.Session, edits []*Edit) (Edits, error) {
	all := Edits{Keys: map[string]bool{}, byRoot: map[string]*fieldEdits{}}
	var f *fieldEdits
	for _, e := range slices.SortedStableFunc(slices.Values(edits), func(a, b *Edit) int { return cmp.Compare(a.Key, b.Key) }) {
		b := e.Field.Binding
		if err := b.CheckUnlocked(); err != nil {
			return Edits{}, e.Field.Locate(err)
		}
		if len(e.Args) == 0 {
			continue
		}
		if !all.Keys[e.Key] {
			f = &fieldEdits{Field: At(s, &e.Field)}
			all.Keys[e.Key], all.byRoot[b.RootKey], all.fields = true, f, append(all.fields, f)
		}
		if f.Binding.Kind != b.Kind {
			return Edits{}, e.Field.Locate(fault.New(fault.ErrInvalid, "the field is changed as a %s and as a %s", f.Binding.Kind, b.Kind))
		}
		f.edits = append(f.edits, e)
	}
	for _, f := range all.fields {
		f.commit = all.fields
	}
	return all, nil
}

// Ops returns what the edits do, as their transaction will record it.
func (all Edits) Ops() (ops []txn.LiveOp) {
	for _, f := range all.fields {
		ops = append(ops, f.ops()...)
	}
	return ops
}

// CheckOutside refuses an edit of the object with that root key, which the Commit creates or deletes.
func (all Edits) CheckOutside(root string) error {
	if f := all.byRoot[root]; f != nil {
		return f.Locate(fault.New(fault.ErrInvalid, "the Commit creates or deletes the object, so it cannot also have a live change of it"))
	}
	return nil
}

// AppendDrafters appends a drafter for each field.
func (all Edits) AppendDrafters(drafters []txn.Drafter) []txn.Drafter {
	for _, f := range all.fields {
		drafters = append(drafters, f)
	}
	return drafters
}

// Finish follows the Commit. It returns its outcome, which names the field if that is damaged.
func (all Edits) Finish(outcome error) error {
	wrongType, _ := errors.AsType[*backend.TypeError](outcome)
	for _, f := range all.fields {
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

// mend gives the field the marker that a guard has missed, or finds that its owner is gone. The Commit's other fields may
// lack theirs too, so it deals with those as well, which spares a refused write for each.
func (f *fieldEdits) mend() error {
	if f.mends++; f.mends > maxMends {
		return f.Locate(errNotAccepted)
	}
	if err := f.addMarker(); err != nil || len(f.commit) == 1 {
		return f.Locate(err)
	}
	marked := make([]bool, len(f.commit))
	_, err := f.session.AskEach(len(marked), func(i int) []session.Query { return session.Guards(&marked[i], f.commit[i].marked()...) })
	for i, other := range f.commit {
		if err == nil && !marked[i] {
			err = other.Locate(other.addMarker())
		}
	}
	return err
}

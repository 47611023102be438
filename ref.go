package automap

import (
	"context"
	"errors"
	"reflect"

	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/store"
)

type refCell = field.RefCell

// Ref points to an object of another repository, or of the same one. It is stored as that object's id, and the zero
// value as null. Saving the holder does not save the target, and deleting either leaves the other alone.
//
// The target is loaded by Load, by With, or always if the field is tagged automap:"eager". Each needs a Link.
// Compare Refs by ID, since == also compares what is loaded.
type Ref[T any] struct {
	_ [0]*T
	refCell
}

// RefTo returns a Ref to the object with the given id.
func RefTo[T any](id string) Ref[T] {
	var r Ref[T]
	field.ReferenceIn(&r.refCell).ID = id
	return r
}

// Link says that each Ref[B] in the objects of from points into to. The two may be one repository.
func Link[A, B any](from *Repository[A], to *Repository[B]) error {
	if from.unwrap() == nil || to.unwrap() == nil {
		return public("Link", errNoRepository)
	}
	return public("Link", from.store.Loader().Link(to.store.Loader()))
}

// ID returns the target's id, or "" for none.
func (r Ref[T]) ID() string { return field.ReferenceIn(&r.refCell).ID }

// IsZero reports whether the Ref points to nothing.
func (r Ref[T]) IsZero() bool { return r.ID() == "" }

// Value returns the target if it has been loaded. Otherwise, or if it is missing, it returns nil. Refs that were
// loaded by one call and have one target share one pointer.
func (r Ref[T]) Value() *T {
	target, _ := field.ReferenceIn(&r.refCell).Target.(*T)
	return target
}

// Load fetches the target now, and keeps it for Value. A Ref that is zero or dangles gives ErrNotFound, and
// Value is then nil. After any other error, Value is what it was.
func (r *Ref[T]) Load(ctx context.Context, options ...Option) (*T, error) {
	ref := field.ReferenceIn(&r.refCell)
	switch {
	case ref.ID == "":
		return nil, public("Ref.Load", fault.New(ErrNotFound, "the Ref points to nothing"))
	case ref.Repository == nil:
		return nil, public("Ref.Load", invalid("the Ref is in no stored object, so no Link applies to it: save or fetch its holder first"))
	}
	st := store.Of(ref.Repository)
	target, err := call(ctx, st, "Ref.Load", options, loading, func(s *session.Session, o store.Options) (*T, error) {
		return pointer[T](st.FetchLinked(s, reflect.TypeFor[T](), ref.ID, o))
	})
	if err == nil || errors.Is(err, ErrNotFound) {
		ref.Target = target
	}
	return target, err
}

// MarshalJSON writes the id, or null.
func (r Ref[T]) MarshalJSON() ([]byte, error) {
	if r.IsZero() {
		return null(), nil
	}
	return marshal(r.ID())
}

// UnmarshalJSON reads an id or null. The id may be a string or an integer.
func (r *Ref[T]) UnmarshalJSON(data []byte) error {
	id, err := unmarshal[string](data)
	if _, notInteger := unmarshal[int64](data); err != nil && notInteger == nil {
		id, err = string(data), nil
	}
	if ref := field.ReferenceIn(&r.refCell); err == nil && id != ref.ID {
		ref.ID, ref.Target = id, nil
	}
	return err
}

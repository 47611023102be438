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
	return link(from.unwrap(), to.unwrap())
}

func link(from, to *store.Store) error {
	if from == nil || to == nil {
		return public("Link", errNoRepository)
	}
	return public("Link", from.Loader().Link(to.Loader()))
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
	return pointer[*T](loadTarget(ctx, &r.refCell, (*T)(nil), options))
}

// loadTarget takes a nil pointer to the target's type, which it keeps if there is no target.
func loadTarget(ctx context.Context, c *refCell, none any, options []Option) (reflect.Value, error) {
	ref := field.ReferenceIn(c)
	switch {
	case ref.ID == "":
		return reflect.Value{}, public("Ref.Load", fault.New(ErrNotFound, "the Ref points to nothing"))
	case ref.Repository == nil:
		return reflect.Value{}, public("Ref.Load", invalid("the Ref is in no stored object, so no Link applies to it: save or fetch its holder first"))
	}
	st := store.Of(ref.Repository)
	target, err := call(ctx, st, "Ref.Load", options, loading, func(s *session.Session, o store.Options) (reflect.Value, error) {
		return st.FetchLinked(s, typeOf(none), ref.ID, o)
	})
	if err == nil || errors.Is(err, ErrNotFound) {
		ref.Target = none
		if target.IsValid() {
			ref.Target = target.Addr().Interface()
		}
	}
	return target, err
}

// MarshalJSON writes the id, or null.
func (r Ref[T]) MarshalJSON() ([]byte, error) { return marshalRef(r.ID()) }

func marshalRef(id string) ([]byte, error) {
	if id == "" {
		return null(), nil
	}
	return marshal(&id)
}

// UnmarshalJSON reads an id or null. The id may be a string or an integer.
func (r *Ref[T]) UnmarshalJSON(data []byte) error { return unmarshalRef(&r.refCell, data) }

func unmarshalRef(c *refCell, data []byte) error {
	var id string
	err := unmarshal(data, &id)
	if err != nil && unmarshal(data, new(int64)) == nil {
		id, err = string(data), nil
	}
	ref := field.ReferenceIn(c)
	if err == nil && id != ref.ID {
		ref.ID, ref.Target = id, nil
	}
	return err
}

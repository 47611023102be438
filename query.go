package automap

import (
	"context"
	"reflect"
	"slices"

	"github.com/automap/automap/internal/index"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/store"
)

// WithIndex adds an index on one or more fields of the root. It serves each query whose Where has its first fields, and
// whose Field is the next one or empty:
//
//	WithIndex("tenant", "status", "created")
//	Query{Where: map[string]any{"tenant": "acme", "status": "open"}, Field: "created", Desc: true}
//
// A field is a stored name, or a path such as "address.city" through plain structs, pointers and plain slices. Any of
// ",fold", ",nfc" and ",order=" may follow, as in a tag. An index has up to 16 fields, and passes through at most one slice.
//
// Unlike a tag's index, this one has every object: a nil pointer, a zero Ref and an empty slice have the value nil,
// which sorts first. If the collection has objects already, call Reindex once every writer has the option.
func WithIndex(fields ...string) RepoOption { return withIndex(fields, false) }

// WithUnique is WithIndex, and also makes it ErrDuplicate to store an object with the values that another has in all
// the fields. An object whose last field is zero or nil is exempt.
//
//	WithUnique("tenant", "email,fold")
func WithUnique(fields ...string) RepoOption { return withIndex(fields, true) }

func withIndex(fields []string, unique bool) RepoOption {
	option := model.IndexOption{Fields: slices.Clone(fields), Unique: unique}
	return RepoOption{func(c *store.Config) error {
		c.Model.Indexes = append(c.Model.Indexes, option)
		return nil
	}}
}

// Query selects objects by an index, from a tag or from WithIndex or WithUnique. With no In, Min or Max it selects all
// that the index has under Where. Objects come in the order of Field, then of the index's remaining fields, and then of
// their keys. A slice matches by any element. An object whose value changes while the query runs, or between two pages,
// may be missed or come on both pages.
//
// A query never scans. One that no index serves is ErrInvalid, and names the index to add. Of several that serve it, it
// takes the one with the fewest fields that is built. If Reindex has yet to build any, the error is ErrNeedsReindex.
type Query struct {
	// Field is a stored name, or a path of them with dots between. It may be empty if Where is not.
	Field string
	// In lists the values to match. If it is empty but not nil, nothing matches. A Ref's value is its id.
	In []any
	// Min and Max bound a range, and are part of it. Either may be nil. Numbers, times and addresses that are stored
	// as text, as a big.Int is, need an order= tag on their field.
	Min, Max any
	// Desc reverses the order.
	Desc bool
	// After is the cursor that Find returned for the page before.
	After string
	// Limit is the most objects to take, or zero for all.
	Limit int
	// Where gives the values that the fields before Field in an index must have, by their names or paths. In an index from
	// an option, nil matches a nil pointer, a zero Ref and an empty slice, here and in In. A range never includes nil.
	Where map[string]any
}

// FetchBy returns the object that has a value in an indexed field, or ErrNotFound. Of several it returns the first.
func (r *Repository[T]) FetchBy(ctx context.Context, field string, value any, options ...Option) (*T, error) {
	return pointer[*T](fetchBy(ctx, r.unwrap(), field, value, options))
}

func fetchBy(ctx context.Context, st *store.Store, field string, value any, options []Option) (reflect.Value, error) {
	return call(ctx, st, "FetchBy", options, loading, func(s *session.Session, o store.Options) (reflect.Value, error) {
		return st.FetchBy(s, field, value, o)
	})
}

// Find returns the objects that match. If there may be more than Limit, next is the After of the following page,
// which can turn out empty. Each object is a snapshot of its own, and matched when it was read.
//
// Damaged objects are left out and reported as ErrCorrupt. With that error, Find still returns the others, and next.
func (r *Repository[T]) Find(ctx context.Context, q Query, options ...Option) (objects []*T, next string, err error) {
	found, next, err := find(ctx, r.unwrap(), &q, options)
	objects, err = pointers[*T](found, err)
	return objects, next, err
}

func find(ctx context.Context, st *store.Store, q *Query, options []Option) (objects []reflect.Value, next string, err error) {
	err = errOnly(call(ctx, st, "Find", options, loading, func(s *session.Session, o store.Options) (nothing, error) {
		found, cursor, err := st.Find(s, index.Query(*q), o)
		if err == nil || len(found) > 0 {
			objects, next = found, cursor
		}
		return nothing{}, err
	}))
	return objects, next, err
}

// Count returns how many objects match. It checks that each still exists, so its cost grows with the answer.
// With ErrCorrupt, the count is that of the objects which could be checked.
func (r *Repository[T]) Count(ctx context.Context, q Query, options ...Option) (count int, err error) {
	return countWhere(ctx, r.unwrap(), &q, options)
}

func countWhere(ctx context.Context, st *store.Store, q *Query, options []Option) (count int, err error) {
	err = errOnly(call(ctx, st, "Count", options, 0, func(s *session.Session, _ store.Options) (_ nothing, err error) {
		count, err = st.Count(s, index.Query(*q))
		return nothing{}, err
	}))
	return count, err
}

// UpdateWhere calls Update for each object that matches, and returns how many there were. It is atomic for each
// object, and not for all. It goes on past damaged objects, and reports them as ErrCorrupt at the end. At any other
// error it stops. The count is valid with an error too.
func (r *Repository[T]) UpdateWhere(ctx context.Context, q Query, fn func(*T) error, options ...Option) (count int, err error) {
	return updateWhere(ctx, r.unwrap(), &q, callback(fn), options)
}

func updateWhere(ctx context.Context, st *store.Store, q *Query, fn func(reflect.Value) error, options []Option) (count int, err error) {
	err = errOnly(call(ctx, st, "UpdateWhere", options, loading|expiring, func(s *session.Session, o store.Options) (_ nothing, err error) {
		count, err = st.UpdateWhere(s, index.Query(*q), fn, o)
		return nothing{}, err
	}))
	return count, err
}

// DeleteWhere deletes each object that matches, and counts and reports as UpdateWhere does. It counts only what it
// is known to have deleted itself: after a lost reply it goes on, and reports that object as ErrOutcomeUnknown.
func (r *Repository[T]) DeleteWhere(ctx context.Context, q Query, options ...Option) (count int, err error) {
	return deleteWhere(ctx, r.unwrap(), &q, options)
}

func deleteWhere(ctx context.Context, st *store.Store, q *Query, options []Option) (count int, err error) {
	err = errOnly(call(ctx, st, "DeleteWhere", options, 0, func(s *session.Session, _ store.Options) (_ nothing, err error) {
		count, err = st.DeleteWhere(s, index.Query(*q))
		return nothing{}, err
	}))
	return count, err
}

// Reindex adds the index entries that are missing and removes those that are dead. Call it after adding, changing or
// removing an index, once every writer runs the new program. It is safe beside those writers, and changes the rev
// only of objects whose entries were wrong.
//
// It does every object that it can, and its error names up to 100 others. Damaged ones are ErrCorrupt, and the indexes
// are built without them. Objects that share a unique value are ErrDuplicate, and that index is not built.
func (r *Repository[T]) Reindex(ctx context.Context, options ...Option) error {
	return reindex(ctx, r.unwrap(), options)
}

func reindex(ctx context.Context, st *store.Store, options []Option) error {
	return errOnly(call(ctx, st, "Reindex", options, 0, func(s *session.Session, _ store.Options) (nothing, error) {
		return nothing{}, st.Reindex(s)
	}))
}

package automap

import (
	"context"
	"reflect"

	"github.com/automap/automap/internal/index"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/store"
)

// Query selects objects by a root field that is tagged index or unique. With no In, Min or Max it selects all that
// have a value. Objects come in the order of their values, and then of their keys. A slice matches by any element.
// An object whose value changes while the query runs, or between two pages, may be missed or come on both pages.
//
// A query on a field with no index is ErrInvalid, and one on an index that Reindex has yet to build is ErrNeedsReindex.
type Query struct {
	// Field is the JSON name.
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
// removing an index tag, once every writer runs the new struct. It is safe beside those writers, and changes the rev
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

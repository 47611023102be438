package automap

import (
	"context"
	"reflect"

	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/store"
)

// Path leads into an object: its id, then stored names and item ids in turn, as in {"foo", "flats", "101", "mail"}.
// An item without an id goes by its position, from "0".
type Path []string

// Open returns the lazy field of type F at a path, for its methods with a context and its live changes. It does no I/O, and
// those never read the rest of the object. But for Load, they may be called on the result concurrently. The field belongs to no
// object in memory, so no Save stores what Add gives it.
func Open[F, T any](r *Repository[T], path Path) (*F, error) {
	f := new(F)
	if err := open(r.unwrap(), f, path); err != nil {
		return nil, err
	}
	return f, nil
}

func open(st *store.Store, field any, path Path) error {
	if st == nil {
		return public("Open", errNoRepository)
	}
	return publicIn(st, "Open", st.Open(valueOf(field), path))
}

// FetchItem returns the item at a path with its own Lists, as one snapshot, and reads no other item. I is the item's
// type without a pointer. The paths of With start at the item.
func FetchItem[I, T any](ctx context.Context, r *Repository[T], path Path, options ...Option) (*I, error) {
	return pointer[*I](fetchItem(ctx, r.unwrap(), (*I)(nil), path, options))
}

func fetchItem(ctx context.Context, st *store.Store, item any, path Path, options []Option) (reflect.Value, error) {
	return call(ctx, st, "FetchItem", options, loading, func(s *session.Session, o store.Options) (reflect.Value, error) {
		return st.FetchItem(s, typeOf(item), path, o)
	})
}

// UpdateItem is Update for the item at a path. It changes the object's rev, but not the root's own fields, so an
// updated tag there stays as it is. Calls for different items do not conflict with each other, unless fn changes a
// LazyList that it has read by Get or All.
func UpdateItem[I, T any](ctx context.Context, r *Repository[T], path Path, fn func(*I) error, options ...Option) (*I, error) {
	return pointer[*I](updateItem(ctx, r.unwrap(), (*I)(nil), path, callback(fn), options))
}

func updateItem(ctx context.Context, st *store.Store, item any, path Path, fn func(reflect.Value) error, options []Option) (reflect.Value, error) {
	return call(ctx, st, "UpdateItem", options, loading, func(s *session.Session, o store.Options) (reflect.Value, error) {
		return st.UpdateItem(s, typeOf(item), path, fn, o)
	})
}

package automap

import (
	"context"
	"iter"
	"reflect"
	"time"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/store"
)

// Repository stores objects of the struct type T, which embeds Root. It is safe for concurrent use. One object is not.
//
// An id that is given as text is read as a value of the id's type, so "007" and "7" name one object if that is an integer.
type Repository[T any] struct{ store *store.Store }

// NewRepository checks the model and the options. It does no I/O. Its error names each field that automap cannot
// store safely, and the remedy.
func NewRepository[T any](b backend.Backend, options ...RepoOption) (*Repository[T], error) {
	st, err := newStore(b, (*T)(nil), options)
	if err != nil {
		return nil, err
	}
	return &Repository[T]{st}, nil
}

func newStore(b backend.Backend, object any, options []RepoOption) (*store.Store, error) {
	var config store.Config
	for _, option := range options {
		if option.apply == nil {
			continue
		}
		if err := option.apply(&config); err != nil {
			return nil, public("NewRepository", err)
		}
	}
	st, err := store.New(b, typeOf(object), config)
	return st, public("NewRepository", err)
}

func (r *Repository[T]) unwrap() *store.Store {
	if r == nil {
		return nil
	}
	return r.store
}

// call runs an operation that takes the allowed options.
func call[R any](ctx context.Context, st *store.Store, op string, options []Option, allowed optionClass, fn func(*session.Session, store.Options) (R, error)) (R, error) {
	return run(ctx, st, op, func(s *session.Session) (result R, err error) {
		o, err := parse(options, allowed)
		if err != nil {
			return result, err
		}
		return fn(s, o)
	})
}

// respellAll returns the one spelling of each id.
func respellAll(ids []string, idField *model.ID) []string {
	spelled := make([]string, len(ids))
	for i, id := range ids {
		spelled[i] = idField.Respell(id)
	}
	return spelled
}

// Save stores an object atomically, and leaves it ready for more changes.
//
// A new object is created, or the error is ErrExists. Of one that was fetched or saved before, only what has
// changed is written; the error is ErrConflict if another writer came between, and ErrNotFound if it is gone. With
// no change, Save checks the rev and keeps it. A new object with IfRev replaces the stored one.
//
// It is also ErrConflict if a lazy field was loaded and then assigned, and someone else has changed it in between.
func (r *Repository[T]) Save(ctx context.Context, object *T, options ...Option) error {
	return save(ctx, r.unwrap(), object, options)
}

func save(ctx context.Context, st *store.Store, object any, options []Option) error {
	return errOnly(call(ctx, st, "Save", options, conditional|expiring, func(s *session.Session, o store.Options) (nothing, error) {
		return nothing{}, store.Commit(s, store.Request{Store: st, Value: valueOf(object), Options: o})
	}))
}

// Replace creates the object or overwrites it, whatever its rev. Lazy fields that were neither loaded nor changed
// keep what is stored, and so do the deadline and members that the struct does not know. One that was assigned is
// overwritten, even if it has changed since it was loaded.
func (r *Repository[T]) Replace(ctx context.Context, object *T, options ...Option) error {
	return replace(ctx, r.unwrap(), object, options)
}

func replace(ctx context.Context, st *store.Store, object any, options []Option) error {
	return errOnly(call(ctx, st, "Replace", options, conditional|expiring, func(s *session.Session, o store.Options) (nothing, error) {
		return nothing{}, st.Replace(s, valueOf(object), o)
	}))
}

// Plan returns what Save would send, and writes nothing. It may read. The plan prints as Redis commands.
func (r *Repository[T]) Plan(ctx context.Context, object *T, options ...Option) (backend.WritePlan, error) {
	return plan(ctx, r.unwrap(), object, options)
}

func plan(ctx context.Context, st *store.Store, object any, options []Option) (backend.WritePlan, error) {
	return call(ctx, st, "Plan", options, conditional|expiring, func(s *session.Session, o store.Options) (backend.WritePlan, error) {
		return st.Plan(s, valueOf(object), o)
	})
}

// Fetch returns an object with its Lists as one snapshot, or ErrNotFound.
func (r *Repository[T]) Fetch(ctx context.Context, id string, options ...Option) (*T, error) {
	return pointer[*T](fetch(ctx, r.unwrap(), id, options))
}

func fetch(ctx context.Context, st *store.Store, id string, options []Option) (reflect.Value, error) {
	return call(ctx, st, "Fetch", options, loading, func(s *session.Session, o store.Options) (reflect.Value, error) {
		return st.Fetch(s, st.Respell(id), o)
	})
}

// FetchMany returns the objects in the order of ids, with nil where one is missing. It takes the round trips of one
// Fetch. Each object is a snapshot of its own.
func (r *Repository[T]) FetchMany(ctx context.Context, ids []string, options ...Option) ([]*T, error) {
	return pointers[*T](fetchMany(ctx, r.unwrap(), ids, options))
}

func fetchMany(ctx context.Context, st *store.Store, ids []string, options []Option) ([]reflect.Value, error) {
	return call(ctx, st, "FetchMany", options, loading, func(s *session.Session, o store.Options) ([]reflect.Value, error) {
		return st.FetchMany(s, respellAll(ids, st.Objects.Model.ID), o)
	})
}

// FetchOrCreate returns the stored object, or else stores and returns the one that load gives. Concurrent calls
// for one id on this repository share one call of load, and its error. An empty id in load's object is filled in.
// An expiry option applies only to an object that is created.
//
// Other processes wait up to two seconds for that load before they begin their own. A load is not stored if the id was
// deleted or created while it ran: load is called again, and its third such result is returned unstored, with a zero Root.
func (r *Repository[T]) FetchOrCreate(ctx context.Context, id string, load func(context.Context) (*T, error), options ...Option) (*T, error) {
	return pointer[*T](fetchOrCreate(ctx, r.unwrap(), id, loader(load), options))
}

func fetchOrCreate(ctx context.Context, st *store.Store, id string, load func(context.Context) (reflect.Value, error), options []Option) (reflect.Value, error) {
	return call(ctx, st, "FetchOrCreate", options, loading|expiring|filling, func(s *session.Session, o store.Options) (reflect.Value, error) {
		if load == nil {
			return reflect.Value{}, invalid("load is nil")
		}
		return st.FetchOrCreate(s, st.Respell(id), func() (reflect.Value, error) { return load(ctx) }, o)
	})
}

// All yields, in no order, each object that exists for the whole iteration. It scans the keyspace. A damaged object,
// or one whose Ref is to be loaded from a damaged one, yields its error and the iteration goes on. Any other error
// ends it.
//
// The scan can miss objects, with no error, if a cluster's slot moves or a server restarts or fails over meanwhile.
// docs/production.md says when.
func (r *Repository[T]) All(ctx context.Context, options ...Option) iter.Seq2[*T, error] {
	return eachPointer[*T](all(ctx, r.unwrap(), options))
}

//go:noinline
func all(ctx context.Context, st *store.Store, options []Option) iter.Seq2[reflect.Value, error] {
	return func(yield func(reflect.Value, error) bool) {
		err := errOnly(call(ctx, st, "All", options, loading, func(s *session.Session, o store.Options) (nothing, error) {
			return nothing{}, st.All(s, o, func(v reflect.Value, err error) bool { return yield(v, publicIn(st, "All", err)) })
		}))
		if err != nil {
			yield(reflect.Value{}, err)
		}
	}
}

// Update fetches an object, calls fn to change it, saves it and returns it. After a conflict it starts again, until
// the context ends, so fn should do nothing but change the object. It may assign to the whole of it. An error from
// fn is returned as it is, and nothing is written.
//
// Calls on one repository that conflict at an object take turns there. Under WithCache, a run of fn may get an
// old state of the object. Nothing comes of that run, and fn runs again.
func (r *Repository[T]) Update(ctx context.Context, id string, fn func(*T) error, options ...Option) (*T, error) {
	return pointer[*T](update(ctx, r.unwrap(), "Update", id, callback(fn), options))
}

// Upsert is Update, starting from a new object with that id if there is none.
func (r *Repository[T]) Upsert(ctx context.Context, id string, fn func(*T) error, options ...Option) (*T, error) {
	return pointer[*T](update(ctx, r.unwrap(), "Upsert", id, callback(fn), options))
}

func update(ctx context.Context, st *store.Store, op, id string, fn func(reflect.Value) error, options []Option) (reflect.Value, error) {
	return call(ctx, st, op, options, loading|conditional|expiring, func(s *session.Session, o store.Options) (reflect.Value, error) {
		return st.Update(s, st.Respell(id), op == "Upsert", fn, o)
	})
}

// Delete removes every key of an object, loaded or not, known to the struct or not. It works on a damaged object,
// and a missing one is no error. A large object vanishes at once and its keys go in steps; if those are
// interrupted, the next Delete or create of the id finishes them.
func (r *Repository[T]) Delete(ctx context.Context, id string, options ...Option) error {
	return deleteObject(ctx, r.unwrap(), id, options)
}

func deleteObject(ctx context.Context, st *store.Store, id string, options []Option) error {
	return errOnly(call(ctx, st, "Delete", options, conditional, func(s *session.Session, o store.Options) (bool, error) {
		return st.DeleteAsGiven(s, id, o)
	}))
}

// Exists reports whether an object is stored.
func (r *Repository[T]) Exists(ctx context.Context, id string, options ...Option) (bool, error) {
	return exists(ctx, r.unwrap(), id, options)
}

func exists(ctx context.Context, st *store.Store, id string, options []Option) (bool, error) {
	return call(ctx, st, "Exists", options, 0, func(s *session.Session, _ store.Options) (bool, error) {
		return st.Objects.Exists(s, st.Respell(id))
	})
}

// Deadline returns when an object expires: the zero time if it does not, or ErrNotFound.
func (r *Repository[T]) Deadline(ctx context.Context, id string, options ...Option) (time.Time, error) {
	return deadline(ctx, r.unwrap(), id, options)
}

func deadline(ctx context.Context, st *store.Store, id string, options []Option) (time.Time, error) {
	return call(ctx, st, "Deadline", options, 0, func(s *session.Session, _ store.Options) (time.Time, error) {
		h, err := st.Objects.Stat(s, st.Respell(id), true)
		if err != nil || h.Deadline == 0 {
			return time.Time{}, err
		}
		return time.UnixMilli(h.Deadline), nil
	})
}

// Touch makes an object live for at least d more, or gives ErrNotFound. It never shortens a life, and gives no deadline
// to an object that has none. It keeps the rev, so it spoils no copy, ETag or cache entry.
func (r *Repository[T]) Touch(ctx context.Context, id string, d time.Duration, options ...Option) error {
	return touch(ctx, r.unwrap(), id, d, options)
}

func touch(ctx context.Context, st *store.Store, id string, d time.Duration, options []Option) error {
	return errOnly(call(ctx, st, "Touch", options, 0, func(s *session.Session, _ store.Options) (nothing, error) {
		return nothing{}, st.Touch(s, st.Respell(id), d)
	}))
}

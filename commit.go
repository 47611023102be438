package automap

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/store"
)

// Saving returns the change that Save would make. The object is looked at when Commit is called.
func (r *Repository[T]) Saving(object *T, options ...Option) Change {
	return saving(r.unwrap(), object, options)
}

func saving(st *store.Store, object any, options []Option) Change {
	o, err := parse(options, conditional|expiring)
	return Change{store.Request{Store: st, Value: valueOf(object), Options: o}, err}
}

// Deleting returns the change that deletes a fetched object, if it is still at the rev that it was fetched at.
func (r *Repository[T]) Deleting(object *T, options ...Option) Change {
	return deleting(r.unwrap(), object, options)
}

func deleting(st *store.Store, object any, options []Option) Change {
	o, err := parse(options, conditional)
	return Change{store.Request{Store: st, Value: valueOf(object), Options: o, Delete: true}, err}
}

// Commit applies all the changes atomically, or none. An object that has not changed is still checked, so a Commit
// can depend on it. Commit does not retry: after ErrConflict, fetch the objects again, or use Transact.
//
// nil means that this call applied the changes. If the reply to a Commit that only deletes is lost, nothing is left to
// show who deleted the objects, and the error is ErrOutcomeUnknown.
//
// Live changes share the outcome of the objects that are written. After ErrOutcomeUnknown, call Commit again with the same
// objects and equal live changes, and none is applied twice. A Commit that writes no object leaves nothing to look for:
// its lost reply is ErrOutcomeUnknown, and calling it again can apply it twice.
//
// The repositories must share one backend value and, on a cluster, the objects one hash tag: the id, or its start under
// WithHashTagsBefore. Otherwise the error is ErrUnsupported.
func Commit(ctx context.Context, changes ...Change) error {
	// The buffer saves most commits an allocation.
	var buffer [16]*store.Store
	requests, stores, err := unpack(changes, buffer[:0])
	if len(stores) == 0 {
		return public("Commit", err)
	}
	return errOnly(run(ctx, stores[0], "Commit", func(s *session.Session) (nothing, error) {
		if err != nil {
			return nothing{}, err
		}
		return nothing{}, store.Commit(s, requests...)
	}, stores...))
}

var errNoChange = invalid("a Change is empty, or its repository was not made by NewRepository")

// unpack returns the request of each change, or the first error. Either way it adds their stores to those that it is given.
func unpack(changes []Change, stores []*store.Store) (requests []store.Request, _ []*store.Store, err error) {
	requests = make([]store.Request, len(changes))
	for i, change := range changes {
		requests[i], err = change.request, cmp.Or(err, change.err)
		if st := change.request.Store; st == nil {
			err = cmp.Or(err, errNoChange)
		} else if !slices.Contains(stores, st) {
			stores = append(stores, st)
		}
	}
	return requests, stores, err
}

// Transact calls fn and commits the changes that it returns. If a rival's write gets in the way, it starts again, until the
// context ends, as Update does. So fn should fetch the objects that it changes, and write nothing itself.
//
// It does not start again for an object with IfRev, for ErrExists, ErrNotFound, ErrOutOfRange or ErrOutcomeUnknown, or for
// an error from fn, which is returned as it is.
func Transact(ctx context.Context, fn func() ([]Change, error)) error {
	const op = "Transact"
	if fn == nil {
		return public(op, invalid("the callback is nil"))
	}
	start := time.Now()
	// stores holds those of every attempt, since an error must hide the ids of any.
	var stores []*store.Store
	next := func() (requests []store.Request, err error) {
		changes, err := fn()
		if err != nil {
			return nil, fault.Callback{Err: err}
		}
		requests, stores, err = unpack(changes, stores)
		return requests, err
	}
	requests, err := next()
	if len(stores) == 0 {
		return public(op, err)
	}
	s := stores[0].Objects.Driver.Begin(ctx)
	if err == nil {
		err = store.Transact(s, requests, next)
	}
	return report(s, stores[0], op, start, err, stores)
}

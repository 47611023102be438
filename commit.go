package automap

import (
	"context"
	"slices"

	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/store"
)

// Change is one object's share of a Commit. Saving and Deleting make one.
type Change struct {
	request store.Request
	err     error
}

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
// can depend on it. Commit does not retry: after ErrConflict, fetch the objects again.
//
// nil means that this call applied the changes. If the reply to a Commit that only deletes is lost, nothing is left to
// show who deleted the objects, and the error is ErrOutcomeUnknown.
//
// The repositories must share one backend value and, on a cluster, the objects one hash tag: the id, or its start under
// WithHashTagsBefore. Otherwise the error is ErrUnsupported.
func Commit(ctx context.Context, changes ...Change) error {
	if len(changes) == 0 {
		return nil
	}
	// The buffer saves most commits an allocation.
	var buffer [16]*store.Store
	stores := buffer[:0]
	for _, change := range changes {
		if !slices.Contains(stores, change.request.Store) {
			stores = append(stores, change.request.Store)
		}
	}
	return errOnly(run(ctx, stores[0], "Commit", func(s *session.Session) (nothing, error) {
		requests := make([]store.Request, len(changes))
		for i, change := range changes {
			if change.err != nil {
				return nothing{}, change.err
			} else if change.request.Store == nil {
				return nothing{}, errNoRepository
			}
			requests[i] = change.request
		}
		return nothing{}, store.Commit(s, requests...)
	}, stores...))
}

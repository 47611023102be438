package automap

import (
	"context"
	"iter"
	"time"

	"github.com/automap/automap/internal/store"
)

// Event describes one finished operation. It holds no stored value, though Err may name an id.
type Event struct {
	// Op is as in Error.
	Op string
	// Collection is the repository's name. For a Commit it is that of the first change.
	Collection string
	Start      time.Time
	// Duration includes the time spent in a callback, or in the body of a loop over an iterator.
	Duration time.Duration
	// RoundTrips counts the calls to the backend. A scan counts once, and so does a read that a client-side cache answers.
	RoundTrips int
	// Retries counts the attempts after the first: for a conflict, or a write that got no answer and was not applied.
	Retries int
	// CacheHits and CacheMisses count objects. Both are zero without WithCache.
	CacheHits, CacheMisses int
	// Err is what the operation returned.
	Err error
}

// WithObserver has observe called after each operation on the repository and on the fields of its objects, on the
// caller's goroutine and with the caller's context. Package otelautomap makes one for OpenTelemetry.
func WithObserver(observe func(context.Context, Event)) RepoOption {
	return RepoOption{func(c *store.Config) error {
		if observe == nil {
			return invalid("the observer is nil")
		}
		earlier := c.Observe
		c.Observe = func(call *store.Call, op string, start time.Time, err error) {
			if earlier != nil {
				earlier(call, op, start, err)
			}
			observe(call.Context, Event{
				Op: op, Collection: call.Name, Start: start, Duration: time.Since(start), Err: err,
				RoundTrips: call.RoundTrips, Retries: call.Retries, CacheHits: call.CacheHits, CacheMisses: call.CacheMisses,
			})
		}
		return nil
	}}
}

// run does one operation. It gives a result only if that is valid.
func run[R any](ctx context.Context, s *store.Store, op string, fn func(*store.Call) (R, error)) (R, error) {
	var none R
	if s == nil {
		return none, public(op, errNoRepository)
	}
	var start time.Time
	if s.Observe != nil {
		start = time.Now()
	}
	call := s.Begin(ctx)
	result, err := fn(call)
	if !store.Applied(err) {
		result = none
	}
	if err = public(op, err); s.Observe != nil {
		s.Observe(call, op, start, err)
	}
	return result, err
}

var errNoRepository = invalid("the repository was not made by NewRepository")

type nothing struct{}

func errOnly[R any](_ R, err error) error { return err }

// sequence turns a loop that can fail into an iterator that ends with the error.
func sequence[T any](loop func(yield func(T, error) bool) error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		if err := loop(yield); err != nil {
			var none T
			yield(none, err)
		}
	}
}

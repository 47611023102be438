package automap

import (
	"context"
	"time"

	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/store"
)

// Event describes one finished operation. It holds no stored value, though Err may name an id: see WithSecretIDs.
type Event struct {
	// Op is as in Error. A step that has failed without failing its call has an event of its own, before that of the
	// call: "Fetch.Slide", "FetchOrCreate.FailOpen", or "Fetch.Discard" for the removal of an object that lost a key.
	// "Watch" and "Stream.Follow" have an event for each read that they make, failed ones too, and none for a poll.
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
	// Err is what the operation returned, or the error of the step.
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
		c.Observe = func(s *session.Session, collection, op string, start time.Time, err error) {
			if earlier != nil {
				earlier(s, collection, op, start, err)
			}
			observe(s.Context, Event{
				Op: op, Collection: collection, Start: start, Duration: time.Since(start), Err: err,
				RoundTrips: s.RoundTrips, Retries: s.Retries, CacheHits: s.CacheHits, CacheMisses: s.CacheMisses,
			})
		}
		return nil
	}}
}

// run does one operation. It gives a result only if that is valid. others are the stores of a Commit's changes.
func run[R any](ctx context.Context, st *store.Store, op string, fn func(*session.Session) (R, error), others ...*store.Store) (R, error) {
	var none R
	if st == nil {
		return none, public(op, errNoRepository)
	}
	var start time.Time
	if st.Observe != nil {
		start = time.Now()
	}
	s := st.Objects.Driver.Begin(ctx)
	result, err := fn(s)
	if !fault.Applied(err) {
		result = none
	}
	return result, report(s, st, op, start, err, others)
}

// report tells the observer of a finished operation, and returns its error as a user gets it.
func report(s *session.Session, st *store.Store, op string, start time.Time, err error, others []*store.Store) error {
	err = publicIn(st, op, err, others...)
	if st.Observe != nil {
		for _, failure := range s.Tolerated {
			// The call's own event has the counts.
			st.Observe(s.Begin(s.Context), st.Name, op+"."+failure.Step, start, publicIn(st, op, failure.Err, others...))
		}
		st.Observe(s, st.Name, op, start, err)
	}
	return err
}

var errNoRepository = invalid("the repository was not made by NewRepository")

type nothing struct{}

func errOnly[R any](_ R, err error) error { return err }

package automap

import (
	"context"
	"iter"
	"reflect"
	"time"

	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/store"
)

// WithNotifications makes each write that a Watch or a Follow waits for publish a hint, in the same atomic step, and has
// the repository's watchers share one subscription. They then see a change at once, and poll only as a safety net.
// Writers and watchers both need the option. A hint that is lost, or that the ACL denies, fails nothing.
//
// The channel is named as the object's root key, so whoever may list the server's channels sees the ids that are watched.
func WithNotifications() RepoOption {
	return RepoOption{func(c *store.Config) error { c.Notifications = true; return nil }}
}

// WithPollInterval sets the pause between the polls of Watch and Follow. The default is 100 ms. While the subscription of
// WithNotifications works, the pause is 20 times as long.
func WithPollInterval(d time.Duration) RepoOption {
	return RepoOption{func(c *store.Config) error {
		c.PollInterval = d
		if d <= 0 {
			return invalid("WithPollInterval needs a positive duration")
		}
		return nil
	}}
}

// Watch yields an object as it is now, and again after each change of its rev. It may skip states, but always comes to the
// last, and goes back only if a failover has lost writes. Live writes keep the rev, and so yield nothing. An object that
// is missing, deleted or expired is nil with no error, once, and a damaged one yields its error once. The watch goes on
// after both. Each object is the caller's own copy. Watching is no use of it for WithSlidingTTL.
//
// The watchers and followers of a repository are polled together, and hold no connection of their own. One whose loop is
// slow holds up no other. A lost connection or a failover only delays them, and the observer is told of each failed read.
// The watch ends by yielding the context's error, or one that trying again cannot mend, such as a missing permission.
func (r *Repository[T]) Watch(ctx context.Context, id string, options ...Option) iter.Seq2[*T, error] {
	return eachPointer[*T](watchObject(ctx, r.unwrap(), id, options))
}

//go:noinline
func watchObject(ctx context.Context, st *store.Store, id string, options []Option) iter.Seq2[reflect.Value, error] {
	const op = "Watch"
	return func(yield func(reflect.Value, error) bool) {
		o, err := parse(options, loading)
		if st == nil {
			err = errNoRepository
		} else if err == nil {
			err = st.Watch(ctx, runner(ctx, st, op), st.Respell(id), o, func(v reflect.Value, err error) bool { return yield(v, publicIn(st, op, err)) })
		}
		if err != nil {
			yield(reflect.Value{}, publicIn(st, op, err))
		}
	}
}

// runner makes an operation of each read of a Watch or a Follow.
func runner(ctx context.Context, st *store.Store, op string) store.Runner {
	return func(read func(*session.Session) error) {
		_, _ = run(ctx, st, op, func(s *session.Session) (nothing, error) { return nothing{}, read(s) })
	}
}

package store

import (
	"cmp"
	"context"
	"reflect"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/live"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/read"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/watch"
)

// Runner runs one read of a Watch or a Follow as an operation of its own, of which the observer is told.
type Runner func(read func(*session.Session) error)

// sighting is what a watcher has seen of its object. A new one is worth yielding.
type sighting struct {
	exists bool
	rev    string
	// damage is the text of the error, if the object could not be read.
	damage string
}

// Watch gives yield an object, and then each new state that it finds of it, until yield returns false. The value is not
// valid for an object that is missing or damaged.
func (st *Store) Watch(ctx context.Context, run Runner, id string, o Options, yield func(reflect.Value, error) bool) error {
	key, err := st.Objects.Key(id)
	if err != nil {
		return err
	}
	sel, err := st.Objects.Model.Select(o.With)
	if err != nil {
		return err
	}
	var last *sighting
	return st.hub.Repeat(ctx, watch.Topic{Channel: key}, func(driver *session.Driver) (*watch.Probe, error) {
		var value reflect.Value
		var err error
		run(func(s *session.Session) error {
			value, err = st.fetchAlone(s.Polling(driver), id, sel)
			return err
		})
		var now sighting
		switch {
		case fault.IsDamage(err):
			now.damage = err.Error()
		case err != nil:
			return nil, err
		case value.IsValid():
			now.exists, now.rev = true, st.Objects.Baseline(value).Snapshot.Rev
		}
		if (last == nil || now != *last) && !yield(value, err) {
			return nil, watch.ErrDone
		}
		last = &now
		return st.probe(key, now), nil
	})
}

// fetchAlone returns an object, or a value that is not valid if there is none. Unlike Fetch it shares no miss of the cache
// with other calls, which would then wait for the watchers' batch.
func (st *Store) fetchAlone(s *session.Session, id string, sel model.Selection) (reflect.Value, error) {
	loads, err := st.loader.FetchEach(s, []string{id}, read.Request{Selection: sel})
	switch {
	case err != nil:
		return reflect.Value{}, err
	case loads[0].Failed():
		return reflect.Value{}, loads[0].Err
	}
	return loads[0].Value, nil
}

// probe returns the poll that tells when an object is no longer as it was seen. For a damaged one, it always says so.
func (st *Store) probe(key string, seen sighting) *watch.Probe {
	var rev, root session.Reply
	return &watch.Probe{
		Queries: []session.Query{rev.To(layout.Op(backend.HMGet, layout.MetaKey(key), layout.Rev)), root.To(layout.Op(backend.Type, key))},
		Unchanged: func() bool {
			if seen.exists {
				return root.KeyType() == backend.TypeString && rev.Text() == seen.rev
			}
			return seen.damage == "" && (!root.Exists() || st.Eviction && !rev.Present())
		},
	}
}

// Follow gives yield the entries of the stream at a handle that follow a cursor, a page at a time, until yield returns
// false. A page with an error is one damaged entry.
func (st *Store) Follow(ctx context.Context, run Runner, h *field.Handle, after string, yield func(live.Page, error) bool) error {
	follower, err := live.NewFollower(after)
	if err != nil {
		return err
	}
	root := h.Binding.RootKey
	subject, _ := layout.ManifestName(root, h.StorageKey())
	return st.hub.Repeat(ctx, watch.Topic{Channel: root, Subject: subject}, func(driver *session.Driver) (*watch.Probe, error) {
		var progress live.Progress
		var err error
		run(func(s *session.Session) error {
			progress, err = follower.Next(live.At(s.Polling(driver), h))
			return h.Locate(cmp.Or(err, progress.Damage))
		})
		if err == nil && !yield(progress.Page, progress.Damage) {
			err = watch.ErrDone
		}
		return progress.Probe, err
	})
}

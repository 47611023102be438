package main

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
)

// liveLimit is the most that Append and Incr may take, over the time of the bare command.
const liveLimit = 1.6

// feed has the fields that are written at once, with no Save.
type feed[E any] struct {
	automap.Root
	ID      string                `json:"id"`
	Entries automap.AppendList[E] `json:"entries"`
	Views   automap.Counter       `json:"views"`
}

func liveSections() []section {
	return []section{
		{"append/realistic", func(ctx context.Context, r *rig) error { return appendEntry(ctx, r, *realisticFlats.numbered(0)) }},
		{"append/mail", func(ctx context.Context, r *rig) error { return appendEntry(ctx, r, letter) }},
		{"incr", incr},
	}
}

func storedFeed[E any](ctx context.Context, r *rig, b backend.Backend) (*feed[E], error) {
	repo, err := automap.NewRepository[feed[E]](b, automap.WithName("feed"))
	if err != nil {
		return nil, err
	}
	f := &feed[E]{ID: "ours"}
	return f, errors.Join(r.flush(ctx), repo.Save(ctx, f))
}

// liveFloor returns a function that sends again, with no encoding, what automap sends for a write to a feed.
func liveFloor[E any](ctx context.Context, r *rig, write func(*feed[E]) error) (func(int) error, error) {
	rec, err := r.newRecorder()
	if err != nil {
		return nil, err
	}
	defer rec.close()
	f, err := storedFeed[E](ctx, r, rec.backend)
	if err != nil {
		return nil, err
	}
	rec.take()
	if err := write(f); err != nil {
		return nil, err
	}
	replay := r.client.replayer(rec.take())
	return func(int) error { _, err := replay(ctx); return err }, nil
}

// appendEntry compares Append with an RPUSH of bytes that are ready, and with one that has to encode them too.
func appendEntry[E any](ctx context.Context, r *rig, entry E) error {
	const bare, key = "bare RPUSH", "feed:ours:entries"
	write := func(f *feed[E]) error { _, err := f.Entries.Append(ctx, entry); return err }
	replay, err := liveFloor(ctx, r, write)
	if err != nil {
		return err
	}
	f, err := storedFeed[E](ctx, r, r.client.backend())
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	pusher := func(name string, do func(int) error) contender {
		return contender{
			name: name, reference: name != ours, do: do,
			prepare: func(int) error { return r.admin.Del(ctx, key).Err() },
			check:   func() error { return checkList(ctx, r.server, key, checkedOps, entry) },
		}
	}
	return r.compare(ctx, []contender{
		pusher(ours, func(int) error { return write(f) }),
		pusher(floor, replay),
		pusher("json.Marshal and RPUSH", func(int) error {
			text, err := json.Marshal(entry)
			if err != nil {
				return err
			}
			return r.client.rpush(ctx, key, text)
		}),
		pusher(bare, func(int) error { return r.client.rpush(ctx, key, encoded) }),
	}, goal{ours, bare, liveLimit})
}

func incr(ctx context.Context, r *rig) error {
	const bare = "bare INCRBY"
	write := func(f *feed[mail]) error { _, err := f.Views.Incr(ctx, 1); return err }
	replay, err := liveFloor(ctx, r, write)
	if err != nil {
		return err
	}
	f, err := storedFeed[mail](ctx, r, r.client.backend())
	if err != nil {
		return err
	}
	key := f.Views.Key()
	counter := func(name string, do func(int) error) contender {
		return contender{
			name: name, reference: name != ours, do: do,
			prepare: func(int) error { return r.admin.Del(ctx, key).Err() },
			check: func() error {
				n, err := r.admin.Get(ctx, key).Int()
				return errors.Join(err, same("the counter", checkedOps, n))
			},
		}
	}
	return r.compare(ctx, []contender{
		counter(ours, func(int) error { return write(f) }),
		counter(floor, replay),
		counter(bare, func(int) error { return r.client.incrBy(ctx, key, 1) }),
	}, goal{ours, bare, liveLimit})
}

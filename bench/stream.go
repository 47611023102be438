package main

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
)

// streamLimit is the most that Stream.Append may take, over the time of a bare XADD with MAXLEN.
const streamLimit = 1.8

// history has streams of several lengths. Each is filled to its max=, so that every append drops an entry.
type history[E any] struct {
	automap.Root
	ID        string            `json:"id"`
	Short     automap.Stream[E] `json:"short" automap:"max=100"`
	Usual     automap.Stream[E] `json:"usual" automap:"max=1000"`
	Long      automap.Stream[E] `json:"long" automap:"max=1000000"`
	Unlimited automap.Stream[E] `json:"unlimited"`
}

const shortLength, usualLength = 100, 1000

func streamSections() []section {
	return []section{{"stream/append", streamAppend}, {"stream/scale", streamScale}}
}

func storedHistory[E any](ctx context.Context, r *rig, b backend.Backend) (*history[E], error) {
	repo, err := automap.NewRepository[history[E]](b, automap.WithName("history"))
	if err != nil {
		return nil, err
	}
	h := &history[E]{ID: "ours"}
	return h, errors.Join(r.flush(ctx), repo.Save(ctx, h))
}

// fillStream appends an entry n times.
func fillStream[E any](ctx context.Context, s *automap.Stream[E], entry E, n int) error {
	for batch := range slices.Chunk(slices.Repeat([]E{entry}, n), fillBatch) {
		if _, err := s.Append(ctx, batch...); err != nil {
			return err
		}
	}
	return nil
}

// appender returns a contender whose operation adds an entry to a stream, which then has at most limit.
func appender[E any](ctx context.Context, name string, s *automap.Stream[E], entry E, limit int, do func() error) contender {
	var before []automap.Entry[E]
	return contender{
		name: name,
		prepare: func(int) (err error) {
			before, err = s.Before(ctx, "", 1)
			return err
		},
		do: func(int) error { return do() },
		check: func() error {
			added, readErr := s.After(ctx, before[0].ID, limit)
			length, lenErr := s.Len(ctx)
			if err := errors.Join(readErr, lenErr, same("the new entries", checkedOps, len(added))); err != nil {
				return err
			}
			return errors.Join(same("the last entry", entry, added[checkedOps-1].Value), same("the length is within its limit", true, length <= limit))
		},
	}
}

// streamAppend compares Append on a full stream with an XADD of bytes that are ready, and with one that has to encode them too.
func streamAppend(ctx context.Context, r *rig) error {
	const bare = "bare XADD with MAXLEN"
	entry := *realisticFlats.numbered(0)
	encoded, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	rec, err := r.newRecorder()
	if err != nil {
		return err
	}
	defer rec.close()
	recorded, err := storedHistory[realisticFlat](ctx, r, rec.backend)
	if err != nil {
		return err
	}
	rec.take()
	if _, err := recorded.Usual.Append(ctx, entry); err != nil {
		return err
	}
	replay := r.client.replayer(rec.take())

	h, err := storedHistory[realisticFlat](ctx, r, r.client.backend())
	if err != nil {
		return err
	}
	if err := errors.Join(fillStream(ctx, &h.Usual, entry, usualLength), fillStream(ctx, &h.Unlimited, entry, usualLength)); err != nil {
		return err
	}
	key := h.Usual.Key()
	toFull := func(name string, do func() error) contender {
		c := appender(ctx, name, &h.Usual, entry, usualLength, do)
		c.reference = name != ours
		return c
	}
	unlimited := appender(ctx, "automap, no max=", &h.Unlimited, entry, 2*usualLength, func() error { _, err := h.Unlimited.Append(ctx, entry); return err })
	noteEnd := unlimited.prepare
	unlimited.prepare = func(n int) error {
		return errors.Join(r.admin.XTrimMaxLen(ctx, h.Unlimited.Key(), usualLength).Err(), noteEnd(n))
	}
	return r.compare(ctx, []contender{
		toFull(ours, func() error { _, err := h.Usual.Append(ctx, entry); return err }),
		unlimited,
		toFull(floor, func() error { _, err := replay(ctx); return err }),
		toFull("json.Marshal and XADD", func() error {
			text, err := json.Marshal(entry)
			if err != nil {
				return err
			}
			return r.client.xadd(ctx, key, usualLength, text)
		}),
		toFull(bare, func() error { return r.client.xadd(ctx, key, usualLength, encoded) }),
	}, goal{ours, bare, streamLimit}, goal{unlimited.name, bare, streamLimit})
}

// streamScale compares an append to a long stream with one to a short stream.
func streamScale(ctx context.Context, r *rig) error {
	entry := *smallFlats.numbered(0)
	h, err := storedHistory[smallFlat](ctx, r, r.client.backend())
	if err != nil {
		return err
	}
	many := r.effort.manyStored
	if err := errors.Join(fillStream(ctx, &h.Short, entry, shortLength), fillStream(ctx, &h.Long, entry, many)); err != nil {
		return err
	}
	to := func(s *automap.Stream[smallFlat], limit int) contender {
		return appender(ctx, "", s, entry, limit, func() error { _, err := s.Append(ctx, entry); return err })
	}
	return r.compareSizes(ctx, shortLength, many, to(&h.Short, shortLength), to(&h.Long, full.manyStored), 1.3)
}

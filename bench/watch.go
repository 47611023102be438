package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/automap/automap"
)

// watchLimit is the most that it may take from the start of a write until a watcher has the object, over the time of a Fetch.
const watchLimit = 3

// scoreboard is an object that is watched.
type scoreboard struct {
	automap.Root
	ID    string                       `json:"id"`
	Round int                          `json:"round"`
	Flats automap.List[*realisticFlat] `json:"flats"`
	Moves automap.Stream[int]          `json:"moves"`
}

func watchSections() []section {
	return []section{
		{"watch/small", func(ctx context.Context, r *rig) error { return watchDelay(ctx, r, 0) }},
		{"watch/realistic/100", func(ctx context.Context, r *rig) error { return watchDelay(ctx, r, targetFlats) }},
		{"watch/crowd", watchCrowd},
	}
}

// arena has a writer and a reader of scoreboards, each with a client of its own, as two processes would.
type arena struct {
	writer, reader *automap.Repository[scoreboard]
	ctx            context.Context
	stop           context.CancelFunc
	loops          sync.WaitGroup
	flats          int
}

func newArena(ctx context.Context, r *rig, flats int) (*arena, error) {
	other, err := r.anotherClient()
	if err != nil {
		return nil, err
	}
	a := &arena{flats: flats}
	// No poll comes in the time of a run, so each delivery is one by notification.
	options := []automap.RepoOption{automap.WithNotifications(), automap.WithPollInterval(time.Hour)}
	if a.writer, err = automap.NewRepository[scoreboard](r.client.backend(), options...); err != nil {
		return nil, err
	}
	if a.reader, err = automap.NewRepository[scoreboard](other.backend(), options...); err != nil {
		return nil, err
	}
	if err := r.flush(ctx); err != nil {
		return nil, err
	}
	a.ctx, a.stop = context.WithTimeout(ctx, 10*patience)
	return a, nil
}

func (a *arena) close() {
	a.stop()
	a.loops.Wait()
}

func (a *arena) create(id string) (*scoreboard, error) {
	b := &scoreboard{ID: id}
	for i := range a.flats {
		b.Flats = append(b.Flats, realisticFlats.numbered(i))
	}
	return b, a.writer.Save(a.ctx, b)
}

// saver returns a function that stores a board's next round.
func (a *arena) saver(b *scoreboard) func() error {
	return func() error { b.Round++; return a.writer.Save(a.ctx, b) }
}

// arrival is what a loop has yielded.
type arrival struct {
	round int
	err   error
}

// delivery returns a contender that writes, and waits until that many loops have yielded the round which write has stored.
func delivery[T any](a *arena, name string, b *scoreboard, write func() error, loops int, sequence iter.Seq2[T, error], round func(T) int) contender {
	arrivals := make(chan arrival, 2*loops)
	for range loops {
		a.loops.Go(func() {
			for value, err := range sequence {
				if err != nil {
					arrivals <- arrival{err: err}
				} else if n := round(value); n > 0 {
					arrivals <- arrival{round: n}
				}
			}
		})
	}
	delivered := 0
	return contender{
		name: name,
		do: func(int) error {
			if err := write(); err != nil {
				return err
			}
			for range loops {
				if got := <-arrivals; got.err != nil || got.round != b.Round {
					return errors.Join(got.err, same("the round", b.Round, got.round))
				}
				delivered++
			}
			return nil
		},
		check: func() error { return same("the deliveries", checkedOps*loops, delivered) },
	}
}

func (a *arena) watchers(name string, b *scoreboard, loops int) contender {
	return delivery(a, name, b, a.saver(b), loops, a.reader.Watch(a.ctx, b.ID), func(seen *scoreboard) int { return seen.Round })
}

func (a *arena) fetcher(b *scoreboard) contender {
	var fetched *scoreboard
	return contender{
		name: "Fetch", reference: true,
		do:    func(int) (err error) { fetched, err = a.reader.Fetch(a.ctx, b.ID); return err },
		check: func() error { return same("the flats", b.Flats, fetched.Flats) },
	}
}

// watchDelay measures the time from the start of a write until one watcher, or one follower, has it.
func watchDelay(ctx context.Context, r *rig, flats int) error {
	a, err := newArena(ctx, r, flats)
	if err != nil {
		return err
	}
	defer a.close()
	unwatched, unwatchedErr := a.create("unwatched")
	watched, watchedErr := a.create("watched")
	followed, followedErr := a.create("followed")
	moves, err := automap.Open[automap.Stream[int]](a.reader, automap.Path{"followed", "moves"})
	if err := errors.Join(unwatchedErr, watchedErr, followedErr, err); err != nil {
		return err
	}
	fetch, watch, save := a.fetcher(unwatched), a.watchers("Save, until Watch yields it", watched, 1), a.saver(unwatched)
	move := func() error { followed.Round++; _, err := followed.Moves.Append(ctx, followed.Round); return err }
	follow := delivery(a, "Append, until Follow yields it", followed, move, 1, moves.Follow(a.ctx, ""), func(e automap.Entry[int]) int { return e.Value })
	alone := contender{name: "Save", do: func(int) error { return save() }, check: func() error {
		stored, err := a.reader.Fetch(ctx, unwatched.ID)
		if err != nil {
			return err
		}
		return same("the round", checkedOps, stored.Round)
	}}
	return r.compare(ctx, []contender{watch, follow, alone, fetch}, goal{watch.name, fetch.name, watchLimit}, goal{follow.name, fetch.name, watchLimit})
}

// watchCrowd measures the time from the start of a write until each of many watchers has its own copy.
func watchCrowd(ctx context.Context, r *rig) error {
	a, err := newArena(ctx, r, 0)
	if err != nil {
		return err
	}
	defer a.close()
	b, err := a.create("watched")
	if err != nil {
		return err
	}
	n := r.effort.manyFlats
	return r.compare(ctx, []contender{a.watchers(fmt.Sprintf("Save, until %d watchers have it", n), b, n), a.fetcher(b)})
}

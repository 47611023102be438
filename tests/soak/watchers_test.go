package soak_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/automap/automap"
)

const (
	watchedState = "Watch: a new state"
	watchedGap   = "Watch: no object"
)

// watcher watches the channel for a whole round.
type watcher struct {
	*client
	chat *chat
	repo *automap.Repository[channel]
	// by is byPolling or byHints.
	by string
	// last is the stamp that it has got last, and nil before the first.
	last atomic.Pointer[string]
}

// stampOf returns "" for a channel that is missing.
func stampOf(value *channel) string {
	if value == nil {
		return ""
	}
	return value.Stamp
}

func (w *watcher) run(ctx context.Context) {
	// Each state is read after the one before was yielded, so no order of the events lets a watcher go back.
	r := result{client: w.name, call: "Watch", end: now(), outcome: ok}
	for value, err := range w.repo.Watch(ctx, channelID) {
		if err != nil {
			if ctx.Err() == nil || !errors.Is(err, ctx.Err()) {
				w.report(wrongError, "%s: Watch: %v", w.name, err)
			}
			return
		}
		r.start, r.end = r.end, now()
		w.record(r, stampOf(value))
	}
	w.report(wrongError, "%s: Watch ends without an error", w.name)
}

func (w *watcher) record(r result, got string) {
	e := event{result: r, needs: absent, detail: "saw no object"}
	if got != "" {
		e.needs, e.detail, e.saw = present, "saw "+got, view{stamp: got}
		e.holds = func(s *state) bool { return s.content[stamp] == got }
	}
	w.chat.sightings.add(e)
	switch before := w.last.Swap(&got); {
	case before == nil:
	case *before == got:
		w.report(repeatedState, "%s\n%s", &e, w.chat.recount())
	case got == "":
		w.tally.count(watchedGap, ok)
	default:
		w.tally.count(watchedState+w.by, ok)
	}
}

// checkCaughtUp says what is wrong if the watcher has not come to the state that the channel has now.
func (w *watcher) checkCaughtUp(ctx context.Context, direct channelAccess) error {
	value, err := direct.repo.Fetch(ctx, channelID)
	if err != nil && !errors.Is(err, automap.ErrNotFound) {
		return err
	}
	switch last := w.last.Load(); {
	case last == nil:
		return fmt.Errorf("%s has got nothing", w.name)
	case *last != stampOf(value):
		return fmt.Errorf("%s has come to %q, and the channel is at %q", w.name, *last, stampOf(value))
	}
	return nil
}

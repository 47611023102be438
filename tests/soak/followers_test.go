package soak_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/streamid"
)

const (
	followedEntry  = "Follow: an entry"
	followTrimmed  = "Follow: ErrTrimmed"
	followNotFound = "Follow: ErrNotFound"
	followResumed  = "Follow: from an id"
)

// follower follows one stream for a whole round, and starts again whenever its loop ends.
type follower struct {
	*client
	chat   *chat
	place  place
	stream *automap.Stream[string]
	// by is byPolling or byHints.
	by string
	// nudges lets it start again. Were it to do so by the clock, a slow machine would make the history long.
	nudges chan struct{}

	mu sync.Mutex
	// last is the entry that the present loop has got last, or has started from. ended says that there is no loop.
	last  automap.Entry[string]
	ended bool
}

func (f *follower) setPosition(last automap.Entry[string], ended bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.last, f.ended = last, ended
}

func (f *follower) nudge() {
	select {
	case f.nudges <- struct{}{}:
	default:
	}
}

func (f *follower) run(ctx context.Context) {
	var from automap.Entry[string]
	for ctx.Err() == nil {
		if from = f.follow(ctx, from); from.ID != "" {
			f.tally.count(followResumed, ok)
			continue
		}
		f.setPosition(from, true)
		select {
		case <-f.nudges:
		case <-ctx.Done():
		}
	}
}

// follow runs one loop. If it leaves that of its own accord, it returns the entry from which to go on.
func (f *follower) follow(ctx context.Context, last automap.Entry[string]) (resume automap.Entry[string]) {
	f.setPosition(last, false)
	// An entry may have been read, as part of a page, at any time since the loop began.
	r := result{client: f.name, call: "Follow", start: now(), outcome: ok}
	idleSince := r.start
	for e, err := range f.stream.Follow(ctx, last.ID) {
		r.end = now()
		if err != nil {
			r.start, r.outcome = idleSince, outcomeOf(err)
			f.recordEnd(ctx, r, last.Value, err)
			return resume
		}
		f.recordEntry(r, last.Value, e)
		last, idleSince = e, r.end
		f.setPosition(last, false)
		// A new loop cannot tell that the owner has been replaced, so it is only for a round in which the owners stay.
		if f.chat.play == steadyStreamRound && f.chance(0.1) {
			return last
		}
		if f.chance(0.1) {
			time.Sleep(f.between(0, 2*pollInterval))
		}
	}
	f.report(wrongError, "%s: Follow of %s ends without an error", f.name, f.place)
	return resume
}

// recordEntry records that an entry was the very next after the one before, in the stream of one owner.
func (f *follower) recordEntry(r result, previous string, e automap.Entry[string]) {
	f.tally.count(followedEntry+f.by, ok)
	f.chat.learn(f.place, e)
	f.chat.followed.add(event{
		result: r, needs: present, detail: fmt.Sprintf("%s has %s after %q", f.place, e.Value, previous), saw: view{f.place: e.Value},
		holds: func(s *state) bool {
			_, rest, found := splitAfter(s.content[f.place], previous)
			return s.canUse(f.place) && found && givesPage(rest, previous, 1, []string{e.Value})
		},
	})
}

// recordEnd records that the error which has ended a loop was true.
func (f *follower) recordEnd(ctx context.Context, r result, last string, err error) {
	e := event{result: r, detail: fmt.Sprintf("%s ends after %q", f.place, last)}
	switch {
	case r.outcome == trimmed:
		f.tally.count(followTrimmed, ok)
		e.needs, e.holds = present, func(s *state) bool {
			_, rest, found := splitAfter(s.content[f.place], last)
			return found && hasDropped(rest)
		}
	case r.outcome == notFound:
		f.tally.count(followNotFound, ok)
		e.holds = func(s *state) bool {
			_, _, found := splitAfter(s.content[f.place], last)
			// A loop that has got no entry may have begun under any owner before this one.
			mayBeNewer := last == "" && f.chat.savedBy[s.lifeOf(f.place)] >= r.start
			return s.mayMiss(f.place) || !found || mayBeNewer
		}
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		return
	default:
		f.report(wrongError, "%s: Follow of %s: %v", f.name, f.place, err)
		return
	}
	f.chat.followed.add(e)
}

// checkCaughtUp says what is wrong if the follower has not come to the end of its stream, as that is now.
func (f *follower) checkCaughtUp(ctx context.Context, direct channelAccess) error {
	page, err := direct.streams[f.place].Before(ctx, "", 1)
	isGone := errors.Is(err, automap.ErrNotFound)
	if err != nil && !isGone {
		return err
	}
	var newest automap.Entry[string]
	if len(page) > 0 {
		newest = page[0]
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	// The entry that it got last may have been removed since.
	isPast := f.chat.play == steadyStreamRound && streamid.Of(f.last.ID).Compare(streamid.Of(newest.ID)) > 0
	switch {
	case isGone && f.ended, !isGone && (f.last == newest || isPast):
		return nil
	case isGone:
		return fmt.Errorf("%s still follows %s, which has no owner", f.name, f.place)
	case f.ended:
		f.nudge()
	}
	return fmt.Errorf("%s has come to %v in %s, whose newest entry is %v", f.name, f.last, f.place, newest)
}

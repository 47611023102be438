package soak_test

import (
	"context"
	"fmt"
	"runtime/pprof"
	"strings"
	"sync"
	"time"

	"github.com/automap/automap/backend"
)

// This file starts and stops the followers and the watchers of a round.

const (
	// byPolling and byHints follow the name of what a follower or a watcher has got.
	byPolling, byHints = ", by polling", ", WithNotifications"
	heardHint          = "a hint of an append heard"
)

func audienceCalls() []string {
	return []string{
		followedEntry + byPolling, followedEntry + byHints, followTrimmed, followNotFound, followResumed,
		watchedState + byPolling, watchedState + byHints, watchedGap, heardHint,
	}
}

// audience is the followers and the watchers of a channel.
type audience struct {
	followers []*follower
	watchers  []*watcher
	stop      context.CancelFunc
	running   sync.WaitGroup
}

func (a *audience) nudge() {
	for _, f := range a.followers {
		f.nudge()
	}
}

// gather starts a watcher, and a follower of each stream, in a repository that polls and in one with notifications.
func (h *chat) gather() error {
	a := &h.audience
	firstDriver := h.random.IntN(len(h.drivers))
	for i, by := range []string{byPolling, byHints} {
		d := h.drivers[(firstDriver+i)%len(h.drivers)]
		access, err := h.open(&hinting{d.backend, h.network}, h.random.IntN(2) == 0, by == byHints)
		if err != nil {
			return err
		}
		// These write no tokens, so they can share a letter.
		newClient := func() *client { return h.newClient(int('Y'-'A')+i, d.name+by, conditions{}) }
		a.watchers = append(a.watchers, &watcher{client: newClient(), chat: h, repo: access.repo, by: by})
		for _, p := range streamPlaces {
			f := &follower{client: newClient(), chat: h, place: p, stream: access.streams[p], by: by, nudges: make(chan struct{}, 1)}
			a.followers = append(a.followers, f)
		}
	}
	var ctx context.Context
	ctx, a.stop = context.WithCancel(context.Background())
	start := func(c *client, run func(context.Context)) {
		a.running.Go(func() {
			defer c.reportPanic()
			// A goroutine hands its labels on to those that it starts.
			pprof.Do(ctx, pprof.Labels("audience", h.label()), run)
		})
	}
	for _, f := range a.followers {
		start(f.client, f.run)
	}
	for _, w := range a.watchers {
		start(w.client, w.run)
	}
	return nil
}

// label tells the goroutines of this round from those of the rounds beside it.
func (h *chat) label() string { return fmt.Sprintf("%p/%s", h.lane, h.prefix) }

// awaitAudience waits until each follower and each watcher has come to the end. It looks at the store again each time,
// since the channel may still expire, and a write of unknown outcome arrive.
func (h *chat) awaitAudience(direct channelAccess) {
	var followers, watchers []func(context.Context) error
	for _, f := range h.audience.followers {
		followers = append(followers, func(ctx context.Context) error { return f.checkCaughtUp(ctx, direct) })
	}
	for _, w := range h.audience.watchers {
		watchers = append(watchers, func(ctx context.Context) error { return w.checkCaughtUp(ctx, direct) })
	}
	h.await(stuckFollower, followers...)
	h.await(stuckWatcher, watchers...)
}

// dismiss ends the loops, and waits for the library's goroutines to end too.
func (h *chat) dismiss() {
	h.audience.stop()
	h.audience.running.Wait()
	h.await(leftGoroutine, func(context.Context) error {
		var profile strings.Builder
		if err := pprof.Lookup("goroutine").WriteTo(&profile, 1); err != nil {
			return err
		}
		for stack := range strings.SplitSeq(profile.String(), "\n\n") {
			// A client's connections have the label too, and outlive the round. TestMain checks that those end.
			if strings.Contains(stack, `"`+h.label()+`"`) && strings.Contains(stack, "automap/internal/watch.") {
				return fmt.Errorf("this is still running:\n%s", stack)
			}
		}
		return nil
	})
}

// await waits for each check to pass once, and reports the first that has not within the round's patience.
func (h *chat) await(c class, checks ...func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*hangLimit)
	defer cancel()
	limit := time.Now().Add(h.patience)
	for _, check := range checks {
		for pause := pollInterval; ; pause = min(2*pause, maxDelay) {
			err := check(ctx)
			if err == nil {
				break
			}
			if time.Now().After(limit) {
				h.report(c, "%v\n%s", err, h.recount())
				return
			}
			time.Sleep(pause)
		}
	}
}

// hinting is a backend whose subscription meets the network's faults.
type hinting struct {
	backend.Backend
	network *network
}

func (b *hinting) Info() backend.Info {
	info := b.Backend.Info()
	info.Subscriber = b
	return info
}

// Listen loses a hint where a request would be lost, and ends the subscription where a connection would break.
func (b *hinting) Listen(ctx context.Context, changes <-chan backend.ChannelChange, hear func(channel, message string)) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	return b.Backend.Info().Subscriber.Listen(ctx, changes, func(channel, message string) {
		switch f, _ := b.network.draw(nil); {
		case f.lost:
		case f.hangsUp:
			hangUp()
		default:
			if message != "" {
				b.network.tally.count(heardHint, ok)
			}
			hear(channel, message)
		}
	})
}

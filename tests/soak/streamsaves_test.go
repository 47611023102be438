package soak_test

import (
	"context"
	"fmt"

	"github.com/automap/automap"
)

// This file has the writes of a channel as a whole, which make and remove the owners of its streams.

const (
	channelFetch  = "channel: Fetch"
	channelSave   = "channel: Save with Stream.Add"
	channelCommit = "channel: Commit of a Saving and an Appending"
	channelDelete = "channel: Commit of a Deleting"
	threadRemoved = "channel: a thread removed"
)

// fetch returns nil if there is no channel, or the call fails.
func (p poster) fetch() (value *channel) {
	p.askAs(channelFetch, func(ctx context.Context) (err error) {
		value, err = p.repo.Fetch(ctx, channelID)
		return err
	})
	return value
}

// channelWrite is a Save that is being prepared.
type channelWrite struct {
	poster
	value *channel
	// base is the stamp that the channel had, which is "" for a create.
	token, base               string
	addsThread, removesThread bool
	// live goes by Appending, and added by Add.
	live, added []batch
	lifetime    lifetime
}

func (p poster) newSave(value *channel) *channelWrite {
	w := &channelWrite{poster: p, value: value, token: p.newToken(), base: value.Stamp}
	value.Stamp = w.token
	return w
}

func (w *channelWrite) removeThread() {
	w.removesThread, w.value.Threads = len(w.value.Threads) > 0, nil
}

// save adds to some streams, and first makes the channel and its thread where they are missing.
func (p poster) save() {
	value := p.fetch()
	if value == nil {
		value = &channel{ID: channelID}
	}
	w := p.newSave(value)
	if len(value.Threads) == 0 {
		w.addsThread, value.Threads = true, automap.List[*thread]{{ID: threadID}}
	}
	for _, at := range streamPlaces {
		if p.chance(0.4) {
			b := p.newBatch(at, w.token)
			value.streams()[at].Add(b.values...)
			w.added = append(w.added, b)
		}
	}
	if w.base != "" && p.chance(0.5) {
		w.live = []batch{p.newBatch(pick(p.client, []place{feed, recent}), w.token+"+")}
	}
	w.lifetime = pick(p.client, []lifetime{{}, {}, ttl(longLife), persist()})
	if p.chat.play == mortalStreamRound && p.chance(0.3) {
		w.lifetime = pick(p.client, lifetimes)(p.client)
	}
	w.store()
}

func (w *channelWrite) store() {
	h := w.chat
	w.call = channelSave
	call := func(ctx context.Context) error { return w.repo.Save(ctx, w.value, w.lifetime.options...) }
	for _, b := range w.live {
		changes := []automap.Change{w.repo.Saving(w.value, w.lifetime.options...), w.streams[b.place].Appending(b.values...)}
		w.call, call = channelCommit, func(ctx context.Context) error { return automap.Commit(ctx, changes...) }
	}
	w.ambushText(h.root + metaSuffix)
	e := event{token: w.token, detail: w.String()}
	if w.base == "" {
		// A create that is repeated may be stored twice.
		e.result, e.needs = w.ask(call), absent
	} else {
		e.result, _ = w.askUntilKnown(call)
		e.needs = present
	}
	during := e.openEnded()
	h.mu.Lock()
	h.savedBy[w.token] = during.end
	h.mu.Unlock()
	h.recordWrite(e, func(s *state) bool { return w.applyTo(s, during) })
	if w.removesThread {
		w.tally.count(threadRemoved, e.outcome)
	}
	h.checkOwners()
}

// applyTo makes the write in the model, and reports whether that is possible.
func (w *channelWrite) applyTo(s *state, during result) bool {
	if s.content[stamp] != w.base {
		return false
	}
	if w.base == "" {
		s.exists, s.deadline, s.content[rootLife] = true, noDeadline, w.token
	}
	s.content[stamp] = w.token
	if w.removesThread {
		s.removeThread()
	}
	if w.addsThread {
		s.content[threadLife] = w.token
	}
	if w.lifetime.deadline != nil {
		s.deadline = w.lifetime.deadline(during.start, during.end)
	}
	return w.chat.appendAll(s, w.live) && w.chat.appendAll(s, w.added)
}

func (w *channelWrite) String() string {
	text := fmt.Sprintf("writes %s over %q, appends %v, adds %v %s", w.token, w.base, w.live, w.added, w.lifetime.detail)
	if w.addsThread {
		text += " and makes the thread"
	}
	if w.removesThread {
		text += " and removes the thread"
	}
	return text
}

// removeOwner removes the thread, or deletes the channel. It often makes them again at once, so that a follower need
// not see the gap.
func (p poster) removeOwner() {
	value := p.fetch()
	switch {
	case value == nil:
	case p.chance(0.6):
		w := p.newSave(value)
		w.removeThread()
		w.store()
	default:
		p.delete(value)
	}
	if p.chance(0.5) {
		p.save()
	}
}

func (p poster) delete(value *channel) {
	base := value.Stamp
	r := p.askAs(channelDelete, func(ctx context.Context) error { return automap.Commit(ctx, p.repo.Deleting(value)) })
	p.chat.recordWrite(event{result: r, needs: present, detail: "deletes " + base}, func(s *state) bool {
		wasAtBase := s.content[stamp] == base
		*s = state{}
		return wasAtBase
	})
	p.chat.checkOwners()
}

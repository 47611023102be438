package soak_test

import (
	"context"
	"fmt"
	"slices"

	"github.com/automap/automap"
)

// This file has the calls of a stream that take effect at once.

const (
	appendCall    = "Stream.Append"
	appendingCall = "Stream.Appending"
	afterCall     = "Stream.After"
	beforeCall    = "Stream.Before"
	streamLenCall = "Stream.Len"
	entryDelete   = "Stream.Delete"
	trimCall      = "Stream.TrimThrough"
	trimmedPage   = "stream: ErrTrimmed from After"

	// everyEntry is more than a stream gets in a round.
	everyEntry = 1000
)

func streamCalls() []string {
	return []string{
		appendCall, appendingCall, afterCall, beforeCall, streamLenCall, entryDelete, trimCall, trimmedPage,
		channelSave, channelCommit, channelDelete, threadRemoved, evictedStream, missAfterEviction,
	}
}

// poster is a client's access to the channel.
type poster struct {
	*client
	chat *chat
	channelAccess
}

func (p poster) callAny() {
	at := pick(p.client, streamPlaces)
	var o outcome
	switch draw := p.random.IntN(20); {
	case draw < 4:
		o = p.append(at)
	case draw < 6:
		o = p.commitAppending(at, pick(p.client, streamPlaces))
	case draw < 9:
		p.save()
	case draw < 14:
		o = p.page(at)
	case draw < 15:
		o = p.readBack(at, pick(p.client, []int{2, everyEntry}))
	case draw < 17:
		o = p.count(at)
	case p.chat.play == steadyStreamRound:
		p.removeEntries(at)
	case p.chat.play == evictedStreamRound && draw < 19:
		p.evict()
	default:
		p.removeOwner()
	}
	if o == notFound {
		// Few calls can do anything without the owner.
		p.save()
	}
}

// batch is the values that one write appends to one stream.
type batch struct {
	place  place
	values []string
}

func (b batch) String() string { return fmt.Sprintf("%s%v", b.place, b.values) }

// newBatch returns values of which the first is the given one. Some batches are longer than max= allows.
func (c *client) newBatch(at place, first string) batch {
	b := batch{at, []string{first}}
	for n := range pick(c, []int{0, 0, 1, recentLimit}) {
		b.values = append(b.values, fmt.Sprintf("%s.%d", first, n+1))
	}
	return b
}

// appendAll applies batches to the model, and reports whether that is possible.
func (h *chat) appendAll(s *state, batches []batch) bool {
	for _, b := range batches {
		s.content[b.place] = appendCapped(s.content[b.place], b.values, limitOf(b.place))
		if !s.canUse(b.place) || !h.idsGrow(b.place, s.content[b.place]) {
			return false
		}
	}
	return true
}

// recordWrite adds a write to the history. change makes it in a state, and reports whether it could be made there.
func (h *chat) recordWrite(e event, change func(*state) bool) {
	e.holds = func(s *state) bool {
		trial := *s
		return change(&trial)
	}
	e.apply = func(s *state) { change(s) }
	switch e.outcome {
	case ok:
	case unknown:
		e.certainty, e.end = atMostOnce, never
	default:
		e.certainty = noEffect
	}
	h.history.add(e)
}

// recordRefusal adds to the history what the error of a call on some streams tells, if anything.
func (h *chat) recordRefusal(r result, places ...place) {
	h.history.forbid(r, conflict, exists, duplicate, outOfRange)
	if r.outcome == notFound {
		h.history.add(event{
			result: r, detail: fmt.Sprintf("saw no owner of %v", places),
			holds: func(s *state) bool { return slices.ContainsFunc(places, s.mayMiss) },
		})
	}
}

// recordRead adds a read of a stream to the history. gives tests its answer against the stream's content.
func (h *chat) recordRead(r result, at place, detail string, values []string, gives func(content string) bool) {
	h.recordRefusal(r, at)
	if r.outcome == ok || r.outcome == trimmed {
		h.history.add(event{
			result: r, needs: present, detail: fmt.Sprintf("%s %s", at, detail), saw: view{at: join(values)},
			holds: func(s *state) bool { return s.canUse(at) && gives(s.content[at]) },
		})
	}
}

func (p poster) recordAppends(r result, token string, batches ...batch) {
	var places []place
	for _, b := range batches {
		places = append(places, b.place)
	}
	p.chat.recordRefusal(r, places...)
	e := event{result: r, token: token, needs: present, detail: fmt.Sprint(batches)}
	p.chat.recordWrite(e, func(s *state) bool { return p.chat.appendAll(s, batches) })
}

func (p poster) append(at place) outcome {
	token := p.newToken()
	b := p.newBatch(at, token)
	var id string
	p.ambushText(p.streams[at].Key())
	r := p.askAs(appendCall, func(ctx context.Context) (err error) {
		id, err = p.streams[at].Append(ctx, b.values...)
		return err
	})
	if r.outcome == ok {
		p.chat.learn(at, automap.Entry[string]{ID: id, Value: b.values[len(b.values)-1]})
	}
	p.recordAppends(r, token, b)
	p.chat.checkOwners()
	return r.outcome
}

// commitAppending appends to two streams at once, or twice to one.
func (p poster) commitAppending(one, other place) outcome {
	token := p.newToken()
	first, second := p.newBatch(one, token), p.newBatch(other, token+"+")
	p.ambushText(p.streams[one].Key())
	r := p.askAs(appendingCall, func(ctx context.Context) error {
		return automap.Commit(ctx, p.streams[one].Appending(first.values...), p.streams[other].Appending(second.values...))
	})
	p.recordAppends(r, token, first, second)
	return r.outcome
}

func (h *chat) cursor(at place) automap.Entry[string] {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.cursors[at]
}

func (h *chat) moveCursor(at place, to automap.Entry[string]) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.cursors[at] = to
}

// page reads the next page of a stream. After ErrTrimmed the paging starts again.
func (p poster) page(at place) outcome {
	cursor, limit := p.chat.cursor(at), 1+p.random.IntN(3)
	var page []automap.Entry[string]
	r := p.askAs(afterCall, func(ctx context.Context) (err error) {
		page, err = p.streams[at].After(ctx, cursor.ID, limit)
		return err
	})
	p.chat.learn(at, page...)
	values := valuesOf(page)
	if r.outcome == trimmed {
		p.tally.count(trimmedPage, ok)
		p.chat.moveCursor(at, automap.Entry[string]{})
	} else if len(page) > 0 {
		p.chat.moveCursor(at, page[len(page)-1])
	}
	p.chat.recordRead(r, at, fmt.Sprintf("after %q, at most %d: %v", cursor.Value, limit, values), values, func(content string) bool {
		_, rest, found := splitAfter(content, cursor.Value)
		switch {
		case r.outcome == trimmed:
			return cursor.Value != "" && hasDropped(rest)
		case !found:
			// The cursor is from an earlier owner, whose ids may be among those of this one.
			return true
		}
		return givesPage(rest, cursor.Value, limit, values)
	})
	return r.outcome
}

// readBack reads the newest entries of a stream.
func (p poster) readBack(at place, limit int) outcome {
	var page []automap.Entry[string]
	r := p.askAs(beforeCall, func(ctx context.Context) (err error) {
		page, err = p.streams[at].Before(ctx, "", limit)
		return err
	})
	p.chat.learn(at, page...)
	values := valuesOf(page)
	slices.Reverse(values)
	p.chat.history.forbid(r, trimmed)
	p.chat.recordRead(r, at, fmt.Sprintf("ends, for at most %d, in %v", limit, values), values, func(content string) bool {
		all := storedIn(content)
		return slices.Equal(values, all[max(len(all)-limit, 0):])
	})
	return r.outcome
}

func (p poster) count(at place) outcome {
	var n int
	r := p.askAs(streamLenCall, func(ctx context.Context) (err error) {
		n, err = p.streams[at].Len(ctx)
		return err
	})
	p.chat.history.forbid(r, trimmed)
	p.chat.recordRead(r, at, fmt.Sprintf("has %d", n), nil, func(content string) bool { return len(storedIn(content)) == n })
	return r.outcome
}

// removeEntries removes the entry that a stream was last paged to, alone or with all before it. The model knows no
// order of the ids of two owners, so this is for a round in which the owners stay.
func (p poster) removeEntries(at place) {
	p.page(at)
	last, name := p.chat.cursor(at), pick(p.client, []string{entryDelete, trimCall})
	if last.ID == "" {
		return
	}
	var n int
	r := p.askAs(name, func(ctx context.Context) (err error) {
		if name == trimCall {
			n, err = p.streams[at].TrimThrough(ctx, last.ID)
		} else {
			n, err = p.streams[at].Delete(ctx, last.ID)
		}
		return err
	})
	p.chat.recordRefusal(r, at)
	e := event{result: r, needs: present, detail: fmt.Sprintf("%s of %s gave %d", last.Value, at, n)}
	p.chat.recordWrite(e, func(s *state) bool {
		through, _, found := splitAfter(s.content[at], last.Value)
		gone := slices.DeleteFunc(storedIn(through), func(value string) bool { return name == entryDelete && value != last.Value })
		s.content[at] = marked(s.content[at], gone, removedMark)
		return found && (r.outcome == unknown || len(gone) == n)
	})
}

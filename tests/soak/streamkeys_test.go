package soak_test

import (
	"time"

	"github.com/automap/automap/backend"
)

// This file looks at the keys of a channel, and evicts them.

const (
	evictedStream     = "evicted: a stream"
	missAfterEviction = "stream: a miss after its eviction"
)

// channelKeys is a snapshot of a channel's keys.
type channelKeys struct {
	// lives is by what follows the root in each key.
	lives map[string]life
	meta  map[string]string
}

func (h *chat) readKeys() (k channelKeys, succeeded bool) {
	suffixes := []string{"", metaSuffix, ":threads"}
	for _, p := range streamPlaces {
		suffixes = append(suffixes, ":"+pathOf(p))
	}
	k.lives = map[string]life{}
	var s snapshot
	// The deadlines come first, so that a key which expires during the read has shown that it was about to.
	for _, suffix := range suffixes {
		s.add(backend.Op{Kind: backend.Deadline, Key: h.root + suffix}, func(r backend.Reply) { k.lives[suffix] = life{deadline: r[0].Text} })
	}
	for _, suffix := range suffixes {
		s.add(backend.Op{Kind: backend.Type, Key: h.root + suffix}, func(r backend.Reply) { k.lives[suffix] = life{isKey(r), k.lives[suffix].deadline} })
	}
	s.add(backend.Op{Kind: backend.HGetAll, Key: h.root + metaSuffix}, func(r backend.Reply) { k.meta = fieldsOf(r) })
	succeeded = s.take(h.round)
	return k, succeeded
}

// isExpiring reports whether some of the keys may have expired before the others.
func (k channelKeys) isExpiring() bool {
	for _, l := range k.lives {
		if l.deadline != "" && time.Until(time.UnixMilli(number(l.deadline))) <= 2*time.Millisecond {
			return true
		}
	}
	return false
}

// checkOwners checks that no stream without an owner has a key or a field in the meta hash, and that the others have the
// root's deadline. It cannot wait for the audit, since a later Save would mend either.
func (h *chat) checkOwners() {
	k, succeeded := h.readKeys()
	root := k.lives[""]
	// What is left of an object whose head was evicted stays until its id is deleted or created.
	isHeadless := h.play == evictedStreamRound && (!root.exists || k.meta["rev"] == "")
	if !succeeded || k.isExpiring() || isHeadless {
		return
	}
	for _, p := range streamPlaces {
		path := pathOf(p)
		stream, hasOwner := k.lives[":"+path], root.exists && (!isInThread(p) || k.lives[":threads"].exists)
		switch {
		case !hasOwner && (stream.exists || k.meta["s:"+path] != "" || k.meta["t:"+path] != ""):
			h.report(ownerlessStream, "at %s, %s has no owner: %+v\n%s", now(), p, k, h.recount())
		case stream.exists && !stream.isNear(root, hangLimit):
			// A slot may be moving, so the exact comparison is left to the audit.
			h.report(strayKey, "at %s, %s has not the root's deadline: %+v\n%s", now(), p, k, h.recount())
		}
	}
}

// evict removes a key of the channel. If that is a stream's, it reads the stream at once.
func (p poster) evict() {
	if p.chance(0.25) {
		p.evictKey(pick(p.client, []string{"", metaSuffix}), func(s *state) { *s = state{} })
		return
	}
	for _, i := range p.random.Perm(len(streamPlaces)) {
		at := streamPlaces[i]
		if !p.evictKey(":"+pathOf(at), func(s *state) { s.lose(at) }) {
			continue
		}
		p.tally.count(evictedStream, ok)
		if p.chance(0.3) {
			p.append(at)
		} else if p.readBack(at, 1) == notFound {
			p.tally.count(missAfterEviction, ok)
		}
		return
	}
}

// evictKey reports whether there was a key to evict. suffix is what follows the root in it.
func (p poster) evictKey(suffix string, effect func(*state)) bool {
	key := p.chat.root + suffix
	removal := result{client: "server", call: "evicts channel:" + channelID + suffix, start: now(), outcome: ok}
	removed, err := p.remove(key)
	removal.end = now()
	if err != nil {
		p.report(wrongError, "%s: %v", removal.call, err)
	}
	if removed {
		p.evictor.note(key)
		p.chat.history.add(event{result: removal, apply: effect})
	}
	return removed
}

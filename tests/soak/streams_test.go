package soak_test

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/streamid"
)

// This file has the rounds in which clients write and read the streams of a channel, while others follow and watch.

const (
	streamCallsPerClient = 12
	// pollInterval is short, since a round waits for the last poll.
	pollInterval = 2 * time.Millisecond
)

// chat is a round on a channel.
type chat struct {
	*round
	play play
	root string
	// history has what the clients did and saw, followed what the followers got, and sightings what the watchers got.
	history, followed, sightings history
	audience                     audience

	mu sync.Mutex
	// ids has those that any client has learnt.
	ids map[storedValue]streamid.ID
	// cursors has the entry that each stream was last paged to, by any client.
	cursors map[place]automap.Entry[string]
	// savedBy has the time by which each Save has applied, if it has, by its token.
	savedBy map[string]instant
}

type storedValue struct {
	place place
	value string
}

func (h *chat) open(b backend.Backend, cached, notifies bool) (channelAccess, error) {
	options := append(h.repoOptions(cached), automap.WithName("channel"), automap.WithPollInterval(pollInterval))
	if h.play == evictedStreamRound {
		options = append(options, automap.WithEviction())
	}
	if notifies {
		options = append(options, automap.WithNotifications())
	}
	return openStreams(automap.NewRepository[channel](b, options...))
}

func (r *round) playStreams() error {
	h := &chat{
		round: r, play: playOf(r.number), root: r.rootKey(&collection{segment: "channel"}, 1),
		ids: map[storedValue]streamid.ID{}, cursors: map[place]automap.Entry[string]{}, savedBy: map[string]instant{},
	}
	r.evictor.evicted = map[string]bool{}
	clients, posters, err := startClients(r, 4, func(c *client, b backend.Backend) (poster, error) {
		// What a writer without notifications does must be found by the polls.
		access, err := h.open(b, c.chance(0.5), c.name[0] != 'A')
		return poster{c, h, access}, err
	})
	if err != nil {
		return err
	}
	direct, err := h.open(r.direct, false, false)
	if err != nil {
		return err
	}
	auditor := poster{r.newClient(len(clients), "auditor", conditions{}), h, direct}
	auditor.save()
	if err := h.gather(); err != nil {
		return err
	}
	err = r.whileSlotsMove([]string{h.root}, nil, func() {
		r.underFaults(clients, func(c *client) {
			for range streamCallsPerClient {
				time.Sleep(c.between(0, time.Millisecond))
				posters[c].callAny()
				h.audience.nudge()
			}
		})
	})
	if err == nil {
		h.awaitAudience(direct)
	}
	h.dismiss()
	if err != nil {
		return err
	}
	auditor.audit()
	h.judge()
	return nil
}

// audit reads each stream, and then takes the channel apart: first its thread, and then the rest.
func (p poster) audit() {
	h := p.chat
	for _, at := range streamPlaces {
		p.readBack(at, everyEntry)
	}
	h.checkOwners()
	h.insist(strayKey, h.checkKeys)
	if value := p.fetch(); value != nil {
		w := p.newSave(value)
		w.removeThread()
		w.store()
	}
	h.insist(leftKey, func(ctx context.Context) error {
		return h.empty(ctx, func(ctx context.Context) error { return p.repo.Delete(ctx, channelID) })
	})
}

// judge searches for one order of all that has happened. If there is none, it finds out whose events rule it out.
func (h *chat) judge() {
	all := judgeTogether(wrongWatcher, &h.history, &h.followed, &h.sightings)
	if all == nil {
		return
	}
	found := cmp.Or(judgeTogether(wrongStream, &h.history), judgeTogether(wrongFollower, &h.history, &h.followed), all)
	h.report(found.class, "%s", found.evidence)
}

// judgeTogether returns a violation of the given class, or nil if one order explains all the histories.
func judgeTogether(c class, histories ...*history) *violation {
	var merged history
	for _, h := range histories {
		merged.events = append(merged.events, h.inOrder()...)
	}
	events, seen := merged.inOrder(), map[string]bool{}
	addSeenTokens(seen, events)
	confirm(events, seen)
	verdict, end := explain(events, searchBudget)
	switch verdict {
	case explained:
		return nil
	case undecided:
		c = searchGaveUp
	default:
	}
	return &violation{c, recount("channel:"+channelID, events, end)}
}

// learn records the ids of entries. A value is appended once, so it has one id.
func (h *chat) learn(p place, entries ...automap.Entry[string]) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, e := range entries {
		id, key := streamid.Of(e.ID), storedValue{p, e.Value}
		if earlier, known := h.ids[key]; known && earlier != id {
			h.report(twoIDs, "%s in %s has had the ids %s and %s", e.Value, p, earlier, id)
		}
		h.ids[key] = id
	}
}

// idsGrow reports whether the values of a content have rising ids, as far as those are known. The search calls it, when
// all clients have ended. It also spares the search the wrong orders of appends that ran at once.
func (h *chat) idsGrow(p place, content string) bool {
	var last streamid.ID
	for word := range strings.FieldsSeq(content) {
		if id, known := h.ids[storedValue{p, keyOf(word)}]; known {
			if id.Compare(last) <= 0 {
				return false
			}
			last = id
		}
	}
	return true
}

func (h *chat) recount() string {
	return recount("channel:"+channelID, h.history.inOrder(), deadEnd{event: -1})
}

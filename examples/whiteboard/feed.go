package main

import (
	"context"
	"errors"
	"log/slog"
	"net/http"

	"github.com/automap/automap"
)

// errReload says that events cannot bring a client up to date, so it needs the whole paper.
var errReload = errors.New("the client must reload")

// getEvents sends a paper's changes as server-sent events, each once and in order:
//
//	state      the whole paper with its strokes: first for a new client, and after each reload
//	outline    an Event with the new title and boards
//	stroke     an Event with a new stroke
//	reload     drop what you have: a state follows, in place of the events that you have not seen
//	deleted    the paper is gone, with any events that were not yet sent, and the feed ends
//
// A browser's EventSource connects again by itself, with the last id that it got in Last-Event-ID. Any instance of the
// service can go on from there. A Last-Event-ID that is no stream id is answered with 400.
func (s service) getEvents(w http.ResponseWriter, r *http.Request) error {
	if r.Method == http.MethodHead {
		// The client takes the header for the whole answer, and would never hang up.
		w.Header().Set("Allow", http.MethodGet)
		return refusal{http.StatusMethodNotAllowed, "use GET"}
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(s.running, cancel)()

	events, err := s.events(r.PathValue("paper"))
	if err != nil {
		return err
	}
	f := feed{papers: s.papers, paperID: r.PathValue("paper"), events: events, out: &eventWriter{w: w}}
	err = f.run(ctx, r.Header.Get("Last-Event-ID"))
	switch {
	case !f.out.started:
		return err
	case errors.Is(err, automap.ErrNotFound):
		_ = f.out.send("deleted", "", struct{}{})
	case ctx.Err() == nil:
		// It is too late for a status. The client sees the feed end, and resumes.
		slog.Error("feed failed", "error", err)
	}
	return nil
}

// feed is one client's connection to one paper.
type feed struct {
	papers  *automap.Repository[Paper]
	paperID string
	events  *automap.Stream[Event]
	out     *eventWriter
}

// run sends events until there is an error.
func (f feed) run(ctx context.Context, lastID string) (err error) {
	if lastID == "" {
		err = f.startFresh(ctx)
	} else {
		err = f.resume(ctx, lastID)
	}
	for errors.Is(err, errReload) || errors.Is(err, automap.ErrTrimmed) {
		if err := f.out.send(typeReload, "", struct{}{}); err != nil {
			return err
		}
		err = f.startFresh(ctx)
	}
	return err
}

// startFresh sends the paper as it is now, and then the later events.
func (f feed) startFresh(ctx context.Context) error {
	paper, lastID, err := f.snapshot(ctx)
	if err != nil {
		return err
	}
	if err := f.out.send("state", lastID, paper); err != nil {
		return err
	}
	return f.follow(ctx, lastID)
}

// snapshot returns the paper with its strokes, and the id of the last event that it includes. A stream cannot be read
// in the same snapshot as its owner, but LastEvent can, and tells which entry to look for.
func (f feed) snapshot(ctx context.Context) (paper *Paper, lastID string, err error) {
	for range 3 {
		paper, err := f.papers.Fetch(ctx, f.paperID, automap.With("boards.strokes", "lastEvent"))
		if err != nil {
			return nil, "", err
		}
		key, ok := paper.LastEvent.Value()
		if !ok {
			// Something other than this service has stored the paper. This id comes before all others.
			return paper, "0-0", nil
		}
		newest, err := f.events.Before(ctx, "", maxPage)
		if err != nil {
			return nil, "", err
		}
		for _, entry := range newest {
			if entry.Value.Key == key {
				return paper, entry.ID, nil
			}
		}
	}
	return nil, "", errors.New("the paper changes faster than it can be read")
}

// resume sends the events after lastID, if that is one of this paper's. Follow alone takes any id, so it would not
// notice one from an earlier paper with the same id, or from a write that a failover has lost.
func (f feed) resume(ctx context.Context, lastID string) error {
	earlier, err := f.events.Before(ctx, lastID, 1)
	if err != nil {
		return err
	}
	previousID := ""
	if len(earlier) > 0 {
		previousID = earlier[0].ID
	}
	last, err := f.events.After(ctx, previousID, 1)
	if err != nil {
		return err
	}
	if len(last) == 0 || last[0].ID != lastID {
		return errReload
	}
	if err := f.out.start(); err != nil {
		return err
	}
	return f.follow(ctx, lastID)
}

// follow sends each event after lastID, as it comes.
func (f feed) follow(ctx context.Context, lastID string) error {
	for entry, err := range f.events.Follow(ctx, lastID) {
		if err != nil {
			return err
		}
		if entry.Value.Type == typeReload {
			return errReload
		}
		if err := f.out.send(entry.Value.Type, entry.ID, entry.Value); err != nil {
			return err
		}
	}
	return nil
}

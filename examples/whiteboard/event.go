package main

import (
	"crypto/rand"
	"reflect"
	"slices"

	"github.com/automap/automap"
)

// Event is one change to a paper.
type Event struct {
	// Key ties the event to the paper's LastEvent. The id of its entry cannot, since that is not known before the write.
	Key  string `json:"key"`
	Type string `json:"type"`

	Outline *Outline `json:"outline,omitempty"`
	Board   string   `json:"board,omitempty"`
	Stroke  *Stroke  `json:"stroke,omitempty"`
}

const (
	// typeOutline has the paper's new Outline. A board that it leaves out is gone, with its strokes.
	typeOutline = "outline"
	// typeStroke has a Stroke, and the id of the Board that it was added to.
	typeStroke = "stroke"
	// typeReload stands for a change that only the whole paper can describe.
	typeReload = "reload"
)

// Outline is a paper without its strokes.
type Outline struct {
	Title  string         `json:"title"`
	Boards []BoardOutline `json:"boards"`
}

// BoardOutline is a board without its strokes.
type BoardOutline struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

func (p *Paper) outline() *Outline {
	outline := &Outline{Title: p.Title, Boards: []BoardOutline{}}
	for _, board := range p.Boards {
		// A request may have a null board, which the write then refuses.
		if board != nil {
			outline.Boards = append(outline.Boards, BoardOutline{board.ID, board.Name})
		}
	}
	return outline
}

// record makes an event part of the paper's next write, so that both are stored or neither.
func (p *Paper) record(event Event) {
	event.Key = rand.Text()
	p.Events.Add(event)
	p.LastEvent = automap.ValueOf(event.Key)
}

// liveEvent is record for a Commit, and needs no fetched paper.
func (s service) liveEvent(paperID string, event Event) ([]automap.Change, error) {
	events, err := s.events(paperID)
	if err != nil {
		return nil, err
	}
	last, err := automap.Open[automap.Value[string]](s.papers, automap.Path{paperID, "lastEvent"})
	if err != nil {
		return nil, err
	}
	event.Key = rand.Text()
	return []automap.Change{events.Appending(event), last.Putting(event.Key)}, nil
}

func (s service) events(paperID string) (*automap.Stream[Event], error) {
	return automap.Open[automap.Stream[Event]](s.papers, automap.Path{paperID, "events"})
}

// recording returns a callback for Update that makes an edit, and records an event if that has changed the outline.
func recording(edit func(*Paper) error) func(*Paper) error {
	return func(p *Paper) error {
		before := p.outline()
		if err := edit(p); err != nil {
			return err
		}
		if after := p.outline(); !reflect.DeepEqual(before, after) {
			p.record(Event{Type: typeOutline, Outline: after})
		}
		return nil
	}
}

// replacedBy returns the event for a paper that a client has sent whole. Strokes in it are merged with the stored ones,
// so the request does not show which of them are new.
func replacedBy(p *Paper) Event {
	if slices.ContainsFunc(p.Boards, func(b *Board) bool { return b != nil && len(b.Strokes.Items()) > 0 }) {
		return Event{Type: typeReload}
	}
	return Event{Type: typeOutline, Outline: p.outline()}
}

package main

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/automap/automap"
)

// Paper is the stored object. Its rev is its ETag.
type Paper struct {
	automap.Root
	ID     string               `json:"id"`
	Title  string               `json:"title"`
	Boards automap.List[*Board] `json:"boards"`
	// Events holds the newest changes. LastEvent is the Key of the last of them.
	Events    automap.Stream[Event] `json:"-" automap:"name=events,max=1000"`
	LastEvent automap.Value[string] `json:"-" automap:"name=lastEvent"`
}

// Board is one sheet of a paper. Its strokes are null in the paper's JSON, and stay with it wherever it is moved.
type Board struct {
	ID      string                     `json:"id"`
	Name    string                     `json:"name"`
	Strokes automap.AppendList[Stroke] `json:"strokes"`
}

// Stroke is one line of the pen. It gets its ID when it is posted.
type Stroke struct {
	ID     string       `json:"id,omitempty"`
	Color  string       `json:"color"`
	Points [][2]float64 `json:"points"`
}

// Patch changes the parts of a paper that it names.
type Patch struct {
	Title *string `json:"title"`
	// Order lists the id of each board once.
	Order []string `json:"order"`
}

func (patch Patch) apply(p *Paper) error {
	if patch.Title != nil {
		p.Title = *patch.Title
	}
	if patch.Order == nil {
		return nil
	}
	position := map[string]int{}
	for i, id := range patch.Order {
		position[id] = i
	}
	unlisted := func(b *Board) bool { _, ok := position[b.ID]; return !ok }
	if len(patch.Order) != len(p.Boards) || slices.ContainsFunc(p.Boards, unlisted) {
		return refusal{http.StatusBadRequest, "the order must list the id of each board once"}
	}
	slices.SortFunc(p.Boards, func(a, b *Board) int { return position[a.ID] - position[b.ID] })
	return nil
}

func (p *Paper) removeBoard(id string) error {
	i := slices.IndexFunc(p.Boards, func(b *Board) bool { return b.ID == id })
	if i < 0 {
		return refusal{http.StatusNotFound, fmt.Sprintf("no board has the id %q", id)}
	}
	p.Boards = slices.Delete(p.Boards, i, i+1)
	return nil
}

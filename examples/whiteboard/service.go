package main

import (
	"context"
	"crypto/rand"
	"log/slog"
	"math"
	"net/http"
	"net/url"
	"slices"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
)

const (
	maxBody = 1 << 20
	maxPage = 100
)

type service struct {
	papers *automap.Repository[Paper]
	// running ends when the feeds are to close.
	running context.Context
}

// newHandler returns the API. Its feeds close when ctx ends.
func newHandler(ctx context.Context, store backend.Backend) (http.Handler, error) {
	papers, err := automap.NewRepository[Paper](store, automap.WithGeneratedIDs(), automap.WithNotifications())
	if err != nil {
		return nil, err
	}
	s, mux := service{papers, ctx}, http.NewServeMux()
	mux.Handle("POST /papers", endpoint(s.createPaper))
	mux.Handle("GET /papers/{paper}", endpoint(s.getPaper))
	mux.Handle("PUT /papers/{paper}", conditional(s.putPaper))
	mux.Handle("PATCH /papers/{paper}", conditional(s.patchPaper))
	mux.Handle("DELETE /papers/{paper}", conditional(s.deletePaper))
	mux.Handle("DELETE /papers/{paper}/boards/{board}", conditional(s.deleteBoard))
	mux.Handle("POST /papers/{paper}/boards/{board}/strokes", endpoint(s.addStroke))
	mux.Handle("GET /papers/{paper}/boards/{board}/strokes", endpoint(s.getStrokes))
	mux.Handle("GET /papers/{paper}/events", endpoint(s.getEvents))
	return http.MaxBytesHandler(mux, maxBody), nil
}

func (s service) createPaper(w http.ResponseWriter, r *http.Request) error {
	var paper Paper
	if err := readJSON(r, &paper); err != nil {
		return err
	}
	// A client may still be following an earlier paper that had this id.
	paper.record(Event{Type: typeReload})
	if err := s.papers.Save(r.Context(), &paper); err != nil {
		return err
	}
	w.Header().Set("Location", "/papers/"+url.PathEscape(paper.ID))
	return writePaper(w, http.StatusCreated, &paper)
}

func (s service) getPaper(w http.ResponseWriter, r *http.Request) error {
	paper, err := s.papers.Fetch(r.Context(), r.PathValue("paper"))
	if err != nil {
		return err
	}
	return writePaper(w, http.StatusOK, paper)
}

// putPaper takes back what getPaper gave, edited. A board keeps its strokes by its id, and one that is left out goes
// with them.
func (s service) putPaper(w http.ResponseWriter, r *http.Request, ifRev automap.Option) error {
	var paper Paper
	if err := readJSON(r, &paper); err != nil {
		return err
	}
	if paper.ID != r.PathValue("paper") {
		return refusal{http.StatusBadRequest, "the id in the body is not the one in the URL"}
	}
	paper.record(replacedBy(&paper))
	if err := s.papers.Replace(r.Context(), &paper, ifRev); err != nil {
		return err
	}
	return writePaper(w, http.StatusOK, &paper)
}

func (s service) patchPaper(w http.ResponseWriter, r *http.Request, ifRev automap.Option) error {
	var patch Patch
	if err := readJSON(r, &patch); err != nil {
		return err
	}
	paper, err := s.papers.Update(r.Context(), r.PathValue("paper"), recording(patch.apply), ifRev)
	if err != nil {
		return err
	}
	return writePaper(w, http.StatusOK, paper)
}

func (s service) deletePaper(w http.ResponseWriter, r *http.Request, ifRev automap.Option) error {
	if err := s.papers.Delete(r.Context(), r.PathValue("paper"), ifRev); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (s service) deleteBoard(w http.ResponseWriter, r *http.Request, ifRev automap.Option) error {
	paper, err := s.papers.Update(r.Context(), r.PathValue("paper"), recording(func(p *Paper) error {
		return p.removeBoard(r.PathValue("board"))
	}), ifRev)
	if err != nil {
		return err
	}
	return writePaper(w, http.StatusOK, paper)
}

// strokes opens a board's strokes without fetching the paper.
func (s service) strokes(r *http.Request) (*automap.AppendList[Stroke], error) {
	path := automap.Path{r.PathValue("paper"), "boards", r.PathValue("board"), "strokes"}
	return automap.Open[automap.AppendList[Stroke]](s.papers, path)
}

// addStroke needs no If-Match: a Commit of live changes conflicts with nobody, and leaves the paper's ETag as it is.
func (s service) addStroke(w http.ResponseWriter, r *http.Request) error {
	var stroke Stroke
	if err := readJSON(r, &stroke); err != nil {
		return err
	}
	strokes, err := s.strokes(r)
	if err != nil {
		return err
	}
	before, err := strokes.Len(r.Context())
	if err != nil {
		return err
	}
	stroke.ID = rand.Text()
	changes, err := s.liveEvent(r.PathValue("paper"), Event{Type: typeStroke, Board: r.PathValue("board"), Stroke: &stroke})
	if err != nil {
		return err
	}
	if err := automap.Commit(r.Context(), append(changes, strokes.Appending(stroke))...); err != nil {
		return err
	}
	answer := map[string]any{"id": stroke.ID}
	if offset, ok := findStroke(r.Context(), strokes, before, stroke.ID); ok {
		answer["offset"] = offset
	}
	return writeJSON(w, http.StatusCreated, answer)
}

// findStroke looks for a new stroke from an offset on, since a Commit does not tell where it has appended. It gives no
// error: the stroke is stored, and a client that was told to try again would draw it twice.
func findStroke(ctx context.Context, strokes *automap.AppendList[Stroke], from int, id string) (offset int, ok bool) {
	page, err := strokes.Range(ctx, from, math.MaxInt32)
	if err != nil {
		slog.Warn("cannot read a new stroke's offset", "error", err)
	}
	i := slices.IndexFunc(page, func(s Stroke) bool { return s.ID == id })
	return from + i, i >= 0
}

// getStrokes gives a page from ?offset on. A negative offset counts from the end.
func (s service) getStrokes(w http.ResponseWriter, r *http.Request) error {
	offset, err := queryInt(r, "offset", 0)
	if err != nil {
		return err
	}
	limit, err := queryInt(r, "limit", maxPage)
	if err != nil {
		return err
	}
	strokes, err := s.strokes(r)
	if err != nil {
		return err
	}
	page, err := strokes.Range(r.Context(), offset, min(limit, maxPage))
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, append([]Stroke{}, page...))
}

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend/memory"
)

// app is the service on a store of its own, so its tests need no server and no cleanup.
type app struct {
	t       *testing.T
	store   *memory.Backend
	handler http.Handler
}

// newApp starts with the paper "p", and gives its ETag. Board "a" has a red stroke, and board "b" a blue one.
func newApp(t *testing.T) (a app, etag string) {
	store := memory.New()
	handler, err := newHandler(t.Context(), store)
	require.NoError(t, err)
	a = app{t, store, handler}
	created := a.send(http.StatusCreated, "POST /papers", "", `{"id": "p", "boards": [{"id": "a"}, {"id": "b"}]}`)
	a.draw("a", "red")
	a.draw("b", "blue")
	return a, created.Header().Get("ETag")
}

// send makes a request such as "GET /papers/p", and requires the status.
func (a app) send(status int, request, ifMatch, body string) *httptest.ResponseRecorder {
	a.t.Helper()
	method, target, _ := strings.Cut(request, " ")
	r, w := httptest.NewRequest(method, target, strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("If-Match", ifMatch)
	a.handler.ServeHTTP(w, r)
	require.Equal(a.t, status, w.Code, "%s: %s", request, w.Body)
	return w
}

func (a app) draw(board, color string) {
	a.t.Helper()
	a.send(http.StatusCreated, "POST /papers/p/boards/"+board+"/strokes", "", `{"color": "`+color+`"}`)
}

func (a app) colors(board, query string) (colors []string) {
	a.t.Helper()
	var strokes []Stroke
	require.NoError(a.t, json.Unmarshal(a.send(http.StatusOK, "GET /papers/p/boards/"+board+"/strokes"+query, "", "").Body.Bytes(), &strokes))
	for _, stroke := range strokes {
		colors = append(colors, stroke.Color)
	}
	return colors
}

func (a app) paper() (paper Paper, etag string) {
	a.t.Helper()
	w := a.send(http.StatusOK, "GET /papers/p", "", "")
	require.NoError(a.t, json.Unmarshal(w.Body.Bytes(), &paper))
	return paper, w.Header().Get("ETag")
}

func TestANewPaperGetsAnID(t *testing.T) {
	a, _ := newApp(t)
	created := a.send(http.StatusCreated, "POST /papers", "", `{"title": "Plans"}`)
	got := a.send(http.StatusOK, "GET "+created.Header().Get("Location"), "", "")
	assert.Regexp(t, `^{"id":"[-0-9a-f]{36}","title":"Plans","boards":\[\]}`, got.Body.String())
	assert.Equal(t, created.Header().Get("ETag"), got.Header().Get("ETag"))
}

func TestGetReorderPutKeepsEachBoardsOwnStrokesOnce(t *testing.T) {
	a, _ := newApp(t)
	paper, etag := a.paper()
	slices.Reverse(paper.Boards)
	body, err := json.Marshal(paper)
	require.NoError(t, err)
	a.draw("a", "meanwhile")
	a.send(http.StatusOK, "PUT /papers/p", etag, string(body))
	a.send(http.StatusPreconditionFailed, "PUT /papers/p", etag, string(body))

	paper, _ = a.paper()
	assert.Equal(t, "b", paper.Boards[0].ID)
	assert.Equal(t, []string{"red", "meanwhile"}, a.colors("a", ""))
	assert.Equal(t, []string{"blue"}, a.colors("b", ""))
}

func TestPatchChangesWhatItNames(t *testing.T) {
	a, etag := newApp(t)
	etag = a.send(http.StatusOK, "PATCH /papers/p", etag, `{"title": "Plans"}`).Header().Get("ETag")
	a.send(http.StatusOK, "PATCH /papers/p", etag, `{"order": ["b", "a"]}`)
	paper, _ := a.paper()
	assert.Equal(t, "Plans", paper.Title)
	assert.Equal(t, "b", paper.Boards[0].ID)
	assert.Equal(t, []string{"blue"}, a.colors("b", ""))
}

func TestDeletingTakesTheStrokesToo(t *testing.T) {
	a, etag := newApp(t)
	etag = a.send(http.StatusOK, "DELETE /papers/p/boards/a", etag, "").Header().Get("ETag")
	a.send(http.StatusNotFound, "POST /papers/p/boards/a/strokes", "", `{}`)
	etag = a.send(http.StatusOK, "PUT /papers/p", etag, `{"id": "p", "boards": [{"id": "a"}, {"id": "b"}]}`).Header().Get("ETag")
	assert.Empty(t, a.colors("a", ""))
	assert.Equal(t, []string{"blue"}, a.colors("b", ""))

	a.send(http.StatusNoContent, "DELETE /papers/p", etag, "")
	assert.Empty(t, a.store.Dump())
}

func TestStrokesComeInPages(t *testing.T) {
	a, _ := newApp(t)
	for i := 1; i <= maxPage; i++ {
		a.draw("a", fmt.Sprint(i))
	}
	assert.Equal(t, []string{"red", "1"}, a.colors("a", "?limit=2"))
	assert.Equal(t, []string{"2", "3"}, a.colors("a", "?offset=2&limit=2"))
	assert.Equal(t, []string{"100"}, a.colors("a", "?offset=-1"))
	assert.Len(t, a.colors("a", "?limit=1000"), maxPage)
	assert.Empty(t, a.colors("a", "?offset=101"))
}

func TestAStrokeIsToldItsOwnOffsetAndKeepsTheETag(t *testing.T) {
	a, etag := newApp(t)
	answers := make([]*httptest.ResponseRecorder, 20)
	var drawing sync.WaitGroup
	for i := range answers {
		answers[i] = httptest.NewRecorder()
		drawing.Go(func() {
			a.handler.ServeHTTP(answers[i], httptest.NewRequest("POST", "/papers/p/boards/a/strokes", strings.NewReader(`{"color": "same"}`)))
		})
	}
	drawing.Wait()

	var strokes []Stroke
	require.NoError(t, json.Unmarshal(a.send(http.StatusOK, "GET /papers/p/boards/a/strokes", "", "").Body.Bytes(), &strokes))
	var expected, told []string
	for i, answer := range answers {
		expected = append(expected, fmt.Sprintf(`{"id":%q,"offset":%d}`+"\n", strokes[1+i].ID, 1+i))
		told = append(told, answer.Body.String())
	}
	assert.ElementsMatch(t, expected, told)
	_, after := a.paper()
	assert.Equal(t, etag, after)
}

func TestAStrokeWhoseOffsetCannotBeReadIsStillCreated(t *testing.T) {
	a, _ := newApp(t)
	a.store.FailNext(nil, nil, errors.New("connection refused"))
	answer := a.send(http.StatusCreated, "POST /papers/p/boards/a/strokes", "", `{"color": "green"}`)
	assert.NotContains(t, answer.Body.String(), "offset")
	assert.Equal(t, []string{"red", "green"}, a.colors("a", ""))
}

func TestARefusedRequestChangesNothing(t *testing.T) {
	a, etag := newApp(t)
	before := a.store.Dump()
	for _, c := range []struct {
		status                 int
		request, ifMatch, body string
	}{
		{http.StatusConflict, "POST /papers", "", `{"id": "p"}`},
		{http.StatusRequestEntityTooLarge, "POST /papers", "", strings.Repeat(" ", maxBody+1)},
		{http.StatusNotFound, "GET /papers/q", "", ""},
		{http.StatusNotFound, "PUT /papers/q", etag, `{"id": "q"}`},
		{http.StatusNotFound, "DELETE /papers/p/boards/c", etag, ""},
		{http.StatusPreconditionRequired, "PUT /papers/p", "", `{"id": "p"}`},
		{http.StatusPreconditionFailed, "PATCH /papers/p", `"old"`, `{"title": "x"}`},
		{http.StatusPreconditionFailed, "DELETE /papers/p/boards/a", `"old"`, ""},
		{http.StatusPreconditionFailed, "DELETE /papers/p", `"old"`, ""},
		{http.StatusBadRequest, "PUT /papers/p", etag, `{"id": "q"}`},
		{http.StatusBadRequest, "PUT /papers/p", etag, `{"id": "p", "boards": [{"id": "a"}, {"id": "a"}]}`},
		{http.StatusBadRequest, "PUT /papers/p", etag, `{"id": "p", "boards": [null]}`},
		{http.StatusBadRequest, "PATCH /papers/p", etag, `{"title": "x", "order": ["a", "a"]}`},
		{http.StatusBadRequest, "POST /papers/p/boards/a/strokes", "", `{"color":`},
		{http.StatusBadRequest, "GET /papers/p/boards/a/strokes?offset=x", "", ""},
		{http.StatusBadRequest, "GET /papers/p/boards/a/strokes?limit=-1", "", ""},
	} {
		a.send(c.status, c.request, c.ifMatch, c.body)
		assert.Equal(t, before, a.store.Dump(), c.request)
	}
}

func TestWhenTheStoreIsDown(t *testing.T) {
	a, etag := newApp(t)
	down := errors.New("connection refused")
	a.store.FailNext(down)
	a.send(http.StatusServiceUnavailable, "GET /papers/p", "", "")

	// The read goes through and the write fails, so the same ETag is good for another try.
	a.store.FailNext(nil, down)
	a.send(http.StatusServiceUnavailable, "PATCH /papers/p", etag, `{"title": "Plans"}`)
	a.send(http.StatusOK, "PATCH /papers/p", etag, `{"title": "Plans"}`)
}

func TestWhenAReplyIsLost(t *testing.T) {
	a, etag := newApp(t)

	// A write that changes the rev finds out by itself that it was applied.
	a.store.FailNext(memory.ErrReplyLost)
	etag = a.send(http.StatusOK, "PATCH /papers/p", etag, `{"title": "Plans"}`).Header().Get("ETag")
	_, stored := a.paper()
	assert.Equal(t, stored, etag)

	// A stroke keeps the rev, so it cannot, and is not sent twice.
	a.store.FailNext(memory.ErrReplyLost)
	a.send(http.StatusGatewayTimeout, "POST /papers/p/boards/a/strokes", "", `{"color": "green"}`)
	assert.Equal(t, []string{"red", "green"}, a.colors("a", ""))
}

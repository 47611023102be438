package main

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed/must"
)

// web bounds each request, so that an event which never comes fails its test.
var web = &http.Client{Timeout: time.Minute}

// site is one instance of the service, behind a real HTTP server. Its methods are about the paper "p".
type site struct {
	t   *testing.T
	url string
}

func openSite(t *testing.T, store backend.Backend) site {
	server := httptest.NewServer(must.Get(newHandler(t.Context(), store))(t))
	t.Cleanup(server.Close)
	return site{t, server.URL}
}

// do makes a request such as "GET /papers/p".
func (s site) do(request string, header http.Header, body string) (*http.Response, error) {
	method, target, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(s.t.Context(), method, s.url+target, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header = header
	return web.Do(r)
}

// send requires a request to have the status, and returns the ETag of the answer.
func (s site) send(status int, request string, header http.Header, body string) string {
	s.t.Helper()
	response := must.Get(s.do(request, header, body))(s.t)
	defer response.Body.Close()
	require.Equal(s.t, status, response.StatusCode, request)
	must.Get(io.Copy(io.Discard, response.Body))(s.t)
	return response.Header.Get("ETag")
}

func (s site) create() {
	s.t.Helper()
	s.send(http.StatusCreated, "POST /papers", http.Header{}, `{"id": "p", "boards": [{"id": "a"}, {"id": "b"}]}`)
}

// edit is send with the paper's present ETag.
func (s site) edit(status int, request, body string) string {
	s.t.Helper()
	return s.send(status, request, http.Header{"If-Match": {s.etag()}}, body)
}

func (s site) etag() string {
	s.t.Helper()
	return s.send(http.StatusOK, "GET /papers/p", http.Header{}, "")
}

// draw adds a stroke of each color to the board "a".
func (s site) draw(colors ...string) {
	s.t.Helper()
	for _, color := range colors {
		s.send(http.StatusCreated, "POST /papers/p/boards/a/strokes", http.Header{}, must.JSON(s.t, Stroke{Color: color}))
	}
}

// listener reads a feed, as an EventSource does.
type listener struct {
	t      *testing.T
	body   io.Closer
	lines  *bufio.Reader
	lastID string
}

func (s site) listen(lastID string) *listener {
	s.t.Helper()
	response := must.Get(s.do("GET /papers/p/events", http.Header{"Last-Event-ID": {lastID}}, ""))(s.t)
	l := &listener{s.t, response.Body, bufio.NewReader(response.Body), lastID}
	s.t.Cleanup(l.leave)
	require.Equal(s.t, http.StatusOK, response.StatusCode)
	require.Equal(s.t, "text/event-stream", response.Header.Get("Content-Type"))
	return l
}

func (l *listener) leave() { _ = l.body.Close() }

// expect requires the next event to have the name, and returns its data.
func (l *listener) expect(name string) []byte {
	l.t.Helper()
	fields := map[string]string{}
	for {
		line := must.Get(l.lines.ReadString('\n'))(l.t)
		if line == "\n" {
			break
		}
		require.NotContains(l.t, line, "\r", "a browser takes that for the end of a line")
		field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
		require.Contains(l.t, []string{"event", "data", "id"}, field)
		require.NotContains(l.t, fields, field)
		fields[field] = value
	}
	require.Equal(l.t, name, fields["event"], fields["data"])
	if id, ok := fields["id"]; ok {
		l.lastID = id
	}
	return []byte(fields["data"])
}

func (l *listener) event(name string) (event Event) {
	l.t.Helper()
	require.NoError(l.t, json.Unmarshal(l.expect(name), &event))
	return event
}

// state requires a state to come next, and returns its title and the colors on the board "a".
func (l *listener) state() (title string, colors []string) {
	l.t.Helper()
	var paper struct {
		Title  string
		Boards []struct {
			ID      string
			Strokes []Stroke
		}
	}
	require.NoError(l.t, json.Unmarshal(l.expect("state"), &paper))
	for _, board := range paper.Boards {
		for _, stroke := range board.Strokes {
			require.Equal(l.t, "a", board.ID)
			colors = append(colors, stroke.Color)
		}
	}
	return paper.Title, colors
}

func (l *listener) expectState(colors ...string) {
	l.t.Helper()
	_, got := l.state()
	require.Equal(l.t, colors, got)
}

func (l *listener) expectStrokes(colors ...string) {
	l.t.Helper()
	for _, color := range colors {
		event := l.event("stroke")
		require.Equal(l.t, "a", event.Board)
		require.Equal(l.t, color, event.Stroke.Color)
	}
}

func (l *listener) expectEnd() {
	l.t.Helper()
	require.Empty(l.t, string(must.Get(io.ReadAll(l.lines))(l.t)))
}

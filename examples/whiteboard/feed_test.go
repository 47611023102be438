package main

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// eachPair runs test on each driver, with two instances of the service on a store that has the paper "p".
func eachPair(t *testing.T, test func(t *testing.T, bed *testbed.Bed, one, two site)) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		one, two := openSite(t, bed.Backend), openSite(t, bed.Other())
		one.create()
		test(t, bed, one, two)
	})
}

func TestEachChangeReachesTheClientsOfEachInstance(t *testing.T) {
	eachPair(t, func(t *testing.T, _ *testbed.Bed, one, two site) {
		one.draw("red")
		feeds := []*listener{one.listen(""), two.listen("")}
		for _, feed := range feeds {
			feed.expectState("red")
		}
		two.draw("green")
		one.edit(http.StatusOK, "PATCH /papers/p", `{"title": "Plans", "order": ["b", "a"]}`)
		two.edit(http.StatusOK, "DELETE /papers/p/boards/b", "")
		one.edit(http.StatusOK, "PUT /papers/p", `{"id": "p", "boards": [{"id": "a", "name": "First", "strokes": null}]}`)
		one.draw("blue")
		// A client that was away for all of them gets the same.
		for _, feed := range append(feeds, two.listen(feeds[0].lastID)) {
			feed.expectStrokes("green")
			assert.Equal(t, &Outline{"Plans", []BoardOutline{{ID: "b"}, {ID: "a"}}}, feed.event("outline").Outline)
			assert.Equal(t, &Outline{"Plans", []BoardOutline{{ID: "a"}}}, feed.event("outline").Outline)
			assert.Equal(t, &Outline{"", []BoardOutline{{"a", "First"}}}, feed.event("outline").Outline)
			feed.expectStrokes("blue")
		}
	})
}

func TestARequestThatChangesNothingMakesNoEvent(t *testing.T) {
	eachPair(t, func(t *testing.T, _ *testbed.Bed, one, two site) {
		feed, etag := two.listen(""), one.etag()
		assert.Equal(t, etag, one.edit(http.StatusOK, "PATCH /papers/p", `{"order": ["a", "b"]}`))
		one.send(http.StatusPreconditionFailed, "PUT /papers/p", http.Header{"If-Match": {`"old"`}}, `{"id": "p"}`)
		one.send(http.StatusNotFound, "POST /papers/p/boards/c/strokes", http.Header{}, `{}`)
		one.draw("red")
		feed.expectState()
		feed.expectStrokes("red")
	})
}

func TestAChangeAndItsEventAreOneWrite(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		store := testbed.Count(bed.Backend)
		writer, reader := openSite(t, store), openSite(t, bed.Other())
		writer.create()
		feed := reader.listen("")
		store.Reset()
		store.SetHooks(testbed.Hooks{AfterWrite: func(backend.WritePlan, backend.WriteResult) error { return errors.New("the reply is lost") }})
		writer.edit(http.StatusOK, "PATCH /papers/p", `{"title": "Plans"}`)
		writer.send(http.StatusGatewayTimeout, "POST /papers/p/boards/a/strokes", http.Header{}, `{"color": "red"}`)
		assert.Len(t, store.Writes(), 2)

		reader.draw("blue")
		feed.expectState()
		assert.Equal(t, "Plans", feed.event("outline").Outline.Title)
		feed.expectStrokes("red", "blue")
		reader.listen("").expectState("red", "blue")
	})
}

func TestAStrokeAfterAnyReadOfANewClientArrivesOnce(t *testing.T) {
	eachPair(t, func(t *testing.T, bed *testbed.Bed, one, _ site) {
		const strokes = 5
		var drawn atomic.Int32
		var drawing sync.Mutex
		store := testbed.Count(bed.Other())
		store.SetHooks(testbed.Hooks{AfterRead: func([]backend.ReadPlan, []backend.ReadResult) error {
			drawing.Lock()
			defer drawing.Unlock()
			if n := drawn.Add(1); n <= strokes {
				one.draw(fmt.Sprint(n))
			}
			return nil
		}})
		feed := openSite(t, store).listen("")
		_, colors := feed.state()
		require.Less(t, len(colors), strokes)
		for len(colors) < strokes {
			colors = append(colors, feed.event("stroke").Stroke.Color)
		}
		assert.Equal(t, []string{"1", "2", "3", "4", "5"}, colors)
	})
}

func TestClientsThatComeAndGoWhileOthersDrawSeeTheStoredOrder(t *testing.T) {
	eachPair(t, func(t *testing.T, _ *testbed.Bed, one, two site) {
		const artists = 4
		each, sites := testbed.Scale(25, 200), []site{one, two}
		var drawing sync.WaitGroup
		defer drawing.Wait()
		for artist := range artists {
			drawing.Go(func() {
				for i := range each {
					response, err := sites[artist%2].do("POST /papers/p/boards/a/strokes", http.Header{}, fmt.Sprintf(`{"color": "%d.%d"}`, artist, i))
					if assert.NoError(t, err) {
						assert.Equal(t, http.StatusCreated, response.StatusCode)
						assert.NoError(t, response.Body.Close())
					}
				}
			})
		}
		var feeds []*listener
		for i := range 6 {
			feeds = append(feeds, sites[i%2].listen(""))
		}
		var views [][]string
		for _, feed := range feeds {
			_, colors := feed.state()
			for len(colors) < artists*each {
				if len(colors)%15 == 0 {
					feed.leave()
					feed = sites[len(colors)%2].listen(feed.lastID)
				}
				colors = append(colors, feed.event("stroke").Stroke.Color)
			}
			views = append(views, colors)
		}
		_, stored := one.listen("").state()
		for _, view := range views {
			assert.Equal(t, stored, view)
		}
	})
}

func TestAClientResumesOnAnotherInstance(t *testing.T) {
	eachPair(t, func(t *testing.T, _ *testbed.Bed, one, two site) {
		feed := one.listen("")
		feed.expectState()
		feed.leave()
		one.draw("red", "green")

		feed = two.listen(feed.lastID)
		feed.expectStrokes("red", "green")
		feed.leave()

		// With nothing to catch up on, the header comes before any event.
		feed = one.listen(feed.lastID)
		two.draw("blue")
		feed.expectStrokes("blue")
	})
}

func TestAFeedIsRefused(t *testing.T) {
	eachPair(t, func(t *testing.T, _ *testbed.Bed, one, _ site) {
		for _, id := range []string{"x", "$", "+", "5", "1-", "-1-0", "1-2-3", "99999999999999999999-0"} {
			one.send(http.StatusBadRequest, "GET /papers/p/events", http.Header{"Last-Event-ID": {id}}, "")
		}
		one.send(http.StatusNotFound, "GET /papers/q/events", http.Header{}, "")
		one.send(http.StatusNotFound, "GET /papers/q/events", http.Header{"Last-Event-ID": {"1-0"}}, "")
		one.send(http.StatusMethodNotAllowed, "HEAD /papers/p/events", http.Header{}, "")
	})
}

func TestAClientThatIsBehindMaxReloads(t *testing.T) {
	eachPair(t, func(t *testing.T, bed *testbed.Bed, one, two site) {
		connected, away := one.listen(""), one.listen("")
		connected.expectState()
		away.expectState()
		away.leave()

		// One write with more events than max= leaves even a connected client behind.
		colors := slices.Repeat([]string{"red"}, 1001)
		papers := must.Open[Paper](t, bed.Backend, automap.WithNotifications())
		must.Get(papers.Update(t.Context(), "p", func(p *Paper) error {
			for _, color := range colors {
				p.Boards[0].Strokes.Add(Stroke{Color: color})
				p.record(Event{Type: typeStroke, Board: "a", Stroke: &Stroke{Color: color}})
			}
			return nil
		}))(t)

		feeds := []*listener{connected, two.listen(away.lastID)}
		for _, feed := range feeds {
			feed.expect("reload")
			feed.expectState(colors...)
		}
		one.draw("blue")
		for _, feed := range feeds {
			feed.expectStrokes("blue")
		}
	})
}

func TestAnIDThatThePaperNeverGaveReloads(t *testing.T) {
	eachPair(t, func(t *testing.T, bed *testbed.Bed, one, two site) {
		one.draw("old")
		old := one.listen("")
		old.expectState("old")
		old.leave()
		one.edit(http.StatusNoContent, "DELETE /papers/p", "")
		// The ids of two papers can be equal within a millisecond.
		bed.Pass(0)
		one.create()
		one.draw("new")
		for _, id := range []string{old.lastID, "0-0", "99999999999999-0"} {
			feed := two.listen(id)
			feed.expect("reload")
			feed.expectState("new")
		}
	})
}

func TestAPutWithStrokesReloads(t *testing.T) {
	eachPair(t, func(t *testing.T, _ *testbed.Bed, one, two site) {
		feed := two.listen("")
		feed.expectState()
		one.edit(http.StatusOK, "PUT /papers/p", `{"id": "p", "boards": [{"id": "a", "strokes": [{"color": "red"}]}]}`)
		feed.expect("reload")
		feed.expectState("red")
		one.draw("blue")
		feed.expectStrokes("blue")
	})
}

func TestAPaperWithNoEventsCanBeFollowed(t *testing.T) {
	type Paper struct {
		automap.Root
		ID     string               `json:"id"`
		Boards automap.List[*Board] `json:"boards"`
	}
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		must.Save(t, must.Open[Paper](t, bed.Backend), &Paper{ID: "p", Boards: []*Board{{ID: "a"}}})
		s := openSite(t, bed.Backend)
		feed := s.listen("")
		feed.expectState()
		s.draw("red")
		feed.expectStrokes("red")
	})
}

func TestDeletingThePaperEndsItsFeeds(t *testing.T) {
	eachPair(t, func(t *testing.T, bed *testbed.Bed, one, two site) {
		feed := two.listen("")
		feed.expectState()
		one.edit(http.StatusNoContent, "DELETE /papers/p", "")
		feed.expect("deleted")
		feed.expectEnd()
		two.send(http.StatusNotFound, "GET /papers/p/events", http.Header{"Last-Event-ID": {feed.lastID}}, "")
		assert.Empty(t, bed.Keys())
	})
}

func TestUserTextCannotForgeAnEvent(t *testing.T) {
	const text = "a\n\nevent: deleted\ndata: {}\nid: 1-0\n\nb\r\rretry: 1\r\n\r\n\x00"
	eachPair(t, func(t *testing.T, _ *testbed.Bed, one, two site) {
		feed := two.listen("")
		one.edit(http.StatusOK, "PATCH /papers/p", must.JSON(t, Patch{Title: new(text)}))
		one.draw(text)
		feed.expectState()
		assert.Equal(t, text, feed.event("outline").Outline.Title)
		feed.expectStrokes(text)
		title, colors := two.listen("").state()
		assert.Equal(t, text, title)
		assert.Equal(t, []string{text}, colors)
	})
}

// On Redis, where a client has goroutines of its own, TestMain looks for leaks once the clients are closed.
func TestAClientThatLeavesTakesItsGoroutinesAlong(t *testing.T) {
	s := openSite(t, memory.New())
	s.create()
	before := goleak.IgnoreCurrent()
	feeds := []*listener{s.listen(""), s.listen(""), s.listen("")}
	s.draw("red")
	for _, feed := range feeds {
		feed.expectState()
		feed.expectStrokes("red")
		feed.leave()
	}
	web.CloseIdleConnections()
	goleak.VerifyNone(t, before)
}

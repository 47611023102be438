package main

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/testbed"
)

// twoAgents signs acme up with a second agent and some tickets.
func twoAgents(t *testing.T, s site, tickets int) client {
	t.Helper()
	ada := s.signUp(t, "acme")
	ada.expect(t, http.StatusCreated, "POST /agents", accountBody("bob@example.com"))
	ada.addTickets(t, tickets)
	return ada
}

type openCounts struct{ ada, bob int }

// counts returns the agents' counts, and checks each against the list of that agent's open tickets.
func counts(t *testing.T, c client) openCounts {
	t.Helper()
	count := func(id string) int {
		n := get[Agent](t, c, "/agents/"+id).OpenTickets
		assert.Len(t, get[TicketPage](t, c, "/tickets?status=open&assignee="+id).Tickets, n, id)
		return n
	}
	return openCounts{ada: count("acme/1"), bob: count("acme/2")}
}

func TestCountsFollowATicket(t *testing.T) {
	eachStore(t, func(t *testing.T, s site) {
		ada := twoAgents(t, s, 1)
		for i, step := range []struct {
			field, value string
			expected     openCounts
		}{
			{"assignee", `"acme/1"`, openCounts{ada: 1}},
			{"assignee", `"acme/1"`, openCounts{ada: 1}},
			{"assignee", `"acme/2"`, openCounts{bob: 1}},
			{"status", `"closed"`, openCounts{}},
			{"status", `"closed"`, openCounts{}},
			{"assignee", `"acme/1"`, openCounts{}},
			{"status", `"open"`, openCounts{ada: 1}},
			{"assignee", `null`, openCounts{}},
		} {
			ada.expect(t, http.StatusOK, "PUT /tickets/acme/1/"+step.field, fmt.Sprintf(`{%q:%s}`, step.field, step.value))
			assert.Equal(t, step.expected, counts(t, ada), "step %d", i)
		}
		ada.expect(t, http.StatusNotFound, "PUT /tickets/acme/1/assignee", `{"assignee":"acme/9"}`)
	})
}

func TestAssignmentStartsAgainAfterAConflict(t *testing.T) {
	store := memory.NewSharded()
	rival := twoAgents(t, openSite(t, store, store.Dump), 1)
	counting := testbed.Count(store)
	ada := openSite(t, counting, store.Dump).as(rival.user, rival.password)
	counting.SetHooks(testbed.Hooks{BeforeWrite: func(backend.WritePlan) error {
		counting.SetHooks(testbed.Hooks{})
		rival.expect(t, http.StatusOK, "PUT /tickets/acme/1/assignee", `{"assignee":"acme/2"}`)
		return nil
	}})
	ada.expect(t, http.StatusOK, "PUT /tickets/acme/1/assignee", `{"assignee":"acme/1"}`)
	assert.Equal(t, openCounts{ada: 1}, counts(t, ada))
}

func TestConcurrentChangesKeepTheCountsRight(t *testing.T) {
	const tickets, workers, rounds = 3, 8, 10
	changes := []struct{ field, value string }{
		{"assignee", `"acme/1"`}, {"status", `"closed"`}, {"assignee", `"acme/2"`}, {"assignee", `null`}, {"status", `"open"`},
	}
	eachStore(t, func(t *testing.T, s site) {
		ada := twoAgents(t, s, tickets)
		put := func(number int, field, value string) {
			answer := ada.send(t.Context(), fmt.Sprintf("PUT /tickets/acme/%d/%s", number, field), fmt.Sprintf(`{%q:%s}`, field, value))
			assert.Equal(t, http.StatusOK, answer.Code, answer.Body.String())
		}
		var running sync.WaitGroup
		for worker := range workers {
			running.Go(func() {
				for round := range rounds {
					change := changes[(worker+round)%len(changes)]
					put(1+round%tickets, change.field, change.value)
				}
			})
		}
		running.Wait()
		counts(t, ada)

		// Whichever order the workers took, this leads to one state.
		for i := range tickets {
			running.Go(func() { put(1+i, "status", `"open"`) })
			running.Go(func() { put(1+i, "assignee", `"acme/2"`) })
		}
		running.Wait()
		assert.Equal(t, openCounts{bob: tickets}, counts(t, ada))
	})
}

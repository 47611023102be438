package main

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/automap/automap"
)

func TestBadInputIsRefused(t *testing.T) {
	eachStore(t, func(t *testing.T, s site) {
		ada := s.signUp(t, "acme")
		ada.addTickets(t, 1)
		for _, bad := range []struct{ request, body string }{
			{"GET /tickets?limit=0", ""},
			{"GET /tickets?limit=101", ""},
			{"GET /tickets?status=lost", ""},
			{"GET /tickets?after=nonsense", ""},
			{"GET /tickets/acme/%FF", ""},
			{"GET /tickets/acme/" + strings.Repeat("1", 2000), ""},
			{"GET /tickets/acme/1/comments?offset=-1", ""},
			{"POST /tickets", `{"subject":""}`},
			{"POST /tickets", `{"subject":"Printer jams"} {}`},
			{"POST /tickets/acme/1/comments", `{"kind":"fax"}`},
			{"POST /tickets/acme/1/comments", `{"kind":"note"}`},
			{"PUT /tickets/acme/1/assignee", `{"agent":"acme/1"}`},
			{"PUT /tickets/acme/1/status", `{"status":"lost"}`},
			{"POST /agents", accountBody("")},
			{"POST /agents", `{"email":"bob@example.com","password":"short"}`},
		} {
			ada.expect(t, http.StatusBadRequest, bad.request, bad.body)
		}
		ada.expect(t, http.StatusRequestEntityTooLarge, "POST /tickets", `{"subject":"`+strings.Repeat("x", maxBodyBytes)+`"}`)
	})
}

func TestFailureIsNotBlamedOnTheClient(t *testing.T) {
	for cause, expected := range map[error]int{
		automap.ErrNeedsReindex:          http.StatusInternalServerError,
		automap.ErrCorrupt:               http.StatusInternalServerError,
		automap.ErrOutcomeUnknown:        http.StatusGatewayTimeout,
		errors.New("the server is down"): http.StatusServiceUnavailable,
	} {
		status, message := explain(fmt.Errorf("%sticket: %w", keyPrefix, cause))
		assert.Equal(t, expected, status, cause)
		assert.NotContains(t, message, keyPrefix)
	}
}

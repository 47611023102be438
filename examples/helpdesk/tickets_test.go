package main

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// pages follows the cursors of a list. It returns the ids without "acme/", as in "3 2|1" for two pages.
func pages(t *testing.T, c client, query string) string {
	t.Helper()
	var all []string
	for after := ""; ; {
		page := get[TicketPage](t, c, "/tickets?"+query+"&after="+url.QueryEscape(after))
		var numbers []string
		for _, ticket := range page.Tickets {
			numbers = append(numbers, strings.TrimPrefix(ticket.ID, "acme/"))
		}
		if len(numbers) > 0 {
			all = append(all, strings.Join(numbers, " "))
		}
		if page.Next == "" {
			return strings.Join(all, "|")
		}
		after = page.Next
	}
}

func TestListIsFilteredAndPagedNewestFirst(t *testing.T) {
	eachStore(t, func(t *testing.T, s site) {
		ada := s.signUp(t, "acme")
		ada.addTickets(t, 7)
		for _, number := range []string{"2", "4", "6"} {
			ada.expect(t, http.StatusOK, "PUT /tickets/acme/"+number+"/assignee", `{"assignee":"acme/1"}`)
		}
		for _, number := range []string{"3", "4"} {
			ada.expect(t, http.StatusOK, "PUT /tickets/acme/"+number+"/status", `{"status":"closed"}`)
		}
		for filter, expected := range map[string]string{
			"":                            "7 6|5 4|3 2|1",
			"status=open":                 "7 6|5 2|1",
			"status=closed":               "4 3",
			"assignee=acme/1":             "6 4|2",
			"assignee=acme/9":             "",
			"assignee=none":               "7 5|3 1",
			"assignee=acme/1&status=open": "6 2",
			"assignee=none&status=open":   "7 5|1",
		} {
			assert.Equal(t, expected, pages(t, ada, "limit=2&"+filter), filter)
		}
	})
}

func TestPageHasADefaultSize(t *testing.T) {
	eachStore(t, func(t *testing.T, s site) {
		ada := s.signUp(t, "acme")
		ada.addTickets(t, defaultPageSize+1)
		assert.Len(t, get[TicketPage](t, ada, "/tickets").Tickets, defaultPageSize)
	})
}

func TestCommentsKeepTheirKinds(t *testing.T) {
	eachStore(t, func(t *testing.T, s site) {
		const post, list = "POST /tickets/acme/1/comments", "GET /tickets/acme/1/comments"
		ada := s.signUp(t, "acme")
		ada.expect(t, http.StatusNotFound, post, `{"kind":"call","minutes":5}`)
		ada.expect(t, http.StatusNotFound, list, "")

		ada.addTickets(t, 1)
		assert.JSONEq(t, `[]`, ada.expect(t, http.StatusOK, list, ""))
		ada.expect(t, http.StatusCreated, post, `{"kind":"call","minutes":5}`)
		ada.expect(t, http.StatusCreated, post, `{"kind":"note","text":"A paper clip"}`)
		ada.expect(t, http.StatusCreated, post, `{"kind":"reply","to":"cy@example.com","text":"Fixed"}`)
		ada.expect(t, http.StatusOK, "PUT /tickets/acme/1/status", `{"status":"closed"}`)

		assert.JSONEq(t, `[{"kind":"call","author":"acme/1","minutes":5}, {"kind":"note","author":"acme/1","text":"A paper clip"}]`,
			ada.expect(t, http.StatusOK, list+"?limit=2", ""))
		assert.JSONEq(t, `[{"kind":"reply","author":"acme/1","to":"cy@example.com","text":"Fixed"}]`,
			ada.expect(t, http.StatusOK, list+"?limit=2&offset=2", ""))
	})
}

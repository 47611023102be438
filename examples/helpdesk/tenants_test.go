package main

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/testbed"
)

func TestTenantCannotReachAnothersObjects(t *testing.T) {
	eachStore(t, func(t *testing.T, s site) {
		// One name is the start of the other.
		owner, other := s.signUp(t, "acme"), s.signUp(t, "ac")
		owner.addTickets(t, 1)
		other.addTickets(t, 1)
		before := s.dump()
		for _, id := range []string{"acme/1", "acme%2F1/1", "ac/..%2Facme%2F1", "ac%2F..%2Facme/1", "ac/%7Bacme%7D%2F1", "%2F/1"} {
			other.expect(t, http.StatusNotFound, "GET /agents/"+id, "")
			other.expect(t, http.StatusNotFound, "GET /tickets/"+id, "")
			other.expect(t, http.StatusNotFound, "GET /tickets/"+id+"/comments", "")
			other.expect(t, http.StatusNotFound, "POST /tickets/"+id+"/comments", `{"kind":"call","minutes":5}`)
			other.expect(t, http.StatusNotFound, "PUT /tickets/"+id+"/status", `{"status":"closed"}`)
			other.expect(t, http.StatusNotFound, "PUT /tickets/"+id+"/assignee", `{"assignee":"ac/1"}`)
		}
		other.expect(t, http.StatusNotFound, "PUT /tickets/ac/1/assignee", `{"assignee":"acme/1"}`)
		other.expect(t, http.StatusBadRequest, "PUT /profile", `{"email":"ada@example.com","tenant":"acme"}`)
		assert.Equal(t, before, s.dump())
	})
}

func TestTenantCannotListAnothersTickets(t *testing.T) {
	eachStore(t, func(t *testing.T, s site) {
		acme, other := s.signUp(t, "acme"), s.signUp(t, "ac")
		acme.addTickets(t, 3)
		other.addTickets(t, 2)
		acme.expect(t, http.StatusOK, "PUT /tickets/acme/1/assignee", `{"assignee":"acme/1"}`)

		assert.Equal(t, "ac/2|ac/1", pages(t, other, "limit=1&tenant=acme"))
		for _, assignee := range []string{"acme/1", "*", "\x00"} {
			assert.Empty(t, pages(t, other, "assignee="+url.QueryEscape(assignee)), assignee)
		}
		cursor := get[TicketPage](t, acme, "/tickets?limit=1").Next
		require.NotEmpty(t, cursor)
		other.expect(t, http.StatusBadRequest, "GET /tickets?after="+url.QueryEscape(cursor), "")
	})
}

func TestSignUpCannotEnterAnotherTenant(t *testing.T) {
	eachStore(t, func(t *testing.T, s site) {
		s.signUp(t, "acme")
		before := s.dump()
		for _, name := range []string{"", "acme/", "acme/2", "/acme", "{acme}", "acme:1", "ACME", "acme\n", strings.Repeat("a", 41)} {
			s.visitor.expect(t, http.StatusBadRequest, "POST /tenants", signUpBody(name, "cy@example.com"))
		}
		s.visitor.expect(t, http.StatusConflict, "POST /tenants", signUpBody("acme", "cy@example.com"))
		assert.Equal(t, before, s.dump())
	})
}

func TestSignUpForATakenNameClaimsNoEmail(t *testing.T) {
	store := memory.NewSharded()
	counting := testbed.Count(store)
	s := openSite(t, counting, store.Dump)
	s.signUp(t, "acme")
	counting.Reset()
	s.visitor.expect(t, http.StatusConflict, "POST /tenants", signUpBody("acme", "cy@example.com"))
	assert.Empty(t, counting.Writes())
}

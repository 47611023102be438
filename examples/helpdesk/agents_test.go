package main

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEmailIsUniqueInItsTenant(t *testing.T) {
	const composed, decomposed = "zo\u00e9@example.com", "ZOE\u0301@example.com"
	eachStore(t, func(t *testing.T, s site) {
		acme, zenith := s.signUp(t, "acme"), s.signUp(t, "zenith")
		acme.expect(t, http.StatusCreated, "POST /agents", accountBody(composed))
		acme.expect(t, http.StatusConflict, "POST /agents", accountBody(decomposed))
		acme.expect(t, http.StatusConflict, "PUT /profile", `{"email":"`+decomposed+`"}`)
		zenith.expect(t, http.StatusCreated, "POST /agents", accountBody(composed))
		s.as("acme/"+decomposed, testPassword).expect(t, http.StatusOK, "GET /tickets", "")
	})
}

func TestWrongLoginIsRefused(t *testing.T) {
	eachStore(t, func(t *testing.T, s site) {
		ada := s.signUp(t, "acme")
		for _, c := range []client{
			s.visitor,
			s.as(ada.user, ""),
			s.as(ada.user, "open barley"),
			s.as("acme/", testPassword),
			s.as("acme/bob@example.com", testPassword),
			s.as("zenith/ada@example.com", testPassword),
			s.as("acme/\xff@example.com", testPassword),
			s.as("acme/"+strings.Repeat("a", 2000)+"@example.com", testPassword),
		} {
			c.expect(t, http.StatusUnauthorized, "POST /tickets", `{"subject":"Printer jams"}`)
		}
		assert.Empty(t, get[TicketPage](t, ada, "/tickets").Tickets)
	})
}

// storedHash reads the hash of one of acme's agents from the store, without automap.
func storedHash(t *testing.T, s site, number string) PasswordHash {
	t.Helper()
	var stored struct{ Password PasswordHash }
	require.NoError(t, json.Unmarshal([]byte(s.dump()[keyPrefix+"agent:{acme}/"+number].String), &stored))
	require.True(t, stored.Password.matches(testPassword))
	return stored.Password
}

func TestHashIsStoredAndNeverShown(t *testing.T) {
	eachStore(t, func(t *testing.T, s site) {
		ada := s.as("acme/ada@example.com", testPassword)
		answers := s.visitor.expect(t, http.StatusCreated, "POST /tenants", signUpBody("acme", "ada@example.com")) +
			ada.expect(t, http.StatusCreated, "POST /agents", accountBody("bob@example.com")) +
			ada.expect(t, http.StatusOK, "PUT /profile", `{"email":"ada@example.com","name":"Ada"}`) +
			ada.expect(t, http.StatusOK, "GET /agents/acme/1", "") +
			ada.expect(t, http.StatusCreated, "POST /tickets", `{"subject":"Printer jams"}`) +
			ada.expect(t, http.StatusOK, "PUT /tickets/acme/1/assignee", `{"assignee":"acme/2"}`) +
			ada.expect(t, http.StatusCreated, "POST /tickets/acme/1/comments", `{"kind":"call","minutes":5}`) +
			ada.expect(t, http.StatusOK, "GET /tickets", "")

		first, second := storedHash(t, s, "1"), storedHash(t, s, "2")
		assert.NotEqual(t, first.Key, second.Key, "two salts give one password two hashes")
		for _, secret := range [][]byte{first.Key, first.Salt, second.Key, second.Salt} {
			assert.NotContains(t, answers, base64.StdEncoding.EncodeToString(secret))
		}
		assert.NotContains(t, strings.ToLower(answers), "password")
		for key, entry := range s.dump() {
			assert.NotContains(t, entry.String, testPassword, key)
		}
	})
}

func TestHashSurvivesAnEdit(t *testing.T) {
	eachStore(t, func(t *testing.T, s site) {
		ada := s.signUp(t, "acme")
		before := storedHash(t, s, "1")
		ada.expect(t, http.StatusOK, "PUT /profile", `{"email":"ada@example.org","name":"Ada"}`)
		assert.Equal(t, before, storedHash(t, s, "1"))
		ada.expect(t, http.StatusUnauthorized, "GET /tickets", "")
		assert.Equal(t, "Ada", get[Agent](t, s.as("acme/ada@example.org", testPassword), "/agents/acme/1").Name)
	})
}

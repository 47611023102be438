package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/exampletest"
	"github.com/automap/automap/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestOutput(t *testing.T) { exampletest.Check(t, run, keyPrefix) }

const testPassword = "open sesame"

// site is the API on an empty store.
type site struct {
	visitor client
	dump    func() backend.Dump
}

func openSite(t *testing.T, store backend.Backend, dump func() backend.Dump) site {
	t.Helper()
	desk, err := OpenDesk(t.Context(), store, demoIterations)
	require.NoError(t, err)
	return site{visitor: client{api: newHandler(desk)}, dump: dump}
}

// eachStore runs test in sharded memory, and on a real cluster through each driver.
func eachStore(t *testing.T, test func(*testing.T, site)) {
	t.Run("memory", func(t *testing.T) {
		store := memory.NewSharded()
		test(t, openSite(t, store, store.Dump))
	})
	testbed.On(t, func(t *testing.T, bed *testbed.Bed) {
		test(t, openSite(t, bed.Backend, bed.Dump))
	}, testbed.GoRedisCluster, testbed.RueidisCluster)
}

// signUp creates a tenant, and returns a client for its agent number 1, who is ada@example.com.
func (s site) signUp(t *testing.T, tenant string) client {
	t.Helper()
	s.visitor.expect(t, http.StatusCreated, "POST /tenants", signUpBody(tenant, "ada@example.com"))
	return s.as(tenant+"/ada@example.com", testPassword)
}

func (s site) as(user, password string) client {
	return client{api: s.visitor.api, user: user, password: password}
}

func signUpBody(tenant, email string) string {
	return fmt.Sprintf(`{"tenant":%q,"email":%q,"password":%q}`, tenant, email, testPassword)
}

func accountBody(email string) string {
	return fmt.Sprintf(`{"email":%q,"password":%q}`, email, testPassword)
}

// expect sends a request that must have the given status, and returns the body of the answer.
func (c client) expect(t *testing.T, status int, request, body string) string {
	t.Helper()
	answer := c.send(t.Context(), request, body)
	require.Equal(t, status, answer.Code, "%s as %q: %s", request, c.user, answer.Body)
	return answer.Body.String()
}

func (c client) addTickets(t *testing.T, n int) {
	t.Helper()
	for range n {
		c.expect(t, http.StatusCreated, "POST /tickets", `{"subject":"Printer jams"}`)
	}
}

// get returns the decoded answer to a GET, which must succeed.
func get[T any](t *testing.T, c client, target string) T {
	t.Helper()
	var answer T
	require.NoError(t, json.Unmarshal([]byte(c.expect(t, http.StatusOK, "GET "+target, "")), &answer))
	return answer
}

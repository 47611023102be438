// Helpdesk is an HTTP service for a help desk with many tenants, which can run on a cluster. This file takes two
// tenants through it. Read desk.go first, and then:
//
//	tenants.go    ids that keep a tenant's objects in one slot, and out of other tenants' reach
//	agents.go     an email that is unique in its tenant, and a password hash that is stored but never shown
//	tickets.go    a filtered list, paged by cursor
//	assign.go     one Commit over a ticket and its agents
//	comments.go   a list with entries of several types
//	handler.go    the routes; request.go bounds them, and errors.go chooses their statuses
//
// Anyone may sign up, and each request costs a password hash. A real service would add sessions and rate limits.
//
// It runs in memory, or on the server in REDIS_URL, such as redis://localhost:6379. It touches only keys that start
// with "automap-example:helpdesk:".
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"

	"github.com/automap/automap"
	"github.com/automap/automap/examples/internal/connect"
)

// demoIterations keeps the tour and the tests quick. It is far too few for real passwords.
const demoIterations = 100

func main() {
	if err := run(context.Background(), os.Getenv("REDIS_URL"), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, url string, out io.Writer) error {
	store, disconnect, err := connect.Backend(ctx, url)
	if err != nil {
		return err
	}
	defer disconnect()

	desk, err := OpenDesk(ctx, store, demoIterations)
	if err != nil {
		return err
	}
	if err := errors.Join(removeTenant(ctx, desk, "acme"), removeTenant(ctx, desk, "zenith")); err != nil {
		return err
	}
	api := newHandler(desk)
	visitor := client{api: api}
	ada := client{api: api, user: "acme/ada@example.com", password: "open sesame"}
	cy := client{api: api, user: "zenith/cy@example.com", password: "open barley"}

	// Times are left out, so that each run prints the same.
	created := regexp.MustCompile(`,"created":"[^"]*"`)
	show := func(c client, request, body string) {
		answer := c.send(ctx, request, body)
		fmt.Fprintf(out, "  %s\n    %d %s", request, answer.Code, created.ReplaceAllString(answer.Body.String(), ""))
	}

	fmt.Fprintln(out, "Ada signs up for acme, and adds Bob, but not twice:")
	show(visitor, "POST /tenants", `{"tenant":"acme","email":"ada@example.com","name":"Ada","password":"open sesame"}`)
	show(ada, "POST /agents", `{"email":"bob@example.com","name":"Bob","password":"open wheat"}`)
	show(ada, "POST /agents", `{"email":"BOB@example.com","name":"Bob","password":"open wheat"}`)

	fmt.Fprintln(out, "Two tickets come in, and Bob gets one:")
	show(ada, "POST /tickets", `{"subject":"Printer jams"}`)
	show(ada, "POST /tickets", `{"subject":"Screen flickers"}`)
	show(ada, "PUT /tickets/acme/1/assignee", `{"assignee":"acme/2"}`)
	show(ada, "GET /agents/acme/2", "")
	show(ada, "GET /tickets?status=open&assignee=none", "")

	fmt.Fprintln(out, "Ada comments on it and closes it, which lowers Bob's count:")
	show(ada, "POST /tickets/acme/1/comments", `{"kind":"call","minutes":5}`)
	show(ada, "POST /tickets/acme/1/comments", `{"kind":"note","text":"It was a paper clip"}`)
	show(ada, "GET /tickets/acme/1/comments", "")
	show(ada, "PUT /tickets/acme/1/status", `{"status":"closed"}`)
	show(ada, "GET /agents/acme/2", "")

	fmt.Fprintln(out, "Cy signs up for zenith, and sees nothing of acme. Nor does a visitor:")
	show(visitor, "POST /tenants", `{"tenant":"zenith","email":"cy@example.com","name":"Cy","password":"open barley"}`)
	show(cy, "GET /tickets", "")
	show(cy, "GET /tickets/acme/1", "")
	show(visitor, "GET /tickets/acme/1", "")
	return nil
}

// removeTenant deletes what an earlier run has stored.
func removeTenant(ctx context.Context, desk *Desk, name string) error {
	all := automap.Query{Where: map[string]any{"tenant": name}}
	if _, err := desk.tickets.DeleteWhere(ctx, all); err != nil {
		return err
	}
	if _, err := desk.agents.DeleteWhere(ctx, all); err != nil {
		return err
	}
	return desk.tenants.Delete(ctx, name)
}

// client sends requests straight to a handler, with basic auth if it has a user.
type client struct {
	api            http.Handler
	user, password string
}

// send makes a request, such as "GET /tickets".
func (c client) send(ctx context.Context, request, body string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(request, " ")
	r := httptest.NewRequestWithContext(ctx, method, target, strings.NewReader(body))
	if c.user != "" {
		r.SetBasicAuth(c.user, c.password)
	}
	answer := httptest.NewRecorder()
	c.api.ServeHTTP(answer, r)
	return answer
}

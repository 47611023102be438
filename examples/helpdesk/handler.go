package main

import (
	"math"
	"net/http"
	"strings"

	"github.com/automap/automap"
)

type handler struct{ desk *Desk }

// newHandler returns the API. All but the sign-up needs basic auth, with a user such as "acme/ada@example.com".
// An id goes into a path as it is, so the ticket "acme/7" is at /tickets/acme/7.
func newHandler(desk *Desk) http.Handler {
	h, mux := handler{desk}, http.NewServeMux()
	mux.Handle("POST /tenants", route(http.StatusCreated, h.signUp))
	mux.Handle("PUT /profile", route(http.StatusOK, h.loggedIn(h.setProfile)))
	mux.Handle("POST /agents", route(http.StatusCreated, h.loggedIn(h.addAgent)))
	mux.Handle("GET /agents/{tenant}/{number}", route(http.StatusOK, h.loggedIn(h.showAgent)))
	mux.Handle("POST /tickets", route(http.StatusCreated, h.loggedIn(h.addTicket)))
	mux.Handle("GET /tickets", route(http.StatusOK, h.loggedIn(h.listTickets)))
	mux.Handle("GET /tickets/{tenant}/{number}", route(http.StatusOK, h.loggedIn(h.showTicket)))
	mux.Handle("PUT /tickets/{tenant}/{number}/assignee", route(http.StatusOK, h.loggedIn(h.assign)))
	mux.Handle("PUT /tickets/{tenant}/{number}/status", route(http.StatusOK, h.loggedIn(h.setStatus)))
	mux.Handle("POST /tickets/{tenant}/{number}/comments", route(http.StatusCreated, h.loggedIn(h.addComment)))
	mux.Handle("GET /tickets/{tenant}/{number}/comments", route(http.StatusOK, h.loggedIn(h.listComments)))
	// A browser remembers basic auth, and would send it with a form from another site too.
	return http.NewCrossOriginProtection().Handler(mux)
}

// loggedIn checks the request's password, and gives serve its agent. The request acts for that agent's tenant alone.
func (h handler) loggedIn(serve func(r *http.Request, me *Agent) (any, error)) endpoint {
	return func(r *http.Request) (any, error) {
		user, password, _ := r.BasicAuth()
		tenant, email, _ := strings.Cut(user, idSeparator)
		me, err := h.desk.LogIn(r.Context(), tenant, email, password)
		if err != nil {
			return nil, err
		}
		return serve(r, me)
	}
}

// pathID returns the id in the request's path. The Desk checks whose it is.
func pathID(r *http.Request) string {
	return r.PathValue("tenant") + idSeparator + r.PathValue("number")
}

func (h handler) signUp(r *http.Request) (any, error) {
	var body struct {
		Tenant string `json:"tenant"`
		Account
	}
	if err := readJSON(r, &body); err != nil {
		return nil, err
	}
	return h.desk.SignUp(r.Context(), body.Tenant, body.Account)
}

func (h handler) setProfile(r *http.Request, me *Agent) (any, error) {
	var profile Profile
	if err := readJSON(r, &profile); err != nil {
		return nil, err
	}
	return h.desk.SetProfile(r.Context(), me, profile)
}

func (h handler) addAgent(r *http.Request, me *Agent) (any, error) {
	var account Account
	if err := readJSON(r, &account); err != nil {
		return nil, err
	}
	return h.desk.AddAgent(r.Context(), me.Tenant, account)
}

func (h handler) showAgent(r *http.Request, me *Agent) (any, error) {
	return h.desk.Agent(r.Context(), me.Tenant, pathID(r))
}

func (h handler) addTicket(r *http.Request, me *Agent) (any, error) {
	var body struct {
		Subject string `json:"subject"`
	}
	if err := readJSON(r, &body); err != nil {
		return nil, err
	}
	return h.desk.AddTicket(r.Context(), me.Tenant, body.Subject)
}

func (h handler) listTickets(r *http.Request, me *Agent) (any, error) {
	limit, err := pageSize(r)
	if err != nil {
		return nil, err
	}
	params := r.URL.Query()
	return h.desk.Tickets(r.Context(), me.Tenant, TicketQuery{
		Status:   Status(params.Get("status")),
		Assignee: params.Get("assignee"),
		After:    params.Get("after"),
		Limit:    limit,
	})
}

func (h handler) showTicket(r *http.Request, me *Agent) (any, error) {
	return h.desk.Ticket(r.Context(), me.Tenant, pathID(r))
}

func (h handler) assign(r *http.Request, me *Agent) (any, error) {
	var body struct {
		Assignee string `json:"assignee"` // null takes the ticket from its agent
	}
	if err := readJSON(r, &body); err != nil {
		return nil, err
	}
	return h.desk.Assign(r.Context(), me.Tenant, pathID(r), body.Assignee)
}

func (h handler) setStatus(r *http.Request, me *Agent) (any, error) {
	var body struct {
		Status Status `json:"status"`
	}
	if err := readJSON(r, &body); err != nil {
		return nil, err
	}
	return h.desk.SetStatus(r.Context(), me.Tenant, pathID(r), body.Status)
}

func (h handler) addComment(r *http.Request, me *Agent) (any, error) {
	// JSON cannot be decoded into an interface, so the body has the fields of every kind.
	var body struct {
		Kind    string `json:"kind"`
		To      string `json:"to"`
		Text    string `json:"text"`
		Minutes int    `json:"minutes"`
	}
	if err := readJSON(r, &body); err != nil {
		return nil, err
	}
	author := automap.RefTo[Agent](me.ID)
	var comment Comment
	switch body.Kind {
	case "reply":
		comment = Reply{Author: author, To: body.To, Text: body.Text}
	case "note":
		comment = Note{Author: author, Text: body.Text}
	case "call":
		comment = Call{Author: author, Minutes: body.Minutes}
	default:
		return nil, inputError("kind must be reply, note or call")
	}
	return comment, h.desk.AddComment(r.Context(), me.Tenant, pathID(r), comment)
}

func (h handler) listComments(r *http.Request, me *Agent) (any, error) {
	limit, err := pageSize(r)
	if err != nil {
		return nil, err
	}
	offset, err := intParam(r, "offset", 0, 0, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	return h.desk.Comments(r.Context(), me.Tenant, pathID(r), offset, limit)
}

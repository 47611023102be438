package main

import (
	"context"
	"time"

	"github.com/automap/automap"
)

// Ticket is a customer's request for help.
type Ticket struct {
	automap.Root
	ID      string `json:"id"`
	Tenant  string `json:"tenant"`
	Subject string `json:"subject"`
	Status  Status `json:"status"`
	// Assignee is zero while the ticket is unassigned.
	Assignee automap.Ref[Agent] `json:"assignee"`
	Created  time.Time          `json:"created" automap:"created"`
	// Comments can grow long, so the API serves them in pages of their own.
	Comments automap.AppendList[Comment] `json:"-" automap:"name=comments"`
}

// Status says whether a ticket still needs work.
type Status string

// The statuses.
const (
	Open   Status = "open"
	Closed Status = "closed"
)

func (s Status) validate() error {
	if s != Open && s != Closed {
		return inputError("status must be open or closed")
	}
	return nil
}

// AddTicket creates a ticket that is open and unassigned.
func (d *Desk) AddTicket(ctx context.Context, tenant, subject string) (*Ticket, error) {
	if subject == "" || len(subject) > 200 {
		return nil, inputError("subject must have 1 to 200 bytes")
	}
	id, err := d.nextID(ctx, tenant, "lastTicket")
	if err != nil {
		return nil, err
	}
	ticket := &Ticket{ID: id, Tenant: tenant, Subject: subject, Status: Open}
	if err := d.tickets.Save(ctx, ticket); err != nil {
		return nil, err
	}
	return ticket, nil
}

// Ticket returns one of the tenant's tickets, or automap.ErrNotFound.
func (d *Desk) Ticket(ctx context.Context, tenant, id string) (*Ticket, error) {
	if err := checkOwner(tenant, id); err != nil {
		return nil, err
	}
	return d.tickets.Fetch(ctx, id)
}

// Unassigned is the Assignee of a TicketQuery for the tickets that have none. It is no agent's id, since it has no slash.
const Unassigned = "none"

// TicketQuery selects a page of tickets. An empty Status or Assignee matches every ticket.
type TicketQuery struct {
	Status   Status
	Assignee string
	// After is the Next of the page before.
	After string
	Limit int
}

// TicketPage holds tickets, newest first. Next is empty if no page follows, and may lead to an empty one.
type TicketPage struct {
	Tickets []*Ticket `json:"tickets"`
	Next    string    `json:"next,omitempty"`
}

// Tickets returns a page of the tenant's tickets. A cursor from another tenant or filter is automap.ErrInvalid.
func (d *Desk) Tickets(ctx context.Context, tenant string, q TicketQuery) (TicketPage, error) {
	where := map[string]any{"tenant": tenant}
	if q.Status != "" {
		if err := q.Status.validate(); err != nil {
			return TicketPage{}, err
		}
		where["status"] = q.Status
	}
	if q.Assignee == Unassigned {
		where["assignee"] = nil
	} else if q.Assignee != "" {
		where["assignee"] = q.Assignee
	}
	tickets, next, err := d.tickets.Find(ctx, automap.Query{Where: where, Field: "created", Desc: true, After: q.After, Limit: q.Limit})
	return TicketPage{Tickets: orEmpty(tickets), Next: next}, err
}

// orEmpty replaces a nil slice, which JSON would show as null.
func orEmpty[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

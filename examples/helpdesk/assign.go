package main

import (
	"context"

	"github.com/automap/automap"
)

// Assign gives a ticket to one of the tenant's agents, or to nobody if agentID is empty.
func (d *Desk) Assign(ctx context.Context, tenant, ticketID, agentID string) (*Ticket, error) {
	var assignee automap.Ref[Agent]
	if agentID != "" {
		agent, err := d.Agent(ctx, tenant, agentID)
		if err != nil {
			return nil, err
		}
		assignee = automap.RefTo[Agent](agent.ID)
	}
	return d.updateTicket(ctx, tenant, ticketID, func(ticket *Ticket) { ticket.Assignee = assignee })
}

// SetStatus closes or reopens a ticket. It keeps its assignee.
func (d *Desk) SetStatus(ctx context.Context, tenant, ticketID string, status Status) (*Ticket, error) {
	if err := status.validate(); err != nil {
		return nil, err
	}
	return d.updateTicket(ctx, tenant, ticketID, func(ticket *Ticket) { ticket.Status = status })
}

// updateTicket edits a ticket and corrects its agents' counts, atomically. Transact starts again after each conflict,
// until ctx ends, so the ticket and the agents are fetched inside it.
func (d *Desk) updateTicket(ctx context.Context, tenant, id string, edit func(*Ticket)) (*Ticket, error) {
	var ticket *Ticket
	err := automap.Transact(ctx, func() (changes []automap.Change, err error) {
		ticket, err = d.Ticket(ctx, tenant, id)
		if err != nil {
			return nil, err
		}
		from := ticket.countedFor()
		edit(ticket)
		changes, err = d.moveCount(ctx, from, ticket.countedFor())
		if err != nil {
			return nil, err
		}
		return append(changes, d.tickets.Saving(ticket)), nil
	})
	if err != nil {
		return nil, err
	}
	return ticket, nil
}

// countedFor returns the id of the agent whose OpenTickets includes the ticket, or "" if there is none.
func (t *Ticket) countedFor() string {
	if t.Status != Open {
		return ""
	}
	return t.Assignee.ID()
}

// moveCount returns the changes that move one open ticket from one agent's count to another's. Either id may be empty.
func (d *Desk) moveCount(ctx context.Context, from, to string) ([]automap.Change, error) {
	if from == to {
		return nil, nil
	}
	var changes []automap.Change
	for id, delta := range map[string]int{from: -1, to: +1} {
		if id == "" {
			continue
		}
		agent, err := d.agents.Fetch(ctx, id)
		if err != nil {
			return nil, err
		}
		agent.OpenTickets += delta
		changes = append(changes, d.agents.Saving(agent))
	}
	return changes, nil
}

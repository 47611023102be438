package main

import (
	"context"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
)

const keyPrefix = "automap-example:helpdesk:"

// Desk stores the tenants, with their agents and tickets. It is safe for concurrent use, by any number of processes.
//
// A method that takes a tenant reaches only that tenant's objects, whatever its other arguments are. The tenant must
// be that of an agent whom LogIn returned.
type Desk struct {
	tenants *automap.Repository[Tenant]
	agents  *automap.Repository[Agent]
	tickets *automap.Repository[Ticket]
	// iterations is the PBKDF2 cost of a new password hash.
	iterations int
}

// OpenDesk returns a desk on b, once automap.Check has found nothing wrong with the models or the server.
// It hashes passwords with the given number of iterations, which should be 600,000 or more in production.
func OpenDesk(ctx context.Context, b backend.Backend, iterations int) (*Desk, error) {
	// The ids "acme" and "acme/7" have one hash tag, so a Commit can take any objects of one tenant, on a cluster too.
	prefix, slotPerTenant := automap.WithPrefix(keyPrefix), automap.WithHashTagsBefore(idSeparator)

	tenants, err := automap.NewRepository[Tenant](b, prefix, slotPerTenant)
	if err != nil {
		return nil, err
	}
	agents, err := automap.NewRepository[Agent](b, prefix, slotPerTenant,
		automap.WithUnique("tenant", "email,fold,nfc"),
	)
	if err != nil {
		return nil, err
	}
	tickets, err := automap.NewRepository[Ticket](b, prefix, slotPerTenant,
		automap.WithVariants("kind", commentKinds()),
		// A query never scans, so each combination of filters has an index.
		automap.WithIndex("tenant", "created"),
		automap.WithIndex("tenant", "status", "created"),
		automap.WithIndex("tenant", "assignee", "created"),
		automap.WithIndex("tenant", "assignee", "status", "created"),
	)
	if err != nil {
		return nil, err
	}
	if err := automap.Link(tickets, agents); err != nil {
		return nil, err
	}
	if err := automap.Check(ctx, tenants, agents, tickets); err != nil {
		return nil, err
	}
	return &Desk{tenants: tenants, agents: agents, tickets: tickets, iterations: iterations}, nil
}

package main

import (
	"context"
	"regexp"
	"strconv"
	"strings"

	"github.com/automap/automap"
)

// Tenant is an organisation that uses the desk. The ids of its agents and tickets are its name, a slash and a number.
type Tenant struct {
	automap.Root
	Name string `json:"name" automap:"id"`
	// LastAgent and LastTicket are the highest numbers that have been given out.
	LastAgent  automap.Counter `json:"lastAgent"`
	LastTicket automap.Counter `json:"lastTicket"`
}

const idSeparator = "/"

// A name has no slash. If "acme/x" could be a tenant, its ids would start with "acme/", and so belong to acme too.
var tenantName = regexp.MustCompile(`^[a-z0-9-]{1,40}$`)

// SignUp creates a tenant together with its first agent, or gives automap.ErrExists if the name is taken.
func (d *Desk) SignUp(ctx context.Context, name string, account Account) (*Agent, error) {
	if !tenantName.MatchString(name) {
		return nil, inputError("a tenant's name is 1 to 40 lower-case letters, digits and hyphens")
	}
	// The Commit would refuse a taken name too. But it first claims the email in that tenant's index, so a stranger
	// could hold up the tenant's own writes of that email.
	taken, err := d.tenants.Exists(ctx, name)
	if err != nil {
		return nil, err
	}
	if taken {
		return nil, automap.ErrExists
	}
	agent, err := d.newAgent(name, account)
	if err != nil {
		return nil, err
	}
	agent.ID = makeID(name, 1)
	tenant := &Tenant{Name: name, LastAgent: automap.CounterOf(1)}
	if err := automap.Commit(ctx, d.tenants.Saving(tenant), d.agents.Saving(agent)); err != nil {
		return nil, err
	}
	return agent, nil
}

// nextID returns an unused id from the tenant's counter with the given stored name.
func (d *Desk) nextID(ctx context.Context, tenant, counter string) (string, error) {
	last, err := automap.Open[automap.Counter](d.tenants, automap.Path{tenant, counter})
	if err != nil {
		return "", err
	}
	number, err := last.Incr(ctx, 1)
	if err != nil {
		return "", err
	}
	return makeID(tenant, number), nil
}

func makeID(tenant string, number int64) string {
	return tenant + idSeparator + strconv.FormatInt(number, 10)
}

// checkOwner gives automap.ErrNotFound for an id outside the tenant, so another tenant's object looks like a missing one.
func checkOwner(tenant, id string) error {
	if !strings.HasPrefix(id, tenant+idSeparator) {
		return automap.ErrNotFound
	}
	return nil
}

package main

import (
	"context"
	"errors"
	"net/mail"
	"strings"

	"github.com/automap/automap"
)

// Agent is someone who logs in and works on a tenant's tickets.
type Agent struct {
	automap.Root
	ID     string `json:"id"`
	Tenant string `json:"tenant"`
	Profile
	// OpenTickets counts the open tickets that are assigned to the agent.
	OpenTickets int `json:"openTickets"`
	// Password is stored, and is left out of the API's JSON.
	Password PasswordHash `json:"-" automap:"name=password"`
}

// Profile is the part of an Agent that the agent may edit.
type Profile struct {
	// Email is unique in the tenant, whatever its letter case or Unicode form.
	Email string `json:"email"`
	Name  string `json:"name"`
}

func (p Profile) validate() error {
	address, err := mail.ParseAddress(p.Email)
	// In basic auth, a colon ends the user name.
	if err != nil || address.Address != p.Email || len(p.Email) > 254 || strings.Contains(p.Email, ":") {
		return inputError("email must be a plain address, such as ada@example.com")
	}
	return nil
}

// Account is what it takes to create an agent.
type Account struct {
	Profile
	Password string `json:"password"`
}

// newAgent returns an agent that has no id yet, and is not stored.
func (d *Desk) newAgent(tenant string, account Account) (*Agent, error) {
	if err := account.validate(); err != nil {
		return nil, err
	}
	hash, err := hashPassword(account.Password, d.iterations)
	if err != nil {
		return nil, err
	}
	return &Agent{Tenant: tenant, Profile: account.Profile, Password: hash}, nil
}

// AddAgent creates an agent, or gives automap.ErrDuplicate if the tenant has one with that email.
func (d *Desk) AddAgent(ctx context.Context, tenant string, account Account) (*Agent, error) {
	agent, err := d.newAgent(tenant, account)
	if err != nil {
		return nil, err
	}
	agent.ID, err = d.nextID(ctx, tenant, "lastAgent")
	if err != nil {
		return nil, err
	}
	if err := d.agents.Save(ctx, agent); err != nil {
		return nil, err
	}
	return agent, nil
}

// Agent returns one of the tenant's agents, or automap.ErrNotFound.
func (d *Desk) Agent(ctx context.Context, tenant, id string) (*Agent, error) {
	if err := checkOwner(tenant, id); err != nil {
		return nil, err
	}
	return d.agents.Fetch(ctx, id)
}

// SetProfile replaces the profile of an agent whom LogIn returned. The password and the count stay as they are stored.
func (d *Desk) SetProfile(ctx context.Context, me *Agent, profile Profile) (*Agent, error) {
	if err := profile.validate(); err != nil {
		return nil, err
	}
	return d.agents.Update(ctx, me.ID, func(agent *Agent) error {
		agent.Profile = profile
		return nil
	})
}

var errLogin = errors.New("log in as tenant/email, with that agent's password")

// LogIn returns the tenant's agent who has the email and the password, or else errLogin.
func (d *Desk) LogIn(ctx context.Context, tenant, email, password string) (*Agent, error) {
	if !tenantName.MatchString(tenant) || (Profile{Email: email}).validate() != nil {
		return nil, errLogin
	}
	found, _, err := d.agents.Find(ctx, automap.Query{Where: map[string]any{"tenant": tenant, "email": email}, Limit: 1})
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		// Hash the password anyway, or a quick refusal would show that the email is unknown.
		PasswordHash{Salt: make([]byte, saltBytes), Iterations: d.iterations}.matches(password)
		return nil, errLogin
	}
	agent := found[0]
	if !agent.Password.matches(password) {
		return nil, errLogin
	}
	return agent, nil
}

package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/automap/automap"
)

// touchSession adds the page in arg to a session, which renews it.
func (a *app) touchSession(c call) (string, error) {
	_, err := a.sessions.Upsert(c.ctx, c.id, func(s *session) error {
		s.Pages.Add(c.arg)
		return nil
	})
	return "", err
}

func (a *app) showSession(c call) (string, error) {
	s, err := a.sessions.Fetch(c.ctx, c.id, automap.With("pages"))
	if err != nil {
		return "", err
	}
	deadline, err := a.sessions.Deadline(c.ctx, c.id)
	return fmt.Sprint(s.Pages.Items(), " ", hoursUntil(deadline)), err
}

// endSession gives a session a deadline in the past.
func (a *app) endSession(c call) (string, error) {
	_, err := a.sessions.Update(c.ctx, c.id, func(*session) error { return nil }, automap.ExpireAt(time.Now().Add(-time.Minute)))
	return "", err
}

func (a *app) addEvent(c call) (string, error) {
	return "", a.events.Save(c.ctx, &event{ID: c.id, Lines: automap.AppendListOf("line")})
}

func (a *app) listEvents(c call) (string, error) {
	var ids []string
	for e, err := range a.events.All(c.ctx) {
		if err != nil {
			return "", err
		}
		ids = append(ids, e.ID)
	}
	slices.Sort(ids)
	return fmt.Sprint(ids), nil
}

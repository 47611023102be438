package main

import (
	"strconv"
	"time"

	"github.com/automap/automap"
)

// clubSize is enough members for a look through them to be remembered.
const clubSize = 1100

// foundClub stores a club whose members have no key beneath them.
func (a *app) foundClub(c call) (string, error) {
	club := &narrowClub{ID: c.id}
	for i := range clubSize {
		club.Members.Add(guest{ID: strconv.Itoa(i)})
	}
	return "", a.narrowClubs.Save(c.ctx, club, automap.TTL(time.Hour))
}

// renewClub gives a club the lifetime in arg, through the struct that knows no key beneath a member.
func (a *app) renewClub(c call) (string, error) {
	lifetime, err := time.ParseDuration(c.arg)
	if err != nil {
		return "", err
	}
	_, err = a.narrowClubs.Update(c.ctx, c.id, func(*narrowClub) error { return nil }, automap.TTL(lifetime))
	return "", err
}

// addGuest adds the member in arg, with no key beneath it.
func (a *app) addGuest(c call) (string, error) {
	_, err := a.narrowClubs.Update(c.ctx, c.id, func(club *narrowClub) error {
		club.Members.Add(guest{ID: c.arg})
		return nil
	})
	return "", err
}

// addMember adds the member in arg, with a badge and no visit.
func (a *app) addMember(c call) (string, error) {
	_, err := a.clubs.Update(c.ctx, c.id, func(club *club) error {
		club.Members.Add(&member{ID: c.arg, Badges: automap.List[string]{"new"}})
		return nil
	})
	return "", err
}

// award gives a badge to the member in arg, by its path.
func (a *app) award(c call) (string, error) {
	_, err := automap.UpdateItem(c.ctx, a.clubs, automap.Path{c.id, "members", c.arg}, func(m *member) error {
		m.Badges = append(m.Badges, "award")
		return nil
	})
	return "", err
}

// visit counts a visit of the member in arg, and gives the total.
func (a *app) visit(c call) (string, error) {
	visits, err := automap.Open[automap.Counter](a.clubs, automap.Path{c.id, "members", c.arg, "visits"})
	if err != nil {
		return "", err
	}
	total, err := visits.Incr(c.ctx, 1)
	return strconv.FormatInt(total, 10), err
}

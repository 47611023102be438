package model_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/model"
)

func TestSelect(t *testing.T) {
	m := build(t, reflect.TypeFor[Building]())
	for _, c := range []struct {
		paths    []string
		selected model.Selection
	}{
		{nil, nil},
		{[]string{"visitors"}, model.Selection{"visitors": {}}},
		{[]string{"flats.mail", "flats", "visitors"}, model.Selection{"flats": {"mail": {}}, "visitors": {}}},
		{[]string{"the lobby.visits"}, model.Selection{"the%20lobby": {"visits": {}}}},
		{[]string{"twin.twin.visitors"}, model.Selection{"twin": {"twin": {"visitors": {}}}}},
	} {
		selected, err := m.Select(c.paths)
		assert.NoError(t, err)
		assert.Equal(t, c.selected, selected)
	}
}

func TestSelectTakesANameWithADot(t *testing.T) {
	selected, err := build(t, withField[automap.List[*Flat]](`json:"a.b"`)).Select([]string{"a.b.mail"})
	assert.NoError(t, err)
	assert.Equal(t, model.Selection{"a.b": {"mail": {}}}, selected)
}

func TestSelectRefuses(t *testing.T) {
	const inBuilding = `; the valid names are ["flats" "visitors" "the lobby" "twin"]`
	m := build(t, reflect.TypeFor[Building]())
	for path, message := range map[string]string{
		"":             `Building has nothing to load at ""` + inBuilding,
		"name":         `Building has nothing to load at "name"` + inBuilding,
		"Flats.mail":   `Building has nothing to load at "Flats"` + inBuilding,
		"flatsmail":    `Building has nothing to load at "flatsmail"` + inBuilding,
		"twin.id":      `Building has nothing to load at "id"` + inBuilding,
		"flats.":       `Flat has nothing to load at ""; the valid names are ["mail"]`,
		"visitors.ID":  `Person has nothing to load at "ID"; no name is valid there`,
		"flats.mail.x": `string has nothing to load at "x"; no name is valid there`,
	} {
		_, err := m.Select([]string{"visitors", path})
		assert.ErrorIs(t, err, fault.ErrInvalid, path)
		assert.ErrorContains(t, err, `With("`+path+`")`)
		assert.ErrorContains(t, err, message)
	}
}

func TestRoute(t *testing.T) {
	type hop struct{ label, rel, item string }
	m := build(t, reflect.TypeFor[Building]())
	for path, expected := range map[string][]hop{
		"flats":            {{"Building.Flats", ":flats", ""}},
		"visitors/a:b":     {{"Building.Visitors", ":visitors", "a:b"}},
		"flats/101/mail":   {{"Building.Flats", ":flats", "101"}, {"Flat.Mail", ":mail", ""}},
		"the lobby/visits": {{"Lobby.Visits", ":the%20lobby:visits", ""}},
	} {
		route, err := m.Route(strings.Split(path, "/"))
		assert.NoError(t, err, path)
		var hops []hop
		for _, h := range route {
			hops = append(hops, hop{h.Label, h.Rel, h.ItemID})
		}
		assert.Equal(t, expected, hops)
	}
}

func TestRouteRefuses(t *testing.T) {
	const inBuilding = `; the valid names are ["flats" "visitors" "the lobby"]`
	m := build(t, reflect.TypeFor[Building]())
	for _, c := range []struct {
		path    []string
		message string
	}{
		{nil, "ends at model_test.Building, before any list or lazy field" + inBuilding},
		{[]string{"the lobby"}, `ends at model_test.Lobby, before any list or lazy field; the valid names are ["visits"]`},
		{[]string{"name"}, `Building has no list or lazy field "name"` + inBuilding},
		{[]string{"twin"}, `Building has no list or lazy field "twin"` + inBuilding},
		{[]string{"flats", "101", "Mail"}, `Flat has no list or lazy field "Mail"; the valid names are ["mail"]`},
		{[]string{"visitors", "bob", "Name"}, `Person has no list or lazy field "Name"; no name is valid there`},
		{[]string{"flats", "101", "mail", "0"}, "AppendList has no items to name"},
		{[]string{"the lobby", "visits", "0"}, "goes on after Lobby.Visits, and a Counter has no items to name"},
	} {
		_, err := m.Route(c.path)
		assert.ErrorIs(t, err, fault.ErrInvalid, c.path)
		assert.ErrorContains(t, err, c.message)
	}
}

func TestRouteChecksTheIDsOfItems(t *testing.T) {
	m := build(t, reflect.TypeFor[Building]())
	for id, class := range map[string]error{"": fault.ErrInvalid, "\xff": fault.ErrInvalid, strings.Repeat("x", 1025): fault.ErrTooLarge} {
		_, err := m.Route([]string{"flats", id, "mail"})
		assertAbout(t, err, class, "Building.Flats")
	}
}

func TestARouteHasAtMost100Levels(t *testing.T) {
	type tree struct {
		Base
		Kids automap.List[*tree]
	}
	m := build(t, reflect.TypeFor[tree]())
	route, err := m.Route(slices.Repeat([]string{"Kids", "a"}, 100))
	assert.NoError(t, err)
	assert.Len(t, route, 100)

	_, err = m.Route(slices.Repeat([]string{"Kids", "a"}, 101))
	assert.ErrorIs(t, err, fault.ErrTooLarge)
	assert.ErrorContains(t, err, "more than 100 levels")
}

// assertAbout checks the class of an error, and the label of the field that it is about.
func assertAbout(t *testing.T, err, class error, label string) {
	t.Helper()
	var located *fault.Located
	if assert.ErrorIs(t, err, class) && assert.ErrorAs(t, err, &located) {
		assert.Equal(t, label, located.Field)
	}
}

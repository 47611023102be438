package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/automap/automap"
)

var built = time.Date(2001, 2, 3, 4, 5, 6, 7, time.UTC)

func newEstate(id, email string) *estate {
	return &estate{
		ID: id, Email: email, Code: "code-" + id, Town: "York", Floors: -1, Area: 0.5, Open: true, Built: built,
		Styles: []string{"old", "red"}, Owner: automap.RefTo[person]("ann"),
		Flats: automap.List[*flat]{
			{ID: "1:a", Beds: 1, Note: "<é>", Rooms: automap.List[string]{"hall", "bath"}, Mail: automap.AppendListOf("hi")},
			{ID: "2", Beds: 2, Rooms: automap.List[string]{"loft"}, Mail: automap.AppendListOf("bye")},
		},
		Visitors: automap.LazyListOf(guest{ID: "v2"}, guest{ID: "v1"}),
		Log:      automap.AppendListOf("built"),
		Visits:   automap.CounterOf(7),
		Photo:    automap.ValueOf([]byte{0, 0xff}),
		Labels:   automap.SetOf("x"),
		Scores:   automap.SortedSetOf(automap.Scored[string]{Member: "p", Score: 0.1}),
		Keys:     automap.MapOf(map[string]guest{"door": {ID: "v1"}}),
	}
}

// create stores an estate with the email in arg, and its owner.
func (a *app) create(c call) (string, error) {
	if err := a.people.Replace(c.ctx, &person{ID: "ann", Name: "Ann"}); err != nil {
		return "", err
	}
	return "", a.estates.Save(c.ctx, newEstate(c.id, c.arg))
}

func (a *app) replace(c call) (string, error) {
	return "", a.estates.Replace(c.ctx, newEstate(c.id, c.arg))
}

// show gives the whole estate as JSON, with the name of its owner and without the times of its writes.
func (a *app) show(c call) (string, error) {
	e, err := a.estates.Fetch(c.ctx, c.id, automap.With("owner", "flats.mail", "visitors", "log", "visits", "photo", "labels", "scores", "keys"))
	if err != nil {
		return "", err
	}
	if e.Created.IsZero() || e.Updated.Before(e.Created) || e.Owner.Value() == nil {
		return "", fmt.Errorf("created %v, updated %v, owner %v", e.Created, e.Updated, e.Owner.Value())
	}
	e.Created, e.Updated = time.Time{}, time.Time{}
	text, err := json.Marshal(struct {
		*estate
		OwnerName string `json:"ownerName"`
	}{e, e.Owner.Value().Name})
	return string(text), err
}

// update changes the indexed fields and each kind of list, and moves the estate to the town in arg.
func (a *app) update(c call) (string, error) {
	_, err := a.estates.Update(c.ctx, c.id, func(e *estate) error {
		e.Town, e.Floors, e.Styles = c.arg, 3, []string{"red", "tall"}
		e.Flats[0].Rooms = append(e.Flats[0].Rooms, "den")
		e.Flats = automap.List[*flat]{{ID: "0", Mail: automap.AppendListOf("new")}, e.Flats[0]}
		e.Visitors.Remove("v2")
		e.Visitors.Add(guest{ID: "v0"})
		e.Log.Add("moved")
		return nil
	})
	return "", err
}

func (a *app) updateNarrow(c call) (string, error) {
	_, err := a.narrowEstates.Update(c.ctx, c.id, func(e *narrowEstate) error {
		e.Edits++
		e.Flats[len(e.Flats)-1].Beds += 10
		return nil
	})
	return "", err
}

// updateFlat changes the flat in arg by its path.
func (a *app) updateFlat(c call) (string, error) {
	_, err := automap.UpdateItem(c.ctx, a.estates, automap.Path{c.id, "flats", c.arg}, func(f *flat) error {
		f.Note = "painted"
		return nil
	})
	return "", err
}

// writeLive writes to each field that needs no Save.
func (a *app) writeLive(c call) (string, error) {
	e, err := a.estates.Fetch(c.ctx, c.id)
	if err != nil {
		return "", err
	}
	_, appended := e.Flats[0].Mail.Append(c.ctx, "live")
	_, counted := e.Visits.Incr(c.ctx, 5)
	_, inserted := e.Labels.Insert(c.ctx, "y")
	return "", errors.Join(appended, counted, inserted,
		e.Photo.Put(c.ctx, []byte("png")), e.Scores.Put(c.ctx, "q", -2), e.Keys.Put(c.ctx, "gate", guest{ID: "v0"}))
}

// assignLive assigns to fields that it has loaded.
func (a *app) assignLive(c call) (string, error) {
	_, err := a.estates.Update(c.ctx, c.id, func(e *estate) error {
		e.Visits, e.Log = automap.CounterOf(e.Visits.Value()*2), automap.AppendListOf[string]()
		return nil
	}, automap.With("visits", "log"))
	return "", err
}

// renew gives the estate the lifetime in arg, or none for "0".
func (a *app) renew(c call) (string, error) {
	lifetime, err := time.ParseDuration(c.arg)
	if err != nil {
		return "", err
	}
	option := automap.Persist()
	if lifetime != 0 {
		option = automap.TTL(lifetime)
	}
	_, err = a.estates.Update(c.ctx, c.id, func(*estate) error { return nil }, option)
	return "", err
}

func (a *app) lifetime(c call) (string, error) {
	deadline, err := a.estates.Deadline(c.ctx, c.id)
	return hoursUntil(deadline), err
}

func hoursUntil(deadline time.Time) string {
	if deadline.IsZero() {
		return "for ever"
	}
	return fmt.Sprintf("%.0fh", time.Until(deadline).Hours())
}

func (a *app) delete(c call) (string, error) { return "", a.estates.Delete(c.ctx, c.id) }

func (a *app) reindex(c call) (string, error) { return "", a.estates.Reindex(c.ctx) }

// ranges has a query for each index that is not searched by a text.
var ranges = map[string]automap.Query{
	"floors": {Field: "floors", Min: -5, Max: 5, Desc: true},
	"area":   {Field: "area", Min: 0.25, Max: 1},
	"open":   {Field: "open", In: []any{true}},
	"built":  {Field: "built", Min: built, Max: built},
}

// find lists the estates that have the text in arg in the field in id, or that lie in that field's range.
func (a *app) find(c call) (string, error) {
	q, isRange := ranges[c.id]
	if !isRange {
		q = automap.Query{Field: c.id, In: []any{c.arg}}
	}
	found, _, err := a.estates.Find(c.ctx, q)
	if err != nil {
		return "", err
	}
	var ids []string
	for _, e := range found {
		ids = append(ids, e.ID)
	}
	count, err := a.estates.Count(c.ctx, q)
	return fmt.Sprint(count, " ", ids), err
}

// swap exchanges the unique codes of two estates in one Commit.
func (a *app) swap(c call) (string, error) {
	one, err := a.estates.Fetch(c.ctx, c.id)
	if err != nil {
		return "", err
	}
	other, err := a.estates.Fetch(c.ctx, c.arg)
	if err != nil {
		return "", err
	}
	one.Code, other.Code = other.Code, one.Code
	return "", automap.Commit(c.ctx, a.estates.Saving(one), a.estates.Saving(other))
}

func (a *app) deleteTown(c call) (string, error) {
	count, err := a.estates.DeleteWhere(c.ctx, automap.Query{Field: "town", In: []any{c.id}})
	return fmt.Sprint(count), err
}

// totals gives what contend has added to an estate: the edits, the visits, and the log in sorted order.
func (a *app) totals(c call) (string, error) {
	e, err := a.estates.Fetch(c.ctx, c.id, automap.With("visits", "log"))
	if err != nil {
		return "", err
	}
	log := slices.Sorted(slices.Values(e.Log.Items()))
	return fmt.Sprintf("edits %d, visits %d, log %s", e.Edits, e.Visits.Value(), strings.Join(log, " ")), nil
}

package property_test

import (
	"slices"
	"strings"

	"github.com/automap/automap"
)

// Estate is the root. It holds Parts embedded, in a plain struct and behind a pointer.
type Estate struct {
	automap.Root
	ID string `json:"id"`
	Indexed
	Parts
	Wing  Parts  `json:"wing"`
	Annex *Parts `json:"annex,omitempty"`
}

type Indexed struct {
	Rank int      `json:"rank" automap:"index"`
	Code string   `json:"code" automap:"unique"`
	Tags []string `json:"tags" automap:"index"`
}

// Parts has a field of each type.
type Parts struct {
	Text   string                     `json:"text"`
	Units  automap.List[*Unit]        `json:"units"`
	Rooms  automap.LazyList[*Room]    `json:"rooms"`
	Rows   automap.List[Row]          `json:"rows"`
	Notes  automap.LazyList[Row]      `json:"notes"`
	Log    automap.AppendList[string] `json:"log"`
	Hits   automap.Counter            `json:"hits"`
	Motto  automap.Value[string]      `json:"motto"`
	Keys   automap.Set[string]        `json:"keys"`
	Scores automap.SortedSet[string]  `json:"scores"`
	Attrs  automap.Map[int]           `json:"attrs"`
}

// Unit has all its markers at the top of its document, and Room has not.
type (
	Unit struct {
		ID string `json:"id"`
		Parts
	}
	Room struct {
		ID string `json:"id"`
		Parts
		Annex *Parts `json:"annex,omitempty"`
	}
)

// Row has no id, and neither have its cells.
type Row struct {
	Text  string            `json:"text"`
	Cells automap.List[int] `json:"cells"`
}

// holder is any struct that has Parts. wing and annex are nil if its type has none.
type holder struct {
	*Parts
	wing  *Parts
	annex **Parts
}

func (e *Estate) holder() holder { return holder{&e.Parts, &e.Wing, &e.Annex} }
func (u *Unit) holder() holder   { return holder{Parts: &u.Parts} }
func (r *Room) holder() holder   { return holder{Parts: &r.Parts, annex: &r.Annex} }

// at follows a path through what is in memory.
func (h holder) at(path []string) holder {
	if len(path) == 0 {
		return h
	}
	switch path[0] {
	case "wing":
		return holder{Parts: h.wing}.at(path[1:])
	case "annex":
		return holder{Parts: *h.annex}.at(path[1:])
	case "units":
		return h.Units[slices.IndexFunc(h.Units, func(u *Unit) bool { return u.ID == path[1] })].holder().at(path[2:])
	}
	rooms := h.Rooms.Items()
	return rooms[slices.IndexFunc(rooms, func(r *Room) bool { return r.ID == path[1] })].holder().at(path[2:])
}

func mapped[A, B any](from []A, convert func(A) B) []B {
	to := make([]B, len(from))
	for i, a := range from {
		to[i] = convert(a)
	}
	return to
}

// The functions below make new Go values from nodes of the model that were never saved.

func newEstate(n *node) *Estate {
	return &Estate{ID: n.id, Indexed: newIndexed(n), Parts: *newParts(n), Wing: *newParts(n.wing), Annex: newParts(n.annex)}
}

func newIndexed(n *node) Indexed { return Indexed{n.rank, n.code, strings.Fields(n.tags)} }
func newUnit(n *node) *Unit      { return &Unit{n.id, *newParts(n)} }
func newRoom(n *node) *Room      { return &Room{n.id, *newParts(n), newParts(n.annex)} }
func newRow(r row) Row           { return Row{r.Text, slices.Clone(r.Cells)} }

func newParts(n *node) *Parts {
	if n == nil {
		return nil
	}
	p := &Parts{Text: n.text, Units: mapped(n.units, newUnit), Rows: mapped(n.rows, newRow)}
	rooms := mapped(n.rooms, newRoom)
	if n.roomsLoaded {
		p.Rooms = automap.LazyListOf(rooms...)
	} else if len(rooms) > 0 {
		p.Rooms.Add(rooms...)
	}
	if n.notesLoaded {
		p.Notes = automap.LazyListOf(mapped(n.notes, newRow)...)
	}
	for i, v := range n.values {
		if v.assigned {
			valueFields[i].assign(p, v.history)
		}
	}
	return p
}

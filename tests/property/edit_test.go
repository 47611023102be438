package property_test

import (
	"slices"
	"strconv"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
)

// An editor draws a change, makes it to the node n, and returns the same change for the real struct.
// stored is what the store holds at n's place, or nil.
type editor func(t *rapid.T, n, stored *node) func(holder)

var editors = []editor{
	addUnit, removeUnit, addRoom, removeRoom, loadRooms, reorderUnits, reorderRooms, setText, setRooms, setAnnex,
	editRows, addNotes, loadNotes, removeNote, addToLog, assignValue,
}

// drawEdits changes the copy top, and returns the same changes for the real struct.
func drawEdits(t *rapid.T, top, stored *node) func(holder) {
	edits := several(t, "edits", 0, 6, func() func(holder) {
		at := pick(t, "place", top.places())
		t.Logf("edit at %q", at.path)
		edit := pick(t, "editor", editors)(t, at.node, stored.at(at.path))
		return func(h holder) { edit(h.at(at.path)) }
	})
	return func(h holder) {
		for _, edit := range edits {
			edit(h)
		}
	}
}

// drawEstateEdits is drawEdits for a root, with its indexed fields.
func drawEstateEdits(t *rapid.T, top, stored *node) func(*Estate) {
	if oneIn(t, "change indexed", 4) {
		drawIndexed(t, top)
	}
	edit, now := drawEdits(t, top, stored), *top
	return func(e *Estate) {
		e.Indexed = newIndexed(&now)
		edit(e.holder())
	}
}

func nothing(holder) {}

func setText(t *rapid.T, n, _ *node) func(holder) {
	text := pick(t, "text", words)
	n.text = text
	return func(h holder) { h.Text = text }
}

// addUnit puts a new unit anywhere. If its id is taken, the unit that had it goes.
func addUnit(t *rapid.T, n, _ *node) func(holder) {
	unit := drawNode(t, unitKind, pick(t, "id", itemIDs), between(t, "levels", 0, 1))
	n.units = without(n.units, unit.id)
	at := between(t, "position", 0, len(n.units))
	n.units = slices.Insert(n.units, at, unit.frozen())
	return func(h holder) { h.Units = slices.Insert(withoutUnit(h.Units, unit.id), at, newUnit(unit)) }
}

func withoutUnit(units []*Unit, id string) []*Unit {
	return slices.DeleteFunc(units, func(u *Unit) bool { return u.ID == id })
}

func removeUnit(t *rapid.T, n, _ *node) func(holder) {
	if len(n.units) == 0 {
		return nothing
	}
	id := pick(t, "unit", n.units).id
	n.units = without(n.units, id)
	return func(h holder) { h.Units = withoutUnit(h.Units, id) }
}

func reorderUnits(t *rapid.T, n, _ *node) func(holder) {
	order := drawOrder(t, len(n.units))
	n.units = reordered(n.units, order)
	return func(h holder) { h.Units = reordered(h.Units, order) }
}

func addRoom(t *rapid.T, n, _ *node) func(holder) {
	room := drawNode(t, roomKind, pick(t, "id", itemIDs), between(t, "levels", 0, 1))
	n.rooms = put(n.rooms, room.frozen())
	return func(h holder) { h.Rooms.Add(newRoom(room)) }
}

func removeRoom(t *rapid.T, n, _ *node) func(holder) {
	id := pick(t, "id", itemIDs)
	n.rooms, n.roomsRemoved = without(n.rooms, id), append(n.roomsRemoved, id)
	return func(h holder) { h.Rooms.Remove(id) }
}

func setRooms(t *rapid.T, n, _ *node) func(holder) {
	rooms := drawItems(t, roomKind, 3, 0)
	n.rooms, n.roomsLoaded = mapped(rooms, (*node).frozen), true
	return func(h holder) { h.Rooms.Set(mapped(rooms, newRoom)) }
}

func reorderRooms(t *rapid.T, n, stored *node) func(holder) {
	load := loadRooms(t, n, stored)
	if !n.roomsLoaded {
		return load
	}
	order, inPlace := drawOrder(t, len(n.rooms)), oneIn(t, "in place", 2)
	n.rooms = reordered(n.rooms, order)
	return func(h holder) {
		load(h)
		rooms := reordered(h.Rooms.Items(), order)
		if inPlace {
			copy(h.Rooms.Items(), rooms)
		} else {
			h.Rooms.Set(rooms)
		}
	}
}

// loadError returns the class of error that a Load beneath n gives.
func loadError(n, stored *node) error {
	switch {
	case !n.placed:
		return automap.ErrInvalid
	case stored == nil:
		return automap.ErrNotFound
	}
	return nil
}

func loadRooms(t *rapid.T, n, stored *node) func(holder) {
	if n.roomsLoaded {
		return nothing
	}
	want := loadError(n, stored)
	if want == nil {
		n.rooms, n.roomsLoaded = put(without(stored.fetched([]string{"rooms"}).rooms, n.roomsRemoved...), n.rooms...), true
	}
	return func(h holder) { require.ErrorIs(t, testbed.ErrOf(h.Rooms.Load(t.Context())), want) }
}

// setAnnex puts a new struct behind the pointer, or nil.
func setAnnex(t *rapid.T, n, _ *node) func(holder) {
	if n.kind < roomKind {
		return nothing
	}
	var annex *node
	if oneIn(t, "annex", 2) {
		annex = drawNode(t, partsKind, "", 1)
	}
	n.annex = annex.frozen()
	return func(h holder) { *h.annex = newParts(annex) }
}

// editRows replaces a stretch of the rows, and then reorders them all.
func editRows(t *rapid.T, n, _ *node) func(holder) {
	from := between(t, "from", 0, len(n.rows))
	to, rows := between(t, "to", from, len(n.rows)), drawRows(t)
	n.rows = slices.Concat(n.rows[:from], rows, n.rows[to:])
	order := drawOrder(t, len(n.rows))
	n.rows = reordered(n.rows, order)
	return func(h holder) { h.Rows = reordered(slices.Replace(h.Rows, from, to, mapped(rows, newRow)...), order) }
}

func addNotes(t *rapid.T, n, _ *node) func(holder) {
	rows := drawRows(t)
	n.notes = slices.Concat(n.notes, rows)
	return func(h holder) { h.Notes.Add(mapped(rows, newRow)...) }
}

func loadNotes(t *rapid.T, n, stored *node) func(holder) {
	if n.notesLoaded {
		return nothing
	}
	want := loadError(n, stored)
	if want == nil {
		n.notes, n.notesLoaded = slices.Concat(stored.notes, n.notes), true
	}
	return func(h holder) { require.ErrorIs(t, testbed.ErrOf(h.Notes.Load(t.Context())), want) }
}

func removeNote(t *rapid.T, n, stored *node) func(holder) {
	load := loadNotes(t, n, stored)
	if !n.notesLoaded || len(n.notes) == 0 {
		return load
	}
	at := between(t, "position", 0, len(n.notes)-1)
	n.notes = slices.Concat(n.notes[:at], n.notes[at+1:])
	return func(h holder) {
		load(h)
		h.Notes.Remove(strconv.Itoa(at))
	}
}

func addToLog(t *rapid.T, n, _ *node) func(holder) {
	entries, log := drawWords(t, 1), &n.values[logField]
	log.history, log.added = slices.Concat(log.history, entries), slices.Concat(log.added, entries)
	return func(h holder) { h.Log.Add(entries...) }
}

func assignValue(t *rapid.T, n, _ *node) func(holder) {
	field := drawAssignment(t, n)
	history := n.values[field].history
	return func(h holder) { valueFields[field].assign(h.Parts, history) }
}

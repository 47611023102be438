package soak_test

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/automap/automap"
)

// draft is a copy of an object that is being edited.
type draft struct {
	*client
	*Fields
	object object
	// hadLoaded and everInMemory are the copy's records.
	hadLoaded, everInMemory view
	*write
	arg argument
}

// edit is one change to a copy, which takes effect at its next write. run reports whether the change was possible.
// The model reads the root and its Lists from the copy, so only an edit of a lazy field has to describe itself.
type edit struct {
	name string
	run  func(*draft) bool
}

const setUnique = "set a unique field"

var indexedEdits = []edit{
	{"set an indexed field", func(d *draft) bool {
		d.object.setGroup(pick(d.client, groups))
		return true
	}},
	{setUnique, func(d *draft) bool {
		d.Email = pick(d.client, emails)
		if d.oddSpellings && d.chance(0.5) {
			d.Email = address(strings.ToUpper(string(d.Email)))
		}
		return true
	}},
	{"clear a unique field", func(d *draft) bool {
		had := d.Email != ""
		d.Email = ""
		return had
	}},
}

// eagerEdits come before those of lazy fields, so that no room is removed after its notes were edited.
var eagerEdits = []edit{
	{"set a Ref", func(d *draft) bool {
		d.Owner = automap.RefTo[plain](strconv.Itoa(pick(d.client, ids)))
		return true
	}},
	{"add to a List", (*draft).addRoom},
	{"remove from a List", func(d *draft) bool {
		if len(d.Rooms) == 0 {
			return false
		}
		d.Rooms = d.Rooms[1:]
		return true
	}},
	{"reorder a List", func(d *draft) bool {
		slices.Reverse(d.Rooms)
		return len(d.Rooms) > 1
	}},
	{"change a nested List", func(d *draft) bool {
		if len(d.Rooms) == 0 {
			return false
		}
		// The room's own fields stay, so that only the nested list tells UpdateItem of the change.
		d.changeLamps(pick(d.client, d.Rooms), d.token)
		return true
	}},
}

var lazyEditTable = slices.Concat(assignments(), []edit{
	{"AppendList.Add", func(d *draft) bool { return d.addEntry(log) }},
	{"AppendList.Add in an item", func(d *draft) bool { return d.addEntry(pick(d.client, roomSlots).notes) }},
	{"LazyList.Add", func(d *draft) bool {
		return d.change(guests,
			func() { d.Guests.Add(guest{d.arg.key, d.token}) },
			func(stored string) string { return put(stored, entry(d.arg.key, d.token)) })
	}},
	{"LazyList.Remove", func(d *draft) bool {
		return d.change(guests,
			func() { d.Guests.Remove(d.arg.key) },
			func(stored string) string { return without(stored, d.arg.key) })
	}},
	{"LazyList.Set", func(d *draft) bool {
		all := []guest{{d.arg.key, d.token}, {"z", d.token}}
		return d.change(guests, func() { d.Guests.Set(all) }, func(string) string { return spellGuests(all) })
	}},
})

func assignments() []edit {
	var table []edit
	for _, f := range lazyFields {
		table = append(table, edit{"assign " + f.name, func(d *draft) bool {
			h := handlesOf(d.object)
			if !h.has(f.place) || d.changes[f.place] != nil {
				return false
			}
			_, wasInMemory := d.everInMemory[f.place]
			d.assign(f.place, f.assign(h, d.arg), d.hadLoaded, wasInMemory)
			return true
		}})
	}
	return table
}

// change edits a lazy field that the write has not edited yet. effect is what that does to the stored content.
func (d *draft) change(p place, inMemory func(), effect func(stored string) string) bool {
	if d.changes[p] != nil {
		return false
	}
	inMemory()
	d.changes[p] = effect
	return true
}

func (d *draft) addEntry(p place) bool {
	list := handlesOf(d.object).logs[p]
	return list != nil && d.change(p, func() { list.Add(d.token) }, func(stored string) string { return appended(stored, d.token) })
}

func (d *draft) addRoom() bool {
	slot := pick(d.client, roomSlots)
	if d.room(slot.id) != nil {
		return false
	}
	d.Rooms = append(d.Rooms, &room{ID: slot.id, Stamp: d.token, Lamps: automap.List[string]{d.token}})
	return true
}

func (c *client) changeLamps(r *room, token string) {
	if c.chance(0.3) {
		r.Lamps = nil
		return
	}
	r.Lamps = append(r.Lamps[len(r.Lamps)/2:], token)
}

// try makes random edits from a table.
func (d *draft) try(table []edit, n int) {
	for range n {
		if e := pick(d.client, table); e.run(d) {
			d.edits = append(d.edits, e.name)
		}
	}
}

// edit changes a copy at random, and returns the write that would store it.
func (u *user[T]) edit(c *replica[T], token string, life lifetime) *write {
	table := slices.Concat(indexedEdits, eagerEdits)
	if u.hasTuples {
		table = append(table, tupleEdits...)
	}
	w := u.editWith(table, c, token, life)
	u.meddle(asObject(c.value).fields().ID, w.lazyEdits)
	return w
}

// editUnindexed is edit for a write that takes one round trip.
func (u *user[T]) editUnindexed(c *replica[T], life lifetime) *write {
	return u.editWith(eagerEdits, c, u.newToken(), life)
}

func (u *user[T]) editWith(eager []edit, c *replica[T], token string, life lifetime) *write {
	o := asObject(c.value)
	w := &write{
		role: saves, history: u.histories[o.fields().ID], kind: u.kind, token: token, baseRev: o.Rev(), lifetime: life,
		lazyEdits: newLazyEdits(), discarded: view{},
	}
	maps.Copy(c.everInMemory, lazyView(o))
	d := &draft{
		client: u.client, Fields: o.fields(), object: o, hadLoaded: c.loaded, everInMemory: c.everInMemory, write: w,
		arg: u.argument(token),
	}
	before := handlesOf(o)
	d.Stamp = token
	lazyEdits := u.random.IntN(4)
	if d.Group == 0 {
		// A new object starts with many keys, so that there is something to lose.
		w.role, lazyEdits = creates, 6
		o.setGroup(pick(u.client, groups))
		d.Tenant = pick(u.client, tenants)
		d.addRoom()
	}
	d.try(eager, u.random.IntN(2+len(eager)/5))
	for _, e := range eager {
		if u.favoured[e.name] {
			d.try([]edit{e}, 1)
		}
	}
	d.try(lazyEditTable, lazyEdits)
	w.eager = eagerView(o)
	u.claimants.add(d.ID, u.claimsOf(w.eager))
	for _, slot := range roomSlots {
		if before.has(slot.notes) && d.room(slot.id) == nil {
			_, wasInMemory := c.everInMemory[slot.notes]
			w.discard(slot.notes, c.loaded, wasInMemory)
		}
	}
	guardMoves(w)
	return w
}

// newCopy returns an object that has only its id.
func newCopy[T any](id int) *replica[T] {
	value := new(T)
	asObject(value).fields().ID = id
	return replicaOf(value)
}

// settle records how a write of a copy ended. The client goes on with a copy that was stored, and drops any other.
func (u *user[T]) settle(c *replica[T], w *write, r result) {
	o := asObject(c.value)
	w.record(r, o.Rev())
	if r.outcome != ok {
		delete(u.held, o.fields().ID)
		return
	}
	// A consumer keeps the copy that it has deleted, as a second consumer would have it.
	u.held[o.fields().ID] = c
	if w.role == deletes {
		return
	}
	for _, name := range w.edits {
		u.tally.count(name, ok)
	}
	if w.lifetime.name != "" {
		u.tally.count(w.lifetime.name, ok)
	}
	h := handlesOf(o)
	for p, was := range c.loaded {
		if !h.has(p) {
			delete(c.loaded, p)
		} else if change := w.changes[p]; change != nil {
			c.loaded[p] = change(was)
		}
	}
}

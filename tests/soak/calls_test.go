package soak_test

import (
	"context"

	"github.com/automap/automap"
)

// call is one thing that a client can do. run makes it for the object with the given id, and records what it learns.
type call[T any] struct {
	name   string
	weight int
	run    func(u *user[T], id int)
}

// Other calls make these on their way.
const (
	createCall = "Save a new object"
	fetchCall  = "Fetch"
	deleteCall = "Delete"
)

const severalCall = "Commit of several"

// outracedDeleteCall is a Delete of which every write that the rev guards is refused, as beside a busy rival.
const outracedDeleteCall = "Delete that is outraced"

// calls returns all that clients do. The soak fails if one of them never succeeds.
func calls[T any]() []call[T] {
	table := []call[T]{
		{createCall, 10, (*user[T]).saveNew},
		{"Save a fresh copy", 40, (*user[T]).saveFresh},
		{"Save a held copy", 30, (*user[T]).saveHeld},
		{"Save with no change", 4, (*user[T]).saveUnchanged},
		{"Plan", 3, (*user[T]).plan},
		{"Replace", 12, (*user[T]).replace},
		{"Replace with IfRev", 6, (*user[T]).replaceIfRev},
		{"Update", 30, (*user[T]).update},
		{"Update with IfRev", 5, (*user[T]).updateIfRev},
		{"Upsert", 20, (*user[T]).upsert},
		{fetchOrCreateCall, 8, (*user[T]).fetchOrCreate},
		{failOpenCall, 12, (*user[T]).fetchOrCreate},
		{"Touch", 16, (*user[T]).touch},
		{severalCall, 20, (*user[T]).commitSeveral},
		{"Commit of a Deleting", 12, (*user[T]).commitDeleting},
		{"Commit of a Deleting, twice", 12, (*user[T]).consumeTwice},
		{"Save at the deadline", 30, (*user[T]).raceDeadline},
		{deleteCall, 6, (*user[T]).delete},
		{outracedDeleteCall, 6, (*user[T]).delete},
		{"Delete with IfRev", 4, (*user[T]).deleteIfRev},

		{"UpdateItem of a List", 16, (*user[T]).updateRoom},
		{"UpdateItem of a LazyList", 8, (*user[T]).updateGuest},
		{"FetchItem", 6, (*user[T]).fetchRoom},
		{"LazyList.All", 4, (*user[T]).allGuests},
		{"LazyList.Get", 5, (*user[T]).getGuest},

		{fetchCall, 10, (*user[T]).fetchSome},
		{"Fetch with all fields", 30, (*user[T]).fetchWhole},
		{"Fetch with a Ref", 5, (*user[T]).fetchWithOwner},
		{"Ref.Load", 5, (*user[T]).loadOwner},
		{"FetchMany", 6, (*user[T]).fetchMany},
		{"All", 3, (*user[T]).all},
		{"Exists", 5, (*user[T]).exists},
		{"Deadline", 10, (*user[T]).deadline},

		{"FetchBy", 6, (*user[T]).fetchBy},
		{"Find", 6, (*user[T]).find},
		{"Count", 3, (*user[T]).count},
		{"UpdateWhere", 6, (*user[T]).updateWhere},
		{"DeleteWhere", 3, (*user[T]).deleteWhere},
		{"Reindex", 3, (*user[T]).reindex},
	}
	for _, m := range methods {
		table = append(table, call[T]{m.name, m.weight, func(u *user[T], id int) { u.callMethod(id, m) }})
	}
	return table
}

// user is one client's access to one collection.
type user[T any] struct {
	*client
	*collection
	repo  *automap.Repository[T]
	table []call[T]
	// held has the copy of each object that the client fetched or saved last. It goes stale as rivals write.
	held map[int]*replica[T]
}

// caller is a user of any type.
type caller interface {
	// callAny makes a random call of the table.
	callAny()
	// stage prepares a random change to an object, for a Commit.
	stage(id int, token string) staged
	// rebuild calls Reindex, and records nothing.
	rebuild(context.Context) error
	auditor
}

func (u *user[T]) callAny() {
	total := 0
	for _, c := range u.table {
		total += u.weightOf(c)
	}
	draw := u.random.IntN(total)
	for _, c := range u.table {
		draw -= u.weightOf(c)
		if draw < 0 {
			u.run(c)
			return
		}
	}
}

func (u *user[T]) run(c call[T]) {
	id := pick(u.client, ids)
	// Few calls can do anything with a missing object, so it is mostly created first.
	if u.histories[id].seemsGone() && u.chance(0.7) {
		u.call = createCall
		u.saveNew(id)
	}
	u.call = c.name
	c.run(u, id)
}

// favouredWeight is the least weight of the calls that a round favours. Some faults need two rare calls to meet.
const favouredWeight = 60

func (u *user[T]) weightOf(c call[T]) int {
	if u.favoured[c.name] {
		return c.weight + favouredWeight
	}
	return c.weight
}

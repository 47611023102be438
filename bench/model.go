package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/automap/automap"
)

const collection = "object"

func rootKey(id string) string { return collection + ":" + id }

// objectID gives ids of one length, so that no contender has shorter keys.
func objectID(owner, i int) string { return fmt.Sprintf("o%02d-%06d", owner, i) }

// account is about 200 bytes of JSON, and has no list.
type account struct {
	automap.Root
	ID       string    `json:"id"`
	Name     string    `json:"name"`
	Email    string    `json:"email"`
	Plan     string    `json:"plan"`
	Verified bool      `json:"verified"`
	Logins   int64     `json:"logins"`
	Joined   time.Time `json:"joined"`
	About    string    `json:"about"`
}

func sampleAccount() *account {
	return &account{
		Name: "Ada Lovelace", Email: "ada@example.com", Plan: "team", Verified: true, Logins: 1000,
		Joined: time.Date(2020, time.March, 1, 9, 30, 0, 0, time.UTC), About: "Writes long notes on the analytical engine, too.",
	}
}

// building has flats of type F.
type building[F any] struct {
	automap.Root
	ID    string           `json:"id"`
	Name  string           `json:"name"`
	Flats automap.List[*F] `json:"flats"`
}

const buildingName = "Harbour View"

type mail struct {
	From string `json:"from"`
	Text string `json:"text"`
}

// letter is 5 KB of JSON.
var letter = mail{From: "post office", Text: strings.Repeat("The lift will be out of service on Monday morning. ", 98)}

// smallFlat is about 25 bytes of JSON.
type smallFlat struct {
	ID       string `json:"id"`
	Bedrooms int    `json:"bedrooms"`
}

// realisticFlat is about 300 bytes of JSON.
type realisticFlat struct {
	ID        string    `json:"id"`
	Bedrooms  int       `json:"bedrooms"`
	Area      float64   `json:"area"`
	Rent      int64     `json:"rent"`
	Furnished bool      `json:"furnished"`
	Since     time.Time `json:"since"`
	Tenant    tenant    `json:"tenant"`
	Features  []string  `json:"features"`
	Notes     string    `json:"notes"`
}

type tenant struct {
	Name  string `json:"name"`
	Email string `json:"email"`
}

// nestedFlat has a list of its own, and so each one has keys of its own.
type nestedFlat struct {
	ID       string              `json:"id"`
	Bedrooms int                 `json:"bedrooms"`
	Rooms    automap.List[*room] `json:"rooms"`
}

type room struct {
	ID   string `json:"id"`
	Area int    `json:"area"`
}

func flatID(i int) string { return strconv.Itoa(100 + i) }

// flatKind is a type of flat.
type flatKind[F any] struct {
	name     string
	numbered func(i int) *F
	id       func(*F) string
	edit     func(*F)
}

var smallFlats = flatKind[smallFlat]{
	name:     "small",
	numbered: func(i int) *smallFlat { return &smallFlat{ID: flatID(i), Bedrooms: 1 + i%4} },
	id:       func(f *smallFlat) string { return f.ID },
	edit:     func(f *smallFlat) { f.Bedrooms = f.Bedrooms%9 + 1 },
}

var nestedFlats = flatKind[nestedFlat]{
	name: "nested",
	numbered: func(i int) *nestedFlat {
		return &nestedFlat{ID: flatID(i), Bedrooms: 1 + i%4, Rooms: []*room{{"hall", 6}, {"kitchen", 12}, {"lounge", 20}}}
	},
	id:   func(f *nestedFlat) string { return f.ID },
	edit: func(f *nestedFlat) { f.Rooms[0].Area++ },
}

var realisticFlats = flatKind[realisticFlat]{
	name: "realistic",
	numbered: func(i int) *realisticFlat {
		return &realisticFlat{
			ID: flatID(i), Bedrooms: 1 + i%4, Area: 48.5 + float64(i%40), Rent: 95_000 + int64(i), Furnished: i%2 == 0,
			Since:    time.Date(2020, time.March, 1+i%900, 9, 30, 0, 0, time.UTC),
			Tenant:   tenant{Name: fmt.Sprintf("Tenant Number %d", i), Email: fmt.Sprintf("tenant%d@example.com", i)},
			Features: []string{"balcony", "parking", "storage"},
			Notes:    "The boiler was serviced in spring. The spare keys are with the porter on duty.",
		}
	},
	id:   func(f *realisticFlat) string { return f.ID },
	edit: func(f *realisticFlat) { f.Rent++ },
}

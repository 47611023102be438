package soak_test

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/automap/automap"
)

// Fields is what all stored types have in common.
type Fields struct {
	ID int `json:"id"`
	// Stamp is the token of the last write to the whole object.
	Stamp  string                     `json:"stamp"`
	Group  int64                      `json:"group" automap:"index"`
	Email  address                    `json:"email" automap:"unique"`
	Owner  automap.Ref[plain]         `json:"owner"`
	Tenant string                     `json:"tenant"`
	Floor  *int                       `json:"floor"`
	Handle string                     `json:"handle"`
	Rooms  automap.List[*room]        `json:"rooms"`
	Guests automap.LazyList[guest]    `json:"guests"`
	Log    automap.AppendList[string] `json:"log"`
	Motto  automap.Value[string]      `json:"motto"`
	Tags   automap.Set[string]        `json:"tags"`
	Prices automap.Map[string]        `json:"prices"`
	Scores automap.SortedSet[string]  `json:"scores"`
}

type room struct {
	ID    string                     `json:"id"`
	Stamp string                     `json:"stamp"`
	Lamps automap.List[string]       `json:"lamps"`
	Notes automap.AppendList[string] `json:"notes"`
}

type guest struct {
	ID    string `json:"id"`
	Stamp string `json:"stamp"`
}

// address comes back in lower case, however it was saved.
type address string

func (a address) MarshalText() ([]byte, error) { return []byte(a), nil }

func (a *address) UnmarshalText(text []byte) error {
	*a = address(strings.ToLower(string(text)))
	return nil
}

// The values that fields take are few, so that writers meet.
var (
	groups    = []int64{2, 10, 100}
	emails    = []address{"ann@x", "bob@x", "cy@x"}
	keys      = []string{"k", "l", "m"}
	lazyPaths = []string{"rooms.notes", "guests", "log", "stock", "motto", "tags", "prices", "scores"}
)

// object is a pointer to any of the stored types.
type object interface {
	Rev() string
	fields() *Fields
	stock() *automap.Counter
	// setGroup sets the group, and each field that follows from it.
	setGroup(int64)
}

func asObject[T any](o *T) object { return any(o).(object) }

func (f *Fields) fields() *Fields  { return f }
func (f *Fields) setGroup(g int64) { f.Group = g }

func (f *Fields) room(id string) *room {
	for _, r := range f.Rooms {
		if r.ID == id {
			return r
		}
	}
	return nil
}

type plain struct {
	automap.Root
	Fields
	Stock automap.Counter `json:"stock"`
}

func (p *plain) stock() *automap.Counter { return &p.Stock }

// sessionLife is the duration in the tag of session.Seen.
const sessionLife = 25 * time.Millisecond

// session gets a new deadline at each Save, and has an eager field.
type session struct {
	automap.Root
	Fields
	Stock automap.Counter `json:"stock" automap:"eager"`
	Seen  time.Time       `json:"seen" automap:"updated,expires=25ms"`
}

func (s *session) stock() *automap.Counter { return &s.Stock }

// ranked has its group three more times as text, whose order by bytes is not that of the numbers.
type ranked struct {
	automap.Root
	Fields
	Stock automap.Counter `json:"stock"`
	Rank  json.Number     `json:"rank" automap:"index,order=number"`
	Since string          `json:"since" automap:"index,order=time"`
	Host  string          `json:"host" automap:"index,order=ip"`
}

func (r *ranked) stock() *automap.Counter { return &r.Stock }

func (r *ranked) setGroup(g int64) {
	r.Group, r.Rank, r.Since, r.Host = g, rankOf(g), sinceOf(g), hostOf(g)
}

func rankOf(g int64) json.Number { return json.Number(strconv.FormatInt(g, 10)) }

func hostOf(g int64) string { return "192.0.2." + strconv.FormatInt(g, 10) }

// sinceOf gives a later time a zone further west, so that its text is earlier.
func sinceOf(g int64) string {
	return time.Unix(1e9+g, 0).In(time.FixedZone("", int(-60*g))).Format(time.RFC3339)
}

// eagerView returns what each fetch gives of an object.
func eagerView(o object) view {
	f := o.fields()
	v := view{stamp: f.Stamp, group: spellNumber(f.Group), email: strings.ToLower(string(f.Email)), owner: f.Owner.ID()}
	v[tenant], v[floor], v[handle] = f.Tenant, spellFloor(f.Floor), f.Handle
	var order []string
	for _, r := range f.Rooms {
		order = append(order, r.ID)
	}
	v[roomOrder] = join(order)
	for _, slot := range roomSlots {
		v[slot.room] = spellRoom(f.room(slot.id))
	}
	return v
}

// lazyView returns the lazy fields that an object has in memory.
func lazyView(o object) view {
	v := view{}
	h := handlesOf(o)
	for _, f := range lazyFields {
		if content, loaded := f.inMemory(h); loaded {
			v[f.place] = content
		}
	}
	return v
}

func spellRoom(r *room) string {
	if r == nil {
		return ""
	}
	return appended(r.Stamp, r.Lamps...)
}

package index

import (
	"strconv"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/session"
)

// The functions here read an index for the command. They need no model, and write nothing.

// Judged is some entries of an index by their state, each list in the index's order. Claimed entries are left out,
// and so are members that are no entries.
type Judged struct {
	Live, Dead []Recorded
	// Damage has an error for each entry whose object has a meta key of the wrong type.
	Damage []error
}

// Judge tells the state of some members of an index, in one round trip.
func (x *Indexes) Judge(s *session.Session, index string, members backend.Reply) (Judged, error) {
	var judged Judged
	entries := x.parseEntries(index, members, 1)
	states, err := x.judge(s, entries)
	for i, state := range states {
		// The member is parsed again, since an entry lacks an id that the collection's hash tags do not allow.
		e, id, ok := layout.ParseMember(index, entries[i].member)
		switch {
		case !ok:
		case state == live:
			judged.Live = append(judged.Live, Recorded{e, id})
		case state == dead:
			judged.Dead = append(judged.Dead, Recorded{e, id})
		case state == damaged:
			judged.Damage = append(judged.Damage, x.damage(entries[i]))
		}
	}
	return judged, err
}

// Lookup reads the members of an index that have one value, a page at a time.
type Lookup struct {
	key  string
	rest lexRange
	// Done says that the last page has been read.
	Done bool
}

// Lookup starts at the first member with an encoded value. In an index of tuples, the value may be their first parts.
func (x *Indexes) Lookup(index, value string, tuple bool) *Lookup {
	between := valueRange
	if tuple {
		between = tupleRange
	}
	return &Lookup{key: x.Objects.Keys.Index(index), rest: between(value, value)}
}

// Next returns the next page, and whether the index had its sentinel at that moment.
func (l *Lookup) Next(s *session.Session) (members backend.Reply, sealed bool, err error) {
	var page, sentinel session.Reply
	err = s.Ask(
		page.To(layout.Op(backend.ZRangeByLex, l.key, l.rest.min, l.rest.max, "0", strconv.Itoa(pageSize))),
		sentinel.To(layout.Op(backend.ZScore, l.key, layout.Sentinel)))
	l.Done = len(page.Values) < pageSize
	if !l.Done {
		l.rest.min = "(" + page.Values[pageSize-1].Text
	}
	return page.Values, sentinel.Present(), err
}

package store

import (
	"reflect"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/snapshot"
)

// The functions here work out which index entries a write adds and ends. claim.go makes them.

// claimsIn returns the entries, without a token, that the root object has in an index.
func claimsIn(ix *model.Index, object reflect.Value) ([]claim, error) {
	values, err := ix.Values(object)
	claims := make([]claim, len(values))
	for i, value := range values {
		claims[i].Entry = layout.Entry{Index: ix.Name, Value: value}
		if ix.Exclusive(value) {
			claims[i].unique = ix
		}
	}
	return claims, err
}

// index adds to the part what gives the object the entries of its new root, and returns them.
func (s *saving) index(p *part, root *snapshot.Doc, token string) ([]layout.Entry, error) {
	if len(s.Model.Indexes) == 0 {
		return p.setEntries(s.object, nil, p.meta.Entries, token), nil
	}
	// An index holds what a fetch gives, which a marshaler or a format can make other than what the caller has.
	object, err := s.decodeRoot(p.key, root.JSON)
	if err != nil {
		return nil, document.Unreadable(s.Model.Doc, err)
	}
	var wanted []claim
	for _, ix := range s.Model.Indexes {
		claims, err := claimsIn(ix, object)
		if err != nil {
			return nil, err
		}
		wanted = append(wanted, claims...)
	}
	if known := s.knownFormers.Load(); known != nil {
		p.formers = *known
	} else if s.base != nil {
		stored := s.stored()
		p.respelled = slices.ContainsFunc(s.Model.Indexes, func(ix *model.Index) bool { return ix.Respelled(stored, object) })
	}
	for _, former := range p.formers {
		// A value that the former index cannot take is one that no program with its tag can ask for.
		claims, _ := claimsIn(former, object)
		wanted = append(wanted, claims...)
	}
	return p.setEntries(object, wanted, p.meta.Entries, token), nil
}

// setEntries adds to the part what takes the object from the entries that it holds to the wanted ones, and returns
// the entries after the write. Those of an index that the model does not know stay as they are.
func (p *part) setEntries(object reflect.Value, wanted []claim, held []layout.Entry, token string) []layout.Entry {
	if len(p.Model.Indexes) == 0 && p.Limit == 0 {
		return held
	}
	// have tells of each entry that the object holds or claims whether it is wanted.
	have := make(map[layout.Entry]bool, len(held))
	for _, e := range held {
		have[e.WithoutToken()] = false
	}
	for _, c := range wanted {
		_, ok := have[c.Entry]
		have[c.Entry] = true
		if !ok {
			c.Token = token
			p.claims = append(p.claims, c)
		}
	}
	if p.Limit > 0 && !slices.ContainsFunc(held, func(e layout.Entry) bool { return e.Index == ageIndex }) {
		p.claims = append(p.claims, claim{Entry: layout.Entry{Index: ageIndex, Value: p.age(object), Token: token}})
	}
	var entries []layout.Entry
	var set, drop []string
	for _, e := range held {
		if have[e.WithoutToken()] || p.indexNamed(e.Index) == nil {
			entries = append(entries, e)
		} else {
			p.releases, drop = append(p.releases, e), append(drop, e.Field())
		}
	}
	for _, c := range p.claims {
		entries, set = append(entries, c.Entry), append(set, c.Field(), token)
	}
	if len(set) > 0 {
		lease := layout.Lease(p.key, token)
		p.require(layout.HasType(lease, backend.TypeString), func(backend.Reply) error { return nil })
		p.ops = append(p.ops, backend.Op{Kind: backend.HSet, Key: layout.MetaKey(p.key), Args: set}, backend.Op{Kind: backend.Unlink, Key: lease})
	}
	if len(drop) > 0 {
		p.ops = append(p.ops, backend.Op{Kind: backend.HDel, Key: layout.MetaKey(p.key), Args: drop})
	}
	return entries
}

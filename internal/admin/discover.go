package admin

import (
	"slices"
	"strings"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/session"
)

// Any key with a colon looks like a root. So a collection is known by a key that only automap writes: a meta hash whose
// history has its rev, or a registry with the signature of an index.

// evidence is what shows that a base, which is a prefix and a name, is that of a collection.
type evidence struct{ untaggedObject, taggedObject, registry bool }

// discovery is the search for collections.
type discovery struct {
	session *session.Session
	// bases has an entry for each collection so far.
	bases map[string]evidence
	// denied is a key that the user may not read.
	denied string
}

// lead is a key that may show a collection. It is the meta hash of root, or a registry if that is the zero value.
type lead struct {
	key, base string
	root      rootKey
}

// leadIn returns the lead in a key that has the name of a meta hash or of a registry.
func leadIn(key string) (lead, bool) {
	if rootName, isMeta := strings.CutSuffix(key, layout.MetaKey("")); isMeta {
		root, ok := parseRoot(rootName)
		return lead{key: key, base: root.base, root: root}, ok
	}
	base, isRegistry := strings.CutSuffix(key, layout.Collection{}.Registry())
	return lead{key: key, base: base}, isRegistry
}

// with returns the evidence once a lead has proved true.
func (e evidence) with(l lead) evidence {
	switch {
	case l.root.key == "":
		e.registry = true
	case l.root.tagging() == Untagged:
		e.untaggedObject = true
	default:
		e.taggedObject = true
	}
	return e
}

// discover returns the base of each collection whose keys start with the database's prefix.
func (db Database) discover(s *session.Session) (map[string]evidence, error) {
	d := &discovery{session: s, bases: map[string]evidence{}}
	leads := batch[lead]{process: d.follow}
	for key, err := range s.Scan(db.Prefix) {
		if err != nil {
			return nil, err
		}
		l, ok := leadIn(key)
		if known := d.bases[l.base]; !ok || known.with(l) == known {
			continue
		}
		if _, _, named := splitBase(l.base); !named {
			continue
		}
		if err := leads.add(l); err != nil {
			return nil, err
		}
	}
	err := leads.flush()
	if d.denied != "" {
		db.warn("collections may be missing, since the user may not read keys such as %q", d.denied)
	}
	return d.bases, err
}

// follow reads some leads, and notes those that automap wrote.
func (d *discovery) follow(leads []lead) error {
	plans := make([]backend.ReadPlan, len(leads))
	for i, l := range leads {
		read := layout.Op(backend.HMGet, l.key, layout.Rev, layout.Revs)
		if l.root.key == "" {
			read = layout.Op(backend.HGetAll, l.key)
		}
		plans[i].Ops = []backend.Op{read}
	}
	results, err := d.session.ReadEach(plans)
	for i, result := range results {
		switch l := leads[i]; {
		case fault.IsWrongType(result.Err):
		case result.Err != nil && strings.Contains(result.Err.Error(), "NOPERM"):
			d.denied = l.key
		case result.Err != nil:
			return result.Err
		case l.isAutomaps(result.Replies[0]):
			d.bases[l.base] = d.bases[l.base].with(l)
		}
	}
	return err
}

// isAutomaps reports whether what follow has read from the lead's key is as automap writes it.
func (l lead) isAutomaps(reply backend.Reply) bool {
	if l.root.key != "" {
		rev, revs := reply[0].Text, reply[1].Text
		return layout.Meta{Revs: revs}.Remembers(rev)
	}
	for pair := range slices.Chunk(reply, 2) {
		if _, ok := layout.ParseSignature(pair[1].Text); ok || pair[1].Text == layout.Unbuilt {
			return true
		}
	}
	return false
}

// splitBase returns a prefix and a name that give a base. Keys do not show where a prefix without a final colon ends, so
// the name is taken to be as long as it can be.
func splitBase(base string) (prefix, name string, ok bool) {
	both, ok := strings.CutSuffix(base, ":")
	for start := strings.LastIndexByte(both, ':') + 1; ok && start < len(both); start++ {
		name, isSegment := layout.Unescape(both[start:])
		if _, err := layout.NewCollection(both[:start], name, layout.HashTags{}); isSegment && err == nil {
			return both[:start], name, true
		}
	}
	return "", "", false
}

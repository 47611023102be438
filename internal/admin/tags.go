package admin

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/index"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/session"
)

// The functions here recognize objects that are stored with other hash tags than the flags say. All of one prefix
// and name share their indexes, and an id without the separator has one key under both kinds of tags. So a wrong flag can
// show a part of a collection, and make the live entries of the rest look dead.

// Tagging is a kind of hash tags. Its text is part of the command's output.
type Tagging string

// The kinds that one key can show.
const (
	Untagged        Tagging = "none"
	TaggedByID      Tagging = "id"
	TaggedBeforeSep Tagging = "before"
)

// The further kinds that a Listing can have.
const (
	// TaggedUnevenly is for keys with hash tags that no one choice of flags gives.
	TaggedUnevenly Tagging = "mixed"
	// TaggingUnknown is for a collection without objects.
	TaggingUnknown Tagging = "unknown"
)

// rootKey is a key that is an object's root under some flags. The zero value is no key.
type rootKey struct {
	key string
	// base is the prefix and the collection's name, and tag is the start of id that is in braces, if any.
	base, id, tag string
}

// parseRoot reads a key as a root, whatever its hash tags.
func parseRoot(key string) (rootKey, bool) {
	idStart := strings.LastIndexByte(key, ':') + 1
	escapedTag, escapedRest := "", key[idStart:]
	if inner, tagged := strings.CutPrefix(escapedRest, "{"); tagged {
		var closed bool
		if escapedTag, escapedRest, closed = strings.Cut(inner, "}"); !closed || escapedTag == "" {
			return rootKey{}, false
		}
	}
	tag, tagOK := layout.Unescape(escapedTag)
	rest, restOK := layout.Unescape(escapedRest)
	if idStart == 0 || !tagOK || !restOK || !utf8.ValidString(tag) || layout.CheckID(tag+rest) != nil {
		return rootKey{}, false
	}
	return rootKey{key: key, base: key[:idStart], id: tag + rest, tag: tag}, true
}

func (r rootKey) tagging() Tagging {
	switch r.tag {
	case "":
		return Untagged
	case r.id:
		return TaggedByID
	}
	return TaggedBeforeSep
}

// afterTag is the rest of the id. Under TaggedBeforeSep it starts with the separator.
func (r rootKey) afterTag() string { return r.id[len(r.tag):] }

// hiddenRoot is the best example so far of an object that the flags miss because of its hash tags.
type hiddenRoot struct{ rootKey }

func (h *hiddenRoot) found() bool { return h.key != "" }

// consider takes key as the example if it is such a root of c, and tells more than the one before.
func (h *hiddenRoot) consider(c *Collection, key string) {
	r, ok := parseRoot(key)
	if !ok || r.base != c.keys.Base() || c.keys.Root(r.id) == key {
		return
	}
	byEvidence := []Tagging{Untagged, TaggedByID, TaggedBeforeSep}
	if !h.found() || slices.Index(byEvidence, r.tagging()) > slices.Index(byEvidence, h.tagging()) {
		h.rootKey = r
	}
}

// wrongHashTags says which flag would show a root that the flags miss.
func (c *Collection) wrongHashTags(r rootKey) string {
	given := c.db.HashTags
	switch {
	case r.tagging() == TaggedBeforeSep:
		first, _ := utf8.DecodeRuneInString(r.afterTag())
		return fmt.Sprintf("the keys of %q have hash tags that end before a separator, as in %q: pass --hash-tags-before with that separator, which starts with %q",
			c.name, r.key, string(first))
	case r.tagging() == Untagged && given.Before != "":
		return fmt.Sprintf("the keys of %q have no hash tags: drop --hash-tags-before", c.name)
	case r.tagging() == Untagged:
		return fmt.Sprintf("the keys of %q have no hash tags: drop --hash-tags", c.name)
	case given.Before != "":
		return fmt.Sprintf("the hash tags of %q do not end before %q, as %q shows: pass --hash-tags, or another separator", c.name, given.Before, r.key)
	}
	return fmt.Sprintf("the keys of %q have hash tags: add --hash-tags", c.name)
}

// otherRoots returns each root key that an id has under other hash tags than the flags say.
func (c *Collection) otherRoots(id string) []string {
	choices := []layout.HashTags{{}, {On: true}}
	for end := range id {
		if end > 0 {
			// The longest separator stands for all that end the tag here.
			choices = append(choices, layout.HashTags{On: true, Before: id[end:]})
		}
	}
	var roots []string
	for _, tags := range choices {
		keys, err := layout.NewCollection(c.db.Prefix, c.name, tags)
		if err == nil && keys.CheckID(id) == nil && keys.Root(id) != c.keys.Root(id) {
			roots = append(roots, keys.Root(id))
		}
	}
	return roots
}

// probesPerTrip bounds the roots that heldElsewhere asks about in one round trip, since a long id has many.
const probesPerTrip = 2000

// heldElsewhere looks for the objects of some entries under all other hash tags, and returns a root that it finds. A
// root also counts if the entry's writer is about to create it.
func (c *Collection) heldElsewhere(s *session.Session, entries []index.Recorded) (hiddenRoot, error) {
	type place struct {
		root, token     string
		rootType, lease session.Reply
	}
	var hidden hiddenRoot
	var places []place
	for i, e := range entries {
		for _, root := range c.otherRoots(e.ID) {
			// A cluster has no object without a hash tag, and would refuse to read two such keys at once.
			if !s.Sharded || strings.Contains(root, "{") {
				places = append(places, place{root: root, token: e.Token})
			}
		}
		if len(places) < probesPerTrip && i < len(entries)-1 {
			continue
		}
		_, err := s.AskEach(len(places), func(i int) []session.Query {
			p := &places[i]
			return []session.Query{p.rootType.To(layout.Op(backend.Type, p.root)), p.lease.To(layout.Op(backend.Type, layout.Lease(p.root, p.token)))}
		})
		for _, p := range places {
			if p.rootType.Exists() || p.lease.Exists() {
				hidden.consider(c, p.root)
			}
		}
		if err != nil || hidden.found() {
			return hidden, err
		}
		places = places[:0]
	}
	return hidden, nil
}

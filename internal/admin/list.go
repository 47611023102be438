package admin

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/automap/automap/internal/admin/spool"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/session"
)

// Listing is a collection as its keys show it.
type Listing struct {
	Prefix, Name string
	Objects      int
	Tagging      Tagging
	// Under TaggedBeforeSep, each start of LongestSeparator from Separator on gives the keys that there are. The two are
	// equal if a built index records the separator.
	Separator, LongestSeparator string
	Indexes                     []Index
}

// census counts the roots of one base.
type census struct {
	untagged, tagged int
	clues            separatorClues
}

// List gives visit each collection whose keys start with the database's prefix, in the order of their keys. Objects with
// and without hash tags are listed apart. It scans the keys twice, and its memory grows only with the number of collections.
func (db Database) List(ctx context.Context, visit func(Listing) error) error {
	driver, err := session.NewDriver(db.Backend)
	if err != nil {
		return err
	}
	s := driver.Begin(ctx)
	bases, err := db.discover(s)
	if err != nil || len(bases) == 0 {
		return err
	}
	counts, err := db.countRoots(s, bases)
	if err != nil {
		return err
	}
	for _, base := range slices.Sorted(maps.Keys(bases)) {
		var shared Listing
		shared.Prefix, shared.Name, _ = splitBase(base)
		if bases[base].registry {
			if shared.Indexes, err = db.indexesOf(s, shared.Prefix, shared.Name); err != nil {
				return err
			}
		}
		for _, l := range counts[base].listings(shared) {
			if err := visit(l); err != nil {
				return err
			}
		}
	}
	return nil
}

// countRoots takes a census of each base.
func (db Database) countRoots(s *session.Session, bases map[string]evidence) (map[string]census, error) {
	// The sorter drops the keys that the scan repeats.
	var roots spool.Sorter
	defer roots.Reset()
	for key, err := range s.Scan(db.Prefix) {
		if err != nil {
			return nil, err
		}
		root, ok := parseRoot(key)
		if !ok || !bases[root.base].covers(root) {
			continue
		}
		// separatorClues needs the roots with a separator first.
		entry := spool.Entry{Rank: 1, Name: key}
		if root.tagging() == TaggedBeforeSep {
			entry.Rank = 0
		}
		if err := roots.Add(entry); err != nil {
			return nil, err
		}
	}
	counts := map[string]census{}
	return counts, roots.Each(func(e spool.Entry) error {
		root, _ := parseRoot(e.Name)
		c := counts[root.base]
		if root.tagging() == Untagged {
			c.untagged++
		} else {
			c.tagged++
			c.clues.add(root)
		}
		counts[root.base] = c
		return nil
	})
}

// covers reports whether a root counts as an object. Beside objects with tags, a key with none is more likely another
// program's, and the other way round.
func (e evidence) covers(root rootKey) bool {
	switch {
	case !e.untaggedObject && !e.taggedObject:
		return e.registry
	case root.tagging() == Untagged:
		return e.untaggedObject
	}
	return e.taggedObject
}

// listings completes a listing for the objects without tags and for those with, as far as there are any.
func (c census) listings(l Listing) []Listing {
	var all []Listing
	if c.untagged > 0 {
		l.Objects, l.Tagging = c.untagged, Untagged
		all = append(all, l)
	}
	l.Objects = c.tagged
	switch separator := c.clues.shortest(); {
	case c.tagged == 0 && c.untagged > 0:
		return all
	case c.tagged == 0:
		l.Tagging = TaggingUnknown
	case !c.clues.seen:
		l.Tagging = TaggedByID
	case separator == "":
		l.Tagging = TaggedUnevenly
	default:
		l.Tagging, l.Separator, l.LongestSeparator = TaggedBeforeSep, separator, c.clues.common
		for _, ix := range l.Indexes {
			if strings.HasPrefix(ix.TagsBefore, separator) && strings.HasPrefix(c.clues.common, ix.TagsBefore) {
				l.Separator, l.LongestSeparator = ix.TagsBefore, ix.TagsBefore
			}
		}
	}
	return append(all, l)
}

func (db Database) indexesOf(s *session.Session, prefix, name string) ([]Index, error) {
	// The registry has one key under all hash tags, and a cluster needs some.
	db.Prefix, db.HashTags = prefix, layout.HashTags{On: true}
	c, err := db.Collection(name)
	if err != nil {
		return nil, err
	}
	states, err := c.store.Indexes.Registry(s)
	return describeIndexes(states), err
}

package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/index"
	"github.com/automap/automap/internal/layout"
)

// A wrong prefix or kind of hash tags makes a collection look empty. So before the command says that there is nothing,
// it searches the names of all keys for objects of that collection under other flags.

const (
	// maxSpellings is how many choices of flags a message names.
	maxSpellings = 10
	// hintTime bounds the search that only adds advice to the error for a missing object.
	hintTime = 2 * time.Second
)

// spelling is the flags that decide how the keys of a collection are spelled.
type spelling struct {
	prefix  string
	tagging Tagging
	// separator is empty if it is not known, or if tagging has none.
	separator string
}

func spellingFor(prefix string, tags layout.HashTags) spelling {
	s := spelling{prefix: prefix, tagging: Untagged, separator: tags.Before}
	if tags.Before != "" {
		s.tagging = TaggedBeforeSep
	} else if tags.On {
		s.tagging = TaggedByID
	}
	return s
}

func (db Database) spelling() spelling { return spellingFor(db.Prefix, db.HashTags) }

func (s spelling) String() string {
	text, and := "with no --prefix", " and "
	if s.prefix != "" {
		text, and = fmt.Sprintf("with --prefix %q", s.prefix), " "
	}
	switch {
	case s.tagging == Untagged:
		return text
	case s.tagging == TaggedByID:
		return text + and + "--hash-tags"
	case s.separator == "":
		return text + and + "--hash-tags-before (automap list shows the separator)"
	}
	return text + and + fmt.Sprintf("--hash-tags-before %q", s.separator)
}

// spellings is a set that stops growing once it has more members than a message names.
type spellings map[spelling]bool

func (set spellings) overflows() bool { return len(set) > maxSpellings }

func (set spellings) add(s spelling) {
	// An id without the separator is its own tag, so it does not show another choice of flags.
	switch {
	case s.tagging == TaggedByID && set[spelling{prefix: s.prefix, tagging: TaggedBeforeSep}]:
		return
	case s.tagging == TaggedBeforeSep:
		delete(set, spelling{prefix: s.prefix, tagging: TaggedByID})
	}
	if !set.overflows() {
		set[s] = true
	}
}

func (set spellings) String() string {
	var texts []string
	for s := range maps.Keys(set) {
		texts = append(texts, s.String())
	}
	slices.Sort(texts)
	if set.overflows() {
		texts[maxSpellings] = "with others"
	}
	return strings.Join(texts, ", or ")
}

// sightings says under which other flags the collection has objects.
type sightings struct {
	// sure come from a meta hash, which only automap writes. The keys behind possible may as well be those of
	// another program, or of a collection with a longer name.
	sure, possible spellings
}

// search scans every key of the server. It reads no value, and so needs no right to other programs' keys.
func (c *Collection) search(ctx context.Context) (sightings, error) {
	found := sightings{sure: spellings{}, possible: spellings{}}
	own := c.db.spelling()
	for key, err := range c.begin(ctx).Scan("") {
		if err != nil {
			return found, err
		}
		root, isMeta := strings.CutSuffix(key, layout.MetaKey(""))
		s, ok := c.spellingOf(root)
		_, rest, owned := c.keys.Owner(root)
		switch {
		case !ok || owned && rest == "":
		// "superuser:1" is a user under the prefix "super", but more likely a superuser.
		case !isMeta || endsInLetter(s.prefix) && !endsInLetter(own.prefix):
			found.possible.add(s)
		default:
			found.sure.add(s)
		}
		if found.sure.overflows() {
			break
		}
	}
	return found, nil
}

// spellingOf returns the flags, if there are any, under which key is the root of one of the collection's objects.
func (c *Collection) spellingOf(key string) (spelling, bool) {
	root, ok := parseRoot(key)
	prefix, named := strings.CutSuffix(root.base, layout.Escape(c.name)+":")
	if !ok || !named {
		return spelling{}, false
	}
	_, err := layout.NewCollection(prefix, c.name, layout.HashTags{})
	return spelling{prefix: prefix, tagging: root.tagging()}, err == nil
}

func endsInLetter(text string) bool {
	last, _ := utf8.DecodeLastRuneInString(text)
	return unicode.IsLetter(last)
}

// confirmEmpty is for a collection in which no object was found. It is ErrInvalid if there are some under other
// flags, and otherwise gives a warning.
func (c *Collection) confirmEmpty(ctx context.Context) error {
	if c.db.AllowEmpty {
		return nil
	}
	found, err := c.search(ctx)
	switch {
	case err != nil:
		return err
	case len(found.sure) > 0:
		return fault.New(fault.ErrInvalid, "%s: correct the flags, or add --allow-empty if they are right", c.misplaced(found.sure))
	case len(found.possible) > 0:
		c.db.warn("the collection %q has no objects %s, but may have some %s", c.name, c.db.spelling(), found.possible)
	default:
		c.db.warn("the collection %q has no objects under any prefix: if it should, check its name, which is case-sensitive, and the server and database in the URL", c.name)
	}
	return nil
}

func (c *Collection) misplaced(elsewhere spellings) string {
	return fmt.Sprintf("the collection %q has no objects %s, but has some %s", c.name, c.db.spelling(), elsewhere)
}

var errHasObjects = errors.New("the collection has objects")

// Explain adds the likely cause to the ErrNotFound for an id, if its object or all of the collection is under other
// flags. It returns any other error as it is.
func (c *Collection) Explain(ctx context.Context, id string, err error) error {
	if !errors.Is(err, fault.ErrNotFound) || c.db.AllowEmpty {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, hintTime)
	defer cancel()
	// If this read fails, the error only lacks its advice.
	hidden, _ := c.heldElsewhere(c.begin(ctx), []index.Recorded{{ID: id}})
	if hidden.found() {
		return fmt.Errorf("%w: %s", err, c.wrongHashTags(hidden.rootKey))
	}
	stopped := c.scan(ctx, func(key string) error {
		if _, rest, ok := c.keys.Owner(key); ok && rest == "" {
			return errHasObjects
		}
		hidden.consider(c, key)
		return nil
	})
	switch {
	case stopped != nil:
		return err
	case hidden.found():
		return fmt.Errorf("%w: %s", err, c.wrongHashTags(hidden.rootKey))
	}
	// What a search that ran out of time has found is still true.
	found, _ := c.search(ctx)
	if len(found.sure) == 0 {
		return err
	}
	return fmt.Errorf("%w: %s", err, c.misplaced(found.sure))
}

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
	"github.com/automap/automap/internal/layout"
)

// A wrong --prefix or --hash-tags makes a collection look empty. So before the command says that there is nothing,
// it searches the names of all keys for objects of that collection under other flags.

const (
	// maxSpellings is how many choices of flags a message names.
	maxSpellings = 10
	// hintTime bounds the search that only adds advice to the error for a missing object.
	hintTime = 2 * time.Second
)

// spelling is the two flags that decide how the keys of a collection are spelled.
type spelling struct {
	prefix   string
	hashTags bool
}

func (db Database) spelling() spelling { return spelling{prefix: db.Prefix, hashTags: db.HashTags} }

func (s spelling) String() string {
	text := "with no --prefix"
	if s.prefix != "" {
		text = fmt.Sprintf("with --prefix %q", s.prefix)
	}
	switch {
	case !s.hashTags:
		return text
	case s.prefix == "":
		return text + " and --hash-tags"
	}
	return text + " --hash-tags"
}

// spellings is a set that stops growing once it has more members than a message names.
type spellings map[spelling]bool

func (set spellings) overflows() bool { return len(set) > maxSpellings }

func (set spellings) add(s spelling) {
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
		switch {
		case !ok || s == own:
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
	idStart := strings.LastIndexByte(key, ':') + 1
	prefix, named := strings.CutSuffix(key[:idStart], layout.Escape(c.name)+":")
	if !named {
		return spelling{}, false
	}
	s := spelling{prefix: prefix, hashTags: strings.HasPrefix(key[idStart:], "{")}
	keys, err := layout.NewCollection(s.prefix, c.name, layout.HashTags{On: s.hashTags})
	if err != nil {
		return spelling{}, false
	}
	_, _, ok := keys.Owner(key)
	return s, ok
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

func (c *Collection) wrongHashTags() string {
	if c.db.HashTags {
		return fmt.Sprintf("the keys of %q have no hash tags: drop --hash-tags", c.name)
	}
	return fmt.Sprintf("the keys of %q have hash tags: add --hash-tags", c.name)
}

var errHasObjects = errors.New("the collection has objects")

// Explain adds the likely cause to an ErrNotFound, if all of the collection is under other flags. It returns any
// other error as it is.
func (c *Collection) Explain(ctx context.Context, err error) error {
	if !errors.Is(err, fault.ErrNotFound) || c.db.AllowEmpty {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, hintTime)
	defer cancel()
	otherTags := false
	stopped := c.scan(ctx, func(key string) error {
		if _, rest, ok := c.keys.Owner(key); ok && rest == "" {
			return errHasObjects
		}
		otherTags = otherTags || c.isOtherRoot(key)
		return nil
	})
	switch {
	case stopped != nil:
		return err
	case otherTags:
		return fmt.Errorf("%w: %s", err, c.wrongHashTags())
	}
	// What a search that ran out of time has found is still true.
	found, _ := c.search(ctx)
	if len(found.sure) == 0 {
		return err
	}
	return fmt.Errorf("%w: %s", err, c.misplaced(found.sure))
}

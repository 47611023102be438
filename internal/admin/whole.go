package admin

import (
	"errors"
	"strconv"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/index"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
)

// An index that the server has evicted looks empty, or has only the entries that were made since. Under WithEviction its
// sentinel tells. Since an operator may not know to pass --eviction, an index without a sentinel is tested on one object
// that records an entry in it: the index must have that entry, and the object must not be under WithEviction.

func errEvicted(ix Index) error {
	return fault.New(fault.ErrNeedsReindex, "the index on %q was evicted or deleted, or is from before WithEviction: call Reindex", ix.Name)
}

// errHasEntries ends the search for an object with entries.
var errHasEntries = errors.New("an object has entries in the index")

// requireWhole fails if a built index shows signs that its key was lost. It reports whether the index has its sentinel.
func (c *Collection) requireWhole(s *session.Session, ix Index) (sealed bool, err error) {
	if sealed, err := c.store.Indexes.IsSealed(s, ix.Name); sealed || err != nil {
		return sealed, err
	}
	if c.db.Eviction {
		return false, errEvicted(ix)
	}
	first, err := s.One(layout.Op(backend.ZRangeByLex, c.keys.Index(ix.Name), "-", "+", "0", strconv.Itoa(object.BatchSize)))
	if err != nil {
		return false, err
	}
	judged, err := c.store.Indexes.Judge(s, ix.Name, first.Values)
	ids := batch[string]{process: func(ids []string) error { return c.testOnOneOf(s, ix, ids) }}
	if err == nil && len(judged.Live) > 0 {
		err = ids.process([]string{judged.Live[0].ID})
	}
	// The index shows no such object, so the collection is searched. That also names flags that are wrong.
	if err == nil {
		err = c.IDs(s.Context, ids.add)
	}
	if err == nil {
		err = ids.flush()
	}
	if errors.Is(err, errHasEntries) {
		return false, nil
	}
	return false, err
}

// testOnOneOf tests an index on the first of some objects that has an entry in it, and returns errHasEntries if the index
// passes. It returns nil if none has.
func (c *Collection) testOnOneOf(s *session.Session, ix Index, ids []string) error {
	heads := make([]object.Head, len(ids))
	_, err := s.AskEach(len(ids), func(i int) []session.Query {
		heads[i].Key = c.keys.Root(ids[i])
		return []session.Query{heads[i].AskMeta()}
	})
	if err != nil {
		return err
	}
	for i := range heads {
		h := &heads[i]
		entries := entriesIn(h, ix.Name)
		if len(entries) == 0 {
			continue
		}
		missing, _, err := c.store.Indexes.Missing(s, []index.Recorded{{Entry: entries[0], ID: ids[i]}})
		if err != nil {
			return err
		}
		if len(missing) == 0 && !h.Meta.ManifestCounts() {
			return errHasEntries
		}
		// A writer may have taken the entry out since the object was read.
		if recorded, err := holds(s, layout.Exists(h.Key), layout.MetaIs(h.Key, entries[0].Field(), entries[0].Token)); err != nil {
			return err
		} else if recorded {
			return errEvicted(ix)
		}
	}
	return nil
}

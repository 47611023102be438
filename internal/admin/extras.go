package admin

import (
	"context"
	"fmt"
	"strings"

	"github.com/automap/automap/internal/layout"
)

// Other clients can give a stream what a backend does not show, and an export therefore does not carry: consumer groups,
// and entries with fields beside "json". The command searches for both, so that it loses neither in silence.

// ExtrasQuery asks about the first Count entries of a stream from one id to another. With a Count of 0 it asks about groups.
type ExtrasQuery struct {
	Key, From, To string
	Count         int
}

// Extras answers an ExtrasQuery.
type Extras struct {
	// Count is the number of consumer groups, or of the entries that have more than one field.
	Count int
	// FirstID is the id of the first such entry.
	FirstID string
}

// tally counts things, and keeps the first as an example.
type tally[T any] struct {
	first T
	count int
}

func (t *tally[T]) merge(other tally[T]) {
	if t.count == 0 {
		t.first = other.first
	}
	t.count += other.count
}

// streamEntry names an entry of a stream.
type streamEntry struct{ key, id string }

// extrasSearch finds the extras in the streams of one object. Its tallies are complete once its queries are flushed.
type extrasSearch struct {
	queries batch[ExtrasQuery]
	// groups counts the keys of streams with consumer groups, and entries those with extra fields.
	groups  tally[string]
	entries tally[streamEntry]
}

func (c *Collection) searchExtras(ctx context.Context) *extrasSearch {
	search := &extrasSearch{}
	search.queries.process = func(queries []ExtrasQuery) error {
		if len(queries) == 0 || c.db.FindExtras == nil {
			return nil
		}
		answers, err := c.db.FindExtras(ctx, queries)
		for i, found := range answers {
			if key := queries[i].Key; queries[i].Count > 0 {
				search.entries.merge(tally[streamEntry]{streamEntry{key, found.FirstID}, found.Count})
			} else if found.Count > 0 {
				search.groups.merge(tally[string]{key, 1})
			}
		}
		return err
	}
	return search
}

// add searches a page that reader.walk has given, if it is of a stream. The empty page stands for the stream's groups.
func (s *extrasSearch) add(place layout.Place, page []element) error {
	if !place.Kind.IsStream() {
		return nil
	}
	query := ExtrasQuery{Key: place.Key, Count: len(page)}
	if len(page) > 0 {
		// An id may share its memory with the whole page.
		query.From, query.To = strings.Clone(page[0].Name), strings.Clone(page[len(page)-1].Name)
	}
	return s.queries.add(query)
}

// finding describes the entries with extra fields, or is nil if there are none.
func (s *extrasSearch) finding() *Finding {
	if s.entries.count == 0 {
		return nil
	}
	first := s.entries.first
	detail := fmt.Sprintf(`entry %s has fields beside "json", which an export does not carry; such entries in the object: %d`, first.id, s.entries.count)
	return &Finding{Problem: ExtraField, Key: first.key, Detail: detail}
}

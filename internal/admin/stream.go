package admin

import (
	"fmt"
	"math"

	"github.com/automap/automap/internal/admin/spool"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/streamid"
)

// streamEntries gives visit the sound entries of a stream, oldest first. Those that were read before a fresh start have
// been trimmed, and a gap may follow them. So the entries wait until the stream has been read to its end.
func (r *reader) streamEntries(c *object.Cursor, visit func(element) error) error {
	var held spool.Sorter
	defer held.Reset()
	var position int64
	take := func(e element) error {
		position++
		return held.Add(spool.Entry{Rank: position, Name: e.Name, Value: e.Value})
	}
	if r.shifting {
		take = visit
	}
	if err := r.elements(c, take, held.Reset); err != nil || c.Err != nil {
		return err
	}
	if err := r.tolerate(checkStreamState(c.Key, c.Stream)); err != nil {
		return err
	}
	if c.Stream.Short && r.warn != nil {
		r.warn("the stream %q is trimmed faster than it can be read, so it ends at %s, without the later entries that came meanwhile", c.Key, c.Stream.LastID)
	}
	return held.Each(func(e spool.Entry) error { return visit(elementIn(c.Kind, e)) })
}

// checkStreamState refuses a last id or a trim mark that an import would refuse.
func checkStreamState(key string, state object.StreamReading) error {
	if _, ok := streamid.Parse(state.Trimmed); !ok && state.Trimmed != "" {
		return damaged(key, "its trim mark is %.50q, which is no id: mend its field t: in the meta hash", state.Trimmed)
	}
	if last := idText(state.LastID); last != "" {
		if _, err := parseEntryID(last); err != nil {
			return damaged(key, "its last id: %v", err)
		}
	}
	return nil
}

// parseEntryID accepts the ids that backend.XPut does.
func parseEntryID(text string) (streamid.ID, error) {
	id, ok := streamid.Parse(text)
	if !ok || id == (streamid.ID{}) || id.Millis > math.MaxInt64 {
		return id, fmt.Errorf("%.50q is not an id that automap can give to an entry", text)
	}
	return id, nil
}

func parseStreamEntry(key string, stored layout.Element) (element, error) {
	id, err := parseEntryID(stored.Name)
	if err != nil {
		return element{}, damaged(key, "%v", err)
	}
	if !isJSON(stored.Value) {
		return element{}, damaged(key, `entry %s has no valid JSON in a field "json"`, id)
	}
	return element{Element: stored}, nil
}

// idText spells an id, and gives "" for the zero ID.
func idText(id streamid.ID) string {
	if id == (streamid.ID{}) {
		return ""
	}
	return id.String()
}

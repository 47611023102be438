package admin

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/automap/automap/internal/admin/spool"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/streamid"
)

// Export writes the collection as JSON Lines, and returns the number of objects. Each is at one rev. An object that
// is damaged, or that changes during each attempt, is left out, and leftOut is told why. So are a damaged registry,
// objects with another kind of hash tags, and the extra fields of stream entries. It writes nothing if it fails as IDs does.
func (c *Collection) Export(ctx context.Context, w io.Writer, leftOut func(error)) (int, error) {
	var ids spool.Sorter
	defer ids.Reset()
	hidden, err := c.collectIDs(ctx, &ids)
	if err != nil {
		return 0, err
	}
	// Objects with tags beside objects without are two copies of a collection. Two kinds of tags are more likely one
	// collection, of which the flags show a part.
	if c.db.HashTags.On && hidden.tag != "" {
		leftOut(fmt.Errorf("%w: %s", ErrOtherHashTags, c.wrongHashTags(hidden.rootKey)))
	}
	s := c.begin(ctx)
	indexes, err := c.registered(s)
	if f := asFinding(err); f != nil {
		leftOut(f)
	} else if err != nil {
		return 0, err
	}
	header := record{
		Record: headerRecord, Version: formatVersion(c.db.HashTags), Name: c.name, Prefix: c.db.Prefix,
		HashTags: c.db.HashTags.On, HashTagsBefore: c.db.HashTags.Before, Indexes: indexes,
	}
	if err := writeRecord(w, header); err != nil {
		return 0, err
	}
	count, lost := 0, 0
	var buffer spool.Buffer
	var someWithManifest, someWithoutRev bool
	// extras is of the last object that was read, and groups counts the streams with consumer groups in all.
	var extras *extrasSearch
	var groups tally[string]
	export := func(h *object.Head, w io.Writer) error {
		someWithManifest, someWithoutRev = someWithManifest || h.Meta.ManifestCounts(), someWithoutRev || h.Meta.Rev == ""
		extras = c.searchExtras(ctx)
		return c.strictReader(s, h.Key).export(h, w, extras)
	}
	err = ids.Each(func(id spool.Entry) error {
		switch err := c.snapshot(s, id.Name, w, &buffer, export); {
		case errors.Is(err, errLost):
			lost++
		case err == nil:
			count++
			groups.merge(extras.groups)
			if f := extras.finding(); f != nil {
				leftOut(f)
			}
		case errors.Is(err, fault.ErrCorrupt), errors.Is(err, errChanged):
			leftOut(err)
		case !errors.Is(err, fault.ErrNotFound):
			return err
		}
		return nil
	})
	if err != nil {
		return count, err
	}
	if lost > 0 {
		c.db.warn("objects that have lost a key to eviction, and are not exported: %d", lost)
	}
	if groups.count > 0 {
		c.db.warn("streams whose consumer groups are not exported: %d, such as %q", groups.count, groups.first)
	}
	if someWithManifest && someWithoutRev {
		leftOut(errMaybePartial)
	}
	return count, writeRecord(w, record{Record: endRecord, Count: &count})
}

// ErrOtherHashTags is matched by the one cause that Export gives for all the objects that the flags miss.
var ErrOtherHashTags = errors.New("all objects with other hash tags")

var errMaybePartial = fault.New(fault.ErrCorrupt, "the collection seems to be under WithEviction, and some of the exported objects have "+
	"no meta hash, so they may be partial: add --eviction, which leaves those out")

func (r *reader) export(h *object.Head, w io.Writer, extras *extrasSearch) error {
	if err := writeRecord(w, record{Record: objectRecord, ID: h.ID, Next: h.Meta.NextOrder(), Deadline: h.Deadline, Root: h.Root}); err != nil {
		return err
	}
	count := 0
	err := r.walk(layout.Markers(h.Key, h.Root), func(c *object.Cursor, page []element, _ bool) error {
		count++
		data := record{Record: dataRecord, Path: layout.Path(h.Key, c.Key), Kind: c.Kind.String(), Values: storedValues(c.Kind, page)}
		if c.Kind.IsStream() && len(page) == 0 {
			data.LastID, data.Trimmed = idText(c.Stream.LastID), idText(streamid.Of(c.Stream.Trimmed))
		}
		if err := extras.add(c.Place, page); err != nil {
			return err
		}
		return writeRecord(w, data)
	})
	if err == nil {
		err = extras.queries.flush()
	}
	if err != nil {
		return err
	}
	return writeRecord(w, record{Record: doneRecord, Count: &count})
}

// storedValues returns the arguments of the op that adds the elements to their key.
func storedValues(kind layout.Kind, page []element) []string {
	values := make([]string, 0, len(page)*kind.Stride())
	for _, e := range page {
		if kind.HasItems() {
			e.Value = layout.Envelope(e.Rank, e.Value)
		}
		if kind.Scored() {
			e.Score = shortScore(e.Score)
		}
		values = kind.AppendArgs(values, e.Element)
	}
	return values
}

package live

import (
	"reflect"
	"slices"
	"strings"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/streamid"
)

// Page is some entries of a stream.
type Page struct {
	IDs []string
	// Values is a []T with a value for each id. It is not valid if there is none.
	Values reflect.Value
}

// ParseID reads the id of an entry that a caller has given.
func ParseID(text string) (streamid.ID, error) {
	id, ok := streamid.Parse(text)
	if !ok {
		return id, fault.New(fault.ErrInvalid, `%.50q is not a stream id: give the ID of an Entry, such as "1767225600000-0"`, text)
	}
	return id, nil
}

// parseCursor is ParseID, but takes "" too, for the zero ID.
func parseCursor(text string) (streamid.ID, error) {
	if text == "" {
		return streamid.ID{}, nil
	}
	return ParseID(text)
}

// Append adds the values in a []T to a stream, and returns the id of the last.
func (f Field) Append(values reflect.Value) (lastID string, err error) {
	args, err := document.EncodeContent(f.Binding.Field, field.Content{Items: values})
	if err != nil || len(args) == 0 {
		return "", err
	}
	reply, err := f.Write(backend.XAdd, args...)
	return reply.Text(), err
}

// DeleteEntries removes the entries with those ids from a stream, and returns how many there were.
func (f Field) DeleteEntries(ids []string) (int, error) {
	for _, id := range ids {
		if _, err := ParseID(id); err != nil {
			return 0, err
		}
	}
	if len(ids) == 0 {
		return 0, nil
	}
	reply, err := f.Write(backend.XDel, ids...)
	return int(reply.Int()), err
}

// TrimThrough removes the entries of a stream up to and including an id, and returns how many there were.
func (f Field) TrimThrough(last string) (int, error) {
	id, err := ParseID(last)
	if err != nil {
		return 0, err
	}
	kept, _ := id.Next()
	reply, err := f.Write(backend.XTrim, kept.String())
	return int(reply.Int()), err
}

// streamState is what the meta hash says of a stream.
type streamState struct {
	life string
	// trimmed is the last entry that the stream's limit has dropped, or the zero ID.
	trimmed streamid.ID
}

// askState returns the query that fills a streamState.
func (f Field) askState(state *streamState) session.Query {
	root := f.Binding.RootKey
	return session.Query{
		Op:   layout.Op(backend.HMGet, layout.MetaKey(root), layout.StreamLife(root, f.key), layout.StreamTrim(root, f.key)),
		Take: func(r session.Reply) { *state = streamState{r.Values[0].Text, streamid.Of(r.Values[1].Text)} },
	}
}

// streamRead is some entries of a stream, and its state at that moment.
type streamRead struct {
	streamState
	entries backend.Reply
	// inline is the stream's owner, if that has no marker for it yet.
	inline *object.Owner
}

// readAfter reads at most count entries of a stream.
func (f Field) readAfter(cursor streamid.ID, count int) (read streamRead, err error) {
	var entries session.Reply
	read.inline, err = f.viewWithOwner(func(reader session.Reader) error {
		return reader.Ask(f.askState(&read.streamState), entries.To(layout.ReadAfter(f.key, cursor, count)))
	})
	read.entries = entries.Values
	return read, err
}

// checkCursor gives ErrTrimmed if the stream's limit has dropped an entry that follows the cursor.
func (s streamState) checkCursor(cursor streamid.ID) error {
	if s.trimmed.Compare(cursor) <= 0 {
		return nil
	}
	return fault.New(fault.ErrTrimmed, `the stream's max= has dropped entries after %s, up to %s: start again from ""`, fault.Safe(cursor.String()), fault.Safe(s.trimmed.String()))
}

// maxCount is more entries than a stream holds in practice, and is an argument that every backend takes.
const maxCount = 1<<31 - 1

// pageOf returns the first limit entries of a reply. The read has asked for at least one, so as to check the owner.
func (f Field) pageOf(entries backend.Reply, limit int) (Page, error) {
	page, _, err := f.decodeEntries(entries[:2*min(len(entries)/2, limit)])
	return page, err
}

var errNegativeLimit = fault.New(fault.ErrInvalid, "the limit is negative")

// After reads at most limit entries of a stream that follow a cursor, oldest first.
func (f Field) After(after string, limit int) (Page, error) {
	cursor, err := parseCursor(after)
	if err != nil {
		return Page{}, err
	} else if limit < 0 {
		return Page{}, errNegativeLimit
	}
	read, err := f.readAfter(cursor, min(max(limit, 1), maxCount))
	if err == nil && after != "" {
		err = read.checkCursor(cursor)
	}
	if err != nil {
		return Page{}, err
	}
	return f.pageOf(read.entries, limit)
}

// Before reads at most limit entries of a stream that precede a cursor, newest first.
func (f Field) Before(before string, limit int) (Page, error) {
	cursor, err := parseCursor(before)
	if err != nil {
		return Page{}, err
	} else if limit < 0 {
		return Page{}, errNegativeLimit
	}
	newest := streamid.Max
	if before != "" {
		newest = cursor.Previous()
	}
	read := layout.ReadBackFrom(f.key, newest, min(max(limit, 1), maxCount))
	entries, err := f.Read(read.Kind, read.Args...)
	if err != nil {
		return Page{}, err
	}
	return f.pageOf(entries.Values, limit)
}

// decodeEntries decodes a reply to XRange. If an entry is damaged, the error names it, and damaged is its position.
func (f Field) decodeEntries(entries backend.Reply) (page Page, damaged int, err error) {
	if page, err = f.decodeAll(entries); !fault.IsDamage(err) {
		return page, -1, err
	}
	for i := range len(entries) / 2 {
		if _, err := f.decodeAll(entries[2*i : 2*i+2]); fault.IsDamage(err) {
			at := fault.Locate(err)
			return Page{}, i, fault.At(at.Key, at.Field, fault.Errorf("entry %s: %w", fault.Safe(entries[2*i].Text), at.Err))
		}
	}
	return Page{}, -1, err
}

func (f Field) decodeAll(entries backend.Reply) (page Page, err error) {
	if slices.ContainsFunc(entries, func(v backend.Value) bool { return !v.Present }) {
		return page, f.Locate(fault.New(fault.ErrCorrupt, `it has no field "json"`))
	}
	content, err := f.Decode(entries)
	for entry := range slices.Chunk(entries, 2) {
		// A caller keeps an id as its cursor, and the text may share its memory with the whole page.
		page.IDs = append(page.IDs, strings.Clone(entry[0].Text))
	}
	page.Values = content.Items
	return page, err
}

package automap

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"reflect"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/live"
	"github.com/automap/automap/internal/store"
)

// Stream is a lazy history, stored as a Redis stream. Each entry gets an id that is greater than all before it and is
// never used again, so an id is a cursor that stays right while entries come and go. An entry never changes, and is
// stored in one piece. The tag automap:"max=1000" keeps exactly the newest 1,000.
//
// A stream is never loaded whole: With refuses it, and its JSON is null. Its methods with a context are as those of a
// Counter. A cursor that is no id is ErrInvalid.
type Stream[T any] struct {
	_ [0]*T
	cell
}

// Entry is a value in a Stream.
type Entry[T any] struct {
	// ID is the Redis stream id, as in "1767225600000-0". Its first number is the server's time in Unix milliseconds.
	ID    string
	Value T
}

// Add appends values at Save, atomically with the object's other changes.
func (s *Stream[T]) Add(values ...T) { add(&s.cell, cloned(values)) }

// Append stores values now, and returns the id of the last, or "" if there is none. It leaves the object's rev as it is.
// A lost reply is ErrOutcomeUnknown. Inside an Update callback it is refused: use Add.
func (s *Stream[T]) Append(ctx context.Context, values ...T) (lastID string, err error) {
	return appendEntries(ctx, &s.cell, cloned(values))
}

//go:noinline
func appendEntries(ctx context.Context, c *cell, values reflect.Value) (string, error) {
	return atPlace(ctx, c, "Stream.Append", func(f live.Field) (string, error) { return f.Append(values) })
}

// Appending returns the change that Append would make, for a Commit.
func (s *Stream[T]) Appending(values ...T) Change {
	return changeItems(&s.cell, backend.XAdd, cloned(values))
}

// After reads at most limit entries that follow the id, oldest first. "" is the start. If max= has dropped an entry that
// follows any other id, the error is ErrTrimmed.
func (s *Stream[T]) After(ctx context.Context, id string, limit int) ([]Entry[T], error) {
	return entries[T](readPage(ctx, &s.cell, "Stream.After", live.Field.After, id, limit))
}

// Before reads at most limit entries that precede the id, newest first. "" is the end.
func (s *Stream[T]) Before(ctx context.Context, id string, limit int) ([]Entry[T], error) {
	return entries[T](readPage(ctx, &s.cell, "Stream.Before", live.Field.Before, id, limit))
}

//go:noinline
func readPage(ctx context.Context, c *cell, op string, read func(live.Field, string, int) (live.Page, error), id string, limit int) (live.Page, error) {
	return atPlace(ctx, c, op, func(f live.Field) (live.Page, error) { return read(f, id, limit) })
}

//go:noinline
func entries[T any](page live.Page, err error) ([]Entry[T], error) {
	var all []Entry[T]
	for i, value := range itemsOf[T](page.Values) {
		all = append(all, Entry[T]{page.IDs[i], value})
	}
	return all, err
}

// Follow yields the entries that follow the id after, or all for "", and then each new one as it comes: each once, and in
// order. It waits as Repository.Watch does, and so outlives a lost connection and a failover.
//
// It ends by yielding an error: ErrTrimmed if max= has dropped an entry that it has not yielded, ErrNotFound once the
// stream's owner is gone, the context's error, or one that trying again cannot mend. A damaged entry yields its ID with
// ErrCorrupt, and the loop goes on.
func (s *Stream[T]) Follow(ctx context.Context, after string) iter.Seq2[Entry[T], error] {
	return eachEntry[T](ctx, follow(ctx, &s.cell, after))
}

// follow yields the pages of a stream. One that comes with an error has no value, and at most one id.
//
//go:noinline
func follow(ctx context.Context, c *cell, after string) iter.Seq2[live.Page, error] {
	const op = "Stream.Follow"
	// The loop may run on another goroutine than the one that goes on to use the object.
	h := place(c)
	return func(yield func(live.Page, error) bool) {
		if h.Binding == nil {
			yield(live.Page{}, public(op, errUnbound))
			return
		}
		st := store.Of(h.Binding.Repository)
		err := st.Follow(ctx, runner(ctx, st, op), &h, after, func(page live.Page, err error) bool {
			return yield(page, publicIn(st, op, h.Locate(err)))
		})
		if err != nil {
			yield(live.Page{}, publicIn(st, op, h.Locate(err)))
		}
	}
}

// place returns where a field is stored, without what it has in memory.
func place(c *cell) field.Handle {
	h := field.HandleIn(c)
	return field.Handle{Binding: h.Binding, Item: h.Item}
}

// eachEntry yields the entries of each page. It drops the rest of one when the context ends, which the next page then reports.
//
//go:noinline
func eachEntry[T any](ctx context.Context, pages iter.Seq2[live.Page, error]) iter.Seq2[Entry[T], error] {
	return func(yield func(Entry[T], error) bool) {
		pages(func(page live.Page, err error) bool {
			if err != nil {
				return yield(Entry[T]{ID: cmp.Or(page.IDs...)}, err)
			}
			for i, value := range itemsOf[T](page.Values) {
				if ctx.Err() != nil {
					break
				}
				if !yield(Entry[T]{page.IDs[i], value}, nil) {
					return false
				}
			}
			return true
		})
	}
}

// Delete removes the entries with those ids, and returns how many were there. A reader passes over them with no error.
func (s *Stream[T]) Delete(ctx context.Context, ids ...string) (int, error) {
	return deleteEntries(ctx, &s.cell, ids)
}

func deleteEntries(ctx context.Context, c *cell, ids []string) (int, error) {
	return atPlace(ctx, c, "Stream.Delete", func(f live.Field) (int, error) { return f.DeleteEntries(ids) })
}

// TrimThrough is Delete for all entries up to and including the id.
func (s *Stream[T]) TrimThrough(ctx context.Context, id string) (int, error) {
	return trimThrough(ctx, &s.cell, id)
}

func trimThrough(ctx context.Context, c *cell, id string) (int, error) {
	return atPlace(ctx, c, "Stream.TrimThrough", func(f live.Field) (int, error) { return f.TrimThrough(id) })
}

// Len reads the number of entries.
func (s *Stream[T]) Len(ctx context.Context) (int, error) {
	return length(ctx, &s.cell, "Stream.Len", backend.XLen)
}

// Key is as Counter.Key, and serves consumer groups. Each entry has one field, "json".
func (s *Stream[T]) Key() string { return storageKey(&s.cell) }

// MarshalJSON writes null.
func (Stream[T]) MarshalJSON() ([]byte, error) { return null(), nil }

// UnmarshalJSON does nothing for null, and refuses all else.
func (*Stream[T]) UnmarshalJSON(data []byte) error { return unmarshalStream(data) }

func unmarshalStream(data []byte) error {
	if bytes.Equal(bytes.TrimSpace(data), null()) {
		return nil
	}
	return public("UnmarshalJSON", invalid("a Stream cannot be assigned, so its JSON must be null: use Add"))
}

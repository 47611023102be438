package automap

import (
	"context"
	"iter"
	"reflect"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/live"
)

// AppendList is a lazy log, stored as a Redis list. Adding an entry costs the same whatever its length. An entry
// never changes, needs no id, and is stored in one piece. Len, Range and All read what is stored now.
type AppendList[T any] struct {
	_ [0]*T
	cell
}

// AppendListOf returns a list that replaces what is stored with the given entries at Save.
func AppendListOf[T any](entries ...T) AppendList[T] {
	var l AppendList[T]
	assign(&l.cell, cloned(entries))
	return l
}

// Add appends entries at Save, atomically with the object's other changes.
func (l *AppendList[T]) Add(entries ...T) { add(&l.cell, cloned(entries)) }

// Append stores entries now, and returns the new length. It leaves the object's rev and Items as they are, and
// conflicts with nobody. A lost reply is ErrOutcomeUnknown. Inside an Update callback it is refused: use Add.
// The first write to a field that the stored object lacks is as for a Counter.
func (l *AppendList[T]) Append(ctx context.Context, entries ...T) (int, error) {
	if len(entries) == 0 {
		return l.Len(ctx)
	}
	return writeItems(ctx, &l.cell, "AppendList.Append", backend.RPush, cloned(entries))
}

// Appending returns the change that Append would make, for a Commit.
func (l *AppendList[T]) Appending(entries ...T) Change {
	return changeItems(&l.cell, backend.RPush, cloned(entries))
}

// Items returns the entries in memory: all if the list is loaded, and otherwise those added since the last Save.
// Changing one that is stored has no effect.
func (l *AppendList[T]) Items() []T { return itemsOf[T](inMemory(&l.cell)) }

// Loaded reports whether Items has the whole list.
func (l *AppendList[T]) Loaded() bool { return loaded(&l.cell) }

// Load reads the list as it is now, and returns Items. Entries that wait for a Save are kept.
func (l *AppendList[T]) Load(ctx context.Context) ([]T, error) {
	entries, err := load(ctx, &l.cell, "AppendList.Load", inMemory)
	return itemsOf[T](entries), err
}

// Len reads the number of entries.
func (l *AppendList[T]) Len(ctx context.Context) (int, error) {
	return length(ctx, &l.cell, "AppendList.Len", backend.LLen)
}

// Range reads at most limit entries from offset on. A negative offset counts from the end, so Range(ctx, -10, 10)
// gives the last ten, or all if there are fewer.
func (l *AppendList[T]) Range(ctx context.Context, offset, limit int) ([]T, error) {
	content, err := readRange(ctx, &l.cell, "AppendList.Range", backend.LRange, offset, limit)
	return itemsOf[T](content.Items), err
}

// All yields the entries that are there when it starts, reading a page at a time. An error ends it. If the list is
// replaced meanwhile, that is ErrConflict, unless the new one is no shorter and has the last entry so far in the same
// position: All then goes on in the new list. Load reads one snapshot.
func (l *AppendList[T]) All(ctx context.Context) iter.Seq2[T, error] {
	return each[T](paged(ctx, &l.cell, "AppendList.All", live.Field.Entries))
}

// MarshalJSON writes an array, or null if the list is not loaded.
func (l AppendList[T]) MarshalJSON() ([]byte, error) { return marshalLoaded(&l.cell, inMemory) }

// UnmarshalJSON does nothing for null. Of an array, Save appends the entries that the stored list does not hold
// yet, so a client that sends back what it got neither repeats an entry nor drops one that came meanwhile.
func (l *AppendList[T]) UnmarshalJSON(data []byte) error {
	return unmarshalEdit(l, &l.cell, data, new([]T), merger)
}

func merger(entries reflect.Value) field.Edit {
	return field.Edit{Action: field.Merge, Content: field.Content{Items: entries}}
}

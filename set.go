package automap

import (
	"context"
	"iter"
	"reflect"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/field"
)

// Set is a live field of distinct members, in a Redis set. A string or []byte is stored as its bytes. Any other
// type is stored as JSON with one spelling for equal values, so that a time, for one, comes back in UTC.
// See Counter for what holds for all live fields.
type Set[T any] struct {
	_ [0]*T
	cell
}

// SetOf returns a set that replaces what is stored with the given members at Save.
func SetOf[T any](members ...T) Set[T] {
	var s Set[T]
	assign(&s.cell, cloned(members))
	return s
}

// Items returns the members in memory.
func (s *Set[T]) Items() []T { return itemsOf[T](inMemory(&s.cell)) }

// Loaded reports whether Items has the whole set.
func (s *Set[T]) Loaded() bool { return loaded(&s.cell) }

// Key is as Counter.Key.
func (s *Set[T]) Key() string { return storageKey(&s.cell) }

// Insert adds members, and returns how many were new.
func (s *Set[T]) Insert(ctx context.Context, members ...T) (int, error) {
	return writeItems(ctx, &s.cell, "Set.Insert", backend.SAdd, cloned(members))
}

// Delete removes members, and returns how many were there.
func (s *Set[T]) Delete(ctx context.Context, members ...T) (int, error) {
	return writeItems(ctx, &s.cell, "Set.Delete", backend.SRem, cloned(members))
}

// Inserting returns the change that Insert would make, for a Commit.
func (s *Set[T]) Inserting(members ...T) Change {
	return changeItems(&s.cell, backend.SAdd, cloned(members))
}

// Deleting returns the change that Delete would make, for a Commit.
func (s *Set[T]) Deleting(members ...T) Change {
	return changeItems(&s.cell, backend.SRem, cloned(members))
}

// Has reads whether member is in the set.
func (s *Set[T]) Has(ctx context.Context, member T) (bool, error) {
	return hasMember(ctx, &s.cell, &member)
}

func hasMember(ctx context.Context, c *cell, member any) (bool, error) {
	reply, err := readMember(ctx, c, "Set.Has", backend.SIsMember, member)
	return reply.Int() == 1, err
}

// Len reads the number of members.
func (s *Set[T]) Len(ctx context.Context) (int, error) {
	return length(ctx, &s.cell, "Set.Len", backend.SCard)
}

// All reads the whole set at once, and yields the members in the order of their stored bytes.
func (s *Set[T]) All(ctx context.Context) iter.Seq2[T, error] {
	return each[T](whole(ctx, &s.cell, "Set.All", membersPage, backend.SMembers))
}

func membersPage(content field.Content) reflect.Value { return content.Items }

// Clear removes all members.
func (s *Set[T]) Clear(ctx context.Context) error { return clearField(ctx, &s.cell, "Set.Clear") }

// MarshalJSON writes an array, or null if the set is not loaded.
func (s Set[T]) MarshalJSON() ([]byte, error) { return marshalLoaded(&s.cell, inMemory) }

// UnmarshalJSON assigns an array. It does nothing for null, or for the array that is loaded.
func (s *Set[T]) UnmarshalJSON(data []byte) error {
	return unmarshalEdit(s, &s.cell, data, new([]T), assignment)
}

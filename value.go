package automap

import (
	"context"
	"reflect"

	"github.com/automap/automap/backend"
)

// Value is a live field that holds one T or nothing, in a Redis string. A string or []byte is stored as its bytes,
// and any other type as JSON. See Counter for what holds for all live fields.
type Value[T any] struct {
	_ [0]*T
	cell
}

// ValueOf returns a field that is set to value at Save.
func ValueOf[T any](value T) Value[T] {
	var v Value[T]
	assign(&v.cell, cloned([]T{value}))
	return v
}

// Value returns the value in memory, and whether there is one.
func (v *Value[T]) Value() (T, bool) { return first[T](inMemory(&v.cell)) }

// Loaded reports whether Value tells what is stored.
func (v *Value[T]) Loaded() bool { return loaded(&v.cell) }

// Key is as Counter.Key.
func (v *Value[T]) Key() string { return storageKey(&v.cell) }

// Get reads the value, and whether there is one.
func (v *Value[T]) Get(ctx context.Context) (T, bool, error) {
	items, err := readItems(ctx, &v.cell, "Value.Get", backend.Get)
	value, ok := first[T](items)
	return value, ok, err
}

// Put stores a value.
func (v *Value[T]) Put(ctx context.Context, value T) error {
	return errOnly(writeItems(ctx, &v.cell, "Value.Put", backend.Set, cloned([]T{value})))
}

// Putting returns the change that Put would make, for a Commit.
func (v *Value[T]) Putting(value T) Change {
	return changeItems(&v.cell, backend.Set, cloned([]T{value}))
}

// Clear removes the value.
func (v *Value[T]) Clear(ctx context.Context) error { return clearField(ctx, &v.cell, "Value.Clear") }

// MarshalJSON writes the value in memory, or null.
func (v Value[T]) MarshalJSON() ([]byte, error) { return marshalValue(&v.cell) }

func marshalValue(c *cell) ([]byte, error) {
	items := inMemory(c)
	if !items.IsValid() || items.Len() == 0 {
		return null(), nil
	}
	// The value's own MarshalJSON gets a copy, since it could change what it is called on.
	value := reflect.New(items.Type().Elem())
	value.Elem().Set(items.Index(0))
	return marshal(value.Interface())
}

// UnmarshalJSON assigns a value. It does nothing for null, or for the value that is loaded.
func (v *Value[T]) UnmarshalJSON(data []byte) error {
	return unmarshalEdit(v, &v.cell, data, new(T), singleAssignment)
}

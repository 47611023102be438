package automap

import (
	"context"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/field"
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
	field.HandleIn(&v.cell).Push(assignment([]T{value}))
	return v
}

// Value returns the value in memory, and whether there is one.
func (v *Value[T]) Value() (T, bool) { return first(inMemory[T](&v.cell)) }

// Loaded reports whether Value tells what is stored.
func (v *Value[T]) Loaded() bool { return loaded(&v.cell) }

// Key is as Counter.Key.
func (v *Value[T]) Key() string { return field.HandleIn(&v.cell).StorageKey() }

// Get reads the value, and whether there is one.
func (v *Value[T]) Get(ctx context.Context) (T, bool, error) {
	content, err := readContent(ctx, &v.cell, "Value.Get", backend.Get)
	value, ok := first(itemsOf[T](content.Items))
	return value, ok, err
}

// Put stores a value.
func (v *Value[T]) Put(ctx context.Context, value T) error {
	return errOnly(writeContent(ctx, &v.cell, "Value.Put", backend.Set, contentOf([]T{value})))
}

// Clear removes the value.
func (v *Value[T]) Clear(ctx context.Context) error { return clearField(ctx, &v.cell, "Value.Clear") }

// MarshalJSON writes the value in memory, or null.
func (v Value[T]) MarshalJSON() ([]byte, error) {
	if value, ok := v.Value(); ok {
		return marshal(value)
	}
	return null(), nil
}

// UnmarshalJSON assigns a value. It does nothing for null, or for the value that is loaded.
func (v *Value[T]) UnmarshalJSON(data []byte) error {
	return unmarshalEdit(&v.cell, data, func() ([]byte, error) { return v.MarshalJSON() }, func(value T) field.Edit { return assignment([]T{value}) })
}

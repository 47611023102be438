package automap

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/live"
)

// Map is a live field of values by key, in a Redis hash. Values are stored as in a Value.
// See Counter for what holds for all live fields.
type Map[V any] struct {
	_ [0]*V
	cell
}

// Pair is a key of a Map and its value.
type Pair[V any] struct {
	Key   string
	Value V
}

// MapOf returns a map that replaces what is stored with the given values at Save.
func MapOf[V any](values map[string]V) Map[V] {
	var m Map[V]
	field.HandleIn(&m.cell).Push(mapAssignment(values))
	return m
}

func mapAssignment[V any](values map[string]V) field.Edit {
	keys := slices.Sorted(maps.Keys(values))
	items := make([]V, len(keys))
	for i, key := range keys {
		items[i] = values[key]
	}
	edit := assignment(items)
	edit.Keys = keys
	return edit
}

// Items returns a copy of the map in memory.
func (m *Map[V]) Items() map[string]V {
	content := field.HandleIn(&m.cell).Show()
	values := make(map[string]V, content.Len())
	for i, value := range itemsOf[V](content.Items) {
		values[content.Keys[i]] = value
	}
	return values
}

// Loaded reports whether Items has the whole map.
func (m *Map[V]) Loaded() bool { return loaded(&m.cell) }

// Key is as Counter.Key.
func (m *Map[V]) Key() string { return field.HandleIn(&m.cell).StorageKey() }

// Get reads the value of a key, and whether there is one.
func (m *Map[V]) Get(ctx context.Context, key string) (V, bool, error) {
	content, err := atPlace(ctx, &m.cell, "Map.Get", func(f live.Field) (field.Content, error) {
		reply, err := f.Read(backend.HMGet, key)
		if err != nil {
			return field.Content{}, err
		}
		return f.Decode(append(backend.Reply{backend.Text(key)}, reply.Values...))
	})
	value, ok := first(itemsOf[V](content.Items))
	return value, ok, err
}

// Put stores the value of a key.
func (m *Map[V]) Put(ctx context.Context, key string, value V) error {
	content := contentOf([]V{value})
	content.Keys = []string{key}
	return errOnly(writeContent(ctx, &m.cell, "Map.Put", backend.HSet, content))
}

// Delete removes keys, and returns how many were there.
func (m *Map[V]) Delete(ctx context.Context, keys ...string) (int, error) {
	return atPlace(ctx, &m.cell, "Map.Delete", func(f live.Field) (int, error) {
		if len(keys) == 0 {
			return 0, nil
		}
		return integer(f.Write(backend.HDel, keys...))
	})
}

// Len reads the number of keys.
func (m *Map[V]) Len(ctx context.Context) (int, error) {
	return length(ctx, &m.cell, "Map.Len", backend.HLen)
}

// All reads the whole map at once, and yields it in the order of its keys.
func (m *Map[V]) All(ctx context.Context) iter.Seq2[Pair[V], error] {
	return whole(func() ([]Pair[V], error) {
		content, err := readContent(ctx, &m.cell, "Map.All", backend.HGetAll)
		pairs := make([]Pair[V], content.Len())
		for i, value := range itemsOf[V](content.Items) {
			pairs[i] = Pair[V]{content.Keys[i], value}
		}
		return pairs, err
	})
}

// Clear removes all keys.
func (m *Map[V]) Clear(ctx context.Context) error { return clearField(ctx, &m.cell, "Map.Clear") }

// MarshalJSON writes an object, or null if the map is not loaded.
func (m Map[V]) MarshalJSON() ([]byte, error) {
	if !m.Loaded() {
		return null(), nil
	}
	return marshal(m.Items())
}

// UnmarshalJSON assigns an object. It does nothing for null, or for the object that is loaded.
func (m *Map[V]) UnmarshalJSON(data []byte) error {
	return unmarshalEdit(&m.cell, data, func() ([]byte, error) { return m.MarshalJSON() }, mapAssignment[V])
}

package automap

import (
	"context"
	"iter"
	"reflect"
	"slices"
	"strings"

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
	assignMap(&m.cell, values)
	return m
}

func assignMap(c *cell, values any) { field.HandleIn(c).Push(mapAssignment(reflect.ValueOf(values))) }

func mapAssignment(values reflect.Value) field.Edit {
	keys := values.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	content := field.Content{Items: reflect.MakeSlice(reflect.SliceOf(values.Type().Elem()), len(keys), len(keys))}
	for i, key := range keys {
		content.Keys = append(content.Keys, key.String())
		content.Items.Index(i).Set(values.MapIndex(key))
	}
	return field.Edit{Action: field.Assign, Content: content}
}

// Items returns a copy of the map in memory.
func (m *Map[V]) Items() map[string]V {
	content := shown(&m.cell)
	values := make(map[string]V, len(content.Keys))
	for i, value := range itemsOf[V](content.Items) {
		values[content.Keys[i]] = value
	}
	return values
}

// Loaded reports whether Items has the whole map.
func (m *Map[V]) Loaded() bool { return loaded(&m.cell) }

// Key is as Counter.Key.
func (m *Map[V]) Key() string { return storageKey(&m.cell) }

// Get reads the value of a key, and whether there is one.
func (m *Map[V]) Get(ctx context.Context, key string) (V, bool, error) {
	items, err := getValue(ctx, &m.cell, key)
	value, ok := first[V](items)
	return value, ok, err
}

// getValue returns a slice of the one value, or of none.
func getValue(ctx context.Context, c *cell, key string) (reflect.Value, error) {
	return atPlace(ctx, c, "Map.Get", func(f live.Field) (reflect.Value, error) {
		reply, err := f.Read(backend.HMGet, key)
		if err != nil {
			return reflect.Value{}, err
		}
		content, err := f.Decode(append(backend.Reply{backend.Text(key)}, reply.Values...))
		return content.Items, err
	})
}

// Put stores the value of a key.
func (m *Map[V]) Put(ctx context.Context, key string, value V) error {
	return putValue(ctx, &m.cell, key, []V{value})
}

// putValue takes a slice of the one value.
func putValue(ctx context.Context, c *cell, key string, value any) error {
	return errOnly(writeContent(ctx, c, "Map.Put", backend.HSet, field.Content{Items: reflect.ValueOf(value), Keys: []string{key}}))
}

// Delete removes keys, and returns how many were there.
func (m *Map[V]) Delete(ctx context.Context, keys ...string) (int, error) {
	return deleteKeys(ctx, &m.cell, keys)
}

func deleteKeys(ctx context.Context, c *cell, keys []string) (int, error) {
	return atPlace(ctx, c, "Map.Delete", func(f live.Field) (int, error) {
		if len(keys) == 0 {
			return 0, nil
		}
		return integer(f.Write(backend.HDel, keys...))
	})
}

// Putting returns the change that Put would make, for a Commit.
func (m *Map[V]) Putting(key string, value V) Change {
	return changeContent(&m.cell, backend.HSet, field.Content{Items: cloned([]V{value}), Keys: []string{key}})
}

// Deleting returns the change that Delete would make, for a Commit.
func (m *Map[V]) Deleting(keys ...string) Change { return changeKeys(&m.cell, backend.HDel, keys) }

// Len reads the number of keys.
func (m *Map[V]) Len(ctx context.Context) (int, error) {
	return length(ctx, &m.cell, "Map.Len", backend.HLen)
}

// All reads the whole map at once, and yields it in the order of its keys.
func (m *Map[V]) All(ctx context.Context) iter.Seq2[Pair[V], error] {
	return each[Pair[V]](whole(ctx, &m.cell, "Map.All", pairsOf[V], backend.HGetAll))
}

// pairsOf returns a slice of Pair[V].
func pairsOf[V any](content field.Content) reflect.Value {
	pairs := make([]Pair[V], content.Len())
	for i, value := range itemsOf[V](content.Items) {
		pairs[i] = Pair[V]{content.Keys[i], value}
	}
	return reflect.ValueOf(pairs)
}

// Clear removes all keys.
func (m *Map[V]) Clear(ctx context.Context) error { return clearField(ctx, &m.cell, "Map.Clear") }

// MarshalJSON writes an object, or null if the map is not loaded.
func (m Map[V]) MarshalJSON() ([]byte, error) {
	if !m.Loaded() {
		return null(), nil
	}
	return marshal(new(m.Items()))
}

// UnmarshalJSON assigns an object. It does nothing for null, or for the object that is loaded.
func (m *Map[V]) UnmarshalJSON(data []byte) error {
	return unmarshalEdit(m, &m.cell, data, new(map[string]V), mapAssignment)
}

package automap

import (
	"context"
	"iter"
	"reflect"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/live"
	"github.com/automap/automap/internal/model"
)

// LazyList is stored as a List is, but is loaded only by Load or With. Items can be added and removed without
// loading it. Get, Len and All read what is stored now, without the changes that wait for a Save.
type LazyList[T any] struct {
	_ [0]*T
	cell
}

// LazyListOf returns a list that replaces what is stored with the given items at Save.
func LazyListOf[T any](items ...T) LazyList[T] {
	var l LazyList[T]
	l.Set(items)
	return l
}

// Add appends items at Save. One with the id of a stored item replaces that, in its position.
func (l *LazyList[T]) Add(items ...T) {
	field.HandleIn(&l.cell).Push(field.Edit{Action: field.Add, Content: contentOf(items)})
}

// Remove takes out the items with the given ids at Save, with all beneath them. An id that is not there is ignored.
// If one is added again before the Save, it has only moved to the end, and keeps its lazy data.
// Items without an id go by their position, and their list must be loaded.
func (l *LazyList[T]) Remove(ids ...string) {
	field.HandleIn(&l.cell).Push(field.Edit{Action: field.Remove, IDs: respellAll(ids, model.IDOf(reflect.TypeFor[T]()))})
}

// Set replaces all items at Save.
func (l *LazyList[T]) Set(items []T) { field.HandleIn(&l.cell).Push(assignment(items)) }

// Items returns the items in memory: all if the list is loaded, and otherwise those added since the last Save.
// Save stores what is changed in them, and their order, if that is done before the next Add, Remove, Set or Load.
func (l *LazyList[T]) Items() []T {
	return itemsOf[T](field.HandleIn(&l.cell).View(model.IDOf(reflect.TypeFor[T]())).Items)
}

// Loaded reports whether Items has the whole list.
func (l *LazyList[T]) Loaded() bool { return loaded(&l.cell) }

// Load reads the list as it is now, and returns Items. Changes that wait for a Save are kept.
func (l *LazyList[T]) Load(ctx context.Context) ([]T, error) {
	return atPlace(ctx, &l.cell, "LazyList.Load", func(f live.Field) ([]T, error) {
		err := f.Load()
		return l.Items(), err
	})
}

// Get reads one item, or gives ErrNotFound. To store a change to it, give it to Add. The paths of With start at it.
func (l *LazyList[T]) Get(ctx context.Context, id string, options ...Option) (T, error) {
	return atPlace(ctx, &l.cell, "LazyList.Get", func(f live.Field) (item T, err error) {
		o, err := parse(options, loading)
		if err != nil {
			return item, err
		}
		sel, err := f.Binding.Item.Select(o.With)
		if err != nil {
			return item, err
		}
		v, err := f.Get(f.Binding.Item.ID.Respell(id), sel)
		if err == nil {
			item, _ = reflect.TypeAssert[T](v)
		}
		return item, err
	})
}

// Len reads the number of items.
func (l *LazyList[T]) Len(ctx context.Context) (int, error) {
	return length(ctx, &l.cell, "LazyList.Len", backend.HLen)
}

// All yields the items in order, reading a page at a time, and keeps only their ids in memory. It is no snapshot:
// it yields once each item that is there for the whole iteration. An error ends it.
func (l *LazyList[T]) All(ctx context.Context) iter.Seq2[T, error] {
	return paged[T](ctx, &l.cell, "LazyList.All", live.Field.Items)
}

// MarshalJSON writes an array, or null if the list is not loaded.
func (l LazyList[T]) MarshalJSON() ([]byte, error) { return marshalLoaded(&l.cell, l.Items) }

// UnmarshalJSON is Set for an array, and does nothing for null.
func (l *LazyList[T]) UnmarshalJSON(data []byte) error {
	return unmarshalEdit(&l.cell, data, func() ([]byte, error) { return l.MarshalJSON() }, assignment[T])
}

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
// loading it. Get, GetMany, Len and All read what is stored now, without the changes that wait for a Save.
type LazyList[T any] struct {
	_ [0]*T
	cell
}

// LazyListOf returns a list that replaces what is stored with the given items at Save.
func LazyListOf[T any](items ...T) LazyList[T] {
	var l LazyList[T]
	assign(&l.cell, cloned(items))
	return l
}

// Add appends items at Save. One with the id of a stored item replaces that, in its position.
func (l *LazyList[T]) Add(items ...T) { add(&l.cell, cloned(items)) }

// Remove takes out the items with the given ids at Save, with all beneath them. An id that is not there is ignored.
// If one is added again before the Save, it has only moved to the end, and keeps its lazy data.
// Items without an id go by their position, and their list must be loaded.
func (l *LazyList[T]) Remove(ids ...string) { removeItems(&l.cell, (*T)(nil), ids) }

func removeItems(c *cell, item any, ids []string) {
	field.HandleIn(c).Push(field.Edit{Action: field.Remove, IDs: respellAll(ids, model.IDOf(typeOf(item)))})
}

// Set replaces all items at Save.
func (l *LazyList[T]) Set(items []T) { assign(&l.cell, cloned(items)) }

// Items returns the items in memory: all if the list is loaded, and otherwise those added since the last Save.
// Save stores what is changed in them, and their order, if that is done before the next Add, Remove, Set or Load.
func (l *LazyList[T]) Items() []T { return itemsOf[T](listView(&l.cell, (*T)(nil))) }

// listView returns the items that a LazyList has in memory.
func listView(c *cell, item any) reflect.Value {
	return field.HandleIn(c).View(model.IDOf(typeOf(item))).Items
}

// Loaded reports whether Items has the whole list.
func (l *LazyList[T]) Loaded() bool { return loaded(&l.cell) }

// Load reads the list as it is now, and returns Items. Changes that wait for a Save are kept.
func (l *LazyList[T]) Load(ctx context.Context) ([]T, error) {
	items, err := loadList(ctx, &l.cell, (*T)(nil))
	return itemsOf[T](items), err
}

func loadList(ctx context.Context, c *cell, item any) (reflect.Value, error) {
	return load(ctx, c, "LazyList.Load", func(c *cell) reflect.Value { return listView(c, item) })
}

// Get reads one item, or gives ErrNotFound. To store a change to it, give it to Add. The paths of With start at it.
func (l *LazyList[T]) Get(ctx context.Context, id string, options ...Option) (T, error) {
	var item T
	err := getItem(ctx, &l.cell, id, options, &item)
	return item, err
}

// getItem sets what item points to, unless it fails.
func getItem(ctx context.Context, c *cell, id string, options []Option, item any) error {
	return errOnly(atPlace(ctx, c, "LazyList.Get", func(f live.Field) (nothing, error) {
		sel, err := itemSelection(f, options)
		if err != nil {
			return nothing{}, err
		}
		v, err := f.Get(f.Binding.Item.ID.Respell(id), sel)
		if err == nil {
			valueOf(item).Set(v)
		}
		return nothing{}, err
	}))
}

// itemSelection returns the fields that the options load with each item of a list.
func itemSelection(f live.Field, options []Option) (model.Selection, error) {
	o, err := parse(options, loading)
	if err != nil {
		return nil, err
	}
	return f.Binding.Item.Select(o.With)
}

// GetMany reads several items as one snapshot, in the round trips of one Get. It returns them by their ids as given, and
// leaves out those that are not there.
func (l *LazyList[T]) GetMany(ctx context.Context, ids []string, options ...Option) (map[string]T, error) {
	items := map[string]T{}
	if err := getItems(ctx, &l.cell, ids, options, items); err != nil {
		return nil, err
	}
	return items, nil
}

// getItems fills a map of items.
func getItems(ctx context.Context, c *cell, ids []string, options []Option, byID any) error {
	return errOnly(atPlace(ctx, c, "LazyList.GetMany", func(f live.Field) (nothing, error) {
		sel, err := itemSelection(f, options)
		if err != nil {
			return nothing{}, err
		}
		spelled := respellAll(ids, f.Binding.Item.ID)
		items, found, err := f.GetMany(spelled, sel)
		if err != nil {
			return nothing{}, err
		}
		positions := make(map[string]int, len(found))
		for position, id := range found {
			positions[id] = position
		}
		for i, id := range ids {
			if position, ok := positions[spelled[i]]; ok {
				reflect.ValueOf(byID).SetMapIndex(reflect.ValueOf(id), items.Index(position))
			}
		}
		return nothing{}, nil
	}))
}

// Len reads the number of items.
func (l *LazyList[T]) Len(ctx context.Context) (int, error) {
	return length(ctx, &l.cell, "LazyList.Len", backend.HLen)
}

// All yields the items in order, reading a page at a time, and keeps only their ids in memory. It is no snapshot:
// it yields once each item that is there for the whole iteration. An error ends it.
func (l *LazyList[T]) All(ctx context.Context) iter.Seq2[T, error] {
	return each[T](paged(ctx, &l.cell, "LazyList.All", live.Field.Items))
}

// MarshalJSON writes an array, or null if the list is not loaded.
func (l LazyList[T]) MarshalJSON() ([]byte, error) { return marshalList(&l.cell, (*T)(nil)) }

func marshalList(c *cell, item any) ([]byte, error) {
	return marshalLoaded(c, func(c *cell) reflect.Value { return listView(c, item) })
}

// UnmarshalJSON is Set for an array, and does nothing for null.
func (l *LazyList[T]) UnmarshalJSON(data []byte) error {
	return unmarshalEdit(l, &l.cell, data, new([]T), assignment)
}

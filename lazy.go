package automap

import (
	"context"
	"math"
	"reflect"
	"strconv"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/live"
	"github.com/automap/automap/internal/session"
	"github.com/automap/automap/internal/store"
)

// cell is the state that each lazy field type embeds. The functions here are what their methods share.
type cell = field.Cell

func loaded(c *cell) bool {
	state := field.HandleIn(c).State
	return state != nil && state.Loaded
}

//go:noinline
func storageKey(c *cell) string { return field.HandleIn(c).StorageKey() }

// assignment keeps the slice that it is given.
func assignment(items reflect.Value) field.Edit {
	return field.Edit{Action: field.Assign, Content: field.Content{Items: items}}
}

// singleAssignment is the assignment of a field that holds one value.
func singleAssignment(value reflect.Value) field.Edit {
	return assignment(reflect.Append(reflect.Zero(reflect.SliceOf(value.Type())), value))
}

// assign makes Save replace what is stored with the items of a slice, which it keeps.
//
//go:noinline
func assign(c *cell, items reflect.Value) { field.HandleIn(c).Push(assignment(items)) }

// add makes Save add the items of a slice, which it keeps.
//
//go:noinline
func add(c *cell, items reflect.Value) {
	field.HandleIn(c).Push(field.Edit{Action: field.Add, Content: field.Content{Items: items}})
}

// shown returns what a field has in memory.
//
//go:noinline
func shown(c *cell) field.Content { return field.HandleIn(c).Show() }

// inMemory returns the items of a field that are known by their position.
//
//go:noinline
func inMemory(c *cell) reflect.Value { return shown(c).Items }

var errUnbound = invalid("the field has no place yet: save its object first, or get the field from Fetch or Open")

// atPlace runs an operation on a field's stored data.
func atPlace[R any](ctx context.Context, c *cell, op string, fn func(live.Field) (R, error)) (R, error) {
	h := field.HandleIn(c)
	if h.Binding == nil {
		var none R
		return none, public(op, errUnbound)
	}
	return run(ctx, store.Of(h.Binding.Repository), op, func(s *session.Session) (R, error) {
		result, err := fn(live.At(s, h))
		return result, h.Locate(err)
	})
}

// load loads a field, and returns its items.
func load(ctx context.Context, c *cell, op string, items func(*cell) reflect.Value) (reflect.Value, error) {
	return atPlace(ctx, c, op, func(f live.Field) (reflect.Value, error) {
		err := f.Load()
		return items(c), err
	})
}

func integer(reply session.Reply, err error) (int, error) { return int(reply.Int()), err }

func length(ctx context.Context, c *cell, op string, kind backend.Kind) (int, error) {
	return atPlace(ctx, c, op, func(f live.Field) (int, error) { return integer(f.Read(kind)) })
}

// writeContent runs a write whose arguments are the encoded content, and returns the number in its reply. With no
// content it sends nothing, and returns 0.
func writeContent(ctx context.Context, c *cell, op string, kind backend.Kind, content field.Content) (int, error) {
	return atPlace(ctx, c, op, func(f live.Field) (int, error) {
		args, err := document.EncodeContent(f.Binding.Field, content)
		if err != nil || len(args) == 0 {
			return 0, err
		}
		return integer(f.Write(kind, args...))
	})
}

// writeItems is writeContent for the items of a slice.
//
//go:noinline
func writeItems(ctx context.Context, c *cell, op string, kind backend.Kind, items reflect.Value) (int, error) {
	return writeContent(ctx, c, op, kind, field.Content{Items: items})
}

// readMember runs a read whose argument is an encoded member, given a pointer to it.
func readMember(ctx context.Context, c *cell, op string, kind backend.Kind, member any) (session.Reply, error) {
	return atPlace(ctx, c, op, func(f live.Field) (session.Reply, error) {
		text, err := document.EncodeValue(f.Binding.Field, valueOf(member))
		if err != nil {
			return session.Reply{}, err
		}
		return f.Read(kind, text)
	})
}

func readContent(ctx context.Context, c *cell, op string, kind backend.Kind, args ...string) (field.Content, error) {
	return atPlace(ctx, c, op, func(f live.Field) (field.Content, error) { return f.Values(kind, args...) })
}

// readItems is readContent for a field that has neither keys nor scores.
//
//go:noinline
func readItems(ctx context.Context, c *cell, op string, kind backend.Kind) (reflect.Value, error) {
	content, err := readContent(ctx, c, op, kind)
	return content.Items, err
}

// maxLength is more than a list or a set holds in practice, and keeps sums of positions from overflowing.
const maxLength = math.MaxInt32

// readRange reads at most limit values from offset on, which counts from the end if it is negative.
func readRange(ctx context.Context, c *cell, op string, kind backend.Kind, offset, limit int) (field.Content, error) {
	start, stop := int64(offset), int64(offset)+int64(min(limit, maxLength))-1
	switch {
	case limit < 0:
		return field.Content{}, public(op, invalid("the limit is negative"))
	case limit == 0 || start > 0 && stop < start:
		start, stop = 1, 0
	case start < 0:
		stop = min(stop, -1)
	}
	return readContent(ctx, c, op, kind, strconv.FormatInt(start, 10), strconv.FormatInt(stop, 10))
}

func clearField(ctx context.Context, c *cell, op string) error {
	return errOnly(atPlace(ctx, c, op, func(f live.Field) (nothing, error) { return nothing{}, f.Clear() }))
}

// pages reads a field, and gives each page of it to yield as a slice, until that returns false.
type pages func(yield func(reflect.Value) bool) error

// paged returns the pages that read gives.
//
//go:noinline
func paged(ctx context.Context, c *cell, op string, read func(live.Field, func(reflect.Value) bool) error) pages {
	return func(yield func(reflect.Value) bool) error {
		return errOnly(atPlace(ctx, c, op, func(f live.Field) (nothing, error) { return nothing{}, read(f, yield) }))
	}
}

// whole returns the result of one read as a single page. items makes the slice.
//
//go:noinline
func whole(ctx context.Context, c *cell, op string, items func(field.Content) reflect.Value, kind backend.Kind, args ...string) pages {
	return func(yield func(reflect.Value) bool) error {
		content, err := readContent(ctx, c, op, kind, args...)
		if !yield(items(content)) {
			return nil
		}
		return err
	}
}

package automap

import (
	"context"
	"iter"
	"math"
	"reflect"
	"slices"
	"strconv"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/store"
)

// cell is the state that each lazy field type embeds. The functions here are what their methods share.
type cell = field.Cell

func loaded(c *cell) bool {
	state := field.HandleIn(c).State
	return state != nil && state.Loaded
}

func contentOf[T any](items []T) field.Content {
	return field.Content{Items: reflect.ValueOf(slices.Clone(items))}
}

func assignment[T any](items []T) field.Edit {
	return field.Edit{Action: field.Assign, Content: contentOf(items)}
}

func itemsOf[T any](list reflect.Value) []T {
	if !list.IsValid() {
		return nil
	}
	items, _ := reflect.TypeAssert[[]T](list)
	return slices.Clip(items)
}

func first[T any](items []T) (item T, ok bool) {
	if len(items) == 0 {
		return item, false
	}
	return items[0], true
}

// inMemory returns the items of a field that are known by their position.
func inMemory[T any](c *cell) []T { return itemsOf[T](field.HandleIn(c).Show().Items) }

// atPlace runs an operation on a field's stored data.
func atPlace[R any](ctx context.Context, c *cell, op string, fn func(*store.Call, *field.Handle) (R, error)) (R, error) {
	h := field.HandleIn(c)
	if h.Binding == nil {
		var none R
		return none, public(op, invalid("the field has no place yet: save its object first, or get the field from Fetch or Open"))
	}
	return run(ctx, store.Of(h.Binding.Repository), op, func(c *store.Call) (R, error) {
		result, err := fn(c, h)
		if err != nil {
			err = fault.At(h.StorageKey(), h.Binding.Label, err)
		}
		return result, err
	})
}

func integer(reply backend.Reply, err error) (int, error) {
	if len(reply) == 0 {
		return 0, err
	}
	n, _ := strconv.Atoi(reply[0].Text)
	return n, err
}

func length(ctx context.Context, c *cell, op string, kind backend.Kind) (int, error) {
	return atPlace(ctx, c, op, func(c *store.Call, h *field.Handle) (int, error) { return integer(c.ReadAt(h, kind)) })
}

func write(c *store.Call, h *field.Handle, kind backend.Kind, args ...string) (backend.Reply, error) {
	reply, _, err := c.WriteAt(h, backend.Op{Kind: kind, Args: args})
	return reply, err
}

// writeContent runs a write whose arguments are the encoded content, and returns the number in its reply.
func writeContent(ctx context.Context, c *cell, op string, kind backend.Kind, content field.Content) (int, error) {
	return atPlace(ctx, c, op, func(c *store.Call, h *field.Handle) (int, error) {
		args, err := document.EncodeContent(h.Binding.Field, content)
		if err != nil || len(args) == 0 {
			return 0, err
		}
		return integer(write(c, h, kind, args...))
	})
}

// readMember runs a read whose argument is an encoded member.
func readMember[T any](ctx context.Context, c *cell, op string, kind backend.Kind, member T) (backend.Value, error) {
	return atPlace(ctx, c, op, func(c *store.Call, h *field.Handle) (backend.Value, error) {
		text, err := document.EncodeValue(h.Binding.Field, valueOf(&member))
		if err != nil {
			return backend.Value{}, err
		}
		reply, err := c.ReadAt(h, kind, text)
		value, _ := first(reply)
		return value, err
	})
}

func readContent(ctx context.Context, c *cell, op string, kind backend.Kind, args ...string) (field.Content, error) {
	return atPlace(ctx, c, op, func(c *store.Call, h *field.Handle) (field.Content, error) { return c.Values(h, kind, args...) })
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
	return errOnly(atPlace(ctx, c, op, func(c *store.Call, h *field.Handle) (backend.Reply, error) { return write(c, h, backend.Unlink) }))
}

// paged yields the items of each page that read gives.
func paged[T any](ctx context.Context, c *cell, op string, read func(*store.Call, *field.Handle, func(reflect.Value) bool) error) iter.Seq2[T, error] {
	return sequence(func(yield func(T, error) bool) error {
		return errOnly(atPlace(ctx, c, op, func(c *store.Call, h *field.Handle) (nothing, error) {
			return nothing{}, read(c, h, func(page reflect.Value) bool { return yieldAll(itemsOf[T](page), yield) })
		}))
	})
}

// whole yields the items of one read.
func whole[T any](read func() ([]T, error)) iter.Seq2[T, error] {
	return sequence(func(yield func(T, error) bool) error {
		items, err := read()
		yieldAll(items, yield)
		return err
	})
}

func yieldAll[T any](items []T, yield func(T, error) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !yield(item, nil) })
}

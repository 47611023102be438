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
func atPlace[R any](ctx context.Context, c *cell, op string, fn func(live.Field) (R, error)) (R, error) {
	h := field.HandleIn(c)
	if h.Binding == nil {
		var none R
		return none, public(op, invalid("the field has no place yet: save its object first, or get the field from Fetch or Open"))
	}
	return run(ctx, store.Of(h.Binding.Repository), op, func(s *session.Session) (R, error) {
		result, err := fn(live.At(s, h))
		return result, h.Locate(err)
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

// readMember runs a read whose argument is an encoded member.
func readMember[T any](ctx context.Context, c *cell, op string, kind backend.Kind, member T) (session.Reply, error) {
	return atPlace(ctx, c, op, func(f live.Field) (session.Reply, error) {
		text, err := document.EncodeValue(f.Binding.Field, valueOf(&member))
		if err != nil {
			return session.Reply{}, err
		}
		return f.Read(kind, text)
	})
}

func readContent(ctx context.Context, c *cell, op string, kind backend.Kind, args ...string) (field.Content, error) {
	return atPlace(ctx, c, op, func(f live.Field) (field.Content, error) { return f.Values(kind, args...) })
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

// paged yields the items of each page that read gives.
func paged[T any](ctx context.Context, c *cell, op string, read func(live.Field, func(reflect.Value) bool) error) iter.Seq2[T, error] {
	return sequence(func(yield func(T, error) bool) error {
		return errOnly(atPlace(ctx, c, op, func(f live.Field) (nothing, error) {
			return nothing{}, read(f, func(page reflect.Value) bool { return yieldAll(itemsOf[T](page), yield) })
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

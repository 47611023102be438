package automap

import (
	"reflect"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/live"
	"github.com/automap/automap/internal/store"
	"github.com/automap/automap/internal/txn"
)

// Change is one share of a Commit. A repository's Saving and Deleting make one for an object. Incrementing, Appending,
// Putting, Inserting and Deleting on a lazy field make a live change, which takes its values as they are at that moment.
//
// A live change checks its field's owner, gives a key that it creates the object's deadline, and leaves the rev alone.
// One with no values does nothing.
// It applies before the Commit's objects are written, and after the earlier changes of its field. One whose owner the
// Commit creates or removes, or whose field it assigns, is ErrInvalid.
type Change struct {
	request store.Request
	err     error
}

// liveChange returns the change whose op a function makes for the field, once that is known to have a place.
func liveChange(c *cell, makeOp func(h *field.Handle) (txn.LiveOp, error)) Change {
	edit := &live.Edit{Field: place(c)}
	h := &edit.Field
	if h.Binding == nil {
		return Change{err: invalid("the field of a live change has no place yet: save its object first, or get the field from Fetch or Open. For a new object, use Add or an assignment")}
	}
	var err error
	edit.LiveOp, err = makeOp(h)
	return Change{store.Request{Store: store.Of(h.Binding.Repository), Live: edit}, h.Locate(err)}
}

// changeContent returns the live change whose op takes the encoded content.
//
//go:noinline
func changeContent(c *cell, kind backend.Kind, content field.Content) Change {
	return liveChange(c, func(h *field.Handle) (txn.LiveOp, error) {
		args, err := document.EncodeContent(h.Binding.Field, content)
		return txn.LiveOp{Op: layout.Op(kind, h.StorageKey(), args...)}, err
	})
}

// changeItems is changeContent for the items of a slice.
//
//go:noinline
func changeItems(c *cell, kind backend.Kind, items reflect.Value) Change {
	return changeContent(c, kind, field.Content{Items: items})
}

// changeKeys returns the live change whose op takes the keys as they are.
//
//go:noinline
func changeKeys(c *cell, kind backend.Kind, keys []string) Change {
	return liveChange(c, func(h *field.Handle) (txn.LiveOp, error) {
		return txn.LiveOp{Op: layout.Op(kind, h.StorageKey(), slices.Clone(keys)...)}, nil
	})
}

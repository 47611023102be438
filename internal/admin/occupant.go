package admin

import (
	"context"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
)

// occupant is what a root key and its meta hash hold, of whatever type.
type occupant struct {
	exists   bool
	metaType backend.KeyType
	meta     layout.Meta
}

func (c *Collection) occupant(ctx context.Context, root string) (occupant, error) {
	meta := layout.MetaKey(root)
	ops := []backend.Op{op(backend.Type, root), op(backend.Type, meta), op(backend.HGetAll, meta)}
	replies, err := c.read(ctx, ops...)
	if isTypeError(err) {
		replies, err = c.read(ctx, ops[:2]...)
		replies = append(replies, nil)
	}
	if err != nil {
		return occupant{}, err
	}
	return occupant{typeIn(replies[0]) != backend.TypeNone, typeIn(replies[1]), layout.ParseMeta(replies[2])}, nil
}

// abandoned returns the guards that there is still neither a root nor a tombstone.
func (o occupant) abandoned(root string) []backend.Op {
	guards := []backend.Op{layout.HasType(root, backend.TypeNone), layout.HasType(layout.MetaKey(root), o.metaType)}
	if o.metaType == backend.TypeHash {
		guards = append(guards, layout.MetaIs(root, layout.Deleted, ""))
	}
	return guards
}

// tombstoneLease returns the key that an import holds while it builds an object beneath a tombstone.
func tombstoneLease(root, tombstone string) string {
	return layout.Lease(root, tombstone[:min(len(tombstone), layout.TokenSize)])
}

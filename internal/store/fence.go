package store

import (
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
)

// A rev never comes back, so a write that it has refused once can never apply. Other guards can fail now and hold
// later: that a counter is still 10, or that an id is free. A copy of the write that is delayed in the network could
// then apply after the caller was told that it had not. Such a write is also guarded by the fence of one of its
// objects, a token that is changed to rule out every copy still on its way.

// requireFence guards the transaction by a fence, if it needs one and writes an object that exists.
func (t *transaction) requireFence(known *findings) {
	i := slices.IndexFunc(t.parts, func(p *part) bool { return p.role != creates && len(p.ops) > 0 })
	if i < 0 || !slices.ContainsFunc(t.parts, func(p *part) bool { return p.revocable }) {
		return
	}
	p := t.parts[i]
	t.fenced = p
	if p.role == savesItem {
		// Its draft has the guard already.
		return
	}
	meta, moved := known.metas[p.key]
	if !moved {
		meta = p.meta
	} else if p.after != nil {
		p.after.Fence = meta.Fence
	}
	// A fence moves without the rev, so one that has moved is no conflict.
	p.require(meta.Unchanged(p.key, layout.Fence), func(backend.Reply) error {
		replies, err := p.read(backend.Op{Kind: backend.HGetAll, Key: layout.MetaKey(p.key)})
		if err == nil {
			known.metas[p.key] = layout.ParseMeta(replies[0])
		}
		return err
	})
}

// moveFence rules out every write on its way that is guarded by the object's fence.
func (c *Call) moveFence(root string) error {
	_, err := c.tidy([]backend.Op{layout.Exists(root)}, c.inherit(root),
		backend.Op{Kind: backend.HSet, Key: layout.MetaKey(root), Args: []string{layout.Fence, newToken()}})
	return err
}

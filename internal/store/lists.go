package store

import (
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/assemble"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/model"
)

// Load reads the whole of a LazyList or an AppendList into its handle.
func (c *Call) Load(h *field.Handle) error {
	a := assemble.Assembler{Instance: h.Binding.Instance}
	key := h.StorageKey()
	err := c.readAt(h, func(read reader) error {
		if h.Binding.Kind.HasItems() {
			r, err := readItems(read, h, nil, nil)
			if err == nil {
				a.Lazy = r.Lazy
			}
			return err
		}
		replies, err := read(h.Binding.Kind.ReadAll(key))
		if err == nil {
			a.Lazy.Replies = map[string]backend.Reply{key: replies[0]}
		}
		return err
	})
	// What was loaded at this rev is still right, and the caller may have changed its items.
	if err != nil || h.State != nil && h.State.Base != nil && h.State.Rev == a.Lazy.Rev {
		return err
	}
	if err := a.Fill(h, nil); err != nil {
		return err
	}
	return c.loadRefs(a.Pending, targets{})
}

// Values runs one read on the key of an AppendList or a live field, and decodes the reply.
func (c *Call) Values(h *field.Handle, kind backend.Kind, args ...string) (field.Content, error) {
	reply, err := c.ReadAt(h, kind, args...)
	if err != nil {
		return field.Content{}, err
	}
	switch kind {
	case backend.HMGet:
		reply = backend.Reply{backend.Text(args[0]), reply[0]}
	case backend.SMembers, backend.HGetAll:
		reply = h.Binding.Kind.Sorted(reply)
	default:
	}
	return c.decode(h, reply)
}

func (c *Call) decode(h *field.Handle, reply backend.Reply) (field.Content, error) {
	content, err := document.DecodeContent(h.Binding.Field, reply)
	if err != nil || h.Binding.Item.Refs == nil {
		return content, locate(h, err)
	}
	a := assemble.Assembler{Instance: h.Binding.Instance}
	a.Values(h.Binding.Item, content, model.Selection(nil).At(h.Binding.Place))
	return content, c.loadRefs(a.Pending, targets{})
}

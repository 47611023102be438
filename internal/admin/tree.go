package admin

import (
	"context"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/session"
)

// Node is a key in the tree of an object.
type Node struct {
	Key  string
	Type backend.KeyType
	// Length counts the bytes of a string, and the elements of any other type.
	Length int64
	// Deadline is in Unix milliseconds, or 0 for none.
	Deadline int64
	// Depth is 0 for the root. Last says that the node's parent has no more children.
	Depth int
	Last  bool
}

// Tree gives visit the keys of an object, each before those beneath it. An empty field has a node of TypeNone.
// It shows as much of a damaged object as can be reached, and is no snapshot.
func (c *Collection) Tree(ctx context.Context, id string, visit func(Node) error) error {
	if err := c.keys.CheckID(id); err != nil {
		return err
	}
	r, key := &reader{session: c.begin(ctx), onDamage: func(*Finding) error { return nil }}, c.keys.Root(id)
	root, doc, err := r.describe(key)
	if err != nil {
		return err
	}
	if root.Type == backend.TypeNone {
		return fault.At(key, "", fault.ErrNotFound)
	}
	if err := visit(root); err != nil {
		return err
	}
	for _, place := range layout.Markers(key, doc) {
		if err := r.branch(place, 1, false, visit); err != nil {
			return err
		}
	}
	return r.branch(layout.Place{Key: layout.MetaKey(key)}, 1, true, visit)
}

func (r *reader) branch(p layout.Place, depth int, last bool, visit func(Node) error) error {
	node, _, err := r.describe(p.Key)
	node.Depth, node.Last = depth, last
	if err == nil {
		err = visit(node)
	}
	if err != nil || !p.Kind.HasItems() || node.Type != backend.TypeHash {
		return err
	}
	f, err := r.open([]layout.Place{p})()
	if err != nil {
		return err
	}
	// Each child waits for the next, so that the last is known as such.
	var waiting []layout.Place
	err = r.pages(f, func(page []element) error {
		for waiting = append(waiting, placesIn(p, page)...); len(waiting) > 1; waiting = waiting[1:] {
			if err := r.branch(waiting[0], depth+1, false, visit); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil || len(waiting) == 0 {
		return err
	}
	return r.branch(waiting[0], depth+1, true, visit)
}

// describe returns a key's node, and its content if that is a string.
func (r *reader) describe(key string) (Node, string, error) {
	var keyType, deadline session.Reply
	err := r.session.Ask(keyType.To(layout.Op(backend.Type, key)), deadline.To(layout.Op(backend.Deadline, key)))
	node := Node{Key: key, Type: keyType.KeyType(), Deadline: deadline.Int()}
	kind := layout.KindIn(node.Type)
	if err != nil || kind == 0 {
		return node, "", err
	}
	length, err := r.session.One(kind.Length(key))
	if kind.Single() {
		node.Length = int64(len(length.Text()))
		return node, length.Text(), r.tolerate(err)
	}
	node.Length = length.Int()
	return node, "", r.tolerate(err)
}

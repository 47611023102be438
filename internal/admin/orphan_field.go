package admin

import (
	"fmt"
	"slices"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/object"
)

// A writer that does not know streams leaves their fields in the meta hash when it removes their owner. Such a field is
// traced as an orphan key is. A writer makes it together with the stream's marker or later, so the same guards prove
// that it is garbage.

// orphanFields searches the meta hashes of some objects for the fields of streams to which no marker leads.
func (k *checker) orphanFields(roots []string) error {
	cursors := make([]*object.Cursor, len(roots))
	for i, root := range roots {
		cursors[i] = &object.Cursor{Root: root, Distinct: true}
		cursors[i].Place = layout.Place{Key: layout.MetaKey(root), Kind: layout.KindIn(backend.TypeHash)}
	}
	probes := batch[*probe]{process: k.trace}
	for ; len(cursors) > 0; cursors = slices.DeleteFunc(cursors, func(c *object.Cursor) bool { return c.Done }) {
		if err := object.Advance(k.session, pageLength/len(cursors), cursors...); err != nil {
			return err
		}
		for _, c := range cursors {
			for _, field := range c.Kind.Elements(c.Page) {
				key, ok := layout.StreamOfField(c.Root, field.Name)
				if !ok || !isPath(key[len(c.Root):]) {
					continue
				}
				p := newProbe(key, c.Root)
				p.field = field
				if err := probes.add(p); err != nil {
					return err
				}
			}
		}
	}
	return probes.flush()
}

// collectField reports the field of a probe as an orphan, and repairs that, if it is still there and the guards hold.
func (k *checker) collectField(p *probe) error {
	meta := layout.MetaKey(p.root)
	guards := append(slices.Clip(p.guards), layout.Op(backend.HEquals, meta, p.field.Name, p.field.Value))
	if orphan, err := holds(k.session, guards...); !orphan {
		return err
	}
	if k.repair {
		if removed, err := k.write(k.session, meta, guards, layout.Op(backend.HDel, meta, p.field.Name)); !removed {
			return err
		}
	}
	detail := fmt.Sprintf("the field %q is of a stream to which no marker leads", p.field.Name)
	return k.report(&Finding{Problem: OrphanField, Key: meta, Detail: detail, Repaired: k.repair})
}

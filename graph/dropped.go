package graph

import (
	"slices"

	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/snapshot"
)

// A document that holds a dropped member counts as changed, and is written without it. If the member was a marker,
// sweepVanished then removes its keys.

// droppedAt returns the members that go from the items, entries or values in a key, or nil.
func (p *planner) droppedAt(key string) *model.Dropped {
	if p.Dropped == nil {
		return nil
	}
	return p.Dropped.At(layout.Path(p.Instance.RootKey, key))
}

func anyHolds(docs []*snapshot.Doc, dropped *model.Dropped) bool {
	return dropped != nil && slices.ContainsFunc(docs, func(doc *snapshot.Doc) bool { return dropped.IsIn(doc.JSON) })
}

// withoutDropped returns the arguments that store the loaded data of an AppendList or a live field without its dropped
// members. They are nil if it has none.
func withoutDropped(f *model.Field, loaded *field.Observation, dropped *model.Dropped) (args []string, err error) {
	if dropped == nil || loaded == nil {
		return nil, nil
	}
	changed := false
	for _, e := range loaded.Elements() {
		kept := dropped.From(e.Value)
		if kept != e.Value && f.Item.Shape.Custom {
			// The type's methods may read a dropped member, as an old name, and then write its value under another.
			known, err := knownValue(f, e.Value)
			if err != nil {
				return nil, err
			}
			kept = f.Item.Merge(kept, known)
		}
		changed, e.Value = changed || kept != e.Value, kept
		args = f.Kind.AppendArgs(args, e)
	}
	if !changed {
		return nil, nil
	}
	return args, nil
}

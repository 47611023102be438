package graph

import (
	"slices"

	"github.com/automap/automap/internal/document"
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
	stored := slices.Concat(loaded.Pieces...)
	for i := range len(stored) / f.Kind.Stride() {
		e := f.Kind.ElementAt(stored, i)
		kept := dropped.From(e.Value)
		if kept != e.Value && f.Item.Shape.Custom {
			if kept, err = throughMarshalers(f, e.Value, kept); err != nil {
				return nil, err
			}
		}
		changed, e.Value = changed || kept != e.Value, kept
		args = f.Kind.AppendArgs(args, e)
	}
	if !changed {
		return nil, nil
	}
	return args, nil
}

// throughMarshalers returns what a type's own methods make of a stored value, with the unknown members that are kept.
// The methods may read a dropped member, as an old name, and then write its value under another.
func throughMarshalers(f *model.Field, stored, kept string) (string, error) {
	list, docs := f.Item.NewList(1)
	if err := document.DecodePlain(f.Item, stored, docs.Index(0)); err != nil {
		return "", err
	}
	fresh, err := document.EncodeValue(f, list.Index(0))
	if err != nil {
		return "", err
	}
	return f.Item.Merge(kept, fresh), nil
}

package graph

import (
	"slices"

	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/model"
)

// keepUnknown is for an AppendList or a live field that was loaded, and is now assigned. It adds to the values in the
// arguments of that write the members of the loaded ones that the model neither knows nor drops.
//
// A Value, and the value of a key in a Map, keep them when they are edited. An entry or a member that differs is a new one.
func keepUnknown(f *model.Field, args []string, loaded *field.Observation, dropped *model.Dropped) {
	stored := loaded.Elements()
	editable := f.Kind.Single() || f.Kind.Keyed()
	var before, after []string
	for _, e := range stored {
		identity := e.Name
		if !editable {
			identity, _ = knownValue(f, e.Value)
		}
		before = append(before, identity)
	}
	// The value of an element is its last argument, and a key its first.
	elements := slices.Collect(slices.Chunk(args, f.Kind.Stride()))
	for _, e := range elements {
		switch {
		case f.Kind.Single():
			after = append(after, "")
		case f.Kind.Keyed():
			after = append(after, e[0])
		default:
			after = append(after, e[len(e)-1])
		}
	}
	for i, source := range codec.Pair(before, after, false) {
		if source < 0 {
			continue
		}
		value, kept := &elements[i][len(elements[i])-1], dropped.From(stored[source].Value)
		if merged := f.Item.Merge(kept, *value); editable || f.Item.Shape.Custom && kept != stored[source].Value {
			*value = merged
		} else if merged != *value {
			// The stored text has the order of members by which a set finds it.
			*value = kept
		}
	}
}

// knownValue returns what the model would store for a stored value: its text without the unknown members.
func knownValue(f *model.Field, stored string) (string, error) {
	list, docs := f.Item.NewList(1)
	if err := document.DecodePlain(f.Item, stored, docs.Index(0)); err != nil {
		return "", err
	}
	return document.EncodeValue(f, list.Index(0))
}

package graph

import (
	"reflect"

	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/field"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/model"
)

// keepUnknown is for an AppendList or a live field that was loaded, and is now assigned. It returns the arguments of that
// write, with the members of the loaded values that the model neither knows nor drops.
func keepUnknown(f *model.Field, args []string, loaded *field.Observation, dropped *model.Dropped) (kept []string) {
	stored := loaded.Elements()
	fresh := f.Kind.Elements(layout.ReadBack(f.Kind.Add("", args)))
	sources := sourcesOf(f, stored, fresh)
	for i, e := range fresh {
		if sources[i] >= 0 {
			e.Value = withUnknown(f, stored[sources[i]].Value, e.Value, dropped)
		}
		kept = f.Kind.AppendArgs(kept, e)
	}
	return kept
}

// isEditable reports whether a value can change and stay the same one, as a Value does, and the value of a key in a Map.
// An entry or a member that differs is a new one.
func isEditable(kind layout.Kind) bool { return kind.Single() || kind.Keyed() }

// sourcesOf returns, for each fresh element, the position of the stored one that it replaces, or -1.
func sourcesOf(f *model.Field, stored, fresh []layout.Element) []int {
	before, after := make([]string, len(stored)), make([]string, len(fresh))
	last := map[string]int{}
	for i, e := range stored {
		before[i] = e.Name
		if !isEditable(f.Kind) {
			before[i], _ = knownValue(f, e.Value)
		}
		last[before[i]] = i
	}
	for i, e := range fresh {
		after[i] = e.Name
		if !isEditable(f.Kind) {
			after[i] = e.Value
		}
	}
	sources := codec.Pair(before, after, false)
	if _, distinct := f.Kind.Identity(layout.Element{}); distinct {
		// A member that is given twice is still one member, and so must have one text.
		for i, identity := range after {
			if source, stored := last[identity]; stored && sources[i] < 0 {
				sources[i] = source
			}
		}
	}
	return sources
}

// withUnknown returns the text of a fresh value, with the unknown members of the stored one that it replaces.
func withUnknown(f *model.Field, stored, fresh string, dropped *model.Dropped) string {
	kept := dropped.From(stored)
	merged := f.Item.Merge(kept, fresh)
	switch {
	case merged == fresh || idOf(f, stored) != idOf(f, fresh):
		return fresh
	case isEditable(f.Kind), f.Item.Shape.Custom && kept != stored:
		return merged
	}
	// The value is unchanged, and its stored text has the order of members by which a set finds it.
	return kept
}

func idOf(f *model.Field, text string) string {
	v := reflect.New(f.Item.Elem).Elem()
	_ = document.DecodePlain(f.Item, text, v)
	return f.Item.Dialect.IDIn(v)
}

// knownValue returns what the model would store for a stored value: its text without the unknown members.
func knownValue(f *model.Field, stored string) (string, error) {
	list, docs := f.Item.NewList(1)
	if err := document.DecodePlain(f.Item, stored, docs.Index(0)); err != nil {
		return "", err
	}
	return document.EncodeValue(f, list.Index(0))
}

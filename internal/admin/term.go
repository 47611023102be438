package admin

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
)

// Term asks for the objects that have one value in one field.
type Term struct {
	Path string
	// Text spells the value, unless Nil is set.
	Text string
	Nil  bool
}

// indexFor returns the index that the library takes for the terms: of those that start with their fields, the one
// with the fewest fields that is built. The registry does not keep the order of the options, so the name decides a tie.
func (c *Collection) indexFor(indexes []Index, terms map[string]Term) (Index, error) {
	var paths, names []string
	asksForNil := false
	for path, term := range terms {
		paths, asksForNil = append(paths, path), asksForNil || term.Nil
	}
	slices.Sort(paths)
	var serving []Index
	var withoutNil string
	for _, ix := range indexes {
		names = append(names, ix.Name)
		switch {
		case len(ix.Paths) < len(paths) || !slices.Equal(slices.Sorted(slices.Values(ix.Paths[:len(paths)])), paths):
		case asksForNil && ix.Usable() && !ix.Tuple:
			withoutNil = ix.Name
		default:
			serving = append(serving, ix)
		}
	}
	if slices.ContainsFunc(serving, Index.Usable) {
		serving = slices.DeleteFunc(serving, func(ix Index) bool { return !ix.Usable() })
	}
	switch {
	case len(serving) > 0:
		return slices.MinFunc(serving, func(a, b Index) int { return cmp.Compare(len(a.Paths), len(b.Paths)) }), nil
	case withoutNil != "":
		return Index{}, fault.New(fault.ErrInvalid, "the index on %q is from a tag, and a tag leaves nil out: the model needs WithIndex for this", withoutNil)
	}
	return Index{}, fault.New(fault.ErrInvalid, "no index of %q starts with the fields %q: give the first fields of one of %q", c.name, layout.IndexName(paths), names)
}

// encodings returns each part of an entry that may stand for a term's value in a column of the index.
func (t Term) encodings(ix Index, column layout.Column) ([]string, error) {
	if t.Nil {
		// In such a column the encoding of nil is that of the empty string.
		if column.Class == layout.ClassText && !column.NilOrText {
			return nil, fault.New(fault.ErrInvalid, "%q cannot be nil: for the empty text, leave the value after = empty", t.Path)
		}
		return []string{layout.NilPart}, nil
	}
	class := classes[column.Class]
	sortable, ok := class.encode(column.Normalize(t.Text))
	if !ok {
		return nil, fault.New(fault.ErrInvalid, "the field %q cannot be %q: its index takes %s", t.Path, t.Text, class.expects)
	}
	encodings := []string{sortable}
	if t.roundsAsFloat32(column) {
		_, rounded := t.floats()
		encodings = append(encodings, layout.SortableFloat(rounded))
	}
	for i := 0; ix.Tuple && i < len(encodings); i++ {
		encodings[i] = column.Part(encodings[i])
	}
	return encodings, nil
}

// A signature does not tell float32 from float64, so a float is looked up as both.

// floats returns the number of a term, and the one that a float32 holds for it.
func (t Term) floats() (given, rounded float64) {
	given, _ = strconv.ParseFloat(t.Text, 64)
	rounded, _ = strconv.ParseFloat(t.Text, 32)
	return given, rounded
}

// roundsAsFloat32 reports whether the term's value has a second encoding in the column, for a field that is a float32.
func (t Term) roundsAsFloat32(column layout.Column) bool {
	given, rounded := t.floats()
	return !t.Nil && column.Class == layout.ClassFloat && rounded != given
}

// contradictedBy reports whether a root has the rounded number in a float64, and so another number than the term.
// JSON has the float32 nearest to 0.1 as 0.1, and the float64 that equals that as 0.10000000149011612.
func (t Term) contradictedBy(root string) bool {
	cells := cellsAt(root, t.Path)
	has := func(number float64) bool {
		return slices.ContainsFunc(cells, func(c cell) bool {
			stored, err := strconv.ParseFloat(c.text, 64)
			// A zero may be left out of the JSON.
			return c.blank && number == 0 || err == nil && stored == number
		})
	}
	given, rounded := t.floats()
	return has(rounded) && !has(given)
}

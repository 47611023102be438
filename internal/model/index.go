package model

import (
	"reflect"
	"slices"
	"strings"

	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
)

// Index is one or more fields of a root that objects can be found by.
type Index struct {
	// Name is the name in keys and in the registry, and Label is as in "User.Tenant, User.Email".
	Name, Label string
	Columns     []*Column
	Unique      bool
	// Tuple says that the index comes from an option. Each object then has an entry, since nil counts as a value.
	Tuple bool
	// Many says that a column leads through a slice, so that one object can have several values.
	Many bool

	signature string
	// tagsBefore is the separator of the collection's hash tags, which ends the signature.
	tagsBefore string
}

func newIndex(columns []*Column, tuple, unique bool, tagsBefore string) *Index {
	ix := &Index{Columns: columns, Tuple: tuple, Unique: unique, tagsBefore: tagsBefore}
	signature := layout.Signature{Tuple: tuple, Unique: unique, TagsBefore: tagsBefore}
	var paths, labels []string
	for _, c := range columns {
		paths, labels = append(paths, c.Path), append(labels, c.Label)
		signature.Columns = append(signature.Columns, c.Column)
		ix.Many = ix.Many || c.many()
	}
	ix.Name, ix.Label, ix.signature = layout.IndexName(paths), strings.Join(labels, ", "), signature.String()
	if unique {
		columns[len(columns)-1].findZeros()
	}
	return ix
}

// Signature names the encoding and the uniqueness of the index. An index that was built under another needs Reindex.
func (ix *Index) Signature() string { return ix.signature }

// Former returns the index as an earlier tag or option defined it, given its state in the registry, or nil if no entries
// are to be made for that. A writer makes the entries of both until Reindex has run, since a program with the earlier
// definition sees only its own.
func (ix *Index) Former(state string) *Index {
	if state == layout.Unbuilt && !ix.Tuple && ix.Unique && (ix.Columns[0].Fold || ix.Columns[0].NFC) {
		// The registry does not tell the earlier tag. Unique on the plain text is assumed, since a program with that tag
		// would miss the normalized entries and store a duplicate.
		state = layout.Signature{Columns: []layout.Column{plainText}, Unique: true}.String()
	}
	earlier, ok := layout.ParseSignature(state)
	if !ok || len(earlier.Columns) != len(ix.Columns) {
		return nil
	}
	columns := make([]*Column, len(ix.Columns))
	for i, c := range ix.Columns {
		if columns[i] = c.encodedAs(earlier.Columns[i], earlier.Tuple); columns[i] == nil {
			return nil
		}
		// Two values that this index allows could share an entry of the earlier one, which would look like a duplicate.
		if ix.Unique && !earlier.Unique && columns[i].equatesMoreThan(c) {
			return nil
		}
	}
	if former := newIndex(columns, earlier.Tuple, ix.Unique, ix.tagsBefore); former.Signature() != ix.Signature() {
		return former
	}
	return nil
}

var plainText = layout.Column{Class: layout.ClassText}

// Respelled reports whether the text of a unique field with fold, nfc or an order differs between two roots. A change such
// as "ada" to "Ada" leaves this index's entry as it is, but not that of a former index.
func (ix *Index) Respelled(before, after reflect.Value) bool {
	return ix.Unique && slices.ContainsFunc(ix.Columns, func(c *Column) bool {
		if !c.Fold && !c.NFC && !c.ordered {
			return false
		}
		plain := c.encodedAs(plainText, false)
		if plain == nil {
			return false
		}
		was, _ := plain.values(before)
		is, _ := plain.values(after)
		return !slices.Equal(was, is)
	})
}

// Contradicts returns a field that one query could find by either index, and that the two compare in different ways.
func (ix *Index) Contradicts(other *Index) (path string, found bool) {
	// A query takes the first fields of an index, in any order.
	for n := min(len(ix.Columns), len(other.Columns)); n > 0; n-- {
		shared, differing := 0, ""
		for _, c := range ix.Columns[:n] {
			if i := slices.IndexFunc(other.Columns[:n], func(o *Column) bool { return o.Path == c.Path }); i >= 0 {
				shared++
				if c.equatesMoreThan(other.Columns[i]) || other.Columns[i].equatesMoreThan(c) {
					differing = c.Path
				}
			}
		}
		if shared == n {
			return differing, differing != ""
		}
	}
	return "", false
}

// Exclusive reports whether at most one object may have the encoded value.
func (ix *Index) Exclusive(value string) bool {
	if !ix.Unique {
		return false
	}
	last := len(ix.Columns) - 1
	if last > 0 {
		parts := layout.SplitTuple(value)
		value = parts[len(parts)-1]
	}
	return !slices.Contains(ix.Columns[last].zeros, value)
}

// Values returns the distinct encoded values that the addressable root doc has in the index, in order.
func (ix *Index) Values(doc reflect.Value) ([]string, error) {
	var values []string
	for _, c := range ix.Columns {
		parts, err := c.values(doc)
		if err != nil {
			return nil, err
		}
		// Each element of a slice repeats the other fields, so a small root can ask for more than any write takes.
		if len(parts)*totalLength(values)+len(values)*totalLength(parts) > fault.MaxBytes {
			return nil, fault.At("", ix.Label, fault.ErrTooManyBytes)
		}
		values = JoinEach(values, parts)
	}
	return values, nil
}

func totalLength(texts []string) (n int) {
	for _, text := range texts {
		n += len(text)
	}
	return n
}

// JoinEach returns the tuple for each of the starts with each of the parts after it. It is in order if both are.
// With no starts, the parts are the first of their tuples.
func JoinEach(starts, parts []string) []string {
	if len(starts) == 0 {
		return parts
	}
	tuples := make([]string, 0, len(starts)*len(parts))
	for _, start := range starts {
		for _, part := range parts {
			tuples = append(tuples, start+layout.TupleSeparator+part)
		}
	}
	return tuples
}

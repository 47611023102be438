package layout

import "strings"

// The value of an entry in an index from WithIndex or WithUnique is a tuple: one part for each column. The parts are
// joined by the bytes 01 01. Inside a part, 00 is written as 01 02 and 01 as 01 03. So the bytes that end a part sort
// before any that could continue it, and byte order is the order of the tuples.

const (
	// NilPart is the part for nil, which sorts first.
	NilPart = ""
	// TupleSeparator is between two parts.
	TupleSeparator = "\x01\x01"
	// PastPart, put after a part, sorts above that part with anything that can follow it, and below each longer part.
	PastPart = "\x01\x02"
)

// partEscaper changes the escapes of SortableText to those of a tuple.
var partEscaper = strings.NewReplacer("\x01\x01", "\x01\x02", "\x01\x02", "\x01\x03")

// Part returns the part of a tuple for a value that is not nil, given its sortable encoding.
func (c Column) Part(sortable string) string {
	if c.NilOrText {
		// The sign keeps the empty string apart from nil.
		return "=" + partEscaper.Replace(sortable)
	}
	return partEscaper.Replace(sortable)
}

// JoinTuple returns the value of an entry, or its start, from its parts.
func JoinTuple(parts []string) string { return strings.Join(parts, TupleSeparator) }

// SplitTuple reverses JoinTuple.
func SplitTuple(value string) []string { return strings.Split(value, TupleSeparator) }

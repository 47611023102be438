// Package streamid reads, orders and prints the ids of stream entries.
package streamid

import (
	"cmp"
	"math"
	"strconv"
	"strings"
)

// ID is a time in Unix milliseconds, and a number that orders the entries of that millisecond. No entry has the zero ID.
type ID struct{ Millis, Sequence uint64 }

// Max is the greatest ID.
var Max = ID{math.MaxUint64, math.MaxUint64}

// Parse accepts only what String writes, so none of the shorthands that Redis has, such as "$", "+" and "5".
func Parse(text string) (id ID, ok bool) {
	millis, sequence, _ := strings.Cut(text, "-")
	id.Millis, _ = strconv.ParseUint(millis, 10, 64)
	id.Sequence, _ = strconv.ParseUint(sequence, 10, 64)
	if id.String() != text {
		return ID{}, false
	}
	return id, true
}

// Of is Parse for a text that is known to be an id, or else stands for the zero ID.
func Of(text string) ID {
	id, _ := Parse(text)
	return id
}

func (id ID) String() string {
	return strconv.FormatUint(id.Millis, 10) + "-" + strconv.FormatUint(id.Sequence, 10)
}

// Compare orders two ids as cmp.Compare does.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Millis, other.Millis), cmp.Compare(id.Sequence, other.Sequence))
}

// Next returns the least greater ID. ok is false, and the result is Max, if there is none.
func (id ID) Next() (next ID, ok bool) {
	switch {
	case id == Max:
		return Max, false
	case id.Sequence == math.MaxUint64:
		return ID{id.Millis + 1, 0}, true
	}
	return ID{id.Millis, id.Sequence + 1}, true
}

// Previous returns the greatest lesser ID, or the zero ID if there is none.
func (id ID) Previous() ID {
	switch {
	case id.Sequence > 0:
		return ID{id.Millis, id.Sequence - 1}
	case id.Millis > 0:
		return ID{id.Millis - 1, math.MaxUint64}
	}
	return ID{}
}

package admin

import (
	"math"
	"regexp"
	"strconv"
	"time"

	"github.com/automap/automap/internal/layout"
)

// class is what the command knows about the values of one class of index, with no Go type to go by.
type class struct {
	// canonical gives one text to all the spellings of a value. It fails for a spelling that a type has made up.
	canonical func(text string) (string, bool)
	// isZero reports whether a canonical text is, or may be, that of the zero value, which unique exempts.
	isZero func(canonical string) bool
	// zeroEntry is the value of the index entry for the zero value, or empty if that depends on the type.
	zeroEntry string
	// encode returns the value of the index entry for a text that an operator gives. It fails for one that is not what
	// expects describes.
	encode  func(text string) (string, bool)
	expects string
}

// classes has each class that a signature can name.
var classes = map[layout.Class]class{
	layout.ClassText: {canonical: func(text string) (string, bool) { return text, true }, isZero: zeroText.MatchString, encode: encodeText},
	layout.ClassInteger: {
		canonical: layout.SortableNumber, isZero: equals(layout.ZeroNumber), zeroEntry: layout.SortableInt(0),
		encode: encodeInteger, expects: "an integer (for a constant with a name, give its number)",
	},
	layout.ClassFloat: {
		canonical: layout.SortableNumber, isZero: equals(layout.ZeroNumber), zeroEntry: layout.SortableFloat(0),
		encode: encodeFloat, expects: "a number",
	},
	layout.ClassNumber: {
		canonical: layout.SortableNumber, isZero: equals(layout.ZeroNumber), zeroEntry: layout.ZeroNumber,
		encode: layout.SortableNumber, expects: "a decimal number",
	},
	layout.ClassBool: {
		canonical: encodeBool, isZero: equals(layout.SortableBool(false)), zeroEntry: layout.SortableBool(false),
		encode: encodeBool, expects: "true or false",
	},
	layout.ClassTime: {
		canonical: layout.SortableTimeText, isZero: equals(zeroTime), zeroEntry: zeroTime,
		encode: layout.SortableTimeText, expects: "an RFC 3339 time or a date",
	},
	layout.ClassIP: {canonical: layout.SortableIP, isZero: equals(""), encode: layout.SortableIP, expects: "an IP address"},
}

var zeroTime = layout.SortableTime(time.Time{})

// zeroText matches how types commonly spell their zero value as text: a UUID, a decimal, a date, a duration or a
// word for nothing. Only the model knows for certain, and Collection.Zeros stands in for it.
var zeroText = regexp.MustCompile(`(?i)^((0001-01-01|0x0|0)[0[:punct:] tz]*|0s|none|null|<nil>|und|unknown|unspecified|)$`)

func equals(expected string) func(string) bool {
	return func(text string) bool { return text == expected }
}

func encodeText(text string) (string, bool) { return layout.SortableText(text), true }

func encodeInteger(text string) (string, bool) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return layout.SortableInt(n), true
	}
	n, err := strconv.ParseUint(text, 10, 64)
	return layout.SortableUint(n), err == nil
}

func encodeFloat(text string) (string, bool) {
	f, err := strconv.ParseFloat(text, 64)
	return layout.SortableFloat(f), err == nil && !math.IsNaN(f)
}

func encodeBool(text string) (string, bool) {
	b, err := strconv.ParseBool(text)
	return layout.SortableBool(b), err == nil
}

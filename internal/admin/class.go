package admin

import (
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
}

// classes has each class that a signature can name.
var classes = map[layout.Class]class{
	layout.ClassText:    {canonical: func(text string) (string, bool) { return text, true }, isZero: zeroText.MatchString},
	layout.ClassInteger: {canonical: layout.SortableNumber, isZero: equals(layout.ZeroNumber), zeroEntry: layout.SortableInt(0)},
	layout.ClassFloat:   {canonical: layout.SortableNumber, isZero: equals(layout.ZeroNumber), zeroEntry: layout.SortableFloat(0)},
	layout.ClassNumber:  {canonical: layout.SortableNumber, isZero: equals(layout.ZeroNumber), zeroEntry: layout.ZeroNumber},
	layout.ClassBool:    {canonical: canonicalBool, isZero: equals("false"), zeroEntry: layout.SortableBool(false)},
	layout.ClassTime:    {canonical: layout.SortableTimeText, isZero: equals(zeroTime), zeroEntry: zeroTime},
	layout.ClassIP:      {canonical: layout.SortableIP, isZero: equals("")},
}

var zeroTime = layout.SortableTime(time.Time{})

// zeroText matches how types commonly spell their zero value as text: a UUID, a decimal, a date, a duration or a
// word for nothing. Only the model knows for certain, and Collection.Zeros stands in for it.
var zeroText = regexp.MustCompile(`(?i)^((0001-01-01|0x0|0)[0[:punct:] tz]*|0s|none|null|<nil>|und|unknown|unspecified|)$`)

func equals(expected string) func(string) bool {
	return func(text string) bool { return text == expected }
}

func canonicalBool(text string) (string, bool) {
	b, err := strconv.ParseBool(text)
	return strconv.FormatBool(b), err == nil
}

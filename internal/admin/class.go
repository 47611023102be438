package admin

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/automap/automap/internal/codec"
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

// classes has each class by its word in a signature.
var classes = map[string]class{
	"text":    {canonical: func(text string) (string, bool) { return text, true }, isZero: zeroText.MatchString},
	"integer": {canonical: layout.SortableNumber, isZero: equals(layout.ZeroNumber), zeroEntry: layout.SortableInt(0)},
	"float":   {canonical: layout.SortableNumber, isZero: equals(layout.ZeroNumber), zeroEntry: layout.SortableFloat(0)},
	"number":  {canonical: layout.SortableNumber, isZero: equals(layout.ZeroNumber), zeroEntry: layout.ZeroNumber},
	"bool":    {canonical: canonicalBool, isZero: equals("false"), zeroEntry: layout.SortableBool(false)},
	"time":    {canonical: layout.SortableTimeText, isZero: equals(zeroTime), zeroEntry: zeroTime},
	"ip":      {canonical: layout.SortableIP, isZero: equals("")},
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

// indexedTexts returns the texts of a root's member: its own, or those of its elements if it is an array. A string
// gives its content, and any other value its JSON. Left out is all that may stand for no value: null, the empty
// string, and an object, which only a type's own marshaler writes for an indexed field.
func indexedTexts(members []codec.Member, name string) []string {
	var values []string
	for _, m := range members {
		if m.Name == name {
			values = []string{m.Value}
		}
	}
	if len(values) == 1 && strings.HasPrefix(values[0], "[") {
		values, _ = codec.Elements(values[0])
	}
	var texts []string
	for _, value := range values {
		if value == "null" || value == `""` || isObject(value) {
			continue
		}
		if content, isString := codec.Unquote(value); isString {
			value = content
		}
		texts = append(texts, value)
	}
	return texts
}

package model

import (
	"encoding"
	"reflect"
	"slices"
	"time"

	"github.com/automap/automap/internal/codec"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
)

// checkSpelling returns an error if the index is in the order of its text, and that text spells numbers or times
// which it does not sort.
func (c *Column) checkSpelling() error {
	if c.Class != layout.ClassText || isRef(c.elem) {
		return nil
	}
	var remedy fault.Safe
	switch missorts, rfc3339 := missortsTimes(c.elem); {
	case c.neededOrder == layout.ClassTime, missorts && rfc3339:
		remedy = c.howToAdd("order=time")
	case missorts:
		remedy = "make the field a time.Time, or spell it as RFC 3339 and " + c.howToAdd("order=time")
	case c.neededOrder == layout.ClassNumber && spellsNumbers(c.elem), missortsNumbers(c.elem):
		remedy = c.howToAdd("order=number")
	default:
		return nil
	}
	return fault.New(fault.ErrInvalid, "the index is in the order of its text, which is not the order of %s: %s, and call Reindex", c.elem, remedy)
}

// spellsNumbers reports whether order=number would take a t. A type with a Cmp method may also be a hash or a version.
func spellsNumbers(t reflect.Type) bool {
	text, ok := spellSample(codec.Sample(t))
	_, isNumber := layout.SortableNumber(text)
	return ok && isNumber
}

// missortsNumbers reports whether t reads numbers and nothing else, and spells 9 so that it sorts after 10.
func missortsNumbers(t reflect.Type) bool {
	// A string of digits, such as a telephone number, is text.
	if t.Kind() == reflect.String || parseSample(t, unknownText).IsValid() {
		return false
	}
	nine, _ := spellSample(parseSample(t, "9"))
	ten, _ := spellSample(parseSample(t, "10"))
	low, lowIsNumber := layout.SortableNumber(nine)
	high, highIsNumber := layout.SortableNumber(ten)
	return lowIsNumber && highIsNumber && low < high && nine > ten
}

// sampleTimes has pairs that a spelling missorts if it has the day or the month first, has no leading zeros, names the
// month, has a clock of 12 hours, trims a fraction, or keeps the zone.
var sampleTimes = []time.Time{
	time.Date(2011, 12, 31, 0, 0, 0, 0, time.UTC),
	time.Date(2012, 1, 9, 0, 0, 0, 0, time.UTC),
	time.Date(2012, 1, 10, 0, 0, 0, 0, time.UTC),
	time.Date(2012, 2, 1, 11, 0, 0, 0, time.UTC),
	time.Date(2012, 2, 1, 11, 0, 0, 5e8, time.UTC),
	time.Date(2012, 2, 1, 13, 0, 0, 0, time.UTC),
	time.Date(2012, 2, 1, 14, 0, 0, 0, time.FixedZone("", 7200)),
}

// missortsTimes reports whether t only wraps a time, and has texts in another order than the times that it reads from
// them. rfc3339 says that order=time would take those texts.
func missortsTimes(t reflect.Type) (missorts, rfc3339 bool) {
	type spelled struct {
		text string
		time time.Time
	}
	var all []spelled
	rfc3339 = true
	for _, sample := range sampleTimes {
		v := reflect.New(t).Elem()
		held := wrappedTime(v)
		if held == nil {
			return false, false
		}
		*held = sample
		text, ok := spellSample(v)
		parsed := parseSample(t, text)
		if !ok || !parsed.IsValid() {
			continue
		}
		_, standard := layout.SortableTimeText(text)
		all, rfc3339 = append(all, spelled{text, *wrappedTime(parsed)}), rfc3339 && standard
	}
	for _, a := range all {
		if slices.ContainsFunc(all, func(b spelled) bool { return a.time.Before(b.time) && a.text > b.text }) {
			return true, rfc3339
		}
	}
	return false, rfc3339
}

// wrappedTime returns the time that an addressable value is defined over, or has as its only field. Else it is nil.
func wrappedTime(v reflect.Value) *time.Time {
	switch {
	case v.Kind() != reflect.Struct:
		return nil
	case v.Type().ConvertibleTo(timeType):
		held, _ := reflect.TypeAssert[*time.Time](v.Addr().Convert(reflect.PointerTo(timeType)))
		return held
	case v.NumField() == 1:
		return wrappedTime(codec.Settable(v.Field(0)))
	}
	return nil
}

// spellSample returns the text under which a made-up value would be indexed. A panic counts as a failure, since the
// type's methods may never have met such a value.
func spellSample(v reflect.Value) (text string, ok bool) {
	if !v.IsValid() {
		return "", false
	}
	defer func() { _ = recover() }()
	text, err := indexText(v)
	return text, err == nil
}

// parseSample returns what UnmarshalText makes of a made-up text. It is not valid if that is missing, fails or panics.
func parseSample(t reflect.Type, text string) (parsed reflect.Value) {
	defer func() { _ = recover() }()
	v := reflect.New(t)
	if parser, ok := reflect.TypeAssert[encoding.TextUnmarshaler](v); !ok || parser.UnmarshalText([]byte(text)) != nil {
		return reflect.Value{}
	}
	return v.Elem()
}

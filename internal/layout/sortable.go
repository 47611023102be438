package layout

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// The functions here encode index values so that byte order is value order, and no byte is zero.

var textEscaper = strings.NewReplacer("\x00", "\x01\x01", "\x01", "\x01\x02")

// SortableText encodes a string.
func SortableText(s string) string { return textEscaper.Replace(s) }

// SortableUint encodes an unsigned integer.
func SortableUint(n uint64) string { return fmt.Sprintf("1%016x", n) }

// SortableInt encodes an integer. It agrees with SortableUint, so a field can change between the two.
func SortableInt(n int64) string {
	if n < 0 {
		return fmt.Sprintf("0%016x", uint64(n))
	}
	return SortableUint(uint64(n))
}

// SortableFloat encodes a number that is not NaN. The two zeros are one value.
func SortableFloat(f float64) string {
	if f < 0 {
		return fmt.Sprintf("%016x", ^math.Float64bits(f))
	}
	return fmt.Sprintf("%016x", math.Float64bits(f)|1<<63)
}

// SortableBool encodes false before true.
func SortableBool(b bool) string {
	if b {
		return "1"
	}
	return "0"
}

// SortableTime encodes an instant, whatever its zone.
func SortableTime(t time.Time) string {
	return SortableInt(t.Unix()) + fmt.Sprintf("%08x", t.Nanosecond())
}

package layout

import (
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"regexp"
	"strconv"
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

// SortableTimeText encodes an RFC 3339 time, or a date as its midnight in UTC. It fails for other text.
func SortableTimeText(text string) (string, bool) {
	format := time.RFC3339
	if len(text) == len(time.DateOnly) {
		format = time.DateOnly
	}
	t, err := time.Parse(format, text)
	return SortableTime(t), err == nil
}

// expandFraction writes a fraction such as "1/8" as a decimal number. Other text, and "1/3", stay as they are.
func expandFraction(text string) string {
	above, below, isFraction := strings.Cut(text, "/")
	if !isFraction {
		return text
	}
	numerator, okAbove := new(big.Int).SetString(above, 10)
	denominator, okBelow := new(big.Int).SetString(below, 10)
	if !okAbove || !okBelow || denominator.Sign() <= 0 {
		return text
	}
	fraction := new(big.Rat).SetFrac(numerator, denominator)
	if digits, exact := fraction.FloatPrec(); exact {
		return fraction.FloatString(digits)
	}
	return text
}

// ZeroNumber is what SortableNumber gives for 0.
const ZeroNumber = "="

var decimalNumber = regexp.MustCompile(`^([+-]?)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d{1,18}))?$`)

// SortableNumber encodes a decimal number of any size and scale, such as "-12.50", "1e400" or "1/8". All spellings of
// one number have one encoding. It fails for other text.
//
// No encoding is itself a number, since an index that is given this order still holds the texts until Reindex.
func SortableNumber(text string) (string, bool) {
	match := decimalNumber.FindStringSubmatch(expandFraction(text))
	if match == nil {
		return "", false
	}
	sign, whole, fraction, exponent := match[1], match[2], match[3], match[4]
	if whole+fraction == "" {
		return "", false
	}
	// The number is 0.digits times ten to the power of scale, and the first digit is not 0.
	digits := strings.TrimLeft(whole+fraction, "0")
	scale, _ := strconv.ParseInt(exponent, 10, 64)
	scale += int64(len(digits) - len(fraction))
	digits = strings.TrimRight(digits, "0")
	switch {
	case digits == "":
		return ZeroNumber, true
	case sign != "-":
		return ">" + SortableInt(scale) + digits, true
	}
	// Among negative numbers all is reversed. The last byte is above every digit, so that -0.12 follows -0.123.
	return "<" + SortableInt(-scale) + strings.Map(func(digit rune) rune { return '0' + '9' - digit }, digits) + "~", true
}

// SortableIP encodes an address, IPv4 before IPv6. An IPv4 address is the same value in either notation. It fails for
// other text.
func SortableIP(text string) (string, bool) {
	addr, err := netip.ParseAddr(text)
	if err != nil {
		return "", false
	}
	addr = addr.Unmap()
	if addr.Is4() {
		return fmt.Sprintf("4%x", addr.AsSlice()), true
	}
	return fmt.Sprintf("6%x", addr.AsSlice()) + SortableText(addr.Zone()), true
}

package layout_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/internal/layout"
)

func TestSortableNumbersCompareAsTheirValues(t *testing.T) {
	const seed = 1
	random := rand.New(rand.NewPCG(seed, 0))
	// Few digits make many numbers that are equal, or prefixes of one another.
	digits := func(least int) (text string) {
		for range least + random.IntN(3) {
			text += string("0019"[random.IntN(4)])
		}
		return text
	}
	draw := func() (*big.Rat, string) {
		text := fmt.Sprintf("%s%s.%se%d", []string{"", "-", "+"}[random.IntN(3)], digits(1), digits(0), random.IntN(7)-3)
		value, ok := new(big.Rat).SetString(text)
		require.True(t, ok, text)
		encoded, ok := layout.SortableNumber(text)
		require.True(t, ok, text)
		// In an index, a zero byte follows the value.
		return value, encoded + "\x00"
	}
	for range 20_000 {
		a, encodedA := draw()
		b, encodedB := draw()
		require.Equal(t, a.Cmp(b), strings.Compare(encodedA, encodedB), "seed %d: %s and %s", seed, a, b)
	}
}

func TestSortableNumbersAreStoredAsDocumented(t *testing.T) {
	for text, expected := range map[string]string{
		"-0.0": "=", "12.50": ">10000000000000002125", "-12.5": "<0fffffffffffffffe874~", "1e-3": ">0fffffffffffffffe1",
		"": "", "-": "", "1e": "", "0x10": "", "1_000": "", " 1": "", "1\n": "", "Inf": "",
		"0100/08": ">10000000000000002125", "0x10/2": "", "1/0": "", "1/3": "",
	} {
		got, ok := layout.SortableNumber(text)
		require.Equal(t, expected, got, "%q", text)
		require.Equal(t, expected != "", ok, "%q", text)
	}
}

// stored is a value and its encoding.
type stored[T any] struct {
	value   T
	encoded string
}

// assertAscending checks the encoding of each value, and that the members of an index would sort as the rows do.
func assertAscending[T any](t *testing.T, encode func(T) string, rows []stored[T]) {
	t.Helper()
	previous := ""
	for _, row := range rows {
		encoded := encode(row.value)
		assert.Equal(t, row.encoded, encoded, "%v", row.value)
		assert.NotContains(t, encoded, "\x00")
		assert.Less(t, previous, encoded+"\x00", "%v", row.value)
		// Whatever id follows the value, the next value must sort after it.
		previous = encoded + "\x00\xff"
	}
}

// accepted turns an encoder that can fail into one that fails the test.
func accepted(t *testing.T, encode func(string) (string, bool)) func(string) string {
	return func(text string) string {
		encoded, ok := encode(text)
		assert.True(t, ok, text)
		return encoded
	}
}

func TestSortableText(t *testing.T) {
	assertAscending(t, layout.SortableText, []stored[string]{
		{"", ""}, {"\x00", "\x01\x01"}, {"\x00\x00", "\x01\x01\x01\x01"}, {"\x01", "\x01\x02"}, {"\x02", "\x02"},
		{"B", "B"}, {"a", "a"}, {"a\x00", "a\x01\x01"}, {"a: %", "a: %"}, {"é", "é"},
	})
}

func TestSortableIntegers(t *testing.T) {
	assertAscending(t, layout.SortableInt, []stored[int64]{
		{math.MinInt64, "08000000000000000"}, {-256, "0ffffffffffffff00"}, {-1, "0ffffffffffffffff"},
		{0, "10000000000000000"}, {9, "10000000000000009"}, {10, "1000000000000000a"}, {math.MaxInt64, "17fffffffffffffff"},
	})
	assertAscending(t, layout.SortableUint, []stored[uint64]{
		{0, "10000000000000000"}, {10, "1000000000000000a"}, {1 << 63, "18000000000000000"}, {math.MaxUint64, "1ffffffffffffffff"},
	})
}

func TestSortableFloat(t *testing.T) {
	assertAscending(t, layout.SortableFloat, []stored[float64]{
		{math.Inf(-1), "000fffffffffffff"}, {-2, "3fffffffffffffff"}, {-1, "400fffffffffffff"},
		{-math.SmallestNonzeroFloat64, "7ffffffffffffffe"}, {0, "8000000000000000"}, {math.SmallestNonzeroFloat64, "8000000000000001"},
		{1, "bff0000000000000"}, {1.5, "bff8000000000000"}, {math.Inf(1), "fff0000000000000"},
	})
	assert.Equal(t, "8000000000000000", layout.SortableFloat(math.Copysign(0, -1)))
}

func TestSortableBool(t *testing.T) {
	assertAscending(t, layout.SortableBool, []stored[bool]{{false, "0"}, {true, "1"}})
}

func TestSortableTimes(t *testing.T) {
	assertAscending(t, layout.SortableTime, []stored[time.Time]{
		{time.Unix(-1, 999_999_999), "0ffffffffffffffff" + "3b9ac9ff"},
		{time.Unix(0, 0), "10000000000000000" + "00000000"},
		{time.Unix(0, 1), "10000000000000000" + "00000001"},
		{time.Unix(16, 0).In(time.FixedZone("", -3600)), "10000000000000010" + "00000000"},
	})
	assertAscending(t, accepted(t, layout.SortableTimeText), []stored[string]{
		{"1969-12-31T23:59:59Z", "0ffffffffffffffff" + "00000000"},
		{"1970-01-01T01:00:00+01:00", "10000000000000000" + "00000000"},
		{"1970-01-01T00:00:00.000000255Z", "10000000000000000" + "000000ff"},
		{"1970-01-02", "10000000000015180" + "00000000"},
	})
	for _, text := range []string{"", "1970", "1970-02-30", "1970-01-01T00:00:00", "01/02/1970"} {
		_, ok := layout.SortableTimeText(text)
		assert.False(t, ok, text)
	}
}

func TestSortableNumbersInOrder(t *testing.T) {
	assertAscending(t, accepted(t, layout.SortableNumber), []stored[string]{
		{"-100", "<" + "0fffffffffffffffd" + "8~"},
		{"-2", "<" + "0ffffffffffffffff" + "7~"},
		{"-0.123", "<" + "10000000000000000" + "876~"},
		{"-0.12", "<" + "10000000000000000" + "87~"},
		{"-0.01", "<" + "10000000000000001" + "8~"},
		{"0", "="},
		{"0.12", ">" + "10000000000000000" + "12"},
		{"1/8", ">" + "10000000000000000" + "125"},
		{"2", ">" + "10000000000000001" + "2"},
		{"100", ">" + "10000000000000003" + "1"},
		{"1e400", ">" + "10000000000000191" + "1"},
	})
}

func TestSortableIP(t *testing.T) {
	assertAscending(t, accepted(t, layout.SortableIP), []stored[string]{
		{"9.0.0.1", "409000001"},
		{"10.0.0.1", "40a000001"},
		{"::ffff:192.0.2.1", "4c0000201"},
		{"255.255.255.255", "4ffffffff"},
		{"::1", "600000000000000000000000000000001"},
		{"FE80::1", "6fe800000000000000000000000000001"},
		{"fe80::1%\x00", "6fe800000000000000000000000000001\x01\x01"},
		{"fe80::1%eth0", "6fe800000000000000000000000000001eth0"},
	})
	for _, text := range []string{"", "name", "10.0.0", "10.0.0.256", "10.0.0.0/8", "10.0.0.1:80"} {
		_, ok := layout.SortableIP(text)
		assert.False(t, ok, text)
	}
}

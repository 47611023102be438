package layout_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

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
	for text, want := range map[string]string{
		"-0.0": "=", "12.50": ">10000000000000002125", "-12.5": "<0fffffffffffffffe874~", "1e-3": ">0fffffffffffffffe1",
		"": "", "-": "", "1e": "", "0x10": "", "1_000": "", " 1": "", "1\n": "", "Inf": "",
		"0100/08": ">10000000000000002125", "0x10/2": "", "1/0": "", "1/3": "",
	} {
		got, ok := layout.SortableNumber(text)
		require.Equal(t, want, got, "%q", text)
		require.Equal(t, want != "", ok, "%q", text)
	}
}

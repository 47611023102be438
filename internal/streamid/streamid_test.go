package streamid_test

import (
	"cmp"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/automap/automap/internal/streamid"
)

func TestParseAcceptsWhatStringWrites(t *testing.T) {
	for text, want := range map[string]streamid.ID{
		"0-0": {}, "1700000000000-12": {Millis: 1700000000000, Sequence: 12}, "18446744073709551615-18446744073709551615": streamid.Max,
	} {
		id, ok := streamid.Parse(text)
		assert.True(t, ok, text)
		assert.Equal(t, want, id)
		assert.Equal(t, want, streamid.Of(text))
		assert.Equal(t, text, id.String())
	}
}

func TestParseRefusesOtherSpellings(t *testing.T) {
	for _, text := range []string{
		"", "-", "+", "$", "*", "5", "5-", "-5", "5-*", "(5-1", "05-1", "5-01", "+5-1", " 5-1", "5-1\n", "5-1-1", "5--1", "1_0-1",
		"18446744073709551616-1", "5-18446744073709551616",
	} {
		id, ok := streamid.Parse(text)
		assert.False(t, ok, "%q", text)
		assert.Zero(t, id, "%q", text)
		assert.Zero(t, streamid.Of(text), "%q", text)
	}
}

func TestCompareGoesByNumbers(t *testing.T) {
	ascending := []string{"0-0", "0-1", "0-18446744073709551615", "9-0", "10-2", "10-10", "9223372036854775808-0", streamid.Max.String()}
	for i, a := range ascending {
		for j, b := range ascending {
			assert.Equal(t, cmp.Compare(i, j), streamid.Of(a).Compare(streamid.Of(b)), "%s and %s", a, b)
		}
	}
}

func TestNeighbors(t *testing.T) {
	for id, want := range map[streamid.ID]streamid.ID{
		{}:                                    {Sequence: 1},
		{Millis: 5, Sequence: 9}:              {Millis: 5, Sequence: 10},
		{Millis: 5, Sequence: math.MaxUint64}: {Millis: 6},
		{Millis: math.MaxUint64, Sequence: math.MaxUint64 - 1}: streamid.Max,
	} {
		next, ok := id.Next()
		assert.True(t, ok, "%s", id)
		assert.Equal(t, want, next)
		assert.Equal(t, id, want.Previous())
	}
	next, ok := streamid.Max.Next()
	assert.False(t, ok)
	assert.Equal(t, streamid.Max, next)
	assert.Zero(t, streamid.ID{}.Previous())
}

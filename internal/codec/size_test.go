package codec

import (
	stdjson "encoding/json"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func assertNotExceeded(t *testing.T, v reflect.Value) {
	t.Helper()
	c := For(v.Type())
	for _, encode := range []func(any) ([]byte, error){c.Marshal, c.Canonical} {
		if out, err := encode(v.Addr().Interface()); err == nil {
			// The meter is called directly, since Exceeds would spare most of these values.
			m := meter{left: len(out), escapes: true}
			require.False(t, m.runsOut(v), "%s: %s", v.Type(), out)
			require.False(t, c.Exceeds(v, len(out)))
		}
	}
}

func TestNoValueExceedsTheLengthOfItsJSON(t *testing.T) {
	g := loggedGenerator(t)
	for range scaled(300, 3_000) {
		typ := g.typ(3)
		for range 4 {
			assertNotExceeded(t, g.value(typ))
		}
	}
}

func TestWhatIsNotWrittenIsNotMeasured(t *testing.T) {
	long := strings.Repeat("x", 1000)
	type (
		Left  struct{ Same string }
		Right struct{ Same string }
		hides struct {
			Left
			Right
			*stamps
			Skipped string     `json:"-"`
			Zero    zeroIfLong `json:",omitzero"`
			Minus   float64    `json:",omitempty"`
			Method  jsonSlice
			Number  stdjson.Number
			hidden  string
		}
	)
	assertNotExceeded(t, reflect.ValueOf(&hides{
		Left{long}, Right{long}, nil, long, zeroIfLong{long, long}, math.Copysign(0, -1), make(jsonSlice, 1000),
		stdjson.Number("1." + strings.Repeat("0", 1000)), long,
	}).Elem())
	for _, tag := range append([]string{",embed", "a,string"}, oddTags...) {
		for _, value := range oddValues {
			assertNotExceeded(t, tagged(tag, value).Elem())
		}
	}
}

func TestEachKindOfLargeValueExceedsALimitNearItsLength(t *testing.T) {
	const n = 10_000
	long, wide := strings.Repeat("x", n), map[string]int{}
	for i := range n {
		wide[strconv.Itoa(i)] = i
	}
	for _, value := range []any{
		long, strings.Repeat("\x00\"", n), []byte(long), &long, []any{map[string]any{"k": long}}, map[string]bool{long: true}, wide,
		make([]bool, n), make([]*int, n), make([]time.Time, n), make([]flat, n), [n]int{},
		slices.Repeat([]int64{math.MinInt64}, n), slices.Repeat([]float64{math.Pi}, n), embedding{stamps: stamps{Note: &long}},
	} {
		v := tagged("a", value).Elem()
		c := For(v.Type())
		out, err := c.Marshal(v.Addr().Interface())
		require.NoError(t, err)
		assert.True(t, c.Exceeds(v, len(out)*4/5), v.Type())
		assert.Less(t, testing.AllocsPerRun(1, func() { c.Exceeds(v, len(out)) }), 20.0, v.Type())
	}
}

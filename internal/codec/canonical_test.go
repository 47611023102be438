package codec_test

import (
	"encoding/json"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/automap/automap/internal/codec"
)

func canonical(value any) (string, error) {
	ptr := reflect.New(reflect.TypeOf(value))
	ptr.Elem().Set(reflect.ValueOf(value))
	out, err := codec.For(ptr.Type().Elem()).Canonical(ptr.Interface())
	return string(out), err
}

func TestCanonicalHasOneSpellingForEqualValues(t *testing.T) {
	noon := time.Date(2026, 1, 2, 13, 0, 0, 5, time.FixedZone("", 3600))
	for name, c := range map[string]struct {
		value any
		text  string
	}{
		"struct fields":      {struct{ B, A int }{1, 2}, `{"A":2,"B":1}`},
		"map keys":           {map[string]int{"b": 1, "a": 2}, `{"a":2,"b":1}`},
		"raw JSON":           {json.RawMessage(`{ "b": {"d":1,"c":2}, "a": [2, 1] }`), `{"a":[2,1],"b":{"c":2,"d":1}}`},
		"an escape":          {json.RawMessage(`"\u0061<"`), `"a<"`},
		"a time":             {noon, `"2026-01-02T12:00:00.000000005Z"`},
		"a time in an any":   {[]any{noon}, `["2026-01-02T12:00:00.000000005Z"]`},
		"a negative zero":    {math.Copysign(0, -1), `0`},
		"trailing zeros":     {json.Number("1.50"), `1.5`},
		"a large integer":    {int64(9007199254740993), `9007199254740993`},
		"nil and empty data": {[][]int{nil, {}}, `[null,[]]`},
	} {
		text, err := canonical(c.value)
		assert.NoError(t, err, name)
		assert.Equal(t, c.text, text, name)
	}
}

func TestCanonicalRefusesWhatJSONWouldChange(t *testing.T) {
	for _, value := range []any{math.NaN(), "\xff", time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)} {
		_, err := canonical(value)
		assert.Error(t, err, "%v", value)
	}
}

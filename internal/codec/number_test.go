package codec_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/automap/automap/internal/codec"
)

func unmarshal[T any](text string) (value T, err error) {
	err = codec.For(reflect.TypeFor[T]()).Unmarshal([]byte(text), reflect.ValueOf(&value).Elem())
	return value, err
}

func TestANumberInAnAnyIsAFloatUnlessThatChangesAnInteger(t *testing.T) {
	for text, expected := range map[string]any{
		"0":                              0.0,
		"-7":                             -7.0,
		"1.50":                           1.5,
		"1e3":                            1000.0,
		"1E3":                            1000.0,
		"0.10000000000000000001":         0.1,
		"9007199254740992":               9007199254740992.0,
		"9007199254740993":               json.Number("9007199254740993"),
		"-9007199254740993":              json.Number("-9007199254740993"),
		"123456789012345678901234567890": json.Number("123456789012345678901234567890"),
		"1e400":                          json.Number("1e400"),
		`"7"`:                            "7",
	} {
		value, err := unmarshal[any](text)
		assert.NoError(t, err, text)
		assert.Equal(t, expected, value, text)
	}
	_, err := unmarshal[any]("-")
	assert.Error(t, err)
}

func TestAJSONNumberKeepsItsDigits(t *testing.T) {
	for _, text := range []string{"1.10", "-0", "1E+400", "123456789012345678901234567890"} {
		number, err := unmarshal[json.Number](text)
		assert.NoError(t, err, text)
		assert.EqualValues(t, text, number)

		out, err := codec.For(reflect.TypeFor[json.Number]()).Marshal(&number)
		assert.NoError(t, err, text)
		assert.Equal(t, text, string(out))
	}
}

package model_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// Only Go 1.26 with GOEXPERIMENT=jsonv2 obeys the format option. Other builds cannot encode the field at all.
func TestAQueryIsAlsoRoundedToTheFormatOfItsField(t *testing.T) {
	m := build(t, withField[time.Time](`json:"v,format:DateOnly" automap:"index"`))
	expected := []string{secondSeven}
	if _, err := m.Marshal(reflect.New(m.Elem).Elem()); err == nil {
		midnight := integerZero + "00000000"
		expected = append(expected, midnight)
	}
	values, err := m.Indexes[0].Columns[0].Equals(time.Unix(7, 0).UTC())
	assert.NoError(t, err)
	assert.Equal(t, expected, values)
}

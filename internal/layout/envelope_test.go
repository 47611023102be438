package layout_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/layout"
)

type item struct {
	i   int64
	doc string
}

func TestEnvelopesAsAutomapWritesThem(t *testing.T) {
	for envelope, expected := range map[string]item{
		`{"i":0,"json":{"id":"101"}}`:       {0, `{"id":"101"}`},
		`{"i":-3,"json":"a,b}"}`:            {-3, `"a,b}"`},
		`{"i":1,"json":{"i":2,"json":3}}`:   {1, `{"i":2,"json":3}`},
		`{"i":9007199254740991,"json":[]}`:  {1<<53 - 1, `[]`},
		`{"i":-9007199254740991,"json":[]}`: {1 - 1<<53, `[]`},
	} {
		assert.Equal(t, envelope, layout.Envelope(expected.i, expected.doc))

		i, doc, ok := layout.CutEnvelope(envelope)
		assert.True(t, ok, envelope)
		assert.Equal(t, expected, item{i, doc})

		i, doc, err := layout.OpenEnvelope(envelope)
		assert.NoError(t, err, envelope)
		assert.Equal(t, expected, item{i, doc})
	}
}

func TestEnvelopesInAnotherSpellingAreOpenedButNotCut(t *testing.T) {
	for _, envelope := range []string{
		`{"json":{"a":1},"i":7}`,
		`{ "i": 7, "json": {"a":1} }`,
		`{"i":7,"other":true,"json":{"a":1}}`,
		`{"\u0069":7,"json":{"a":1}}`,
		`{"i":7,"json":{"a":1}}` + "\n",
	} {
		_, _, ok := layout.CutEnvelope(envelope)
		assert.False(t, ok, envelope)

		i, doc, err := layout.OpenEnvelope(envelope)
		assert.NoError(t, err, envelope)
		assert.Equal(t, item{7, `{"a":1}`}, item{i, doc})
	}
}

func TestDamagedEnvelopes(t *testing.T) {
	for _, envelope := range []string{
		``, `null`, `[0,{}]`, `{}`, `{"i":0}`, `{"json":1}`, `{"i":0,"json":1`, `{"I":0,"JSON":1}`,
		`{"i":,"json":1}`, `{"i":"0","json":1}`, `{"i":null,"json":1}`, `{"i":1.5,"json":1}`, `{"i":01,"json":1}`, `{"i":+1,"json":1}`,
		`{"i":9007199254740992,"json":1}`, `{"i":-9007199254740992,"json":1}`,
	} {
		_, _, ok := layout.CutEnvelope(envelope)
		assert.False(t, ok, envelope)
		_, _, err := layout.OpenEnvelope(envelope)
		assert.ErrorIs(t, err, fault.ErrCorrupt, envelope)
	}
}

func TestItemsSortByOrderNumberAndThenByField(t *testing.T) {
	assert.Negative(t, layout.CompareItems(2, "z", 10, "a"))
	assert.Positive(t, layout.CompareItems(0, "a", -1, "z"))
	assert.Negative(t, layout.CompareItems(1, "10", 1, "2"))
	assert.Zero(t, layout.CompareItems(1, "a", 1, "a"))
}

func TestParseInt(t *testing.T) {
	for text, expected := range map[string]int64{
		"0": 0, "10": 10, "-1": -1, "9223372036854775807": math.MaxInt64, "-9223372036854775808": math.MinInt64,
	} {
		n, ok := layout.ParseInt(text)
		assert.True(t, ok, text)
		assert.Equal(t, expected, n)
	}
	for _, text := range []string{"", "-", "+1", "-0", "00", "01", "-01", " 1", "1.0", "1e3", "0x1", "9223372036854775808"} {
		_, ok := layout.ParseInt(text)
		assert.False(t, ok, text)
	}
}

package core_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// writeOnly is encoded as text, and has no method to read that back.
type writeOnly struct{ N int }

func (writeOnly) AppendText(b []byte) ([]byte, error) { return append(b, "text"...), nil }

func TestATypeWithOnlyAppendTextIsNotStored(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		err := must.Open[Box[writeOnly]](t, bed.Backend).Save(t.Context(), &Box[writeOnly]{ID: "a"})
		require.ErrorIs(t, err, automap.ErrInvalid)
		assert.ErrorContains(t, err, "not read back")
		assert.Empty(t, bed.Dump())
	})
}

package document_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/internal/document"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/snapshot"
)

// megabytes returns a value of about n MiB of JSON, which takes one MiB of memory.
func megabytes(n int) reflect.Value {
	return reflect.ValueOf(new(slices.Repeat([]string{strings.Repeat("x", 1<<20)}, n))).Elem()
}

func TestCheckSizeRefusesOnlyWhatCannotBeWritten(t *testing.T) {
	d := model.Inline(reflect.TypeFor[[]string]())
	require.NoError(t, document.CheckSize(d, megabytes(255), nil))
	require.ErrorIs(t, document.CheckSize(d, megabytes(256), nil), fault.ErrTooLarge)
	require.ErrorIs(t, document.CheckSize(d, megabytes(256), &snapshot.Doc{JSON: `["x"]`}), fault.ErrTooLarge)
	assert.NoError(t, document.CheckSize(d, megabytes(256), &snapshot.Doc{Value: megabytes(256)}), "it may be unchanged")
}

func TestCheckValueSizeCountsRawValuesByTheirBytes(t *testing.T) {
	f := &model.Field{Raw: true, Item: model.Inline(reflect.TypeFor[[]byte]())}
	data := make([]byte, fault.MaxBytes+1)
	require.ErrorIs(t, document.CheckValueSize(f, reflect.ValueOf(data)), fault.ErrTooLarge)
	require.NoError(t, document.CheckValueSize(f, reflect.ValueOf(data[1:])))
	f.Raw = false
	require.ErrorIs(t, document.CheckValueSize(f, reflect.ValueOf(data[1:])), fault.ErrTooLarge, "base64 makes it longer")
}

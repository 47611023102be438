package memory_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
)

func TestStreamIDsFollowTheStoresClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := memory.New()
		start := b.Now().UnixMilli()
		require.NoError(t, try(b, op(backend.XAdd, "x", "a", "b")))
		b.Advance(time.Second)
		require.NoError(t, try(b, op(backend.XAdd, "x", "c")))
		assert.Equal(t, []backend.StreamEntry{
			{ID: fmt.Sprint(start, "-0"), Value: "a"}, {ID: fmt.Sprint(start, "-1"), Value: "b"}, {ID: fmt.Sprint(start+1000, "-0"), Value: "c"},
		}, b.Dump()["x"].Stream)
	})
}

func TestDumpOfAStreamIsACopy(t *testing.T) {
	b := memory.New()
	require.NoError(t, try(b, op(backend.XPut, "x", "1-1", "a")))
	b.Dump()["x"].Stream[0].Value = "changed"
	assert.Equal(t, []backend.StreamEntry{{ID: "1-1", Value: "a"}}, b.Dump()["x"].Stream)
}

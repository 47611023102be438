package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/internal/exampletest"
	"github.com/automap/automap/internal/redistest"
)

const expected = `Field notes
  Hello [news]: 3 views
  Lists in Redis [go redis]: 20 views
  Counting views [redis]: 7 views
Most read
  1. Lists in Redis, in Field notes: 20
  2. Counting views, in Field notes: 7
`

func output(t *testing.T, redisURL string) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, run(t.Context(), redisURL, &out))
	return out.String()
}

func TestInMemory(t *testing.T) {
	assert.Equal(t, expected, output(t, ""))
}

func TestThePasswordIsNeverShown(t *testing.T) { exampletest.CheckPasswordIsHidden(t, run) }

func TestOnRedis(t *testing.T) {
	server := redistest.Start(t)
	assert.Equal(t, expected, output(t, "redis://"+server.Addr))
	counts, err := server.CommandCounts()
	require.NoError(t, err)
	assert.Equal(t, 30, counts["zincrby"], "each view reached the server")
	assert.EqualValues(t, 0, server.Must(t, "DBSIZE"), "nothing is left behind")
}

package main

import (
	_ "embed"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/internal/exampletest"
	"github.com/automap/automap/internal/redistest"
)

//go:embed testdata/output.txt
var wantOutput string

func checkOutput(t *testing.T, url string) {
	t.Helper()
	var out strings.Builder
	require.NoError(t, run(t.Context(), url, &out))
	assert.Equal(t, wantOutput, out.String())
}

func TestOnEmbeddedServer(t *testing.T) { checkOutput(t, "") }

func TestTwiceOnRedisBesideOtherKeys(t *testing.T) {
	server := redistest.Start(t)
	others := []string{"building:foo", "building:foo:flats", prefix + "building:foo2", prefix + "building:bar"}
	for _, key := range others {
		server.Must(t, "SET", key, "not the example's")
	}

	checkOutput(t, "redis://"+server.Addr)
	checkOutput(t, "redis://"+server.Addr)

	for _, key := range others {
		assert.Equal(t, "not the example's", server.Must(t, "GET", key), key)
	}
	assert.EqualValues(t, len(others)+strings.Count(wantOutput, prefix), server.Must(t, "DBSIZE"))
}

func TestThePasswordIsNeverShown(t *testing.T) { exampletest.CheckPasswordIsHidden(t, run) }

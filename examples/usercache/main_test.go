package main

import (
	_ "embed"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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

func TestInMemory(t *testing.T) { checkOutput(t, "") }

func TestTwiceOnRedisBesideOtherKeys(t *testing.T) {
	server := redistest.Start(t)
	server.Must(t, "SET", "user:1", "not the example's")
	// The server refuses any command on another key.
	server.Must(t, "ACL", "SETUSER", "example", "on", ">secret", "+@all", "~automap-example:usercache:*")

	checkOutput(t, "redis://example:secret@"+server.Addr)
	checkOutput(t, "redis://example:secret@"+server.Addr)

	assert.Equal(t, "not the example's", server.Must(t, "GET", "user:1"))
	assert.NotEmpty(t, server.Must(t, "KEYS", "automap-example:usercache:*"))
}

func TestMalformedURLIsNamedWithoutItsPassword(t *testing.T) {
	err := run(t.Context(), "redis://user:secret@bad host", io.Discard)
	require.ErrorContains(t, err, "REDIS_URL")
	assert.NotContains(t, err.Error(), "secret")
}

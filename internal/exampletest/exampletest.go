// Package exampletest holds the checks that the example programs share.
package exampletest

import (
	"context"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/internal/redistest"
)

// Program runs an example on the server at url, or without one if that is empty.
type Program func(ctx context.Context, url string, out io.Writer) error

// Check tests that a program prints its testdata/output.txt: with no server, and twice on a real one that lets it
// touch only the keys under prefix.
func Check(t *testing.T, run Program, prefix string) {
	want, err := os.ReadFile("testdata/output.txt")
	require.NoError(t, err)
	prints := func(t *testing.T, url string) {
		var out strings.Builder
		require.NoError(t, run(t.Context(), url, &out))
		require.Equal(t, string(want), out.String())
	}
	t.Run("with no server", func(t *testing.T) { prints(t, "") })
	t.Run("twice on Redis", func(t *testing.T) {
		server := redistest.Start(t)
		server.Must(t, "ACL", "SETUSER", "example", "on", ">secret", "+@all", "~"+prefix+"*")
		prints(t, "redis://example:secret@"+server.Addr)
		prints(t, "redis://example:secret@"+server.Addr)
		require.NotEmpty(t, server.Must(t, "KEYS", prefix+"*"))
	})
	t.Run("a malformed URL is named without its password", func(t *testing.T) {
		err := run(t.Context(), "redis://user:secret@bad host", io.Discard)
		require.ErrorContains(t, err, "REDIS_URL")
		require.NotContains(t, err.Error(), "secret")
	})
}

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
	expected, err := os.ReadFile("testdata/output.txt")
	require.NoError(t, err)
	prints := func(t *testing.T, url string) {
		var out strings.Builder
		require.NoError(t, run(t.Context(), url, &out))
		require.Equal(t, string(expected), out.String())
	}
	t.Run("with no server", func(t *testing.T) { prints(t, "") })
	t.Run("twice on Redis", func(t *testing.T) {
		server := redistest.Start(t)
		server.Must(t, "ACL", "SETUSER", "example", "on", ">secret", "+@all", "~"+prefix+"*")
		prints(t, "redis://example:secret@"+server.Addr)
		prints(t, "redis://example:secret@"+server.Addr)
		require.NotEmpty(t, server.Must(t, "KEYS", prefix+"*"))
	})
	t.Run("the password is never shown", func(t *testing.T) { CheckPasswordIsHidden(t, run) })
}

// CheckPasswordIsHidden tests that a program's error names REDIS_URL, and not the password, if the URL is malformed.
func CheckPasswordIsHidden(t *testing.T, run Program) {
	err := run(t.Context(), "redis://user:secret/@127.0.0.1", io.Discard)
	require.ErrorContains(t, err, "REDIS_URL")
	require.NotContains(t, err.Error(), "secret")
}

package cli

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNoServerIsGuessed(t *testing.T) {
	for _, url := range []string{"", "redis://", "redis://:6379", "redis://:secret@/1", "host:6379", "unix://"} {
		_, err := parseURL(url)
		require.Equal(t, exitUsage, exitCode(err), url)
	}
}

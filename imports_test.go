package automap_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnAppCompilesOnlyWhatItImports(t *testing.T) {
	heavy := []string{"github.com/redis/go-redis", "github.com/redis/rueidis", "go.opentelemetry.io", "github.com/stretchr/testify"}
	for pkg, own := range map[string]string{
		".":                 "",
		"./backend/memory":  "",
		"./backend/goredis": heavy[0],
		"./backend/rueidis": heavy[1],
	} {
		deps, err := exec.CommandContext(t.Context(), "go", "list", "-deps", pkg).Output()
		require.NoError(t, err)
		for _, module := range heavy {
			require.Equal(t, module == own, strings.Contains(string(deps), module), "%s and %s", pkg, module)
		}
	}
}

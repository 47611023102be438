package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// reportEnv makes the test binary act as the command. It names a file for the most memory that the command took.
const reportEnv = "AUTOMAP_TEST_REPORT"

func TestMain(m *testing.M) {
	report := os.Getenv(reportEnv)
	if report == "" {
		os.Exit(m.Run())
	}
	code := run()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	if os.WriteFile(report, fmt.Append(nil, stats.Sys), 0o600) != nil {
		code = 100
	}
	os.Exit(code)
}

// command returns a process of the command on the server at url, and a function that gives its peak memory in MiB
// once it has ended.
func command(t *testing.T, url string, args ...string) (*exec.Cmd, func() int) {
	self, err := os.Executable()
	require.NoError(t, err)
	report := filepath.Join(t.TempDir(), "memory")
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Env = append(os.Environ(), reportEnv+"="+report, "REDIS_URL="+url, "GORACE=atexit_sleep_ms=0", "GOMAXPROCS=2")
	return cmd, func() int {
		text, err := os.ReadFile(report)
		require.NoError(t, err)
		n, err := strconv.Atoi(string(text))
		require.NoError(t, err)
		return n >> 20
	}
}

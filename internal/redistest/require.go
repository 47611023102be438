package redistest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// RequireEnv names the environment variable that, if set, turns a skip for lack of a server into a failure.
const RequireEnv = "AUTOMAP_REQUIRE_REDIS"

// ErrNoServer says that there is no server program to start.
var ErrNoServer = errors.New("neither redis-server nor valkey-server is on PATH")

func program() (string, error) {
	for _, name := range []string{"redis-server", "valkey-server"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", ErrNoServer
}

// Require skips the test if there is no server program, or fails it if RequireEnv is set.
func Require(t testing.TB) {
	t.Helper()
	_, err := program()
	if err == nil {
		return
	}
	if os.Getenv(RequireEnv) != "" {
		t.Fatalf("%v, and %s is set", err, RequireEnv)
	}
	announceSkip()
	t.Skipf("needs a real Redis: %v", err)
}

// announceSkip prefers the terminal, because "go test ./..." discards all that a passing package prints.
var announceSkip = sync.OnceFunc(func() {
	out := os.Stderr
	if tty, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		defer func() { _ = tty.Close() }()
		out = tty
	}
	_, _ = fmt.Fprintf(out, "%s: SKIPPING the tests that need a real Redis: %v (-v lists them, %s=1 fails them)\n",
		filepath.Base(os.Args[0]), ErrNoServer, RequireEnv)
})

// start ties the life of what launch returns to the test.
func start[T interface{ Stop() }](t testing.TB, launch func() (T, error)) T {
	t.Helper()
	Require(t)
	started, err := launch()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(started.Stop)
	return started
}

package newdriver_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/stretchr/testify/require"
)

// startServer runs an empty Redis on loopback until the test ends, and returns its address.
func startServer(t *testing.T) string {
	t.Helper()
	program, err := exec.LookPath("redis-server")
	if err != nil {
		if os.Getenv("AUTOMAP_REQUIRE_REDIS") != "" {
			t.Fatal("AUTOMAP_REQUIRE_REDIS is set, and redis-server is not on PATH")
		}
		t.Skip("redis-server is not on PATH")
	}
	// Another process can take a free port before the server does.
	for range 5 {
		if addr, ok := launch(t, program); ok {
			return addr
		}
	}
	t.Fatal("redis-server did not start")
	return ""
}

func launch(t *testing.T, program string) (addr string, ok bool) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	addr = listener.Addr().String()
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	require.NoError(t, listener.Close())

	server := exec.CommandContext(t.Context(), program, "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", t.TempDir())
	log, err := server.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })

	for lines := bufio.NewScanner(log); lines.Scan(); {
		if strings.Contains(lines.Text(), "Ready to accept connections") {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return addr, true
		}
		t.Log(lines.Text())
	}
	return "", false
}

func newPool(t *testing.T, addr string, options ...redis.DialOption) *redis.Pool {
	pool := &redis.Pool{
		MaxIdle: 16, IdleTimeout: time.Minute,
		DialContext: func(ctx context.Context) (redis.Conn, error) { return redis.DialContext(ctx, "tcp", addr, options...) },
	}
	t.Cleanup(func() { _ = pool.Close() })
	return pool
}

// direct sends commands without the driver.
func direct(pool *redis.Pool) func(context.Context, ...string) (any, error) {
	return func(ctx context.Context, args ...string) (any, error) {
		link := pool.Get()
		defer link.Close()
		return redis.DoContext(link, ctx, args[0], redis.Args{}.AddFlat(args[1:])...)
	}
}

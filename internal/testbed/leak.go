package testbed

import (
	"context"
	"log"
	"testing"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"
)

// MainWithoutLeaks is Main, and then fails the binary if any goroutine is still running. It is for tests that break
// connections, so it silences go-redis, which logs each one.
func MainWithoutLeaks(m *testing.M) {
	redis.SetLogger(silence{})
	Main(m)
	if err := goleak.Find(); err != nil {
		log.Fatal(err)
	}
}

type silence struct{}

func (silence) Printf(context.Context, string, ...any) {}

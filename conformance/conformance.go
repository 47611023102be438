// Package conformance checks a driver against the contract of package backend. It takes one call:
//
//	func TestConformance(t *testing.T) {
//		conformance.Run(t, conformance.Config{
//			New:  func(t *testing.T) backend.Backend { ... },
//			Dump: func(t *testing.T, b backend.Backend) backend.Dump { ... },
//		})
//	}
//
// Each case is a subtest, and logs the rule that it checks. A case that needs a Kind which the driver does not
// declare is skipped, and the driver must refuse that Kind, so a driver keeps passing when kinds are added.
// Every driver must declare Get, Set and Unlink. The cases for an Inspector or a Subscriber are skipped if Info has none.
//
// The suite cannot break a connection. That a write is sent at most once is for the driver's own tests to show.
package conformance

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed/dump"
)

// Config tells Run how to reach a driver. Set its fields by name, since optional ones may be added.
type Config struct {
	// New returns the driver on an empty store. It is called for each case. Cases run one after another, so they can
	// share a server that New flushes.
	New func(t *testing.T) backend.Backend
	// Dump returns all that is in the store of b, which came from New. It must not use the driver's Read, or a fault
	// in reading could hide one in writing. For a Redis, see DumpRedis. If it leaves out the key or the content of a
	// stream, the cases that store one are skipped.
	Dump func(t *testing.T, b backend.Backend) backend.Dump
	// Advance, if not nil, moves the clock of b's store forward. Without it, the suite sleeps.
	Advance func(t *testing.T, b backend.Backend, d time.Duration)

	_ struct{}
}

// Run checks the driver.
func Run(t *testing.T, config Config) {
	t.Helper()
	require.NotNil(t, config.New, "conformance: Config.New is not set")
	require.NotNil(t, config.Dump, "conformance: Config.Dump is not set")
	for _, c := range cases() {
		t.Run(c.name, func(t *testing.T) {
			t.Log("rule:", c.rule)
			c.check(open(t, config))
		})
	}
}

// testCase checks one rule on an empty store.
type testCase struct {
	name, rule string
	check      func(*store)
}

// cases lists the whole suite, a topic at a time.
func cases() []testCase {
	return slices.Concat(
		planCases(), readCases(), guardCases(), writeCases(), typeCases(), deadlineCases(), manifestCases(), numberCases(),
		incrementCases(), streamCases(), subscribeCases(),
		sizeCases(), scanCases(), shardCases(), concurrencyCases(), staleCases(), storyCases(), inspectCases(),
	)
}

// DumpRedis returns all that is in a Redis, for Config.Dump. Give it one function for each primary, which sends a
// command there and returns the reply as a string or []byte, an int64, or a []any of replies. It sends KEYS and EVAL.
func DumpRedis(ctx context.Context, primaries ...func(ctx context.Context, args ...string) (any, error)) (backend.Dump, error) {
	return dump.Take(ctx, primaries...)
}

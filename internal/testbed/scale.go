package testbed

import (
	"math/rand/v2"
	"os"
	"testing"
)

// LongEnv names the environment variable that, if set, runs the tests at their full scale.
const LongEnv = "AUTOMAP_TEST_LONG"

// Long reports whether the tests run at their full scale. Call it within a test: the cache of "go test" does not
// notice a variable that is read earlier, and would answer a long run with the result of a small one.
func Long() bool { return os.Getenv(LongEnv) != "" }

// Scale returns small, or full in a long run.
func Scale[T any](small, full T) T {
	if Long() {
		return full
	}
	return small
}

// Seed returns a random seed, and logs it.
func Seed(t testing.TB) uint64 {
	t.Helper()
	seed := rand.Uint64()
	t.Logf("seed %d", seed)
	return seed
}

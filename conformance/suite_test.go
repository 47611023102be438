package conformance_test

import (
	"context"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/conformance"
)

const childEnv = "CONFORMANCE_CHILD"

func runAltered(t *testing.T, driver altered) {
	onMemory(t, func(m *memory.Backend) backend.Backend {
		driver.Backend = m
		return driver
	})
}

// expectCaught runs one case on a driver, and expects it to fail. A failure cannot be taken back from a testing.T,
// so the case runs in a child process, where this function is reached again.
func expectCaught(t *testing.T, driver altered, caughtBy string) {
	if os.Getenv(childEnv) != "" {
		runAltered(t, driver)
		return
	}
	t.Parallel()
	self, err := os.Executable()
	require.NoError(t, err)
	name := t.Name() + "/" + caughtBy
	cmd := exec.CommandContext(t.Context(), self, "-test.run=^"+strings.ReplaceAll(name, "/", "$/^")+"$")
	cmd.Env = append(os.Environ(), childEnv+"=1")
	out, err := cmd.CombinedOutput()
	require.Error(t, err, "the suite passed:\n%s", out)
	assert.Contains(t, string(out), "--- FAIL: "+name+" ")
	assert.Contains(t, string(out), "rule: ", "a failure states the rule")
	assert.NotContains(t, string(out), "panic:")
}

func TestBrokenDriversFail(t *testing.T) {
	needsNoServer(t)
	t.Parallel()
	for _, f := range faults() {
		t.Run(f.name, func(t *testing.T) { expectCaught(t, f.driver, f.caughtBy) })
	}
}

// allKinds reads the constants of type Kind from the source, so that a new one cannot be overlooked.
func allKinds(t *testing.T) []backend.Kind {
	file, err := parser.ParseFile(token.NewFileSet(), "../backend/kind.go", nil, 0)
	require.NoError(t, err)
	var kinds []backend.Kind
	for node := range ast.Preorder(file) {
		spec, ok := node.(*ast.ValueSpec)
		if !ok {
			continue
		}
		if typ, ok := spec.Type.(*ast.Ident); ok && typ.Name == "Kind" {
			kind, err := strconv.Unquote(spec.Values[0].(*ast.BasicLit).Value)
			require.NoError(t, err)
			kinds = append(kinds, backend.Kind(kind))
		}
	}
	require.ElementsMatch(t, kinds, memory.New().Info().Kinds, "the memory backend declares every Kind")
	return kinds
}

func TestEveryKindHasACaseThatCanFail(t *testing.T) {
	needsNoServer(t)
	t.Parallel()
	for _, kind := range allKinds(t) {
		t.Run(string(kind), func(t *testing.T) { expectCaught(t, garbling(kind), "kind/"+string(kind)) })
	}
}

func TestOlderDriversPass(t *testing.T) {
	needsNoServer(t)
	t.Parallel()
	optional := slices.DeleteFunc(allKinds(t), func(k backend.Kind) bool {
		return k == backend.Get || k == backend.Set || k == backend.Unlink
	})
	t.Run("the-least", func(t *testing.T) { runAltered(t, predating(optional...)) })
	for third := range 3 {
		var lacking []backend.Kind
		for i := third; i < len(optional); i += 3 {
			lacking = append(lacking, optional[i])
		}
		t.Run("a-third-missing", func(t *testing.T) { runAltered(t, predating(lacking...)) })
	}
}

func TestDumpRedisNamesAReplyThatItCannotRead(t *testing.T) {
	_, err := conformance.DumpRedis(t.Context(), func(context.Context, ...string) (any, error) { return 1.5, nil })
	assert.ErrorContains(t, err, "float64")
}

func TestTheSuiteCompilesNoRedisClient(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(out), "testify")
	assert.NotContains(t, string(out), "github.com/redis/")
	assert.NotContains(t, string(out), "miniredis")
}

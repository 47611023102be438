package automap_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
)

const programHead = `
import (
	"context"
	"fmt"

	"github.com/automap/automap"
	"github.com/automap/automap/backend/memory"
)

func main() {}
`

// modelSource declares a model and uses it. Each # stands for a number, so that no two models have the same fields and
// can share their compiled code.
const modelSource = `
type item# struct{ ID string; N# int }
type model# struct{ automap.Root; ID string; N# int; %s }

func init() {
	ctx := context.Background()
	repo, err := automap.NewRepository[model#](memory.New())
	fmt.Println(err, automap.Check(ctx, repo), repo.Save(ctx, &model#{ID: "a"}))
	fmt.Println(repo.Fetch(ctx, "a"))
	fmt.Println(repo.Update(ctx, "a", func(m *model#) error { m.N#++; return nil }))
	fmt.Println(repo.Delete(ctx, "a"))
}
`

// builtSize returns the bytes that go build writes for a package with that many models. For package main that is a
// program, which has only the code that it can reach. For any other it is all that the compiler has made.
func builtSize(t *testing.T, pkg, fields string, models int) int64 {
	t.Helper()
	source := "package " + pkg + programHead
	for i := range models {
		source += strings.ReplaceAll(fmt.Sprintf(modelSource, fields), "#", strconv.Itoa(i))
	}
	dir := t.TempDir()
	file, built := filepath.Join(dir, "models.go"), filepath.Join(dir, "built")
	require.NoError(t, os.WriteFile(file, []byte(source), 0o600))
	// Debug information is left out, so that the sizes do not depend on whether GOFLAGS asks for it.
	output, err := exec.CommandContext(t.Context(), "go", "build", "-gcflags=-dwarf=false", "-ldflags=-w", "-o", built, file).CombinedOutput()
	require.NoError(t, err, "%s", output)
	info, err := os.Stat(built)
	require.NoError(t, err)
	return info.Size()
}

func TestEachModelTypeAddsLittleCode(t *testing.T) {
	if !testbed.Long() {
		t.Skip("it builds programs: set " + testbed.LongEnv)
	}
	const added = 20
	for _, c := range []struct {
		name, fields          string
		programKB, compiledKB int64
	}{
		{"no list", "", 11, 190},
		{"List and LazyList", "A automap.List[*item#]; B automap.LazyList[*item#]", 19, 280},
		{"the live fields, AppendList and Ref", `A automap.AppendList[item#]; B automap.Set[item#]; C automap.SortedSet[item#]
			D automap.Map[item#]; E automap.Value[item#]; F automap.Ref[model#]`, 62, 770},
		{"Stream", "A automap.Stream[item#]", 18, 330},
	} {
		t.Run(c.name, func(t *testing.T) {
			for pkg, limit := range map[string]int64{"main": c.programKB, "models": c.compiledKB} {
				each := (builtSize(t, pkg, c.fields, 1+added) - builtSize(t, pkg, c.fields, 1)) / added
				t.Logf("package %s: %d bytes for each model", pkg, each)
				assert.LessOrEqual(t, each, limit*1000, "package %s: typed.go says how to keep generic code small", pkg)
			}
		})
	}
}

type numbers struct {
	List   automap.LazyList[*int]
	Log    automap.AppendList[*int]
	Set    automap.Set[*int]
	Sorted automap.SortedSet[*int]
	Map    automap.Map[*int]
	Value  automap.Value[*int]
}

// newNumbers gives each field a pointer to a local variable, which the compiler must not leave on the stack.
//
//go:noinline
func newNumbers() *numbers {
	a, b, c, d, e, f := 1, 2, 3, 4, 5, 6
	return &numbers{
		automap.LazyListOf(&a), automap.AppendListOf(&b), automap.SetOf(&c),
		automap.SortedSetOf(automap.Scored[*int]{Member: &d}), automap.MapOf(map[string]*int{"k": &e}), automap.ValueOf(&f),
	}
}

func TestFieldsKeepWhatTheirItemsPointTo(t *testing.T) {
	text, err := json.Marshal(newNumbers())
	require.NoError(t, err)
	assert.JSONEq(t, `{"List":[1],"Log":[2],"Set":[3],"Sorted":[{"member":4,"score":0}],"Map":{"k":5},"Value":6}`, string(text))
}

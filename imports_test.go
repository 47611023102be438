package automap_test

import (
	"os"
	"os/exec"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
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

func TestImportsRunDownTheTableOfPackages(t *testing.T) {
	text, err := os.ReadFile("docs/architecture.md")
	require.NoError(t, err)
	_, table, _ := strings.Cut(string(text), "\n## Packages\n")
	table, _, _ = strings.Cut(table, "\n## ")
	// The first cell of each row names one package. Those of the core are under internal, and the drivers are not.
	var order []string
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z/]+)` \\|").FindAllStringSubmatch(table, -1) {
		order = append(order, path.Base(row[1]))
	}
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", `{{if and .Module .Module.Main}}{{.ImportPath}} {{join .Imports " "}}{{end}}`, ".").Output()
	require.NoError(t, err)
	module := reflect.TypeFor[automap.Root]().PkgPath()
	for line := range strings.Lines(string(listing)) {
		pkg, imports, _ := strings.Cut(line, " ")
		require.NotContains(t, pkg, "/backend/", "the core imports a driver")
		require.Contains(t, order, path.Base(pkg), "the table lacks a package")
		for imported := range strings.FieldsSeq(imports) {
			if strings.HasPrefix(imported, module) {
				require.Less(t, slices.Index(order, path.Base(pkg)), slices.Index(order, path.Base(imported)), "%s imports %s", pkg, imported)
			}
		}
	}
}

package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend/goredis"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/sample"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

const emptyExport = `{"record":"automap"[^\n]*\n{"record":"end","count":0}`

// saveBuilding stores the building "bar" through a repository with the options.
func saveBuilding(t *testing.T, server *redistest.Server, options ...automap.RepoOption) {
	repo := must.Open[sample.Building](t, goredis.New(testbed.GoRedisClient(t, server.Addr)), options...)
	require.NoError(t, repo.Save(t.Context(), &sample.Building{ID: "bar"}))
}

func TestAWrongPrefixIsNamed(t *testing.T) {
	server, _ := start(t)
	play(t,
		step{"export building --prefix app:", 2, ``, `.*no objects with --prefix "app:", but has some with no --prefix.*`},
		step{"rm building foo", 0, `removed foo`, ``},
	)
	saveBuilding(t, server, automap.WithPrefix("app:"))
	const hint = `.*but has some with --prefix "app:"(:.*)?`
	play(t,
		step{"export building", 2, ``, hint},
		step{"export building --prefix app", 2, ``, hint},
		step{"export building --prefix a*", 2, ``, hint},
		step{"export building --prefix app: --hash-tags", 2, ``, `.*drop --hash-tags`},
		step{"export building --allow-empty", 0, emptyExport, ``},
		step{"export building --prefix app:", 0, `.*"id":"bar".*"count":1}`, ``},
		step{"ls building", 2, ``, hint},
		step{"ls building --allow-empty", 0, ``, ``},
		step{"check building --repair", 2, ``, hint},
		step{"get building bar", 3, ``, hint},
		step{"tree building bar", 3, ``, hint},
		step{"rm building bar", 3, ``, hint},
		step{"get building bar --prefix app: --hash-tags", 3, ``, `.*not found.*drop --hash-tags`},
		step{"get building baz --prefix app:", 3, ``, `automap: "app:building:baz": not found`},
	)
}

func TestSeveralPrefixesAreNamedSafely(t *testing.T) {
	server, repo := start(t)
	require.NoError(t, repo.Delete(t.Context(), "foo"))
	saveBuilding(t, server, automap.WithPrefix("b/"), automap.WithHashTags())
	saveBuilding(t, server, automap.WithPrefix("\x1b[2J\u202e:"))
	play(t, step{"export building", 2, ``, `.*some with --prefix "\\x1b\[2J\\u202e:", or with --prefix "b/" --hash-tags:.*`})
	for i := range 30 {
		saveBuilding(t, server, automap.WithPrefix(fmt.Sprint("tenant", i, ":")))
	}
	play(t, step{"export building", 2, ``, `.*some (with --prefix "[^"]*"( --hash-tags)?, or ){10}with others:.*`})
}

func TestACollectionThatIsNowhereGetsAWarning(t *testing.T) {
	server, _ := start(t)
	const nowhere = `automap: warning: the collection "\w+" has no objects under any prefix.*`
	saveBuilding(t, server, automap.WithName("superuser"))
	server.Must(t, "SET", "cache:page:1", "{}")
	play(t,
		step{"export nothing", 0, emptyExport, nowhere},
		step{"check nothing", 0, `objects: 0.*`, nowhere},
		step{"export nothing --allow-empty", 0, emptyExport, ``},
		// The name of a field, or an id, is not that of a collection.
		step{"export foo", 0, emptyExport, `.*warning.*`},
		step{"export flats", 0, emptyExport, nowhere},
		// These keys may well be those of another collection or program.
		step{"export user", 0, emptyExport, `.*warning.*may have some with --prefix "super".*`},
		step{"export page", 0, emptyExport, `.*warning.*may have some with --prefix "cache:".*`},
	)
}

func TestObjectsThatTheFlagsMissGetAWarning(t *testing.T) {
	server, _ := start(t)
	saveBuilding(t, server, automap.WithHashTags())
	play(t,
		step{"export building", 0, `.*"count":1}`, `.*warning: .*such as "building:{bar}".*--hash-tags.*`},
		step{"ls building --hash-tags", 0, `bar`, `.*warning: .*such as "building:foo".*`},
	)
}

func TestImportWarnsOfAMissingFlag(t *testing.T) {
	server, _ := start(t)
	saveBuilding(t, server, automap.WithPrefix("app:"), automap.WithHashTags())
	export := run(t, "", "export", "building", "--prefix", "app:", "--hash-tags").stdout
	require.Contains(t, run(t, export, "import").stderr, `made with --prefix "app:" --hash-tags, and its objects are stored with no --prefix`)
	require.Contains(t, run(t, export, "import", "--prefix", "app:").stderr, `its objects are stored with --prefix "app:"`)
	require.Empty(t, run(t, export, "import", "--prefix", "new:").stderr)
}

func TestOutputKeepsAGoodBackup(t *testing.T) {
	server, _ := start(t)
	dir := t.TempDir()
	backup := filepath.Join(dir, "backup")
	content := func(file string) string {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		return string(text)
	}
	good := run(t, "", "export", "building").stdout
	play(t, step{"export building --output " + backup, 0, ``, ``})
	require.Equal(t, good, content(backup))

	server.Must(t, "SET", "building:broken", "{")
	play(t,
		step{"export building --prefix app: -o " + backup, 2, ``, `.*no --prefix.*`},
		step{"export nothing -o " + backup, 2, ``, `.*is not replaced by an empty export.*--allow-empty.*`},
		step{"export building -o " + dir, 2, ``, `.*is not a regular file.*`},
		step{"export building -o " + backup, 4, ``, `.*1 exported, 1 left out.*backup.partial.*`},
	)
	require.Equal(t, good, content(backup))
	require.Equal(t, good, content(backup+".partial"))
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, files, 2, "no temporary file stays")

	play(t,
		step{"export nothing --allow-empty -o " + backup, 0, ``, ``},
		step{"export nothing -o " + backup, 0, ``, `.*warning.*`},
	)
	require.Regexp(t, emptyExport, content(backup))
}

func TestExportGoesOnPastDamage(t *testing.T) {
	server, _ := start(t)
	server.Must(t, "SET", "building:a", "\ufeff{}")
	server.Must(t, "SET", "building:b", `{"name":"\ud800"}`)
	server.Must(t, "SET", "building::indexes", "1")
	play(t, step{"export building", 4, `.*"id":"foo".*"count":1}`,
		`.*"building::indexes".*"building:a": .*byte order mark.*"building:b": .*surrogate.*1 exported, 3 left out`})
}

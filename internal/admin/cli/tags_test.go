package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend/goredis"
	"github.com/automap/automap/internal/sample"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestHashTagsBefore(t *testing.T) {
	server, _ := start(t)
	repo := must.Open[sample.Building](t, goredis.New(testbed.GoRedisClient(t, server.Addr)), automap.WithName("order"), automap.WithHashTagsBefore("/"))
	must.Save(t, repo, &sample.Building{ID: "acme/7"})
	const advice = `.*as in "order:{acme}/7": pass --hash-tags-before with that separator, which starts with "/"`
	play(t,
		step{"ls order --hash-tags-before=", 2, ``, `.*--hash-tags-before.*`},
		step{"ls order", 2, ``, advice},
		step{"ls order --hash-tags", 2, ``, advice},
		step{"ls order --hash-tags-before :", 2, ``, advice},
		step{"ls building --hash-tags-before /", 2, ``, `.*no hash tags: drop --hash-tags-before`},
	)
	require.Contains(t, run(t, "", "ls", "order", "--hash-tags-before", "").stderr, "needs a separator")

	must.Save(t, repo, &sample.Building{ID: "solo"})
	backup := filepath.Join(t.TempDir(), "backup")
	play(t,
		step{"ls order --hash-tags-before /", 0, `acme/7\nsolo`, ``},
		step{"ls order --hash-tags-before / --hash-tags", 0, `acme/7\nsolo`, ``},
		step{"get order acme/7 --hash-tags-before /", 0, `{"id":"acme/7".*`, ``},
		step{"tree order acme/7 --hash-tags-before /", 0, `order:{acme}/7  string.*`, ``},
		step{"tree order /7 --hash-tags-before /", 2, ``, `.*hash tag is empty.*`},
		step{"check order --hash-tags-before /", 0, `objects: 2, problems: 0.*`, ``},
		step{"export order --hash-tags-before / -o " + backup, 0, ``, ``},

		step{"ls order --prefix app:", 2, ``, `.*has some with no --prefix and --hash-tags-before \(automap list shows the separator\):.*`},
		step{"ls order --hash-tags", 0, `solo`, `.*warning: keys such as "order:{acme}/7" are passed over.*`},
		step{"rm order acme/7 --hash-tags", 3, ``, advice},
		step{"check order --hash-tags --repair", 4, `foreign-key order:{acme}/7.*`, `.*passed over.*`},
		step{"export order --hash-tags -o " + backup, 4, ``, advice + `.*1 exported, at least 1 left out.*is untouched`},

		step{"rm order acme/7 --hash-tags-before /", 0, `removed acme/7`, ``},
		step{"import --hash-tags " + backup, 4, `1 written.*`, `.*made with no --prefix and --hash-tags-before "/", and its objects are stored .*`},
		step{"ls order --hash-tags-before /", 0, `solo`, `.*"order:{acme/7}" are passed over.*`},
		step{"get order acme/7 --hash-tags-before /", 3, ``, `.*do not end before "/", as "order:{acme/7}" shows.*`},
		step{"import --prefix new: --hash-tags-before a " + backup, 4, `1 written, 0 present already, 1 refused.*`, `.*refused: "acme/7": .*hash tag is empty.*`},
	)
	content, err := os.ReadFile(backup)
	require.NoError(t, err)
	require.Contains(t, string(content), `"id":"acme/7"`)
}

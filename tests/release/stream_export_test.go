package release_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestTheReleaseRefusesAnExportWithAStream(t *testing.T) {
	type feed struct {
		automap.Root
		ID     string              `json:"id"`
		Events automap.Stream[int] `json:"events"`
	}
	both := bothBuilds(t)
	bed := testbed.GoRedis.New(t)
	for _, events := range [][]int{nil, {1, 2}} {
		f := &feed{ID: "a"}
		f.Events.Add(events...)
		must.Save(t, must.Open[feed](t, bed.Backend), f)
		export := both.current.command(t, bed, "", "export", "feed")
		bed.Reset()

		_, stderr, err := both.release.tryCommand(t, bed, export, "--prefix", "new:", "import")
		require.EqualError(t, err, "exit status 5")
		require.Contains(t, stderr, `line 3: the kind "Stream" is unknown`)
		require.Empty(t, bed.Keys())
	}
}

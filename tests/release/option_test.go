package release_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// ticket is stored with options that the release lacks, so the tests here use the library of the working tree directly.
type ticket struct {
	automap.Root
	ID     string                     `json:"id"`
	Tenant string                     `json:"tenant"`
	Agent  *string                    `json:"agent"`
	Labels []string                   `json:"labels"`
	Log    automap.AppendList[string] `json:"log"`
}

func TestTheReleasesRepairKeepsTheLiveEntriesOfTuples(t *testing.T) {
	both := bothBuilds(t)
	testbed.On(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[ticket](t, bed.Backend, automap.WithIndex("agent", "labels"), automap.WithUnique("tenant", "agent,fold,nfc"))
		// The first has only nil parts, and the second has the bytes that a tuple escapes.
		must.Save(t, repo, &ticket{ID: "a"}, &ticket{ID: "b", Tenant: "x\x00\x01", Agent: new("\x01\x01"), Labels: []string{"", "p:q"}})
		want := bed.Dump()
		require.Contains(t, both.release.command(t, bed, "", "check", "ticket", "--repair"), "objects: 2, problems: 0,")
		require.Equal(t, want, bed.Dump())

		must.Save(t, repo, &ticket{ID: "gone", Tenant: "y", Agent: new("ann")})
		bed.Load(backend.Dump{bed.RootKey("ticket", "gone"): {Type: backend.TypeNone}})
		require.Contains(t, both.release.command(t, bed, "", "check", "ticket", "--repair"), "dead-index-entry ticket::index:tenant,agent")
		require.Equal(t, want, bed.Dump(), "it removes the dead entries, and no other")
	}, testbed.GoRedis, testbed.GoRedisCluster)
}

func TestTheReleaseRefusesAnExportWithASeparator(t *testing.T) {
	both := bothBuilds(t)
	testbed.On(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[ticket](t, bed.Backend, automap.WithHashTagsBefore("/"))
		must.Save(t, repo, &ticket{ID: "acme/1"}, &ticket{ID: "acme/2", Log: automap.AppendListOf("opened")})
		export := both.current.command(t, bed, "", "export", "ticket", "--hash-tags-before", "/")
		bed.Reset()

		_, stderr, err := both.release.tryCommand(t, bed, export, "import", "--hash-tags")
		require.EqualError(t, err, "exit status 5")
		require.Contains(t, stderr, "the format has version 2")
		require.Empty(t, bed.Keys())

		// The way back to the release leads through an import under other hash tags.
		both.current.command(t, bed, export, "import", "--hash-tags")
		require.Contains(t, both.release.command(t, bed, "", "get", "ticket", "acme/2", "--hash-tags"), `"log":["opened"]`)
		released := both.release.command(t, bed, "", "export", "ticket", "--hash-tags")
		bed.Reset()
		both.current.command(t, bed, released, "import", "--hash-tags-before", "/")
		require.Equal(t, export, both.current.command(t, bed, "", "export", "ticket", "--hash-tags-before", "/"))
	}, testbed.GoRedis, testbed.GoRedisCluster)
}

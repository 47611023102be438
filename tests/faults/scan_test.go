package faults_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

type Depot struct {
	automap.Root
	ID     string                   `json:"id"`
	Crates automap.LazyList[*Crate] `json:"crates"`
	Labels automap.LazyList[Label]  `json:"labels"`
}

type Crate struct {
	ID    string          `json:"id"`
	Moves automap.Counter `json:"moves"`
}

// Label has a text that is too long for the compact form of a hash, which Redis scans in one page.
type Label struct {
	ID   string `json:"id"`
	Text string `json:"text"`
}

func newDepot(crates, labels int) *Depot {
	d := &Depot{ID: "d"}
	for i := range crates {
		d.Crates.Add(&Crate{ID: strconv.Itoa(i), Moves: automap.CounterOf(1)})
	}
	for i := range labels {
		d.Labels.Add(Label{ID: strconv.Itoa(i), Text: strings.Repeat("x", 80)})
	}
	return d
}

// eachRestartable runs a test on each driver, and on one that has only the kinds of the first release.
func eachRestartable(t *testing.T, test func(*testing.T, *redistest.Server, backend.Backend)) {
	testbed.EachRedis(t, func(t *testing.T, bed *testbed.Bed) {
		server := redistest.Start(t)
		test(t, server, bed.Open(server.Addr))
	})
	t.Run("older", func(t *testing.T) {
		server := redistest.Start(t)
		test(t, server, testbed.Older(testbed.GoRedis.New(t).Open(server.Addr)))
	})
}

func TestADeleteAcrossARestartLeavesNoKey(t *testing.T) {
	eachRestartable(t, func(t *testing.T, server *redistest.Server, b backend.Backend) {
		repo, calls := must.OpenCounted[Depot](t, b)
		must.Save(t, repo, newDepot(1500, 0))
		calls.DuringScan(t, ":crates", func() { testbed.Reorder(t, server) })
		require.NoError(t, repo.Delete(t.Context(), "d"))
		require.Zero(t, server.Must(t, "DBSIZE"))
	})
}

func TestAPurgeAcrossARestartLeavesNoKey(t *testing.T) {
	server := redistest.Start(t)
	repo, calls := must.OpenCounted[Depot](t, testbed.GoRedis.New(t).Open(server.Addr))
	must.Save(t, repo, newDepot(12_000, 0))
	calls.SetHooks(testbed.Hooks{AfterWrite: func(backend.WritePlan, backend.WriteResult) error {
		calls.DuringScan(t, ":crates", func() { testbed.Reorder(t, server) })
		return nil
	}})
	require.NoError(t, repo.Delete(t.Context(), "d"))
	require.Zero(t, server.Must(t, "DBSIZE"))
}

func TestADeleteAcrossTheMoveOfASlotLeavesNoKey(t *testing.T) {
	testbed.OnSlow(t, func(t *testing.T, bed *testbed.Bed) {
		cluster := bed.Cluster
		repo, calls := must.OpenCounted[Depot](t, bed.Backend, automap.WithHashTags())
		must.Save(t, repo, newDepot(1500, 0))
		calls.DuringScan(t, ":crates", func() { require.NoError(t, cluster.MoveSlot(must.Get(cluster.Slot("{d}"))(t))) })
		require.NoError(t, repo.Delete(t.Context(), "d"))
		for _, node := range cluster.Nodes {
			require.Zero(t, node.Must(t, "DBSIZE"))
		}
	}, testbed.GoRedisCluster, testbed.RueidisCluster)
}

func TestAManifestThatIsBuiltAcrossARestartListsEveryKey(t *testing.T) {
	const crates = 1500
	server := redistest.Start(t)
	b := testbed.GoRedis.New(t).Open(server.Addr)
	must.Save(t, must.Open[Depot](t, b), newDepot(crates, 0))
	repo, calls := must.OpenCounted[Depot](t, b, automap.WithEviction())
	calls.DuringScan(t, ":crates", func() { testbed.Reorder(t, server) })
	require.NoError(t, repo.Reindex(t.Context()))
	require.Greater(t, server.Must(t, "HLEN", "depot:d::meta"), int64(crates))
}

func labelIDs(t *testing.T, d *Depot) (ids []string) {
	for _, label := range must.Collect(t, d.Labels.All(t.Context())) {
		ids = append(ids, label.ID)
	}
	return ids
}

func TestALazyListYieldsEachItemOnceAcrossARestart(t *testing.T) {
	const labels = 400
	eachRestartable(t, func(t *testing.T, server *redistest.Server, b backend.Backend) {
		repo, calls := must.OpenCounted[Depot](t, b)
		must.Save(t, repo, newDepot(0, labels))
		d := must.Fetch(t, repo, "d")
		want := labelIDs(t, d)
		calls.DuringScan(t, ":labels", func() { testbed.Reorder(t, server) })
		got := labelIDs(t, d)
		require.Equal(t, labels, len(got))
		require.Equal(t, want, got)
	})
}

// churn replaces the labels from the number kept on with new ones before each page of a scan, as a writer might that is
// far faster than the reader. It returns the number of pages so far, and fails the test once that is beyond reason.
func churn(t *testing.T, bed *testbed.Bed, calls *testbed.Counting, kept, labels int) (pages *int) {
	const key = "depot:d:labels"
	pages = new(int)
	var names []string
	for i := kept; i < labels; i++ {
		names = append(names, strconv.Itoa(i))
	}
	value := bed.Server.Must(t, "HGET", key, "0").(string)
	calls.SetHooks(testbed.Hooks{BeforeRead: func(plans []backend.ReadPlan) error {
		if !testbed.ContinuesScan(plans, key) {
			return nil
		}
		*pages++
		require.Less(t, *pages, 30, "the scan does not end")
		bed.Server.Must(t, append([]string{"HDEL", key}, names...)...)
		add := []string{"HSET", key}
		for i := range names {
			names[i] = fmt.Sprint(*pages, "-", i)
			add = append(add, names[i], strings.Replace(value, `"id":"0"`, `"id":"`+names[i]+`"`, 1))
		}
		bed.Server.Must(t, add...)
		return nil
	}})
	return pages
}

func TestAScanEndsBesideAWriterThatReplacesMostItems(t *testing.T) {
	const kept, labels = 100, 5000
	t.Run("Touch", func(t *testing.T) {
		bed := testbed.GoRedis.New(t)
		repo, calls := must.OpenCounted[Depot](t, bed.Backend, automap.WithTTL(time.Hour))
		must.Save(t, repo, newDepot(0, labels))
		pages := churn(t, bed, calls, kept, labels)
		require.NoError(t, repo.Touch(t.Context(), "d", 2*time.Hour))
		require.Positive(t, *pages)
	})
	t.Run("All", func(t *testing.T) {
		bed := testbed.GoRedis.New(t)
		repo, calls := must.OpenCounted[Depot](t, bed.Backend)
		must.Save(t, repo, newDepot(0, labels))
		d := must.Fetch(t, repo, "d")
		want := labelIDs(t, d)[:kept]
		pages := churn(t, bed, calls, kept, labels)
		got := labelIDs(t, d)
		require.Positive(t, *pages)
		require.Subset(t, got, want)
		require.Equal(t, len(got), len(slices.Compact(slices.Sorted(slices.Values(got)))), "an item came twice")
	})
}

func TestAllAcrossARestartYieldsEachObjectOnce(t *testing.T) {
	const depots = 1500
	testbed.EachRedis(t, func(t *testing.T, bed *testbed.Bed) {
		server := redistest.Start(t)
		repo := must.Open[Depot](t, bed.Open(server.Addr))
		for i := range depots {
			must.Save(t, repo, &Depot{ID: strconv.Itoa(i)})
		}
		seen := map[string]bool{}
		for d, err := range repo.All(t.Context()) {
			require.NoError(t, err)
			require.False(t, seen[d.ID], d.ID)
			if len(seen) == 0 {
				testbed.Reorder(t, server)
			}
			seen[d.ID] = true
		}
		require.Equal(t, depots, len(seen))
	})
}

func TestAScanOfTheKeysEndsBesideAWriterThatReplacesMostOfThem(t *testing.T) {
	const kept, passing = 100, 3000
	bed := testbed.GoRedis.New(t)
	set := func(prefix string, n int) (keys []string) {
		command := []string{"MSET"}
		for i := range n {
			keys = append(keys, prefix+strconv.Itoa(i))
			command = append(command, keys[i], "")
		}
		bed.Server.Must(t, command...)
		return keys
	}
	want, others := set("kept:", kept), set("other:", passing)
	var got []string
	for key, err := range bed.Backend.Scan(t.Context(), backend.ScanRequest{Prefix: "kept:"}) {
		require.NoError(t, err)
		got = append(got, key)
		require.Less(t, len(got), 5*kept, "the scan does not end")
		if len(got)%10 == 0 {
			bed.Server.Must(t, append([]string{"DEL"}, others...)...)
			others = set(fmt.Sprint("other:", len(got), ":"), passing)
		}
	}
	require.Subset(t, got, want)
}

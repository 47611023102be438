package admin_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
)

// restartDuringScan restarts the server once, before the scan of a key with that ending goes on. The data stay, and get
// another order.
func restartDuringScan(t *testing.T, server *redistest.Server, calls *testbed.Counting, suffix string) {
	restarted := false
	t.Cleanup(func() { require.True(t, restarted, "no scan had a second page") })
	goesOn := func(op backend.Op) bool {
		return (op.Kind == backend.HScan || op.Kind == backend.SScan) && strings.HasSuffix(op.Key, suffix) && op.Args[0] != "0"
	}
	calls.SetHooks(testbed.Hooks{BeforeRead: func(plans []backend.ReadPlan) error {
		if restarted || !slices.ContainsFunc(plans[0].Ops, goesOn) {
			return nil
		}
		restarted = true
		server.Must(t, "SAVE")
		return server.Restart()
	}})
}

func TestExportAndGetAcrossARestartLackNothing(t *testing.T) {
	server := redistest.Start(t, "--hash-max-ziplist-entries", "0")
	calls := testbed.Count(testbed.GoRedis.New(t).Open(server.Addr))
	s := newSite(t, calls, "", false).save(newEstate("e", 200))
	for i := range 200 {
		server.Must(t, "SADD", "estate:e:tags", strconv.Itoa(i))
		server.Must(t, "HSET", "estate:e:owners", strconv.Itoa(i), `{"id":"p"}`)
	}
	for name, read := range map[string]func() string{"export": s.export, "get": func() string { return s.get("e") }} {
		want := read()
		for _, field := range []string{"flats", "tags", "owners"} {
			t.Run(name+"/"+field, func(t *testing.T) {
				restartDuringScan(t, server, calls, ":"+field)
				got := read()
				require.True(t, got == want, "%d bytes in place of %d", len(got), len(want))
			})
		}
	}
}

func TestCheckAcrossARestartReportsEachFindingOnce(t *testing.T) {
	server := redistest.Start(t, "--hash-max-ziplist-entries", "0")
	calls := testbed.Count(testbed.GoRedis.New(t).Open(server.Addr))
	s := newSite(t, calls, "", false).save(newEstate("e", 100))
	for i := range 100 {
		server.Must(t, "HSET", "estate:e:flats", "bad"+strconv.Itoa(i), "no envelope")
	}
	want := s.check(false)
	require.NotEmpty(t, want)
	restartDuringScan(t, server, calls, ":flats")
	require.ElementsMatch(t, want, s.check(false))
}

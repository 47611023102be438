package admin_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
)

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
				calls.DuringScan(t, ":"+field, func() { testbed.Reorder(t, server) })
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
	calls.DuringScan(t, ":flats", func() { testbed.Reorder(t, server) })
	require.ElementsMatch(t, want, s.check(false))
}

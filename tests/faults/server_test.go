package faults_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/sample"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/ledger"
	"github.com/automap/automap/internal/testbed/must"
)

func at(server *redistest.Server) testbed.Access { return testbed.Access{Addrs: []string{server.Addr}} }

func TestScriptFlushGoesUnnoticed(t *testing.T) {
	testbed.EachDriver(t, func(t *testing.T, dial testbed.Dial) {
		server := redistest.Start(t)
		load := ledger.Start(t, ledger.Open(t, dial(at(server))), 4)
		for range 10 {
			server.Must(t, "SCRIPT", "FLUSH")
			load.Progress(2)
		}
		require.NoError(t, load.Stop())
		load.Verify()
	})
}

func TestKilledServerLosesNoAcknowledgedWrite(t *testing.T) {
	testbed.EachDriver(t, func(t *testing.T, dial testbed.Dial) {
		server := redistest.Start(t, "--appendonly", "yes", "--appendfsync", "always")
		load := ledger.Start(t, ledger.Open(t, dial(at(server))), 4)
		load.Progress(3)
		for range testbed.Scale(1, 4) {
			require.NoError(t, server.Restart())
			load.Progress(5)
		}
		server.Kill()
		load.AwaitError("connection refused")
		require.NoError(t, server.Restart())
		load.Progress(5)
		load.Verify()
	})
}

// refusals are states in which a server turns writes away.
var refusals = []struct {
	name, cause string
	begin, end  []string
}{
	{"full", "OOM", []string{"CONFIG", "SET", "maxmemory", "1"}, []string{"CONFIG", "SET", "maxmemory", "0"}},
	{"ACL without RPUSH", "RPUSH", []string{"ACL", "SETUSER", "default", "-rpush"}, []string{"ACL", "SETUSER", "default", "+@all"}},
	{"ACL without HDEL", "HDEL", []string{"ACL", "SETUSER", "default", "-hdel"}, []string{"ACL", "SETUSER", "default", "+@all"}},
	{"ACL without scripts", "NOPERM", []string{"ACL", "SETUSER", "default", "-@scripting"}, []string{"ACL", "SETUSER", "default", "+@all"}},
}

func TestRefusalsUnderLoad(t *testing.T) {
	testbed.EachDriver(t, func(t *testing.T, dial testbed.Dial) {
		for _, r := range refusals {
			t.Run(r.name, func(t *testing.T) {
				server := redistest.Start(t)
				load := ledger.Start(t, ledger.Open(t, dial(at(server))), 4)
				load.Progress(3)
				server.Must(t, r.begin...)
				load.AwaitError(r.cause)
				server.Must(t, r.end...)
				load.Progress(3)
				load.Verify()
			})
		}
	})
}

// requireRefused checks that an error names its cause, and does not leave the outcome open.
func requireRefused(t *testing.T, err error, cause string) {
	t.Helper()
	require.ErrorContains(t, err, cause)
	require.NotErrorIs(t, err, automap.ErrOutcomeUnknown)
}

func TestFullServerRefusesAllButDeletes(t *testing.T) {
	testbed.EachDriver(t, func(t *testing.T, dial testbed.Dial) {
		server := redistest.Start(t)
		b := dial(at(server))
		repo := must.Open[account](t, b)
		for _, m := range methods {
			t.Run(m.name, func(t *testing.T) {
				server.Must(t, "CONFIG", "SET", "maxmemory", "0")
				server.Must(t, "FLUSHALL")
				write := m.begin(t, must.Open[account](t, b), repo)
				server.Must(t, "CONFIG", "SET", "maxmemory", "1")
				var steps []step
				err := write(t.Context())
				if m.name == "Delete" {
					require.NoError(t, err)
					steps = []step{mine}
				} else {
					requireRefused(t, err, "OOM")
				}
				want, _ := m.reference(t, steps...)
				require.Equal(t, want, state(t, b))
			})
		}
	})
}

func TestFullServerDeletesAHugeObject(t *testing.T) {
	testbed.EachDriver(t, func(t *testing.T, dial testbed.Dial) {
		server := redistest.Start(t)
		repo := must.Open[sample.Building](t, dial(at(server)))
		huge := &sample.Building{ID: "huge"}
		// Each flat counts with its two lazy keys, so this is too many for one write.
		for i := range 4000 {
			huge.Flats = append(huge.Flats, &sample.Flat{ID: strconv.Itoa(i), Mail: automap.AppendListOf(sample.Mail{})})
		}
		require.NoError(t, repo.Save(t.Context(), huge))
		server.Must(t, "CONFIG", "SET", "maxmemory", "1")
		require.NoError(t, repo.Delete(t.Context(), "huge"))
		require.EqualValues(t, 0, server.Must(t, "DBSIZE"))
	})
}

func TestReplicaServesReadsAndRefusesWrites(t *testing.T) {
	testbed.EachDriver(t, func(t *testing.T, dial testbed.Dial) {
		primary := redistest.Start(t)
		replica := dial(at(redistest.StartReplica(t, primary)))
		confirmed := dial(testbed.Access{Addrs: []string{primary.Addr}, Wait: patience})
		for _, m := range methods {
			t.Run(m.name, func(t *testing.T) {
				primary.Must(t, "FLUSHALL")
				write := m.begin(t, must.Open[account](t, confirmed), must.Open[account](t, replica))
				requireRefused(t, write(t.Context()), "READONLY")
				want, _ := m.reference(t)
				require.Equal(t, want, state(t, replica))
			})
		}
	})
}

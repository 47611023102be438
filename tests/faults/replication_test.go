package faults_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/ledger"
	"github.com/automap/automap/internal/testbed/must"
)

// patience is a timeout that only matters when something is broken.
const patience = time.Minute

func TestUnconfirmedWriteIsStoredAndSaysSo(t *testing.T) {
	testbed.EachDriver(t, func(t *testing.T, dial testbed.Dial) {
		server := redistest.Start(t, "--hz", "500")
		direct, waiting := dial(at(server)), dial(testbed.Access{Addrs: []string{server.Addr}, Wait: time.Millisecond})
		for _, m := range methods {
			t.Run(m.name, func(t *testing.T) {
				server.Must(t, "FLUSHALL")
				write := m.begin(t, must.Open[account](t, direct), must.Open[account](t, waiting))
				err := write(t.Context())
				require.ErrorIs(t, err, automap.ErrNotReplicated)
				require.ErrorContains(t, err, "0 of 1")
				want, _ := m.reference(t, mine)
				require.Equal(t, want, state(t, direct))
			})
		}
	})
}

func TestLostReplyIsNoConfirmation(t *testing.T) {
	testbed.EachDriver(t, func(t *testing.T, dial testbed.Dial) {
		server := redistest.Start(t)
		redistest.StartReplica(t, server)
		proxy := redistest.StartProxy(t, server.Addr)
		repo := must.Open[tally](t, dial(testbed.Access{Addrs: []string{proxy.Addr}, Wait: patience}))
		v := &tally{ID: "t"}
		require.NoError(t, repo.Save(t.Context(), v))

		// The WAIT that follows a dropped script may reach the proxy late, so no fault is aimed at a WAIT after that.
		for i, command := range []string{"wait", "evalsha"} {
			proxy.Inject(redistest.Command(command).Once(), redistest.Fault{Action: redistest.DropReply})
			v.Log.Add(i)
			require.ErrorIs(t, repo.Save(t.Context(), v), automap.ErrNotReplicated, command)
		}
		v.Log.Add(2)
		require.NoError(t, repo.Save(t.Context(), v))
		entries, err := v.Log.Range(t.Context(), 0, 10)
		require.NoError(t, err)
		require.Equal(t, []int{0, 1, 2}, entries)
	})
}

// TestSentinelFailover has one client that waits for the replica, and one that does not.
func TestSentinelFailover(t *testing.T) {
	testbed.EachDriver(t, func(t *testing.T, dial testbed.Dial) {
		sentinels := redistest.StartSentinels(t)
		access := testbed.Access{Addrs: sentinels.Addrs(), Sentinel: true}
		hasty := ledger.Start(t, ledger.Open(t, dial(access), automap.WithPrefix("hasty:")), 2)
		access.Wait = 200 * time.Millisecond
		careful := ledger.Start(t, ledger.Open(t, dial(access)), 2)
		hasty.Progress(5)
		careful.Progress(5)

		sentinels.Primary().Kill()
		require.NoError(t, sentinels.Failover())
		hasty.Progress(5)
		hasty.VerifyLossy()

		// The new primary confirms nothing until it has a replica.
		redistest.StartReplica(t, sentinels.Primary())
		careful.Progress(5)
		careful.Verify()
	})
}

func TestDemotedPrimaryIsLeft(t *testing.T) {
	testbed.EachDriver(t, func(t *testing.T, dial testbed.Dial) {
		sentinels := redistest.StartSentinels(t)
		load := ledger.Start(t, ledger.Open(t, dial(testbed.Access{Addrs: sentinels.Addrs(), Sentinel: true})), 2)
		load.Progress(5)
		require.NoError(t, sentinels.Failover())
		load.Progress(5)
		load.VerifyLossy()
	})
}

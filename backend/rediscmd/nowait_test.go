package rediscmd_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed/must"
)

// readNoWait reads the plans with NoWait, and fails the test if the call waits all the same.
func readNoWait(t *testing.T, b backend.Backend, plans ...backend.ReadPlan) []backend.ReadResult {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	for i := range plans {
		plans[i].NoWait = true
	}
	results := must.Get(b.Read(ctx, plans...))(t)
	require.NoError(t, ctx.Err())
	return results
}

func requireWorthAnotherTry(t *testing.T, result backend.ReadResult) {
	t.Helper()
	require.Error(t, result.Err)
	require.NotErrorIs(t, result.Err, backend.ErrUnsupported)
}

func TestNoWaitPlanFailsAloneOnASlotInMigration(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	eachDriver(t, func(t *testing.T, open opener) {
		root, items := "{"+t.Name()+"}", "{"+t.Name()+"}:items"
		b := open(t, at(cluster.Addrs()...))
		write(t, b, op(backend.Set, root, "v"), op(backend.RPush, items, "x"))
		migration := must.Get(cluster.BeginMigration(must.Get(cluster.Slot(root))(t)))(t)
		require.NoError(t, migration.MoveKeys(root))

		split := reads(op(backend.Get, root), op(backend.LLen, items))
		results := readNoWait(t, b, split, reads(op(backend.LLen, "elsewhere")))
		requireWorthAnotherTry(t, results[0])
		require.Equal(t, backend.ReadResult{Replies: []backend.Reply{{backend.Int(0)}}}, results[1])

		require.NoError(t, migration.Finish())
		require.Eventually(t, func() bool { return readNoWait(t, b, split)[0].Err == nil }, 20*time.Second, 2*time.Millisecond)
	})
}

func TestNoWaitPlanIsWorthAnotherTryDuringAnOutage(t *testing.T) {
	get := op(backend.Get, "s")
	eachDriver(t, func(t *testing.T, open opener) {
		proxy := redistest.StartProxy(t, redistest.Start(t).Addr)
		b := open(t, at(proxy.Addr))
		byScript := reads(get, op(backend.XLen, "x"))
		require.NoError(t, readNoWait(t, b, byScript)[0].Err, "a server that lacks the script is no reason to fail")
		for _, fault := range []redistest.Fault{
			{Action: redistest.Fail, Error: "LOADING Redis is loading the dataset in memory"},
			{Action: redistest.Fail, Error: "BUSY Redis is busy running a script"},
			{Action: redistest.Refuse},
		} {
			proxy.Inject(redistest.Command("get", "evalsha"), fault)
			for _, result := range readNoWait(t, b, reads(get), byScript) {
				requireWorthAnotherTry(t, result)
			}
			proxy.Clear()
		}
	})
}

func TestNoWaitPlanIsUnsupportedWithoutAPermission(t *testing.T) {
	get, entries := op(backend.Get, "app:s"), op(backend.XRange, "app:x", "0-0", "1-0", "1")
	eachDriver(t, func(t *testing.T, open opener) {
		server := redistest.Start(t)
		server.Must(t, "ACL", "SETUSER", "app", "on", ">secret", "~app:*", "+@all", "-xrange", "-hlen")
		b := open(t, access{addrs: []string{server.Addr}, user: "app"})
		length, foreign := op(backend.HLen, "app:h"), op(backend.Get, "other")
		for _, denied := range []backend.ReadPlan{reads(length), reads(get, length), reads(get, entries), reads(foreign), reads(get, foreign)} {
			results := readNoWait(t, b, denied, reads(get))
			require.ErrorIs(t, results[0].Err, backend.ErrUnsupported, "%v", denied)
			require.NoError(t, results[1].Err)
		}
	})
}

func TestNoWaitPlanIsUnsupportedThroughTheWrongClient(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	wrongNode := cluster.Nodes[0]
	if wrongNode == cluster.Owner(must.Get(cluster.Slot("s"))(t)) {
		wrongNode = cluster.Nodes[1]
	}
	eachDriver(t, func(t *testing.T, open opener) {
		require.ErrorIs(t, readNoWait(t, open(t, at(wrongNode.Addr)), reads(op(backend.Get, "s")))[0].Err, backend.ErrUnsupported)
	})
}

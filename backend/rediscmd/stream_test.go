package rediscmd_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// Redis keeps a stream in nodes, and trims those whole or marks their entries. Small nodes bring out both ways.
func TestStreamsAgreeWithTheMemoryBackend(t *testing.T) {
	b, model := openGoRedis(t, at(redistest.Start(t, "--stream-node-max-entries", "4").Addr)), memory.New()
	d := planDraw{rand.New(rand.NewPCG(testbed.Seed(t), 0))}
	id := func() string { return fmt.Sprint(future, "-", d.IntN(40)) }
	count := func() string { return strconv.Itoa(1 + d.IntN(15)) }
	for i := range testbed.Scale(600, 6000) {
		plan := writes(pick(d,
			op(backend.XAdd, "x", "a", "b", "c", "d", "e"), op(backend.XPut, "x", id(), "f", id(), "g"),
			op(backend.XDel, "x", id(), id(), id(), id()), op(backend.XTrim, "x", id()), op(backend.XCap, "h", "h", "x", "f", count()),
		))
		if i%12 == 0 {
			plan = writes(op(backend.Unlink, "x"), op(backend.XPut, "x", future+"-0", ""), op(backend.XAdd, "x", make([]string, 20)...))
		}
		require.Equal(t, must.Get(model.Write(t.Context(), plan))(t), must.Get(b.Write(t.Context(), plan))(t), "%v", plan)
		looks := []backend.Op{
			op(backend.XRange, "x", "0-0", future+"-999", "999"), op(backend.XRange, "x", id(), id(), count()),
			op(backend.XRevRange, "x", id(), id(), count()), op(backend.XLen, "x"), op(backend.XLastID, "x"), op(backend.HGetAll, "h"),
		}
		require.Equal(t, read(t, model, looks...), read(t, b, looks...), "%v after %v", looks, plan)
	}
}

func TestStreamsOfOtherPrograms(t *testing.T) {
	eachDriver(t, func(t *testing.T, open opener) {
		server := redistest.Start(t)
		server.Must(t, "XADD", "x", "1-1", "other", "json")
		server.Must(t, "XADD", "x", "1-2", "first", "a", "json", "b", "last", "c")
		server.Must(t, "XADD", "x", "1-3", "other", "d")
		server.Must(t, "XGROUP", "CREATE", "unused", "group", "$", "MKSTREAM")
		results := must.Get(open(t, at(server.Addr)).Read(t.Context(), reads(op(backend.XRange, "x", "0-0", "2-0", "9"), op(backend.XLastID, "unused"))))(t)
		require.Equal(t, backend.ReadResult{Replies: []backend.Reply{
			{backend.Text("1-1"), {}, backend.Text("1-2"), backend.Text("b"), backend.Text("1-3"), {}}, {{}},
		}}, results[0])
	})
}

func TestStreamOnASlotInMigration(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	clusterUser(t, cluster, "app")
	eachDriver(t, func(t *testing.T, open opener) {
		root := "app:{" + t.Name() + "}"
		log, meta := root+":log", root+":meta"
		b := open(t, access{addrs: cluster.Addrs(), user: "app"})
		write(t, b, op(backend.Set, root, "v"), op(backend.HSet, meta, "rev", "1"), op(backend.XPut, log, future+"-0", "v"))
		capped := op(backend.XCap, meta, ":meta", ":log", "last", "1")
		add := writes(op(backend.XAdd, log, "v"), capped, op(backend.Publish, root, "hint"))
		migration := must.Get(cluster.BeginMigration(must.Get(cluster.Slot(root))(t)))(t)

		write(t, b, add.Ops...)
		// An emptied stream keeps its key, so the plan may come back to it.
		write(t, b, op(backend.XTrim, log, future+"-9"), op(backend.XAdd, log, "v"), capped)
		_, err := b.Write(briefly(t), writes(op(backend.Unlink, log), capped))
		require.ErrorIs(t, err, context.DeadlineExceeded, "XCap would look at a key that the plan has removed")

		require.NoError(t, migration.MoveKeys(log))
		_, err = b.Write(briefly(t), writes(capped))
		require.ErrorIs(t, err, context.DeadlineExceeded, "the named stream is on another node")

		require.NoError(t, migration.MoveKeys(root, meta))
		write(t, b, add.Ops...)
		require.Equal(t, []string{future + "-3", "v", future + "-2"},
			read(t, b, op(backend.XRange, log, "0-0", future+"-9", "9"), op(backend.HMGet, meta, "last")))
		write(t, b, op(backend.Unlink, root), op(backend.Unlink, meta), op(backend.Unlink, log), op(backend.Publish, root, "deleted"))
		require.NoError(t, migration.Finish())
		require.Empty(t, scan(t, b, root))
	})
}

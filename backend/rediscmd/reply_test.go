package rediscmd_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/rediscmd"
)

// cannedConn gives one reply to any call.
type cannedConn struct {
	rediscmd.Conn
	reply backend.Reply
}

func (cannedConn) Info() rediscmd.ConnInfo { return rediscmd.ConnInfo{} }

func (c cannedConn) Pipeline(context.Context, []rediscmd.Command) []rediscmd.Result {
	return []rediscmd.Result{{Reply: c.reply}}
}

func (c cannedConn) Once(ctx context.Context, cmds []rediscmd.Command) []rediscmd.Result {
	return c.Pipeline(ctx, cmds)
}

// FuzzScriptReply checks that any reply gives an error or a result of the plan's shape.
func FuzzScriptReply(f *testing.F) {
	for _, seed := range []string{"", "done 1", "done 1 1 2 a b", "done 9 1", "failed 0 x", "failed 1", "wrongtype 1", "badnumber -1"} {
		f.Add(seed)
	}
	guard := op(backend.HasType, "l", "list")
	f.Fuzz(func(t *testing.T, words string) {
		var conn cannedConn
		for word := range strings.FieldsSeq(words) {
			conn.reply = append(conn.reply, backend.Text(word))
		}
		b := rediscmd.New(conn, rediscmd.Config{})

		results, err := b.Read(t.Context(), reads(guard, op(backend.LRange, "l", "0", "-1")))
		require.NoError(t, err)
		require.NotEqual(t, results[0].Err != nil, len(results[0].Replies) == 2)

		result, err := b.Write(t.Context(), backend.WritePlan{Guards: []backend.Op{guard}, Ops: []backend.Op{push}})
		switch {
		case err != nil:
			require.Zero(t, result)
		case result.Failed != nil:
			require.Zero(t, result.Failed.Index)
		default:
			require.Len(t, result.Replies, 1)
		}
	})
}

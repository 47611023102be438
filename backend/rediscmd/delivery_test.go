package rediscmd_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/rediscmd"
	"github.com/automap/automap/internal/redistest"
)

var push = op(backend.RPush, "l", "x")

func TestLostReplyIsNotResent(t *testing.T) {
	eachDriver(t, func(t *testing.T, open opener) {
		for _, replicas := range []int{0, 1} {
			server := redistest.Start(t)
			write(t, open(t, at(server.Addr)), push)
			proxy := redistest.StartProxy(t, server.Addr)
			b := open(t, access{addrs: []string{proxy.Addr}, replicas: replicas, timeout: time.Millisecond})
			proxy.Inject(redistest.Command("evalsha"), redistest.Fault{Action: redistest.DropReply})

			_, err := b.Write(t.Context(), writes(push))
			require.Error(t, err)
			require.NotErrorIs(t, err, backend.ErrNotApplied)
			require.NotErrorIs(t, err, backend.ErrNotReplicated)
			require.EqualValues(t, 2, server.Must(t, "LLEN", "l"))
		}
	})
}

func TestLostReadIsResent(t *testing.T) {
	eachDriver(t, func(t *testing.T, open opener) {
		proxy := redistest.StartProxy(t, redistest.Start(t).Addr)
		b := open(t, at(proxy.Addr))
		write(t, b, push)
		proxy.Inject(redistest.Command("exec").Once(), redistest.Fault{Action: redistest.DropReply})
		require.Equal(t, []string{"1", "list"}, read(t, b, op(backend.LLen, "l"), op(backend.Type, "l")))
		require.Equal(t, 1, proxy.Traffic().Faults)

		proxy.Inject(redistest.Command("llen"), redistest.Fault{Action: redistest.Refuse})
		_, err := b.Read(t.Context(), reads(op(backend.LLen, "l")))
		require.Error(t, err)
	})
}

func TestServerErrorsOfAWrite(t *testing.T) {
	eachDriver(t, func(t *testing.T, open opener) {
		server := redistest.Start(t)
		proxy := redistest.StartProxy(t, server.Addr)
		b := open(t, at(proxy.Addr))
		fail := func(match redistest.Match, text string) error {
			proxy.Clear()
			proxy.Inject(match, redistest.Fault{Action: redistest.Fail, Error: text})
			_, err := b.Write(briefly(t), writes(push))
			return err
		}
		script := redistest.Command("evalsha", "eval")
		for _, text := range []string{"BUSY script", "NOSCRIPT never", "MOVED 1 " + proxy.Addr, "ERR unknown command 'evalsha'"} {
			err := fail(script, text)
			require.ErrorIs(t, err, backend.ErrNotApplied, text)
			require.ErrorAs(t, err, new(rediscmd.ServerError))
		}
		for _, text := range []string{"ERR the proxy timed out", "PARTIAL OOM"} {
			err := fail(script, text)
			require.Error(t, err)
			require.NotErrorIs(t, err, backend.ErrNotApplied, text)
		}
		require.NoError(t, fail(script.Once(), "LOADING the dataset"))
		require.EqualValues(t, 1, server.Must(t, "LLEN", "l"))
	})
}

func TestUnsentWriteIsNotApplied(t *testing.T) {
	t.Parallel()
	eachDriver(t, func(t *testing.T, open opener) {
		server := redistest.Start(t)
		b := open(t, at(server.Addr))
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := b.Write(ctx, writes(push))
		require.ErrorIs(t, err, backend.ErrNotApplied)
		require.ErrorIs(t, err, context.Canceled)

		server.Kill()
		_, err = b.Write(t.Context(), writes(push))
		require.ErrorIs(t, err, backend.ErrNotApplied)
	})
}

func TestWait(t *testing.T) {
	t.Parallel()
	eachDriver(t, func(t *testing.T, open opener) {
		primary := redistest.Start(t)
		replica := redistest.StartReplica(t, primary)
		b := open(t, access{addrs: []string{primary.Addr}, replicas: 1, timeout: time.Minute})
		require.True(t, b.Info().Replicated)
		write(t, b, push)
		require.EqualValues(t, 1, replica.Must(t, "LLEN", "l"))

		b = open(t, access{addrs: []string{primary.Addr}, replicas: 2, timeout: 20 * time.Millisecond})
		result, err := b.Write(t.Context(), writes(push))
		require.ErrorIs(t, err, backend.ErrNotReplicated)
		require.NotErrorIs(t, err, backend.ErrNotApplied)
		require.Equal(t, []backend.Reply{{backend.Int(2)}}, result.Replies)

		result, err = b.Write(t.Context(), backend.WritePlan{
			Guards: []backend.Op{op(backend.HasType, "l", "none")}, Ops: []backend.Op{push},
		})
		require.NoError(t, err)
		require.NotNil(t, result.Failed)

		b = open(t, access{addrs: []string{primary.Addr}, replicas: 1})
		require.ErrorContains(t, b.Info().Err, "must be positive")
		_, err = b.Write(t.Context(), writes(push))
		require.ErrorIs(t, err, backend.ErrNotApplied)
	})
}

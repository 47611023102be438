package newdriver_test

import (
	"context"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/rediscmd"
	"github.com/automap/automap/examples/newdriver"
)

// lossyConn breaks in place of passing on a reply, once each time that lose is set.
type lossyConn struct {
	net.Conn
	lose *atomic.Bool
}

func (c lossyConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.lose.Swap(false) {
		return 0, io.EOF
	}
	return n, err
}

func lossyPool(t *testing.T) (*redis.Pool, *atomic.Bool) {
	lose := new(atomic.Bool)
	return newPool(t, startServer(t), redis.DialNetDial(func(network, addr string) (net.Conn, error) {
		conn, err := net.Dial(network, addr)
		return lossyConn{conn, lose}, err
	})), lose
}

var push = backend.WritePlan{Ops: []backend.Op{{Kind: backend.RPush, Key: "log", Args: []string{"entry"}}}}

func TestWriteIsSentOnce(t *testing.T) {
	pool, lose := lossyPool(t)
	b := newdriver.New(pool, rediscmd.Config{})
	// The first write loads the script, so that the reply which is lost is that of a write and not NOSCRIPT.
	_, err := b.Write(t.Context(), push)
	require.NoError(t, err)

	lose.Store(true)
	_, err = b.Write(t.Context(), push)
	require.ErrorIs(t, err, io.EOF)
	assert.NotErrorIs(t, err, backend.ErrNotApplied)

	length, err := redis.Int(direct(pool)(t.Context(), "LLEN", "log"))
	require.NoError(t, err)
	assert.Equal(t, 2, length)
}

func TestWriteWithoutConnectionIsNotApplied(t *testing.T) {
	pool := newPool(t, startServer(t))
	require.NoError(t, pool.Close())
	_, err := newdriver.New(pool, rediscmd.Config{}).Write(t.Context(), push)
	assert.ErrorIs(t, err, backend.ErrNotApplied)
}

func TestLostWaitKeepsTheWritesReply(t *testing.T) {
	pool := newPool(t, startServer(t), redis.DialReadTimeout(time.Second))
	b := newdriver.New(pool, rediscmd.Config{})
	_, err := b.Write(t.Context(), push)
	require.NoError(t, err)

	b = newdriver.New(pool, rediscmd.Config{Replicas: 1, ReplicaTimeout: time.Hour})
	result, err := b.Write(t.Context(), push)
	require.ErrorIs(t, err, backend.ErrNotReplicated)
	assert.Equal(t, []backend.Reply{{backend.Int(2)}}, result.Replies)
}

func TestContextEndsTheWaitForAReply(t *testing.T) {
	pool := newPool(t, startServer(t))
	_, err := direct(pool)(t.Context(), "CLIENT", "PAUSE", "600000")
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer time.AfterFunc(50*time.Millisecond, cancel).Stop()
	_, err = newdriver.New(pool, rediscmd.Config{}).Write(ctx, push)
	assert.ErrorIs(t, err, context.Canceled)
}

type diary struct {
	automap.Root
	ID    string                     `json:"id"`
	Lines automap.AppendList[string] `json:"lines"`
}

func TestSaveSettlesALostReply(t *testing.T) {
	pool, lose := lossyPool(t)
	repo, err := automap.NewRepository[diary](newdriver.New(pool, rediscmd.Config{}))
	require.NoError(t, err)
	d := &diary{ID: "mine"}
	require.NoError(t, repo.Save(t.Context(), d))

	d.Lines.Add("only once")
	lose.Store(true)
	require.NoError(t, repo.Save(t.Context(), d))
	require.False(t, lose.Load(), "a reply was lost")

	stored, err := repo.Fetch(t.Context(), "mine", automap.With("lines"))
	require.NoError(t, err)
	assert.Equal(t, []string{"only once"}, stored.Lines.Items())
}

func TestNilPoolIsRefused(t *testing.T) {
	_, err := automap.NewRepository[diary](newdriver.New(nil, rediscmd.Config{}))
	assert.ErrorContains(t, err, "the pool is nil")
}

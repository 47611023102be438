package rueidis_test

import (
	"context"
	"os"
	"testing"
	"time"

	client "github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend/rueidis"
	"github.com/automap/automap/internal/redistest"
)

func TestWriteWhoseContextCannotEndTimesOut(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	// A connection that pipelines watches the context's Done, and any other its deadline.
	for _, pipelines := range []bool{false, true} {
		for _, opts := range [][]rueidis.Option{nil, {rueidis.WithWait(1, time.Millisecond)}} {
			proxy := redistest.StartProxy(t, server.Addr)
			c := connect(t, proxy.Addr, client.ClientOption{AlwaysPipelining: pipelines})
			b := rueidis.NewWithPatience(c, rueidis.Patience{WriteTimeout: 50 * time.Millisecond}, opts...)
			proxy.Inject(redistest.Command("eval", "evalsha"), redistest.Fault{Action: redistest.Stall})
			err := failedWrite(context.Background(), t, b)
			require.ErrorIs(t, err, os.ErrDeadlineExceeded)
			require.NotErrorIs(t, err, context.DeadlineExceeded)
		}
	}
}

// spy is a client that shows a test the context of each single command, as a hook would see it.
type spy struct {
	client.Client
	see func(context.Context)
}

func (s spy) Do(ctx context.Context, cmd client.Completed) client.RedisResult {
	s.see(ctx)
	return s.Client.Do(ctx, cmd)
}

func TestEachWriteGetsTheWholeTimeoutAndKeepsItsValues(t *testing.T) {
	t.Parallel()
	const length = 300 * time.Millisecond
	type traceKey struct{}
	var (
		trace    any
		deadline time.Time
	)
	c := spy{connect(t, redistest.Start(t).Addr, client.ClientOption{}), func(ctx context.Context) {
		trace = ctx.Value(traceKey{})
		deadline, _ = ctx.Deadline()
	}}
	b := rueidis.NewWithPatience(c, rueidis.Patience{WriteTimeout: length})
	for i := range 30 {
		began := time.Now()
		// On a busy machine the write may time out, which does not matter here.
		_, _ = b.Write(context.WithValue(context.Background(), traceKey{}, i), push)
		require.Equal(t, i, trace)
		require.False(t, deadline.Before(began.Add(length)))
		time.Sleep(time.Millisecond)
	}
}

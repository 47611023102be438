package memory_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
)

func TestAMessageIsSentIfAndOnlyIfItsWriteIsApplied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, down := memory.New(), errors.New("down")
		b.FailNext(down, memory.ErrReplyLost)
		var heard []string
		changes := make(chan backend.ChannelChange)
		go func() {
			err := b.Info().Subscriber.Listen(t.Context(), changes, func(_, message string) { heard = append(heard, message) })
			assert.ErrorIs(t, err, context.Canceled)
		}()
		changes <- backend.ChannelChange{Channels: []string{"k"}}
		synctest.Wait()

		require.ErrorIs(t, try(b, op(backend.Publish, "k", "failed")), down, "Listen takes no fault from the queue")
		require.ErrorIs(t, try(b, op(backend.Publish, "k", "reply lost")), memory.ErrReplyLost)
		assert.Equal(t, []string{"", "reply lost"}, heard)
	})
}

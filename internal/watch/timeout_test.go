package watch

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTimeoutGrowsOnlyWhileBatchesRunOutOfIt(t *testing.T) {
	var limit timeout
	now := time.Now()
	for _, seconds := range []time.Duration{5, 10, 20, 40, 80, 80} {
		length := limit.length(now)
		require.Equal(t, seconds*time.Second, length)
		now = now.Add(length)
		limit.ranOut(length, now)
		now = now.Add(2 * time.Second)
	}
	require.Equal(t, 5*time.Second, limit.length(now.Add(raiseLife)))
}

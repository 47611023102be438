package faults_test

import (
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/ledger"
	"github.com/automap/automap/internal/testbed/must"
)

type tally struct {
	automap.Root
	ID    string                  `json:"id"`
	Count int                     `json:"count"`
	Log   automap.AppendList[int] `json:"log"`
}

// roundTrips chooses the last request of each read and write.
func roundTrips() redistest.Match { return redistest.Command("evalsha", "exec") }

func TestUpdatesAreStoredOnceWhenRepliesAreDropped(t *testing.T) {
	const writers = 10
	each := testbed.Scale(500, 10_000) / writers
	testbed.EachRedis(t, func(t *testing.T, bed *testbed.Bed) {
		t.Parallel()
		_, proxy, _ := proxied(t, bed)
		direct := must.Open[tally](t, bed.Backend)
		// Each writer has its own client. On a shared connection, a dropped reply would take others with it.
		repos := make([]*automap.Repository[tally], writers)
		for w := range repos {
			repos[w] = must.Open[tally](t, bed.Open(proxy.Addr))
		}
		proxy.Inject(roundTrips().Chance(0.1, testbed.Seed(t)), redistest.Fault{Action: redistest.DropReply})

		var running sync.WaitGroup
		for w, repo := range repos {
			id := strconv.Itoa(w)
			require.NoError(t, direct.Save(t.Context(), &tally{ID: id}))
			running.Go(func() {
				var want []int
				for i := range each {
					_, err := repo.Update(t.Context(), id, func(v *tally) error {
						want = append(want, i)
						v.Count++
						v.Log.Add(i)
						return nil
					})
					assert.NoError(t, err)
				}
				// The object has one writer, so a callback that ran again met a false conflict.
				assert.Len(t, want, each)
				if got, err := direct.Fetch(t.Context(), id, automap.With("log")); assert.NoError(t, err) {
					assert.Equal(t, each, got.Count)
					assert.Equal(t, want, got.Log.Items())
				}
			})
		}
		running.Wait()
		require.Greater(t, proxy.Traffic().Faults, writers*each/10)
	})
}

// disturb gives each chosen request one of four faults, with probability p each.
func disturb(t *testing.T, proxy *redistest.Proxy, p float64) {
	seed := testbed.Seed(t)
	for i, fault := range []redistest.Fault{
		{Action: redistest.Refuse},
		{Action: redistest.Cut},
		{Action: redistest.DropReply},
		{Action: redistest.Late, Delay: 3 * time.Millisecond},
	} {
		proxy.Inject(roundTrips().Chance(p, seed+uint64(i)), fault)
	}
}

func TestRivalWritersOnABadNetwork(t *testing.T) {
	testbed.EachRedis(t, func(t *testing.T, bed *testbed.Bed) {
		t.Parallel()
		b, proxy, _ := proxied(t, bed)
		load := ledger.Start(t, ledger.Open(t, b), 2)
		disturb(t, proxy, 0.02)
		load.Progress(testbed.Scale(25, 100))
		proxy.Clear()
		load.Verify()
		require.NotZero(t, proxy.Traffic().Faults)
	})
}

package release_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/internal/testbed"
)

func TestConcurrentWritesOfBothBuildsLoseNothing(t *testing.T) {
	const rounds = 100
	both := bothBuilds(t)
	onEachServer(t, func(t *testing.T, bed *testbed.Bed) {
		peers := []*peer{both.release.start(t, bed), both.current.start(t, bed)}
		peers[0].expect("create a Ann@x", "ok")
		peers[1].expect("renew a 1h", "ok")
		log := []string{"built"}
		for round := range rounds {
			// Both have the call before either answers, and they take turns at getting it first.
			slices.Reverse(peers)
			for _, p := range peers {
				entry := fmt.Sprint(round, "/", p.name)
				p.send("contend a " + entry)
				log = append(log, "append:"+entry, "update:"+entry)
			}
			holder := map[string]string{}
			for _, p := range peers {
				holder[p.receive()] = fmt.Sprint(round, "/", p.name)
			}
			require.Contains(t, holder, "won")
			require.Contains(t, holder, "lost")
			peers[0].expect(fmt.Sprint("find email prize", round), "1 ["+holder["won"]+"]")
		}
		slices.Sort(log)
		const visitsAtFirst = 7
		for _, p := range peers {
			p.expect("totals a", fmt.Sprintf("edits %d, visits %d, log %s", 2*rounds, visitsAtFirst+2*rounds, strings.Join(log, " ")))
		}
		both.check(t, bed, "estate")
	})
}

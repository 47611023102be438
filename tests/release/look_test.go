package release_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/internal/testbed"
)

// The release knows nothing of the look that the meta hash remembers, and leaves it there when it writes.
func TestAKeyThatTheReleaseAddsBesideARememberedLookGetsTheNextDeadline(t *testing.T) {
	both := bothBuilds(t)
	onEachServer(t, func(t *testing.T, bed *testbed.Bed) {
		release, current := both.release.start(t, bed), both.current.start(t, bed)
		root, life := bed.RootKey("club", "c"), time.Hour
		renew := func(by *peer) {
			t.Helper()
			life += time.Hour
			by.expect(fmt.Sprint("renew-club c ", life), "ok")
			all := bed.DumpObjects("club")
			require.WithinDuration(t, time.Now().Add(life), time.UnixMilli(all[root].Deadline), 10*time.Minute)
			for key, entry := range all {
				require.Equal(t, all[root].Deadline, entry.Deadline, key)
			}
		}
		remembers := func() bool {
			meta := bed.Dump()[root+"::meta"].Hash
			return strings.HasPrefix(meta["look"], meta["rev"]) && strings.HasPrefix(meta["found"], "[")
		}
		release.expect("found-club c", "ok")
		renew(current)

		for _, write := range []struct {
			call, answer string
			// adds is the key beneath the members that the call creates, if any.
			adds     string
			keepsRev bool
		}{
			{call: "add-member c ann", answer: "ok", adds: "ann:badges"},
			// The look has found the marker of this counter, which had no key yet.
			{call: "visit c ann", answer: "1", adds: "ann:visits", keepsRev: true},
			{call: "award c 7", answer: "ok", adds: "7:badges"},
			{call: "visit c 8", answer: "1", adds: "8:visits"},
			{call: "add-guest c bob", answer: "ok"},
		} {
			require.True(t, remembers(), "before %s", write.call)
			release.expect(write.call, write.answer)
			// A write that would move a look along must not bring back one that the release has voided.
			current.expect("add-guest c "+life.String(), "ok")
			remembered := remembers()
			renew(current)
			require.Equal(t, write.keepsRev, remembered, "after %s", write.call)
			if write.adds != "" {
				require.Contains(t, bed.Keys(), root+":members:"+write.adds)
			}
		}

		renew(release)
		release.expect("add-member c eve", "ok")
		renew(current)
		both.check(t, bed, "club")
		release.expect("visit c ann", "2")
	})
}

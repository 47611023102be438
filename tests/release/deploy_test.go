package release_test

import (
	"testing"

	"github.com/automap/automap/internal/testbed"
)

// The release runs with the tag "unique" and has built the index. The new code runs with "unique,fold", and Reindex
// has not been called yet.
func TestAValueStaysUniqueWhileFoldIsDeployed(t *testing.T) {
	both := bothBuilds(t)
	models := map[build]string{both.release: "exact", both.current: "folded"}
	onEachServer(t, func(t *testing.T, bed *testbed.Bed) {
		both.eachOrder(t, bed, func(t *testing.T, first, second build) {
			both.release.start(t, bed).expect("register old exact Bob@x", "ok")
			first.start(t, bed).expect("register one "+models[first]+" Ann@x", "ok")
			second.start(t, bed).expect("register two "+models[second]+" Ann@x", "ErrDuplicate")
			both.check(t, bed, "account")
		})
	})
}

package release_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/internal/testbed"
)

func TestEachCommandImportsTheOthersExport(t *testing.T) {
	both := bothBuilds(t)
	testbed.On(t, func(t *testing.T, bed *testbed.Bed) {
		both.eachOrder(t, bed, func(t *testing.T, exporter, importer build) {
			writer := exporter.start(t, bed)
			for _, call := range []string{"create a Ann@x", "create b bob@x", "renew b 5h"} {
				writer.expect(call, "ok")
			}
			exports := map[string]string{}
			for _, collection := range []string{"estate", "person"} {
				exports[collection] = exporter.command(t, bed, "", "export", collection)
				require.Equal(t, exports[collection], importer.command(t, bed, "", "export", collection))
			}

			bed.Reset()
			for collection, export := range exports {
				require.Regexp(t, `^[12] written, 0 present`, importer.command(t, bed, export, "import"))
				require.Regexp(t, `^0 written, [12] present`, exporter.command(t, bed, export, "import"), "each knows the other's import")
				require.Equal(t, export, exporter.command(t, bed, "", "export", collection))
			}
			writer.expect("reindex", "ok")
			for _, p := range []*peer{writer, importer.start(t, bed)} {
				p.expect("show a", created)
				p.expect("lifetime b", "5h")
				p.expect("find email BOB@x", "1 [b]")
			}
			both.check(t, bed, "estate")
		})
	}, testbed.GoRedis, testbed.GoRedisCluster)
}

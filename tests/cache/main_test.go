package cache_test

import (
	"testing"
	"time"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/rueidis"
	"github.com/automap/automap/internal/sample"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestMain(m *testing.M) { testbed.Main(m) }

type (
	Building  = sample.Building
	Buildings = automap.Repository[Building]
)

var withCache = automap.WithCache(automap.CacheConfig{})

// tracking returns a backend with rueidis's client-side cache.
func tracking(t *testing.T, addrs ...string) backend.Backend {
	return rueidis.New(testbed.RueidisClient(t, addrs...), rueidis.WithClientSideCache(time.Hour))
}

// each runs a test on every setup, and on those of rueidis again with its client-side cache, which lags.
func each(t *testing.T, test func(t *testing.T, bed *testbed.Bed, lags bool)) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) { test(t, bed, false) })
	t.Run("tracking", func(t *testing.T) {
		testbed.On(t, func(t *testing.T, bed *testbed.Bed) {
			bed.Backend = tracking(t, bed.Addrs...)
			test(t, bed, true)
		}, testbed.Rueidis, testbed.RueidisCluster)
	})
}

func building(id string, flats int) *Building {
	b := &Building{ID: id, Name: "first"}
	for i := range flats {
		b.Flats = append(b.Flats, &sample.Flat{ID: string(rune('A' + i))})
	}
	return b
}

// warm fetches an object until every layer of cache has it.
func warm[T any](t *testing.T, repo *automap.Repository[T], id string) {
	t.Helper()
	for range 3 {
		must.Fetch(t, repo, id)
	}
}

// hit reports whether fetching an object is a hit.
func hit[T any](t *testing.T, repo *automap.Repository[T], id string, options ...automap.Option) bool {
	t.Helper()
	before := repo.CacheStats().Hits
	must.Fetch(t, repo, id, options...)
	return repo.CacheStats().Hits > before
}

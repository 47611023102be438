package cache_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/rueidis"
	"github.com/automap/automap/internal/sample"
	"github.com/automap/automap/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

type (
	Building  = sample.Building
	Buildings = automap.Repository[Building]
)

var withCache = automap.WithCache(automap.CacheConfig{})

func open[T any](t *testing.T, b backend.Backend, options ...automap.RepoOption) *automap.Repository[T] {
	t.Helper()
	if b.Info().Sharded {
		options = append(options, automap.WithHashTags())
	}
	repo, err := automap.NewRepository[T](b, options...)
	require.NoError(t, err)
	return repo
}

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

func save[T any](t *testing.T, repo *automap.Repository[T], object *T) {
	t.Helper()
	require.NoError(t, repo.Save(t.Context(), object))
}

func fetch[T any](t *testing.T, repo *automap.Repository[T], id string, options ...automap.Option) *T {
	t.Helper()
	object, err := repo.Fetch(t.Context(), id, options...)
	require.NoError(t, err)
	return object
}

// warm fetches an object until every layer of cache has it.
func warm[T any](t *testing.T, repo *automap.Repository[T], id string) {
	t.Helper()
	for range 3 {
		fetch(t, repo, id)
	}
}

// hit reports whether fetching an object is a hit.
func hit[T any](t *testing.T, repo *automap.Repository[T], id string, options ...automap.Option) bool {
	t.Helper()
	before := repo.CacheStats().Hits
	fetch(t, repo, id, options...)
	return repo.CacheStats().Hits > before
}

func errOf[T any](_ T, err error) error { return err }

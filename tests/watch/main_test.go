package watch_test

import (
	"context"
	"iter"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestMain(m *testing.M) { testbed.MainWithoutLeaks(m) }

type lane struct {
	ID    string              `json:"id"`
	Moves automap.Stream[int] `json:"moves"`
}

type board struct {
	automap.Root
	ID     string              `json:"id"`
	N      int                 `json:"n"`
	Views  automap.Counter     `json:"views"`
	Lanes  automap.List[*lane] `json:"lanes"`
	Log    automap.Stream[int] `json:"log"`
	Recent automap.Stream[int] `json:"recent" automap:"max=3"`
}

// patience is how long a test waits for what must come. It only ends a test that has failed.
const patience = 60 * time.Second

var (
	polling = []automap.RepoOption{automap.WithPollInterval(2 * time.Millisecond)}
	// notified has no poll in the time of a test, so only a notification can bring news.
	notified = []automap.RepoOption{automap.WithNotifications(), automap.WithPollInterval(time.Hour)}
	ways     = map[string][]automap.RepoOption{"polling": polling, "notified": notified}
)

// eachWay runs a test on every driver and on a cluster, by polling and by notifications.
func eachWay(t *testing.T, test func(t *testing.T, bed *testbed.Bed, way []automap.RepoOption)) {
	for name, way := range ways {
		t.Run(name, func(t *testing.T) {
			testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) { test(t, bed, way) })
		})
	}
}

// feed is a loop over a Watch or a Follow on a goroutine of its own. It holds each result until the test takes it.
type feed[T any] struct {
	t       *testing.T
	results chan result[T]
	cancel  context.CancelFunc
}

type result[T any] struct {
	value T
	err   error
}

func start[T any](t *testing.T, sequence func(context.Context) iter.Seq2[T, error]) *feed[T] {
	ctx, cancel := context.WithCancel(context.Background())
	f := &feed[T]{t, make(chan result[T]), cancel}
	go func() {
		defer close(f.results)
		for value, err := range sequence(ctx) {
			f.results <- result[T]{value, err}
		}
	}()
	t.Cleanup(f.stop)
	return f
}

func watch[T any](t *testing.T, repo *automap.Repository[T], id string, options ...automap.Option) *feed[*T] {
	return start(t, func(ctx context.Context) iter.Seq2[*T, error] { return repo.Watch(ctx, id, options...) })
}

func follow[T any](t *testing.T, s *automap.Stream[T], after string) *feed[automap.Entry[T]] {
	return start(t, func(ctx context.Context) iter.Seq2[automap.Entry[T], error] { return s.Follow(ctx, after) })
}

func (f *feed[T]) stop() {
	f.cancel()
	for range f.results {
	}
}

func (f *feed[T]) take() (r result[T], open bool) {
	f.t.Helper()
	select {
	case r, open = <-f.results:
	case <-time.After(patience):
		require.FailNow(f.t, "nothing was yielded")
	}
	return r, open
}

// next returns the next result, which must be no error.
func (f *feed[T]) next() T {
	f.t.Helper()
	r, open := f.take()
	require.True(f.t, open, "the loop has ended")
	require.NoError(f.t, r.err)
	return r.value
}

// endsWith requires that the next result is that error, and the last.
func (f *feed[T]) endsWith(class error) {
	f.t.Helper()
	r, _ := f.take()
	require.ErrorIs(f.t, r.err, class)
	_, open := f.take()
	require.False(f.t, open, "the loop goes on")
}

// requireEntries requires that a follower gets the numbers from first to last.
func requireEntries(t *testing.T, f *feed[automap.Entry[int]], first, last int) {
	t.Helper()
	for n := first; n <= last; n++ {
		require.Equal(t, n, f.next().Value)
	}
}

func newBoard(t *testing.T, b backend.Backend, options ...automap.RepoOption) (*automap.Repository[board], *board) {
	t.Helper()
	repo := must.Open[board](t, b, options...)
	created := &board{ID: "b", Lanes: automap.List[*lane]{{ID: "l"}}}
	must.Save(t, repo, created)
	return repo, created
}

func set(t *testing.T, repo *automap.Repository[board], id string, n int) {
	t.Helper()
	must.Get(repo.Upsert(t.Context(), id, func(b *board) error { b.N = n; return nil }))(t)
}

func numbers(first, last int) (all []int) {
	for n := first; n <= last; n++ {
		all = append(all, n)
	}
	return all
}

package live_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// fields has one live field of each kind.
type fields struct {
	Stock  automap.Counter           `json:"stock"`
	Image  automap.Value[[]byte]     `json:"image"`
	Tags   automap.Set[string]       `json:"tags"`
	Scores automap.SortedSet[string] `json:"scores"`
	Prices automap.Map[int]          `json:"prices"`
}

type variant struct {
	ID string `json:"id"`
	fields
}

type product struct {
	automap.Root
	ID       string                 `json:"id"`
	Name     string                 `json:"name"`
	Variants automap.List[*variant] `json:"variants"`
	fields
}

var everything = automap.With("stock", "image", "tags", "scores", "prices",
	"variants.stock", "variants.image", "variants.tags", "variants.scores", "variants.prices")

// shop is a repository that holds the product "p" with the variant "v".
type shop struct {
	*automap.Repository[product]
	calls *testbed.Counting
	saved *product
}

func newShop(t *testing.T, bed *testbed.Bed, options ...automap.RepoOption) shop {
	t.Helper()
	bed.Reset()
	repo, calls := must.OpenCounted[product](t, bed.Backend, options...)
	p := &product{ID: "p", Variants: automap.List[*variant]{{ID: "v"}}}
	require.NoError(t, repo.Save(t.Context(), p))
	calls.Reset()
	return shop{repo, calls, p}
}

// open returns the fields of the owner at a path, without a fetch.
func (s shop) open(t *testing.T, owner ...string) *fields {
	at := func(name string) automap.Path { return append(owner[:len(owner):len(owner)], name) }
	return &fields{
		*must.OpenField[automap.Counter](t, s.Repository, at("stock")...),
		*must.OpenField[automap.Value[[]byte]](t, s.Repository, at("image")...),
		*must.OpenField[automap.Set[string]](t, s.Repository, at("tags")...),
		*must.OpenField[automap.SortedSet[string]](t, s.Repository, at("scores")...),
		*must.OpenField[automap.Map[int]](t, s.Repository, at("prices")...),
	}
}

// eachHandle runs test on each setup, for each way to get at the fields of a root and of an item.
func eachHandle(t *testing.T, test func(*testing.T, *testbed.Bed, shop, *fields)) {
	t.Helper()
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		for name, get := range map[string]func(*testing.T, shop) *fields{
			"saved root":   func(_ *testing.T, s shop) *fields { return &s.saved.fields },
			"fetched item": func(t *testing.T, s shop) *fields { return &must.Get(s.Fetch(t.Context(), "p"))(t).Variants[0].fields },
			"opened root":  func(t *testing.T, s shop) *fields { return s.open(t, "p") },
			"opened item":  func(t *testing.T, s shop) *fields { return s.open(t, "p", "variants", "v") },
		} {
			t.Run(name, func(t *testing.T) {
				s := newShop(t, bed)
				test(t, bed, s, get(t, s))
			})
		}
	})
}

// maybe is the results of a call that may find nothing, or do nothing.
type maybe[T any] struct {
	Value T
	OK    bool
}

func some[T any](value T) maybe[T] { return maybe[T]{value, true} }

func pack[T any](value T, ok bool, err error) (maybe[T], error) { return maybe[T]{value, ok}, err }

// fills are writes that each create a key.
func (f *fields) fills(ctx context.Context) []func() error {
	return []func() error{
		func() error { return testbed.ErrOf(f.Stock.Incr(ctx, 1)) },
		func() error { return testbed.ErrOf(pack(f.Stock.IncrWithin(ctx, 1, 0, 1<<40))) },
		func() error { return f.Image.Put(ctx, []byte("x")) },
		func() error { return testbed.ErrOf(f.Tags.Insert(ctx, "x")) },
		func() error { return f.Scores.Put(ctx, "x", 1) },
		func() error { return testbed.ErrOf(f.Scores.Incr(ctx, "x", 1)) },
		func() error { return f.Prices.Put(ctx, "x", 1) },
	}
}

// writes are all the methods that write.
func (f *fields) writes(ctx context.Context) []func() error {
	return append([]func() error{
		func() error { return testbed.ErrOf(f.Tags.Delete(ctx, "x")) },
		func() error { return testbed.ErrOf(f.Scores.Delete(ctx, "x")) },
		func() error { return testbed.ErrOf(f.Prices.Delete(ctx, "x")) },
		func() error { return f.Stock.Clear(ctx) },
		func() error { return f.Image.Clear(ctx) },
		func() error { return f.Tags.Clear(ctx) },
		func() error { return f.Scores.Clear(ctx) },
		func() error { return f.Prices.Clear(ctx) },
	}, f.fills(ctx)...)
}

// reads are all the methods that read.
func (f *fields) reads(ctx context.Context) []func() error {
	return []func() error{
		func() error { return testbed.ErrOf(f.Stock.Get(ctx)) },
		func() error { return testbed.ErrOf(pack(f.Image.Get(ctx))) },
		func() error { return testbed.ErrOf(f.Tags.Has(ctx, "x")) },
		func() error { return testbed.ErrOf(f.Tags.Len(ctx)) },
		func() error { return testbed.ErrOf(testbed.Collect(f.Tags.All(ctx))) },
		func() error { return testbed.ErrOf(pack(f.Scores.Score(ctx, "x"))) },
		func() error { return testbed.ErrOf(pack(f.Scores.Rank(ctx, "x"))) },
		func() error { return testbed.ErrOf(pack(f.Scores.RankDesc(ctx, "x"))) },
		func() error { return testbed.ErrOf(f.Scores.Range(ctx, 0, 1)) },
		func() error { return testbed.ErrOf(f.Scores.RangeDesc(ctx, 0, 1)) },
		func() error { return testbed.ErrOf(f.Scores.RangeByScore(ctx, 0, 1, 0, 1)) },
		func() error { return testbed.ErrOf(f.Scores.RangeByScoreDesc(ctx, 0, 1, 0, 1)) },
		func() error { return testbed.ErrOf(f.Scores.Len(ctx)) },
		func() error { return testbed.ErrOf(testbed.Collect(f.Scores.All(ctx))) },
		func() error { return testbed.ErrOf(pack(f.Prices.Get(ctx, "x"))) },
		func() error { return testbed.ErrOf(f.Prices.Len(ctx)) },
		func() error { return testbed.ErrOf(testbed.Collect(f.Prices.All(ctx))) },
	}
}

// expectEach checks that each call ends in want, which may be nil.
func expectEach(t *testing.T, want error, calls []func() error) {
	t.Helper()
	for i, call := range calls {
		require.ErrorIs(t, call(), want, "call %d", i)
	}
}

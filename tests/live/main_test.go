package live_test

import (
	"context"
	"iter"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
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

func newRepo[T any](t *testing.T, bed *testbed.Bed, options ...automap.RepoOption) (*automap.Repository[T], *testbed.Counting) {
	t.Helper()
	if bed.Sharded {
		options = append(options, automap.WithHashTags())
	}
	calls := testbed.Count(bed.Backend)
	repo, err := automap.NewRepository[T](calls, options...)
	require.NoError(t, err)
	return repo, calls
}

// shop is a repository that holds the product "p" with the variant "v".
type shop struct {
	*automap.Repository[product]
	calls *testbed.Counting
	saved *product
}

func newShop(t *testing.T, bed *testbed.Bed, options ...automap.RepoOption) shop {
	t.Helper()
	bed.Reset()
	repo, calls := newRepo[product](t, bed, options...)
	p := &product{ID: "p", Variants: automap.List[*variant]{{ID: "v"}}}
	require.NoError(t, repo.Save(t.Context(), p))
	calls.Reset()
	return shop{repo, calls, p}
}

// open returns the fields of the owner at a path, without a fetch.
func (s shop) open(t *testing.T, owner ...string) *fields {
	at := func(name string) automap.Path { return append(owner[:len(owner):len(owner)], name) }
	return &fields{
		*must(automap.Open[automap.Counter](s.Repository, at("stock")))(t),
		*must(automap.Open[automap.Value[[]byte]](s.Repository, at("image")))(t),
		*must(automap.Open[automap.Set[string]](s.Repository, at("tags")))(t),
		*must(automap.Open[automap.SortedSet[string]](s.Repository, at("scores")))(t),
		*must(automap.Open[automap.Map[int]](s.Repository, at("prices")))(t),
	}
}

// eachHandle runs test on each setup, for each way to get at the fields of a root and of an item.
func eachHandle(t *testing.T, test func(*testing.T, *testbed.Bed, shop, *fields)) {
	t.Helper()
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		for name, get := range map[string]func(*testing.T, shop) *fields{
			"saved root":   func(_ *testing.T, s shop) *fields { return &s.saved.fields },
			"fetched item": func(t *testing.T, s shop) *fields { return &must(s.Fetch(t.Context(), "p"))(t).Variants[0].fields },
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

// must takes the results of a call, and gives its value to a test unless it failed.
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}

// maybe is the results of a call that may find nothing, or do nothing.
type maybe[T any] struct {
	Value T
	OK    bool
}

func some[T any](value T) maybe[T] { return maybe[T]{value, true} }

func pack[T any](value T, ok bool, err error) (maybe[T], error) { return maybe[T]{value, ok}, err }

func collect[T any](all iter.Seq2[T, error]) (items []T, err error) {
	for item, err := range all {
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

func errOf[T any](_ T, err error) error { return err }

// fills are writes that each create a key.
func (f *fields) fills(ctx context.Context) []func() error {
	return []func() error{
		func() error { return errOf(f.Stock.Incr(ctx, 1)) },
		func() error { return errOf(pack(f.Stock.IncrWithin(ctx, 1, 0, 1<<40))) },
		func() error { return f.Image.Put(ctx, []byte("x")) },
		func() error { return errOf(f.Tags.Insert(ctx, "x")) },
		func() error { return f.Scores.Put(ctx, "x", 1) },
		func() error { return errOf(f.Scores.Incr(ctx, "x", 1)) },
		func() error { return f.Prices.Put(ctx, "x", 1) },
	}
}

// writes are all the methods that write.
func (f *fields) writes(ctx context.Context) []func() error {
	return append([]func() error{
		func() error { return errOf(f.Tags.Delete(ctx, "x")) },
		func() error { return errOf(f.Scores.Delete(ctx, "x")) },
		func() error { return errOf(f.Prices.Delete(ctx, "x")) },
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
		func() error { return errOf(f.Stock.Get(ctx)) },
		func() error { return errOf(pack(f.Image.Get(ctx))) },
		func() error { return errOf(f.Tags.Has(ctx, "x")) },
		func() error { return errOf(f.Tags.Len(ctx)) },
		func() error { return errOf(collect(f.Tags.All(ctx))) },
		func() error { return errOf(pack(f.Scores.Score(ctx, "x"))) },
		func() error { return errOf(pack(f.Scores.Rank(ctx, "x"))) },
		func() error { return errOf(pack(f.Scores.RankDesc(ctx, "x"))) },
		func() error { return errOf(f.Scores.Range(ctx, 0, 1)) },
		func() error { return errOf(f.Scores.RangeDesc(ctx, 0, 1)) },
		func() error { return errOf(f.Scores.RangeByScore(ctx, 0, 1, 0, 1)) },
		func() error { return errOf(f.Scores.RangeByScoreDesc(ctx, 0, 1, 0, 1)) },
		func() error { return errOf(f.Scores.Len(ctx)) },
		func() error { return errOf(collect(f.Scores.All(ctx))) },
		func() error { return errOf(pack(f.Prices.Get(ctx, "x"))) },
		func() error { return errOf(f.Prices.Len(ctx)) },
		func() error { return errOf(collect(f.Prices.All(ctx))) },
	}
}

// expectEach checks that each call ends in want, which may be nil.
func expectEach(t *testing.T, want error, calls []func() error) {
	t.Helper()
	for i, call := range calls {
		require.ErrorIs(t, call(), want, "call %d", i)
	}
}

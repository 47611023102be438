package live_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func stocked() fields {
	return fields{
		automap.CounterOf(5), automap.ValueOf([]byte("i")), automap.SetOf("a", "b"),
		automap.SortedSetOf(automap.Scored[string]{Member: "m", Score: 1.5}), automap.MapOf(map[string]int{"eur": 3}),
	}
}

const (
	stockedJSON  = `{"stock":5,"image":"aQ==","tags":["a","b"],"scores":[{"member":"m","score":1.5}],"prices":{"eur":3}}`
	emptyJSON    = `{"stock":0,"image":null,"tags":[],"scores":[],"prices":{}}`
	unloadedJSON = `{"stock":null,"image":null,"tags":null,"scores":null,"prices":null}`
)

// expectFields checks what the product and its variant hold in memory.
func expectFields(t *testing.T, want string, p *product) {
	t.Helper()
	assert.JSONEq(t, want, string(must.Get(json.Marshal(p.fields))(t)))
	assert.JSONEq(t, want, string(must.Get(json.Marshal(p.Variants[0].fields))(t)))
}

func TestANewObjectStartsWithItsLiveFieldsInOneWrite(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		repo, calls := must.OpenCounted[product](t, bed.Backend)
		p := &product{ID: "p", fields: stocked(), Variants: automap.List[*variant]{{"v", stocked()}}}
		expectEach(t, automap.ErrInvalid, append(p.reads(ctx), p.writes(ctx)...))
		require.NoError(t, repo.Save(ctx, p))
		assert.Equal(t, 1, calls.RoundTrips())
		expectFields(t, stockedJSON, p)
		expectFields(t, unloadedJSON, must.Get(repo.Fetch(ctx, "p"))(t))
		expectFields(t, stockedJSON, must.Get(repo.Fetch(ctx, "p", everything))(t))

		must.Get(p.Stock.Incr(ctx, -1))(t)
		p.Name = "again"
		require.NoError(t, repo.Save(ctx, p))
		require.ErrorIs(t, repo.Save(ctx, &product{ID: "p", fields: stocked()}), automap.ErrExists)
		assert.EqualValues(t, 4, must.Get(p.Stock.Get(ctx))(t), "an assignment takes effect once")
	})
}

func TestAnAssignmentReplacesWhatIsStoredAtSave(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		s := newShop(t, bed)
		p := s.saved
		stale := must.Get(s.Fetch(ctx, "p", everything))(t)
		expectFields(t, emptyJSON, stale)
		expectEach(t, nil, append(p.fills(ctx), p.Variants[0].fills(ctx)...))

		p.fields, p.Variants[0].fields = stocked(), stocked()
		require.NoError(t, s.Save(ctx, p))
		stale.Stock = automap.CounterOf(9)
		require.ErrorIs(t, s.Save(ctx, stale), automap.ErrConflict)
		expectFields(t, stockedJSON, must.Get(s.Fetch(ctx, "p", everything))(t))

		require.NoError(t, s.Replace(ctx, &product{ID: "p", Name: "zero fields", Variants: automap.List[*variant]{{ID: "v"}}}))
		expectFields(t, stockedJSON, must.Get(s.Fetch(ctx, "p", everything))(t))

		must.Get(automap.UpdateItem(ctx, s.Repository, automap.Path{"p", "variants", "v"}, func(v *variant) error {
			v.Tags, v.Prices = automap.SetOf[string](), automap.MapOf[int](nil)
			return nil
		}))(t)
		assert.NotContains(t, bed.Dump(), p.Variants[0].Tags.Key())
		assert.NotContains(t, bed.Dump(), p.Variants[0].Prices.Key())
	})
}

func TestLoadedFieldsAreNotWrittenBack(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		s := newShop(t, bed)
		p := must.Get(s.Fetch(ctx, "p", everything))(t)
		body := must.Get(json.Marshal(p.fields))(t)
		expectEach(t, nil, s.saved.fills(ctx))
		require.NoError(t, json.Unmarshal(body, p))
		p.Name = "edited"
		require.NoError(t, s.Save(ctx, p))
		assert.EqualValues(t, 2, must.Get(p.Stock.Get(ctx))(t))
		assert.Equal(t, 1, must.Get(p.Tags.Len(ctx))(t))
	})
}

func TestEagerFieldsAreLoadedAfreshByEachFetch(t *testing.T) {
	type comment struct {
		ID    string          `json:"id"`
		Likes automap.Counter `json:"likes" automap:"eager"`
	}
	type post struct {
		automap.Root
		ID       string                 `json:"id"`
		Tags     automap.Set[string]    `json:"tags" automap:"eager"`
		Views    automap.Counter        `json:"views"`
		Comments automap.List[*comment] `json:"comments"`
	}
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		repo := must.Open[post](t, bed.Backend, automap.WithCache(automap.CacheConfig{}))
		require.NoError(t, repo.Save(ctx, &post{ID: "p", Comments: automap.List[*comment]{{ID: "c"}}}))
		p := must.Get(repo.Fetch(ctx, "p"))(t)
		assert.JSONEq(t, `{"id":"p","tags":[],"views":null,"comments":[{"id":"c","likes":0}]}`, string(must.Get(json.Marshal(p))(t)))
		must.Get(p.Tags.Insert(ctx, "go"))(t)
		must.Get(p.Comments[0].Likes.Incr(ctx, 2))(t)
		assert.Empty(t, p.Tags.Items(), "a live write leaves memory alone")

		p = must.Get(repo.Fetch(ctx, "p"))(t)
		assert.Equal(t, []string{"go"}, p.Tags.Items())
		assert.EqualValues(t, 2, p.Comments[0].Likes.Value())
		assert.EqualValues(t, 2, must.Get(automap.FetchItem[comment](ctx, repo, automap.Path{"p", "comments", "c"}))(t).Likes.Value())
	})
}

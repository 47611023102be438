package core_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestAFetchIsOneRoundTripForEachLevel(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		counting := testbed.Count(bed.Backend)
		for _, n := range []int{0, 1, 1000} {
			bed.Reset()
			repo := holding(t, counting, &Building{ID: "foo", Flats: flats(n)})
			counting.Reset()
			assert.Len(t, must.Fetch(t, repo, "foo", automap.With("visitors", "mail")).Flats, n)
			assert.Equal(t, 1, counting.RoundTrips(), "%d flats", n)
		}
		type (
			leaf   struct{ ID string }
			branch struct{ Leaves automap.List[leaf] }
			trunk  struct{ Branches automap.List[branch] }
		)
		for _, width := range []int{1, 12} {
			bed.Reset()
			branches := slices.Repeat(automap.List[branch]{{automap.List[leaf]{{"a"}, {"b"}}}}, width)
			two := holding(t, counting, &Box[automap.List[branch]]{ID: "two", V: branches})
			three := holding(t, counting, &Box[automap.List[trunk]]{ID: "three", V: slices.Repeat(automap.List[trunk]{{branches}}, width)})
			counting.Reset()
			assert.Equal(t, branches, must.Fetch(t, two, "two").V)
			assert.Equal(t, 2, counting.RoundTrips())
			counting.Reset()
			assert.Equal(t, branches, must.Fetch(t, three, "three").V[width-1].Branches)
			assert.Equal(t, 3, counting.RoundTrips())
		}
	})
}

// The counts above are of calls to the backend. This one is of the wire.
func TestAFetchAndASaveAreOneRoundTripOnTheWire(t *testing.T) {
	testbed.EachRedis(t, func(t *testing.T, bed *testbed.Bed) {
		proxied, proxy := bed.Proxied()
		repo := holding(t, proxied, building())
		require.NoError(t, testbed.ErrOf(repo.Update(t.Context(), "foo", increment)))
		proxy.ResetTraffic()
		require.NoError(t, testbed.ErrOf(repo.Update(t.Context(), "foo", increment)))
		assert.Equal(t, 2, proxy.Traffic().RoundTrips)
	})
}

// touched lists what the writes did to hash fields and to lists, the meta hash aside.
func touched(counting *testbed.Counting) (all []string) {
	for _, plan := range counting.Writes() {
		for _, op := range plan.Ops {
			step := map[backend.Kind]int{backend.HSet: 2, backend.HDel: 1, backend.RPush: 1, backend.Set: 1}[op.Kind]
			for i := 0; step > 0 && i < len(op.Args) && !strings.HasSuffix(op.Key, "::meta"); i += step {
				all = append(all, string(op.Kind)+" "+op.Args[i])
			}
		}
	}
	return all
}

func TestOneOfManyItemsCostsOneField(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		counting := testbed.Count(bed.Backend)
		repo := holding(t, counting, &Building{ID: "foo", Flats: flats(testbed.Scale(1000, 10_000))})
		b := must.Fetch(t, repo, "foo")
		for _, c := range []struct {
			want string
			edit func()
		}{
			{"hset 500", func() { b.Flats[500].Bedrooms++ }},
			{"hset last", func() { b.Flats = append(b.Flats, &Flat{ID: "last"}) }},
			{"hset first", func() { b.Flats = slices.Insert(b.Flats, 0, &Flat{ID: "first"}) }},
			{"hset first", func() { b.Flats = append(b.Flats[1:], b.Flats[0]) }},
			{"hset 7", func() { b.Flats[7] = &Flat{ID: "7", Bedrooms: 1} }},
		} {
			counting.Reset()
			c.edit()
			require.NoError(t, repo.Save(t.Context(), b))
			assert.Equal(t, []string{c.want}, touched(counting))
			assert.Equal(t, 1, counting.RoundTrips(), c.want)
		}
		counting.Reset()
		b.Flats = slices.Delete(b.Flats, 300, 301)
		require.NoError(t, repo.Save(t.Context(), b))
		assert.Equal(t, []string{"hdel 300"}, touched(counting))
		assert.Equal(t, 1, counting.RoundTrips())
		assert.Equal(t, flatIDs(b), flatIDs(must.Fetch(t, repo, "foo")))
	})
}

func TestAddingToALazyListDoesNotReadIt(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		counting := testbed.Count(bed.Backend)
		repo := holding(t, counting, building())
		counting.Reset()
		b := must.Fetch(t, repo, "foo")
		b.Visitors.Add(Person{ID: "new"})
		b.Visitors.Remove("v1")
		b.Flats[0].Mail.Add(Mail{ID: "m"})
		require.NoError(t, repo.Save(t.Context(), b))
		require.NoError(t, testbed.ErrOf(b.Mail.Append(t.Context(), Mail{ID: "n"})))
		assert.Equal(t, 3, counting.RoundTrips())
		assert.ElementsMatch(t, []string{"hset new", "hdel v1", `rpush {"id":"m","text":""}`, `rpush {"id":"n","text":""}`}, touched(counting))
		for _, plan := range counting.Reads() {
			assert.NotRegexp(t, "visitors|mail", plan.Ops)
		}
	})
}

package query_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// paged follows a query's cursors to the end.
func paged(t *testing.T, repo *automap.Repository[User], q automap.Query) (ids []string) {
	t.Helper()
	for {
		users, next, err := repo.Find(t.Context(), q)
		require.NoError(t, err)
		require.LessOrEqual(t, len(users), q.Limit)
		ids = append(ids, idsOf(users)...)
		if next == "" {
			return ids
		}
		require.Len(t, users, q.Limit, "only the last page may be short")
		require.NotEqual(t, q.After, next)
		q.After = next
	}
}

func tag(n int) string { return fmt.Sprintf("t%03d", n) }

// expected answers a query on age or tags without an index.
func expected(users []*User, q automap.Query) []string {
	text := func(value any) string {
		if age, ok := value.(int); ok {
			return tag(age)
		}
		return value.(string)
	}
	first := map[string]string{}
	for _, u := range users {
		values := slices.Clone(u.Tags)
		if q.Field == "age" {
			values = []string{tag(u.Age)}
		}
		values = slices.DeleteFunc(values, func(v string) bool {
			return q.Min != nil && v < text(q.Min) || q.Max != nil && v > text(q.Max) ||
				q.In != nil && !slices.ContainsFunc(q.In, func(in any) bool { return text(in) == v })
		})
		if len(values) > 0 && q.Desc {
			first[u.ID] = slices.Max(values)
		} else if len(values) > 0 {
			first[u.ID] = slices.Min(values)
		}
	}
	ids := slices.DeleteFunc(idsOf(users), func(id string) bool { return first[id] == "" })
	slices.SortFunc(ids, func(a, b string) int { return cmp.Or(cmp.Compare(first[a], first[b]), cmp.Compare(a, b)) })
	if q.Desc {
		slices.Reverse(ids)
	}
	if len(ids) == 0 {
		return nil
	}
	return ids
}

// litter adds what dead writers leave: entries of missing objects, of values that an object does not have, and second
// entries for those that it has.
func litter(t *testing.T, b backend.Backend, random *rand.Rand, users []*User, values int) {
	for index, encode := range map[string]func(int) string{
		"age":  func(n int) string { return layout.SortableInt(int64(n)) },
		"tags": tag,
	} {
		op := backend.Op{Kind: backend.ZAdd, Key: "user::index:" + index}
		for _, u := range users {
			for _, id := range []string{u.ID, u.ID + "-gone"} {
				for _, n := range []int{u.Age, random.IntN(values)} {
					e := layout.Entry{Index: index, Value: encode(n), Token: []string{"0", "z"}[random.IntN(2)]}
					op.Args = append(op.Args, "0", e.Member(id))
				}
			}
		}
		_, err := b.Write(t.Context(), backend.WritePlan{Ops: []backend.Op{op}})
		require.NoError(t, err)
	}
}

func TestCursorsAgreeWithASort(t *testing.T) {
	seed := testbed.Seed(t)
	testbed.EachSlow(t, func(t *testing.T, bed *testbed.Bed) {
		// Paging is decided above the driver, so the fastest one takes every size.
		if bed.Memory != nil {
			checkCursors(t, bed, seed, 10, 5, []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11})
		} else {
			checkCursors(t, bed, seed, 5, 4, []int{2})
		}
	})
	if testbed.Long() {
		t.Run("large", func(t *testing.T) { checkCursors(t, testbed.Memory.New(t), seed, 130, 80, []int{99, 100, 101}) })
	}
}

func checkCursors(t *testing.T, bed *testbed.Bed, seed uint64, objects, values int, pageSizes []int) {
	random := rand.New(rand.NewPCG(seed, 0))
	repo := must.Open[User](t, bed.Backend)
	// This reader cannot remove the dead entries that it meets, so every page border has them.
	readOnly := testbed.Count(bed.Backend)
	readOnly.SetHooks(testbed.Hooks{BeforeWrite: func(backend.WritePlan) error { return backend.NotApplied(errKilled) }})
	reader := must.Open[User](t, readOnly)

	users := make([]*User, objects)
	for i := range users {
		users[i] = &User{ID: fmt.Sprint("u", i), Age: random.IntN(values)}
		for range random.IntN(4) {
			users[i].Tags = append(users[i].Tags, tag(random.IntN(values)))
		}
	}
	must.Save(t, repo, users...)
	var ages, tags []any
	for range 2 * values {
		n := random.IntN(2 * values)
		ages, tags = append(ages, n), append(tags, tag(n))
	}
	queries := []automap.Query{
		{Field: "age"}, {Field: "age", Min: 1, Max: values - 2}, {Field: "age", Min: 3, Max: 1}, is("age", 2), is("age", ages...),
		{Field: "tags"}, {Field: "tags", Min: tag(2)}, {Field: "tags", In: []any{}}, is("tags", tags...),
	}
	for _, state := range []string{"clean", "littered"} {
		for _, q := range queries {
			for _, q.Desc = range []bool{false, true} {
				want := expected(users, q)
				q.Limit, q.After = 0, ""
				require.Equal(t, want, find(t, reader, q), "%s %+v", state, q)
				for _, q.Limit = range pageSizes {
					require.Equal(t, want, paged(t, reader, q), "%s %+v", state, q)
				}
				q.Limit = 2
				if len(want) > 4 && bed.Memory != nil {
					var err error
					_, q.After, err = reader.Find(t.Context(), q)
					require.NoError(t, err)
					require.Equal(t, want[2:4], find(t, reader, q), "%s %+v", state, q)
					q.Limit = 0
					require.Equal(t, want[2:], find(t, reader, q), "%s %+v", state, q)
				}
			}
		}
		litter(t, bed.Backend, random, users, values)
	}
	q := automap.Query{Field: "age", Limit: 3}
	require.Equal(t, expected(users, q), paged(t, repo, q), "while it removes dead entries")
	require.NoError(t, repo.Reindex(t.Context()))
	assert.Equal(t, objects, indexSizes(bed)["age"])
}

func TestCursorOutlivesItsObject(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo := t.Context(), must.Open[User](t, bed.Backend)
		must.Save(t, repo, &User{ID: "a"}, &User{ID: "b"}, &User{ID: "c"})
		q := automap.Query{Field: "age", Limit: 2}
		var err error
		_, q.After, err = repo.Find(ctx, q)
		require.NoError(t, err)
		require.NoError(t, repo.Delete(ctx, "b"))
		assert.Equal(t, []string{"c"}, paged(t, repo, q))
		must.Save(t, repo, &User{ID: "b"}, &User{ID: "bb"})
		users, next, err := repo.Find(ctx, q)
		require.NoError(t, err)
		assert.Equal(t, []string{"bb", "c"}, idsOf(users))
		assert.Empty(t, next)
	})
}

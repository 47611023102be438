package query_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// Plain is User before it had indexes.
type Plain struct {
	automap.Root
	ID    string `json:"id"`
	Email string `json:"email"`
	Age   int    `json:"age"`
}

// Cased is User with an index on email that is neither unique nor folded.
type Cased struct {
	automap.Root
	ID    string `json:"id"`
	Email string `json:"email" automap:"index"`
}

func requireUnbuilt(t *testing.T, repo *automap.Repository[User], q automap.Query) {
	t.Helper()
	_, _, findErr := repo.Find(t.Context(), q)
	_, countErr := repo.Count(t.Context(), q)
	_, deleteErr := repo.DeleteWhere(t.Context(), q)
	for _, err := range []error{findErr, countErr, deleteErr} {
		require.ErrorIs(t, err, automap.ErrInvalid)
		require.ErrorContains(t, err, "Reindex")
	}
}

func TestIndexAddedOverObjects(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo := t.Context(), must.Open[User](t, bed.Backend)
		require.NoError(t, must.Open[Plain](t, bed.Backend, asUser).Save(ctx, &Plain{ID: "a", Email: "x", Age: 1}, automap.TTL(time.Hour)))
		foreign := map[bool]string{false: "user:b", true: "user:{b}"}[bed.Sharded]
		bed.Load(backend.Dump{foreign: {Type: backend.TypeString, String: `{"id":"b","age":1}`}})
		requireUnbuilt(t, repo, is("age", 1))
		indexed := &User{ID: "c", Age: 1}
		must.Save(t, repo, indexed)
		requireUnbuilt(t, repo, is("age", 1))
		deadline, err := repo.Deadline(ctx, "a")
		require.NoError(t, err)

		require.NoError(t, repo.Reindex(ctx))
		assert.Equal(t, []string{"a", "b", "c"}, find(t, must.Open[User](t, bed.Other()), is("age", 1)))
		assert.ErrorIs(t, repo.Save(ctx, &User{ID: "d", Email: "X"}), automap.ErrDuplicate)
		assert.Equal(t, indexed.Rev(), must.Fetch(t, repo, "c").Rev())
		kept, err := repo.Deadline(ctx, "a")
		require.NoError(t, err)
		assert.Equal(t, deadline, kept)

		before := bed.Dump()
		require.NoError(t, repo.Reindex(ctx))
		assert.Equal(t, before, bed.Dump())
	})
}

func TestIndexThatBecomesUnique(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo := t.Context(), must.Open[User](t, bed.Backend)
		for _, twin := range []string{"x", "X"} {
			bed.Reset()
			must.Save(t, must.Open[Cased](t, bed.Backend, asUser), &Cased{ID: "a", Email: "x"}, &Cased{ID: "b", Email: twin}, &Cased{ID: "c", Email: "Y"})
			requireUnbuilt(t, repo, is("email", "y"))
			requireField(t, repo.Reindex(ctx), automap.ErrDuplicate, "User.Email")
			requireUnbuilt(t, repo, is("email", "y"))
			require.NoError(t, repo.Delete(ctx, "b"))
			require.NoError(t, repo.Reindex(ctx))
			assert.Equal(t, 2, indexSizes(bed)["email"])
			assert.Equal(t, []string{"a", "c"}, find(t, repo, is("email", "x", "y")))
		}
	})
}

func TestIndexDroppedAndAddedAgain(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo, plain := t.Context(), must.Open[User](t, bed.Backend), must.Open[Plain](t, bed.Backend, asUser)
		must.Save(t, repo, &User{ID: "a", Age: 1})
		require.NoError(t, plain.Reindex(ctx))
		require.NoError(t, plain.Replace(ctx, &Plain{ID: "a", Age: 2}))
		requireUnbuilt(t, repo, is("age", 2))
		require.NoError(t, repo.Reindex(ctx))
		assert.Equal(t, []string{"a"}, find(t, repo, is("age", 2)))
		assert.Empty(t, find(t, repo, is("age", 1)))
	})
}

func TestReindexForgetsTheEntriesOfAnIndexThatWasDroppedAndDeleted(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		must.Save(t, must.Open[Cased](t, bed.Backend, asUser), &Cased{ID: "a", Email: "x"})
		bed.Load(backend.Dump{"user::index:email": {Type: backend.TypeNone}})
		require.Contains(t, bed.Dump()["user:a::meta"].Hash, "ix:email:x")
		require.NoError(t, must.Open[Plain](t, bed.Backend, asUser).Reindex(t.Context()))
		assert.NotContains(t, bed.Dump()["user:a::meta"].Hash, "ix:email:x")
	})
}

func TestReindexRestoresALostIndex(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[User](t, bed.Backend)
		must.Save(t, repo, (&User{ID: "a"}).hold("x"), (&User{ID: "b"}).hold("y"))
		bed.Load(backend.Dump{
			"user::index:email": {Type: backend.TypeNone},
			"user::index:nick":  {Type: backend.TypeZSet, ZSet: map[string]float64{"junk": 0}},
		})
		require.NoError(t, repo.Reindex(t.Context()))
		assert.Equal(t, map[string]int{"age": 2, "email": 2, "nick": 2}, indexSizes(bed))
		assert.Equal(t, holdings{"a": "x", "b": "y"}, audit(t, repo))
	})
}

func TestReindexWhileAValueChangesHands(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		counting, writer := testbed.Count(bed.Backend), must.Open[User](t, bed.Other())
		a := (&User{ID: "a"}).hold("x")
		must.Save(t, writer, a)
		counting.SetHooks(testbed.Hooks{AfterRead: func([]backend.ReadPlan, []backend.ReadResult) error {
			counting.SetHooks(testbed.Hooks{})
			must.Save(t, writer, a.hold("y"), (&User{ID: "b"}).hold("x"))
			return nil
		}})
		require.NoError(t, must.Open[User](t, counting).Reindex(t.Context()))
		assert.Equal(t, holdings{"a": "y", "b": "x"}, audit(t, writer))
	})
}

func TestReindexBesideWriters(t *testing.T) {
	seed := testbed.Seed(t)
	testbed.EachSlow(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo, plain := t.Context(), must.Open[User](t, bed.Backend), must.Open[Plain](t, bed.Backend, asUser)
		n := testbed.Scale(30, 120)
		for i := range n {
			must.Save(t, plain, &Plain{ID: tag(i), Email: tag(i), Age: i % 7})
		}
		var writers sync.WaitGroup
		var done atomic.Bool
		for w := range 3 {
			random := rand.New(rand.NewPCG(seed, uint64(w)))
			writers.Go(func() {
				for i := 0; !done.Load(); i++ {
					id := tag(random.IntN(n + 10))
					if i%5 == 0 {
						assert.NoError(t, repo.Delete(ctx, id))
					} else {
						assert.NoError(t, repo.Replace(ctx, &User{ID: id, Email: fmt.Sprint(w, "-", i), Age: random.IntN(7)}))
					}
				}
			})
		}
		err := errors.Join(repo.Reindex(ctx), repo.Reindex(ctx))
		done.Store(true)
		writers.Wait()
		require.NoError(t, err)

		var users []*User
		for u, err := range repo.All(ctx) {
			require.NoError(t, err)
			users = append(users, u)
		}
		q := automap.Query{Field: "age"}
		assert.Equal(t, expected(users, q), find(t, repo, q))
		assert.ElementsMatch(t, idsOf(users), find(t, repo, automap.Query{Field: "email"}))
	})
}

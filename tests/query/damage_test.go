package query_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

var (
	brokenJSON = backend.Entry{Type: backend.TypeString, String: "{"}
	wrongType  = backend.Entry{Type: backend.TypeList, List: []string{"x"}}
)

func TestOneDamagedObjectStopsNoSweep(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo, key := t.Context(), must.Open[User](t, bed.Backend), bed.RootKey("user", "b")
		for _, damage := range []backend.Dump{{key: brokenJSON}, {key: wrongType}, {key + "::meta": wrongType}} {
			reported := func(err error) {
				t.Helper()
				require.ErrorIs(t, err, automap.ErrCorrupt)
				require.ErrorContains(t, err, key)
			}
			bed.Reset()
			must.Save(t, must.Open[Plain](t, bed.Backend, asUser), &Plain{ID: "a", Age: 1}, &Plain{ID: "b", Age: 1}, &Plain{ID: "c", Age: 1})
			bed.Load(damage)
			reported(repo.Reindex(ctx))
			assert.Equal(t, []string{"a", "c"}, find(t, repo, is("age", 1)))

			bed.Reset()
			must.Save(t, repo, &User{ID: "a", Age: 1}, &User{ID: "b", Age: 1}, &User{ID: "c", Age: 1}, &User{ID: "d", Age: 1})
			bed.Load(damage)
			reported(repo.Reindex(ctx))
			page, next, err := repo.Find(ctx, automap.Query{Field: "age", Limit: 2})
			reported(err)
			assert.Equal(t, []string{"a", "c"}, idsOf(page))
			page, _, err = repo.Find(ctx, automap.Query{Field: "age", After: next})
			require.NoError(t, err)
			assert.Equal(t, []string{"d"}, idsOf(page))

			n, err := repo.Count(ctx, is("age", 1))
			if _, unchecked := damage[key+"::meta"]; unchecked {
				reported(err)
				n++
			} else {
				require.NoError(t, err)
			}
			assert.Equal(t, 4, n)

			n, err = repo.UpdateWhere(ctx, is("age", 1), func(u *User) error { u.Note = "seen"; return nil })
			reported(err)
			assert.Equal(t, 3, n)
			assert.Equal(t, "seen", must.Fetch(t, repo, "d").Note)
			n, err = repo.DeleteWhere(ctx, is("age", 1))
			reported(err)
			assert.Equal(t, 3, n)

			require.NoError(t, repo.Delete(ctx, "b"))
			assert.Empty(t, bed.DumpObjects("user"))
		}
	})
}

func TestASweepNamesAtMostAHundredObjects(t *testing.T) {
	bed := testbed.Memory.New(t)
	for i := range 130 {
		bed.Load(backend.Dump{fmt.Sprint("user:broken", i): brokenJSON})
	}
	must.Save(t, must.Open[Plain](t, bed.Backend, asUser), &Plain{ID: "twin1", Email: "x"}, &Plain{ID: "twin2", Email: "x"})
	err := must.Open[User](t, bed.Backend).Reindex(t.Context())
	require.IsType(t, &automap.Error{}, err)
	assert.ErrorIs(t, err, automap.ErrCorrupt)
	assert.ErrorIs(t, err, automap.ErrDuplicate, "though no duplicate is among those named")
	assert.Equal(t, 100, strings.Count(err.Error(), `"user:`))
	assert.ErrorContains(t, err, "and 31 more")
}

func TestAValueThatItsIndexCannotTakeLeavesOnlyThatIndexUnbuilt(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		must.Save(t, must.Open[Plain](t, bed.Backend, asUser), &Plain{ID: "a", Email: strings.Repeat("x", 2000)}, &Plain{ID: "b"})
		repo := must.Open[User](t, bed.Backend)
		requireField(t, repo.Reindex(t.Context()), automap.ErrTooLarge, "User.Email")
		requireUnbuilt(t, repo, is("email", ""))
		assert.Equal(t, []string{"a", "b"}, find(t, repo, is("age", 0)))
	})
}

func TestReindexGoesOnWhenADamagedObjectHoldsAWantedValue(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[User](t, bed.Backend)
		must.Save(t, repo, &User{ID: "a", Email: "x"})
		must.Save(t, must.Open[Plain](t, bed.Backend, asUser), &Plain{ID: "b", Email: "x"}, &Plain{ID: "c", Email: "y"})
		bed.Load(backend.Dump{"user:a::meta": wrongType})
		err := repo.Reindex(t.Context())
		require.ErrorIs(t, err, automap.ErrCorrupt)
		require.ErrorIs(t, err, automap.ErrDuplicate)
		assert.Equal(t, []string{"c"}, find(t, repo, is("email", "y")))
	})
}

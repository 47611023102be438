package query_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestCommitPassesUniqueValuesOn(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo := t.Context(), must.Open[User](t, bed.Backend)
		a, b, c := &User{ID: "a"}, &User{ID: "b"}, &User{ID: "c"}
		commit := func(want holdings, changes ...automap.Change) {
			t.Helper()
			require.NoError(t, automap.Commit(ctx, changes...))
			assert.Equal(t, len(want), indexSizes(bed)["email"])
			assert.Equal(t, want, audit(t, repo))
		}
		commit(holdings{"a": "x", "b": "y"}, repo.Saving(a.hold("x")), repo.Saving(b.hold("y")))
		commit(holdings{"a": "y", "b": "x"}, repo.Saving(a.hold("y")), repo.Saving(b.hold("x")))
		commit(holdings{"a": "x", "b": "z", "c": "y"}, repo.Saving(c.hold("y")), repo.Saving(a.hold("x")), repo.Saving(b.hold("z")))
		commit(holdings{"a": "y", "b": "z"}, repo.Saving(a.hold("y")), repo.Deleting(must.Fetch(t, repo, "c")))
	})
}

func TestCommitWithOneBadObjectStoresNone(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[User](t, bed.Backend)
		stale := (&User{ID: "a"}).hold("x")
		must.Save(t, repo, stale)
		current := must.Fetch(t, repo, "a")
		current.Note = "newer"
		must.Save(t, repo, current)
		before := bed.Dump()
		for name, tc := range map[string]struct {
			last *User
			want error
		}{
			"stored value":     {&User{ID: "c", Nick: "x"}, automap.ErrDuplicate},
			"value in batch":   {&User{ID: "c", Email: "Y"}, automap.ErrDuplicate},
			"no id":            {&User{Email: "z"}, automap.ErrInvalid},
			"value over 1 KiB": {&User{ID: "c", Email: strings.Repeat("z", 1025)}, automap.ErrTooLarge},
			"id taken":         {&User{ID: "a", Email: "z"}, automap.ErrExists},
			"stale":            {stale.hold("z"), automap.ErrConflict},
		} {
			err := automap.Commit(t.Context(), repo.Saving((&User{ID: "b"}).hold("y")), repo.Saving(tc.last))
			require.ErrorIs(t, err, tc.want, name)
			require.Equal(t, before, bed.Dump(), name)
		}
	})
}

func TestCommitAcrossCollections(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, users, admins := t.Context(), must.Open[User](t, bed.Backend), must.Open[User](t, bed.Backend, automap.WithName("admin"))
		require.NoError(t, automap.Commit(ctx, users.Saving((&User{ID: "a"}).hold("x")), admins.Saving((&User{ID: "a"}).hold("x"))))
		must.Save(t, admins, (&User{ID: "c"}).hold("y"))
		err := automap.Commit(ctx, users.Saving((&User{ID: "b"}).hold("y")), admins.Saving((&User{ID: "b"}).hold("y")))
		require.ErrorIs(t, err, automap.ErrDuplicate)
		assert.Equal(t, 1, indexSizes(bed)["email"])
		assert.Equal(t, holdings{"a": "x"}, audit(t, users))
		assert.Equal(t, holdings{"a": "x", "c": "y"}, audit(t, admins))
	})
}

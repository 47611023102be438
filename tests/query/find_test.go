package query_test

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestFetchBy(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo := t.Context(), must.Open[User](t, bed.Backend)
		_, err := repo.FetchBy(ctx, "age", 30)
		requireField(t, err, automap.ErrNotFound, "User.Age")
		assert.Empty(t, bed.Dump())

		must.Save(t, repo, &User{ID: "b", Age: 30}, &User{ID: "a", Age: 30, Mail: automap.AppendListOf("hello")})
		u, err := repo.FetchBy(ctx, "age", 30, automap.With("mail"))
		require.NoError(t, err)
		assert.Equal(t, []string{"hello"}, u.Mail.Items())
		u.Age++
		must.Save(t, repo, u)
		assert.Equal(t, []string{"b", "a"}, find(t, repo, automap.Query{Field: "age"}))
	})
}

func TestBadQueriesAreRefused(t *testing.T) {
	ctx, repo := t.Context(), must.Open[User](t, testbed.Memory.New(t).Backend)
	must.Save(t, repo, &User{ID: "a"}, &User{ID: "b"})
	_, cursor, err := repo.Find(ctx, automap.Query{Field: "age", Limit: 1})
	require.NoError(t, err)
	for _, tc := range []struct {
		q    automap.Query
		says string
	}{
		{automap.Query{}, "no Field and no Where"},
		{is("note", "x"), `no index on "note"`},
		{is("Email", "x"), `"email"`},
		{is("age", "30"), "string"},
		{is("age", 1.5), "float64"},
		{is("age", math.NaN()), "float64"},
		{is("age", math.Inf(1)), "float64"},
		{is("age", nil), "nil"},
		{is("age", (*int)(nil)), "nil"},
		{is("tags", []string{"x"}), "[]string"},
		{automap.Query{Field: "age", Max: true}, "bool"},
		{automap.Query{Field: "age", In: []any{1}, Min: 1}, "not both"},
		{automap.Query{Field: "age", Limit: -1}, "negative"},
		{automap.Query{Field: "age", After: "!"}, "cursor"},
		{automap.Query{Field: "nick", After: cursor}, "cursor"},
	} {
		_, _, findErr := repo.Find(ctx, tc.q)
		_, countErr := repo.Count(ctx, tc.q)
		_, updateErr := repo.UpdateWhere(ctx, tc.q, func(*User) error { return nil })
		_, deleteErr := repo.DeleteWhere(ctx, tc.q)
		for _, err := range []error{findErr, countErr, updateErr, deleteErr} {
			assert.ErrorIs(t, err, automap.ErrInvalid, "%+v", tc.q)
			assert.ErrorContains(t, err, tc.says)
		}
	}
	_, err = repo.FetchBy(ctx, "nick", strings.Repeat("x", 1025))
	assert.ErrorIs(t, err, automap.ErrTooLarge)
}

func TestSaveOfOtherFieldsIsOneRoundTrip(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		repo, counting := must.OpenCounted[User](t, bed.Backend, automap.WithLimit(5))
		created := &User{ID: "a", Email: "x", Tags: []string{"p", "q"}}
		must.Save(t, repo, created)
		check := func(u *User) {
			u.Note, u.Email, u.Tags = u.Note+"!", "X", []string{"q", "p", "q"}
			counting.Reset()
			must.Save(t, repo, u)
			assert.Equal(t, 1, counting.RoundTrips())
		}
		check(created)
		check(must.Fetch(t, repo, "a"))
	})
}

func TestFetchByReadsFewOfManyMatches(t *testing.T) {
	repo, counting := must.OpenCounted[User](t, testbed.Memory.New(t).Backend)
	for i := range 500 {
		must.Save(t, repo, &User{ID: fmt.Sprint(i)})
	}
	counting.Reset()
	const calls = 64
	for range calls {
		_, err := repo.FetchBy(t.Context(), "age", 0)
		require.NoError(t, err)
	}
	assert.Less(t, counting.RoundTrips(), 3*calls)
	assert.Less(t, len(counting.Reads()), 12*calls)
}

// between runs fn once, just after the next read of an index.
func between(counting *testbed.Counting, fn func()) {
	counting.SetHooks(testbed.Hooks{AfterRead: func(plans []backend.ReadPlan, _ []backend.ReadResult) error {
		if plans[len(plans)-1].Ops[0].Kind == backend.ZRangeByLex {
			counting.SetHooks(testbed.Hooks{})
			fn()
		}
		return nil
	}})
}

func TestFindBesideAWriter(t *testing.T) {
	for name, tc := range map[string]struct {
		q      automap.Query
		change func(*User)
		want   []string
	}{
		"stops matching":        {is("age", 5), func(u *User) { u.Age = 6 }, nil},
		"changes another field": {is("age", 5), func(u *User) { u.Nick = "n" }, []string{"a"}},
	} {
		t.Run(name, func(t *testing.T) {
			bed := testbed.Memory.New(t)
			counting, writer := testbed.Count(bed.Backend), must.Open[User](t, bed.Backend)
			u := &User{ID: "a", Age: 5}
			must.Save(t, writer, u)
			between(counting, func() { tc.change(u); must.Save(t, writer, u) })
			users, _, err := must.Open[User](t, counting).Find(t.Context(), tc.q)
			require.NoError(t, err)
			assert.Equal(t, tc.want, idsOf(users))
		})
	}
}

func TestUpdateWhereAndDeleteWhere(t *testing.T) {
	testbed.EachSlow(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo := t.Context(), must.Open[User](t, bed.Backend)
		const n = 120
		for i := range n {
			must.Save(t, repo, &User{ID: tag(i), Age: i, Mail: automap.AppendListOf("hello")})
		}
		// Each object moves to a later page of the same query.
		count, err := repo.UpdateWhere(ctx, automap.Query{Field: "age", Min: 10}, func(u *User) error { u.Age += 1000; return nil })
		require.NoError(t, err)
		assert.Equal(t, n-10, count)
		assert.Len(t, find(t, repo, automap.Query{Field: "age", Min: 1010, Max: 1000 + n}), n-10)

		count, err = repo.UpdateWhere(ctx, automap.Query{Field: "age"}, func(u *User) error { u.Nick = "one"; return nil })
		require.ErrorIs(t, err, automap.ErrDuplicate)
		assert.Equal(t, 1, count)

		count, err = repo.DeleteWhere(ctx, automap.Query{Field: "age", Desc: true, Limit: n - 2})
		require.NoError(t, err)
		assert.Equal(t, n-2, count)
		assert.Equal(t, map[string]int{"age": 2, "email": 2, "nick": 2}, indexSizes(bed))
		assert.Equal(t, []string{tag(0), tag(1)}, find(t, repo, automap.Query{Field: "age"}))
		assert.Len(t, bed.DumpObjects("user"), 2*3)
	})
}

func TestUpdateWhereReturnsTheCallbacksError(t *testing.T) {
	ctx, repo := t.Context(), must.Open[User](t, testbed.Memory.New(t).Backend)
	must.Save(t, repo, &User{ID: "a"}, &User{ID: "b"}, &User{ID: "c"})
	_, notFound := repo.Fetch(ctx, "missing")
	for _, want := range []error{errors.New("stop"), notFound, automap.ErrConflict} {
		count, err := repo.UpdateWhere(ctx, is("age", 0), func(u *User) error { return map[string]error{"b": want}[u.ID] })
		assert.Same(t, want, err)
		assert.Equal(t, 1, count)
	}
}

func TestWhereSparesAnObjectThatStopsMatching(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		counting, rival := testbed.Count(bed.Backend), must.Open[User](t, bed.Other())
		ctx, repo := t.Context(), must.Open[User](t, counting)
		for name, act := range map[string]func() (int, error){
			"update": func() (int, error) {
				return repo.UpdateWhere(ctx, is("age", 1), func(u *User) error { u.Note = "hit"; return nil })
			},
			"delete": func() (int, error) { return repo.DeleteWhere(ctx, is("age", 1)) },
		} {
			u := &User{ID: name, Age: 1}
			must.Save(t, rival, u)
			counting.SetHooks(testbed.Hooks{BeforeWrite: func(backend.WritePlan) error {
				u.Age = 2
				return rival.Save(ctx, u)
			}})
			count, err := act()
			require.NoError(t, err)
			assert.Zero(t, count, name)
			assert.Equal(t, u.Rev(), must.Fetch(t, rival, name).Rev())
		}
	})
}

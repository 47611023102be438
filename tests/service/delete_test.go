package service_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

var errDown = errors.New("the connection is down")

// hugeFoo is too large to be deleted in one write, and has enough keys for several steps.
func hugeFoo() *Building {
	b := newBuilding("foo")
	b.Visitors.Add(numbered(9000, person)...)
	b.Flats = append(b.Flats, numbered(600, func(id string) *Flat { return &Flat{ID: "f" + id, Mail: automap.AppendListOf(letter(id))} })...)
	return b
}

// eachHuge covers every driver and the cluster in three runs, since each is slow.
func eachHuge(t *testing.T, test func(*testing.T, *testbed.Bed)) {
	t.Helper()
	testbed.OnSlow(t, test, testbed.RueidisCluster, testbed.GoRedis, testbed.Memory)
}

// assertNothingInherited creates "foo" with the old flat ids and no data, and checks that it has none.
func assertNothingInherited(t *testing.T, repo *automap.Repository[Building]) {
	t.Helper()
	require.NoError(t, repo.Save(t.Context(), &Building{ID: "foo", Flats: automap.List[*Flat]{{ID: "101"}, {ID: "f7"}}}))
	_, err := repo.Update(t.Context(), "foo", func(b *Building) error { b.Flats = append(b.Flats, &Flat{ID: "102"}); return nil })
	require.NoError(t, err)
	b := must.Fetch(t, repo, "foo", everything)
	require.Len(t, b.Flats, 3)
	assert.Zero(t, len(b.Mail.Items())+len(b.Visitors.Items()))
	for _, f := range b.Flats {
		assert.Empty(t, f.Mail.Items(), "flat %s", f.ID)
		assert.Empty(t, f.Visitors.Items(), "flat %s", f.ID)
	}
}

func assertVanished(t *testing.T, repo *automap.Repository[Building]) {
	t.Helper()
	_, err := repo.Fetch(t.Context(), "foo")
	assert.ErrorIs(t, err, automap.ErrNotFound)
	_, err = automap.FetchItem[Flat](t.Context(), repo, flatPath("f7"))
	assert.ErrorIs(t, err, automap.ErrNotFound)
	_, err = must.OpenField[Mailbox](t, repo, "foo", "flats", "f7", "mail").Append(t.Context(), Mail{})
	assert.ErrorIs(t, err, automap.ErrNotFound)
	assert.Empty(t, must.Collect(t, repo.All(t.Context())))
}

// deleteUpTo runs a Delete whose process dies after that many writes. It reports whether the Delete finished first.
func deleteUpTo(t *testing.T, bed *testbed.Bed, writes int) (finished bool) {
	t.Helper()
	ctx, die := context.WithCancel(t.Context())
	defer die()
	repo, calls := must.OpenCounted[Building](t, bed.Backend)
	calls.SetHooks(testbed.Hooks{BeforeWrite: func(backend.WritePlan) error {
		writes--
		if writes >= 0 {
			return nil
		}
		die()
		return errDown
	}})
	err := repo.Delete(ctx, "foo")
	require.Equal(t, writes >= 0, err == nil, "Delete gave %v", err)
	return err == nil
}

func TestDeleteOfAHugeObjectInterruptedAtEachWrite(t *testing.T) {
	eachHuge(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[Building](t, bed.Backend)
		require.NoError(t, repo.Save(t.Context(), hugeFoo()))
		before := bed.Dump()
		require.False(t, deleteUpTo(t, bed, 0))
		require.Equal(t, before, bed.Dump())

		writes := 1
		for ; !deleteUpTo(t, bed, writes); writes++ {
			assertVanished(t, repo)
			require.NoError(t, repo.Delete(t.Context(), "foo"))
			require.Empty(t, bed.Keys(), "a second Delete after %d writes", writes)

			require.NoError(t, repo.Save(t.Context(), hugeFoo()))
			require.False(t, deleteUpTo(t, bed, writes))
			assertNothingInherited(t, repo)
			require.Len(t, bed.Keys(), 3, "a create after %d writes", writes)

			bed.Reset()
			require.NoError(t, repo.Save(t.Context(), hugeFoo()))
		}
		assert.GreaterOrEqual(t, writes, 3, "the object goes in steps")
		assert.Empty(t, bed.Keys())
	})
}

func TestALateStepOfDeleteSparesTheNewObject(t *testing.T) {
	eachHuge(t, func(t *testing.T, bed *testbed.Bed) {
		other := must.Open[Building](t, bed.Backend)
		require.NoError(t, other.Save(t.Context(), hugeFoo()))
		repo, calls := must.OpenCounted[Building](t, bed.Backend)
		var created backend.Dump
		calls.SetHooks(testbed.Hooks{BeforeWrite: func(backend.WritePlan) error {
			if len(calls.Writes()) == 2 {
				require.NoError(t, other.Save(t.Context(), newBuilding("foo")))
				created = bed.Dump()
			}
			return nil
		}})
		require.NoError(t, repo.Delete(t.Context(), "foo"))
		assert.Len(t, created, 9)
		assert.Equal(t, created, bed.Dump())
	})
}

func TestDeleteOfAHugeObjectOutlastsLostReplies(t *testing.T) {
	eachHuge(t, func(t *testing.T, bed *testbed.Bed) {
		repo, calls := must.OpenCounted[Building](t, bed.Backend)
		require.NoError(t, repo.Save(t.Context(), hugeFoo()))
		calls.Reset()
		calls.SetHooks(testbed.Hooks{AfterWrite: func(backend.WritePlan, backend.WriteResult) error {
			if len(calls.Writes())%2 == 1 {
				return errDown
			}
			return nil
		}})
		require.NoError(t, repo.Delete(t.Context(), "foo"))
		assert.Empty(t, bed.Keys())
	})
}

func TestDeleteOfADamagedObject(t *testing.T) {
	gone, set := backend.Entry{Type: backend.TypeNone}, backend.Entry{Type: backend.TypeSet, Set: []string{"x"}}
	cases := map[string]struct {
		// damage goes by what follows the root's key.
		damage backend.Dump
		// orphans says that the flats' ids are lost, so that nothing leads to the keys beneath them.
		orphans bool
	}{
		"root is bad JSON":        {damage: backend.Dump{"": testbed.Text(`{"id":`)}},
		"root is empty":           {damage: backend.Dump{"": testbed.Text("")}},
		"root lacks its markers":  {damage: backend.Dump{"": testbed.Text(`{"id":"foo","flats":7}`)}},
		"root is a set":           {damage: backend.Dump{"": set}},
		"root is missing":         {damage: backend.Dump{"": gone}},
		"root and meta missing":   {damage: backend.Dump{"": gone, "::meta": gone}},
		"meta is missing":         {damage: backend.Dump{"::meta": gone}},
		"meta is a string":        {damage: backend.Dump{"::meta": testbed.Text("x")}},
		"no root, meta is a set":  {damage: backend.Dump{"": gone, "::meta": set}},
		"lists of the wrong type": {damage: backend.Dump{":mail": set, ":visitors": set, ":flats:101:visitors": testbed.Text("x")}},
		"items are bad JSON":      {damage: backend.Dump{":flats": {Type: backend.TypeHash, Hash: map[string]string{"101": "{", "102": "", "": "x"}}}},
		"flats is a set":          {damage: backend.Dump{":flats": set}, orphans: true},
		"flats is missing":        {damage: backend.Dump{":flats": gone}, orphans: true},
	}
	testbed.EachSlow(t, func(t *testing.T, bed *testbed.Bed) {
		for name, c := range cases {
			t.Run(name, func(t *testing.T) {
				damaged := func() *automap.Repository[Building] {
					bed.Reset()
					repo, _ := withFoo(t, bed)
					for suffix, entry := range c.damage {
						bed.Load(backend.Dump{bed.RootKey("building", "foo") + suffix: entry})
					}
					return repo
				}
				repo := damaged()
				before := bed.Dump()
				require.False(t, deleteUpTo(t, bed, 0))
				require.Equal(t, before, bed.Dump())
				require.True(t, deleteUpTo(t, bed, 1))
				assertVanished(t, repo)
				if c.orphans {
					for _, key := range bed.Keys() {
						assert.Contains(t, key, ":flats:10")
					}
					return
				}
				assert.Empty(t, bed.Keys())
				assertNothingInherited(t, repo)

				if c.damage[""].Type == backend.TypeNone {
					assertNothingInherited(t, damaged())
				}
			})
		}
	})
}

func TestDeleteOfAHugeDamagedObjectIsFinishedByTheNextOne(t *testing.T) {
	eachHuge(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[Building](t, bed.Backend)
		for _, root := range []backend.Entry{{Type: backend.TypeNone}, {Type: backend.TypeList, List: []string{"x"}}} {
			require.NoError(t, repo.Save(t.Context(), hugeFoo()))
			bed.Load(backend.Dump{bed.RootKey("building", "foo"): root, bed.RootKey("building", "foo") + "::meta": {Type: backend.TypeString}})
			require.False(t, deleteUpTo(t, bed, 1))
			require.NoError(t, repo.Delete(t.Context(), "foo"))
			assert.Empty(t, bed.Keys())
		}
	})
}

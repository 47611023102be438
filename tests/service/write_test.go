package service_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func count(b *Building) error {
	b.Count++
	return nil
}

func TestReplace(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[Building](t, bed.Backend)
		stale := newBuilding("foo")
		require.NoError(t, repo.Replace(t.Context(), stale))
		require.NoError(t, repo.Replace(t.Context(), &Building{
			ID: "foo", Count: 1, Flats: automap.List[*Flat]{{ID: "102"}}, Visitors: automap.LazyListOf(person("new")),
		}))
		b := must.Fetch(t, repo, "foo", everything)
		assert.Empty(t, b.Name)
		assert.Equal(t, []Person{person("new")}, b.Visitors.Items())
		assert.Equal(t, []Mail{letter("foo")}, b.Mail.Items())
		require.Len(t, b.Flats, 1)
		assert.Equal(t, []Mail{letter("102")}, b.Flats[0].Mail.Items())
		for _, key := range bed.Keys() {
			assert.NotContains(t, key, "101")
		}

		require.ErrorIs(t, repo.Save(t.Context(), stale), automap.ErrConflict)
		require.NoError(t, repo.Replace(t.Context(), stale))
		b = must.Fetch(t, repo, "foo", everything)
		assert.Equal(t, "first", b.Name)
		assert.Equal(t, stale.Rev(), b.Rev())
		assert.Equal(t, []Person{person("101")}, b.Flats[0].Visitors.Items())
		assert.Equal(t, []Mail{letter("101")}, b.Flats[0].Mail.Items(), "the mail is loaded, so Replace stores it")
	})
}

func TestConcurrentUpsertsCreateOnceAndLoseNothing(t *testing.T) {
	const writers = 8
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[Building](t, bed.Backend)
		_, err := repo.Update(t.Context(), "foo", count)
		require.ErrorIs(t, err, automap.ErrNotFound)
		var group errgroup.Group
		for range writers {
			group.Go(func() error {
				_, err := repo.Upsert(t.Context(), "foo", func(b *Building) error { b.Mail.Add(letter(b.ID)); return count(b) })
				return err
			})
		}
		require.NoError(t, group.Wait())
		b := must.Fetch(t, repo, "foo", everything)
		assert.EqualValues(t, writers, b.Count)
		assert.Equal(t, slices.Repeat([]Mail{letter("foo")}, writers), b.Mail.Items())
	})
}

func TestIfRev(t *testing.T) {
	type repository = *automap.Repository[Building]
	ctx := t.Context()
	writes := map[string]func(repository, *Building, automap.Option) error{
		"Save":     func(r repository, b *Building, o automap.Option) error { b.Count++; return r.Save(ctx, b, o) },
		"Save new": func(r repository, _ *Building, o automap.Option) error { return r.Save(ctx, &Building{ID: "foo"}, o) },
		"Replace": func(r repository, _ *Building, o automap.Option) error {
			return r.Replace(ctx, &Building{ID: "foo"}, o)
		},
		"Update": func(r repository, _ *Building, o automap.Option) error {
			_, err := r.Update(ctx, "foo", count, o)
			return err
		},
		"Upsert": func(r repository, _ *Building, o automap.Option) error {
			_, err := r.Upsert(ctx, "foo", count, o)
			return err
		},
		"Delete":   func(r repository, _ *Building, o automap.Option) error { return r.Delete(ctx, "foo", o) },
		"Deleting": func(r repository, b *Building, o automap.Option) error { return automap.Commit(ctx, r.Deleting(b, o)) },
	}
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		for name, write := range writes {
			bed.Reset()
			rival, _ := withFoo(t, bed)
			repo, calls := must.OpenCounted[Building](t, bed.Backend)
			before := bed.Dump()
			for _, wrong := range []string{"other", ""} {
				assert.ErrorIs(t, write(repo, must.Fetch(t, repo, "foo"), automap.IfRev(wrong)), automap.ErrConflict, name)
				assert.Equal(t, before, bed.Dump(), name)
			}

			b := must.Fetch(t, repo, "foo")
			calls.SetHooks(testbed.Hooks{BeforeWrite: func(backend.WritePlan) error {
				calls.SetHooks(testbed.Hooks{})
				_, err := rival.Update(ctx, "foo", count)
				before = bed.Dump()
				return err
			}})
			assert.ErrorIs(t, write(repo, b, automap.IfRev(b.Rev())), automap.ErrConflict, "%s, overtaken", name)
			assert.Equal(t, before, bed.Dump(), name)

			b = must.Fetch(t, repo, "foo")
			assert.NoError(t, write(repo, b, automap.IfRev(b.Rev())), name)
			assert.NotEqual(t, before, bed.Dump(), name)

			require.NoError(t, repo.Delete(ctx, "foo"))
			err := write(repo, b, automap.IfRev(b.Rev()))
			if name != "Delete" {
				assert.ErrorIs(t, err, automap.ErrNotFound, "%s, deleted", name)
			}
			assert.Empty(t, bed.Keys(), name)
		}
		repo, _ := withFoo(t, bed)
		_, err := repo.Fetch(ctx, "foo", automap.IfRev("x"))
		assert.ErrorIs(t, err, automap.ErrInvalid)
	})
}

func TestPlanIsWhatSaveSends(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		repo, calls := withFoo(t, bed)
		b := must.Fetch(t, repo, "foo")
		plan, err := repo.Plan(t.Context(), b)
		require.NoError(t, err)
		assert.Empty(t, plan.Ops)

		b.Flats[1].Bedrooms = 3
		b.Mail.Add(letter("planned"))
		plan, err = repo.Plan(t.Context(), b)
		require.NoError(t, err)
		assert.Empty(t, calls.Writes())
		assert.Regexp(t, `RPUSH "?building:\{?foo\}?:mail"? .*planned`, plan.String())

		require.NoError(t, repo.Save(t.Context(), b))
		sent := calls.Writes()[0]
		assert.Equal(t, plan.Guards, sent.Guards)
		// Each attempt has a rev of its own.
		isStamp := func(op backend.Op) bool { return op.Key == bed.RootKey("building", "foo")+"::meta" }
		assert.Equal(t, slices.DeleteFunc(plan.Ops, isStamp), slices.DeleteFunc(sent.Ops, isStamp))
	})
}

func TestGeneratedIDs(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		repo := must.Open[Building](t, bed.Backend, automap.WithGeneratedIDs())
		var ids []string
		for _, store := range []func(*Building) error{
			func(b *Building) error { return repo.Save(ctx, b) },
			func(b *Building) error { return repo.Replace(ctx, b) },
			func(b *Building) error { return automap.Commit(ctx, repo.Saving(b)) },
		} {
			b := &Building{Flats: automap.List[*Flat]{nil}}
			require.ErrorIs(t, store(b), automap.ErrInvalid)
			b.Flats = nil
			_, err := repo.Plan(ctx, b)
			require.NoError(t, err)
			assert.Empty(t, b.ID, "only a write sets the id")

			require.NoError(t, store(b))
			id, err := uuid.Parse(b.ID)
			require.NoError(t, err)
			assert.EqualValues(t, 7, id.Version())
			b.Count++
			require.NoError(t, store(b))
			assert.Equal(t, id.String(), b.ID)
			ids = append(ids, b.ID)
		}
		assert.IsIncreasing(t, ids)
		require.NoError(t, repo.Save(ctx, &Building{ID: "foo"}))
		must.Fetch(t, repo, "foo")
		assert.Len(t, must.Collect(t, repo.All(ctx)), 4)

		plain := must.Open[Building](t, bed.Backend)
		assert.ErrorIs(t, plain.Save(ctx, &Building{}), automap.ErrInvalid)
	})
}

func TestGetReorderPutKeepsEachItemsOwnEntriesOnce(t *testing.T) {
	type repository = *automap.Repository[Building]
	ctx := t.Context()
	puts := map[string]func(repository, []byte) error{
		"Replace": func(repo repository, body []byte) error {
			var b Building
			require.NoError(t, json.Unmarshal(body, &b))
			return repo.Replace(ctx, &b)
		},
		"Unmarshal over the loaded object": func(repo repository, body []byte) error {
			_, err := repo.Update(ctx, "foo", func(b *Building) error { return json.Unmarshal(body, b) }, everything)
			return err
		},
		"assign in Update": func(repo repository, body []byte) error {
			var input Building
			require.NoError(t, json.Unmarshal(body, &input))
			_, err := repo.Update(ctx, "foo", func(b *Building) error { *b = input; return nil })
			return err
		},
	}
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		for name, put := range puts {
			for _, options := range [][]automap.Option{nil, {everything}} {
				bed.Reset()
				repo, _ := withFoo(t, bed)
				got := must.Fetch(t, repo, "foo", options...)
				slices.Reverse(got.Flats)
				body, err := json.Marshal(got)
				require.NoError(t, err)
				_, err = got.Flats[0].Mail.Append(ctx, letter("meanwhile"))
				require.NoError(t, err)
				require.NoError(t, put(repo, body), name)
				require.NoError(t, put(repo, body), name)

				b := must.Fetch(t, repo, "foo", everything)
				assert.Equal(t, []Mail{letter("foo")}, b.Mail.Items(), name)
				assert.Equal(t, []Mail{letter("102"), letter("meanwhile")}, b.Flats[0].Mail.Items(), name)
				assert.Equal(t, []Mail{letter("101")}, b.Flats[1].Mail.Items(), name)
				assert.Equal(t, []Person{person("102")}, b.Flats[0].Visitors.Items(), name)
			}
		}
	})
}

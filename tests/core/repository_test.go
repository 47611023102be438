package core_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func rename(name string) func(*Building) error {
	return func(b *Building) error {
		b.Name = name
		return nil
	}
}

func TestSaveCreatesOnceAndThenGuardsByRev(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, b := t.Context(), building()
		assert.Empty(t, b.Rev())
		repo := holding(t, bed.Backend, b)
		stale, created := must.Fetch(t, repo, "foo"), bed.Dump()
		require.NotEmpty(t, b.Rev())
		assert.ErrorIs(t, repo.Save(ctx, &Building{ID: "foo"}), automap.ErrExists)
		require.NoError(t, repo.Save(ctx, b))
		assert.Equal(t, stale.Rev(), b.Rev(), "a Save with no change keeps the rev")
		assert.Equal(t, created, bed.Dump())

		b.Flats[1].Bedrooms++
		require.NoError(t, repo.Save(ctx, b))
		assert.NotEqual(t, stale.Rev(), b.Rev())
		edited := bed.Dump()
		assert.ErrorIs(t, repo.Save(ctx, stale), automap.ErrConflict, "even with no change")
		stale.Mail.Add(Mail{})
		assert.ErrorIs(t, repo.Save(ctx, stale), automap.ErrConflict)
		assert.Equal(t, edited, bed.Dump())

		require.NoError(t, repo.Delete(ctx, "foo"))
		assert.ErrorIs(t, repo.Save(ctx, b), automap.ErrNotFound)
		assert.ErrorIs(t, testbed.ErrOf(b.Mail.Load(ctx)), automap.ErrNotFound)
		assert.Empty(t, bed.Dump())
		require.NoError(t, repo.Save(ctx, building()))
		assert.ErrorIs(t, repo.Save(ctx, b), automap.ErrConflict, "the new object is another one")
	})
}

func TestACopiedStructGoesStale(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		repo := holding(t, bed.Backend, building())
		b := must.Fetch(t, repo, "foo")
		b.Mail.Add(Mail{ID: "once"})
		twin := *b
		twin.Mail.Add(Mail{ID: "never"})
		require.NoError(t, repo.Save(t.Context(), b))
		assert.ErrorIs(t, repo.Save(t.Context(), &twin), automap.ErrConflict)
		assert.Equal(t, []Mail{{ID: "m0", Text: "notice"}, {ID: "once"}}, load(t, &b.Mail))
	})
}

func TestUpdate(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo := t.Context(), holding(t, bed.Backend, building())
		assert.ErrorIs(t, testbed.ErrOf(repo.Update(ctx, "none", rename("x"))), automap.ErrNotFound)

		calls, before, refusal := 0, bed.Dump(), errors.Join(automap.ErrConflict)
		_, err := repo.Update(ctx, "foo", func(b *Building) error {
			calls, b.Name = calls+1, "lost"
			return refusal
		})
		assert.Same(t, refusal, err)
		assert.Equal(t, 1, calls, "the callback's error is not retried, whatever its class")
		assert.Equal(t, before, bed.Dump())

		calls = 0
		b, err := repo.Update(ctx, "foo", func(b *Building) error {
			b.Mail.Add(Mail{ID: "once"})
			calls++
			if calls == 1 {
				return testbed.ErrOf(repo.Update(ctx, "foo", rename("between")))
			}
			return nil
		})
		require.NoError(t, err)
		assert.Equal(t, 2, calls)
		assert.Equal(t, "between", b.Name)
		assert.Len(t, load(t, &b.Mail), 2)

		b, err = repo.Update(ctx, "foo", func(b *Building) error {
			*b = Building{ID: "foo", Flats: automap.List[*Flat]{{ID: "102", Bedrooms: 9}}}
			return nil
		})
		require.NoError(t, err)
		assert.Len(t, load(t, &b.Flats[0].Mail), 2, "a zero lazy field leaves what is stored")
		assert.NoError(t, repo.Save(ctx, b))
		assert.Equal(t, []string{"102"}, flatIDs(must.Fetch(t, repo, "foo")))
	})
}

func TestUpdateRetriesUntilTheContextEnds(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		repo := holding(t, bed.Backend, building())
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		_, err := repo.Update(ctx, "foo", func(b *Building) error {
			b.Name = "lost"
			if b.Count == 3 {
				cancel()
			}
			return testbed.ErrOf(repo.Update(t.Context(), "foo", increment))
		})
		assert.ErrorIs(t, err, context.Canceled)
		assert.Empty(t, must.Fetch(t, repo, "foo").Name)
	})
}

func TestDeleteAndExists(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		repo := holding(t, bed.Backend, &Building{ID: "foo:flats", Flats: flats(1)})
		others := bed.Dump()
		exists := func() bool {
			found, err := repo.Exists(t.Context(), "foo")
			require.NoError(t, err)
			return found
		}
		assert.False(t, exists())
		assert.NoError(t, repo.Delete(t.Context(), "foo"))
		require.NoError(t, repo.Save(t.Context(), building()))
		assert.True(t, exists())
		// This struct knows none of the lists.
		require.NoError(t, must.Open[Keyed](t, bed.Backend, automap.WithName("building")).Delete(t.Context(), "foo"))
		assert.False(t, exists())
		assert.Equal(t, others, bed.Dump())
	})
}

func TestBadCallsAreInvalidAndWriteNothing(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo := t.Context(), holding(t, bed.Backend, building())
		before := bed.Dump()
		edited := func(edit func(*Building)) error {
			b := must.Fetch(t, repo, "foo")
			b.Name = "changed"
			edit(b)
			return repo.Save(ctx, b)
		}
		for _, c := range []struct {
			err   error
			cause string
		}{
			{repo.Save(ctx, nil), "nil"},
			{repo.Save(ctx, &Building{}), "id is empty"},
			{testbed.ErrOf(repo.Fetch(ctx, "")), "id is empty"},
			{testbed.ErrOf(repo.Exists(ctx, "")), "id is empty"},
			{repo.Delete(ctx, ""), "id is empty"},
			{testbed.ErrOf(repo.Fetch(ctx, "\xff")), "UTF-8"},
			{testbed.ErrOf(repo.Update(ctx, "foo", nil)), "nil"},
			{testbed.ErrOf(repo.Fetch(ctx, "foo", automap.With("flats.nope"))), "nope"},
			{testbed.ErrOf(repo.Fetch(ctx, "foo", automap.TTL(time.Hour))), "TTL"},
			{repo.Delete(ctx, "foo", automap.With("mail")), "With"},
			{edited(func(b *Building) { b.ID = "bar" }), "id was changed"},
			{edited(func(b *Building) { b.Flats[1] = nil }), "nil"},
			{edited(func(b *Building) { b.Flats = append(b.Flats, &Flat{}) }), "id is empty"},
			{edited(func(b *Building) { b.Flats = append(b.Flats, &Flat{ID: "101"}) }), `two items have the id "101"`},
			{edited(func(b *Building) { b.Flats = append(b.Flats, b.Flats[0]) }), `two items have the id "102"`},
			{edited(func(b *Building) { b.Visitors.Set([]Person{{ID: "x"}, {ID: "x"}}) }), `two items have the id "x"`},
			{edited(func(b *Building) { b.Visitors.Add(Person{}) }), "id is empty"},
			{edited(func(b *Building) { b.Flats[0].ID = "103" }), "does not move"},
			{edited(func(b *Building) { b.Mail = b.Flats[0].Mail }), "does not move"},
			{repo.Save(ctx, &Building{ID: "bar", Flats: must.Fetch(t, repo, "foo").Flats}), "does not move"},
			{testbed.ErrOf(new(Building).Mail.Load(ctx)), "save its object first"},
			{testbed.ErrOf(repo.Update(ctx, "foo", func(b *Building) error { return testbed.ErrOf(b.Mail.Append(ctx, Mail{})) })), "Add"},
		} {
			assert.ErrorIs(t, c.err, automap.ErrInvalid, c.cause)
			assert.ErrorContains(t, c.err, c.cause)
		}
		assert.Equal(t, before, bed.Dump())
	})
}

func TestACancelledContextWritesNothing(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		repo, fresh := holding(t, bed.Backend, building()), &Building{ID: "bar"}
		before := bed.Dump()
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		for _, err := range []error{
			repo.Save(ctx, fresh), repo.Delete(ctx, "foo"), testbed.ErrOf(repo.Fetch(ctx, "foo")), testbed.ErrOf(repo.Update(ctx, "foo", increment)),
		} {
			assert.ErrorIs(t, err, context.Canceled)
			assert.NotErrorIs(t, err, automap.ErrOutcomeUnknown)
		}
		assert.Equal(t, before, bed.Dump())
		assert.NoError(t, repo.Save(t.Context(), fresh))
	})
}

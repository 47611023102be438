package service_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestATypoListsTheValidNames(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		repo, calls := withFoo(t, bed)
		inBuilding, inFlat := `["flats" "visitors" "mail"]`, `["mail" "visitors"]`
		for _, c := range []struct {
			err        error
			typo, says string
		}{
			{testbed.ErrOf(automap.Open[Mailbox](repo, automap.Path{"foo", "mial"})), "mial", inBuilding},
			{testbed.ErrOf(automap.Open[Mailbox](repo, automap.Path{"foo", "Mail"})), "Mail", inBuilding},
			{testbed.ErrOf(automap.Open[Mailbox](repo, automap.Path{"foo", "flats", "101", "post"})), "post", inFlat},
			{testbed.ErrOf(automap.FetchItem[Flat](ctx, repo, automap.Path{"foo", "flat", "101"})), "flat", inBuilding},
			{testbed.ErrOf(automap.FetchItem[Flat](ctx, repo, flatPath("101"), automap.With("flats"))), "flats", inFlat},
			{testbed.ErrOf(automap.UpdateItem(ctx, repo, automap.Path{"foo", "name", "101"}, addBedroom)), "name", inBuilding},
			{testbed.ErrOf(repo.Fetch(ctx, "foo", automap.With("visitor"))), "visitor", inBuilding},
			{testbed.ErrOf(repo.Fetch(ctx, "foo", automap.With("flats."))), "", inFlat},
			{testbed.ErrOf(repo.FetchMany(ctx, nil, automap.With("mail", "flats.male"))), "male", inFlat},
			{testbed.ErrOf(repo.Update(ctx, "foo", func(*Building) error { return nil }, automap.With("x"))), "x", inBuilding},
		} {
			require.ErrorIs(t, c.err, automap.ErrInvalid, c.typo)
			assert.ErrorContains(t, c.err, `"`+c.typo+`"`)
			assert.ErrorContains(t, c.err, c.says)
		}
		assert.Zero(t, calls.RoundTrips())
	})
}

func TestAPathOfTheWrongShapeIsInvalid(t *testing.T) {
	repo, calls := withFoo(t, testbed.Memory.New(t))
	for _, path := range []automap.Path{
		nil, {"foo"}, {"", "mail"}, {"foo", "flats"}, {"foo", "visitors"}, {"foo", "visitors", "foo"},
		{"foo", "flats", "", "mail"}, {"foo", "mail", "0"},
	} {
		_, err := automap.Open[Mailbox](repo, path)
		assert.ErrorIs(t, err, automap.ErrInvalid, "Open %q", path)
		_, err = automap.FetchItem[Flat](t.Context(), repo, path)
		assert.ErrorIs(t, err, automap.ErrInvalid, "FetchItem %q", path)
	}
	assert.Zero(t, calls.RoundTrips())
}

func TestAnyIDCanBeOnAPath(t *testing.T) {
	ids := []string{"a", "a:mail", "a%3Amail", "{b} *", "ü\n\"\\", "<&>\u2028"}
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[Building](t, bed.Backend)
		for _, id := range ids {
			b := &Building{ID: id}
			for _, id := range ids {
				b.Flats = append(b.Flats, &Flat{ID: id})
			}
			require.NoError(t, repo.Save(t.Context(), b))
			for _, flat := range ids {
				n, err := must.OpenField[Mailbox](t, repo, id, "flats", flat, "mail").Append(t.Context(), letter(id+flat))
				require.NoError(t, err)
				assert.Equal(t, 1, n)
			}
		}
		all := must.Collect(t, repo.All(t.Context(), everything))
		assert.Len(t, all, len(ids))
		for _, b := range all {
			for _, f := range b.Flats {
				assert.Equal(t, []Mail{letter(b.ID + f.ID)}, f.Mail.Items())
			}
			require.NoError(t, repo.Delete(t.Context(), b.ID))
		}
		assert.Empty(t, bed.Keys())
	})
}

package service_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func saveBuildings(t *testing.T, repo *automap.Repository[Building], n int) (ids []string) {
	t.Helper()
	for _, b := range numbered(n, newBuilding) {
		require.NoError(t, repo.Save(t.Context(), b))
		ids = append(ids, b.ID)
	}
	return ids
}

func TestFetchManyTakesTheRoundTripsOfOneFetch(t *testing.T) {
	testbed.EachSlow(t, func(t *testing.T, bed *testbed.Bed) {
		repo, calls := must.OpenCounted[Building](t, bed.Backend)
		ids := saveBuildings(t, repo, 500)
		for _, options := range [][]automap.Option{nil, {everything}} {
			calls.Reset()
			_, err := repo.Fetch(t.Context(), "0", options...)
			require.NoError(t, err)
			one := calls.RoundTrips()

			calls.Reset()
			all, err := repo.FetchMany(t.Context(), ids, options...)
			require.NoError(t, err)
			assert.Equal(t, one, calls.RoundTrips())
			require.Len(t, all, len(ids))
			for i, b := range all {
				require.Equal(t, ids[i], b.ID)
				require.Len(t, b.Flats, 2)
				require.Equal(t, options != nil, b.Flats[1].Mail.Loaded())
			}
		}
	})
}

func TestFetchManyKeepsOrderGapsAndRepeats(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		repo, calls := must.OpenCounted[Building](t, bed.Backend)
		saveBuildings(t, repo, 2)
		got, err := repo.FetchMany(t.Context(), []string{"1", "missing", "0", "1"})
		require.NoError(t, err)
		require.Len(t, got, 4)
		assert.Nil(t, got[1])
		assert.Equal(t, []string{"1", "0", "1"}, []string{got[0].ID, got[2].ID, got[3].ID})
		got[0].Flats[0].Bedrooms = 9
		assert.Zero(t, got[3].Flats[0].Bedrooms, "each is a copy of its own")
		assert.NoError(t, repo.Save(t.Context(), got[0]))

		calls.Reset()
		got, err = repo.FetchMany(t.Context(), nil)
		require.NoError(t, err)
		assert.Empty(t, got)
		_, err = repo.FetchMany(t.Context(), []string{"0", ""})
		assert.ErrorIs(t, err, automap.ErrInvalid)
		assert.Zero(t, calls.RoundTrips())
	})
}

func TestAllYieldsEachObjectOfItsCollectionOnce(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[Building](t, bed.Backend)
		neighbour := must.Open[Building](t, bed.Backend, automap.WithName("buildings"))
		require.NoError(t, neighbour.Save(t.Context(), newBuilding("other")))
		want := saveBuildings(t, repo, 120)
		bed.Load(backend.Dump{bed.RootKey("building", "foo"): {Type: backend.TypeString, String: "{"}})

		var got []string
		var errs []error
		for b, err := range repo.All(t.Context()) {
			if err != nil {
				errs = append(errs, err)
				continue
			}
			got = append(got, b.ID)
		}
		assert.ElementsMatch(t, want, got)
		require.Len(t, errs, 1)
		assert.ErrorIs(t, errs[0], automap.ErrCorrupt)
		assert.ErrorContains(t, errs[0], bed.RootKey("building", "foo"))

		_, err := repo.FetchMany(t.Context(), []string{"0", "foo"})
		assert.ErrorIs(t, err, automap.ErrCorrupt)
	})
}

func TestWithLoadsOnlyWhatItNames(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		repo, calls := withFoo(t, bed)
		b := must.Fetch(t, repo, "foo", automap.With("flats.visitors"), automap.With("mail"))
		assert.Equal(t, 2, calls.RoundTrips())
		assert.Equal(t, []Mail{letter("foo")}, b.Mail.Items())
		assert.False(t, b.Visitors.Loaded())
		for _, f := range b.Flats {
			assert.Equal(t, []Person{person(f.ID)}, f.Visitors.Items())
			assert.False(t, f.Mail.Loaded())
		}
	})
}

// After each of the first reads, a writer adds one to the count and to every list.
func TestWithLoadsInTheSameSnapshot(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		writer, _ := withFoo(t, bed)
		reader, calls := must.OpenCounted[Building](t, bed.Backend)
		writes := 0
		calls.SetHooks(testbed.Hooks{AfterRead: func([]backend.ReadPlan, []backend.ReadResult) error {
			writes++
			_, err := writer.Update(t.Context(), "foo", func(b *Building) error {
				b.Count++
				visitor := numbered(writes, person)[writes-1]
				b.Visitors.Add(visitor)
				b.Flats[1].Visitors.Add(visitor)
				b.Flats[1].Mail.Add(Mail{})
				return nil
			})
			return err
		}})
		b := must.Fetch(t, reader, "foo", everything)
		require.Greater(t, writes, 1)
		want := int(b.Count) + 1
		assert.Len(t, b.Visitors.Items(), want)
		assert.Len(t, b.Flats[1].Visitors.Items(), want)
		assert.Len(t, b.Flats[1].Mail.Items(), want)
	})
}

package service_test

import (
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestAppendConflictsWithNobody(t *testing.T) {
	const writers, each = 8, 10
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		repo, calls := withFoo(t, bed)
		b := must.Fetch(t, repo, "foo", everything)
		calls.Reset()
		mail := must.OpenField[Mailbox](t, repo, "foo", "flats", "101", "mail")
		lengths := make([]int, writers*each)
		var group errgroup.Group
		group.SetLimit(writers)
		for i := range lengths {
			group.Go(func() (err error) {
				lengths[i], err = mail.Append(t.Context(), letter(strconv.Itoa(i)))
				return err
			})
		}
		require.NoError(t, group.Wait())
		assert.Equal(t, len(lengths), calls.RoundTrips())

		b.Flats[0].Mail.Add(letter("last"))
		require.NoError(t, repo.Save(t.Context(), b))
		stored := must.Collect(t, mail.All(t.Context()))
		require.Len(t, stored, len(lengths)+2)
		for i, length := range lengths {
			assert.Equal(t, strconv.Itoa(i), stored[length-1].Text)
		}
	})
}

func TestRange(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[Building](t, bed.Backend)
		b := &Building{ID: "foo", Mail: automap.AppendListOf(numbered(5, letter)...)}
		require.NoError(t, repo.Save(t.Context(), b))
		for _, c := range []struct {
			offset, limit int
			want          string
		}{
			{0, 2, "01"}, {3, 9, "34"}, {5, 1, ""}, {0, 0, ""}, {-1, 0, ""}, {-2, 2, "34"}, {-2, 9, "34"}, {-3, 1, "2"},
			{-9, 9, "01234"}, {-9, 2, ""}, {1, math.MaxInt, "1234"}, {math.MaxInt, math.MaxInt, ""}, {math.MinInt, 1, ""},
		} {
			page, err := b.Mail.Range(t.Context(), c.offset, c.limit)
			require.NoError(t, err)
			got := ""
			for _, m := range page {
				got += m.Text
			}
			assert.Equal(t, c.want, got, "Range(%d, %d)", c.offset, c.limit)
		}
		_, err := b.Mail.Range(t.Context(), 0, -1)
		assert.ErrorIs(t, err, automap.ErrInvalid)
	})
}

func TestAppendListAllYieldsWhatWasThereAtTheStart(t *testing.T) {
	want := numbered(1000, letter)
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		repo, calls := must.OpenCounted[Building](t, bed.Backend)
		b := &Building{ID: "foo", Mail: automap.AppendListOf(want...)}
		require.NoError(t, repo.Save(t.Context(), b))
		var got []Mail
		for m, err := range b.Mail.All(t.Context()) {
			require.NoError(t, err)
			got = append(got, m)
			if len(got)%100 == 1 {
				_, err = b.Mail.Append(t.Context(), letter("late"))
				require.NoError(t, err)
			}
		}
		assert.Equal(t, want, got)
		assert.Greater(t, len(calls.Reads()), 1, "it reads in pages")

		calls.Reset()
		for range b.Mail.All(t.Context()) {
			break
		}
		assert.Equal(t, 1, calls.RoundTrips())
	})
}

func TestAppendListAllNoticesThatItsListWasReplaced(t *testing.T) {
	old := numbered(1000, letter)
	others := numbered(1000, func(id string) Mail { return letter("new " + id) })
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[Building](t, bed.Backend)
		for name, c := range map[string]struct {
			entries []Mail
			want    error
		}{
			"emptied":        {nil, automap.ErrConflict},
			"cut short":      {old[:900], automap.ErrConflict},
			"shifted":        {slices.Concat(old[1:], others), automap.ErrConflict},
			"as long":        {others, automap.ErrConflict},
			"only continued": {slices.Concat(old, others), nil},
		} {
			b := &Building{ID: "foo", Mail: automap.AppendListOf(old...)}
			require.NoError(t, repo.Replace(t.Context(), b))
			var got []Mail
			var last error
			for m, err := range b.Mail.All(t.Context()) {
				if last = err; err == nil {
					got = append(got, m)
				}
				if len(got) == 1 {
					require.NoError(t, repo.Replace(t.Context(), &Building{ID: "foo", Mail: automap.AppendListOf(c.entries...)}))
				}
			}
			assert.ErrorIs(t, last, c.want, name)
			assert.True(t, slices.Equal(old[:len(got)], got), name)
			assert.Equal(t, c.want == nil, len(got) == len(old), name)
		}
	})
}

func TestLazyListReadsWhatIsStoredNow(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		repo, _ := withFoo(t, bed)
		early := must.Fetch(t, repo, "foo")
		early.Visitors.Add(person("unsaved"))
		want := numbered(1000, person)
		slices.Reverse(want)
		_, err := repo.Update(ctx, "foo", func(b *Building) error { b.Visitors.Set(want); return nil })
		require.NoError(t, err)

		n, err := early.Visitors.Len(ctx)
		require.NoError(t, err)
		assert.Equal(t, len(want), n)
		got, err := early.Visitors.Get(ctx, "7")
		require.NoError(t, err)
		assert.Equal(t, person("7"), got)
		_, err = early.Visitors.Get(ctx, "unsaved")
		assert.ErrorIs(t, err, automap.ErrNotFound)
		assert.Equal(t, want, must.Collect(t, early.Visitors.All(ctx)))
		assert.ErrorIs(t, repo.Save(ctx, early), automap.ErrConflict, "a lazy read does not advance the rev")
	})
}

func TestLazyListAllYieldsEachLastingItemOnceBesideAWriter(t *testing.T) {
	people := numbered(600, person)
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[Building](t, bed.Backend)
		b := &Building{ID: "foo", Visitors: automap.LazyListOf(people...)}
		require.NoError(t, repo.Save(t.Context(), b))
		var got []Person
		for p, err := range must.OpenField[Visitors](t, repo, "foo", "visitors").All(t.Context()) {
			require.NoError(t, err)
			got = append(got, p)
			if len(got) == 1 {
				kept := slices.Clone(people[:300])
				slices.Reverse(kept)
				b.Visitors.Set(kept)
				require.NoError(t, repo.Save(t.Context(), b))
			}
		}
		assert.ElementsMatch(t, people[:300], got)
	})
}

func TestListsAreNotFoundOnceTheirOwnerIsGone(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		repo, _ := withFoo(t, bed)
		check := func(mail *Mailbox, visitors *Visitors) {
			before := bed.Dump()
			errs := []error{
				testbed.ErrOf(mail.Append(ctx, Mail{})), testbed.ErrOf(mail.Append(ctx)), testbed.ErrOf(mail.Range(ctx, 0, 1)), testbed.ErrOf(mail.Len(ctx)),
				testbed.ErrOf(mail.Load(ctx)), testbed.ErrOf(visitors.Get(ctx, "101")), testbed.ErrOf(visitors.Len(ctx)), testbed.ErrOf(visitors.Load(ctx)),
			}
			for _, err := range mail.All(ctx) {
				errs = append(errs, err)
			}
			for _, err := range visitors.All(ctx) {
				errs = append(errs, err)
			}
			require.Len(t, errs, 10)
			for i, err := range errs {
				assert.ErrorIs(t, err, automap.ErrNotFound, "call %d", i)
			}
			assert.Equal(t, before, bed.Dump())
		}
		old := must.Fetch(t, repo, "foo")
		_, err := repo.Update(ctx, "foo", func(b *Building) error { b.Flats = b.Flats[1:]; return nil })
		require.NoError(t, err)
		check(&old.Flats[0].Mail, &old.Flats[0].Visitors)
		require.NoError(t, repo.Delete(ctx, "foo"))
		check(&old.Mail, &old.Visitors)
		check(&old.Flats[1].Mail, &old.Flats[1].Visitors)
	})
}

package service_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func flatPath(id string) automap.Path { return automap.Path{"foo", "flats", id} }

func addBedroom(f *Flat) error {
	f.Bedrooms++
	return nil
}

func TestFetchItem(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		repo, calls := withFoo(t, bed)
		flat, err := automap.FetchItem[Flat](t.Context(), repo, flatPath("102"))
		require.NoError(t, err)
		assert.Equal(t, 1, calls.RoundTrips())
		assert.False(t, flat.Mail.Loaded())
		assert.Equal(t, []Mail{letter("102")}, must.Collect(t, flat.Mail.All(t.Context())))

		flat, err = automap.FetchItem[Flat](t.Context(), repo, flatPath("101"), automap.With("visitors"))
		require.NoError(t, err)
		assert.Equal(t, []Person{person("101")}, flat.Visitors.Items())

		visitor, err := automap.FetchItem[Person](t.Context(), repo, append(flatPath("101"), "visitors", "101"))
		require.NoError(t, err)
		assert.Equal(t, person("101"), *visitor)

		for _, path := range []automap.Path{
			{"bar", "visitors", "foo"}, {"foo", "visitors", "101"}, {"foo", "flats", "103", "visitors", "101"},
		} {
			_, err = automap.FetchItem[Person](t.Context(), repo, path)
			assert.ErrorIs(t, err, automap.ErrNotFound, "%q", path)
		}
	})
}

func TestUpdateItemChangesOneItemAndTheRev(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		repo, _ := withFoo(t, bed)
		stale := must.Fetch(t, repo, "foo")
		flat, err := automap.UpdateItem(t.Context(), repo, flatPath("101"), func(f *Flat) error {
			f.Mail.Add(letter("more"))
			f.Visitors.Remove("101")
			return addBedroom(f)
		})
		require.NoError(t, err)
		assert.Equal(t, 1, flat.Bedrooms)

		b := must.Fetch(t, repo, "foo", everything)
		assert.Equal(t, []int{1, 0}, []int{b.Flats[0].Bedrooms, b.Flats[1].Bedrooms})
		assert.Equal(t, []Mail{letter("101"), letter("more")}, b.Flats[0].Mail.Items())
		assert.Empty(t, b.Flats[0].Visitors.Items())
		stale.Name = "stale"
		assert.ErrorIs(t, repo.Save(t.Context(), stale), automap.ErrConflict)
	})
}

func TestUpdateItemThatWritesNothing(t *testing.T) {
	errRefused := errors.New("refused")
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		repo, _ := withFoo(t, bed)
		before := bed.Dump()
		for name, c := range map[string]struct {
			id   string
			fn   func(*Flat) error
			want error
		}{
			"no change":      {"101", func(*Flat) error { return nil }, nil},
			"same by value":  {"101", func(f *Flat) error { *f = Flat{ID: "101"}; return nil }, nil},
			"missing item":   {"103", addBedroom, automap.ErrNotFound},
			"callback fails": {"101", func(f *Flat) error { f.Bedrooms++; return errRefused }, errRefused},
			"id changed":     {"101", func(f *Flat) error { f.ID = "103"; return nil }, automap.ErrInvalid},
			"append inside":  {"101", func(f *Flat) error { _, err := f.Mail.Append(t.Context(), Mail{}); return err }, automap.ErrInvalid},
		} {
			_, err := automap.UpdateItem(t.Context(), repo, flatPath(c.id), c.fn)
			assert.ErrorIs(t, err, c.want, name)
			assert.Equal(t, before, bed.Dump(), name)
		}
	})
}

// The rival writes between UpdateItem's read and its write.
func TestUpdateItemBesideARival(t *testing.T) {
	type repository = *automap.Repository[Building]
	updateItem := func(id string) func(repository) error {
		return func(repo repository) error {
			_, err := automap.UpdateItem(t.Context(), repo, flatPath(id), addBedroom)
			return err
		}
	}
	update := func(edit func(*Building)) func(repository) error {
		return func(repo repository) error {
			_, err := repo.Update(t.Context(), "foo", func(b *Building) error { edit(b); return nil })
			return err
		}
	}
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		for name, c := range map[string]struct {
			rival func(repository) error
			runs  int
			want  map[string]int
		}{
			"on another item": {updateItem("102"), 1, map[string]int{"101": 1, "102": 1}},
			"on the root":     {update(func(b *Building) { b.Count++ }), 1, map[string]int{"101": 1, "102": 0}},
			"on this item":    {updateItem("101"), 2, map[string]int{"101": 2, "102": 0}},
			"removing it":     {update(func(b *Building) { b.Flats = b.Flats[1:] }), 1, map[string]int{"102": 0}},
		} {
			bed.Reset()
			repo, _ := withFoo(t, bed)
			runs := 0
			_, err := automap.UpdateItem(t.Context(), repo, flatPath("101"), func(f *Flat) error {
				runs++
				if runs == 1 {
					require.NoError(t, c.rival(repo), name)
				}
				return addBedroom(f)
			})
			if _, stays := c.want["101"]; stays {
				require.NoError(t, err, name)
			} else {
				require.ErrorIs(t, err, automap.ErrNotFound, name)
			}
			assert.Equal(t, c.runs, runs, name)
			got := map[string]int{}
			for _, f := range must.Fetch(t, repo, "foo").Flats {
				got[f.ID] = f.Bedrooms
			}
			assert.Equal(t, c.want, got, name)
		}
	})
}

func TestUpdateItemsOfOneObjectNeverRetry(t *testing.T) {
	const writers = 8
	rounds := testbed.Scale(5, 20)
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		repo, calls := must.OpenCounted[Building](t, bed.Backend)
		flats := numbered(writers, func(id string) *Flat { return &Flat{ID: id} })
		require.NoError(t, repo.Save(t.Context(), &Building{ID: "foo", Flats: flats}))
		calls.Reset()
		var group errgroup.Group
		for _, flat := range flats {
			group.Go(func() (err error) {
				for i := 0; i < rounds && err == nil; i++ {
					_, err = automap.UpdateItem(t.Context(), repo, flatPath(flat.ID), func(f *Flat) error {
						f.Visitors.Add(numbered(i+1, person)[i])
						return addBedroom(f)
					})
				}
				return err
			})
		}
		require.NoError(t, group.Wait())
		assert.Len(t, calls.Writes(), writers*rounds)
		for _, f := range must.Fetch(t, repo, "foo", everything).Flats {
			assert.Equal(t, rounds, f.Bedrooms)
			assert.Equal(t, numbered(rounds, person), f.Visitors.Items())
		}
	})
}

func TestOneItemAccessMovesTheSameDataAtAnySize(t *testing.T) {
	type traffic struct{ roundTrips, valuesRead, valuesWritten int }
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		measure := func(size int) map[string]traffic {
			bed.Reset()
			ctx := t.Context()
			repo, calls := must.OpenCounted[Building](t, bed.Backend)
			b := &Building{ID: "foo", Flats: numbered(size, func(id string) *Flat { return &Flat{ID: id} })}
			b.Mail.Add(numbered(size, letter)...)
			b.Visitors.Add(numbered(size, person)...)
			require.NoError(t, repo.Save(ctx, b))
			got := map[string]traffic{}
			step := func(name string, run func() error) {
				var sum traffic
				calls.Reset()
				calls.SetHooks(testbed.Hooks{AfterRead: func(_ []backend.ReadPlan, results []backend.ReadResult) error {
					for _, result := range results {
						for _, reply := range result.Replies {
							sum.valuesRead += len(reply)
						}
					}
					return nil
				}})
				require.NoError(t, run(), name)
				for _, plan := range calls.Writes() {
					for _, op := range append(plan.Guards, plan.Ops...) {
						sum.valuesWritten += 1 + len(op.Args)
					}
				}
				sum.roundTrips = calls.RoundTrips()
				got[name] = sum
			}
			step("Save an entry", func() error { b.Mail.Add(Mail{}); return repo.Save(ctx, b) })
			step("Save an item", func() error { b.Visitors.Add(person("new")); return repo.Save(ctx, b) })
			step("Append", func() error {
				_, err := must.OpenField[Mailbox](t, repo, "foo", "mail").Append(ctx, Mail{})
				return err
			})
			step("Get", func() error { _, err := must.OpenField[Visitors](t, repo, "foo", "visitors").Get(ctx, "1"); return err })
			step("FetchItem", func() error { _, err := automap.FetchItem[Flat](ctx, repo, flatPath("1")); return err })
			step("UpdateItem", func() error { _, err := automap.UpdateItem(ctx, repo, flatPath("1"), addBedroom); return err })
			return got
		}
		assert.Equal(t, measure(2), measure(500))
	})
}

package expiry_test

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestKeysMadeLaterGoWithTheirObject(t *testing.T) {
	t.Parallel()
	together(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo := t.Context(), must.Open[Hotel](t, bed.Backend, named, automap.WithTTL(2*time.Second))
		h := &Hotel{ID: "a", Code: "c", Rooms: automap.List[*Room]{{ID: "1"}}}
		require.NoError(t, repo.Save(ctx, h))
		bed.Pass(time.Second)
		_, mailErr := h.Rooms[0].Mail.Append(ctx, "hello")
		_, counterErr := h.Visits.Incr(ctx, 1)
		require.NoError(t, errors.Join(mailErr, counterErr))

		bed.Pass(time.Second)
		assert.Empty(t, bed.DumpObjects("x"))
		_, err := h.Visits.Incr(ctx, 1)
		assert.ErrorIs(t, err, automap.ErrNotFound)
		h.Name = "stale"
		assert.ErrorIs(t, repo.Save(ctx, h), automap.ErrNotFound)
		assert.Empty(t, bed.DumpObjects("x"))
		assert.NoError(t, repo.Save(ctx, &Hotel{ID: "b", Code: "c"}), "the unique value is free")
	})
}

func TestEditsKeepTheDeadline(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo := t.Context(), must.Open[Hotel](t, bed.Backend, named, automap.WithTTL(time.Minute))
		h, at := &Hotel{ID: "a"}, inHours(1)
		require.NoError(t, repo.Save(ctx, h, automap.ExpireAt(at)))
		update := func(fn func(*Hotel)) func() error {
			return func() error { return testbed.ErrOf(repo.Update(ctx, "a", func(h *Hotel) error { fn(h); return nil })) }
		}
		for _, step := range []struct {
			name string
			edit func() error
		}{
			{"root", func() error { h.Name = "n"; return repo.Save(ctx, h) }},
			{"indexed value", update(func(h *Hotel) { h.Code = "c" })},
			{"first item", update(func(h *Hotel) { h.Rooms = append(h.Rooms, room("1", room("2"))) })},
			{"only item swapped", update(func(h *Hotel) { h.Rooms[0] = room("3") })},
			{"unloaded list", update(func(h *Hotel) { h.Annex.Add(room("4")); h.Mail.Add("m") })},
			{"list set whole", update(func(h *Hotel) { h.Annex.Set([]*Room{room("5")}) })},
			{"UpdateItem", func() error {
				return testbed.ErrOf(automap.UpdateItem(ctx, repo, automap.Path{"a", "annex", "5"}, func(r *Room) error { r.Parts.Add(room("6")); return nil }))
			}},
			{"live fields", func() error {
				return errors.Join(testbed.ErrOf(h.Visits.Incr(ctx, 1)), h.Motto.Put(ctx, "m"), testbed.ErrOf(h.Staff.Insert(ctx, "s")),
					h.Prices.Put(ctx, "p", 1), h.Scores.Put(ctx, "s", 1))
			}},
			{"cleared and written", func() error {
				return errors.Join(h.Visits.Clear(ctx), testbed.ErrOf(h.Visits.Incr(ctx, 1)), h.Motto.Put(ctx, "n"))
			}},
			{"live fields assigned", update(func(h *Hotel) { h.Visits, h.Staff = automap.CounterOf(7), automap.SetOf("t") })},
			{"Replace", func() error { return repo.Replace(ctx, &Hotel{ID: "a", Rooms: automap.List[*Room]{room("7")}}) }},
			{"Upsert", func() error {
				return testbed.ErrOf(repo.Upsert(ctx, "a", func(h *Hotel) error { h.Name = "u"; return nil }))
			}},
		} {
			before := bed.Dump()
			require.NoError(t, step.edit(), step.name)
			require.NotEqual(t, before, bed.Dump(), step.name)
			require.Equal(t, at, deadline(t, bed, repo), step.name)
		}
	})
}

func fullHotel() *Hotel {
	return &Hotel{
		ID: "a", Code: "c", Rooms: automap.List[*Room]{room("1", room("2"))}, Annex: automap.LazyListOf(room("3", room("4", room("5")))),
		Mail: automap.AppendListOf("m"), Visits: automap.CounterOf(1), Motto: automap.ValueOf("m"), Staff: automap.SetOf("s"),
		Prices: automap.MapOf(map[string]int{"p": 1}),
	}
}

func TestNewDeadlineReachesEveryKey(t *testing.T) {
	// Bare stands for an older program, which knows none of the fields.
	type Bare struct {
		automap.Root
		ID string `json:"id"`
	}
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo, cached := t.Context(), must.Open[Hotel](t, bed.Backend, named), must.Open[Hotel](t, bed.Backend, named, automap.WithCache(automap.CacheConfig{}))
		keep := func(*Hotel) error { return nil }
		for name, write := range map[string]func(*Hotel, automap.Option) error{
			"Save":   func(h *Hotel, o automap.Option) error { return repo.Save(ctx, h, o) },
			"Commit": func(h *Hotel, o automap.Option) error { return automap.Commit(ctx, repo.Saving(h, o)) },
			"Update": func(_ *Hotel, o automap.Option) error { return testbed.ErrOf(repo.Update(ctx, "a", keep, o)) },
			"cached": func(_ *Hotel, o automap.Option) error { return testbed.ErrOf(cached.Update(ctx, "a", keep, o)) },
			"Replace": func(_ *Hotel, o automap.Option) error {
				return repo.Replace(ctx, &Hotel{ID: "a", Rooms: automap.List[*Room]{{ID: "1"}}}, o)
			},
			"UpdateWhere": func(_ *Hotel, o automap.Option) error {
				return testbed.ErrOf(repo.UpdateWhere(ctx, automap.Query{Field: "code"}, keep, o))
			},
			"unknown fields": func(_ *Hotel, o automap.Option) error {
				return must.Open[Bare](t, bed.Backend, named).Replace(ctx, &Bare{ID: "a"}, o)
			},
		} {
			t.Run(name, func(t *testing.T) {
				bed.Reset()
				require.NoError(t, repo.Save(ctx, fullHotel()))
				keys, rev := len(bed.DumpObjects("x")), ""
				set := func(o automap.Option) time.Time {
					h, err := repo.Fetch(ctx, "a")
					require.NoError(t, err)
					require.NotEqual(t, rev, h.Rev(), "a new deadline is a new rev")
					rev = h.Rev()
					require.NoError(t, write(h, o))
					require.Len(t, bed.DumpObjects("x"), keys)
					return deadline(t, bed, repo)
				}
				at := inHours(5)
				assert.Equal(t, at, set(automap.ExpireAt(at)))
				assert.WithinDuration(t, inHours(1), set(automap.TTL(time.Hour)), time.Minute)
				assert.Zero(t, set(automap.Persist()))
				h, err := repo.Fetch(ctx, "a")
				require.NoError(t, err)
				require.NoError(t, write(h, automap.ExpireAt(inHours(-1))))
				assert.Empty(t, bed.DumpObjects("x"))
			})
		}
	})
}

func TestDeadlineChangesBesideOtherWrites(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		counting, rival := testbed.Count(bed.Backend), must.Open[Hotel](t, bed.Other(), named)
		ctx, repo := t.Context(), must.Open[Hotel](t, counting, named)
		h := &Hotel{ID: "a", Annex: automap.LazyListOf(&Room{ID: "1"})}
		require.NoError(t, rival.Save(ctx, h, automap.TTL(time.Hour)))
		mail := must.OpenField[automap.AppendList[string]](t, rival, "a", "annex", "1", "mail")
		for i, intrude := range []func() error{
			func() error { return testbed.ErrOf(mail.Append(ctx, "first")) },
			func() error { return testbed.ErrOf(h.Staff.Insert(ctx, "first")) },
			func() error {
				return testbed.ErrOf(automap.UpdateItem(ctx, rival, automap.Path{"a", "annex", "1"}, func(r *Room) error { r.Parts.Add(room("2")); return nil }))
			},
		} {
			counting.SetHooks(testbed.Hooks{BeforeWrite: func(backend.WritePlan) error {
				counting.SetHooks(testbed.Hooks{})
				require.NoError(t, intrude())
				return nil
			}})
			at := inHours(2 + i)
			_, err := repo.Update(ctx, "a", func(*Hotel) error { return nil }, automap.ExpireAt(at))
			require.NoError(t, err)
			assert.Equal(t, at, deadline(t, bed, repo))
		}
		// This handle dates from the first deadline.
		require.NoError(t, testbed.ErrOf(h.Visits.Incr(ctx, 1)))
		deadline(t, bed, repo)
	})
}

func TestObjectsOfACommitKeepTheirOwnDeadlines(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo := t.Context(), must.Open[Hotel](t, bed.Backend, named)
		a, b, soon, later := &Hotel{ID: "a"}, &Hotel{ID: "b"}, inHours(1), inHours(2)
		require.NoError(t, automap.Commit(ctx, repo.Saving(a, automap.ExpireAt(soon)), repo.Saving(b)))
		a.Mail.Add("m")
		b.Mail.Add("m")
		require.NoError(t, automap.Commit(ctx, repo.Saving(a), repo.Saving(&Hotel{ID: "c"}), repo.Saving(b), repo.Saving(&Hotel{ID: "d"}, automap.ExpireAt(later))))
		for key, entry := range bed.DumpObjects("x") {
			assert.Equal(t, map[string]int64{"x:a": soon.UnixMilli(), "x:d": later.UnixMilli()}[key[:3]], entry.Deadline, key)
		}
	})
}

func TestOptionsOverrideTheDefault(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo := t.Context(), must.Open[Hotel](t, bed.Backend, named, automap.WithTTL(time.Hour))
		for _, tc := range []struct {
			option automap.Option
			want   time.Time
		}{
			{automap.Option{}, inHours(1)},
			{automap.TTL(2 * time.Hour), inHours(2)},
			{automap.TTL(math.MaxInt64), time.Now().Add(math.MaxInt64)},
			{automap.Persist(), time.Time{}},
			{automap.ExpireAt(time.Unix(1<<55, 0)), time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)},
		} {
			require.NoError(t, repo.Replace(ctx, fullHotel(), tc.option))
			assert.WithinDuration(t, tc.want, deadline(t, bed, repo), time.Minute)
			require.NoError(t, repo.Delete(ctx, "a"))
		}
		for _, past := range []automap.Option{automap.ExpireAt(time.Unix(-5, 0)), automap.TTL(time.Nanosecond)} {
			require.NoError(t, repo.Save(ctx, fullHotel(), past))
			bed.Pass(time.Millisecond)
			assert.Empty(t, bed.DumpObjects("x"))
		}
		assert.ErrorIs(t, testbed.ErrOf(repo.Deadline(ctx, "a")), automap.ErrNotFound)
	})
}

func TestBadExpiryIsRefused(t *testing.T) {
	bed := testbed.Memory.New(t)
	repo := must.Open[Hotel](t, bed.Backend, named)
	for _, options := range [][]automap.Option{
		{automap.TTL(0)}, {automap.TTL(-time.Second)}, {automap.ExpireAt(time.Time{})}, {automap.TTL(time.Hour), automap.Persist()},
	} {
		assert.ErrorIs(t, repo.Save(t.Context(), &Hotel{ID: "a"}, options...), automap.ErrInvalid)
	}
	assert.ErrorIs(t, testbed.ErrOf(repo.Fetch(t.Context(), "a", automap.TTL(time.Hour))), automap.ErrInvalid)
	assert.ErrorIs(t, testbed.ErrOf(automap.NewRepository[Hotel](bed.Backend, automap.WithTTL(0))), automap.ErrInvalid)
	assert.Empty(t, bed.Dump())
}

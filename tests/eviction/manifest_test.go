package eviction_test

import (
	"context"
	"errors"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/goredis"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/redistest"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestEachWriteKeepsTheManifestRight(t *testing.T) {
	testbed.EachSlow(t, func(t *testing.T, bed *testbed.Bed) {
		for name, c := range calls {
			if got, _ := play(t, bed, nil, c, func(*hotels) {}); got.stored != miss {
				t.Run(name, func(t *testing.T) { checkManifest(t, bed) })
			}
		}
	})
}

func TestALostObjectIsAMissAndLeavesNoKey(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		r := open(t, bed.Backend)
		must.Save(t, r, fullHotel())
		evict(bed, ":rooms")
		require.ErrorIs(t, testbed.ErrOf(r.Fetch(t.Context(), "a")), automap.ErrNotFound)
		assert.Empty(t, rests(bed), "the keys beneath the list go too")
		assert.Zero(t, must.Get(r.Count(t.Context(), inParis))(t))
	})
}

func TestALargeLostObjectLeavesNoKey(t *testing.T) {
	bed := testbed.Memory.New(t)
	r, h := open(t, bed.Backend), fullHotel()
	for i := range 4000 {
		h.Annex.Add(room("x" + strconv.Itoa(i)))
	}
	must.Save(t, r, h)
	evict(bed, ":rooms")
	require.ErrorIs(t, testbed.ErrOf(r.Fetch(t.Context(), "a")), automap.ErrNotFound)
	assert.Empty(t, rests(bed))
}

func TestAnObjectThatWasReplacedIsNotRemovedAsLost(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		r, counted := must.OpenCounted[Hotel](t, bed.Backend, automap.WithEviction())
		must.Save(t, r, fullHotel())
		evict(bed, ":rooms")
		counted.SetHooks(testbed.Hooks{AfterRead: func([]backend.ReadPlan, []backend.ReadResult) error {
			counted.SetHooks(testbed.Hooks{})
			return open(t, bed.Other()).Replace(t.Context(), &Hotel{ID: "a", Name: "second"})
		}})
		require.ErrorIs(t, testbed.ErrOf(r.Fetch(t.Context(), "a")), automap.ErrNotFound)
		assert.Equal(t, "second", must.Fetch(t, r, "a").Name)
	})
}

func TestAReaderThatCannotRemoveALostObjectStillGetsAMiss(t *testing.T) {
	bed := testbed.Memory.New(t)
	var events []string
	r, counted := must.OpenCounted[Hotel](t, bed.Backend, automap.WithEviction(),
		automap.WithObserver(func(_ context.Context, e automap.Event) { events = append(events, e.Op) }))
	must.Save(t, r, fullHotel())
	evict(bed, ":rooms")
	counted.SetHooks(testbed.Hooks{BeforeWrite: func(backend.WritePlan) error { return backend.NotApplied(errors.New("READONLY")) }})
	require.ErrorIs(t, testbed.ErrOf(r.Fetch(t.Context(), "a")), automap.ErrNotFound)
	assert.Equal(t, []string{"Save", "Fetch.Discard", "Fetch"}, events)
}

func TestNothingComesThroughFromAnEarlierLife(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		r, ctx := open(t, bed.Backend), t.Context()
		must.Save(t, r, fullHotel())
		// Nothing leads to the keys beneath the two lists now.
		evict(bed, "::meta", ":rooms", ":annex")
		h := &Hotel{ID: "a", Rooms: automap.List[*Room]{{ID: "1"}}}
		must.Save(t, r, h)

		stranded := must.OpenField[automap.Counter](t, r, "a", "rooms", "2", "beds", "b", "nights")
		require.Contains(t, rests(bed), ":rooms:2:beds:b:nights")
		require.ErrorIs(t, testbed.ErrOf(stranded.Get(ctx)), automap.ErrNotFound)
		require.ErrorIs(t, testbed.ErrOf(stranded.Incr(ctx, 1)), automap.ErrNotFound)
		path := automap.Path{"a", "rooms", "2", "beds", "b"}
		require.ErrorIs(t, testbed.ErrOf(automap.FetchItem[Bed](ctx, r, path)), automap.ErrNotFound)
		require.ErrorIs(t, testbed.ErrOf(automap.UpdateItem(ctx, r, path, func(*Bed) error { return nil })), automap.ErrNotFound)

		h.Rooms = append(h.Rooms, &Room{ID: "2", Beds: automap.List[*Bed]{{ID: "b"}}})
		h.Annex.Add(&Room{ID: "3"})
		must.Save(t, r, h)
		must.Get(automap.UpdateItem(ctx, r, automap.Path{"a", "annex", "3"}, func(room *Room) error {
			room.Beds = automap.List[*Bed]{{ID: "b"}}
			return nil
		}))(t)
		got := must.Fetch(t, r, "a", everything)
		assert.JSONEq(t, `[{"id":"1","name":"","beds":[],"stays":0},{"id":"2","name":"","beds":[{"id":"b","nights":0}],"stays":0}]`, must.JSON(t, got.Rooms))
		assert.JSONEq(t, `[{"id":"3","name":"","beds":[{"id":"b","nights":0}],"stays":0}]`, must.JSON(t, got.Annex))
	})
}

func TestARootWithoutItsMetaHashStaysUntilACreateOrDelete(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		r, ctx := open(t, bed.Backend), t.Context()
		foreign := backend.Dump{"hotel:a": {Type: backend.TypeString, String: `{"id":"a","name":"theirs"}`}}
		bed.Load(foreign)
		require.NoError(t, r.Reindex(ctx))
		require.ErrorIs(t, testbed.ErrOf(r.Fetch(ctx, "a")), automap.ErrNotFound)
		require.ErrorIs(t, testbed.ErrOf(r.Deadline(ctx, "a")), automap.ErrNotFound)
		require.ErrorIs(t, testbed.ErrOf(must.OpenField[automap.Counter](t, r, "a", "visits").Incr(ctx, 1)), automap.ErrNotFound)
		errSource := errors.New("the source is down")
		require.ErrorIs(t, testbed.ErrOf(r.FetchOrCreate(ctx, "a", func(context.Context) (*Hotel, error) { return nil, errSource })), errSource)
		assert.Equal(t, foreign, bed.DumpObjects("hotel"))

		must.Save(t, r, fresh())
		assert.Equal(t, written, must.Fetch(t, r, "a").Name)
	})
}

func TestASaveWithItsOwnDeadlineGivesAForeignObjectAMetaHash(t *testing.T) {
	type Note struct {
		automap.Root
		ID string `json:"id"`
	}
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		plain, evicting := must.Open[Note](t, bed.Backend), must.Open[Note](t, bed.Backend, automap.WithEviction())
		for id, deadline := range map[string]int64{"lasting": 0, "expiring": time.Now().Add(time.Hour).UnixMilli()} {
			bed.Load(backend.Dump{"note:" + id: {Type: backend.TypeString, String: `{"id":"` + id + `"}`, Deadline: deadline}})
			before, option := must.Get(plain.Deadline(t.Context(), id))(t), automap.Persist()
			if !before.IsZero() {
				option = automap.ExpireAt(before)
			}
			require.NoError(t, plain.Save(t.Context(), must.Fetch(t, plain, id), option))
			assert.Equal(t, before, must.Get(evicting.Deadline(t.Context(), id))(t))
		}
	})
}

func TestADeleteAtARevFindsNoObjectWithoutItsMetaHash(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		r, h := open(t, bed.Backend), fullHotel()
		must.Save(t, r, h)
		evict(bed, "::meta")
		require.NoError(t, r.Delete(t.Context(), "a", automap.IfRev(h.Rev())))
		assert.Contains(t, rests(bed), "", "the root may be another program's, which is at no rev")
	})
}

func TestDeleteWhereDoesNotCountAnObjectThatHasLostItsMetaHash(t *testing.T) {
	for reads := 1; ; reads++ {
		bed := testbed.Memory.New(t)
		r, counting := must.OpenCounted[Hotel](t, bed.Backend, automap.WithEviction())
		must.Save(t, r, fullHotel())
		left := reads
		counting.SetHooks(testbed.Hooks{BeforeRead: func([]backend.ReadPlan) error {
			if left--; left == 0 {
				evict(bed, "::meta")
			}
			return nil
		}, BeforeWrite: func(backend.WritePlan) error {
			// No eviction has come before the delete, so every read has had its turn.
			if left > 0 {
				left = math.MaxInt
			}
			return nil
		}})
		n, err := r.DeleteWhere(t.Context(), automap.Query{Field: "town", In: []any{"Paris"}})
		require.NoError(t, err)
		if left > 0 {
			require.Equal(t, 1, n)
			return
		}
		require.Zero(t, n, "evicted before read %d", reads)
	}
}

func TestTheNextSaveOrReindexBuildsAManifest(t *testing.T) {
	builders := map[string]func(*testing.T, *hotels){
		"Save":    func(t *testing.T, r *hotels) { must.Save(t, r, must.Fetch(t, r, "a")) },
		"Update":  func(t *testing.T, r *hotels) { must.Get(r.Update(t.Context(), "a", rename))(t) },
		"Reindex": func(t *testing.T, r *hotels) { require.NoError(t, r.Reindex(t.Context())) },
	}
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		r, plain := open(t, bed.Backend), must.Open[Hotel](t, bed.Backend)
		for name, build := range builders {
			bed.Reset()
			must.Save(t, plain, fullHotel())
			assert.Equal(t, must.JSON(t, must.Fetch(t, plain, "a", everything)), must.JSON(t, must.Fetch(t, r, "a", everything)), name)
			build(t, r)
			checkManifest(t, bed)

			// A writer without the option voids the manifest, so the keys that it removes are not taken for evicted.
			must.Get(plain.Update(t.Context(), "a", func(h *Hotel) error { h.Rooms, h.Town = nil, "Rome"; return nil }))(t)
			must.Get(automap.UpdateItem(t.Context(), r, automap.Path{"a", "annex", "3"}, func(room *Room) error { room.Name += "x"; return nil }))(t)
			assert.Empty(t, must.Fetch(t, r, "a", everything).Rooms, name)
			build(t, r)
			checkManifest(t, bed)

			// The write must know the entry that the other writer made, to release it.
			must.Get(r.Update(t.Context(), "a", func(h *Hotel) error { h.Town = "Oslo"; return nil }))(t)
			assert.Equal(t, 1, must.Get(plain.Count(t.Context(), automap.Query{Field: "town", Max: "Rome"}))(t), name)
			assert.Zero(t, must.Get(plain.Count(t.Context(), automap.Query{Field: "town", Min: "P"}))(t), name)
		}
	})
}

func TestTheFirstManifestListsWhatTheCopyHasSeen(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		must.Save(t, must.Open[Hotel](t, bed.Backend), fullHotel())
		r := open(t, bed.Backend)
		h := must.Fetch(t, r, "a")
		evict(bed, ":rooms")
		h.Rooms[0].Name = written
		require.ErrorIs(t, r.Save(t.Context(), h), automap.ErrNotFound)
	})
}

func TestAKeyThatIsNotListedIsReadAsItIs(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		r := open(t, bed.Backend)
		h := fresh()
		must.Save(t, r, h)
		must.Get(must.OpenField[automap.Counter](t, must.Open[Hotel](t, bed.Backend), "a", "visits").Incr(t.Context(), 3))(t)
		assert.EqualValues(t, 3, must.Get(h.Visits.Get(t.Context()))(t))
		assert.EqualValues(t, 4, must.Get(h.Visits.Incr(t.Context(), 1))(t))
		checkManifest(t, bed)
	})
}

func TestPlanBuildsNoManifest(t *testing.T) {
	bed := testbed.Memory.New(t)
	must.Save(t, must.Open[Hotel](t, bed.Backend), fullHotel())
	r, before := open(t, bed.Backend), bed.Dump()
	h := must.Fetch(t, r, "a")
	h.Name = written
	must.Get(r.Plan(t.Context(), h))(t)
	assert.Equal(t, before, bed.Dump())
}

func TestAKeyIsEmptiedWhileItsSlotMigrates(t *testing.T) {
	testbed.On(t, func(t *testing.T, bed *testbed.Bed) {
		r, h := open(t, bed.Backend), fullHotel()
		must.Save(t, r, h)
		migration := must.Get(bed.Cluster.BeginMigration(must.Get(bed.Cluster.Slot("{a}"))(t)))(t)
		assert.Equal(t, 2, must.Get(h.Staff.Delete(t.Context(), "ann", "bob"))(t))
		require.NoError(t, h.Visits.Clear(t.Context()))
		h.Rooms[0].Beds = nil
		must.Save(t, r, h)
		require.NoError(t, migration.Finish())
		checkManifest(t, bed)
		assert.Empty(t, must.Fetch(t, r, "a", everything).Rooms[0].Beds)
	}, testbed.GoRedisCluster, testbed.RueidisCluster)
}

func TestACallCostsTheSameWhateverOtherKeysThereAre(t *testing.T) {
	// cost returns the round trips of some calls, and the number of values that they send and get.
	cost := func(items int, options ...automap.RepoOption) (trips, values int) {
		r, counted := must.OpenCounted[Hotel](t, memory.New(), options...)
		h := fullHotel()
		for i := range items {
			h.Annex.Add(room("x" + strconv.Itoa(i)))
		}
		must.Save(t, r, h)
		counted.Reset()
		counted.SetHooks(testbed.Hooks{AfterRead: func(_ []backend.ReadPlan, results []backend.ReadResult) error {
			for _, result := range results {
				for _, reply := range result.Replies {
					values += len(reply)
				}
			}
			return nil
		}})
		for _, name := range []string{"Fetch", "FetchItem", "Save item", "Save lazy add", "UpdateItem", "Counter.Incr", "deep Get", "Append"} {
			must.Get(calls[name](t.Context(), r, must.Fetch(t, r, "a")))(t)
		}
		for _, plan := range counted.Writes() {
			for _, op := range append(plan.Guards, plan.Ops...) {
				values += len(op.Args)
			}
		}
		return counted.RoundTrips(), values
	}
	plainTrips, _ := cost(0)
	trips, values := cost(0, automap.WithEviction())
	assert.Equal(t, plainTrips, trips)
	trips, moreValues := cost(500, automap.WithEviction())
	assert.Equal(t, plainTrips, trips)
	assert.Equal(t, values, moreValues)
}

func TestADriverWithoutManifestsIsRefused(t *testing.T) {
	_, err := automap.NewRepository[Hotel](testbed.Older(memory.New()), automap.WithEviction())
	require.ErrorIs(t, err, automap.ErrUnsupported)
	assert.ErrorContains(t, err, "WithEviction")
}

func TestReindexListsWhatAWriterWithoutTheOptionHasMade(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		r, h := open(t, bed.Backend), fresh()
		must.Save(t, r, h)
		must.Get(must.OpenField[automap.Counter](t, must.Open[Hotel](t, bed.Backend), "a", "visits").Incr(t.Context(), 500))(t)
		require.NoError(t, r.Reindex(t.Context()))
		checkManifest(t, bed)
		evict(bed, ":visits")
		require.NoError(t, r.Reindex(t.Context()))
		require.ErrorIs(t, testbed.ErrOf(h.Visits.Incr(t.Context(), 1)), automap.ErrNotFound)
	})
}

func TestANewManifestListsNoKeyThatNothingLeadsTo(t *testing.T) {
	bed := testbed.Memory.New(t)
	r, plain := open(t, bed.Backend), must.Open[Hotel](t, bed.Backend)
	must.Save(t, r, fullHotel())
	evict(bed, ":annex:3:beds")
	must.Get(plain.Update(t.Context(), "a", func(h *Hotel) error { h.Annex.Remove("3"); return nil }))(t)
	require.NoError(t, r.Reindex(t.Context()))
	evict(bed, ":annex:3:beds:b:nights")
	checkManifest(t, bed)
}

func TestAManifestThatWasEditedByHandIsDamageUntilReindex(t *testing.T) {
	bed := testbed.Memory.New(t)
	r, h, ctx := open(t, bed.Backend), fullHotel(), t.Context()
	must.Save(t, r, h)
	must.Get(bed.Backend.Write(ctx, backend.WritePlan{Ops: []backend.Op{{Kind: backend.HDel, Key: "hotel:a::meta", Args: []string{"k:annex", "k:rooms:1:beds"}}}}))(t)
	for _, name := range []string{"deep Get", "deep Incr", "UpdateItem"} {
		require.ErrorIs(t, testbed.ErrOf(calls[name](ctx, r, h)), automap.ErrCorrupt, name)
	}
	require.NoError(t, r.Reindex(ctx))
	checkManifest(t, bed)
}

func TestAListThatIsLeftOverHidesNoInlineItem(t *testing.T) {
	type plainRoom struct {
		ID string `json:"id"`
	}
	type older struct {
		automap.Root
		ID    string      `json:"id"`
		Rooms []plainRoom `json:"rooms"`
	}
	bed := testbed.Memory.New(t)
	r := open(t, bed.Backend)
	must.Save(t, r, fullHotel())
	evict(bed, "", "::meta")
	must.Save(t, must.Open[older](t, bed.Backend, automap.WithName("hotel"), automap.WithEviction()), &older{ID: "a", Rooms: []plainRoom{{"1"}}})
	stays := must.OpenField[automap.Counter](t, r, "a", "rooms", "1", "stays")
	assert.Zero(t, must.Get(stays.Get(t.Context()))(t))
	assert.EqualValues(t, 1, must.Get(stays.Incr(t.Context(), 1))(t))
}

func TestAnObjectWhoseMetaKeyHasAnotherTypeCanBeDeleted(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		r := open(t, bed.Backend)
		must.Save(t, r, fullHotel())
		bed.Load(backend.Dump{"hotel:a::meta": testbed.Text("x")})
		require.ErrorIs(t, testbed.ErrOf(r.Fetch(t.Context(), "a")), automap.ErrCorrupt)
		require.NoError(t, r.Delete(t.Context(), "a"))
		assert.Empty(t, rests(bed))
	})
}

func TestALostObjectThatCannotBeRemovedMakesNoCallSpin(t *testing.T) {
	server := redistest.Start(t)
	r := open(t, goredis.New(testbed.GoRedisClient(t, server.Addr)), automap.WithSlidingTTL(time.Hour))
	for _, key := range []string{"hotel:a:rooms", "hotel:a:rooms:1:beds", "hotel:a:mail"} {
		server.Must(t, "REPLICAOF", "NO", "ONE")
		server.Must(t, "FLUSHALL")
		require.NoError(t, r.Save(t.Context(), fullHotel(), automap.TTL(time.Minute)))
		server.Must(t, "DEL", key)
		// The server is now a replica of itself, which refuses writes as a demoted primary does.
		host, port, _ := strings.Cut(server.Addr, ":")
		server.Must(t, "REPLICAOF", host, port)

		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		for _, name := range []string{"FetchBy", "Update", "Upsert", "Replace", "FetchOrCreate"} {
			require.Error(t, testbed.ErrOf(calls[name](ctx, r, nil)), "%s without %s", name, key)
			require.NoError(t, ctx.Err(), "%s without %s", name, key)
		}
		h := must.Get(r.FetchOrCreate(ctx, "a", func(context.Context) (*Hotel, error) { return fresh(), nil }, automap.FailOpen()))(t)
		assert.Equal(t, written, h.Name)
		cancel()
	}
}

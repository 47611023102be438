package expiry_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// Register has a long list whose items, as far as it knows, have nothing beneath them. NewRegister is a later version.
type Register struct {
	automap.Root
	ID     string                  `json:"id"`
	Count  int                     `json:"count"`
	Guests automap.LazyList[Guest] `json:"guests"`
}

type Guest struct {
	ID   string `json:"id"`
	Note string `json:"note"`
}

type NewRegister struct {
	automap.Root
	ID     string                      `json:"id"`
	Guests automap.LazyList[*NewGuest] `json:"guests"`
}

type NewGuest struct {
	ID       string                 `json:"id"`
	Note     string                 `json:"note"`
	Visits   automap.Counter        `json:"visits"`
	Bookings automap.List[*Booking] `json:"bookings"`
}

type Booking struct {
	ID    string              `json:"id"`
	Bills automap.List[Guest] `json:"bills"`
}

// longList is more items than are looked through without remembering the result.
const longList, guestNote = 2500, "the text of an item"

func newRegister(guests int) *Register {
	r := &Register{ID: "r"}
	for i := range guests {
		r.Guests.Add(Guest{ID: strconv.Itoa(i), Note: guestNote})
	}
	return r
}

// addBooking gives a guest keys two levels deep, and a counter.
func addBooking(t *testing.T, repo *automap.Repository[NewRegister], guest string) {
	t.Helper()
	g := must.Get(automap.UpdateItem(t.Context(), repo, automap.Path{"r", "guests", guest}, func(g *NewGuest) error {
		g.Bookings = append(g.Bookings, &Booking{ID: "s:" + strconv.Itoa(len(g.Bookings)), Bills: automap.List[Guest]{{ID: "b", Note: guestNote}}})
		return nil
	}))(t)
	must.Get(g.Visits.Incr(t.Context(), 1))(t)
}

// movers holds the ways to give the register a new, longer life.
var movers = map[string]func(*testing.T, *automap.Repository[Register], time.Duration){
	"Touch": func(t *testing.T, repo *automap.Repository[Register], life time.Duration) {
		require.NoError(t, repo.Touch(t.Context(), "r", life))
	},
	"Save": func(t *testing.T, repo *automap.Repository[Register], life time.Duration) {
		require.NoError(t, repo.Save(t.Context(), must.Fetch(t, repo, "r"), automap.TTL(life)))
	},
}

// requireLife checks that every key has the root's deadline, and that this is about life away.
func requireLife(t *testing.T, bed *testbed.Bed, life time.Duration) {
	t.Helper()
	all := bed.Dump()
	deadline := all[bed.RootKey("x", "r")].Deadline
	require.WithinDuration(t, time.Now().Add(life), time.UnixMilli(deadline), 10*time.Minute)
	for key, entry := range all {
		require.Equal(t, deadline, entry.Deadline, key)
	}
}

// scans counts the reads that go through the list of guests.
func scans(calls *testbed.Counting) (n int) {
	for _, plan := range calls.Reads() {
		for _, op := range plan.Ops {
			if strings.HasSuffix(op.Key, ":guests") && slices.Contains([]backend.Kind{backend.HScan, backend.HScanQuoted, backend.HGetAll}, op.Kind) {
				n++
			}
		}
	}
	return n
}

// refuseItems fails the test if the text of an item reaches the client.
func refuseItems(t *testing.T) testbed.Hooks {
	return testbed.Hooks{AfterRead: func(_ []backend.ReadPlan, results []backend.ReadResult) error {
		require.False(t, strings.Contains(fmt.Sprint(results), guestNote), "an item was sent to the client")
		return nil
	}}
}

func TestADeadlineMovesWithoutReadingItemsAndLooksOnce(t *testing.T) {
	for name, move := range movers {
		for _, bookings := range []int{0, 3} {
			t.Run(fmt.Sprintf("%s/%d bookings", name, bookings), func(t *testing.T) {
				testbed.EachSlow(t, func(t *testing.T, bed *testbed.Bed) {
					repo, calls := must.OpenCounted[Register](t, bed.Backend, named, automap.WithTTL(time.Hour))
					other, newer := must.Open[Register](t, bed.Other(), named), must.Open[NewRegister](t, bed.Other(), named)
					must.Save(t, repo, newRegister(longList))
					for guest := range bookings {
						addBooking(t, newer, strconv.Itoa(guest))
					}
					early := must.Fetch(t, other, "r")
					calls.SetHooks(refuseItems(t))
					move(t, repo, 2*time.Hour)
					requireLife(t, bed, 2*time.Hour)
					require.Positive(t, scans(calls))

					// The result outlasts any number of writes, also of a copy from before the look.
					if name != "Touch" {
						early = must.Fetch(t, other, "r")
					}
					for i := range 20 {
						early.Guests.Add(Guest{ID: "new" + strconv.Itoa(i)})
						must.Save(t, other, early)
					}
					must.Get(automap.UpdateItem(t.Context(), other, automap.Path{"r", "guests", "77"}, func(g *Guest) error {
						g.Note = "edited"
						return nil
					}))(t)
					calls.Reset()
					move(t, repo, 3*time.Hour)
					requireLife(t, bed, 3*time.Hour)
					require.Zero(t, scans(calls))
					require.Len(t, calls.Writes(), 1)

					addBooking(t, newer, "99")
					move(t, repo, 4*time.Hour)
					requireLife(t, bed, 4*time.Hour)
				})
			})
		}
	}
}

func TestAWriteThatStoresAMarkerInALeafVoidsTheLook(t *testing.T) {
	testbed.EachSlow(t, func(t *testing.T, bed *testbed.Bed) {
		repo, calls := must.OpenCounted[Register](t, bed.Backend, named, automap.WithTTL(time.Hour))
		must.Save(t, repo, newRegister(longList))
		addBooking(t, must.Open[NewRegister](t, bed.Other(), named), "0")
		require.NoError(t, repo.Touch(t.Context(), "r", 2*time.Hour))

		must.Get(automap.UpdateItem(t.Context(), repo, automap.Path{"r", "guests", "0"}, func(g *Guest) error {
			g.Note = "edited"
			return nil
		}))(t)
		calls.Reset()
		require.NoError(t, repo.Touch(t.Context(), "r", 3*time.Hour))
		requireLife(t, bed, 3*time.Hour)
		require.Positive(t, scans(calls))
	})
}

func TestALookBesideAWriter(t *testing.T) {
	testbed.EachSlow(t, func(t *testing.T, bed *testbed.Bed) {
		repo, calls := must.OpenCounted[Register](t, bed.Backend, named, automap.WithTTL(time.Hour))
		other, newer := must.Open[Register](t, bed.Other(), named), must.Open[NewRegister](t, bed.Other(), named)
		must.Save(t, repo, newRegister(longList))
		// afterEachScan runs write after each page that is read once the look has been noted, at most limit times.
		afterEachScan := func(limit int, write func()) {
			calls.Reset()
			calls.SetHooks(testbed.Hooks{AfterRead: func(plans []backend.ReadPlan, _ []backend.ReadResult) error {
				if plans[0].Ops[0].Kind == backend.HScanQuoted && len(calls.Writes()) > 0 && limit > 0 {
					limit--
					write()
				}
				return nil
			}})
		}

		writes := 0
		afterEachScan(1000, func() {
			writes++
			must.Get(other.Update(t.Context(), "r", func(r *Register) error {
				r.Count++
				return nil
			}))(t)
		})
		require.NoError(t, repo.Touch(t.Context(), "r", 2*time.Hour))
		requireLife(t, bed, 2*time.Hour)
		require.Positive(t, writes)
		require.Less(t, writes, 10, "the writes that kept the look going did not make it start again")

		// A newer struct adds keys to items that the look may have passed, and the look must then not count.
		addBooking(t, newer, "0")
		afterEachScan(1, func() {
			for guest := range 10 {
				addBooking(t, newer, strconv.Itoa(1+guest))
			}
		})
		for _, life := range []time.Duration{3 * time.Hour, 4 * time.Hour} {
			require.NoError(t, repo.Touch(t.Context(), "r", life))
			requireLife(t, bed, life)
		}
	})
}

func TestSlidesThatEachRunOutOfTimeFinishALookBetweenThem(t *testing.T) {
	testbed.EachRedis(t, func(t *testing.T, bed *testbed.Bed) {
		const guests = 20_000
		repo, calls := must.OpenCounted[Register](t, bed.Backend, named, automap.WithSlidingTTL(2*time.Hour))
		newer := must.Open[NewRegister](t, bed.Other(), named)
		require.NoError(t, repo.Save(t.Context(), newRegister(guests), automap.TTL(time.Hour)))
		for guest := range 20 {
			addBooking(t, newer, strconv.Itoa(guest*guests/20))
		}
		calls.SetHooks(testbed.Hooks{BeforeRead: func([]backend.ReadPlan) error {
			if scans(calls) > 7 {
				return context.DeadlineExceeded
			}
			return nil
		}})
		fetches := 0
		for ; time.Until(must.Get(newer.Deadline(t.Context(), "r"))(t)) <= time.Hour; fetches++ {
			require.Less(t, fetches, 50)
			calls.Reset()
			must.Fetch(t, repo, "r")
		}
		require.Greater(t, fetches, 2)
		requireLife(t, bed, 2*time.Hour)
	})
}

// failover is a backend whose server can be replaced.
type failover struct{ backend.Backend }

func TestALookThatGoesOnAtAnotherServerMissesNoItem(t *testing.T) {
	const guests = 20_000
	first, second := testbed.GoRedis.New(t), testbed.GoRedis.New(t)
	current := &failover{first.Backend}
	repo, calls := must.OpenCounted[Register](t, current, named, automap.WithTTL(time.Hour))
	newer := must.Open[NewRegister](t, first.Backend, named)
	must.Save(t, repo, newRegister(guests))
	for guest := range 40 {
		addBooking(t, newer, strconv.Itoa(guest*guests/40))
	}
	calls.SetHooks(testbed.Hooks{BeforeRead: func([]backend.ReadPlan) error {
		if scans(calls) > 14 && current.Backend == first.Backend {
			second.Load(first.Dump())
			current.Backend = second.Backend
		}
		return nil
	}})
	require.NoError(t, repo.Touch(t.Context(), "r", 2*time.Hour))
	requireLife(t, second, 2*time.Hour)
}

// Short lists are read in several pages too if they are many, and two servers often start one with some of the same fields.
func TestALookThroughManyShortListsThatGoesOnAtAnotherServerMissesNoItem(t *testing.T) {
	type Floor struct {
		ID       string                     `json:"id"`
		Bookings automap.LazyList[*Booking] `json:"bookings"`
	}
	type Tower struct {
		automap.Root
		ID     string                   `json:"id"`
		Floors automap.LazyList[*Floor] `json:"floors"`
	}
	first, second := testbed.GoRedis.New(t), testbed.GoRedis.New(t)
	current := &failover{first.Backend}
	repo, calls := must.OpenCounted[Tower](t, current, named, automap.WithTTL(time.Hour))
	tower := &Tower{ID: "r"}
	for f := range 20 {
		floor := &Floor{ID: strconv.Itoa(f)}
		for i := range 150 {
			floor.Bookings.Add(&Booking{ID: strconv.Itoa(f*1000 + i), Bills: automap.List[Guest]{{ID: "b"}}})
		}
		tower.Floors.Add(floor)
	}
	must.Save(t, repo, tower)
	calls.SetHooks(testbed.Hooks{BeforeRead: func(plans []backend.ReadPlan) error {
		op := plans[0].Ops[0]
		goesOn := op.Kind == backend.HScanQuoted && strings.HasSuffix(op.Key, ":bookings") && op.Args[0] != "0"
		if goesOn && current.Backend == first.Backend {
			second.Load(first.Dump())
			current.Backend = second.Backend
		}
		return nil
	}})
	require.NoError(t, repo.Touch(t.Context(), "r", 2*time.Hour))
	requireLife(t, second, 2*time.Hour)
}

func TestAShortListAndAPlanLeaveNoTraceOfALook(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[Register](t, bed.Backend, named, automap.WithTTL(time.Hour))
		must.Save(t, repo, newRegister(1000))
		for _, move := range movers {
			move(t, repo, 2*time.Hour)
		}
		require.NotContains(t, bed.Dump()["x:r::meta"].Hash, "look")

		require.NoError(t, repo.Delete(t.Context(), "r"))
		must.Save(t, repo, newRegister(longList))
		before := bed.Dump()
		must.Get(repo.Plan(t.Context(), must.Fetch(t, repo, "r"), automap.TTL(2*time.Hour)))(t)
		require.Equal(t, before, bed.Dump())
	})
}

func TestASaveWithUnevenListsIsRefusedOnlyOnce(t *testing.T) {
	type Uneven struct {
		automap.Root
		ID     string                  `json:"id"`
		Guests automap.LazyList[Guest] `json:"guests"`
		Staff  automap.LazyList[Guest] `json:"staff"`
	}
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		repo, calls := must.OpenCounted[Uneven](t, bed.Backend, named)
		u := &Uneven{ID: "r", Guests: automap.LazyListOf(newRegister(600).Guests.Items()...)}
		must.Save(t, repo, u)
		require.NoError(t, repo.Save(t.Context(), must.Fetch(t, repo, "r"), automap.TTL(time.Hour)))
		u = must.Fetch(t, repo, "r")
		calls.Reset()
		require.NoError(t, repo.Save(t.Context(), u, automap.TTL(2*time.Hour)))
		require.Equal(t, 1, calls.RoundTrips())
		requireLife(t, bed, 2*time.Hour)
	})
}

func TestTheKeysOfKnownItemsGetADeadlineWithoutTheItemsBeingRead(t *testing.T) {
	testbed.EachSlow(t, func(t *testing.T, bed *testbed.Bed) {
		repo, calls := must.OpenCounted[NewRegister](t, bed.Backend, named, automap.WithTTL(time.Hour))
		r := &NewRegister{ID: "r"}
		for i := range 300 {
			r.Guests.Add(&NewGuest{ID: `"{` + strconv.Itoa(i), Note: guestNote, Bookings: automap.List[*Booking]{{ID: "s", Bills: automap.List[Guest]{{ID: "b"}}}}})
		}
		must.Save(t, repo, r)
		calls.SetHooks(refuseItems(t))
		require.NoError(t, repo.Touch(t.Context(), "r", 2*time.Hour))
		requireLife(t, bed, 2*time.Hour)
		require.NoError(t, repo.Save(t.Context(), must.Fetch(t, repo, "r"), automap.TTL(time.Hour)))
		requireLife(t, bed, time.Hour)
	})
}

func TestManyListsGetTheirDeadlineInShortWrites(t *testing.T) {
	type Ledger struct {
		automap.Root
		ID       string                     `json:"id"`
		Visits   automap.Counter            `json:"visits"`
		Bookings automap.LazyList[*Booking] `json:"bookings"`
	}
	testbed.EachSlow(t, func(t *testing.T, bed *testbed.Bed) {
		repo, calls := must.OpenCounted[Ledger](t, bed.Backend, named, automap.WithTTL(time.Hour))
		l := &Ledger{ID: "r"}
		for i := range longList {
			l.Bookings.Add(&Booking{ID: strconv.Itoa(i), Bills: automap.List[Guest]{{ID: "b"}}})
		}
		must.Save(t, repo, l)
		calls.Reset()
		// The counter gets its key just before the root gets its deadline, and must have the new one straight after.
		root, renewals := bed.RootKey("x", "r"), 0
		renews := func(plan backend.WritePlan) bool {
			return slices.ContainsFunc(plan.Ops, func(op backend.Op) bool { return op.Kind == backend.ExpireIn && op.Key == root })
		}
		calls.SetHooks(testbed.Hooks{
			BeforeWrite: func(plan backend.WritePlan) error {
				if renews(plan) {
					must.Get(l.Visits.Incr(t.Context(), 1))(t)
				}
				return nil
			},
			AfterWrite: func(plan backend.WritePlan, _ backend.WriteResult) error {
				if renews(plan) {
					renewals++
					all := bed.Dump()
					require.Equal(t, all[root].Deadline, all[root+":visits"].Deadline)
				}
				return nil
			},
		})
		require.NoError(t, repo.Touch(t.Context(), "r", 2*time.Hour))
		requireLife(t, bed, 2*time.Hour)
		require.Equal(t, 1, renewals)
		for _, plan := range calls.Writes() {
			require.Less(t, len(plan.Ops), 1100)
		}

		// A writer that died in its steps five seconds ago has left its lock.
		calls.SetHooks(testbed.Hooks{})
		bed.Load(backend.Dump{root + "::w:deadline": {Type: backend.TypeString, String: "dead", Deadline: time.Now().Add(25 * time.Second).UnixMilli()}})
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		require.NoError(t, repo.Touch(ctx, "r", 3*time.Hour))
		requireLife(t, bed, 3*time.Hour)

		// If steps for these were interrupted, keys could stay for much longer than their object, or for good.
		for _, option := range []automap.Option{automap.TTL(time.Hour), automap.Persist(), automap.TTL(time.Hour)} {
			calls.Reset()
			require.NoError(t, repo.Save(t.Context(), l, option))
			require.True(t, slices.ContainsFunc(calls.Writes(), func(plan backend.WritePlan) bool { return len(plan.Ops) > longList }))
		}
		requireLife(t, bed, time.Hour)
	})
}

// Three versions of a program write one object at random: two structs, and a driver that cannot keep a look up to date.
func TestEveryKeyGetsTheDeadlineWhoeverHasWritten(t *testing.T) {
	testbed.OnSlow(t, func(t *testing.T, bed *testbed.Bed) {
		random := rand.New(rand.NewPCG(testbed.Seed(t), 0))
		options := []automap.RepoOption{named, automap.WithTTL(time.Hour)}
		if random.IntN(2) == 0 {
			options = append(options, automap.WithCache(automap.CacheConfig{}))
		}
		repos := []*automap.Repository[Register]{must.Open[Register](t, bed.Backend, options...), must.Open[Register](t, bed.Other(), options...)}
		newer := []*automap.Repository[NewRegister]{
			must.Open[NewRegister](t, bed.Other(), named), must.Open[NewRegister](t, testbed.Older(bed.Other()), named),
		}
		must.Save(t, repos[0], newRegister(1010))
		life := time.Hour
		for range testbed.Scale(80, 200) {
			repo, guest := repos[random.IntN(2)], strconv.Itoa(random.IntN(5))
			switch random.IntN(7) {
			case 0:
				addBooking(t, newer[random.IntN(2)], guest)
			case 1:
				must.Get(automap.UpdateItem(t.Context(), repo, automap.Path{"r", "guests", guest}, func(g *Guest) error {
					g.Note += "."
					return nil
				}))(t)
			case 2:
				r := must.Fetch(t, repo, "r")
				r.Guests.Remove(guest)
				must.Save(t, repo, r)
				r.Guests.Add(Guest{ID: guest})
				must.Save(t, repo, r)
			case 3:
				must.Get(repo.Update(t.Context(), "r", func(r *Register) error {
					r.Count++
					return nil
				}))(t)
			default:
				life += time.Hour
				movers[[]string{"Touch", "Save"}[random.IntN(2)]](t, repo, life)
			}
			requireLife(t, bed, life)
		}
	}, testbed.Memory, testbed.GoRedis)
}

package expiry_test

import (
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

// Diary has a key for each booking, so a long one gets its deadline in steps.
type Diary struct {
	automap.Root
	ID       string                     `json:"id"`
	Bookings automap.LazyList[*Booking] `json:"bookings"`
}

func newDiary(bookings int, bills ...Guest) *Diary {
	d := &Diary{ID: "r"}
	for i := range bookings {
		d.Bookings.Add(&Booking{ID: strconv.Itoa(i), Bills: bills})
	}
	return d
}

// prolongs reports whether a plan is one of the steps that come before the write itself.
func prolongs(plan backend.WritePlan) bool {
	return len(plan.Ops) > 2 && !testbed.Aligns(plan) && strings.HasSuffix(plan.Ops[len(plan.Ops)-1].Key, "::w:deadline")
}

// refuseOver is a server that takes no write with more than that many ops and arguments.
func refuseOver(limit int, plan backend.WritePlan) error {
	for _, op := range plan.Ops {
		limit -= 1 + len(op.Args)
	}
	if limit < 0 {
		return backend.NotApplied(backend.ErrTooLarge)
	}
	return nil
}

// requireNoBills checks that the diary has its bookings, and no key beneath any of them.
func requireNoBills(t *testing.T, bed *testbed.Bed) {
	t.Helper()
	require.Zero(t, len(slices.DeleteFunc(bed.Keys(), func(key string) bool { return !strings.HasSuffix(key, ":bills") })), "bills of the old diary")
	require.Len(t, bed.Dump()[bed.RootKey("x", "r")+":bookings"].Hash, longList)
}

const moment = 200 * time.Millisecond

func TestANewObjectGetsNothingOfOneThatASaveInStepsHasEnded(t *testing.T) {
	for name, c := range map[string]struct {
		first, last automap.Option
		// pause is how long the last steps are held up, on the memory backend.
		pause time.Duration
	}{
		"a short life":         {automap.TTL(5 * time.Minute), automap.TTL(moment), time.Minute},
		"a deadline long past": {automap.TTL(5 * time.Minute), automap.ExpireAt(time.Unix(1, 0)), time.Minute},
		"a much shorter life":  {automap.TTL(5 * time.Hour), automap.TTL(moment), time.Hour},
		"a first deadline":     {automap.Persist(), automap.TTL(moment), time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			testbed.OnSlow(t, func(t *testing.T, bed *testbed.Bed) {
				repo, calls := must.OpenCounted[Diary](t, bed.Backend, named)
				other := must.Open[Diary](t, bed.Other(), named)
				require.NoError(t, other.Save(t.Context(), newDiary(longList, Guest{ID: "old"}), c.first))
				d := must.Fetch(t, repo, "r")
				d.Bookings.Add(&Booking{ID: "last"})
				calls.SetHooks(testbed.Hooks{BeforeWrite: func(plan backend.WritePlan) error {
					if testbed.Aligns(plan) {
						calls.SetHooks(testbed.Hooks{})
						if bed.Memory != nil {
							bed.Pass(c.pause)
						}
						bed.Pass(moment)
						must.Save(t, other, newDiary(longList))
					}
					return refuseOver(4000, plan)
				}})
				if err := repo.Save(t.Context(), d, c.last); err != nil {
					require.ErrorIs(t, err, automap.ErrOutcomeUnknown)
				}
				requireNoBills(t, bed)
			}, testbed.Memory, testbed.GoRedis)
		})
	}
}

func TestANewObjectGetsNothingOfOneThatARivalHasEndedDuringTheSteps(t *testing.T) {
	testbed.OnSlow(t, func(t *testing.T, bed *testbed.Bed) {
		repo, calls := must.OpenCounted[Diary](t, bed.Backend, named)
		other := must.Open[Diary](t, bed.Other(), named)
		d := newDiary(longList, Guest{ID: "old"})
		require.NoError(t, other.Save(t.Context(), d, automap.TTL(time.Hour)))
		steps := 0
		calls.SetHooks(testbed.Hooks{BeforeWrite: func(plan backend.WritePlan) error {
			if prolongs(plan) {
				if steps++; steps == 2 {
					require.NoError(t, other.Save(t.Context(), d, automap.TTL(moment)))
				}
			} else if testbed.Aligns(plan) {
				calls.SetHooks(testbed.Hooks{})
				bed.Pass(moment)
				must.Save(t, other, newDiary(longList))
			}
			return nil
		}})
		if err := repo.Touch(t.Context(), "r", 2*time.Hour); err != nil {
			require.ErrorIs(t, err, automap.ErrNotFound)
		}
		requireNoBills(t, bed)
	}, testbed.Memory, testbed.GoRedis)
}

// The Save is too large for one write, and the Touch is not. So that takes no lock, and it keeps the rev.
func TestATouchInOneWriteDuringTheStepsLetsNoKeyExpireBeforeItsRoot(t *testing.T) {
	const bookings, added = 1500, 500
	for _, afterSteps := range []int{1, 2} {
		t.Run(strconv.Itoa(afterSteps), func(t *testing.T) {
			testbed.OnSlow(t, func(t *testing.T, bed *testbed.Bed) {
				repo, calls := must.OpenCounted[Diary](t, bed.Backend, named)
				other := must.Open[Diary](t, bed.Other(), named)
				require.NoError(t, other.Save(t.Context(), newDiary(bookings, Guest{ID: "b"}), automap.TTL(time.Hour)))
				d := must.Fetch(t, repo, "r")
				for i := range added {
					d.Bookings.Add(&Booking{ID: "new" + strconv.Itoa(i)})
				}
				steps := 0
				calls.SetHooks(testbed.Hooks{
					BeforeWrite: func(plan backend.WritePlan) error { return refuseOver(4000, plan) },
					AfterWrite: func(plan backend.WritePlan, _ backend.WriteResult) error {
						if prolongs(plan) {
							if steps++; steps == afterSteps {
								require.NoError(t, other.Touch(t.Context(), "r", 2*time.Hour))
							}
						}
						// The process could die here.
						all := bed.Dump()
						for key, entry := range all {
							if !strings.Contains(key, "::w:") {
								require.GreaterOrEqual(t, entry.Deadline, all["x:r"].Deadline, key)
							}
						}
						return nil
					},
				})
				require.NoError(t, repo.Save(t.Context(), d, automap.TTL(3*time.Hour)))
				require.GreaterOrEqual(t, steps, afterSteps)
				requireLife(t, bed, 3*time.Hour)
			}, testbed.Memory, testbed.GoRedis)
		})
	}
}

package faults_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func movesRoot(plan backend.WritePlan) bool {
	return slices.ContainsFunc(plan.Ops, func(op backend.Op) bool { return op.Key == "tower:a" && op.Kind != backend.InheritIfNone })
}

func prolongs(plan backend.WritePlan) bool {
	return !movesRoot(plan) && slices.ContainsFunc(plan.Guards, func(op backend.Op) bool { return op.Kind == backend.ExpiresWithin })
}

var errBusy = backend.NotApplied(errors.New("busy"))

func cannotAlign(plan backend.WritePlan) error {
	if testbed.Aligns(plan) {
		return errBusy
	}
	return nil
}

// wide is a tower that has an hour to live, on a narrow backend.
type wide struct {
	*testbed.Bed
	narrow backend.Backend
	watch  *func(backend.WritePlan) error
	// repo is on the narrow backend. other, and visits, are not.
	repo, other *automap.Repository[Tower]
	visits      *automap.Counter
	// slider slides on the narrow backend, and observed holds the errors that its observer was given.
	slider   *automap.Repository[Tower]
	observed []error
}

// onWide runs a test in a bubble, where the clock moves only by Pass and by pauses, which take no time.
func onWide(t *testing.T, test func(*testing.T, *wide)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := &wide{}
		w.Bed, w.narrow, w.watch = narrow(t)
		w.repo, w.other = must.Open[Tower](t, w.narrow, automap.WithTTL(time.Hour)), must.Open[Tower](t, w.Backend)
		w.slider = must.Open[Tower](t, w.narrow, automap.WithSlidingTTL(time.Hour), automap.WithObserver(func(_ context.Context, e automap.Event) {
			if e.Err != nil {
				w.observed = append(w.observed, e.Err)
			}
		}))
		w.visits = must.OpenField[automap.Counter](t, w.other, "a", "visits")
		growTower(t, w.repo)
		test(t, w)
	})
}

// before runs a function once, before the next write that matches. Its error is that of the write.
func (w *wide) before(matches func(backend.WritePlan) bool, run func(backend.WritePlan) error) {
	*w.watch = func(plan backend.WritePlan) error {
		if !matches(plan) {
			return nil
		}
		*w.watch = nil
		return run(plan)
	}
}

// left returns the minutes that each of the tower's keys has to live.
func (w *wide) left(t *testing.T) int {
	t.Helper()
	return int(time.UnixMilli(sharedDeadline(t, w.Bed)).Sub(w.Memory.Now()).Round(time.Minute).Minutes())
}

// earlyKeys returns the keys that would expire before the tower's root.
func earlyKeys(bed *testbed.Bed) (early []string) {
	all := bed.Dump()
	for key, entry := range all {
		if root := all["tower:a"].Deadline; entry.Deadline != 0 && !strings.Contains(key, "::w:") && (root == 0 || entry.Deadline < root) {
			early = append(early, key)
		}
	}
	return early
}

func TestNoKeyExpiresBeforeItsRootWhileADeadlineMovesInSteps(t *testing.T) {
	t.Parallel()
	bed, b, watch := narrow(t)
	r, ctx := must.Open[Tower](t, b), t.Context()
	tower := growTower(t, r)
	steps := 0
	*watch = func(backend.WritePlan) error {
		steps++
		if early := earlyKeys(bed); len(early) > 0 {
			return backend.NotApplied(errors.New(early[0] + " would expire first"))
		}
		return nil
	}
	for _, option := range []automap.Option{automap.TTL(2 * time.Hour), automap.TTL(time.Hour), automap.TTL(3 * time.Hour), automap.Persist()} {
		require.NoError(t, r.Save(ctx, tower, option))
		sharedDeadline(t, bed)
	}
	assert.Greater(t, steps, 20)
	assert.Zero(t, sharedDeadline(t, bed))

	*watch = nil
	require.NoError(t, r.Save(ctx, tower, automap.ExpireAt(time.Unix(1, 0))))
	assert.Empty(t, bed.Keys())
}

func TestADeadlineInStepsSurvivesRivalsAndAnEndedContext(t *testing.T) {
	t.Parallel()
	bed, b, watch := narrow(t)
	r := must.Open[Tower](t, b, automap.WithTTL(time.Hour))
	tower, other := growTower(t, r), must.Open[Tower](t, bed.Backend)
	// beforeTheWrite runs a function once, between the first stage and the write to the root.
	beforeTheWrite := func(rival func() error) {
		*watch = func(plan backend.WritePlan) error {
			if !movesRoot(plan) {
				return nil
			}
			*watch = nil
			return rival()
		}
	}
	first := sharedDeadline(t, bed)

	ctx, cancel := context.WithCancel(t.Context())
	beforeTheWrite(func() error { cancel(); return nil })
	require.ErrorIs(t, r.Save(ctx, tower, automap.Persist()), context.Canceled)
	assert.Equal(t, first, sharedDeadline(t, bed))

	beforeTheWrite(func() error {
		return testbed.ErrOf(must.OpenField[automap.Counter](t, other, "a", "visits").Incr(t.Context(), 1))
	})
	require.NoError(t, r.Save(t.Context(), tower, automap.TTL(2*time.Hour)))
	second := sharedDeadline(t, bed)
	assert.Greater(t, second, first)

	beforeTheWrite(func() error {
		return testbed.ErrOf(other.Update(t.Context(), "a", func(t *Tower) error { t.Name = "rival"; return nil }))
	})
	require.ErrorIs(t, r.Save(t.Context(), tower, automap.Persist()), automap.ErrConflict)
	assert.Equal(t, second, sharedDeadline(t, bed))
}

func TestKeysThatLackTheDeadlineAreAlwaysReported(t *testing.T) {
	// In the bubble, the pauses of settling take no time.
	synctest.Test(t, keysThatLackTheDeadline)
}

func keysThatLackTheDeadline(t *testing.T) {
	bed, b, watch := narrow(t)
	r, ctx := must.Open[Tower](t, b, automap.WithTTL(time.Hour)), t.Context()
	tower := growTower(t, r)
	// A lock that could not be released must run out before the next attempt.
	failsToAlign := func() {
		require.ErrorIs(t, r.Save(ctx, tower, automap.Persist()), automap.ErrOutcomeUnknown)
		bed.Pass(time.Minute)
	}
	*watch = func(plan backend.WritePlan) error {
		if movesRoot(plan) {
			must.Get(bed.Backend.Write(ctx, plan))(t)
			bed.Memory.FailNext(slices.Repeat([]error{context.DeadlineExceeded}, 12)...)
			return errors.New("the reply was lost")
		}
		return cannotAlign(plan)
	}
	failsToAlign()
	*watch = cannotAlign
	failsToAlign()

	*watch = nil
	require.NoError(t, r.Save(ctx, tower, automap.Persist()))
	assert.Zero(t, sharedDeadline(t, bed))
}

func TestOneWriterAtATimeMovesADeadlineInSteps(t *testing.T) {
	onWide(t, func(t *testing.T, w *wide) {
		tower := must.Fetch(t, w.repo, "a")
		w.Pass(30 * time.Minute)
		var slid sync.WaitGroup
		w.before(movesRoot, func(backend.WritePlan) error {
			ctx, cancel := context.WithTimeout(t.Context(), 2900*time.Millisecond)
			defer cancel()
			assert.ErrorIs(t, w.repo.Save(ctx, tower, automap.TTL(time.Second)), context.DeadlineExceeded, "a Save waits")
			slid.Go(func() { _, _ = w.slider.Fetch(t.Context(), "a") })
			synctest.Wait()
			return nil
		})
		require.NoError(t, w.repo.Touch(t.Context(), "a", 2*time.Hour))
		slid.Wait()
		assert.Empty(t, w.observed, "a slide waits, and then finds nothing to do")
		assert.Equal(t, 120, w.left(t))
	})
}

func TestAWriterThatIsSilentInItsStepsLosesItsLock(t *testing.T) {
	for name, stage := range map[string]func(backend.WritePlan) bool{"prolong": prolongs, "write": movesRoot, "align": testbed.Aligns} {
		for rival, want := range map[time.Duration]int{time.Hour: 120, 3 * time.Hour: 180} {
			t.Run(name+"/"+rival.String(), func(t *testing.T) {
				onWide(t, func(t *testing.T, w *wide) {
					w.Pass(30 * time.Minute)
					w.before(stage, func(backend.WritePlan) error {
						ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
						defer cancel()
						assert.NoError(t, w.slider.Touch(ctx, "a", rival))
						return nil
					})
					require.NoError(t, w.repo.Touch(t.Context(), "a", 2*time.Hour))
					assert.Equal(t, want, w.left(t))
				})
			})
		}
	}
}

// The rival's last steps stop after the first, so some keys are back at the old deadline while their hash is still prolonged.
func TestAWriterThatHasLostItsLockDoesNotMoveTheRoot(t *testing.T) {
	onWide(t, func(t *testing.T, w *wide) {
		w.Pass(30 * time.Minute)
		aligned := 0
		w.before(movesRoot, func(backend.WritePlan) error {
			*w.watch = func(plan backend.WritePlan) error {
				if testbed.Aligns(plan) {
					aligned++
				}
				if movesRoot(plan) || testbed.Aligns(plan) && aligned > 1 {
					return errBusy
				}
				return nil
			}
			assert.ErrorIs(t, w.slider.Touch(t.Context(), "a", 2*time.Hour), automap.ErrOutcomeUnknown)
			*w.watch = func(backend.WritePlan) error {
				assert.Zero(t, len(earlyKeys(w.Bed)), "keys that would expire before the root")
				return nil
			}
			return nil
		})
		require.NoError(t, w.repo.Touch(t.Context(), "a", 2*time.Hour))
		assert.Greater(t, aligned, 1)
		assert.Equal(t, 120, w.left(t))
	})
}

func TestTwoSlowWritersDoNotTakeTheLockFromEachOtherForEver(t *testing.T) {
	onWide(t, func(t *testing.T, w *wide) {
		*w.watch = func(plan backend.WritePlan) error {
			if movesRoot(plan) {
				time.Sleep(3500 * time.Millisecond)
			}
			return nil
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var touched sync.WaitGroup
		for _, repo := range []*automap.Repository[Tower]{w.repo, w.slider} {
			touched.Go(func() { assert.NoError(t, repo.Touch(ctx, "a", 2*time.Hour)) })
		}
		touched.Wait()
		assert.Equal(t, 120, w.left(t))
	})
}

func TestASlideOutlastsAWriterThatIsRefused(t *testing.T) {
	onWide(t, func(t *testing.T, w *wide) {
		tower := must.Fetch(t, w.repo, "a")
		w.Pass(50 * time.Minute)
		var slid sync.WaitGroup
		w.before(movesRoot, func(backend.WritePlan) error {
			slid.Go(func() { _, _ = w.slider.Fetch(t.Context(), "a") })
			synctest.Wait()
			return testbed.ErrOf(w.other.Update(t.Context(), "a", func(t *Tower) error { t.Name = "rival"; return nil }))
		})
		require.ErrorIs(t, w.repo.Save(t.Context(), tower, automap.Persist()), automap.ErrConflict)
		slid.Wait()
		assert.Empty(t, w.observed)
		assert.Equal(t, 60, w.left(t))
	})
}

func TestASlideReportsALockThatStays(t *testing.T) {
	onWide(t, func(t *testing.T, w *wide) {
		w.Pass(30 * time.Minute)
		w.before(prolongs, func(backend.WritePlan) error { return testbed.ErrOf(w.slider.Fetch(t.Context(), "a")) })
		require.NoError(t, w.repo.Touch(t.Context(), "a", 40*time.Minute))
		require.Len(t, w.observed, 1)
		assert.ErrorContains(t, w.observed[0], "another writer is moving the object's deadline")
	})
}

func TestACallerThatGivesUpLeavesNoLock(t *testing.T) {
	setsLock := func(plan backend.WritePlan) bool {
		return plan.Ops[0].Kind == backend.Set && plan.Ops[0].Key == "tower:a::w:deadline"
	}
	onWide(t, func(t *testing.T, w *wide) {
		ctx, cancel := context.WithCancel(t.Context())
		w.before(setsLock, func(plan backend.WritePlan) error {
			must.Get(w.Backend.Write(ctx, plan))(t)
			cancel()
			return context.Canceled
		})
		require.ErrorIs(t, w.repo.Touch(ctx, "a", 2*time.Hour), context.Canceled)
		assert.Equal(t, 60, w.left(t))
	})
}

func TestASlideDoesNotHideKeysThatLackTheDeadline(t *testing.T) {
	onWide(t, func(t *testing.T, w *wide) {
		w.Pass(30 * time.Minute)
		w.before(testbed.Aligns, func(backend.WritePlan) error { return errBusy })
		must.Fetch(t, w.slider, "a")
		assert.Empty(t, w.observed, "one refusal is got over")
		assert.Equal(t, 60, w.left(t))

		w.Pass(30 * time.Minute)
		*w.watch = cannotAlign
		must.Fetch(t, w.slider, "a")
		require.Len(t, w.observed, 1)
		assert.ErrorIs(t, w.observed[0], automap.ErrOutcomeUnknown)
	})
}

func TestALiveWriteDuringTheStepsIsNotLostInSilence(t *testing.T) {
	// The last steps begin that long after the write, which comes ten seconds before the old deadline.
	for delay, expected := range map[time.Duration]error{9 * time.Second: nil, 11 * time.Second: automap.ErrOutcomeUnknown} {
		t.Run(delay.String(), func(t *testing.T) {
			onWide(t, func(t *testing.T, w *wide) {
				w.Pass(time.Hour - 10*time.Second)
				w.before(movesRoot, func(backend.WritePlan) error {
					w.before(testbed.Aligns, func(backend.WritePlan) error { w.Pass(delay); return nil })
					return testbed.ErrOf(w.visits.Incr(t.Context(), 7))
				})
				require.ErrorIs(t, w.repo.Touch(t.Context(), "a", time.Hour), expected)
				assert.Equal(t, expected == nil, must.Get(w.visits.Get(t.Context()))(t) == 7)
				assert.Equal(t, 60, w.left(t))
			})
		})
	}
}

func TestAnObjectThatWouldNotOutliveTheStepsIsNotRenewed(t *testing.T) {
	onWide(t, func(t *testing.T, w *wide) {
		w.Pass(time.Hour - 10*time.Second)
		w.before(prolongs, func(backend.WritePlan) error { w.Pass(4 * time.Second); return nil })
		require.ErrorIs(t, w.repo.Touch(t.Context(), "a", time.Hour), automap.ErrNotFound)
		assert.Empty(t, w.Keys())
	})
}

func TestANewObjectGetsNothingOfOneThatExpiredDuringTheSteps(t *testing.T) {
	onWide(t, func(t *testing.T, w *wide) {
		w.Pass(time.Hour - 10*time.Second)
		fresh := &Tower{ID: "a"}
		w.before(prolongs, func(first backend.WritePlan) error {
			for _, op := range first.Ops {
				if id, ok := strings.CutSuffix(strings.TrimPrefix(op.Key, "tower:a:floors:"), ":keys"); ok {
					fresh.Floors = automap.List[*Floor]{{ID: id}}
				}
			}
			w.before(prolongs, func(backend.WritePlan) error {
				w.Pass(11 * time.Second)
				return w.other.Save(t.Context(), fresh)
			})
			return nil
		})
		require.NoError(t, w.repo.Touch(t.Context(), "a", time.Hour))
		assert.Empty(t, must.Fetch(t, w.other, "a").Floors[0].Keys)
		assert.Equal(t, []string{"tower:a", "tower:a::meta", "tower:a:floors"}, w.Keys())
	})
}

func TestALateCopyOfAStepChangesNoDeadline(t *testing.T) {
	onWide(t, func(t *testing.T, w *wide) {
		w.before(prolongs, func(late backend.WritePlan) error {
			*w.watch = func(plan backend.WritePlan) error {
				if plan.Ops[0].Kind == backend.Unlink {
					// The lock is being released, so each key has been aligned.
					return testbed.ErrOf(w.Backend.Write(t.Context(), late))
				}
				return nil
			}
			return errors.New("the request is held up")
		})
		require.NoError(t, w.repo.Touch(t.Context(), "a", 2*time.Hour))
		assert.Equal(t, 120, w.left(t))
	})
}

func TestAShorterLifeThatEndsLaterKeepsEveryKey(t *testing.T) {
	onWide(t, func(t *testing.T, w *wide) {
		tower := must.Fetch(t, w.repo, "a")
		w.Pass(time.Hour - 10*time.Second)
		w.before(movesRoot, func(backend.WritePlan) error {
			w.Pass(8 * time.Second)
			w.before(testbed.Aligns, func(backend.WritePlan) error { w.Pass(3 * time.Second); return nil })
			return nil
		})
		require.ErrorContains(t, w.repo.Save(t.Context(), tower, automap.TTL(9*time.Second)), "before the old one passed")
		assert.Equal(t, must.Get(w.repo.Deadline(t.Context(), "a"))(t).UnixMilli(), sharedDeadline(t, w.Bed))
	})
}

func TestADeadlineThatHasPassedByTheLastStepsIsNoError(t *testing.T) {
	onWide(t, func(t *testing.T, w *wide) {
		tower := must.Fetch(t, w.repo, "a")
		w.Pass(time.Hour - 10*time.Second)
		w.before(testbed.Aligns, func(backend.WritePlan) error { w.Pass(11 * time.Second); return nil })
		require.NoError(t, w.repo.Save(t.Context(), tower, automap.TTL(time.Second)))
		assert.Empty(t, w.Keys())
	})
}

package hot_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// together runs work on n goroutines, and waits for them.
func together(n int, work func(worker int)) {
	var running sync.WaitGroup
	for worker := range n {
		running.Go(func() { work(worker) })
	}
	running.Wait()
}

func TestManyWritersOfOneObjectWasteFewAttempts(t *testing.T) {
	const writers, each = 64, 10
	for name, options := range map[string][]automap.RepoOption{"plain": nil, "WithCache": {automap.WithCache(automap.CacheConfig{})}} {
		t.Run(name, func(t *testing.T) {
			testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
				repo := must.Open[Board](t, bed.Backend, options...)
				must.Save(t, repo, newBoard(2))
				var attempts atomic.Int64
				together(writers, func(int) {
					for range each {
						_, err := repo.Update(t.Context(), "b", func(b *Board) error {
							attempts.Add(1)
							return countUp(b)
						})
						assert.NoError(t, err)
					}
				})
				require.Equal(t, writers*each, must.Fetch(t, repo, "b").Count)
				require.Less(t, attempts.Load(), int64(2*writers*each))
			})
		})
	}
}

// The tests from here on run on a simulated clock, so their durations are exact and take no time.

const roundTrip = time.Millisecond

// distantBoards returns a repository, with a board in it, whose requests each take a roundTrip.
func distantBoards(t *testing.T, columns int, options ...automap.RepoOption) *Boards {
	repo, calls := must.OpenCounted[Board](t, memory.New(), options...)
	must.Save(t, repo, newBoard(columns))
	calls.SetHooks(testbed.Hooks{
		BeforeRead: func([]backend.ReadPlan) error {
			time.Sleep(roundTrip)
			return nil
		},
		BeforeWrite: func(backend.WritePlan) error {
			time.Sleep(roundTrip)
			return nil
		},
	})
	return repo
}

func duration(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

func TestAHotObjectKeepsTheRateOfOneWriter(t *testing.T) {
	for _, thinking := range []time.Duration{0, 200 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			const writers, each = 256, 4
			repo, attempts := distantBoards(t, 0), atomic.Int64{}
			update := func() {
				_, err := repo.Update(t.Context(), "b", func(b *Board) error {
					attempts.Add(1)
					time.Sleep(thinking)
					return countUp(b)
				})
				assert.NoError(t, err)
			}
			alone := duration(update)
			all := duration(func() {
				together(writers, func(int) {
					for range each {
						update()
					}
				})
			})
			require.Equal(t, 1+writers*each, must.Fetch(t, repo, "b").Count)
			require.Less(t, all, writers*each*alone*11/10)
			require.LessOrEqual(t, attempts.Load(), int64(writers*(each+2)), "only the first attempts collide")
		})
	}
}

func TestACachedUpdateThatLosesInACrowdWastesOneAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const writers = 256
		repo, attempts := distantBoards(t, 0, automap.WithCache(automap.CacheConfig{})), atomic.Int64{}
		together(writers, func(int) {
			_, err := repo.Update(t.Context(), "b", func(b *Board) error {
				attempts.Add(1)
				return countUp(b)
			})
			assert.NoError(t, err)
		})
		require.Equal(t, writers, must.Fetch(t, repo, "b").Count)
		require.Less(t, attempts.Load(), int64(2*writers+writers/10))
	})
}

func TestUpdatesOfOneItemTakeTurnsAndThoseOfOthersDoNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const writers, each = 32, 10
		repo, calm := distantBoards(t, writers+1), make([]time.Duration, writers)
		var attempts atomic.Int64
		alone := duration(func() { require.NoError(t, countUpColumn(t.Context(), repo, "0")) })
		all := duration(func() {
			together(2*writers, func(worker int) {
				// Half of the workers share the last column.
				column := min(worker, writers)
				took := duration(func() {
					for range each {
						_, err := automap.UpdateItem(t.Context(), repo, automap.Path{"b", "columns", strconv.Itoa(column)}, func(c *Column) error {
							attempts.Add(1)
							c.Count++
							return nil
						})
						assert.NoError(t, err)
					}
				})
				if column < writers {
					calm[column] = took
				}
			})
		})
		require.Equal(t, writers*each, must.Fetch(t, repo, "b").Columns[writers].Count)
		require.Less(t, all, writers*each*alone*11/10)
		require.LessOrEqual(t, attempts.Load(), int64(writers*(2*each+2)), "only the first attempts collide")
		for _, took := range calm {
			require.Equal(t, each*alone, took)
		}
	})
}

// holdTurn starts an Update that loses its first attempt, and then stays in its callback until release is called.
func holdTurn(t *testing.T, repo *Boards) (release func()) {
	var running sync.WaitGroup
	holding, released, attempts := make(chan struct{}), make(chan struct{}), 0
	running.Go(func() {
		_, err := repo.Update(t.Context(), "b", func(b *Board) error {
			attempts++
			switch attempts {
			case 1:
				assert.NoError(t, countUpColumn(t.Context(), repo, "0"))
			case 2:
				close(holding)
				<-released
			}
			return countUp(b)
		})
		assert.NoError(t, err)
	})
	<-holding
	return func() {
		close(released)
		running.Wait()
	}
}

func TestATurnLapses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		repo := distantBoards(t, 1)
		release := holdTurn(t, repo)
		require.Less(t, duration(func() { must.Fetch(t, repo, "b") }), 3*roundTrip, "a fetch does not wait")
		took := duration(func() { must.Get(repo.Update(t.Context(), "b", countUp))(t) })
		require.Greater(t, took, 50*time.Millisecond)
		require.Less(t, took, 100*time.Millisecond)
		release()
		require.Equal(t, 2, must.Fetch(t, repo, "b").Count)
	})
}

func TestWaitingForATurnObeysTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		repo := distantBoards(t, 1)
		release := holdTurn(t, repo)
		b := must.Fetch(t, repo, "b")
		b.Count = 100
		for name, write := range map[string]func(context.Context) error{
			"Save":       func(ctx context.Context) error { return repo.Save(ctx, b) },
			"Replace":    func(ctx context.Context) error { return repo.Replace(ctx, b) },
			"Delete":     func(ctx context.Context) error { return repo.Delete(ctx, "b") },
			"UpdateItem": func(ctx context.Context) error { return countUpColumn(ctx, repo, "0") },
		} {
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
			took := duration(func() {
				err := write(ctx)
				require.ErrorIs(t, err, context.DeadlineExceeded, name)
				require.NotErrorIs(t, err, automap.ErrOutcomeUnknown, name)
			})
			cancel()
			require.Equal(t, 5*time.Millisecond, took, name)
		}
		release()
		b = must.Fetch(t, repo, "b")
		require.Equal(t, []int{1, 1}, []int{b.Count, b.Columns[0].Count})
	})
}

func TestASlowUpdateEndsBesideOtherWriters(t *testing.T) {
	for _, rivalThinks := range []time.Duration{0, 100 * time.Millisecond, 300 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			repo := distantBoards(t, 1)
			defer newRace(nil).rival(t, func(ctx context.Context) error {
				_, err := automap.UpdateItem(ctx, repo, automap.Path{"b", "columns", "0"}, func(c *Column) error {
					time.Sleep(rivalThinks)
					c.Count++
					return nil
				})
				return err
			})()
			must.Get(repo.Update(unlucky(t), "b", func(b *Board) error {
				time.Sleep(400 * time.Millisecond)
				return countUp(b)
			}))(t)
		})
	}
}

// keepUpdating has 32 goroutines call Update until stop is called. calls counts those that have ended.
func keepUpdating(t *testing.T, repo *Boards, change func(*Board) error) (calls *atomic.Int64, stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	calls = new(atomic.Int64)
	for range 32 {
		running.Go(func() {
			for ctx.Err() == nil {
				_, _ = repo.Update(ctx, "b", change)
				calls.Add(1)
			}
		})
	}
	return calls, func() {
		cancel()
		running.Wait()
	}
}

func TestUpdatesThatWriteNothingRunSideBySideAgainAfterAConflict(t *testing.T) {
	for _, result := range []error{nil, errors.New("not due yet")} {
		synctest.Test(t, func(t *testing.T) {
			repo := distantBoards(t, 1)
			calls, stop := keepUpdating(t, repo, func(*Board) error {
				time.Sleep(20 * time.Millisecond)
				return result
			})
			defer stop()
			inOneSecond := func() int64 {
				before := calls.Load()
				time.Sleep(time.Second)
				return calls.Load() - before
			}
			calm := inOneSecond()
			together(2, func(int) { must.Get(repo.Update(t.Context(), "b", countUp))(t) })
			time.Sleep(300 * time.Millisecond)
			require.Greater(t, inOneSecond(), calm*9/10)
		})
	}
}

func TestReplaceAndDeleteDoNotWaitBehindALineOfSlowUpdates(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const thinking = 150 * time.Millisecond
		repo := distantBoards(t, 1)
		_, stop := keepUpdating(t, repo, func(b *Board) error {
			time.Sleep(thinking)
			return countUp(b)
		})
		defer stop()
		time.Sleep(time.Second)
		require.Less(t, duration(func() { require.NoError(t, repo.Replace(t.Context(), newBoard(2))) }), 2*thinking)
		require.Less(t, duration(func() { require.NoError(t, repo.Delete(t.Context(), "b")) }), 2*thinking)
	})
}

func TestACallbackThatPanicsGivesUpItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		repo, attempts := distantBoards(t, 1), 0
		require.PanicsWithValue(t, "bug", func() {
			_, _ = repo.Update(t.Context(), "b", func(b *Board) error {
				attempts++
				if attempts > 1 {
					panic("bug")
				}
				assert.NoError(t, countUpColumn(t.Context(), repo, "0"))
				return countUp(b)
			})
		})
		require.Equal(t, 3*roundTrip, duration(func() { must.Get(repo.Update(t.Context(), "b", countUp))(t) }))
	})
}

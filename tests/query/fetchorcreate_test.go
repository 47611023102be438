package query_test

import (
	"context"
	"errors"
	"fmt"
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

func loads(u *User, err error) func(context.Context) (*User, error) {
	return func(context.Context) (*User, error) { return u, err }
}

func TestConcurrentMissesLoadOnce(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		const callers = 20
		var reads, calls atomic.Int32
		allMissed, counting := make(chan struct{}), testbed.Count(bed.Backend)
		counting.SetHooks(testbed.Hooks{AfterRead: func([]backend.ReadPlan, []backend.ReadResult) error {
			if reads.Add(1) == callers {
				close(allMissed)
			}
			return nil
		}})
		repo := must.Open[User](t, counting)
		var all sync.WaitGroup
		for i := range callers {
			all.Go(func() {
				u, err := repo.FetchOrCreate(t.Context(), "a", func(context.Context) (*User, error) {
					calls.Add(1)
					<-allMissed
					return &User{Tags: []string{"loaded"}, Mail: automap.AppendListOf("hello")}, nil
				}, automap.With("mail"))
				if assert.NoError(t, err) {
					assert.Equal(t, "a", u.ID)
					assert.Equal(t, []string{"hello"}, u.Mail.Items())
					assert.Equal(t, []string{"loaded"}, u.Tags)
					u.Tags[0] = fmt.Sprint("mine", i)
				}
			})
		}
		all.Wait()
		assert.EqualValues(t, 1, calls.Load())
		assert.Equal(t, []string{"a"}, find(t, repo, is("tags", "loaded")))
	})
}

func TestFetchOrCreate(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo := t.Context(), must.Open[User](t, bed.Backend)
		u, err := repo.FetchOrCreate(ctx, "a", loads(&User{Nick: "x"}, nil), automap.TTL(time.Hour))
		require.NoError(t, err)
		u.Note = "usable"
		must.Save(t, repo, u)
		before := bed.Dump()

		u, err = repo.FetchOrCreate(ctx, "a", loads(nil, errKilled), automap.Persist())
		require.NoError(t, err)
		assert.Equal(t, "usable", u.Note)
		deadline, err := repo.Deadline(ctx, "a")
		require.NoError(t, err)
		assert.WithinDuration(t, time.Now().Add(time.Hour), deadline, time.Minute)

		for _, want := range []error{errKilled, automap.ErrNotFound, automap.ErrExists, automap.ErrNotReplicated} {
			_, err = repo.FetchOrCreate(ctx, "b", loads(&User{}, want))
			assert.Same(t, want, err)
		}
		for loaded, want := range map[*User]error{nil: automap.ErrInvalid, {ID: "c"}: automap.ErrInvalid, {Nick: "x"}: automap.ErrDuplicate} {
			_, err = repo.FetchOrCreate(ctx, "b", loads(loaded, nil))
			assert.ErrorIs(t, err, want)
		}
		_, err = repo.FetchOrCreate(ctx, "b", nil)
		assert.ErrorIs(t, err, automap.ErrInvalid)
		assert.Equal(t, before, bed.Dump())

		u, err = repo.FetchOrCreate(ctx, "b", func(context.Context) (*User, error) {
			return &User{Note: "second"}, must.Open[User](t, bed.Other()).Save(ctx, &User{ID: "b", Note: "first"})
		})
		require.NoError(t, err)
		assert.Equal(t, "first", u.Note, "another process came between")
	})
}

func TestWaiterWhenTheLoadFails(t *testing.T) {
	for name, tc := range map[string]struct {
		end  func(cancelLoader, cancelWaiter context.CancelFunc) error
		want error
	}{
		"shares the error":      {func(_, _ context.CancelFunc) error { return errKilled }, errKilled},
		"outlives the loader":   {func(cancel, _ context.CancelFunc) error { cancel(); return context.Canceled }, nil},
		"loads after a panic":   {func(_, _ context.CancelFunc) error { panic(errKilled) }, nil},
		"leaves when cancelled": {func(_, cancel context.CancelFunc) error { cancel(); synctest.Wait(); return errKilled }, context.Canceled},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				repo, result := must.Open[User](t, memory.New()), make(chan error, 1)
				loader, cancelLoader := context.WithCancel(t.Context())
				defer cancelLoader()
				waiter, cancelWaiter := context.WithCancel(t.Context())
				defer cancelWaiter()
				defer func() {
					_ = recover()
					err := <-result
					assert.True(t, errors.Is(err, tc.want), "got %v", err)
				}()
				_, err := repo.FetchOrCreate(loader, "a", func(context.Context) (*User, error) {
					go func() {
						_, err := repo.FetchOrCreate(waiter, "a", loads(&User{}, nil))
						result <- err
					}()
					synctest.Wait()
					return nil, tc.end(cancelLoader, cancelWaiter)
				})
				assert.Error(t, err)
			})
		})
	}
}

package service_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

type account struct {
	automap.Root
	ID      string                     `json:"id"`
	Email   string                     `json:"email" automap:"unique"`
	N       int                        `json:"n"`
	Updated time.Time                  `json:"updated" automap:"updated"`
	Log     automap.AppendList[string] `json:"log"`
}

type accounts struct {
	*automap.Repository[account]
	t        *testing.T
	counting *testbed.Counting
}

func newAccounts(t *testing.T, bed *testbed.Bed, stored ...*account) accounts {
	repo, counting := must.OpenCounted[account](t, bed.Backend)
	must.Save(t, repo, stored...)
	return accounts{repo, t, counting}
}

// unsettled runs a write that is applied, but whose context ends before that is known.
func (r accounts) unsettled(write func(context.Context) error) {
	ctx, cancel := context.WithCancel(r.t.Context())
	defer cancel()
	r.counting.SetHooks(testbed.Hooks{AfterWrite: func(plan backend.WritePlan, _ backend.WriteResult) error {
		if len(plan.Guards) == 0 || plan.Guards[0].Kind != backend.HasType {
			return nil
		}
		cancel()
		return errors.New("the reply was lost")
	}})
	require.ErrorIs(r.t, write(ctx), automap.ErrOutcomeUnknown)
	r.counting.SetHooks(testbed.Hooks{})
}

func (r accounts) rival(id string) {
	_, err := r.Update(r.t.Context(), id, func(a *account) error { a.N++; return nil })
	require.NoError(r.t, err)
}

func (r accounts) log(id string) []string {
	a, err := r.Fetch(r.t.Context(), id, automap.With("log"))
	require.NoError(r.t, err)
	return a.Log.Items()
}

func TestRepeatingAWriteThatWasAppliedSucceeds(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		for name, write := range map[string]func(ctx context.Context, r accounts, a, b *account, rev string) error{
			"Save": func(ctx context.Context, r accounts, a, _ *account, rev string) error {
				return r.Save(ctx, a, automap.IfRev(rev), automap.TTL(time.Hour))
			},
			"Replace": func(ctx context.Context, r accounts, a, _ *account, rev string) error {
				return r.Replace(ctx, a, automap.IfRev(rev))
			},
			"Commit": func(ctx context.Context, r accounts, a, b *account, _ string) error {
				return automap.Commit(ctx, r.Saving(a), r.Deleting(b))
			},
		} {
			bed.Reset()
			a, b := &account{ID: "a"}, &account{ID: "b"}
			r := newAccounts(t, bed, a, b)
			rev := a.Rev()
			a.Log.Add("once")
			r.unsettled(func(ctx context.Context) error { return write(ctx, r, a, b, rev) })
			r.rival("a")
			require.NoError(t, write(t.Context(), r, a, b, rev), name)
			require.Equal(t, []string{"once"}, r.log("a"), name)
		}
	})
}

func TestRepeatingACreateTooLateKeepsItsUniqueValue(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		r, a := newAccounts(t, bed), &account{ID: "a", Email: "a@example.com"}
		r.unsettled(func(ctx context.Context) error { return r.Save(ctx, a) })
		for range 16 {
			r.rival("a")
		}
		require.ErrorIs(t, r.Save(t.Context(), a), automap.ErrOutcomeUnknown)
		require.ErrorIs(t, r.Save(t.Context(), &account{ID: "b", Email: a.Email}), automap.ErrDuplicate)
	})
}

func TestUnmarshalKeepsTheEntriesThatWait(t *testing.T) {
	r := newAccounts(t, testbed.Memory.New(t), &account{ID: "a"})
	_, err := r.Update(t.Context(), "a", func(a *account) error {
		a.Log.Add("audit")
		return json.Unmarshal([]byte(`{"log":["client"]}`), a)
	})
	require.NoError(t, err)
	require.Equal(t, []string{"client", "audit"}, r.log("a"))
}

func TestAPutThatChangesNothingKeepsTheRev(t *testing.T) {
	stored := &account{ID: "a", Log: automap.AppendListOf("x")}
	r := newAccounts(t, testbed.Memory.New(t), stored)
	var input account
	require.NoError(t, json.Unmarshal([]byte(`{"id":"a","log":["x"]}`), &input))
	require.NoError(t, r.Replace(t.Context(), &input))
	require.Equal(t, stored.Rev(), input.Rev())
}

// unconfirmed is a backend whose replicas never answer.
type unconfirmed struct{ backend.Backend }

func (b unconfirmed) Write(ctx context.Context, plan backend.WritePlan) (backend.WriteResult, error) {
	result, err := b.Backend.Write(ctx, plan)
	if err == nil && result.Failed == nil {
		err = backend.ErrNotReplicated
	}
	return result, err
}

func TestACreateOverLeftoversIsStoredThoughNoReplicaConfirms(t *testing.T) {
	bed := testbed.Memory.New(t)
	bed.Load(backend.Dump{"account:a:log": {Type: backend.TypeList, List: []string{`"old"`}}})
	bed.Backend = unconfirmed{bed.Backend}
	r := newAccounts(t, bed)
	load := func(context.Context) (*account, error) { return &account{}, nil }
	_, err := r.FetchOrCreate(t.Context(), "a", load, automap.With("log"))
	require.ErrorIs(t, err, automap.ErrNotReplicated)
	require.Empty(t, r.log("a"))
}

func TestUpdateItemTakesAListThatWasLoadedEarlier(t *testing.T) {
	repo := must.Open[Building](t, testbed.Memory.New(t).Backend)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	path := automap.Path{"foo", "flats", "1"}
	require.NoError(t, repo.Save(ctx, &Building{ID: "foo", Flats: automap.List[*Flat]{{ID: "1", Visitors: automap.LazyListOf(Person{ID: "p"})}}}))
	mine, err := automap.FetchItem[Flat](ctx, repo, path, automap.With("visitors"))
	require.NoError(t, err)
	_, err = automap.UpdateItem(ctx, repo, path, func(f *Flat) error { f.Visitors.Add(Person{ID: "q"}); return nil })
	require.NoError(t, err)

	flat, err := automap.UpdateItem(ctx, repo, path, func(f *Flat) error { *f = *mine; return nil })
	require.NoError(t, err)
	n, err := flat.Visitors.Len(ctx)
	require.NoError(t, err)
	require.Equal(t, 1, n)
}

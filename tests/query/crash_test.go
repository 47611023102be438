package query_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// fate is what becomes of the call at which a writer dies.
type fate string

const (
	lost    fate = "lost"
	applied fate = "applied"
	// late reaches the store after rivals have taken every value that seemed free.
	late fate = "late"
)

var errKilled = errors.New("killed")

// mortal fails every read and write from a given one on.
type mortal struct {
	backend.Backend
	calls, last int
	fate        fate
	// cancel spares the test the wait for the writer to give up.
	cancel   context.CancelFunc
	inFlight *backend.WritePlan
	// writes lists which calls were writes.
	writes []int
}

func (m *mortal) dead() bool {
	m.calls++
	if m.last == 0 || m.calls < m.last {
		return false
	}
	m.cancel()
	return true
}

func (m *mortal) Read(ctx context.Context, plans ...backend.ReadPlan) ([]backend.ReadResult, error) {
	if m.dead() {
		return nil, errKilled
	}
	return m.Backend.Read(ctx, plans...)
}

func (m *mortal) Write(ctx context.Context, plan backend.WritePlan) (backend.WriteResult, error) {
	if !m.dead() {
		m.writes = append(m.writes, m.calls)
		return m.Backend.Write(ctx, plan)
	}
	if m.calls == m.last {
		m.inFlight = &plan
	}
	return backend.WriteResult{}, errKilled
}

func (m *mortal) deliver(t *testing.T, when fate) {
	if m.fate == when {
		require.NotNil(t, m.inFlight)
		_, err := m.Backend.Write(t.Context(), *m.inFlight)
		require.NoError(t, err)
	}
}

// holdings gives, by id, the value that an object has in both of its unique fields.
type holdings map[string]string

func (u *User) hold(value string) *User {
	u.Email, u.Nick = value, value
	return u
}

type doomedWrite struct {
	name  string
	after holdings
	run   func(context.Context, *automap.Repository[User]) error
}

var (
	beforeCrash = holdings{"a": "x", "b": "y"}
	crashValues = []string{"x", "y", "z"}
)

var doomedWrites = []doomedWrite{
	{"create", holdings{"a": "x", "b": "y", "c": "z"}, func(ctx context.Context, repo *automap.Repository[User]) error {
		return repo.Save(ctx, (&User{ID: "c"}).hold("z"))
	}},
	{"update", holdings{"a": "z", "b": "y"}, func(ctx context.Context, repo *automap.Repository[User]) error {
		_, err := repo.Update(ctx, "a", func(u *User) error { u.hold("z"); return nil })
		return err
	}},
	{"delete", holdings{"b": "y"}, func(ctx context.Context, repo *automap.Repository[User]) error {
		return repo.Delete(ctx, "a")
	}},
	{"refused", beforeCrash, func(ctx context.Context, repo *automap.Repository[User]) error {
		err := repo.Save(ctx, &User{ID: "c", Email: "z", Nick: "y"})
		if errors.Is(err, automap.ErrDuplicate) {
			return nil
		}
		return errors.Join(errors.New("no ErrDuplicate"), err)
	}},
	{"swap", holdings{"a": "y", "b": "x"}, func(ctx context.Context, repo *automap.Repository[User]) error {
		both, err := repo.FetchMany(ctx, []string{"a", "b"})
		if err != nil {
			return err
		}
		return automap.Commit(ctx, repo.Saving(both[0].hold("y")), repo.Saving(both[1].hold("x")))
	}},
}

func TestWriterKilledAtEachStep(t *testing.T) {
	testbed.EachSlow(t, func(t *testing.T, bed *testbed.Bed) {
		// The cases have a collection each, and wait out their dead writer's claims together.
		var cases sync.WaitGroup
		defer cases.Wait()
		for _, w := range doomedWrites {
			if w.name == "swap" && bed.Sharded {
				continue
			}
			whole := &mortal{Backend: bed.Backend}
			w.crash(t, whole)
			require.NotEmpty(t, whole.writes)
			// To die at a read leaves what dying after the write before it does.
			for _, step := range whole.writes {
				for _, f := range []fate{lost, applied, late} {
					cases.Go(func() {
						t.Run(fmt.Sprint(w.name, "/", step, "/", f), func(t *testing.T) {
							w.crash(t, &mortal{Backend: bed.Backend, last: step, fate: f})
						})
					})
				}
			}
		}
	})
}

func (w doomedWrite) crash(t *testing.T, m *mortal) {
	name := automap.WithName(fmt.Sprint(w.name, m.last, m.fate))
	repo := must.Open[User](t, m.Backend, name)
	for id, value := range beforeCrash {
		must.Save(t, repo, (&User{ID: id}).hold(value))
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	m.cancel = cancel
	err := w.run(ctx, must.Open[User](t, m, name))
	require.GreaterOrEqual(t, m.calls, m.last, "the writer did not get that far")
	m.deliver(t, applied)

	now := audit(t, repo)
	switch {
	case err == nil || m.last == 0:
		require.NoError(t, err)
		require.Equal(t, w.after, now)
	case errors.Is(err, automap.ErrOutcomeUnknown):
		require.Contains(t, []holdings{beforeCrash, w.after}, now)
	default:
		require.Equal(t, beforeCrash, now)
	}

	held := map[string]bool{}
	for _, value := range now {
		held[value] = true
	}
	for _, value := range crashValues {
		err := repo.Save(t.Context(), (&User{ID: "rival-" + value}).hold(value))
		if held[value] {
			require.ErrorIs(t, err, automap.ErrDuplicate, "%s is held", value)
		} else {
			require.NoError(t, err, "%s is free", value)
		}
	}
	m.deliver(t, late)
	audit(t, repo)
}

// audit checks both indexes against the objects, and returns what those hold.
func audit(t *testing.T, repo *automap.Repository[User]) holdings {
	t.Helper()
	users, err := repo.FetchMany(t.Context(), []string{"a", "b", "c", "rival-x", "rival-y", "rival-z"})
	require.NoError(t, err)
	now, holders := holdings{}, map[string][]string{}
	for _, u := range users {
		if u != nil {
			require.Equal(t, u.Email, u.Nick, "half of a write to %s", u.ID)
			require.Empty(t, holders[u.Email], "%s is held twice", u.Email)
			now[u.ID], holders[u.Email] = u.Email, []string{u.ID}
		}
	}
	for _, value := range crashValues {
		require.Equal(t, holders[value], find(t, repo, is("email", value)), "email %s", value)
		require.Equal(t, holders[value], find(t, repo, is("nick", value)), "nick %s", value)
	}
	return now
}

func TestOneLostReplyAtEachStepIsSurvived(t *testing.T) {
	testbed.EachSlow(t, func(t *testing.T, bed *testbed.Bed) {
		for step, writes := 1, 1; step <= writes; step++ {
			bed.Reset()
			repo, counting := must.OpenCounted[User](t, bed.Backend)
			u := (&User{ID: "a"}).hold("x")
			must.Save(t, repo, u)
			writes = 0
			counting.SetHooks(testbed.Hooks{AfterWrite: func(backend.WritePlan, backend.WriteResult) error {
				writes++
				if writes == step {
					return errKilled
				}
				return nil
			}})
			must.Save(t, repo, u.hold("y"))
			counting.SetHooks(testbed.Hooks{})
			require.Equal(t, holdings{"a": "y"}, audit(t, repo), "step %d", step)
			require.Len(t, bed.DumpObjects("user"), 2, "a lease is left after step %d", step)
		}
	})
}

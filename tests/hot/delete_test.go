package hot_test

import (
	"errors"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

type Account struct {
	automap.Root
	ID      string   `json:"id"`
	Email   string   `json:"email" automap:"unique"`
	Archive *Archive `json:"archive"`
}

type Archive struct {
	Columns automap.List[*Column] `json:"columns"`
}

func entombs(plan backend.WritePlan) bool {
	return slices.ContainsFunc(plan.Ops, func(op backend.Op) bool { return op.Kind == backend.HSetFrom })
}

// contested is an account that another process writes just before each write of repo's.
type contested struct {
	repo, other *automap.Repository[Account]
	calls       *testbed.Counting
	writes      int
}

func newContested(t *testing.T, bed *testbed.Bed) *contested {
	c := &contested{other: must.Open[Account](t, bed.Other())}
	c.repo, c.calls = must.OpenCounted[Account](t, bed.Backend)
	must.Save(t, c.other, &Account{ID: "a", Email: "first"})
	return c
}

// outrace changes the indexed value. Before the write that takes the root, it also gives the root a marker that it never had.
func (c *contested) outrace(t *testing.T, plan backend.WritePlan) {
	c.writes++
	_, err := c.other.Update(t.Context(), "a", func(a *Account) error {
		a.Email = strconv.Itoa(c.writes)
		if entombs(plan) {
			a.Archive = &Archive{newBoard(2).Columns}
		}
		return nil
	})
	if !errors.Is(err, automap.ErrNotFound) {
		require.NoError(t, err)
	}
}

func TestAnOutracedDeleteRemovesWhatWasWrittenAtTheLastMoment(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		c := newContested(t, bed)
		c.calls.SetHooks(testbed.Hooks{BeforeWrite: func(plan backend.WritePlan) error {
			c.outrace(t, plan)
			return nil
		}})
		require.NoError(t, c.repo.Delete(t.Context(), "a"))
		require.Equal(t, []string{"account::indexes"}, bed.Keys())
	})
}

func TestADeleteWithAConditionKeepsItsGuard(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		c := newContested(t, bed)
		c.calls.SetHooks(testbed.Hooks{BeforeWrite: func(plan backend.WritePlan) error {
			require.False(t, entombs(plan))
			if c.writes < 8 {
				c.outrace(t, plan)
			} else {
				must.Get(c.other.Update(t.Context(), "a", func(a *Account) error {
					a.Email = "spared"
					return nil
				}))(t)
			}
			return nil
		}})
		require.ErrorIs(t, c.repo.Delete(t.Context(), "a", automap.IfRev(must.Fetch(t, c.other, "a").Rev())), automap.ErrConflict)
		require.Zero(t, must.Get(c.repo.DeleteWhere(t.Context(), automap.Query{Field: "email", Max: "9"}))(t))
		require.Equal(t, "spared", must.Fetch(t, c.other, "a").Email)
	})
}

var errLost = errors.New("the connection was lost")

func TestALateCopyOfAnOutracedDeleteSparesTheNextObject(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		c := newContested(t, bed)
		var delayed *backend.WritePlan
		c.calls.SetHooks(testbed.Hooks{BeforeWrite: func(plan backend.WritePlan) error {
			// The first copy is delayed for longer than the object remembers its revs.
			if entombs(plan) && delayed == nil {
				delayed = &plan
				for range 20 {
					c.outrace(t, plan)
				}
				return errLost
			}
			c.outrace(t, plan)
			return nil
		}})
		require.NoError(t, c.repo.Delete(t.Context(), "a"))
		require.Equal(t, []string{"account::indexes"}, bed.Keys())

		must.Save(t, c.other, &Account{ID: "a", Email: "first"})
		require.NotNil(t, must.Get(bed.Backend.Write(t.Context(), *delayed))(t).Failed)
		require.Equal(t, "first", must.Fetch(t, c.other, "a").Email)
	})
}

func TestAnOutracedDeleteWhoseReplyIsLostIsNotRepeated(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		c := newContested(t, bed)
		c.calls.SetHooks(testbed.Hooks{
			BeforeWrite: func(plan backend.WritePlan) error {
				c.outrace(t, plan)
				return nil
			},
			AfterWrite: func(plan backend.WritePlan, _ backend.WriteResult) error {
				if !entombs(plan) {
					return nil
				}
				// The id and its unique value are free at once, though nothing is purged yet.
				c.calls.SetHooks(testbed.Hooks{})
				must.Save(t, c.other, &Account{ID: "b", Email: strconv.Itoa(c.writes)}, &Account{ID: "a", Email: "second"})
				return errLost
			},
		})
		require.NoError(t, c.repo.Delete(t.Context(), "a"))
		second := must.Get(c.other.FetchBy(t.Context(), "email", "second"))(t)
		require.Nil(t, second.Archive)
		require.Len(t, bed.DumpObjects("account"), 4)
	})
}

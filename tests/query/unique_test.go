package query_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestTwentyClientsRaceForOneValue(t *testing.T) {
	testbed.EachSlow(t, func(t *testing.T, bed *testbed.Bed) {
		repos := make([]*automap.Repository[User], 20)
		for i := range repos {
			repos[i] = must.Open[User](t, bed.Other())
		}
		rounds := testbed.Scale(2, 8)
		for round := range rounds {
			value, start, errs := fmt.Sprint("v", round), make(chan struct{}), make([]error, len(repos))
			var racers sync.WaitGroup
			for i, repo := range repos {
				racers.Go(func() {
					<-start
					_, errs[i] = repo.Upsert(t.Context(), strconv.Itoa(i), func(u *User) error { u.hold(value); return nil })
				})
			}
			close(start)
			racers.Wait()
			var winners []string
			for i, err := range errs {
				if err == nil {
					winners = append(winners, strconv.Itoa(i))
				} else {
					require.ErrorIs(t, err, automap.ErrDuplicate)
				}
			}
			require.Len(t, winners, 1)
			require.Equal(t, winners, find(t, repos[0], is("email", value)))
			require.Equal(t, winners, find(t, repos[0], is("nick", value)))
		}
	})
}

func TestDuplicateNamesTheFieldAndStoresNothing(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo := t.Context(), must.Open[User](t, bed.Backend)
		must.Save(t, repo, &User{ID: "a", Email: "Straße@example.com", Nick: "ann"}, &User{ID: "b"})
		before := bed.Dump()
		for field, u := range map[string]User{
			"User.Email": {Email: "STRASSE@EXAMPLE.COM", Nick: "free"},
			"User.Nick":  {Email: "free", Nick: "ann"},
		} {
			u.ID = "c"
			err := repo.Save(ctx, &u)
			requireField(t, err, automap.ErrDuplicate, field)
			assert.NotContains(t, err.Error(), u.Email)
			u.ID = "b"
			requireField(t, repo.Replace(ctx, &u), automap.ErrDuplicate, field)
			require.Equal(t, before, bed.Dump())
		}
		require.ErrorIs(t, repo.Save(ctx, &User{ID: "a", Nick: "ann"}), automap.ErrExists)
		require.Equal(t, before, bed.Dump())

		must.Save(t, repo, &User{ID: "c", Nick: "ANN"})
		found, err := repo.FetchBy(ctx, "email", "strasse@example.COM")
		require.NoError(t, err)
		assert.Equal(t, "Straße@example.com", found.Email)
		assert.Equal(t, []string{"b", "c"}, find(t, repo, is("email", "")), "the zero value is exempt")
	})
}

func TestValueIsFreeOnceItsHolderLetsGo(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo := t.Context(), must.Open[User](t, bed.Backend)
		for name, letGo := range map[string]func(*User) error{
			"Save":     func(u *User) error { return repo.Save(ctx, u.hold("")) },
			"Replace":  func(u *User) error { return repo.Replace(ctx, &User{ID: u.ID}) },
			"Delete":   func(u *User) error { return repo.Delete(ctx, u.ID) },
			"Deleting": func(u *User) error { return automap.Commit(ctx, repo.Deleting(u)) },
		} {
			bed.Reset()
			must.Save(t, repo, (&User{ID: "a"}).hold("x"))
			require.NoError(t, letGo(must.Fetch(t, repo, "a")), name)
			assert.Equal(t, len(bed.DumpObjects("user"))/2, indexSizes(bed)["email"], "%s leaves an entry", name)
			must.Save(t, repo, (&User{ID: "b"}).hold("x"))
			assert.Equal(t, []string{"b"}, find(t, repo, is("email", "x")), name)
		}
	})
}

func TestUniqueSlicesAndPointers(t *testing.T) {
	type Host struct {
		automap.Root
		ID    string
		Names []string `json:"names" automap:"unique,fold"`
		Port  *int     `json:"port"  automap:"unique"`
	}
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo := t.Context(), must.Open[Host](t, bed.Backend, asUser)
		a := &Host{ID: "a", Names: []string{"x", "X", "y"}, Port: new(0)}
		must.Save(t, repo, a, &Host{ID: "b"}, &Host{ID: "c"})
		requireField(t, repo.Save(ctx, &Host{ID: "d", Names: []string{"w", "Y"}}), automap.ErrDuplicate, "Host.Names")
		requireField(t, repo.Save(ctx, &Host{ID: "d", Port: new(0)}), automap.ErrDuplicate, "Host.Port")
		a.Names[2], *a.Port = "z", 1
		must.Save(t, repo, a, &Host{ID: "d", Names: []string{"w", "Y"}, Port: new(0)})
		assert.Equal(t, map[string]int{"names": 4, "port": 2}, indexSizes(bed))
	})
}

func TestStalledWriterLosesItsClaim(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		stalled, rival := testbed.Count(bed.Backend), must.Open[User](t, bed.Other())
		stalled.SetHooks(testbed.Hooks{BeforeWrite: func(plan backend.WritePlan) error {
			if len(plan.Guards) > 0 && plan.Guards[0].Kind == backend.HasType {
				stalled.SetHooks(testbed.Hooks{})
				must.Save(t, rival, (&User{ID: "b"}).hold("x"))
			}
			return nil
		}})
		require.ErrorIs(t, must.Open[User](t, stalled).Save(t.Context(), (&User{ID: "a"}).hold("x")), automap.ErrDuplicate)
		assert.Equal(t, holdings{"b": "x"}, audit(t, rival))
	})
}

func TestWritersTradeFewValues(t *testing.T) {
	seed := testbed.Seed(t)
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[User](t, bed.Backend)
		for round := range testbed.Scale(6, 24) {
			var writers sync.WaitGroup
			for w := range 6 {
				random := rand.New(rand.NewPCG(seed, uint64(round*6+w)))
				writers.Go(func() {
					id, value := string(rune('a'+random.IntN(3))), crashValues[random.IntN(3)]
					var err error
					if random.IntN(4) == 0 {
						err = repo.Delete(t.Context(), id)
					} else {
						err = repo.Replace(t.Context(), (&User{ID: id}).hold(value))
					}
					if !errors.Is(err, automap.ErrDuplicate) {
						assert.NoError(t, err)
					}
				})
			}
			writers.Wait()
			audit(t, repo)
		}
	})
}

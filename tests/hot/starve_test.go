package hot_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestEachCallEndsBesideASteadyWriterOfItsRepository(t *testing.T) {
	calls := map[string]func(context.Context, *testing.T, *Boards){
		"Update": func(ctx context.Context, t *testing.T, repo *Boards) {
			must.Get(repo.Update(ctx, "b", countUp))(t)
			require.Equal(t, 1, must.Fetch(t, repo, "b").Count%1000)
		},
		"Replace": func(ctx context.Context, t *testing.T, repo *Boards) {
			b := newBoard(2)
			b.Count = 1
			require.NoError(t, repo.Replace(ctx, b))
			require.Equal(t, 1, must.Fetch(t, repo, "b").Count%1000)
		},
		"Fetch": func(ctx context.Context, t *testing.T, repo *Boards) {
			for _, column := range must.Get(repo.Fetch(ctx, "b"))(t).Columns {
				require.Len(t, column.Cards, 1)
			}
		},
		"Touch": func(ctx context.Context, t *testing.T, repo *Boards) {
			require.NoError(t, repo.Touch(ctx, "b", 48*time.Hour))
			require.Greater(t, time.Until(must.Get(repo.Deadline(t.Context(), "b"))(t)), 47*time.Hour)
		},
		"Delete": func(ctx context.Context, t *testing.T, repo *Boards) {
			require.NoError(t, repo.Delete(ctx, "b"))
			require.False(t, must.Get(repo.Exists(t.Context(), "b"))(t))
		},
	}
	for callName, call := range calls {
		for rivalName, rival := range rivals {
			t.Run(callName+" beside "+rivalName, func(t *testing.T) {
				testbed.OnSlow(t, func(t *testing.T, bed *testbed.Bed) {
					r := newRace(bed.Backend)
					repo := must.Open[Board](t, r, automap.WithTTL(time.Hour))
					must.Save(t, repo, newBoard(2))
					defer r.rival(t, rival(repo))()
					call(unlucky(t), t, repo)
				}, testbed.Memory, testbed.GoRedis, testbed.Rueidis)
			})
		}
	}
}

func TestAnUpdateOfAnItemEndsBesideUpdatesOfTheItemsBeneathIt(t *testing.T) {
	type Leaf struct {
		ID    string `json:"id"`
		Count int    `json:"count"`
	}
	type Branch struct {
		ID     string             `json:"id"`
		Count  int                `json:"count"`
		Leaves automap.List[Leaf] `json:"leaves"`
	}
	type Tree struct {
		automap.Root
		ID       string               `json:"id"`
		Branches automap.List[Branch] `json:"branches"`
	}
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		r := newRace(bed.Backend)
		repo := must.Open[Tree](t, r)
		must.Save(t, repo, &Tree{ID: "t", Branches: automap.List[Branch]{{ID: "b", Leaves: automap.List[Leaf]{{ID: "l"}}}}})
		stop := r.rival(t, func(ctx context.Context) error {
			_, err := automap.UpdateItem(ctx, repo, automap.Path{"t", "branches", "b", "leaves", "l"}, func(l *Leaf) error {
				l.Count++
				return nil
			})
			return err
		})
		_, err := automap.UpdateItem(unlucky(t), repo, automap.Path{"t", "branches", "b"}, func(b *Branch) error {
			b.Count++
			return nil
		})
		applied := stop()
		require.NoError(t, err)
		require.Equal(t, Branch{ID: "b", Count: 1, Leaves: automap.List[Leaf]{{ID: "l", Count: applied}}}, must.Fetch(t, repo, "t").Branches[0])
	})
}

func TestDeleteEndsBesideAWriterInAnotherProcess(t *testing.T) {
	for name, options := range map[string][]automap.RepoOption{"plain": nil, "WithEviction": {automap.WithEviction()}} {
		for rivalName, rival := range rivals {
			t.Run(name+"/"+rivalName, func(t *testing.T) {
				testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
					r := newRace(bed.Backend)
					repo, other := must.Open[Board](t, r, options...), must.Open[Board](t, bed.Other(), options...)
					must.Save(t, repo, newBoard(2))
					stop := r.rival(t, rival(other))
					err := repo.Delete(unlucky(t), "b")
					stop()
					require.NoError(t, err)
					require.Empty(t, bed.Keys())
				})
			})
		}
	}
}

package query_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// Exact and Folded are one struct before and after its unique index began to ignore letter case.
type (
	Exact struct {
		automap.Root
		ID    string `json:"id"`
		Email string `json:"email" automap:"unique"`
	}
	Folded struct {
		automap.Root
		ID    string `json:"id"`
		Email string `json:"email" automap:"unique,fold"`
		Note  string `json:"note"`
	}
)

func TestAUniqueValueStaysUniqueWhileItsTagChanges(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		exact := func(id, email string) error {
			return must.Open[Exact](t, bed.Backend, asUser).Replace(ctx, &Exact{ID: id, Email: email})
		}
		folded := func(id, email string) error {
			return must.Open[Folded](t, bed.Backend, asUser).Replace(ctx, &Folded{ID: id, Email: email})
		}
		programs := []func(id, email string) error{exact, folded}
		for _, builtBy := range programs {
			for i, first := range programs {
				second := programs[1-i]
				bed.Reset()
				require.NoError(t, builtBy("earlier", "Zoe@x"))

				require.NoError(t, first("a", "Ann@x"))
				require.ErrorIs(t, second("b", "Ann@x"), automap.ErrDuplicate)

				require.NoError(t, first("a", "bob@x"))
				require.NoError(t, first("a", "Bob@x"))
				require.ErrorIs(t, second("b", "Bob@x"), automap.ErrDuplicate, "after a change of case alone")
				require.NoError(t, second("b", "Ann@x"), "a value that was given up is free")

				_, err := must.Open[Folded](t, bed.Backend, asUser).Update(ctx, "a", func(f *Folded) error { f.Note = "edited"; return nil })
				require.NoError(t, err)
				require.ErrorIs(t, exact("c", "Bob@x"), automap.ErrDuplicate, "after an edit of another field")
			}
		}
	})
}

func TestReindexEndsTheEntriesOfTheFormerTag(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, calls := t.Context(), testbed.Count(bed.Backend)
		old, writer := must.Open[Exact](t, bed.Backend, asUser), must.Open[Folded](t, bed.Backend, asUser)
		must.Save(t, old, &Exact{ID: "a", Email: "Ann@x"})
		bob := &Folded{ID: "b", Email: "Bob@x"}
		must.Save(t, writer, bob)
		found, err := old.FetchBy(ctx, "email", "Bob@x")
		require.NoError(t, err, "the earlier program finds what the later one stores")
		assert.Equal(t, "b", found.ID)

		calls.SetHooks(testbed.Hooks{BeforeWrite: func(plan backend.WritePlan) error {
			if plan.Ops[0].Key == "user::indexes" {
				must.Save(t, writer, &Folded{ID: "c", Email: "Cy@x"})
			}
			return nil
		}})
		require.NoError(t, must.Open[Folded](t, calls, asUser).Reindex(ctx))
		assert.Equal(t, 3, indexSizes(bed)["email"])
		must.Save(t, writer, &Folded{ID: "d", Email: "Di@x"})
		assert.Equal(t, 4, indexSizes(bed)["email"])
	})
}

func TestReindexNamesEveryDuplicate(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo := t.Context(), must.Open[User](t, bed.Backend)
		emails := map[string]string{"id1": "x", "id2": "x", "id3": "Y", "id4": "y", "id5": "z"}
		for _, store := range []func(id, email string){
			func(id, email string) {
				must.Save(t, must.Open[Plain](t, bed.Backend, asUser), &Plain{ID: id, Email: email})
			},
			func(id, email string) {
				must.Save(t, must.Open[Cased](t, bed.Backend, asUser), &Cased{ID: id, Email: email})
			},
		} {
			bed.Reset()
			for id, email := range emails {
				store(id, email)
			}
			for range 2 {
				err := repo.Reindex(ctx)
				requireField(t, err, automap.ErrDuplicate, "User.Email")
				for _, id := range []string{"id1", "id2", "id3", "id4"} {
					assert.ErrorContains(t, err, id)
				}
				assert.NotContains(t, err.Error(), "id5")
			}
			requireUnbuilt(t, repo, is("email", "z"))
			assert.Len(t, find(t, repo, is("age", 0)), 5, "the other indexes are built")
		}
	})
}

func TestTheEntriesOfAnOrderAreNoneOfTheFormerTexts(t *testing.T) {
	type asText struct {
		automap.Root
		ID    int    `json:"id"`
		Value string `json:"value" automap:"unique"`
	}
	bed := testbed.Memory.New(t)
	must.Save(t, must.Open[asText](t, bed.Backend, asUser), &asText{ID: 1, Value: "1"})
	repo := must.Open[ByNumber[string]](t, bed.Backend, asUser)
	must.Save(t, repo, &ByNumber[string]{ID: 2, Value: "0"})
	require.NoError(t, repo.Reindex(t.Context()))
}

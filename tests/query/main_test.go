package query_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

type User struct {
	automap.Root
	ID    string                     `json:"id"`
	Email string                     `json:"email" automap:"unique,fold"`
	Nick  string                     `json:"nick"  automap:"unique"`
	Age   int                        `json:"age"   automap:"index"`
	Tags  []string                   `json:"tags"  automap:"index"`
	Note  string                     `json:"note"`
	Mail  automap.AppendList[string] `json:"mail"`
}

// asUser puts another type into the collection of User.
var asUser = automap.WithName("user")

func idsOf(users []*User) (ids []string) {
	for _, u := range users {
		ids = append(ids, u.ID)
	}
	return ids
}

func is(field string, values ...any) automap.Query { return automap.Query{Field: field, In: values} }

// find returns the ids that a query finds, and checks that Count agrees.
func find(t *testing.T, repo *automap.Repository[User], q automap.Query) []string {
	t.Helper()
	count, err := repo.Count(t.Context(), q)
	require.NoError(t, err)
	users, _, err := repo.Find(t.Context(), q)
	require.NoError(t, err)
	require.Len(t, users, count, "Count of %+v", q)
	return idsOf(users)
}

// indexSizes returns how many entries each index has, alive or not.
func indexSizes(bed *testbed.Bed) map[string]int {
	sizes := map[string]int{}
	for key, entry := range bed.Dump() {
		if name, ok := strings.CutPrefix(key, "user::index:"); ok {
			sizes[name] = len(entry.ZSet)
		}
	}
	return sizes
}

func requireField(t *testing.T, err, class error, field string) {
	t.Helper()
	require.ErrorIs(t, err, class)
	var located *automap.Error
	require.ErrorAs(t, err, &located)
	require.Equal(t, field, located.Field)
}

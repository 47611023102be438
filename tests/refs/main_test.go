package refs_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestMain(m *testing.M) { testbed.Main(m) }

type User struct {
	automap.Root
	ID     string            `json:"id"`
	Name   string            `json:"name"`
	Mentor automap.Ref[User] `json:"mentor"`
	Karma  automap.Counter   `json:"karma"`
}

type Blog struct {
	automap.Root
	ID    string              `json:"id"`
	Owner automap.Ref[User]   `json:"owner"`
	Posts []automap.Ref[Post] `json:"posts"`
}

type Post struct {
	automap.Root
	ID   string            `json:"id"`
	Blog automap.Ref[Blog] `json:"blog"`
}

var (
	toUser = automap.RefTo[User]
	toBlog = automap.RefTo[Blog]
	toPost = automap.RefTo[Post]
)

// site is three linked repositories on one backend.
type site struct {
	calls *testbed.Counting
	users *automap.Repository[User]
	blogs *automap.Repository[Blog]
	posts *automap.Repository[Post]
}

func newSite(t *testing.T, bed *testbed.Bed, options ...automap.RepoOption) site {
	t.Helper()
	calls := testbed.Count(bed.Backend)
	s := site{calls, must.Open[User](t, calls, options...), must.Open[Blog](t, calls, options...), must.Open[Post](t, calls, options...)}
	require.NoError(t, automap.Link(s.posts, s.blogs))
	require.NoError(t, automap.Link(s.blogs, s.posts))
	require.NoError(t, automap.Link(s.blogs, s.users))
	require.NoError(t, automap.Link(s.users, s.users))
	return s
}

// rootsRead counts the reads of root documents in a collection.
func (s site) rootsRead(collection string) (n int) {
	for _, plan := range s.calls.Reads() {
		for _, op := range plan.Ops {
			if op.Kind == backend.Get && strings.HasPrefix(op.Key, collection+":") && strings.Count(op.Key, ":") == 1 {
				n++
			}
		}
	}
	return n
}

package refs_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestWithLoadsOneBatchPerHopAndEachTargetOnce(t *testing.T) {
	const posts, blogs, owners = 500, 50, 10
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		s := newSite(t, bed)
		var ids []string
		for i := range posts {
			id := strconv.Itoa(i)
			ids = append(ids, id)
			must.Save(t, s.posts, &Post{ID: id, Blog: toBlog(strconv.Itoa(i % blogs))})
			if i < blogs {
				must.Save(t, s.blogs, &Blog{ID: id, Owner: toUser(strconv.Itoa(i % owners))})
			}
			if i < owners {
				must.Save(t, s.users, &User{ID: id})
			}
		}
		s.calls.Reset()
		got, err := s.posts.FetchMany(t.Context(), ids, automap.With("blog.owner"))
		require.NoError(t, err)
		assert.Equal(t, 3, s.calls.RoundTrips())
		assert.Equal(t, []int{posts, blogs, owners}, []int{s.rootsRead("post"), s.rootsRead("blog"), s.rootsRead("user")})
		for i, post := range got {
			blog := post.Blog.Value()
			require.Equal(t, strconv.Itoa(i%blogs), blog.ID)
			require.Same(t, got[i%blogs].Blog.Value(), blog)
			require.Equal(t, strconv.Itoa(i%owners), blog.Owner.Value().ID)
		}
	})
}

func TestACycleThroughWithEndsAtTheObjectItself(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		s := newSite(t, bed)
		must.Save(t, s.blogs, &Blog{ID: "b", Posts: []automap.Ref[Post]{toPost("1"), toPost("2")}})
		must.Save(t, s.posts, &Post{ID: "1", Blog: toBlog("b")}, &Post{ID: "2", Blog: toBlog("b")})
		s.calls.Reset()
		blog := must.Fetch(t, s.blogs, "b", automap.With("posts.blog.posts"))
		for _, post := range blog.Posts {
			assert.Same(t, blog, post.Value().Blog.Value())
		}
		assert.Equal(t, []int{1, 2}, []int{s.rootsRead("blog"), s.rootsRead("post")}, "each target is read once")
	})
}

func TestATargetThatIsReachedTwiceHasAllThatWasAskedOfIt(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		s := newSite(t, bed)
		must.Save(t, s.users, &User{ID: "a", Mentor: toUser("b"), Karma: automap.CounterOf(1)}, &User{ID: "b", Mentor: toUser("c"), Karma: automap.CounterOf(2)})
		must.Save(t, s.users, &User{ID: "c", Karma: automap.CounterOf(3)})
		got, err := s.users.FetchMany(t.Context(), []string{"a", "b", "b"}, automap.With("mentor.karma"))
		require.NoError(t, err)
		for i, want := range []int64{2, 3, 3} {
			require.NotNil(t, got[i].Mentor.Value())
			assert.Equal(t, want, got[i].Mentor.Value().Karma.Value())
		}
	})
}

func TestEagerCyclesAndSelfReferencesEnd(t *testing.T) {
	type node struct {
		automap.Root
		ID   string            `json:"id"`
		N    int               `json:"n"`
		Next automap.Ref[node] `json:"next" automap:"eager"`
	}
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		for _, options := range [][]automap.RepoOption{nil, {automap.WithCache(automap.CacheConfig{})}} {
			bed.Reset()
			nodes, calls := must.OpenCounted[node](t, bed.Backend, options...)
			require.NoError(t, automap.Link(nodes, nodes))
			for id, next := range map[string]string{"self": "self", "tail": "a", "a": "b", "b": "a"} {
				must.Save(t, nodes, &node{ID: id, Next: automap.RefTo[node](next)})
			}
			self := must.Fetch(t, nodes, "self")
			assert.Same(t, self, self.Next.Value())
			calls.Reset()
			a := must.Fetch(t, nodes, "tail").Next.Value()
			assert.Equal(t, 3, calls.RoundTrips())
			assert.Same(t, a, a.Next.Value().Next.Value())

			a.N, a.Next.Value().N, self.N = 1, 2, 3
			must.Save(t, nodes, a, self)
			again := must.Fetch(t, nodes, "a")
			assert.Equal(t, []int{1, 0}, []int{again.N, again.Next.Value().N})
		}
	})
}

func TestACachedHolderGetsItsTargetAfresh(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		s := newSite(t, bed, automap.WithCache(automap.CacheConfig{}))
		owner := &User{ID: "u"}
		must.Save(t, s.users, owner)
		must.Save(t, s.blogs, &Blog{ID: "b", Owner: toUser("u")})
		blog := must.Fetch(t, s.blogs, "b", automap.With("owner"))
		blog.Posts = append(blog.Posts, toPost("p"))
		must.Save(t, s.blogs, blog)
		assert.Nil(t, must.Fetch(t, s.blogs, "b").Owner.Value())
		owner.Name = "renamed"
		must.Save(t, s.users, owner)
		assert.Equal(t, "renamed", must.Fetch(t, s.blogs, "b", automap.With("owner")).Owner.Value().Name)
	})
}

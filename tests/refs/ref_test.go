package refs_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestLoadOnDemand(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		s := newSite(t, bed)
		must.Save(t, s.users, &User{ID: "u"})
		must.Save(t, s.blogs, &Blog{ID: "b", Owner: toUser("u")})
		saved := &Post{ID: "p", Blog: toBlog("b")}
		_, err := saved.Blog.Load(t.Context())
		require.ErrorIs(t, err, automap.ErrInvalid)
		must.Save(t, s.posts, saved)

		for _, post := range []*Post{saved, must.Fetch(t, s.posts, "p")} {
			assert.Nil(t, post.Blog.Value())
			blog, err := post.Blog.Load(t.Context(), automap.With("owner"))
			require.NoError(t, err)
			assert.Same(t, blog, post.Blog.Value())
			assert.Equal(t, "u", blog.Owner.Value().ID)
			body, err := json.Marshal(blog)
			require.NoError(t, err)
			assert.JSONEq(t, `{"id":"b","owner":"u","posts":null}`, string(body))
		}
	})
}

func TestADanglingRefFailsOnlyItsLoad(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		s := newSite(t, bed)
		must.Save(t, s.posts, &Post{ID: "kept"}, &Post{ID: "deleted"})
		must.Save(t, s.blogs, &Blog{ID: "b", Posts: []automap.Ref[Post]{toPost("kept"), toPost("deleted"), toPost("never"), {}}})
		early := must.Fetch(t, s.blogs, "b", automap.With("posts"))
		require.NoError(t, s.posts.Delete(t.Context(), "deleted"))

		blog := must.Fetch(t, s.blogs, "b", automap.With("owner.mentor", "posts.blog"))
		assert.Equal(t, "kept", blog.Posts[0].Value().ID)
		assert.Nil(t, blog.Posts[1].Value())
		assert.Equal(t, "deleted", blog.Posts[1].ID())
		for _, ref := range append(blog.Posts[1:], early.Posts[1]) {
			_, err := ref.Load(t.Context())
			assert.ErrorIs(t, err, automap.ErrNotFound)
			assert.Nil(t, ref.Value())
		}
	})
}

func TestAMissingLinkIsNamed(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		posts, blogs, users := must.Open[Post](t, bed.Backend), must.Open[Blog](t, bed.Backend), must.Open[User](t, bed.Backend)
		require.NoError(t, automap.Link(blogs, posts))
		must.Save(t, posts, &Post{ID: "p", Blog: toBlog("b")})
		_, loadErr := must.Fetch(t, posts, "p").Blog.Load(t.Context())
		_, withErr := posts.Fetch(t.Context(), "p", automap.With("blog"))
		for _, err := range []error{loadErr, withErr} {
			require.ErrorIs(t, err, automap.ErrInvalid)
			assert.ErrorContains(t, err, "Link with the Post repository and the Blog repository")
		}

		assert.ErrorIs(t, automap.Link(users, blogs), automap.ErrInvalid, "a User has no Ref to a Blog")
		assert.ErrorIs(t, automap.Link[Post, Blog](posts, nil), automap.ErrInvalid)
		assert.NoError(t, automap.Link(blogs, posts))
		assert.ErrorIs(t, automap.Link(blogs, must.Open[Post](t, bed.Backend, automap.WithName("draft"))), automap.ErrInvalid)
		_, err := posts.Fetch(t.Context(), "p", automap.With("blog.onwer"))
		assert.ErrorContains(t, err, `["owner" "posts"]`)
	})
}

func TestSaveLeavesTheTargetAloneAndCommitTakesBoth(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		s := newSite(t, bed)
		// One id puts the two in one slot of a cluster.
		require.NoError(t, automap.Commit(t.Context(), s.users.Saving(&User{ID: "x"}), s.blogs.Saving(&Blog{ID: "x", Owner: toUser("x")})))
		blog := must.Fetch(t, s.blogs, "x", automap.With("owner"))
		before := bed.Dump()
		blog.Owner.Value().Name = "renamed"
		must.Save(t, s.blogs, blog)
		assert.Equal(t, before, bed.Dump())

		blog.Posts = append(blog.Posts, toPost("p"))
		require.NoError(t, automap.Commit(t.Context(), s.blogs.Saving(blog), s.users.Saving(blog.Owner.Value())))
		blog = must.Fetch(t, s.blogs, "x", automap.With("owner"))
		assert.Len(t, blog.Posts, 1)
		assert.Equal(t, "renamed", blog.Owner.Value().Name)
		require.NoError(t, s.blogs.Delete(t.Context(), "x"))
		must.Fetch(t, s.users, "x")
	})
}

type userRef = automap.Ref[User]

type seat struct {
	ID     string    `json:"id"`
	User   userRef   `json:"user"`
	Guests []userRef `json:"guests"`
}

type team struct {
	automap.Root
	ID      string                    `json:"id"`
	Nested  struct{ Lead *userRef }   `json:"nested"`
	Slice   []userRef                 `json:"slice"`
	ByRole  map[string]userRef        `json:"byRole"`
	List    automap.List[userRef]     `json:"list"`
	Lazy    automap.LazyList[userRef] `json:"lazy"`
	Seats   automap.List[seat]        `json:"seats"`
	History automap.AppendList[seat]  `json:"history"`
	Members automap.Set[userRef]      `json:"members"`
}

func (t *team) refs() map[string]userRef {
	return map[string]userRef{
		"nested": *t.Nested.Lead, "slice": t.Slice[0], "map": t.ByRole["k"], "list": t.List[0], "lazy": t.Lazy.Items()[0],
		"item": t.Seats[0].User, "slice in item": t.Seats[0].Guests[0], "entry": t.History.Items()[0].User, "set": t.Members.Items()[0],
	}
}

func TestARefWorksWhereverItIs(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		s := newSite(t, bed)
		teams := must.Open[team](t, s.calls)
		require.NoError(t, automap.Link(teams, s.users))
		u := toUser("u")
		saved := &team{
			ID: "t", Slice: []userRef{u}, ByRole: map[string]userRef{"k": u}, List: []userRef{u}, Lazy: automap.LazyListOf(u),
			Seats: []seat{{"s", u, []userRef{u}}}, History: automap.AppendListOf(seat{User: u}), Members: automap.SetOf(u),
		}
		saved.Nested.Lead = new(u)
		must.Save(t, s.users, &User{ID: "u"})
		must.Save(t, teams, saved)
		for where, ref := range saved.refs() {
			_, err := ref.Load(ctx)
			assert.NoError(t, err, "%s, after Save", where)
		}

		s.calls.Reset()
		got := must.Fetch(t, teams, "t", automap.With("nested.Lead", "slice", "byRole", "list", "lazy", "seats.user", "seats.guests", "history.user", "members"))
		assert.Equal(t, 1, s.rootsRead("user"))
		for where, ref := range got.refs() {
			assert.NotNil(t, ref.Value(), "%s, by With", where)
			_, err := ref.Load(ctx)
			assert.NoError(t, err, "%s, after Fetch", where)
		}

		item, err := automap.FetchItem[seat](ctx, teams, automap.Path{"t", "seats", "s"}, automap.With("user"))
		require.NoError(t, err)
		assert.NotNil(t, item.User.Value())
		assert.Nil(t, item.Guests[0].Value())
		entries, err := got.History.Range(ctx, 0, 1)
		require.NoError(t, err)
		_, err = entries[0].User.Load(ctx)
		assert.NoError(t, err)
	})
}

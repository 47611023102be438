package stream_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// callEach returns the error of each method of a stream that does I/O.
func callEach(t *testing.T, s *automap.Stream[int]) []error {
	ctx := t.Context()
	return []error{
		testbed.ErrOf(s.Append(ctx, 1)), testbed.ErrOf(s.After(ctx, "", 0)), testbed.ErrOf(s.Before(ctx, "", 1)), testbed.ErrOf(s.Len(ctx)),
		testbed.ErrOf(s.Delete(ctx, "1-1")), testbed.ErrOf(s.TrimThrough(ctx, "1-1")), testbed.ErrOf(testbed.Collect(s.Follow(ctx, ""))),
		automap.Commit(ctx, s.Appending(1)),
	}
}

func TestAddIsAtomicWithItsObject(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		repo, calls := must.OpenCounted[chat](t, bed.Backend)
		c := &chat{ID: "c"}
		c.Log.Add(1, 2)
		c.Recent.Add(1, 2, 3, 4)
		must.Save(t, repo, c, c)
		require.Equal(t, []int{1, 2}, stored(t, &c.Log), "a second Save adds nothing")
		require.Equal(t, []int{2, 3, 4}, stored(t, &c.Recent))

		stale := must.Fetch(t, repo, "c")
		c.Log.Add(3)
		calls.SetHooks(testbed.Hooks{AfterWrite: func(backend.WritePlan, backend.WriteResult) error {
			calls.SetHooks(testbed.Hooks{})
			return errors.New("the reply is lost")
		}})
		must.Save(t, repo, c)
		stale.Log.Add(99)
		require.ErrorIs(t, repo.Save(ctx, stale), automap.ErrConflict)

		must.Get(repo.Update(ctx, "c", func(c *chat) error {
			assert.ErrorIs(t, testbed.ErrOf(c.Log.Append(ctx, 99)), automap.ErrInvalid)
			assert.ErrorIs(t, automap.Commit(ctx, c.Log.Appending(99)), automap.ErrInvalid)
			c.Log.Add(4)
			return nil
		}))(t)
		require.NoError(t, repo.Replace(ctx, &chat{ID: "c", Title: "keeps its streams"}))
		require.Equal(t, []int{1, 2, 3, 4}, stored(t, must.OpenField[automap.Stream[int]](t, repo, "c", "log")))
	})
}

func TestStreamGoesWithItsOwner(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		for _, options := range [][]automap.RepoOption{nil, {automap.WithEviction()}} {
			ctx, root := t.Context(), bed.RootKey("chat", "c")
			repo, c := newChat(t, bed, options...)
			own := []string{"s:log", "s:recent", "s:posts"}
			c.Old.Add(&room{ID: "a:b"})
			must.Save(t, repo, c)
			inList, inLazy := &c.Rooms[0].Posts, must.OpenField[automap.Stream[int]](t, repo, "c", "old", "a:b", "posts")
			appendEach(t, inList, 4)
			must.Get(automap.UpdateItem(ctx, repo, automap.Path{"c", "old", "a:b"}, func(r *room) error { r.Posts.Add(1, 2, 3, 4); return nil }))(t)
			require.Equal(t, []int{2, 3, 4}, stored(t, inLazy))
			require.ElementsMatch(t, append(own, "s:rooms:r:posts", "t:rooms:r:posts", "s:old:a%3Ab:posts", "t:old:a%3Ab:posts"), streamFields(bed, root))

			must.Get(repo.Update(ctx, "c", func(c *chat) error { c.Rooms = nil; c.Old.Remove("a:b"); return nil }))(t)
			for _, err := range append(callEach(t, inList), callEach(t, inLazy)...) {
				require.ErrorIs(t, err, automap.ErrNotFound)
			}
			require.Equal(t, []string{root, root + "::meta"}, bed.Keys())
			require.ElementsMatch(t, own, streamFields(bed, root))

			appendEach(t, &c.Recent, 4)
			require.NoError(t, repo.Delete(ctx, "c"))
			for _, err := range callEach(t, &c.Recent) {
				require.ErrorIs(t, err, automap.ErrNotFound)
			}
			require.Empty(t, bed.Keys())
		}
	})
}

func TestStreamHasTheDeadlineOfItsObject(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		repo, c := newChat(t, bed, automap.WithTTL(time.Hour))
		c.Old.Add(&room{ID: "o"})
		c.Log.Add(1)
		must.Save(t, repo, c)
		appendEach(t, &c.Recent, 4)
		appendEach(t, must.OpenField[automap.Stream[int]](t, repo, "c", "old", "o", "posts"), 4)
		requireOneDeadline := func() {
			dump := bed.Dump()
			require.Len(t, dump, 7)
			for key, entry := range dump {
				require.Equal(t, dump[bed.RootKey("chat", "c")].Deadline, entry.Deadline, key)
			}
		}
		requireOneDeadline()
		require.NoError(t, repo.Touch(ctx, "c", 2*time.Hour))
		requireOneDeadline()
		require.NoError(t, repo.Save(ctx, c, automap.Persist()))
		requireOneDeadline()
		c.Recent.Add(5)
		require.NoError(t, repo.Save(ctx, c, automap.TTL(20*time.Millisecond)))
		bed.Pass(20 * time.Millisecond)
		require.ErrorIs(t, testbed.ErrOf(c.Recent.Append(ctx, 1)), automap.ErrNotFound)
		require.Empty(t, bed.Keys())
	})
}

func TestEvictedStreamIsAMissAndNeverEmpty(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		for name, call := range map[string]func(s *automap.Stream[int]) error{
			"Append":    func(s *automap.Stream[int]) error { return testbed.ErrOf(s.Append(ctx, 1)) },
			"Appending": func(s *automap.Stream[int]) error { return automap.Commit(ctx, s.Appending(1)) },
			"After":     func(s *automap.Stream[int]) error { return testbed.ErrOf(s.After(ctx, "", 1)) },
			"Before":    func(s *automap.Stream[int]) error { return testbed.ErrOf(s.Before(ctx, "", 1)) },
			"Len":       func(s *automap.Stream[int]) error { return testbed.ErrOf(s.Len(ctx)) },
			"Delete":    func(s *automap.Stream[int]) error { return testbed.ErrOf(s.Delete(ctx, "1-1")) },
		} {
			_, c := newChat(t, bed, automap.WithEviction())
			s := &c.Rooms[0].Posts
			require.Empty(t, stored(t, s))
			// An emptied stream is still listed.
			must.Get(s.TrimThrough(ctx, appendEach(t, s, 4)[4]))(t)
			require.Empty(t, stored(t, s))
			bed.Load(backend.Dump{s.Key(): {Type: backend.TypeNone}})
			require.ErrorIs(t, call(s), automap.ErrNotFound, name)
			require.Empty(t, bed.Keys(), name)
		}
	})
}

// Each stream has a field in the meta hash, which a fetch must not pay for.
func TestFetchDoesNotGrowWithTheStreamsOfALazyList(t *testing.T) {
	type indexed struct {
		automap.Root
		ID   string                  `json:"id"`
		Slug string                  `json:"slug" automap:"unique"`
		Old  automap.LazyList[*room] `json:"old"`
	}
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		repo, calls := must.OpenCounted[indexed](t, bed.Backend)
		must.Save(t, repo, &indexed{ID: "c", Slug: "first", Old: automap.LazyListOf(rooms(500)...)})
		most := 0
		calls.SetHooks(testbed.Hooks{AfterRead: func(_ []backend.ReadPlan, results []backend.ReadResult) error {
			for _, result := range results {
				for _, reply := range result.Replies {
					most = max(most, len(reply))
				}
			}
			return nil
		}})
		for _, slug := range []string{"second", "second", "third"} {
			must.Get(automap.UpdateItem(ctx, repo, automap.Path{"c", "old", "7"}, func(r *room) error { r.Posts.Add(1); return nil }))(t)
			must.Get(repo.Update(ctx, "c", func(c *indexed) error { c.Slug = slug; c.Old.Add(&room{ID: slug}); return nil }))(t)
		}
		require.Less(t, most, 50)
		require.Len(t, bed.Dump()["indexed::index:slug"].ZSet, 1, "each Save knew the entry to release")

		// A writer that does not list the entries makes the next one read them all.
		type plain struct {
			automap.Root
			ID   string `json:"id"`
			Slug string `json:"slug" automap:"unique"`
		}
		must.Get(must.Open[plain](t, bed.Backend, automap.WithName("indexed")).Update(ctx, "c", func(c *plain) error { c.Slug = "fourth"; return nil }))(t)
		must.Get(repo.Update(ctx, "c", func(c *indexed) error { c.Slug = "fifth"; return nil }))(t)
		require.Len(t, bed.Dump()["indexed::index:slug"].ZSet, 1)
		require.NoError(t, repo.Delete(ctx, "c"))
		require.Equal(t, []string{"indexed::indexes"}, bed.Keys())
	})
}

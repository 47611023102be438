package main

import (
	"context"
	"errors"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
)

// Blog points to its posts.
type Blog struct {
	automap.Root
	ID       string                               `json:"id"`
	Name     string                               `json:"name"`
	Posts    automap.List[automap.Ref[Post]]      `json:"posts"`
	MostRead automap.SortedSet[automap.Ref[Post]] `json:"mostRead"`
}

// Post points back to its blog.
type Post struct {
	automap.Root
	ID    string              `json:"id"`
	Title string              `json:"title"`
	Blog  automap.Ref[Blog]   `json:"blog"`
	Tags  automap.Set[string] `json:"tags" automap:"eager"`
	Views automap.Counter     `json:"views"`
}

type service struct {
	blogs *automap.Repository[Blog]
	posts *automap.Repository[Post]
}

func newService(store backend.Backend) (*service, error) {
	blogs, err := automap.NewRepository[Blog](store, automap.WithGeneratedIDs())
	if err != nil {
		return nil, err
	}
	posts, err := automap.NewRepository[Post](store, automap.WithGeneratedIDs())
	if err != nil {
		return nil, err
	}
	return &service{blogs, posts}, errors.Join(automap.Link(blogs, posts), automap.Link(posts, blogs))
}

// publish stores a post with its tags in one write, and then lists it in the blog. The blog needs the id that the
// first write generates. If it cannot list the post, that stays as a draft which no reader finds.
func (s *service) publish(ctx context.Context, blogID, title string, tags ...string) (*Post, error) {
	post := &Post{Title: title, Blog: automap.RefTo[Blog](blogID), Tags: automap.SetOf(tags...)}
	if err := s.posts.Save(ctx, post); err != nil {
		return nil, err
	}
	_, err := s.blogs.Update(ctx, blogID, func(b *Blog) error {
		b.Posts = append(b.Posts, automap.RefTo[Post](post.ID))
		return nil
	})
	return post, err
}

// view counts one reader. Live fields conflict with nobody, so readers hold up neither each other nor an editor.
func (s *service) view(ctx context.Context, postID string) error {
	post, err := s.posts.Fetch(ctx, postID)
	if err != nil {
		return err
	}
	if _, err := post.Views.Incr(ctx, 1); err != nil {
		return err
	}
	mostRead, err := automap.Open[automap.SortedSet[automap.Ref[Post]]](s.blogs, automap.Path{post.Blog.ID(), "mostRead"})
	if err != nil {
		return err
	}
	_, err = mostRead.Incr(ctx, automap.RefTo[Post](postID), 1)
	return err
}

// remove deletes a blog and its posts, all or none. Deleting the blog alone would leave its posts.
func (s *service) remove(ctx context.Context, blogID string) error {
	blog, err := s.blogs.Fetch(ctx, blogID, automap.With("posts"))
	if err != nil {
		return err
	}
	changes := []automap.Change{s.blogs.Deleting(blog)}
	for _, ref := range blog.Posts {
		if post := ref.Value(); post != nil {
			changes = append(changes, s.posts.Deleting(post))
		}
	}
	return automap.Commit(ctx, changes...)
}

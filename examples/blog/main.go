// Blog shows references and live fields: posts and a blog that point to each other, generated ids, a view counter,
// tags and a leaderboard.
//
//	go run ./examples/blog
//
// It works on the server in REDIS_URL, or in memory if that is not set, and deletes what it has stored.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/automap/automap"
	"github.com/automap/automap/examples/internal/connect"
)

func main() {
	if err := run(context.Background(), os.Getenv("REDIS_URL"), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, url string, out io.Writer) error {
	store, disconnect, err := connect.Backend(ctx, url)
	if err != nil {
		return err
	}
	defer disconnect()

	s, err := newService(store)
	if err != nil {
		return err
	}
	blog := &Blog{Name: "Field notes"}
	if err := s.blogs.Save(ctx, blog); err != nil {
		return err
	}

	var readers errgroup.Group
	for _, draft := range []struct {
		title string
		tags  []string
		views int
	}{
		{"Hello", []string{"news"}, 3},
		{"Lists in Redis", []string{"redis", "go"}, 20},
		{"Counting views", []string{"redis"}, 7},
	} {
		post, err := s.publish(ctx, blog.ID, draft.title, draft.tags...)
		if err != nil {
			return err
		}
		for range draft.views {
			readers.Go(func() error { return s.view(ctx, post.ID) })
		}
	}
	if err := readers.Wait(); err != nil {
		return err
	}
	if err := report(ctx, out, s, blog.ID); err != nil {
		return err
	}
	return s.remove(ctx, blog.ID)
}

func report(ctx context.Context, out io.Writer, s *service, blogID string) error {
	// The posts come in one batch, however many there are.
	blog, err := s.blogs.Fetch(ctx, blogID, automap.With("posts.views"))
	if err != nil {
		return err
	}
	fmt.Fprintln(out, blog.Name)
	for _, ref := range blog.Posts {
		if post := ref.Value(); post != nil {
			fmt.Fprintf(out, "  %s %v: %d views\n", post.Title, post.Tags.Items(), post.Views.Value())
		}
	}

	top, err := blog.MostRead.RangeDesc(ctx, 0, 2)
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "Most read")
	for i, entry := range top {
		post, err := entry.Member.Load(ctx, automap.With("blog"))
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "  %d. %s, in %s: %.0f\n", i+1, post.Title, post.Blog.Value().Name, entry.Score)
	}
	return nil
}

package main

import (
	"context"
	"slices"
	"time"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
)

// User is what the API returns. The tag lets it be found by its username, in any letter case.
type User struct {
	automap.Root
	ID        string   `json:"id"`
	Username  string   `json:"username" automap:"unique,fold"`
	City      string   `json:"city"`
	Followers []string `json:"followers"`
}

// Users is a cache in front of the API. It is safe for concurrent use, by any number of processes.
type Users struct {
	repo *automap.Repository[User]
	api  func(ctx context.Context, id string) (*User, error)
}

// NewUsers returns a cache that keeps the newest limit users, each for at most ttl.
func NewUsers(b backend.Backend, api func(context.Context, string) (*User, error), limit int, ttl time.Duration) (*Users, error) {
	repo, err := automap.NewRepository[User](b,
		automap.WithPrefix("automap-example:usercache:"), automap.WithLimit(limit), automap.WithTTL(ttl))
	if err != nil {
		return nil, err
	}
	return &Users{repo, api}, nil
}

// Get returns a user, and asks the API on a miss. Concurrent misses in one process share one request.
func (c *Users) Get(ctx context.Context, id string) (*User, error) {
	return c.repo.FetchOrCreate(ctx, id, func(ctx context.Context) (*User, error) { return c.api(ctx, id) })
}

// ByUsername returns a cached user, or automap.ErrNotFound.
func (c *Users) ByUsername(ctx context.Context, username string) (*User, error) {
	return c.repo.FetchBy(ctx, "username", username)
}

// ByUsernames returns those of the users that are cached, in the order of their usernames.
func (c *Users) ByUsernames(ctx context.Context, usernames ...string) ([]*User, error) {
	in := make([]any, len(usernames))
	for i, username := range usernames {
		in[i] = username
	}
	users, _, err := c.repo.Find(ctx, automap.Query{Field: "username", In: in})
	return users, err
}

// Update changes a cached user and keeps its deadline. If another writer comes between, change runs again.
func (c *Users) Update(ctx context.Context, id string, change func(*User)) (*User, error) {
	return c.repo.Update(ctx, id, func(u *User) error {
		change(u)
		return nil
	})
}

// PushFollower appends a follower, even one that is there already.
func (c *Users) PushFollower(ctx context.Context, id, follower string) (*User, error) {
	return c.Update(ctx, id, func(u *User) { u.Followers = append(u.Followers, follower) })
}

// AddFollower appends a follower that is not there yet.
func (c *Users) AddFollower(ctx context.Context, id, follower string) (*User, error) {
	return c.Update(ctx, id, func(u *User) {
		if !slices.Contains(u.Followers, follower) {
			u.Followers = append(u.Followers, follower)
		}
	})
}

// RemoveFollower removes each occurrence of a follower.
func (c *Users) RemoveFollower(ctx context.Context, id, follower string) (*User, error) {
	return c.Update(ctx, id, func(u *User) {
		u.Followers = slices.DeleteFunc(u.Followers, func(f string) bool { return f == follower })
	})
}

// Replace stores a user over whatever is cached under its id.
func (c *Users) Replace(ctx context.Context, u *User) error { return c.repo.Replace(ctx, u) }

// Remove forgets a user, and frees its username.
func (c *Users) Remove(ctx context.Context, id string) error { return c.repo.Delete(ctx, id) }

// Clear forgets every user.
func (c *Users) Clear(ctx context.Context) error {
	_, err := c.repo.DeleteWhere(ctx, automap.Query{Field: "username"})
	return err
}

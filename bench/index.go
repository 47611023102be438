package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/layout"
)

type user struct {
	automap.Root
	ID     string `json:"id"`
	Email  string `json:"email" automap:"unique"`
	Logins int    `json:"logins"`
}

func userID(i int) string    { return fmt.Sprintf("user-%07d", i) }
func email(id string) string { return id + "@example.com" }

func indexSections() []section {
	return []section{{"index/FetchBy", fetchBy}, {"index/Save", saveUnindexed}, {"index/limit", createAtLimit}, {"index/Reindex", reindex}}
}

func users(r *rig, name string, options ...automap.RepoOption) (*automap.Repository[user], error) {
	return automap.NewRepository[user](r.client.backend(), append(options, automap.WithName(name))...)
}

func fillUsers(ctx context.Context, r *rig, name string, n int) error {
	repo, err := users(r, name)
	if err != nil {
		return err
	}
	first := userID(0)
	if err := repo.Save(ctx, &user{ID: first, Email: email(first)}); err != nil {
		return err
	}
	return multiply(ctx, r, name, "email", n, func(i int) []string { return []string{userID(i)} })
}

// multiply makes n objects of a collection's one, by copying its keys and its entry in an index, since a million Saves
// would take minutes. texts gives the id of object i, and then any other text in which it differs from object 0.
func multiply(ctx context.Context, r *rig, name, indexName string, n int, texts func(i int) []string) error {
	keys, err := layout.NewCollection("", name, layout.HashTags{})
	if err != nil {
		return err
	}
	original := texts(0)
	first, index := original[0], keys.Index(indexName)
	pipe := r.admin.Pipeline()
	doc, meta := pipe.Get(ctx, keys.Root(first)), pipe.HGetAll(ctx, layout.MetaKey(keys.Root(first)))
	members := pipe.ZRange(ctx, index, 0, -1)
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	for i := 1; i < n; i++ {
		own := texts(i)
		id := own[0]
		renamed := func(text string) string {
			for k := range own {
				text = strings.ReplaceAll(text, original[k], own[k])
			}
			return text
		}
		var fields []any
		for field, value := range meta.Val() {
			fields = append(fields, renamed(field), value)
		}
		pipe.Set(ctx, keys.Root(id), renamed(doc.Val()), 0)
		pipe.HSet(ctx, layout.MetaKey(keys.Root(id)), fields...)
		for _, member := range members.Val() {
			pipe.ZAdd(ctx, index, redis.Z{Member: renamed(member)})
		}
		if i%1000 == 0 || i == n-1 {
			if _, err := pipe.Exec(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func fetchBy(ctx context.Context, r *rig) error {
	names, sizes := [2]string{"small", "large"}, [2]int{1000, r.effort.manyStored}
	err := r.load(ctx, "users", func() error {
		return errors.Join(fillUsers(ctx, r, names[0], sizes[0]), fillUsers(ctx, r, names[1], sizes[1]))
	})
	if err != nil {
		return err
	}
	var contenders [2]contender
	for i, name := range names {
		repo, err := users(r, name)
		if err != nil {
			return err
		}
		var (
			id  string
			got *user
		)
		contenders[i] = contender{
			do: func(int) (err error) {
				id = userID(rand.IntN(sizes[i]))
				got, err = repo.FetchBy(ctx, "email", email(id))
				return err
			},
			check: func() error { return same("the id", id, got.ID) },
		}
	}
	return r.compareSizes(ctx, sizes[0], sizes[1], contenders[0], contenders[1], 1.3)
}

// saveUnindexed counts the round trips of a Save that changes no indexed value.
func saveUnindexed(ctx context.Context, r *rig) error {
	var last automap.Event
	repo, err := users(r, "user", automap.WithObserver(func(_ context.Context, e automap.Event) { last = e }))
	if err != nil {
		return err
	}
	u := &user{ID: userID(0), Email: email(userID(0))}
	if err := errors.Join(r.flush(ctx), repo.Save(ctx, u)); err != nil {
		return err
	}
	u.Logins++
	if err := repo.Save(ctx, u); err != nil {
		return err
	}
	r.report.target("round trips of a Save that changes no indexed value", float64(last.RoundTrips), 1)
	stored, err := repo.Fetch(ctx, u.ID)
	if err != nil {
		return err
	}
	return same("the logins", u.Logins, stored.Logins)
}

// createAtLimit compares creates in full collections, where each must find the oldest object and evict it.
func createAtLimit(ctx context.Context, r *rig) error {
	if err := r.flush(ctx); err != nil {
		return err
	}
	var contenders []contender
	for _, limit := range []int{10, 100, 1000, 5000} {
		if limit > r.effort.manyStored/10 {
			break
		}
		name := fmt.Sprint("limit ", limit)
		repo, err := users(r, name, automap.WithLimit(limit))
		if err != nil {
			return err
		}
		created := 0
		create := func(int) error {
			created++
			return repo.Save(ctx, &user{ID: userID(created), Email: email(userID(created))})
		}
		for range limit {
			if err := create(0); err != nil {
				return err
			}
		}
		contenders = append(contenders, contender{name: name, reference: len(contenders) == 0, do: create, check: func() error {
			n, err := repo.Count(ctx, automap.Query{Field: "email"})
			return errors.Join(err, same("the number of objects", limit, n))
		}})
	}
	return r.compare(ctx, contenders)
}

// untaggedUser is a user from before the index.
type untaggedUser struct {
	automap.Root
	ID    string `json:"id"`
	Email string `json:"email"`
}

// reindex times the build of a unique index over objects that have no entries.
func reindex(ctx context.Context, r *rig) error {
	untagged, err := automap.NewRepository[untaggedUser](r.client.backend(), automap.WithName("user"))
	if err != nil {
		return err
	}
	repo, err := users(r, "user")
	if err := errors.Join(err, r.flush(ctx)); err != nil {
		return err
	}
	n := r.effort.manyStored / 20
	creates := make([]automap.Change, n)
	for i := range creates {
		creates[i] = untagged.Saving(&untaggedUser{ID: userID(i), Email: email(userID(i))})
	}
	for some := range slices.Chunk(creates, 100) {
		if err := automap.Commit(ctx, some...); err != nil {
			return err
		}
	}
	start := time.Now()
	if err := repo.Reindex(ctx); err != nil {
		return err
	}
	r.report.target("seconds of Reindex for each 10,000 objects", time.Since(start).Seconds()*10_000/float64(n), 1)
	indexed, err := repo.Count(ctx, automap.Query{Field: "email"})
	return errors.Join(err, same("the number of objects", n, indexed))
}

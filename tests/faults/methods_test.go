package faults_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
)

type account struct {
	automap.Root
	ID     string                     `json:"id"`
	Email  string                     `json:"email" automap:"unique"`
	Mine   int                        `json:"mine"`
	Theirs int                        `json:"theirs"`
	Cards  automap.List[*card]        `json:"cards"`
	Log    automap.AppendList[string] `json:"log"`
	Hits   automap.Counter            `json:"hits"`
	Note   automap.Value[string]      `json:"note"`
	Tags   automap.Set[string]        `json:"tags"`
	Prefs  automap.Map[int]           `json:"prefs"`
	Scores automap.SortedSet[string]  `json:"scores"`
}

type card struct {
	ID   string                     `json:"id"`
	Uses int                        `json:"uses"`
	Log  automap.AppendList[string] `json:"log"`
}

type accounts = *automap.Repository[account]

func newAccount(id string) *account {
	return &account{ID: id, Email: id + "@old", Cards: automap.List[*card]{{ID: "c"}}, Log: automap.AppendListOf("opened")}
}

// edit leaves a trace each time that it is stored.
func edit(a *account) error {
	a.Mine++
	a.Log.Add("mine")
	return nil
}

// rival is another client's write of the account "a".
func rival(t *testing.T, repo accounts) {
	_, err := repo.Upsert(t.Context(), "a", func(a *account) error {
		a.Theirs++
		a.Log.Add("theirs")
		for _, c := range a.Cards {
			c.Uses += 100
		}
		return nil
	})
	assert.NoError(t, err)
}

// state describes all that a user can see of the store, and the keys of its objects.
func state(t *testing.T, b backend.Backend) string {
	repo, err := automap.NewRepository[account](b)
	assert.NoError(t, err)
	objects, err := repo.FetchMany(t.Context(), []string{"a", "b"}, automap.With("log", "cards.log", "hits", "note", "tags", "prefs", "scores"))
	assert.NoError(t, err)
	indexed, _, err := repo.Find(t.Context(), automap.Query{Field: "email"})
	assert.NoError(t, err)
	var emails, keys []string
	for _, a := range indexed {
		emails = append(emails, a.Email)
	}
	for key, err := range b.Scan(t.Context(), backend.ScanRequest{}) {
		assert.NoError(t, err)
		// A lease may outlast its write, until it expires.
		if !strings.Contains(key, "::w:") {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	text, err := json.Marshal([]any{objects, emails, keys})
	assert.NoError(t, err)
	return string(text)
}

// method is a way to write the account "a".
type method struct {
	name string
	// creates says that "a" is not stored beforehand. Such a write is looked up and not resent.
	creates bool
	// live says that the write leaves the rev alone, so nothing can settle it.
	live bool
	// resumes says that calling it again settles an unknown outcome.
	resumes bool
	// prepare gets the stored accounts, and returns the write.
	prepare func(repo accounts, a, b *account) write
}

type write func(context.Context) error

// begin stores the accounts through setup, and returns the write on repo.
func (m method) begin(t *testing.T, setup, repo accounts) write {
	t.Helper()
	require.NoError(t, setup.Save(t.Context(), newAccount("b")))
	if !m.creates {
		require.NoError(t, setup.Save(t.Context(), newAccount("a")))
	}
	both, err := repo.FetchMany(t.Context(), []string{"a", "b"})
	require.NoError(t, err)
	return m.prepare(repo, both[0], both[1])
}

func saving(repo accounts, a *account) write {
	_ = edit(a)
	return func(ctx context.Context) error { return repo.Save(ctx, a) }
}

func replacing(repo accounts, _, _ *account) write {
	a := &account{ID: "a", Email: "a@old", Cards: automap.List[*card]{{ID: "d"}}}
	_ = edit(a)
	return func(ctx context.Context) error { return repo.Replace(ctx, a) }
}

func upserting(repo accounts, _, _ *account) write {
	return func(ctx context.Context) error { return testbed.ErrOf(repo.Upsert(ctx, "a", edit)) }
}

func live(name string, change func(context.Context, *account) error) method {
	return method{name: name, live: true, prepare: func(_ accounts, a, _ *account) write {
		return func(ctx context.Context) error { return change(ctx, a) }
	}}
}

var methods = []method{
	{name: "create", creates: true, resumes: true, prepare: func(repo accounts, _, _ *account) write {
		return saving(repo, newAccount("a"))
	}},
	{name: "Save", resumes: true, prepare: func(repo accounts, a, _ *account) write { return saving(repo, a) }},
	{name: "indexed Save", resumes: true, prepare: func(repo accounts, a, _ *account) write {
		a.Email = "a@new"
		return saving(repo, a)
	}},
	{name: "Replace", resumes: true, prepare: replacing},
	{name: "creating Replace", creates: true, resumes: true, prepare: replacing},
	{name: "Update", prepare: func(repo accounts, _, _ *account) write {
		return func(ctx context.Context) error { return testbed.ErrOf(repo.Update(ctx, "a", edit)) }
	}},
	{name: "Upsert", prepare: upserting},
	{name: "creating Upsert", creates: true, prepare: upserting},
	{name: "Delete", prepare: func(repo accounts, _, _ *account) write {
		return func(ctx context.Context) error { return repo.Delete(ctx, "a") }
	}},
	{name: "Commit", resumes: true, prepare: func(repo accounts, a, b *account) write {
		_ = errors.Join(edit(a), edit(b))
		return func(ctx context.Context) error { return automap.Commit(ctx, repo.Saving(a), repo.Saving(b)) }
	}},
	{name: "deleting Commit", prepare: func(repo accounts, a, b *account) write {
		_ = edit(b)
		return func(ctx context.Context) error { return automap.Commit(ctx, repo.Deleting(a), repo.Saving(b)) }
	}},
	{name: "UpdateItem", prepare: func(repo accounts, _, _ *account) write {
		return func(ctx context.Context) error {
			return testbed.ErrOf(automap.UpdateItem(ctx, repo, automap.Path{"a", "cards", "c"}, func(c *card) error {
				c.Uses++
				c.Log.Add("used")
				return nil
			}))
		}
	}},
	{name: "appending UpdateItem", prepare: func(repo accounts, _, _ *account) write {
		return func(ctx context.Context) error {
			return testbed.ErrOf(automap.UpdateItem(ctx, repo, automap.Path{"a", "cards", "c"}, func(c *card) error {
				c.Log.Add("used")
				return nil
			}))
		}
	}},
	live("Append", func(ctx context.Context, a *account) error { return testbed.ErrOf(a.Log.Append(ctx, "now")) }),
	live("Counter.Incr", func(ctx context.Context, a *account) error { return testbed.ErrOf(a.Hits.Incr(ctx, 1)) }),
	live("Value.Put", func(ctx context.Context, a *account) error { return a.Note.Put(ctx, "x") }),
	live("Set.Insert", func(ctx context.Context, a *account) error { return testbed.ErrOf(a.Tags.Insert(ctx, "x")) }),
	live("Map.Put", func(ctx context.Context, a *account) error { return a.Prefs.Put(ctx, "x", 1) }),
	live("SortedSet.Incr", func(ctx context.Context, a *account) error { return testbed.ErrOf(a.Scores.Incr(ctx, "x", 1)) }),
}

package plans_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
)

func TestIndexes(t *testing.T) {
	tr, ctx := record(t, "index"), t.Context()
	users := open[User](tr)
	ann, bo := &User{ID: "ann", Email: "a@x", Team: "red"}, &User{ID: "bo", Email: "b@x", Team: "red"}
	tr.step("the first create", users.save(ann))
	tr.step("a later create", users.save(bo))
	tr.step("a value that is taken", users.save(&User{ID: "cy", Email: "a@x"}))
	ann.Team = "blue"
	tr.step("change a value", users.save(ann))
	ann.Email, bo.Email = bo.Email, ann.Email
	tr.step("swap two unique values", tr.commit(users.Saving(ann), users.Saving(bo)))
	ann.Team = "green"
	tr.step("the reply to a claim is lost", users.save(ann), loseReply)
	ann.Team = "pink"
	takeLeases := func() {
		for key := range tr.store.Dump() {
			if strings.HasPrefix(key, "user:ann::w:") {
				tr.byHand(backend.Unlink, key)
			}
		}
	}
	tr.step("the lease is lost", users.save(ann), nil, tr.after(takeLeases, nil))
	stale := users.fetched("bo")
	bo.Team = "grey"
	users.stored(bo)
	stale.Team = "late"
	tr.step("a refused write withdraws its claims", users.save(stale))

	teams := automap.Query{Field: "team"}
	tr.step("FetchBy", func() error { return testbed.ErrOf(users.FetchBy(ctx, "email", "a@x")) })
	tr.step("Count", func() error { return tr.result(users.Count(ctx, teams)) })
	tr.byHand(backend.Unlink, "user:bo")
	tr.step("a value that a dead entry blocks", users.save(&User{ID: "cy", Email: "a@x"}))
	tr.step("Find", func() error {
		found, _, err := users.Find(ctx, teams)
		return tr.result(len(found), err)
	})
	pink := automap.Query{Field: "team", In: []any{"pink"}}
	tr.step("UpdateWhere", func() error {
		return tr.result(users.UpdateWhere(ctx, pink, func(u *User) error { u.Email = "n@x"; return nil }))
	})
	tr.step("DeleteWhere", func() error { return tr.result(users.DeleteWhere(ctx, pink)) })

	tr.byHand(backend.Unlink, "user::index:team")
	tr.byHand(backend.Set, "user:di", `{"id":"di","email":"a@x","team":"red"}`)
	tr.step("Reindex", func() error { return users.Reindex(ctx) })
	require.NoError(t, users.Delete(ctx, "di"))

	type Folded struct {
		automap.Root
		ID    string `json:"id"`
		Email string `json:"email" automap:"unique,fold"`
	}
	folded := open[Folded](tr, automap.WithName("user"))
	tr.step("a create after a tag has changed", folded.save(&Folded{ID: "ed", Email: "E@x"}))
	tr.step("a query before Reindex", func() error { return testbed.ErrOf(folded.FetchBy(ctx, "email", "e@x")) })
	tr.step("Reindex after a tag has changed", func() error { return folded.Reindex(ctx) })
}

func TestIndexesOnACluster(t *testing.T) {
	tr := record(t, "index_cluster")
	tr.sharded = true
	users := open[User](tr, automap.WithHashTags())
	ann := &User{ID: "ann", Email: "a@x", Team: "red"}
	tr.step("create", users.save(ann))
	tr.step("objects in two slots", tr.commit(users.Saving(ann), users.Saving(&User{ID: "bo"})))
	tr.step("delete", users.delete("ann"))
}

func TestLimit(t *testing.T) {
	tr := record(t, "limit")
	shops := open[Shop](tr, automap.WithLimit(1))
	tr.step("within the limit", shops.save(&Shop{ID: "a"}))
	tr.step("past the limit", shops.save(&Shop{ID: "b"}))
}

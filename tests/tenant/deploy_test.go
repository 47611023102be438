package tenant_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

var acme = automap.Query{Where: where{"tenant": "acme"}}

func TestAnAddedIndexNeedsReindex(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		must.Save(t, must.Open[Ticket](t, bed.Backend),
			&Ticket{ID: "a", Tenant: "acme", Email: "e"}, &Ticket{ID: "b", Tenant: "acme", Email: "E"}, &Ticket{ID: "c", Tenant: "other", Email: "e"})
		repo := must.Open[Ticket](t, bed.Backend, uniqueEmail, automap.WithIndex("status", "title"))
		assert.ErrorIs(t, testbed.ErrOf(repo.Count(ctx, acme)), automap.ErrNeedsReindex)
		assert.ErrorContains(t, automap.Check(ctx, repo), `"tenant,email"`)

		err := repo.Reindex(ctx)
		require.ErrorIs(t, err, automap.ErrDuplicate)
		assert.ErrorContains(t, err, "Ticket.Tenant, Ticket.Email")
		assert.ErrorIs(t, testbed.ErrOf(repo.Count(ctx, acme)), automap.ErrNeedsReindex)
		assert.Equal(t, []string{"a", "b", "c"}, find(t, repo, automap.Query{Where: where{"status": "", "title": nil}}))

		must.Get(repo.Update(ctx, "a", func(ticket *Ticket) error { ticket.Email = "f"; return nil }))(t)
		require.NoError(t, repo.Reindex(ctx))
		assert.Equal(t, []string{"b", "a"}, find(t, repo, acme))
		require.NoError(t, automap.Link(repo, repo))
		assert.NoError(t, automap.Check(ctx, repo))
	})
}

func TestAnEvictedTupleIndexAsksForReindex(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo := t.Context(), must.Open[Ticket](t, bed.Backend, uniqueEmail, automap.WithIndex("title"), automap.WithEviction())
		must.Save(t, repo, &Ticket{ID: "a", Tenant: "acme", Email: "e"})
		// The sentinel sorts beside the entries for nil, and is none of them.
		assert.Equal(t, []string{"a"}, find(t, repo, automap.Query{Where: where{"title": nil}}))

		bed.Load(backend.Dump{"ticket::index:tenant,email": {Type: backend.TypeNone}})
		assert.ErrorIs(t, testbed.ErrOf(repo.Count(ctx, acme)), automap.ErrNeedsReindex)
		assert.ErrorIs(t, repo.Save(ctx, &Ticket{ID: "b", Tenant: "acme", Email: "e"}), automap.ErrNeedsReindex)
		require.NoError(t, repo.Reindex(ctx))
		assert.Equal(t, []string{"a"}, find(t, repo, acme))
		assert.ErrorIs(t, repo.Save(ctx, &Ticket{ID: "b", Tenant: "acme", Email: "e"}), automap.ErrDuplicate)
	})
}

func TestAProgramKeepsItsIndexWhileAnotherAddsFold(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		old, folding := must.Open[Ticket](t, bed.Backend, automap.WithUnique("tenant", "email")), must.Open[Ticket](t, bed.Backend, uniqueEmail)
		must.Save(t, old, &Ticket{ID: "a", Tenant: "acme", Email: "Ann"})
		must.Save(t, folding, &Ticket{ID: "b", Tenant: "acme", Email: "Bob"})
		assert.ErrorIs(t, folding.Save(ctx, &Ticket{ID: "c", Tenant: "acme", Email: "Ann"}), automap.ErrDuplicate)
		// This process has not read the registry yet, and its edit leaves its own entry as it is.
		must.Get(must.Open[Ticket](t, bed.Backend, uniqueEmail).Update(ctx, "b", func(ticket *Ticket) error { ticket.Email = "BOB"; return nil }))(t)
		assert.ErrorIs(t, old.Save(ctx, &Ticket{ID: "c", Tenant: "acme", Email: "BOB"}), automap.ErrDuplicate)
		found, _, err := old.Find(ctx, acme)
		require.NoError(t, err)
		assert.Equal(t, []string{"a", "b"}, idsOf(found))

		require.NoError(t, folding.Reindex(ctx))
		assert.Len(t, bed.Dump()["ticket::index:tenant,email"].ZSet, 2)
		assert.ErrorIs(t, folding.Save(ctx, &Ticket{ID: "c", Tenant: "acme", Email: "aNN"}), automap.ErrDuplicate)
	})
}

func TestAProgramKeepsItsTagWhileAnotherHasTheOption(t *testing.T) {
	type tagged struct {
		automap.Root
		ID    string  `json:"id"`
		Title *string `json:"title" automap:"unique"`
	}
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		old, repo := must.Open[tagged](t, bed.Backend, automap.WithName("ticket")), must.Open[Ticket](t, bed.Backend, automap.WithUnique("title"))
		must.Save(t, old, &tagged{ID: "a", Title: new("one")}, &tagged{ID: "b"})
		must.Save(t, repo, &Ticket{ID: "c", Title: new("two")}, &Ticket{ID: "d"})
		assert.Equal(t, "c", must.Get(old.FetchBy(ctx, "title", "two"))(t).ID)
		assert.ErrorIs(t, repo.Save(ctx, &Ticket{ID: "e", Title: new("one")}), automap.ErrDuplicate)
		require.NoError(t, repo.Reindex(ctx))
		assert.Equal(t, []string{"b", "d", "a", "c"}, find(t, repo, automap.Query{Field: "title"}))
	})
}

func TestTheStoredEntriesOfATuple(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[Ticket](t, bed.Backend, automap.WithUnique("tenant", "title,fold", "score", "rank"))
		ticket := &Ticket{ID: "a b", Tenant: "x\x00\x01", Title: new("T"), Rank: 7}
		must.Save(t, repo, ticket)
		const name, value = "tenant,title,score,rank", "x\x01\x02\x01\x03" + "\x01\x01" + "=t" + "\x01\x01" + "\x01\x01" + "10000000000000007"
		dump := bed.Dump()
		assert.Equal(t, map[string]string{name: "(text)(text,fold,nil)(float)(integer),unique"}, dump["ticket::indexes"].Hash)
		assert.Equal(t, map[string]float64{value + "\x00a%20b\x00" + ticket.Rev(): 0}, dump["ticket::index:"+name].ZSet)
		assert.Equal(t, ticket.Rev(), dump["ticket:a%20b::meta"].Hash["ix:"+name+":"+value])
	})
}

func TestAddingANarrowerIndexTakesNoQueryDown(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, byRank := t.Context(), automap.WithIndex("tenant", "rank", "due")
		must.Save(t, must.Open[Ticket](t, bed.Backend, byRank), &Ticket{ID: "a", Tenant: "acme", Rank: 1, Email: "z"}, &Ticket{ID: "b", Tenant: "acme", Rank: 2, Email: "y"})
		repo := must.Open[Ticket](t, bed.Backend, byRank, uniqueEmail)
		assert.Equal(t, []string{"a", "b"}, find(t, repo, acme))
		assert.Equal(t, 2, must.Get(repo.UpdateWhere(ctx, acme, func(*Ticket) error { return nil }))(t))
		_, next, err := repo.Find(ctx, automap.Query{Where: acme.Where, Limit: 1})
		require.NoError(t, err)

		require.NoError(t, repo.Reindex(ctx))
		assert.Equal(t, []string{"b", "a"}, find(t, repo, acme))
		assert.Equal(t, []string{"b"}, find(t, repo, automap.Query{Where: acme.Where, After: next}), "the cursor keeps its order")
	})
}

func TestAProgramKeepsItsIndexWhileAnotherMakesItUniqueAndFolded(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		ctx := t.Context()
		old, repo := must.Open[Ticket](t, bed.Backend, automap.WithIndex("tenant", "email")), must.Open[Ticket](t, bed.Backend, uniqueEmail)
		must.Save(t, old, &Ticket{ID: "a", Tenant: "acme", Email: "Ann"})
		must.Save(t, repo, &Ticket{ID: "b", Tenant: "acme", Email: "Bob"})
		assert.ErrorIs(t, repo.Save(ctx, &Ticket{ID: "c", Tenant: "acme", Email: "Ann"}), automap.ErrDuplicate)
		must.Get(repo.Update(ctx, "a", func(ticket *Ticket) error { ticket.Rank++; return nil }))(t)
		assert.Equal(t, []string{"a", "b"}, find(t, old, acme))
		assert.NoError(t, repo.Reindex(ctx))
	})
}

func TestOtherHashTagsLeaveTheIndexAlone(t *testing.T) {
	whole, slash, dash := automap.WithHashTags(), automap.WithHashTagsBefore("/"), automap.WithHashTagsBefore("-")
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		for _, c := range []struct {
			right, wrong automap.RepoOption
			remedy       string
		}{{slash, whole, `WithHashTagsBefore("/")`}, {slash, dash, `WithHashTagsBefore("/")`}, {whole, slash, "no WithHashTagsBefore"}} {
			bed.Reset()
			must.Save(t, must.Open[Ticket](t, bed.Backend, uniqueEmail, c.right), &Ticket{ID: "acme/a-1", Tenant: "acme", Email: "e"})
			ctx, before, repo := t.Context(), bed.Dump(), must.Open[Ticket](t, bed.Backend, uniqueEmail, c.wrong)
			for _, err := range []error{
				testbed.ErrOf3(repo.Find(ctx, acme)), testbed.ErrOf(repo.Count(ctx, acme)), repo.Reindex(ctx), automap.Check(ctx, repo),
				repo.Save(ctx, &Ticket{ID: "acme/b-1", Tenant: "acme", Email: "e"}),
			} {
				assert.ErrorIs(t, err, automap.ErrInvalid)
				assert.ErrorContains(t, err, "indexed with "+c.remedy)
			}
			assert.Equal(t, before, bed.Dump())
		}
	})
}

package tenant_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

var uniqueEmail = automap.WithUnique("tenant", "email,fold,nfc")

func TestTwentyClientsRaceForOneEmailInEachTenant(t *testing.T) {
	const clients = 20
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		repos := make([]*tickets, clients)
		for i := range repos {
			repos[i] = must.Open[Ticket](t, bed.Other(), uniqueEmail, automap.WithHashTagsBefore("/"))
		}
		for round := range testbed.Scale(1, 5) {
			email, start := fmt.Sprint("ann", round), make(chan struct{})
			errs := map[string][]error{"acme": make([]error, clients), "acme2": make([]error, clients)}
			var racers sync.WaitGroup
			for tenant, errs := range errs {
				for i, repo := range repos {
					racers.Go(func() {
						<-start
						errs[i] = repo.Save(t.Context(), &Ticket{ID: fmt.Sprint(tenant, "/", round, "-", i), Tenant: tenant, Email: email})
					})
				}
			}
			close(start)
			racers.Wait()
			for tenant, errs := range errs {
				var winners []string
				for i, err := range errs {
					if err == nil {
						winners = append(winners, fmt.Sprint(tenant, "/", round, "-", i))
					} else {
						require.ErrorIs(t, err, automap.ErrDuplicate)
					}
				}
				require.Len(t, winners, 1, tenant)
				require.Equal(t, winners, find(t, repos[0], automap.Query{Where: where{"tenant": tenant, "email": email}}))
			}
		}
	})
}

func TestATupleIsUniqueAsAWhole(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[Ticket](t, bed.Backend, uniqueEmail)
		// These would be equal if the values were only joined.
		for i, pair := range [][2]string{{"a", "bc"}, {"ab", "c"}, {"", "abc"}, {"a\x01\x01", "b"}, {"a", "\x01\x01b"}, {"a\x00", "b"}, {"a", "b"}, {"A", "b"}, {"a", "ren\u00e9"}} {
			must.Save(t, repo, &Ticket{ID: fmt.Sprint(i), Tenant: pair[0], Email: pair[1]})
		}
		before := bed.Dump()
		err := repo.Save(t.Context(), &Ticket{ID: "late", Tenant: "a", Email: "RENE\u0301"})
		require.ErrorIs(t, err, automap.ErrDuplicate)
		assert.Equal(t, "Ticket.Tenant, Ticket.Email", err.(*automap.Error).Field) //nolint:errorlint // Each error of the package has this type.
		assert.ErrorContains(t, err, `"tenant,email"`)
		assert.Equal(t, before, bed.Dump())

		// A move to another tenant frees the value.
		must.Get(repo.Update(t.Context(), "8", func(ticket *Ticket) error { ticket.Tenant = "b"; return nil }))(t)
		must.Save(t, repo, &Ticket{ID: "late", Tenant: "a", Email: "RENE\u0301"})
		assert.Equal(t, []string{"late"}, find(t, repo, automap.Query{Where: where{"tenant": "a", "email": "Ren\u00e9"}}))
	})
}

func TestOnlyAZeroLastFieldIsExempt(t *testing.T) {
	for name, c := range map[string]struct {
		fields []string
		ticket Ticket
		exempt bool
	}{
		"an empty string":             {[]string{"tenant", "email"}, Ticket{Tenant: "a"}, true},
		"a zero time":                 {[]string{"tenant", "due"}, Ticket{Tenant: "a"}, true},
		"a nil pointer":               {[]string{"tenant", "title"}, Ticket{Tenant: "a"}, true},
		"a nil pointer alone":         {[]string{"score"}, Ticket{}, true},
		"a zero Ref":                  {[]string{"tenant", "assignee"}, Ticket{Tenant: "a"}, true},
		"an empty slice":              {[]string{"tenant", "labels"}, Ticket{Tenant: "a"}, true},
		"a nil struct":                {[]string{"tenant", "place.city"}, Ticket{Tenant: "a"}, true},
		"an empty string in a struct": {[]string{"tenant", "place.city"}, Ticket{Tenant: "a", Place: &Place{}}, true},
		"a pointer to zero":           {[]string{"tenant", "title"}, Ticket{Tenant: "a", Title: new("")}, false},
		"a zero first field":          {[]string{"tenant", "email"}, Ticket{Email: "e"}, false},
		"a nil first field":           {[]string{"title", "email"}, Ticket{Email: "e"}, false},
		"an element":                  {[]string{"tenant", "labels"}, Ticket{Labels: []string{"", "x"}}, false},
	} {
		repo := must.Open[Ticket](t, testbed.Memory.New(t).Backend, automap.WithUnique(c.fields...))
		first, second := c.ticket, c.ticket
		first.ID, second.ID = "first", "second"
		must.Save(t, repo, &first)
		if err := repo.Save(t.Context(), &second); c.exempt {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorIs(t, err, automap.ErrDuplicate, name)
		}
		assert.NoError(t, repo.Reindex(t.Context()), name)
	}
}

func TestTwoObjectsOfATenantSwapTheirEmailsInOneCommit(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[Ticket](t, bed.Backend, uniqueEmail, automap.WithHashTagsBefore("/"))
		a, b := &Ticket{ID: "acme/a", Tenant: "acme", Email: "one"}, &Ticket{ID: "acme/b", Tenant: "acme", Email: "one"}
		require.ErrorIs(t, automap.Commit(t.Context(), repo.Saving(a), repo.Saving(b)), automap.ErrDuplicate)
		b.Email = "two"
		require.NoError(t, automap.Commit(t.Context(), repo.Saving(a), repo.Saving(b)))
		a.Email, b.Email = b.Email, a.Email
		require.NoError(t, automap.Commit(t.Context(), repo.Saving(a), repo.Saving(b)))
		assert.Equal(t, []string{"acme/b", "acme/a"}, find(t, repo, automap.Query{Where: where{"tenant": "acme"}}))
	})
}

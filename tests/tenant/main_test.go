package tenant_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

type Ticket struct {
	automap.Root
	ID       string              `json:"id"`
	Tenant   string              `json:"tenant"`
	Status   string              `json:"status"`
	Email    string              `json:"email"`
	Title    *string             `json:"title"`
	Rank     int                 `json:"rank"`
	Score    *float64            `json:"score"`
	Due      time.Time           `json:"due"`
	Assignee automap.Ref[Ticket] `json:"assignee"`
	Labels   []string            `json:"labels"`
	Place    *Place              `json:"place"`
	Lines    []*Line             `json:"lines"`
}

type Place struct {
	City string `json:"city"`
}

type Line struct {
	Count int `json:"count"`
}

type (
	tickets = automap.Repository[Ticket]
	where   = map[string]any
)

func idsOf(found []*Ticket) (ids []string) {
	for _, ticket := range found {
		ids = append(ids, ticket.ID)
	}
	return ids
}

// find returns the ids that a query finds, and checks that Count agrees.
func find(t *testing.T, repo *tickets, q automap.Query) []string {
	t.Helper()
	found, _, err := repo.Find(t.Context(), q)
	require.NoError(t, err)
	count, err := repo.Count(t.Context(), q)
	require.NoError(t, err)
	require.Len(t, found, count, "Count of %+v", q)
	return idsOf(found)
}

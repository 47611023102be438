package otelautomap_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// shop has a field of each kind.
type shop struct {
	automap.Root
	ID      string                     `json:"id"`
	Name    string                     `json:"name" automap:"unique"`
	Sales   int                        `json:"sales"`
	Parent  automap.Ref[shop]          `json:"parent"`
	Shelves automap.List[*shelf]       `json:"shelves"`
	Spares  automap.LazyList[*shelf]   `json:"spares"`
	Log     automap.AppendList[string] `json:"log"`
	Visits  automap.Counter            `json:"visits"`
	Motto   automap.Value[string]      `json:"motto"`
	Tags    automap.Set[string]        `json:"tags"`
	Prices  automap.Map[int]           `json:"prices"`
	Best    automap.SortedSet[string]  `json:"best"`
}

type shelf struct {
	ID    string               `json:"id"`
	Goods automap.List[string] `json:"goods"`
}

func newShops(t *testing.T, b backend.Backend, options ...automap.RepoOption) *automap.Repository[shop] {
	t.Helper()
	repo := must.Open[shop](t, b, options...)
	require.NoError(t, automap.Link(repo, repo))
	return repo
}

func sell(s *shop) error { s.Sales++; return nil }

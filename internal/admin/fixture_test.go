package admin_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/admin"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/sample"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// each runs a test on memory and on the command's driver.
func each(t *testing.T, test func(*testing.T, *testbed.Bed)) {
	testbed.On(t, test, testbed.Memory, testbed.GoRedis)
}

func withCluster(t *testing.T, test func(*testing.T, *testbed.Bed)) {
	testbed.On(t, test, testbed.Memory, testbed.GoRedis, testbed.GoRedisCluster)
}

// estate has a field of each kind.
type estate struct {
	automap.Root
	ID    string `json:"id"`
	Town  string `json:"town" automap:"index"`
	Note  string `json:"note,omitempty"`
	Annex struct {
		Log automap.AppendList[int] `json:"log"`
	} `json:"annex"`
	Flats  automap.List[*sample.Flat] `json:"flats"`
	Visits automap.Counter            `json:"visits"`
	Photo  automap.Value[[]byte]      `json:"photo"`
	Tags   automap.Set[string]        `json:"tags"`
	Owners automap.Map[sample.Person] `json:"owners"`
	Scores automap.SortedSet[string]  `json:"scores"`
}

func newEstate(id string, flats int) *estate {
	e := &estate{
		ID: id, Town: "Leeds", Visits: automap.CounterOf(7), Photo: automap.ValueOf([]byte{0, 0xff, '\n'}), Tags: automap.SetOf("old", "red"),
		Owners: automap.MapOf(map[string]sample.Person{"a": {ID: "p", Name: "Ann"}}),
		Scores: automap.SortedSetOf(automap.Scored[string]{Member: "x", Score: 0.1}),
	}
	e.Annex.Log.Add(1, 2)
	for i := range flats {
		// The order of the ids is not that of the items.
		e.Flats = append(e.Flats, &sample.Flat{ID: fmt.Sprint("f:", flats-i), Mail: automap.AppendListOf(sample.Mail{ID: "m", Text: "hi"})})
	}
	return e
}

// largeFlats is enough for an import of several steps.
const largeFlats = 600

// site is a collection of estates, as the library and the command see it.
type site struct {
	*admin.Collection
	t    *testing.T
	db   admin.Database
	repo *automap.Repository[estate]
}

func newSite(t *testing.T, b backend.Backend, prefix string, hashTags bool) site {
	return newTaggedSite(t, b, prefix, layout.HashTags{On: hashTags})
}

func newTaggedSite(t *testing.T, b backend.Backend, prefix string, tags layout.HashTags) site {
	options := []automap.RepoOption{automap.WithPrefix(prefix)}
	if tags.Before != "" {
		options = append(options, automap.WithHashTagsBefore(tags.Before))
	} else if tags.On {
		options = append(options, automap.WithHashTags())
	}
	repo := must.Open[estate](t, b, options...)
	db := admin.Database{Backend: b, Prefix: prefix, HashTags: tags}
	c, err := db.Collection("estate")
	require.NoError(t, err)
	return site{c, t, db, repo}
}

func (s site) save(estates ...*estate) site {
	must.Save(s.t, s.repo, estates...)
	return s
}

func (s site) get(id string) string {
	var out strings.Builder
	require.NoError(s.t, s.Get(s.t.Context(), id, &out))
	return out.String()
}

func (s site) export() string {
	var out strings.Builder
	_, err := s.Export(s.t.Context(), &out, func(err error) { s.t.Errorf("left out: %v", err) })
	require.NoError(s.t, err)
	return out.String()
}

func (s site) tryImport(export string, overwrite bool) (admin.Imported, error) {
	r, err := s.db.Import(s.t.Context(), strings.NewReader(export), overwrite, func(error) {})
	r.Unbuilt = nil
	return r, err
}

func (s site) mustImport(export string, overwrite bool) admin.Imported {
	r, err := s.tryImport(export, overwrite)
	require.NoError(s.t, err)
	return r
}

// check returns the problem and the key of each finding.
func (s site) check(repair bool) (findings []string) {
	_, err := s.Check(s.t.Context(), repair, func(f *admin.Finding) error {
		findings = append(findings, fmt.Sprint(f.Problem, " ", f.Key))
		return nil
	})
	require.NoError(s.t, err)
	return findings
}

// data returns what is stored, without the bookkeeping.
func data(bed *testbed.Bed) backend.Dump {
	dump := bed.Dump()
	for key := range dump {
		if strings.Contains(key, "::") {
			delete(dump, key)
		}
	}
	return dump
}

var removed = backend.Entry{Type: backend.TypeNone}

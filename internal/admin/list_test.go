package admin_test

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/admin"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func list(t *testing.T, db admin.Database) (all []admin.Listing) {
	require.NoError(t, db.List(t.Context(), func(l admin.Listing) error {
		all = append(all, l)
		return nil
	}))
	return all
}

// summaries returns a line for each collection.
func summaries(t *testing.T, db admin.Database) (lines []string) {
	for _, l := range list(t, db) {
		line := fmt.Sprintf("%q %s: %d, %s", l.Prefix, l.Name, l.Objects, l.Tagging)
		for _, ix := range l.Indexes {
			line += ", " + ix.Name + " " + ix.State
		}
		lines = append(lines, line)
	}
	return lines
}

// stuttering is a backend whose scan gives each key twice, as a server may.
type stuttering struct{ backend.Backend }

func (b stuttering) Scan(ctx context.Context, req backend.ScanRequest) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for range 2 {
			for key, err := range b.Backend.Scan(ctx, req) {
				if !yield(key, err) {
					return
				}
			}
		}
	}
}

func TestListFindsEachCollectionWithNoFlags(t *testing.T) {
	withCluster(t, func(t *testing.T, bed *testbed.Bed) {
		require.Empty(t, list(t, admin.Database{Backend: bed.Backend}))
		saveTenants(newTaggedSite(t, bed.Backend, "", beforeSlash))
		saveTenants(newTaggedSite(t, bed.Backend, "a*:b:", wholeID))
		saveTenants(newTaggedSite(t, bed.Backend, "my app ", wholeID))
		must.Save(t, must.Open[order](t, bed.Backend, automap.WithHashTags(), automap.WithName("my:orders"), automap.WithUnique("tenant", "email,fold")), &order{ID: "a"})
		emptied := newSite(t, bed.Backend, "emptied:", true).save(newEstate("a", 0))
		require.NoError(t, emptied.repo.Delete(t.Context(), "a"))
		bed.Load(backend.Dump{"a*:b:estate::indexes": testbed.Hash("town", layout.Unbuilt)})
		want := []string{
			`"a*:b:" estate: 4, id, town pending`,
			`"emptied:" estate: 0, unknown, town text`,
			`"" estate: 4, before, town text,tags=/`,
			`"my app " estate: 4, id, town text`,
			`"" my:orders: 1, id, tenant,email (text)(text,fold),unique`,
		}
		require.Equal(t, want, summaries(t, admin.Database{Backend: stuttering{bed.Backend}}))
		require.Equal(t, want[:1], summaries(t, admin.Database{Backend: bed.Backend, Prefix: "a*"}))
	})
}

func TestTheFlagsThatListGivesShowTheObjects(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed) {
		for i, prefix := range []string{"app_", "50%", "é:", "x::", " "} {
			saveTenants(newTaggedSite(t, bed.Backend, prefix, allTags[i%len(allTags)]))
		}
		listings := list(t, admin.Database{Backend: bed.Backend})
		require.Len(t, listings, 5)
		for _, l := range listings {
			db := admin.Database{Backend: bed.Backend, Prefix: l.Prefix, HashTags: layout.HashTags{On: l.Tagging != admin.Untagged, Before: l.Separator}}
			count := 0
			require.NoError(t, must.Get(db.Collection(l.Name))(t).IDs(t.Context(), func(string) error {
				count++
				return nil
			}))
			require.Equal(t, [2]int{4, 4}, [2]int{l.Objects, count}, "%+v", l)
		}
	})
}

func TestListTellsCopiesWithAndWithoutTagsApart(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed) {
		newSite(t, bed.Backend, "", false).save(newEstate("a", 1))
		newSite(t, bed.Backend, "", true).save(newEstate("a", 1), newEstate("b", 1))
		require.Equal(t, []string{`"" estate: 1, none, town text`, `"" estate: 2, id, town text`}, summaries(t, admin.Database{Backend: bed.Backend}))
	})
}

func TestListTakesNoOtherProgramsKeysForACollection(t *testing.T) {
	withCluster(t, func(t *testing.T, bed *testbed.Bed) {
		newSite(t, bed.Backend, "", true).save(newEstate("a", 2))
		rev := strings.Repeat("R", layout.TokenSize)
		bed.Load(backend.Dump{
			"plain": testbed.Text("1"), "cache:page:1": testbed.Text(`{"id":"1"}`), "estate:count": testbed.Text("1"), "::meta": testbed.Hash("rev", rev, "revs", rev),
			"job:{1}": testbed.Text("{}"), "job:{1}::meta": testbed.Hash("rev", "3"), "job:{2}::meta": testbed.Text("x"),
			"sql::indexes": testbed.Hash("users", "btree"), "queue::indexes": testbed.List("text"), "\xff:{1}::meta": testbed.Hash("rev", rev, "revs", rev),
		})
		require.Equal(t, []string{`"" estate: 1, id, town text`}, summaries(t, admin.Database{Backend: bed.Backend}))
	})
}

func TestListSaysWhatTheKeysShowOfTheSeparator(t *testing.T) {
	for _, c := range []struct {
		// roots are the keys' last segments.
		roots             string
		tagging           admin.Tagging
		shortest, longest string
	}{
		{"{a}/1 {b}/2 {c}", admin.TaggedBeforeSep, "/", "/"},
		{"{a}/inv-1 {b}/inv-2", admin.TaggedBeforeSep, "/", "/inv-"},
		{"{a-b}--1 {c}--2", admin.TaggedBeforeSep, "--", "--"},
		{"{z}--x1 {z}--x2 {a-b}", admin.TaggedBeforeSep, "--", "--x"},
		{"{a}%3Aé {b}%3Aè", admin.TaggedBeforeSep, ":", ":"},
		{"{a}→1", admin.TaggedBeforeSep, "→", "→1"},
		{"{a}/1 {b}-2", admin.TaggedUnevenly, "", ""},
		{"{a}/1 {a/1}", admin.TaggedUnevenly, "", ""},
		{"{a}/1 {a}/2 {b/x}", admin.TaggedUnevenly, "", ""},
	} {
		bed, rev := testbed.Memory.New(t), strings.Repeat("R", layout.TokenSize)
		for root := range strings.FieldsSeq(c.roots) {
			bed.Load(backend.Dump{"x:" + root: testbed.Text("{}"), "x:" + root + "::meta": testbed.Hash("rev", rev, "revs", rev)})
		}
		want := admin.Listing{Name: "x", Objects: len(strings.Fields(c.roots)), Tagging: c.tagging, Separator: c.shortest, LongestSeparator: c.longest}
		require.Equal(t, []admin.Listing{want}, list(t, admin.Database{Backend: bed.Backend}), c.roots)
	}
}

func TestListTakesTheSeparatorFromABuiltIndex(t *testing.T) {
	b := memory.New()
	must.Save(t, must.Open[order](t, b, automap.WithIndex("tenant"), automap.WithHashTagsBefore("::")), &order{ID: "acme::17"})
	l := list(t, admin.Database{Backend: b})[0]
	require.Equal(t, []string{"::", "::"}, []string{l.Separator, l.LongestSeparator})
}

func TestListReadsNoMoreOfACollectionThanABatch(t *testing.T) {
	counted := testbed.Count(memory.New())
	s := newSite(t, counted, "", false)
	for i := range 300 {
		s.save(&estate{ID: fmt.Sprint(i)})
	}
	counted.Reset()
	require.Equal(t, 300, list(t, s.db)[0].Objects)
	require.Less(t, len(counted.Reads()), 110)
	require.Empty(t, counted.Writes())
}

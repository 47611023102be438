package admin_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/admin"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/testbed"
)

var (
	noTags      = layout.HashTags{}
	wholeID     = layout.HashTags{On: true}
	beforeSlash = layout.HashTags{On: true, Before: "/"}
	// beforeColons has a separator that is escaped in keys.
	beforeColons = layout.HashTags{On: true, Before: "::"}
	allTags      = []layout.HashTags{noTags, wholeID, beforeSlash, beforeColons}
)

// saveTenants stores ids with neither separator, with each, and with both.
func saveTenants(s site) site {
	return s.save(newEstate("solo", 1), newEstate("acme/7", 2), newEstate("acme::8", 1), newEstate("é{x}/a::b/c", 1))
}

func TestImportMovesBetweenAllKindsOfHashTags(t *testing.T) {
	fill := func(s site) site { return saveTenants(s).save(newEstate("big/one::1", largeFlats)) }
	exports := map[layout.HashTags]string{}
	for _, tags := range allTags {
		exports[tags] = fill(newTaggedSite(t, memory.New(), "", tags)).export()
	}
	withCluster(t, func(t *testing.T, bed *testbed.Bed) {
		for _, to := range allTags {
			// At the small scale, only memory takes every target.
			if bed.Sharded && !to.On || bed.Memory == nil && to != beforeSlash && !testbed.Long() {
				continue
			}
			bed.Reset()
			s := fill(newTaggedSite(t, bed.Backend, "", to))
			want := data(bed)
			for from, export := range exports {
				bed.Reset()
				require.Equal(t, admin.Imported{Written: 5}, s.mustImport(export, false), "from %v to %v", from, to)
				require.Equal(t, want, data(bed), "from %v to %v", from, to)
			}
			require.Empty(t, s.check(false))
			require.Equal(t, exports[to], s.export())
		}
	})
}

func TestOnlyAnExportWithASeparatorHasVersion2(t *testing.T) {
	header := func(tags layout.HashTags) string {
		line, _, _ := strings.Cut(newTaggedSite(t, memory.New(), "", tags).save(newEstate("a", 0)).export(), "\n")
		return line
	}
	require.Equal(t, `{"record":"automap","version":1,"name":"estate","hashTags":true,"indexes":["town"]}`, header(wholeID))
	require.Equal(t, `{"record":"automap","version":2,"name":"estate","hashTags":true,"hashTagsBefore":"/","indexes":["town"]}`, header(beforeSlash))
}

func TestImportRefusesAHeaderThatDoesNotFitItsObjects(t *testing.T) {
	export := newTaggedSite(t, memory.New(), "", beforeSlash).save(newEstate("a/1", 0)).export()
	for _, c := range []struct{ old, new, want string }{
		{`,"hashTagsBefore":"/"`, ``, `version 2`},
		{`"version":2`, `"version":1`, `version 1`},
		{`"version":2`, `"version":3`, `version 3`},
		{`"hashTagsBefore":"/"`, `"hashTagsBefore":"a"`, `hash tag is empty`},
	} {
		b := memory.New()
		_, err := newSite(t, b, "", false).tryImport(strings.Replace(export, c.old, c.new, 1), false)
		require.ErrorIs(t, err, admin.ErrBadExport)
		require.ErrorContains(t, err, c.want)
		require.Empty(t, b.Dump())
	}
}

func TestImportRefusesAnIDWhoseTagWouldBeEmpty(t *testing.T) {
	export := exportOf(t, newEstate("/large", largeFlats), newEstate("/small", 1), newEstate("a/1", 1))
	withCluster(t, func(t *testing.T, bed *testbed.Bed) {
		s := newTaggedSite(t, bed.Backend, "", beforeSlash).save(newEstate("a/1", 1))
		want := data(bed)
		bed.Reset()
		var refused []string
		result, err := s.db.Import(t.Context(), strings.NewReader(export), true, func(err error) { refused = append(refused, err.Error()) })
		require.NoError(t, err)
		require.Equal(t, admin.Imported{Written: 1, Refused: 2, Unbuilt: []string{"town"}}, result)
		require.Regexp(t, `^"/large": .*hash tag is empty.*\n"/small": `, strings.Join(refused, "\n"))
		require.Equal(t, want, data(bed))
		require.NotContains(t, fmt.Sprint(bed.Keys()), "{}")
	})
}

// eachWrongChoice stores a collection with each kind of hash tags, and runs a test with each of the others.
func eachWrongChoice(t *testing.T, test func(t *testing.T, bed *testbed.Bed, right, wrong site)) {
	withCluster(t, func(t *testing.T, bed *testbed.Bed) {
		for _, stored := range allTags {
			for _, given := range allTags {
				if stored == given || bed.Sharded && (!stored.On || !given.On) {
					continue
				}
				bed.Reset()
				t.Run(fmt.Sprint(stored, " as ", given), func(t *testing.T) {
					test(t, bed, saveTenants(newTaggedSite(t, bed.Backend, "", stored)), newTaggedSite(t, bed.Backend, "", given))
				})
			}
		}
	})
}

func TestRepairUnderAnyWrongHashTagsRemovesNothing(t *testing.T) {
	eachWrongChoice(t, func(t *testing.T, bed *testbed.Bed, _, wrong site) {
		before := bed.Dump()
		_, err := wrong.Check(t.Context(), true, func(f *admin.Finding) error {
			require.Equal(t, admin.Foreign, f.Problem)
			return nil
		})
		if err != nil {
			require.ErrorContains(t, err, "--hash-tags")
		}
		require.Equal(t, before, bed.Dump())
	})
}

func TestExportUnderAnyWrongHashTagsSaysSo(t *testing.T) {
	eachWrongChoice(t, func(t *testing.T, _ *testbed.Bed, _, wrong site) {
		var leftOut error
		_, err := wrong.Export(t.Context(), io.Discard, func(err error) { leftOut = err })
		if err == nil {
			err = leftOut
		}
		require.ErrorContains(t, err, "--hash-tags")
	})
}

// The collection's only id has one key under both kinds of tags, so no scan shows that the flag is wrong. Then a writer
// stores an id that the flag misses, or claims its entry.
func TestRepairSparesAnEntryThatIsMadeUnderOtherHashTagsMeanwhile(t *testing.T) {
	claim := layout.Entry{Index: "town", Value: "York", Token: strings.Repeat("T", layout.TokenSize)}
	for _, c := range []struct {
		stored, given layout.HashTags
		id            string
	}{{beforeSlash, wholeID, "acme/7"}, {wholeID, beforeSlash, "acme/7"}, {beforeColons, beforeSlash, "/a::7"}} {
		withCluster(t, func(t *testing.T, bed *testbed.Bed) {
			right := newTaggedSite(t, bed.Backend, "", c.stored).save(newEstate("solo", 0))
			keys, err := layout.NewCollection("", "estate", c.stored)
			require.NoError(t, err)
			var want backend.Dump
			hooked := testbed.Count(bed.Backend)
			hooked.SetHooks(testbed.Hooks{BeforeRead: func(plans []backend.ReadPlan) error {
				if want == nil && plans[0].Ops[0].Kind == backend.ZRangeByLex {
					right.save(newEstate(c.id, 0))
					towns := bed.Dump()[keys.Index("town")]
					towns.ZSet[claim.Member(c.id+"0")] = 0
					bed.Load(backend.Dump{keys.Index("town"): towns, layout.Lease(keys.Root(c.id+"0"), claim.Token): testbed.Text("1")})
					want = bed.Dump()
				}
				return nil
			}})
			require.Empty(t, newTaggedSite(t, hooked, "", c.given).check(true))
			require.Equal(t, want, bed.Dump())
		})
	}
}

func TestRepairRemovesGarbageUnderASeparator(t *testing.T) {
	withCluster(t, func(t *testing.T, bed *testbed.Bed) {
		s := saveTenants(newTaggedSite(t, bed.Backend, "", beforeSlash))
		want := bed.Dump()
		s.save(newEstate("acme/gone", 0))
		bed.Load(backend.Dump{"estate:{acme}/gone": removed})
		require.Subset(t, s.check(true), []string{"orphan-key estate:{acme}/gone:tags", "dead-index-entry estate::index:town"})
		require.Equal(t, want, bed.Dump())
	})
}

func TestAMissingObjectIsLookedForUnderOtherHashTags(t *testing.T) {
	withCluster(t, func(t *testing.T, bed *testbed.Bed) {
		saveTenants(newTaggedSite(t, bed.Backend, "", beforeSlash))
		s := newSite(t, bed.Backend, "", true)
		err := s.Explain(t.Context(), "acme/7", s.Get(t.Context(), "acme/7", io.Discard))
		require.ErrorIs(t, err, automap.ErrNotFound)
		require.ErrorContains(t, err, `"estate:{acme}/7": pass --hash-tags-before`)
	})
}

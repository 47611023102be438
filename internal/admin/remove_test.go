package admin_test

import (
	"context"
	"errors"
	"iter"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/admin"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// damages has ways to destroy the markers that lead beneath the item with that id, in a root's list.
var damages = map[string]func(root, list, id string) []backend.Op{
	"an item": func(_, list, id string) []backend.Op { return []backend.Op{layout.Op(backend.HSet, list, id, "{bad")} },
	"a root":  func(root, _, _ string) []backend.Op { return []backend.Op{layout.Op(backend.Set, root, "{bad")} },
	"a list of another type": func(_, list, _ string) []backend.Op {
		return []backend.Op{layout.Op(backend.Unlink, list), layout.Op(backend.Set, list, "text")}
	},
}

func TestRemoveFindsTheKeysThatDamageHides(t *testing.T) {
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			withCluster(t, func(t *testing.T, bed *testbed.Bed) {
				r := openRooms(t, admin.Database{Backend: bed.Backend, HashTags: layout.HashTags{On: true}}).create("a:1", "b")
				must.Get(r.posts("a:1").Append(t.Context(), 1))(t)
				write(t, bed.Backend, damage("room:{r}", "room:{r}:threads", "a:1")...)
				require.NoError(t, r.Remove(t.Context(), "r"))
				require.Empty(t, bed.DumpObjects("room"))
				require.Empty(t, r.entries(r.create("a:1").posts("a:1")))

				s := newSite(t, bed.Backend, "", true).save(newEstate("ab", 2))
				neighbour := bed.DumpObjects("estate")
				s.save(newEstate("a", 2))
				write(t, bed.Backend, damage("estate:{a}", "estate:{a}:flats", "f:1")...)
				require.NoError(t, s.Remove(t.Context(), "a"))
				require.Equal(t, neighbour, bed.DumpObjects("estate"))
			})
		})
	}
}

func TestOverwriteFindsTheKeysThatDamageHides(t *testing.T) {
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, bed *testbed.Bed) {
				r := plainRooms(t, bed.Backend).create("c")
				must.Get(r.posts("c").Append(t.Context(), 1))(t)
				write(t, bed.Backend, damage("room:r", "room:r:threads", "c")...)
				require.Equal(t, 1, r.mustImport(streamExport, true).Written)
				require.NotContains(t, bed.Dump(), "room:r:threads:c:posts")
			})
		})
	}
}

func TestRemoveSparesWhatMayBeAnothers(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed) {
		inner := newSite(t, bed.Backend, "room:r:", false).save(newEstate("a", 1))
		want := inner.get("a")
		r := plainRooms(t, bed.Backend).create()
		write(t, bed.Backend, layout.Op(backend.Set, "room:r", "{bad"), layout.Op(backend.Set, "room:plain", "text"), layout.Op(backend.Set, "room:plain:count", "1"))
		require.NoError(t, r.Remove(t.Context(), "r"))
		require.NoError(t, r.Remove(t.Context(), "plain"))
		require.Equal(t, want, inner.get("a"))
		require.Contains(t, bed.Dump(), "room:plain:count")
	})
}

type scanless struct{ backend.Backend }

func (scanless) Scan(context.Context, backend.ScanRequest) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) { yield("", errors.New("no SCAN here")) }
}

func TestRemoveScansOnlyForDamageAndWarnsIfItCannot(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed) {
		var warnings []string
		r := openRooms(t, admin.Database{Backend: scanless{bed.Backend}, Warn: func(message string) { warnings = append(warnings, message) }})
		plainRooms(t, bed.Backend).create("a")
		require.NoError(t, r.Remove(t.Context(), "r"))
		require.Empty(t, warnings)

		plainRooms(t, bed.Backend).create("a")
		write(t, bed.Backend, layout.Op(backend.HSet, "room:r:threads", "a", "{bad"))
		require.NoError(t, r.Remove(t.Context(), "r"))
		require.NotContains(t, bed.Dump(), "room:r")
		require.Len(t, warnings, 1)
		require.Regexp(t, `"room:r" is damaged.*check --repair.*no SCAN here`, warnings[0])
	})
}

func TestRemoveFindsTheKeysOfADamagedItemWithoutARev(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed) {
		r := plainRooms(t, bed.Backend).create("a")
		must.Get(r.posts("a").Append(t.Context(), 1))(t)
		write(t, bed.Backend, layout.Op(backend.HSet, "room:r:threads", "a", "{bad"), layout.Op(backend.Unlink, layout.MetaKey("room:r")))
		require.NoError(t, r.Remove(t.Context(), "r"))
		require.Empty(t, bed.DumpObjects("room"))
	})
}

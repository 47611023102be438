package admin_test

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/admin"
	"github.com/automap/automap/internal/sample"
	"github.com/automap/automap/internal/testbed"
)

func exportOf(t *testing.T, estates ...*estate) string {
	return newSite(t, memory.New(), "", false).save(estates...).export()
}

// version1 returns the export of what fillVersion1 stores, as the first release wrote it.
func version1(t *testing.T) string {
	file, err := os.ReadFile("testdata/version1.jsonl")
	require.NoError(t, err)
	return string(file)
}

func fillVersion1(s site) site {
	expiring := &estate{ID: "b é", Town: "York", Note: "\x1b\u009b"}
	require.NoError(s.t, s.save(newEstate("a", 1)).repo.Save(s.t.Context(), expiring, automap.ExpireAt(time.UnixMilli(4102444800000))))
	return s
}

func TestTheFormatIsFrozen(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed) {
		s := fillVersion1(newSite(t, bed.Backend, "", false))
		require.Equal(t, version1(t), s.export())
		want := data(bed)
		bed.Reset()
		require.Equal(t, admin.Imported{Written: 2}, s.mustImport(version1(t), false))
		require.Equal(t, want, data(bed))
	})
}

func TestImportStoresWhatTheLibraryWould(t *testing.T) {
	deadline := automap.ExpireAt(time.Now().Add(time.Hour))
	fill := func(s site) site {
		for id, flats := range map[string]int{"a:{b}": 2, "large": largeFlats} {
			e := newEstate(id, flats)
			e.Note = `estate:large:flats {"type":"hash"}`
			require.NoError(s.t, s.repo.Save(s.t.Context(), e, deadline))
		}
		return s.save(newEstate("lasting", 1))
	}
	export := fill(newSite(t, memory.New(), "", false)).export()
	withCluster(t, func(t *testing.T, bed *testbed.Bed) {
		s := fill(newSite(t, bed.Backend, `n"w*:`, true))
		want := data(bed)
		bed.Reset()
		require.Equal(t, admin.Imported{Written: 3}, s.mustImport(export, false))
		require.Equal(t, want, data(bed))
		require.Empty(t, s.check(false))

		back := newSite(t, memory.New(), "", false)
		back.mustImport(s.export(), false)
		require.Equal(t, export, back.export())

		e, err := s.repo.Update(t.Context(), "lasting", func(e *estate) error {
			e.Flats[0].Visitors.Add(sample.Person{ID: "z"}, sample.Person{ID: "y"})
			e.Flats = append(e.Flats, &sample.Flat{ID: "a"})
			return nil
		})
		require.NoError(t, err)
		require.Regexp(t, `"f:1".*"z".*"y".*"id":"a"`, s.get(e.ID))
	})
}

func TestQueriesWaitForReindex(t *testing.T) {
	export := exportOf(t, newEstate("a", 0))
	unnamed := strings.Replace(export, `,"indexes":["town"]`, "", 1)
	require.NotEqual(t, export, unnamed)
	each(t, func(t *testing.T, bed *testbed.Bed) {
		s := newSite(t, bed.Backend, "", false).save(newEstate("native", 0))
		leeds := automap.Query{Field: "town", In: []any{"Leeds"}}
		s.mustImport(unnamed, false)
		_, err := s.repo.Count(t.Context(), leeds)
		require.ErrorContains(t, err, "call Reindex")
		require.NoError(t, s.repo.Reindex(t.Context()))

		require.Equal(t, admin.Imported{Present: 1}, s.mustImport(export, false), "an import that writes nothing leaves the indexes built")
		n, err := s.repo.Count(t.Context(), leeds)
		require.NoError(t, err)
		require.Equal(t, 2, n)

		bed.Reset()
		s.mustImport(export, false)
		require.Equal(t, testbed.Hash("town", "pending"), bed.Dump()["estate::indexes"])
	})
}

func TestImportOverwritesOnlyWhenTold(t *testing.T) {
	export := exportOf(t, newEstate("a", 1))
	each(t, func(t *testing.T, bed *testbed.Bed) {
		stale := newEstate("a", 3)
		s := newSite(t, bed.Backend, "", false).save(stale)
		before := bed.Dump()
		require.Equal(t, admin.Imported{Refused: 1}, s.mustImport(export, false))
		expired := strings.Replace(export, `"root"`, `"deadline":1,"root"`, 1)
		require.Equal(t, admin.Imported{Expired: 1}, s.mustImport(expired, true))
		_, err := s.tryImport(export[:strings.Index(export, `{"record":"done"`)], true)
		require.ErrorIs(t, err, admin.ErrBadExport)
		require.Equal(t, before, bed.Dump())

		require.Equal(t, admin.Imported{Written: 1}, s.mustImport(export, true))
		require.Equal(t, export, s.export())
		require.Empty(t, s.check(false))
		require.ErrorIs(t, s.repo.Save(t.Context(), stale), automap.ErrConflict)
	})
}

func TestImportInheritsNoOrphan(t *testing.T) {
	export := exportOf(t, newEstate("a", 1))
	each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Load(backend.Dump{
			"estate:a::meta": testbed.Text("x"), "estate:a:annex:log": testbed.List("9"), "estate:a:tags": testbed.Text("x"),
			"estate:a:flats:f%3A1:visitors": testbed.Hash("v", `{"i":0,"json":{"id":"v"}}`),
		})
		s := newSite(t, bed.Backend, "", false)
		s.mustImport(export, false)
		require.Equal(t, export, s.export())
	})
}

var errCut = errors.New("the connection was cut")

// beforeWrite returns a backend that runs fn before its nth write, and a function that reports whether it has.
func beforeWrite(b backend.Backend, n int, fn func() error) (backend.Backend, func() bool) {
	counting := testbed.Count(b)
	counting.SetHooks(testbed.Hooks{BeforeWrite: func(backend.WritePlan) error {
		n--
		if n == 0 {
			return fn()
		}
		return nil
	}})
	return counting, func() bool { return n <= 0 }
}

func TestImportAtEachStep(t *testing.T) {
	export := exportOf(t, newEstate("a", largeFlats/2))
	testbed.OnSlow(t, func(t *testing.T, bed *testbed.Bed) {
		s := newSite(t, bed.Backend, "", false)
		s.save(&estate{ID: "a"})
		created := data(bed)
		exists := func() bool {
			ok, err := s.repo.Exists(t.Context(), "a")
			require.NoError(t, err)
			return ok
		}
		// eachStep imports again and again, with fn before another write each time, and then calls after.
		eachStep := func(fn func() error, after func(admin.Imported, error)) {
			for n := 1; ; n++ {
				bed.Reset()
				b, ran := beforeWrite(bed.Backend, n, fn)
				r, err := newSite(t, b, "", false).tryImport(export, false)
				if !ran() {
					require.Greater(t, n, 7, "the object takes several steps")
					return
				}
				after(r, err)
			}
		}
		cut := func() error { return errCut }

		// An interrupted import shows the whole object or nothing, and can be run again.
		eachStep(cut, func(_ admin.Imported, err error) {
			require.ErrorIs(t, err, errCut)
			if exists() {
				require.Equal(t, export, s.export())
			}
			r := s.mustImport(export, false)
			require.Equal(t, 1, r.Written+r.Present)
			require.Equal(t, export, s.export())
			require.Empty(t, s.check(false))
		})

		// A create inherits nothing from it. Check collects it once the lease has lapsed.
		eachStep(cut, func(admin.Imported, error) {
			if exists() {
				return
			}
			left := bed.Dump()
			s.save(&estate{ID: "a"})
			require.Equal(t, created, data(bed))
			bed.Reset()
			for key := range left {
				if strings.Contains(key, "::w:") {
					delete(left, key)
				}
			}
			bed.Load(left)
			s.check(true)
			require.Empty(t, data(bed))
			require.Empty(t, s.check(false))
		})

		// A repair leaves a running import alone.
		eachStep(func() error {
			require.Empty(t, s.check(true))
			return nil
		}, func(_ admin.Imported, err error) {
			require.NoError(t, err)
			require.Equal(t, export, s.export())
		})

		// A create beside it wins, whole.
		eachStep(func() error {
			_ = s.repo.Save(t.Context(), &estate{ID: "a"})
			return nil
		}, func(r admin.Imported, err error) {
			require.NoError(t, err)
			if r.Written == 0 {
				require.Equal(t, created, data(bed))
			} else {
				require.Equal(t, export, s.export())
			}
		})

		// A delete that stops before it has removed the tombstone makes it start again.
		eachStep(func() error {
			b, _ := beforeWrite(bed.Backend, 2, func() error { return backend.NotApplied(errCut) })
			if !exists() {
				_ = newSite(t, b, "", false).Remove(t.Context(), "a")
			}
			return nil
		}, func(_ admin.Imported, err error) {
			require.NoError(t, err)
			require.Equal(t, export, s.export())
		})
	}, testbed.Memory, testbed.GoRedis)
}

func TestImportStopsOnceItsLeaseIsGone(t *testing.T) {
	export := exportOf(t, newEstate("a", largeFlats))
	b := memory.New()
	// The steps so far are being purged, and the tombstone is still there.
	hooked, _ := beforeWrite(b, 6, func() error {
		b.Advance(time.Minute)
		_, err := b.Write(t.Context(), backend.WritePlan{Ops: []backend.Op{{Kind: backend.Unlink, Key: "estate:a:annex:log"}}})
		return err
	})
	s := newSite(t, hooked, "", false)
	s.mustImport(export, false)
	require.Equal(t, export, s.export())
}

func TestImportTakesAResavedFile(t *testing.T) {
	export := version1(t)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(export)
	require.NoError(t, err)
	for name, file := range map[string]string{
		"CRLF":             strings.ReplaceAll(export, "\n", "\r\n"),
		"blank lines":      "\n" + strings.ReplaceAll(export, "\n", "\n \t\n\n"),
		"no final newline": strings.TrimSpace(export),
		"BOM":              "\ufeff" + export,
		"UTF-16":           utf16,
	} {
		s := newSite(t, memory.New(), "", false)
		s.mustImport(file, false)
		require.Equal(t, export, s.export(), name)
	}
}

func TestImportNamesTheBadLine(t *testing.T) {
	for _, c := range []struct{ pattern, replacement, want string }{
		{`(?s).*`, "", "line 1: the input is empty"},
		{`^.*\n`, "", "line 1: this is not the header"},
		{`"version":1`, `"version":2`, "line 1: the format has version 2"},
		{`"name":"estate"`, `"name":""`, "line 1: .*name is empty"},
		{`"id":"a",`, "", "line 2: .*id is empty"},
		{`"root":"{`, `"root":"[`, "line 2: .*root is not a JSON object"},
		{`Leeds`, "L\xe9eds", "line 2: the record is truncated or damaged"},
		{`"next":1`, `"next":-1`, "line 2: .*out of range"},
		{`\["annex","log"\]`, `["","meta"]`, "line 3: no document .* has the marker"},
		{`"kind":"AppendList"`, `"kind":"Set"`, "line 3: no document .* has the marker of this Set"},
		{`"kind":"AppendList"`, `"kind":"Tree"`, `line 3: the kind "Tree" is unknown`},
		{`\["1","2"\]`, `["1","two"]`, "line 3: .*an entry is not JSON"},
		{`\["1","2"\]`, `[]`, "line 3: the values do not fit"},
		{`\\"i\\":0`, `\"j\":0`, `line 4: .*item "f:1" is not`},
		{`\["7"\]`, `["7.5"]`, "line 6: .*not an integer"},
		{`AP8K`, `A!8K`, "line 7: value 1 is not base64"},
		{`"0.1"`, `"high"`, "line 10: the values do not fit the kind SortedSet"},
		{`.*"Counter".*\n`, "", "line 10: the count of data records is 8, and the input has 7"},
		{`.*"done","count":8.*\n`, "", `line 11: the record is "object", where "data" or "done" belongs`},
		{`.*York.*\n.*\n`, "", "line 12: the count of objects is 2, and the input has 1"},
		{`\z`, "\n{}", "line 16: text follows the end record"},
	} {
		b := memory.New()
		_, err := newSite(t, b, "", false).tryImport(regexp.MustCompile(c.pattern).ReplaceAllLiteralString(version1(t), c.replacement), false)
		require.ErrorIs(t, err, admin.ErrBadExport, c.want)
		require.Regexp(t, c.want, err.Error())
		if !regexp.MustCompile("^line 1[26]").MatchString(c.want) {
			require.Empty(t, b.Dump(), c.want)
		}
	}
}

func TestImportNoticesEveryTruncation(t *testing.T) {
	export := strings.TrimSpace(version1(t))
	s := newSite(t, memory.New(), "", false)
	for n := range len(export) {
		_, err := s.tryImport(export[:n], false)
		require.ErrorIs(t, err, admin.ErrBadExport, "after %d bytes", n)
	}
	require.Equal(t, version1(t), s.export())
}

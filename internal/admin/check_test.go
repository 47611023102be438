package admin_test

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/admin"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/sample"
	"github.com/automap/automap/internal/testbed"
)

// The traits that a marker gives for each type of field.
const (
	listTraits       = `{"type":"hash"}`
	appendListTraits = `{"type":"list","lazy":true,"append":true}`
	counterTraits    = `{"type":"string","lazy":true,"live":"counter"}`
	setTraits        = `{"type":"set","lazy":true,"live":"set"}`
)

// marker returns the member of a document which says that a field is stored in a key of its own.
func marker(name, key, traits string) string { return fmt.Sprintf("%q:%q", name, key+" "+traits) }

func TestRepairRemovesGarbage(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed) {
		s := newSite(t, bed.Backend, "", false).save(newEstate("a", 2))
		require.Empty(t, s.check(false))
		clean := bed.Dump()
		s.save(&estate{ID: "lost", Town: "York", Visits: automap.CounterOf(1)})
		bed.Load(backend.Dump{
			"estate:lost":              removed,
			"estate:lost:value":        testbed.Text(`{"a":1}`),
			"estate:ghost:flats":       testbed.Hash("1", "x"),
			"estate:a:old":             testbed.List("1"),
			"estate:a:tags:deeper":     testbed.List("1"),
			"estate:a:flats:9:mail":    testbed.List("1"),
			"estate:a:flats:f%3A1:old": testbed.Text("1"),
			"estate:huge::meta":        testbed.Hash(layout.Deleted, `0123456789abcdef{`+marker("mail", "estate:huge:mail", appendListTraits)+`}`),
			"estate:huge:mail":         testbed.List("1"),
		})
		want := []string{
			"orphan-key estate:lost::meta", "orphan-key estate:lost:visits", "orphan-key estate:lost:value", "orphan-key estate:ghost:flats",
			"orphan-key estate:a:old", "orphan-key estate:a:tags:deeper", "orphan-key estate:a:flats:9:mail", "orphan-key estate:a:flats:f%3A1:old",
			"unfinished-delete estate:huge", "dead-index-entry estate::index:town",
		}
		littered := bed.Dump()
		require.ElementsMatch(t, want, s.check(false))
		require.Equal(t, littered, bed.Dump())
		require.ElementsMatch(t, want, s.check(true))
		require.Equal(t, clean, bed.Dump())
	})
}

func TestRepairRefusesAPrefixThatLeadsIntoAnObject(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed) {
		newSite(t, bed.Backend, "app:", false).save(newEstate("a", 2))
		before := bed.Dump()
		for prefix, name := range map[string]string{"app:estate:": "a", "app:estate:a:": "flats"} {
			c, err := admin.Database{Backend: bed.Backend, Prefix: prefix}.Collection(name)
			require.NoError(t, err)
			_, err = c.Check(t.Context(), true, func(*admin.Finding) error { return nil })
			require.ErrorIs(t, err, automap.ErrInvalid)
			require.ErrorContains(t, err, `"app:estate:a"`)
		}
		require.Equal(t, before, bed.Dump())
	})
}

func TestRepairKeepsAllElse(t *testing.T) {
	hour := time.Now().Add(time.Hour).UnixMilli()
	expiring := func(e backend.Entry, deadline int64) backend.Entry {
		e.Deadline = deadline
		return e
	}
	root := func(key, name, traits string) backend.Entry {
		return testbed.Text("{" + marker(name, key+":"+name, traits) + "}")
	}
	cases := []struct {
		load backend.Dump
		want []string
	}{
		{backend.Dump{"estate:a": testbed.Text(`{"id":`)}, []string{"damaged-value estate:a"}},
		{backend.Dump{"estate:a": testbed.List("1")}, []string{"wrong-type estate:a"}},
		{backend.Dump{"estate:a::meta": testbed.List("1")}, []string{"wrong-type estate:a::meta"}},
		{backend.Dump{"estate:a:flats": testbed.Text("1"), "estate:a:tags": testbed.List("1")}, []string{"wrong-type estate:a:flats", "wrong-type estate:a:tags"}},
		{backend.Dump{"estate:a:flats": testbed.Hash("f:1", `{"i":0,"json":{`)}, []string{"damaged-value estate:a:flats"}},
		{backend.Dump{"estate:a:annex:log": testbed.List("1", "{", "}"), "estate:a:visits": testbed.Text("x")}, []string{"damaged-value estate:a:annex:log", "damaged-value estate:a:visits"}},
		{backend.Dump{"estate::index:town": testbed.Text("1"), "estate::indexes": testbed.Text("1")}, []string{"wrong-type estate::index:town", "wrong-type estate::indexes"}},
		{backend.Dump{"estate:a:visits": expiring(testbed.Text("7"), hour)}, []string{"unequal-deadline estate:a:visits"}},
		{backend.Dump{"estate:b": expiring(root("estate:b", "n", counterTraits), hour), "estate:b:n": expiring(testbed.Text("7"), hour+100)}, nil},
		{backend.Dump{"estate:b": expiring(root("estate:b", "n", counterTraits), hour), "estate:b:n": testbed.Text("7")}, []string{"unequal-deadline estate:b:n"}},
		// A lone surrogate hides a document's markers, so that its fields would look like orphans.
		{backend.Dump{"estate:a": testbed.Text(`{"note":"\ud800",` + marker("tags", "estate:a:tags", setTraits) + "}")}, []string{"damaged-value estate:a"}},
		{backend.Dump{"estate:a:flats": testbed.Hash("f:1", layout.Envelope(0, `{"id":"\udc00",`+marker("mail", "estate:a:flats:f%3A1:mail", appendListTraits)+"}"))},
			[]string{"damaged-value estate:a:flats"}},
		// A root that was renamed by hand, and one of a later release.
		{backend.Dump{"estate:b": root("estate:z", "n", counterTraits), "estate:b:n": testbed.Text("7")}, []string{"damaged-value estate:b:n"}},
		{backend.Dump{"estate:b": testbed.Text(`{"n":"estate:b:n {\"type\":\"stream\"}"}`), "estate:b:n": testbed.Text("7"), "estate:b:n:1": testbed.Text("7")}, []string{"damaged-value estate:b:n"}},
		// The JavaScript library escapes no id.
		{backend.Dump{
			"estate:b": root("estate:b", "flats", listTraits), "estate:b:flats:1:2:mail": testbed.List("1"),
			"estate:b:flats": testbed.Hash("1:2", layout.Envelope(0, root("estate:b:flats:1:2", "mail", appendListTraits).String)),
		}, []string{"damaged-value estate:b:flats"}},
		{backend.Dump{"estate:a:b": root("estate:a:b", "mail", appendListTraits), "estate:a:b:mail": testbed.List("1"), "estate:x y": testbed.Text("{}")},
			[]string{"foreign-key estate:a:b", "foreign-key estate:a:b:mail", "foreign-key estate:x y"}},
		// Another collection has the prefix "estate:".
		{backend.Dump{"estate:user:1": testbed.Text("{}"), "estate:user:2": testbed.Text("{}"), "estate:user:2::meta": testbed.Hash("rev", "r")},
			[]string{"foreign-key estate:user:1", "foreign-key estate:user:2", "foreign-key estate:user:2::meta"}},
	}
	each(t, func(t *testing.T, bed *testbed.Bed) {
		for _, c := range cases {
			bed.Reset()
			s := newSite(t, bed.Backend, "", false).save(newEstate("a", 1))
			bed.Load(c.load)
			before := bed.Dump()
			require.ElementsMatch(t, c.want, s.check(true))
			require.Equal(t, before, bed.Dump(), c.want)
		}
	})
}

func TestRepairWithTheWrongHashTagsRemovesNothing(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed) {
		newSite(t, bed.Backend, "", true).save(newEstate("a", 1))
		s := newSite(t, bed.Backend, "", false)
		_, err := s.Check(t.Context(), true, func(f *admin.Finding) error { return f })
		require.ErrorContains(t, err, "add --hash-tags")
		s.save(newEstate("b", 1))
		before := bed.Dump()
		require.Contains(t, s.check(true), "foreign-key estate:{a}")
		require.Equal(t, before, bed.Dump())
	})
}

func TestRepairSparesAKeyThatComesAliveBeforeTheWrite(t *testing.T) {
	withCluster(t, func(t *testing.T, bed *testbed.Bed) {
		s := newSite(t, bed.Backend, "", true).save(newEstate("a", 1))
		whole := bed.Dump()
		// Each change makes some keys garbage, until a writer undoes it.
		for _, change := range []backend.Dump{
			{"estate:{a}": removed},
			{"estate:{a}": testbed.Text(`{"id":"a"}`)},
			{"estate:{a}:flats": removed},
			{"estate:{a}:flats": testbed.Hash("f:1", `{"i":0,"json":{"id":"f:1"}}`)},
		} {
			bed.Load(change)
			b, ran := beforeWrite(bed.Backend, 1, func() error {
				bed.Load(maps.Clone(whole))
				return nil
			})
			require.Empty(t, newSite(t, b, "", true).check(true))
			require.True(t, ran())
			require.Equal(t, whole, bed.Dump())
		}
		require.Empty(t, s.check(false))
	})
}

// churn creates, changes and deletes an object, and fails if it ever reads back less than it wrote.
func churn(ctx context.Context, repo *automap.Repository[estate], id string, round int) error {
	e := newEstate(id, 2)
	if err := repo.Save(ctx, e); err != nil {
		return err
	}
	e.Town = fmt.Sprint(id, round)
	e.Flats = append(e.Flats[1:], &sample.Flat{ID: "new", Mail: automap.AppendListOf(sample.Mail{})})
	if err := repo.Save(ctx, e); err != nil {
		return err
	}
	found, err := repo.FetchBy(ctx, "town", e.Town, automap.With("flats.mail", "tags"))
	if err != nil {
		return err
	}
	if len(found.Flats) != 2 || len(found.Flats[0].Mail.Items()) != 1 || len(found.Flats[1].Mail.Items()) != 1 || len(found.Tags.Items()) != 2 {
		return fmt.Errorf("%s lost data in round %d", id, round)
	}
	return repo.Delete(ctx, id)
}

func TestRepairBesideWriters(t *testing.T) {
	rounds := testbed.Scale(10, 60)
	withCluster(t, func(t *testing.T, bed *testbed.Bed) {
		s := newSite(t, bed.Backend, "", true).save(newEstate("steady", 1))
		writers, ctx := errgroup.WithContext(t.Context())
		for w := range 3 {
			writers.Go(func() (err error) {
				for round := 0; err == nil && round < rounds; round++ {
					err = churn(ctx, s.repo, fmt.Sprint("w", w), round)
				}
				return err
			})
		}
		s.checkBeside(writers)
	})
}

// checkBeside checks and repairs until the writers are done, and fails on a finding that a writer cannot cause.
func (s site) checkBeside(writers *errgroup.Group) {
	done := make(chan error, 1)
	go func() { done <- writers.Wait() }()
	for running := true; running; {
		running = len(done) == 0
		for _, finding := range s.check(true) {
			// An entry is dead for a moment between a write and its writer's tidying.
			require.True(s.t, strings.HasPrefix(finding, "dead-index-entry"), finding)
		}
	}
	require.NoError(s.t, <-done)
}

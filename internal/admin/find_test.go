package admin_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/admin"
	"github.com/automap/automap/internal/layout"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func (s site) tryFind(limit int, terms ...admin.Term) (ids []string, err error) {
	err = s.Find(s.t.Context(), terms, limit, func(id string) error {
		ids = append(ids, id)
		return nil
	})
	return ids, err
}

func (s site) find(terms ...admin.Term) []string { return must.Get(s.tryFind(0, terms...))(s.t) }

func is(path, text string) admin.Term { return admin.Term{Path: path, Text: text} }
func isNil(path string) admin.Term    { return admin.Term{Path: path, Nil: true} }

func orNil[T any](p *T) any {
	if p == nil {
		return nil
	}
	return *p
}

// valueOf returns a value that an order has at a path, as a program would give it in a query.
func valueOf(r *rand.Rand, o *order, path string) any {
	values := map[string]any{
		"tenant": o.Tenant, "email": o.Email, "nick": orNil(o.Nick), "number": o.Number, "big": o.Big, "ratio": o.Ratio, "single": o.Single,
		"paid": o.Paid, "due": orNil(o.Due), "level": int(o.Level), "token": o.Token, "blob": o.Blob, "ship.to": o.Dotted,
	}
	for path, text := range map[string]string{"price": o.Price, "host": o.Host, "parent": o.Parent.ID()} {
		if text != "" {
			values[path] = text
		}
	}
	if s := o.Ship; s != nil {
		values["ship.city"], values["ship.floor"], values["ship.door"], values["ship.zip.code"] = s.City, orNil(s.Floor), s.Door, orNil(s.Zip)
	}
	if len(o.Labels) > 0 {
		values["labels"] = pick(r, o.Labels...)
	}
	if len(o.Lines) > 0 && o.Lines[0] != nil {
		values["lines.sku"], values["lines.count"] = o.Lines[0].SKU, o.Lines[0].Count
	}
	return values[path]
}

// termFor spells a value as an operator would.
func termFor(path string, value any) admin.Term {
	switch v := value.(type) {
	case nil:
		return isNil(path)
	case time.Time:
		return is(path, v.Format(time.RFC3339Nano))
	case []byte:
		return is(path, string(v))
	}
	return is(path, fmt.Sprint(value))
}

func TestFindAgreesWithTheLibrary(t *testing.T) {
	withCluster(t, func(t *testing.T, bed *testbed.Bed) {
		r, hits := seeded(t), 0
		for range randomRounds(bed) {
			bed.Reset()
			fields := randomFields(r)
			s := newShop(t, bed.Backend, automap.WithIndex(fields...))
			orders := make([]*order, 30)
			for i := range orders {
				orders[i] = randomOrder(r, fmt.Sprint("t", i%3, "/", i))
			}
			must.Save(t, s.orders, orders...)
			for range 10 {
				query, model := automap.Query{Where: map[string]any{}, Limit: pick(r, 0, 0, 2)}, pick(r, orders...)
				var terms []admin.Term
				for _, field := range fields[:1+r.IntN(len(fields))] {
					path, _, _ := strings.Cut(field, ",")
					query.Where[path] = valueOf(r, model, path)
					terms = append(terms, termFor(path, query.Where[path]))
				}
				r.Shuffle(len(terms), func(a, b int) { terms[a], terms[b] = terms[b], terms[a] })
				found, _, err := s.orders.Find(t.Context(), query)
				require.NoError(t, err)
				var want []string
				for _, o := range found {
					want = append(want, o.ID)
				}
				require.Equal(t, want, must.Get(s.tryFind(query.Limit, terms...))(t), "%q, %+v", fields, terms)
				hits += len(want)
			}
		}
		require.GreaterOrEqual(t, hits, randomRounds(bed)*10, "each query is for the values of some object")
	})
}

func TestFindUsesTheIndexOfATag(t *testing.T) {
	withCluster(t, func(t *testing.T, bed *testbed.Bed) {
		c := newClub(t, bed.Backend, &member{ID: "zero"}, &member{ID: "longer", Nick: "a\x00\x01b", Town: "Yorkshire"}, &member{
			ID: "ann", Email: "Ann@x", Nick: "a\x00", Number: -3, Ratio: 0.1, Chief: true, Since: time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC), Level: 2,
			Aliases: []*string{new("p"), new("q")}, Sponsor: automap.RefTo[member]("zero"), Town: "York",
		})
		for _, term := range []admin.Term{
			is("email", "ANN@X"), is("nick", "a\x00"), is("number", "-3"), is("ratio", "1e-1"), is("chief", "true"), is("since", "2030-01-02"),
			is("level", "2"), is("aliases", "q"), is("sponsor", "zero"), is("town", "York"),
		} {
			require.Equal(t, []string{"ann"}, c.find(term), term)
		}
		require.Equal(t, []string{"zero"}, c.find(is("town", "")))
		require.Empty(t, c.find(is("town", "Yor*")))
		require.Empty(t, c.find(is("balance", "1")), "an index in which no object has a value has no key")
	})
}

func TestFindChoosesTheIndexWithTheFewestFields(t *testing.T) {
	bed := testbed.Memory.New(t)
	s := newShop(t, bed.Backend, automap.WithIndex("email", "big", "paid"), automap.WithIndex("email", "tenant"))
	must.Save(t, s.orders, &order{ID: "a", Email: "x", Tenant: "2"}, &order{ID: "b", Email: "x", Tenant: "1"})
	require.Equal(t, []string{"b", "a"}, s.find(is("email", "x")))
	require.Equal(t, []string{"a", "b"}, s.find(is("big", "0"), is("email", "x")))

	for key, registry := range bed.Dump() {
		if strings.HasSuffix(key, "::indexes") {
			registry.Hash["email,tenant"] = "pending"
			bed.Load(backend.Dump{key: registry})
		}
	}
	require.Equal(t, []string{"a", "b"}, s.find(is("email", "x")), "the other index is built")
}

func TestFindNamesTheCauseOfABadQuery(t *testing.T) {
	b := memory.New()
	c := newClub(t, b, &member{ID: "a"})
	for want, terms := range map[string][]admin.Term{
		`no field is given`:                  nil,
		`"town" is given twice`:              {is("town", "a"), isNil("town")},
		`no index .* "city".*"token" "town"`: {is("city", "a")},
		`no index .* "email,town"`:           {is("town", "a"), is("email", "b")},
		`"town".*tag leaves nil out`:         {isNil("town")},
		`"level".*"Lxx".*its number`:         {is("level", "Lxx")},
		`"ratio".*"NaN"`:                     {is("ratio", "NaN")},
		`"chief".*true or false`:             {is("chief", "")},
		`"since".*RFC 3339`:                  {is("since", "today")},
	} {
		_, err := c.tryFind(0, terms...)
		require.ErrorIs(t, err, automap.ErrInvalid)
		require.Regexp(t, want, err.Error())
	}
	require.ErrorContains(t, testbed.ErrOf(c.tryFind(-1, is("town", "a"))), "negative")

	s := newShop(t, memory.New(), automap.WithIndex("email", "nick"))
	require.ErrorContains(t, testbed.ErrOf(s.tryFind(0, is("email", ""))), "has no indexes")
	must.Save(t, s.orders, &order{ID: "a"})
	require.ErrorContains(t, testbed.ErrOf(s.tryFind(0, isNil("email"))), "cannot be nil")
	require.ErrorContains(t, testbed.ErrOf(s.tryFind(0, isNil("nick"))), `"email,nick"`)
}

func TestFindGivesOnlyLiveEntriesAndWritesNothing(t *testing.T) {
	withCluster(t, func(t *testing.T, bed *testbed.Bed) {
		newSite(t, bed.Backend, "", true).save(newEstate("a", 0), newEstate("gone", 0), newEstate("z", 0))
		towns := bed.Dump()["estate::index:town"]
		claim := layout.Entry{Index: "town", Value: "Leeds", Token: "claimed"}
		towns.ZSet[claim.Member("new")], towns.ZSet[claim.Member("a")], towns.ZSet["Leeds\x00damaged"] = 0, 0, 0
		// The dead entries fill more than a page.
		for i := range 600 {
			towns.ZSet[layout.Entry{Value: "Leeds", Token: strconv.Itoa(i)}.Member("b")] = 0
		}
		bed.Load(backend.Dump{"estate::index:town": towns, "estate:{gone}": removed, layout.Lease("estate:{new}", claim.Token): testbed.Text("1")})
		counted := testbed.Count(bed.Backend)
		s := newSite(t, counted, "", true)
		require.Equal(t, []string{"a", "z"}, s.find(is("town", "Leeds")))
		require.Equal(t, []string{"a"}, must.Get(s.tryFind(1, is("town", "Leeds")))(t))
		require.Empty(t, counted.Writes())

		bed.Load(backend.Dump{"estate:{z}::meta": testbed.Text("x")})
		ids, err := s.tryFind(0, is("town", "Leeds"))
		require.Equal(t, []string{"a"}, ids)
		require.ErrorIs(t, err, automap.ErrCorrupt)
		require.ErrorContains(t, err, "estate:{z}::meta")
	})
}

func TestFindRefusesAnIndexThatIsNotWhole(t *testing.T) {
	const registry, towns = "estate::indexes", "estate::index:town"
	withCluster(t, func(t *testing.T, bed *testbed.Bed) {
		for _, c := range []struct {
			name          string
			evicts, flag  bool
			damage        backend.Dump
			thenSaveAgain bool
			want          string
		}{
			{name: "pending", damage: backend.Dump{registry: testbed.Hash("town", layout.Unbuilt)}, want: "not built"},
			{name: "of a later release", damage: backend.Dump{registry: testbed.Hash("town", "colour")}, want: `"colour"`},
			{name: "no registry", evicts: true, damage: backend.Dump{registry: removed}, want: "call Reindex"},
			{name: "deleted", damage: backend.Dump{towns: removed}, want: "call Reindex"},
			{name: "evicted", evicts: true, flag: true, damage: backend.Dump{towns: removed}, want: "evicted"},
			{name: "evicted, with no flag", evicts: true, damage: backend.Dump{towns: removed}, want: "evicted"},
			{name: "evicted and begun anew, with no flag", evicts: true, damage: backend.Dump{towns: removed}, thenSaveAgain: true, want: "evicted"},
		} {
			bed.Reset()
			s := newSite(t, bed.Backend, "", true)
			if c.evicts {
				s.repo = must.Open[estate](t, bed.Backend, automap.WithHashTags(), automap.WithEviction())
			}
			s.db.Eviction = c.flag
			s.Collection = must.Get(s.db.Collection("estate"))(t)
			require.Equal(t, []string{"a"}, s.save(newEstate("a", 0)).find(is("town", "Leeds")), c.name)
			bed.Load(c.damage)
			if c.thenSaveAgain {
				s.save(newEstate("b", 0))
			}
			ids, err := s.tryFind(0, is("town", "Leeds"))
			require.ErrorContains(t, err, c.want, c.name)
			require.Empty(t, ids, c.name)
			require.NoError(t, s.repo.Reindex(t.Context()))
			require.Contains(t, s.find(is("town", "Leeds")), "a", c.name)
		}
	})
}

// Before each read in turn, the index is evicted or an import begins. The answer is then whole, or an error.
func TestFindNoticesAnIndexThatGoesMeanwhile(t *testing.T) {
	for _, damage := range []backend.Dump{
		{"estate::index:town": removed},
		{"estate::index:town": removed, "estate::indexes": testbed.Hash("town", layout.Unbuilt)},
	} {
		for n, refusals := 1, 0; ; n++ {
			bed := testbed.Memory.New(t)
			must.Save(t, must.Open[estate](t, bed.Backend, automap.WithEviction()), newEstate("a", 0))
			hooked, reads := testbed.Count(bed.Backend), 0
			hooked.SetHooks(testbed.Hooks{BeforeRead: func([]backend.ReadPlan) error {
				if reads++; reads == n {
					bed.Load(damage)
				}
				return nil
			}})
			ids, err := newSite(t, hooked, "", false).tryFind(0, is("town", "Leeds"))
			if errors.Is(err, automap.ErrNeedsReindex) {
				refusals++
			} else {
				require.NoError(t, err)
				require.Equal(t, []string{"a"}, ids, "before read %d", n)
			}
			if reads < n {
				require.Greater(t, refusals, 1)
				break
			}
		}
	}
}

func TestFindUnderAnyWrongHashTagsSaysSo(t *testing.T) {
	eachWrongChoice(t, func(t *testing.T, _ *testbed.Bed, right, wrong site) {
		require.Len(t, right.find(is("town", "Leeds")), 4)
		ids, err := wrong.tryFind(0, is("town", "Leeds"))
		require.ErrorContains(t, err, "--hash-tags")
		require.Empty(t, ids)
	})
}

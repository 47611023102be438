package admin_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

type address struct {
	City  string  `json:"city,omitempty"`
	Floor *int    `json:"floor"`
	Door  int     `json:"door,omitempty"`
	Zip   *string `json:"zip.code"`
}

type line struct {
	SKU   string `json:"sku"`
	Count int    `json:"count,omitempty"`
}

// order has a field of each class, and each way to be nil. Its indexes come from options.
type order struct {
	automap.Root
	ID     string             `json:"id"`
	Tenant string             `json:"tenant,omitempty"`
	Email  string             `json:"email"`
	Nick   *string            `json:"nick"`
	Number int64              `json:"number,string"`
	Big    uint64             `json:"big"`
	Ratio  float64            `json:"ratio"`
	Single float32            `json:"single"`
	Paid   bool               `json:"paid"`
	Due    *time.Time         `json:"due,omitempty"`
	Price  string             `json:"price"`
	Host   string             `json:"host"`
	Level  level              `json:"level"`
	Token  uuid.UUID          `json:"token"`
	Blob   []byte             `json:"blob"`
	Parent automap.Ref[order] `json:"parent"`
	Ship   *address           `json:"ship"`
	Dotted string             `json:"ship.to"`
	Lines  []*line            `json:"lines"`
	Labels []string           `json:"labels"`
}

// shop is a collection of orders, as the library and the command see it.
type shop struct {
	site
	orders *automap.Repository[order]
}

func newShop(t *testing.T, b backend.Backend, options ...automap.RepoOption) shop {
	repo := must.Open[order](t, b, append(options, automap.WithName("estate"), automap.WithHashTagsBefore("/"))...)
	require.NoError(t, automap.Link(repo, repo))
	return shop{newTaggedSite(t, b, "", beforeSlash), repo}
}

func pick[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

var noon = time.Date(2030, 1, 1, 12, 0, 0, 5, time.UTC)

// randomOrder takes each field from a few values that are easily mistaken for each other.
func randomOrder(r *rand.Rand, id string) *order {
	text := func() string {
		return pick(r, "", "a", "A", "é", "e\u0301", "É", "a\x01\x01b", "a\x00", "b", "=", "null", "0", "a=b", "*")
	}
	maybeText := func() *string { return pick(r, nil, new(text())) }
	o := &order{
		ID: id, Tenant: text(), Email: text(), Nick: maybeText(), Dotted: text(), Paid: r.IntN(2) == 0, Level: level(r.IntN(4)),
		Number: pick[int64](r, 0, -1, 1<<60, 1<<60+1), Big: pick[uint64](r, 0, 7, 1<<64-1),
		Ratio: pick(r, 0, -2.5, 0.1, float64(float32(0.1)), 1e300), Single: pick[float32](r, 0, 0.1, 0.5, -1e30),
		Due:   pick(r, nil, &time.Time{}, &noon, new(noon.In(time.FixedZone("", 3600))), new(noon.Add(1))),
		Price: pick(r, "", "0", "1.0", "1", "-12.50"), Host: pick(r, "", "192.0.2.1", "::ffff:192.0.2.1", "::1"),
		Token: uuid.UUID{15: byte(r.IntN(4))}, Blob: pick(r, nil, []byte{}, []byte{0xff, 0}, []byte("a")),
		Parent: pick(r, automap.Ref[order]{}, automap.RefTo[order]("p"), automap.RefTo[order]("q")),
		Ship:   pick(r, nil, &address{}, &address{City: text(), Floor: pick(r, nil, new(0), new(1)), Door: r.IntN(2), Zip: maybeText()}),
		Labels: pick(r, nil, []string{}, []string{text()}, []string{text(), text()}),
	}
	for range r.IntN(3) {
		o.Lines = append(o.Lines, pick(r, nil, &line{SKU: text(), Count: r.IntN(2)}))
	}
	return o
}

// orderFields has each field of an order, as an option names it.
var orderFields = []string{
	"tenant", "email,fold,nfc", "nick,nfc", "number", "big", "ratio", "single", "paid", "due", "price,order=number", "host,order=ip", "level",
	"token", "blob", "parent", "ship.city,fold", "ship.floor", "ship.door", "ship.zip.code", "ship.to", "lines.sku", "lines.count", "labels",
}

// randomFields returns the fields of an index, of which at most one is in a slice.
func randomFields(r *rand.Rand) (fields []string) {
	count, hasSlice := 1+r.IntN(3), false
	for _, i := range r.Perm(len(orderFields)) {
		inSlice := strings.HasPrefix(orderFields[i], "lines") || orderFields[i] == "labels"
		if len(fields) < count && (!inSlice || !hasSlice) {
			fields, hasSlice = append(fields, orderFields[i]), hasSlice || inSlice
		}
	}
	return fields
}

// randomRounds is how many indexes a random test tries. They cost little in memory.
func randomRounds(bed *testbed.Bed) int {
	if bed.Memory != nil {
		return testbed.Scale(60, 1000)
	}
	return testbed.Scale(5, 50)
}

func seeded(t *testing.T) *rand.Rand {
	seed := rand.Uint64()
	t.Log("seed", seed)
	return rand.New(rand.NewPCG(seed, 0))
}

func TestWhatTheLibraryAcceptsGivesNoFinding(t *testing.T) {
	withCluster(t, func(t *testing.T, bed *testbed.Bed) {
		r := seeded(t)
		for range randomRounds(bed) {
			bed.Reset()
			fields := randomFields(r)
			s := newShop(t, bed.Backend, automap.WithUnique(fields...))
			for i := range 40 {
				err := s.orders.Save(t.Context(), randomOrder(r, fmt.Sprint("t", i%3, "/", i)))
				if !errors.Is(err, automap.ErrDuplicate) {
					require.NoError(t, err)
				}
			}
			require.Empty(t, s.check(false), fields)
		}
	})
}

var equalOrders = []struct {
	fields string
	a, b   order
}{
	{"tenant email,fold,nfc", order{Tenant: "t", Email: "É"}, order{Tenant: "t", Email: "e\u0301"}},
	{"tenant email", order{Email: "x"}, order{Email: "x"}},
	{"nick number", order{Number: 3}, order{Number: 3}},
	{"nick big", order{Nick: new(""), Big: 3}, order{Nick: new(""), Big: 3}},
	{"parent paid single", order{Single: 0.1}, order{Single: 0.1}},
	{"level due", order{Level: 2, Due: &noon}, order{Level: 2, Due: new(noon.In(time.FixedZone("", 3600)))}},
	{"price,order=number host,order=ip", order{Price: "1.0", Host: "192.0.2.1"}, order{Price: "1", Host: "::ffff:192.0.2.1"}},
	{"ship.floor blob", order{Blob: []byte{0xff}}, order{Ship: &address{}, Blob: []byte{0xff}}},
	{"ship.city ship.zip.code", order{Ship: &address{Zip: new("z")}}, order{Ship: &address{Zip: new("z")}}},
	{"ship.to", order{Dotted: "x", Ship: &address{}}, order{Dotted: "x"}},
	{"tenant lines.sku", order{Lines: []*line{{SKU: "p"}, nil, {SKU: "q"}}}, order{Lines: []*line{{SKU: "q"}}}},
	{"labels email", order{Labels: []string{}, Email: "x"}, order{Email: "x"}},
	{"labels token", order{Labels: []string{"p", "q"}, Token: uuid.UUID{1}}, order{Labels: []string{"q"}, Token: uuid.UUID{1}}},
}

func TestCheckFindsATupleHeldTwice(t *testing.T) {
	withCluster(t, func(t *testing.T, bed *testbed.Bed) {
		for _, c := range equalOrders {
			fields := strings.Fields(c.fields)
			saveFirst := func() (shop, *order) {
				bed.Reset()
				s, a, b := newShop(t, bed.Backend, automap.WithUnique(fields...)), c.a, c.b
				a.ID, b.ID = "t/a", "t/b"
				must.Save(t, s.orders, &a)
				return s, &b
			}
			s, second := saveFirst()
			require.ErrorIs(t, s.orders.Save(t.Context(), second), automap.ErrDuplicate, fields)
			must.Save(t, newShop(t, bed.Backend).orders, second)
			require.ElementsMatch(t, []string{"missing-index-entry estate:{t}/b", "duplicate-value estate:{t}/b"}, s.check(true), "a writer without %q", fields)

			s, second = saveFirst()
			for _, key := range bed.Keys() {
				if strings.HasPrefix(key, "estate::index:") {
					bed.Load(backend.Dump{key: removed})
				}
			}
			must.Save(t, s.orders, second)
			require.ElementsMatch(t, []string{"missing-index-entry estate:{t}/a", "duplicate-value estate:{t}/b"}, s.check(true), "a lost index on %q", fields)
		}
	})
}

func TestEachObjectNeedsAnEntryInAnIndexOfTuples(t *testing.T) {
	withCluster(t, func(t *testing.T, bed *testbed.Bed) {
		s := newShop(t, bed.Backend, automap.WithIndex("nick", "ship.city"))
		must.Save(t, s.orders, &order{ID: "a"})
		must.Save(t, newShop(t, bed.Backend).orders, &order{ID: "all nil"})
		require.Equal(t, []string{"missing-index-entry estate:{all%20nil}"}, s.check(false))
		require.NoError(t, s.orders.Reindex(t.Context()))
		require.Empty(t, s.check(false))
	})
}

func TestALastFieldWithASpellingOfItsOwnIsJudgedByEntriesOrByItsZero(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed) {
		s := newShop(t, bed.Backend, automap.WithUnique("tenant", "level"))
		must.Save(t, s.orders, &order{ID: "a", Level: 2}, &order{ID: "zero"}, &order{ID: "zero too"}, &order{ID: "other", Tenant: "t", Level: 2})
		bed.Load(backend.Dump{"estate::index:tenant,level": removed})
		must.Save(t, s.orders, &order{ID: "b", Level: 2})
		must.Save(t, newShop(t, bed.Backend).orders, &order{ID: "c", Level: 2})
		duplicates := func() (keys []string) {
			for _, finding := range s.check(false) {
				if key, ok := strings.CutPrefix(finding, "duplicate-value "); ok {
					keys = append(keys, key)
				}
			}
			return keys
		}
		require.Equal(t, []string{"estate:{b}"}, duplicates())
		s.Zeros = map[string]string{"level": "L"}
		require.Equal(t, []string{"estate:{b}", "estate:{c}"}, duplicates())
	})
}

func TestAZeroValueCountsOnlyInTheLastField(t *testing.T) {
	each(t, func(t *testing.T, bed *testbed.Bed) {
		s := newShop(t, bed.Backend, automap.WithUnique("tenant", "ship.city,fold"))
		must.Save(t, s.orders, &order{ID: "a", Tenant: "t", Ship: &address{City: "Nowhere"}})
		must.Save(t, newShop(t, bed.Backend).orders, &order{ID: "b", Tenant: "t", Ship: &address{City: "NOWHERE"}})
		s.Zeros = map[string]string{"tenant": "t"}
		require.Contains(t, s.check(false), "duplicate-value estate:{b}")
		s.Zeros = map[string]string{"ship.city": "Nowhere"}
		require.Equal(t, []string{"missing-index-entry estate:{b}"}, s.check(false))
	})
}

func TestCheckFollowsATagOnANestedField(t *testing.T) {
	type part struct {
		Code string `json:"no.code" automap:"unique,nfc"`
	}
	type machine struct {
		automap.Root
		ID    string  `json:"id"`
		Parts []*part `json:"parts"`
	}
	withCluster(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[machine](t, bed.Backend, automap.WithName("estate"), automap.WithHashTags())
		must.Save(t, repo, &machine{ID: "a", Parts: []*part{{"x"}, {"é"}, {""}}}, &machine{ID: "nil", Parts: []*part{nil}}, &machine{ID: "none"},
			&machine{ID: "zero", Parts: []*part{{""}, {"É"}}})
		s := newSite(t, bed.Backend, "", true)
		require.Empty(t, s.check(false))
		bed.Load(backend.Dump{"estate:{b}": testbed.Text(`{"parts":[null,{"no.code":"e\u0301"}]}`)})
		require.ElementsMatch(t, []string{"missing-index-entry estate:{b}", "duplicate-value estate:{b}"}, s.check(false))
	})
}

// The path "a.b" names the field with the dot. Where that is left out of the JSON, the root shows only the other.
func TestAPathWithTwoReadingsGivesNoFalseDuplicate(t *testing.T) {
	type inner struct {
		B string `json:"b"`
	}
	type twoWays struct {
		automap.Root
		ID     string `json:"id"`
		A      inner  `json:"a"`
		Dotted string `json:"a.b,omitempty"`
	}
	each(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[twoWays](t, bed.Backend, automap.WithName("estate"), automap.WithUnique("a.b"))
		must.Save(t, repo, &twoWays{ID: "1", A: inner{"x"}}, &twoWays{ID: "2", A: inner{"x"}}, &twoWays{ID: "3", A: inner{"y"}, Dotted: "x"})
		require.Empty(t, newSite(t, bed.Backend, "", false).check(false))
	})
}

func TestImportLeavesIndexesOfTuplesToReindex(t *testing.T) {
	withCluster(t, func(t *testing.T, bed *testbed.Bed) {
		s := newShop(t, bed.Backend, automap.WithUnique("tenant", "ship.city"), automap.WithIndex("lines.sku"))
		must.Save(t, s.orders, &order{ID: "t/a", Tenant: "t", Lines: []*line{{SKU: "p"}}})
		export := s.export()
		bed.Reset()
		result, err := s.db.Import(t.Context(), strings.NewReader(export), false, func(err error) { t.Error(err) })
		require.NoError(t, err)
		require.Equal(t, []string{"lines.sku", "tenant,ship.city"}, result.Unbuilt)
		byTenant := automap.Query{Where: map[string]any{"tenant": "t"}}
		require.ErrorIs(t, testbed.ErrOf(s.orders.Count(t.Context(), byTenant)), automap.ErrNeedsReindex)
		require.NoError(t, s.orders.Reindex(t.Context()))
		require.Equal(t, 1, must.Get(s.orders.Count(t.Context(), byTenant))(t))
		require.Empty(t, s.check(false))
	})
}

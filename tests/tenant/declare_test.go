package tenant_test

import (
	"encoding/json"
	"math/big"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

type address struct {
	City string `json:"city" automap:"index,fold,nfc"`
}

type customer struct {
	automap.Root
	ID    string `json:"id"`
	Email string `json:"email" automap:"unique"`
}

type order struct {
	automap.Root
	ID       string   `json:"id"`
	Billing  address  `json:"billing"`
	Shipping *address `json:"shipping"`
	Lines    []struct {
		Serial string `json:"serial" automap:"unique"`
		Count  int    `json:"count"`
	} `json:"lines"`
	Dotted string            `json:"a.b"`
	Total  *big.Int          `json:"total"`
	Notes  map[string]string `json:"notes"`
	Tags   []string          `json:"tags"`
	Parts  automap.List[Line]
	// The tags in another root type are for its own repository.
	Buyer customer `json:"buyer"`
}

func TestTagsIndexNestedFields(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo := t.Context(), must.Open[order](t, bed.Backend, automap.WithIndex("a.b", "buyer.email"))
		a := &order{ID: "a", Billing: address{"Ko\u0308ln"}, Buyer: customer{Email: "e"}}
		a.Lines = slices.Grow(a.Lines, 2)[:2]
		a.Lines[0].Serial, a.Lines[1].Serial = "s1", "s2"
		must.Save(t, repo, a, &order{ID: "b", Shipping: &address{"K\u00d6LN"}, Dotted: "x", Buyer: customer{Email: "e"}})

		assert.Equal(t, "a", must.Get(repo.FetchBy(ctx, "billing.city", "k\u00f6ln"))(t).ID)
		assert.Equal(t, "a", must.Get(repo.FetchBy(ctx, "lines.serial", "s2"))(t).ID)
		assert.Equal(t, 1, must.Get(repo.Count(ctx, automap.Query{Field: "shipping.city"}))(t))
		assert.Equal(t, 1, must.Get(repo.Count(ctx, automap.Query{Where: where{"shipping.city": "k\u00f6ln"}}))(t))
		assert.Equal(t, 1, must.Get(repo.Count(ctx, automap.Query{Where: where{"a.b": "x", "buyer.email": "e"}}))(t))
		assert.ErrorContains(t, repo.Save(ctx, &order{ID: "c", Lines: a.Lines[1:]}), "order.Lines.Serial: duplicate")
		assert.Equal(t, map[string]string{
			"billing.city": "text,fold,nfc", "shipping.city": "text,fold,nfc", "lines.serial": "text,unique", "a.b,buyer.email": "(text)(text)",
		}, bed.Dump()["order::indexes"].Hash)
	})
}

func TestFoldAloneKeepsComposedAndDecomposedApart(t *testing.T) {
	repo := must.Open[Ticket](t, memory.New(), automap.WithUnique("email,fold"), automap.WithUnique("status,nfc"))
	must.Save(t, repo, &Ticket{ID: "a", Email: "\u00e9", Status: "\u00e9"}, &Ticket{ID: "b", Email: "e\u0301", Status: "\u00c9"})
	assert.ErrorIs(t, repo.Save(t.Context(), &Ticket{ID: "c", Status: "e\u0301"}), automap.ErrDuplicate)
}

func TestAnOrderInAnOption(t *testing.T) {
	ctx, over := t.Context(), automap.Query{Where: where{"a.b": ""}, Field: "total", Min: big.NewInt(9)}
	unordered := must.Open[order](t, memory.New(), automap.WithIndex("a.b", "total"))
	for _, err := range []error{testbed.ErrOf(unordered.Count(ctx, over)), automap.Check(ctx, unordered)} {
		assert.ErrorContains(t, err, `write the field as "total,order=number" in WithIndex`)
	}
	repo := must.Open[order](t, memory.New(), automap.WithIndex("a.b", "total,order=number"))
	must.Save(t, repo, &order{ID: "a", Total: big.NewInt(100)}, &order{ID: "b", Total: big.NewInt(8)}, &order{ID: "c"})
	assert.Equal(t, 1, must.Get(repo.Count(ctx, over))(t))
}

func TestAWrongIndexIsRefused(t *testing.T) {
	for remedy, options := range map[string][]automap.RepoOption{
		`WithIndex("id", "Billing"): order has no field that is stored as "Billing"; the valid names are ["id" "billing"`: {automap.WithIndex("id", "Billing")},
		`order.Billing has no field that is stored as "town"; the valid names are ["city"]`:                               {automap.WithUnique("billing.town")},
		"order.Tags: only one field of an index can be in a slice, and this is a second: index them apart":                {automap.WithIndex("lines.count", "tags")},
		"order.Lines.Serial: only one field of an index can be in a slice":                                                {automap.WithIndex("lines.count", "lines.serial")},
		"order.ID: the field is named twice: keep one":                                                                    {automap.WithIndex("id", "id,fold")},
		`an index on "id,tags" already, from a tag or an option: keep one`:                                                {automap.WithIndex("id", "tags"), automap.WithUnique("id", "tags,fold")},
		`an index on "billing.city" already`:                                                                              {automap.WithIndex("billing.city")},
		`unknown word "tags" after "id": use fold, nfc or order=ORDER, and give each field as an argument of its own`:     {automap.WithIndex("id,tags")},
		"WithIndex(): an index has 1 to 16 fields":                                                                        {automap.WithIndex()},
		`"id"): an index has 1 to 16 fields`:                                                                              {automap.WithIndex(slices.Repeat([]string{"id"}, 17)...)},
		`has no field that is stored as ""`:                                                                               {automap.WithIndex("billing.")},
		`serves the same queries on "id", and compares it in another way`:                                                 {automap.WithIndex("a.b", "id", "tags"), automap.WithUnique("id,fold", "a.b")},
		`the index on "billing.city" serves the same queries`:                                                             {automap.WithIndex("billing.city", "id")},
		"nfc needs a string":                                         {automap.WithIndex("lines.count,nfc")},
		"an index has one order":                                     {automap.WithIndex("id,order=size")},
		"address cannot be indexed: use a string":                    {automap.WithIndex("billing")},
		"order.Parts is a List, which is stored apart from its root": {automap.WithIndex("Parts.count")},
		"only through plain structs":                                 {automap.WithIndex("notes.x")},
		"WithHashTagsBefore needs a separator":                       {automap.WithHashTagsBefore("")},
		"separator that ends a hash tag is not valid UTF-8":          {automap.WithHashTagsBefore("\xff")},
	} {
		err := testbed.ErrOf(automap.NewRepository[order](memory.New(), options...))
		assert.ErrorIs(t, err, automap.ErrInvalid, remedy)
		assert.ErrorContains(t, err, remedy)
	}
}

func TestAQueryThatCannotBeServedReadsNothing(t *testing.T) {
	ctx := t.Context()
	repo, calls := must.OpenCounted[Ticket](t, memory.New(), automap.WithIndex("tenant", "status", "title"), automap.WithSecretIDs())
	must.Save(t, repo, &Ticket{ID: "a", Tenant: "acme"}, &Ticket{ID: "b", Tenant: "acme"})
	_, cursor, err := repo.Find(ctx, automap.Query{Where: acme.Where, Limit: 1})
	require.NoError(t, err)
	calls.Reset()
	for cause, q := range map[string]automap.Query{
		`add WithIndex("tenant", "due")`:            {Where: acme.Where, Field: "due"},
		`add WithIndex("tenant", "title")`:          {Where: where{"tenant": "acme", "title": "x"}},
		`add WithIndex("status")`:                   {Field: "status"},
		`the valid names are ["id" "tenant"`:        {Where: where{"Tenant": "acme"}},
		"both the query's Field and in its Where":   {Where: acme.Where, Field: "tenant"},
		"apply to the query's Field":                {Where: acme.Where, Min: "a"},
		"has no Field and no Where":                 {Where: where{}},
		"Ticket.Tenant: invalid: a value in the q":  {Where: where{"tenant": nil}},
		"nil, which only Where and In take":         {Where: where{"tenant": "acme", "status": ""}, Field: "title", Min: (*string)(nil)},
		"the []string in the query is not one":      {Where: where{"tenant": []string{"acme"}}},
		"a cursor for other values in Where":        {Where: where{"tenant": "acm"}, After: cursor},
		"an indexed value has 1025 bytes, and the ": {Where: where{"tenant": strings.Repeat("x", 1025)}},
	} {
		for _, err := range []error{testbed.ErrOf3(repo.Find(ctx, q)), testbed.ErrOf(repo.DeleteWhere(ctx, q))} {
			assert.ErrorContains(t, err, cause)
		}
	}
	assert.Zero(t, calls.RoundTrips())

	orders := must.Open[order](t, memory.New())
	assert.ErrorContains(t, testbed.ErrOf(orders.FetchBy(ctx, "shipping.city", nil)), `replace the tag by WithIndex("shipping.city")`)
}

func TestAQueryTakesTheIndexWithTheFewestFields(t *testing.T) {
	repo := must.Open[Ticket](t, memory.New(),
		automap.WithIndex("tenant", "status", "due"), automap.WithIndex("tenant", "rank"), automap.WithIndex("tenant", "email"))
	must.Save(t, repo, &Ticket{ID: "a", Tenant: "acme", Rank: 2, Status: "1", Email: "1"}, &Ticket{ID: "b", Tenant: "acme", Rank: 1, Status: "2", Email: "2"})
	assert.Equal(t, []string{"b", "a"}, find(t, repo, acme))
	assert.Equal(t, []string{"a", "b"}, find(t, repo, automap.Query{Where: acme.Where, Field: "status"}))
	assert.Equal(t, "b", must.Get(repo.FetchBy(t.Context(), "tenant", "acme"))(t).ID)
	assert.ErrorIs(t, testbed.ErrOf(repo.FetchBy(t.Context(), "tenant", "other")), automap.ErrNotFound)
}

func TestEntriesThatNoWriteTakesAreRefusedBeforeTheyAreMade(t *testing.T) {
	repo, calls := must.OpenCounted[Ticket](t, memory.New(), automap.WithIndex("tenant", "status", "email", "labels"))
	long := strings.Repeat("x", 1024)
	ticket := &Ticket{ID: "a", Tenant: long, Status: long, Email: long}
	for i := range 100_000 {
		ticket.Labels = append(ticket.Labels, strconv.Itoa(i))
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	assert.ErrorIs(t, repo.Save(t.Context(), ticket), automap.ErrTooLarge)
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(100<<20), "the entries would take 300 MB")
	assert.Empty(t, calls.Writes())
}

type (
	// selfDecoding is a root with a marshaler, and key a map key with one. The first release ignored the tags beneath both.
	selfDecoding struct {
		automap.Root
		ID      string  `json:"id"`
		Billing address `json:"billing"`
	}
	key struct {
		N int `automap:"index"`
	}
	keyed struct {
		automap.Root
		ID     string `json:"id"`
		Counts map[key]int
	}
)

func (s *selfDecoding) UnmarshalJSON(data []byte) error {
	type fields selfDecoding
	return json.Unmarshal(data, (*fields)(s))
}

func (k key) MarshalText() ([]byte, error) { return []byte(strconv.Itoa(k.N)), nil }

func TestIndexTagsBeneathAMarshalerAreStillAccepted(t *testing.T) {
	must.Open[keyed](t, memory.New())
	assert.ErrorContains(t, automap.Check(t.Context(), must.Open[selfDecoding](t, memory.New())), "address.City: invalid: the index tag does nothing")
}

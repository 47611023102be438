package query_test

import (
	"encoding/json"
	"math/big"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// Email is decoded in lower case.
type Email string

func (e *Email) UnmarshalText(text []byte) error {
	*e = Email(strings.ToLower(string(text)))
	return nil
}

// Date has only the day in its JSON, though its text is that of the whole time.
type Date struct{ time.Time }

func (d Date) MarshalJSON() ([]byte, error) { return json.Marshal(d.Format(time.DateOnly)) }

func (d *Date) UnmarshalJSON(data []byte) (err error) {
	d.Time, err = time.Parse(`"`+time.DateOnly+`"`, string(data))
	return err
}

// Day has a text of its own, which sorts.
type Day struct{ time.Time }

func (d Day) MarshalText() ([]byte, error) { return []byte(d.Format(time.DateOnly)), nil }

type (
	Instant struct{ time.Time }
	Host    struct{ netip.Addr }
)

type (
	ByNumber[V any] struct {
		automap.Root
		ID    int `json:"id"`
		Value V   `json:"value" automap:"unique,order=number"`
	}
	ByTime[V any] struct {
		automap.Root
		ID    int `json:"id"`
		Value V   `json:"value" automap:"index,order=time"`
	}
	ByIP[V any] struct {
		automap.Root
		ID    int `json:"id"`
		Value V   `json:"value" automap:"index,order=ip"`
	}
)

func TestAnIndexHoldsWhatFetchReturns(t *testing.T) {
	type member struct {
		automap.Root
		ID      string  `json:"id"`
		Email   Email   `json:"email" automap:"unique"`
		Aliases []Email `json:"aliases" automap:"index"`
		Born    Date    `json:"born" automap:"unique"`
	}
	noon := Date{time.Date(2001, 2, 3, 12, 0, 0, 0, time.UTC)}
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, repo := t.Context(), must.Open[member](t, bed.Backend, asUser)
		ann := &member{ID: "a", Email: "Ann@x", Aliases: []Email{"A", "a"}, Born: noon}
		must.Save(t, repo, ann, ann, &member{ID: "unset"}, &member{ID: "unset too"})
		fetched := must.Fetch(t, repo, "a")
		for field, values := range map[string][]any{
			"email":   {"Ann@x", "ann@x", Email("ANN@X"), fetched.Email},
			"aliases": {"A", "a"},
			"born":    {noon, &noon, fetched.Born},
		} {
			for _, value := range values {
				found, err := repo.FetchBy(ctx, field, value)
				require.NoError(t, err, "%s %v", field, value)
				assert.Equal(t, "a", found.ID)
			}
		}
		requireField(t, repo.Save(ctx, &member{ID: "b", Email: "ann@X"}), automap.ErrDuplicate, "member.Email")
		requireField(t, repo.Save(ctx, &member{ID: "b", Born: Date{noon.Add(time.Hour)}}), automap.ErrDuplicate, "member.Born")

		before := bed.Dump()
		require.NoError(t, repo.Reindex(ctx))
		assert.Equal(t, before, bed.Dump(), "Reindex finds the entries right")
	})
}

// refusesRanges checks that a text index over the value takes no Min or Max, and still finds the value.
func refusesRanges[V any](t *testing.T, remedy string, value V) {
	t.Helper()
	ctx, repo := t.Context(), must.Open[Box[V]](t, memory.New(), asUser)
	must.Save(t, repo, &Box[V]{ID: 1, Value: value})
	for _, q := range []automap.Query{{Field: "value", Min: value}, {Field: "value", Max: value}, {Field: "value", Max: 5}} {
		n, err := repo.DeleteWhere(ctx, q)
		require.ErrorIs(t, err, automap.ErrInvalid, "%T", value)
		assert.ErrorContains(t, err, remedy)
		assert.Zero(t, n)
	}
	for _, q := range []automap.Query{is("value", value), {Field: "value"}} {
		n, err := repo.Count(ctx, q)
		require.NoError(t, err)
		assert.Equal(t, 1, n, "%T", value)
	}
}

func TestARangeOverTextThatDoesNotSortIsRefused(t *testing.T) {
	now := time.Now().UTC()
	refusesRanges(t, "order=number", big.NewInt(100))
	refusesRanges(t, "order=number", big.NewFloat(1.5))
	refusesRanges(t, "order=number", json.Number("100"))
	refusesRanges(t, "order=ip", netip.MustParseAddr("192.0.2.10"))
	refusesRanges(t, "order=ip", net.IPv4(192, 0, 2, 10))
	refusesRanges(t, "order=ip", Host{netip.MustParseAddr("192.0.2.10")})
	refusesRanges(t, "order=time", Instant{now})
	refusesRanges(t, "order=time", Date{now})

	days := must.Open[Box[Day]](t, memory.New(), asUser)
	must.Save(t, days, &Box[Day]{ID: 1, Value: Day{now}})
	n, err := days.Count(t.Context(), automap.Query{Field: "value", Min: Day{now}})
	require.NoError(t, err)
	assert.Equal(t, 1, n)
}

// inOrder stores objects with ascending values, given as JSON, and checks the range up to each of the bounds.
// upTo[i] is a query's value that equals the i-th.
func inOrder[T any](t *testing.T, bed *testbed.Bed, values []string, upTo ...any) {
	t.Helper()
	bed.Reset()
	ctx, repo := t.Context(), must.Open[T](t, bed.Backend, asUser)
	for i, value := range values {
		id, err := json.Marshal(99 - i)
		require.NoError(t, err)
		object := new(T)
		require.NoError(t, json.Unmarshal([]byte(`{"id":`+string(id)+`,"value":`+value+`}`), object))
		must.Save(t, repo, object)
	}
	for i, bound := range upTo {
		for want, q := range map[*int]automap.Query{
			new(1): is("value", bound), new(i + 1): {Field: "value", Max: bound}, new(len(values) - i): {Field: "value", Min: bound},
		} {
			found, _, err := repo.Find(ctx, q)
			require.NoError(t, err)
			assert.Len(t, found, *want, "%T %+v", new(T), q)
		}
	}
}

func TestAnOrderTagFollowsTheValue(t *testing.T) {
	noon := time.Date(2024, 6, 1, 12, 0, 0, 0, time.UTC)
	huge := "1" + strings.Repeat("0", 400)
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		inOrder[ByNumber[*big.Int]](t, bed, []string{"-100", "-2", "0", "2", "100", "1000", huge},
			-100, big.NewInt(-2), "0", 2.0, json.Number("1e2"), uint16(1000), "1e400")
		inOrder[ByNumber[json.Number]](t, bed, []string{"-0.123", "-0.12", "0.1", "1.0", "9007199254740992", "9007199254740993"},
			-0.123, "-.120", 0.1, "1.00", 1<<53, 1<<53+1)
		inOrder[ByNumber[*big.Rat]](t, bed, []string{`"1/8"`, `"1/2"`, `"10"`}, 0.125, big.NewRat(2, 4), 10)
		inOrder[ByNumber[[]string]](t, bed, []string{`["9", ""]`, `["10"]`}, 9, 10)
		inOrder[ByNumber[int]](t, bed, []string{"9", "10"}, "9", 10)
		inOrder[ByTime[Instant]](t, bed, []string{`"2024-06-01T14:00:00+02:00"`, `"2024-06-01T12:00:00.5Z"`, `"2024-06-01T08:00:00-05:00"`},
			noon, "2024-06-01T12:00:00.500Z", Instant{noon.Add(time.Hour)})
		inOrder[ByTime[string]](t, bed, []string{`"2024-06-01"`, `"2024-06-01T12:00:00Z"`}, "2024-06-01T00:00:00Z", noon)
		inOrder[ByIP[netip.Addr]](t, bed, []string{`"192.0.2.9"`, `"192.0.2.10"`, `"::1"`, `"2001:db8::"`},
			"::ffff:192.0.2.9", net.IPv4(192, 0, 2, 10), netip.IPv6Loopback(), "2001:DB8:0::")
		inOrder[ByIP[net.IP]](t, bed, []string{`"192.0.2.9"`, `"192.0.2.10"`}, "192.0.2.9", "192.0.2.10")
	})
}

func TestAddingAnOrderTakesAReindex(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		ctx, small := t.Context(), automap.Query{Field: "value", Max: 5}
		for i, n := range []int64{2, 100, 1000} {
			must.Save(t, must.Open[Box[*big.Int]](t, bed.Backend, asUser), &Box[*big.Int]{ID: i, Value: big.NewInt(n)})
		}
		repo := must.Open[ByNumber[*big.Int]](t, bed.Backend, asUser)
		_, err := repo.DeleteWhere(ctx, small)
		require.ErrorContains(t, err, "Reindex")
		require.NoError(t, repo.Reindex(ctx))
		n, err := repo.DeleteWhere(ctx, small)
		require.NoError(t, err)
		assert.Equal(t, 1, n)
		assert.Equal(t, 2, indexSizes(bed)["value"])
	})
}

func TestAnOrderRefusesWhatItCannotPlace(t *testing.T) {
	ctx, store := t.Context(), memory.New()
	repo := must.Open[ByNumber[string]](t, store, asUser)
	must.Save(t, repo, &ByNumber[string]{ID: 1, Value: "1.0"}, &ByNumber[string]{ID: 2}, &ByNumber[string]{ID: 3})
	before := store.Dump()
	for value, want := range map[string]error{
		"1.00": automap.ErrDuplicate, "one": automap.ErrInvalid, "NaN": automap.ErrInvalid, "1/3": automap.ErrInvalid, ".": automap.ErrInvalid,
		"1e" + strings.Repeat("9", 30): automap.ErrInvalid, strings.Repeat("1", 1025): automap.ErrTooLarge,
	} {
		requireField(t, repo.Save(ctx, &ByNumber[string]{ID: 4, Value: value}), want, "ByNumber.Value")
	}
	assert.Equal(t, before, store.Dump())
	for _, bound := range []any{"", "one", true, time.Now()} {
		_, err := repo.Count(ctx, automap.Query{Field: "value", Max: bound})
		assert.ErrorIs(t, err, automap.ErrInvalid, "%v", bound)
	}
	n, err := repo.Count(ctx, automap.Query{Field: "value", Max: 5})
	require.NoError(t, err)
	assert.Equal(t, 1, n, "an empty value is in no range")

	type wrong struct {
		automap.Root
		ID string `json:"id"`
		A  string `automap:"order=ip"`
		B  string `automap:"index,order=size"`
		C  string `automap:"index,fold,order=ip"`
		D  int    `automap:"index,order=time"`
		E  string `automap:"index,order=ip,order=time"`
	}
	_, err = automap.NewRepository[wrong](store)
	require.ErrorIs(t, err, automap.ErrInvalid)
	for _, field := range []string{"A", "B", "C", "D", "E"} {
		assert.ErrorContains(t, err, "wrong."+field+": ")
	}
}

// Status is decoded in lower case, and as "pending" if it is unknown.
type Status string

func (s *Status) UnmarshalText(text []byte) error {
	*s = "pending"
	if strings.EqualFold(string(text), "paid") {
		*s = "paid"
	}
	return nil
}

func TestUnknownTextDoesNotStandForATypesDefault(t *testing.T) {
	type order struct {
		automap.Root
		ID     Status `json:"id"`
		Status Status `json:"status" automap:"index"`
	}
	ctx, repo := t.Context(), must.Open[order](t, memory.New(), asUser)
	must.Save(t, repo, &order{ID: "pending", Status: "pending"}, &order{ID: "paid", Status: "Paid"})
	n, err := repo.DeleteWhere(ctx, is("status", "cancelled", Status("lost"), "PAID"))
	require.NoError(t, err)
	assert.Equal(t, 1, n)
	require.NoError(t, repo.Delete(ctx, "cancelled"))
	assert.EqualValues(t, "pending", must.Fetch(t, repo, "pending").Status)
}

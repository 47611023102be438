package query_test

import (
	"math"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

type Box[V any] struct {
	automap.Root
	ID    int `json:"id"`
	Value V   `json:"value" automap:"index"`
}

// ordered checks each kind of query over ascending values. The ids descend, so they cannot pass for the order.
func ordered[V any](t *testing.T, bed *testbed.Bed, name string, values ...V) {
	t.Run(name, func(t *testing.T) {
		repo := must.Open[Box[V]](t, bed.Backend, automap.WithName(name))
		var all []int
		for i, value := range values {
			all = append(all, 99-i)
			must.Save(t, repo, &Box[V]{ID: all[i], Value: value})
		}
		check := func(want []int, q automap.Query) {
			t.Helper()
			q.Field = "value"
			boxes, _, err := repo.Find(t.Context(), q)
			require.NoError(t, err)
			var got []int
			for _, box := range boxes {
				got = append(got, box.ID)
			}
			if q.Desc {
				slices.Reverse(got)
			}
			assert.Equal(t, want, got, "%#v", q)
		}
		check(all, automap.Query{})
		for i, value := range values {
			check(all[i:i+1], automap.Query{In: []any{value}})
			check(all[i:], automap.Query{Min: value, Desc: i%2 == 0})
			check(all[:i+1], automap.Query{Max: value, Desc: i%2 == 1})
		}
	})
}

func TestOrderIsExact(t *testing.T) {
	noon := time.Date(2024, 6, 1, 12, 0, 0, 0, time.UTC)
	east, west := time.FixedZone("", 14*3600), time.FixedZone("", -11*3600)
	testbed.EachSlow(t, func(t *testing.T, bed *testbed.Bed) {
		ordered[int64](t, bed, "int", math.MinInt64, -1<<53-1, -1<<53, -10, -9, -1, 0, 9, 10, 1<<53, 1<<53+1, math.MaxInt64)
		ordered[uint64](t, bed, "uint", 0, 1<<53+1, math.MaxInt64, math.MaxInt64+1, math.MaxUint64)
		ordered(t, bed, "float", -math.MaxFloat64, -1.5, -math.SmallestNonzeroFloat64, 0, 0.3, math.Nextafter(0.3, 1), math.MaxFloat64)
		ordered[float32](t, bed, "float32", -0.1, 0.1, 16777216)
		ordered(t, bed, "bool", false, true)
		ordered(t, bed, "duration", -time.Hour, time.Nanosecond, time.Hour)
		ordered(t, bed, "time", time.Time{}, time.Unix(-1, 5).UTC(), time.Unix(0, 0).UTC(),
			noon.In(east), noon.Add(1).In(west), noon.Add(time.Hour), noon.AddDate(7000, 0, 0))
		ordered(t, bed, "string", "", "\x00", "(", "+", "-", "[", "a", "a\x00", "a\x00\x00", "a\x0099", "a\x01", "a\x01\x01",
			"a\x02", "a ", "a%3A", "a*", "a:", "a:b", "aa", "{a}", "é", "\U0010ffff")
		ordered(t, bed, "bytes", []byte{0}, []byte{0, 0xff}, []byte{0xff}, []byte{0xff, 0xff})
		ordered(t, bed, "text", uuid.Nil, uuid.NameSpaceDNS, uuid.Max)
		ordered(t, bed, "pointer", new(-1), new(0), new(1))
		ordered(t, bed, "ref", automap.RefTo[User]("a"), automap.RefTo[User]("a:b"), automap.RefTo[User]("b"))
	})
}

func finds[V any](t *testing.T, stored V, query any) {
	t.Helper()
	repo := must.Open[Box[V]](t, testbed.Memory.New(t).Backend, asUser)
	must.Save(t, repo, &Box[V]{ID: 1, Value: stored})
	_, err := repo.FetchBy(t.Context(), "value", query)
	assert.NoError(t, err, "%T by %T", stored, query)
}

func TestQueryValueNeedNotHaveTheFieldsType(t *testing.T) {
	type role string
	now := time.Now()
	finds(t, int8(5), uint64(5))
	finds(t, 5, 5.0)
	finds(t, 5.0, 5)
	finds(t, float32(0.1), 0.1)
	finds(t, math.Copysign(0, -1), 0)
	finds(t, role("admin"), "admin")
	finds(t, "admin", new(role("admin")))
	finds(t, now, now.In(time.FixedZone("", 3600)))
	finds(t, automap.RefTo[User]("a"), "a")
	finds(t, []automap.Ref[User]{automap.RefTo[User]("a"), automap.RefTo[User]("b")}, "b")
	finds(t, []time.Time{{}, now}, now)
	finds(t, []*int{nil, new(3)}, 3)
	finds(t, [2]float64{1, 2.5}, 2.5)
	finds(t, []bool{true}, true)
}

func TestAnyIDPagesOnce(t *testing.T) {
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		repo := must.Open[User](t, bed.Backend)
		ids := []string{"a", "a\x00", "a\x00b", "a\x01", "a:", "a%3A", "aa", "{a}", "*", ":index:age", "é"}
		for i, id := range ids {
			must.Save(t, repo, &User{ID: id, Nick: strconv.Itoa(i)})
		}
		for _, desc := range []bool{false, true} {
			assert.ElementsMatch(t, ids, paged(t, repo, automap.Query{Field: "age", Desc: desc, Limit: 1}))
		}
	})
}

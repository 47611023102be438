package service_test

import (
	"iter"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/sample"
	"github.com/automap/automap/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

type (
	Building = sample.Building
	Flat     = sample.Flat
	Person   = sample.Person
	Mail     = sample.Mail
	Mailbox  = automap.AppendList[Mail]
	Visitors = automap.LazyList[Person]
)

// newRepo returns a repository on the bed, and the record of its calls.
func newRepo[T any](t *testing.T, bed *testbed.Bed, options ...automap.RepoOption) (*automap.Repository[T], *testbed.Counting) {
	t.Helper()
	if bed.Sharded {
		options = append(options, automap.WithHashTags())
	}
	calls := testbed.Count(bed.Backend)
	repo, err := automap.NewRepository[T](calls, options...)
	require.NoError(t, err)
	return repo, calls
}

// fooKey returns the root key of the building "foo".
func fooKey(bed *testbed.Bed) string {
	if bed.Sharded {
		return "building:{foo}"
	}
	return "building:foo"
}

func keysOf(bed *testbed.Bed) []string { return slices.Sorted(maps.Keys(bed.Dump())) }

// newBuilding has two flats. The building and each flat have one letter and one visitor, named after their owner.
func newBuilding(id string) *Building {
	b := &Building{ID: id, Name: "first", Mail: automap.AppendListOf(Mail{Text: id}), Visitors: automap.LazyListOf(Person{ID: id})}
	for _, id := range []string{"101", "102"} {
		b.Flats = append(b.Flats, &Flat{ID: id, Mail: automap.AppendListOf(Mail{Text: id}), Visitors: automap.LazyListOf(Person{ID: id})})
	}
	return b
}

// withFoo is newRepo with newBuilding("foo") stored.
func withFoo(t *testing.T, bed *testbed.Bed) (*automap.Repository[Building], *testbed.Counting) {
	t.Helper()
	repo, calls := newRepo[Building](t, bed)
	require.NoError(t, repo.Save(t.Context(), newBuilding("foo")))
	calls.Reset()
	return repo, calls
}

var everything = automap.With("mail", "visitors", "flats.mail", "flats.visitors")

func fetchFoo(t *testing.T, repo *automap.Repository[Building], options ...automap.Option) *Building {
	t.Helper()
	b, err := repo.Fetch(t.Context(), "foo", options...)
	require.NoError(t, err)
	return b
}

func open[F any](t *testing.T, repo *automap.Repository[Building], path ...string) *F {
	t.Helper()
	field, err := automap.Open[F](repo, path)
	require.NoError(t, err)
	return field
}

func collect[T any](t *testing.T, all iter.Seq2[T, error]) (items []T) {
	t.Helper()
	for item, err := range all {
		require.NoError(t, err)
		items = append(items, item)
	}
	return items
}

// numbered makes n items from the ids "0", "1" and so on.
func numbered[T any](n int, item func(id string) T) []T {
	items := make([]T, n)
	for i := range items {
		items[i] = item(strconv.Itoa(i))
	}
	return items
}

func letter(text string) Mail { return Mail{Text: text} }
func person(id string) Person { return Person{ID: id} }

// scaled returns n, or a quarter of it under -short.
func scaled(n int) int {
	if testing.Short() {
		return n / 4
	}
	return n
}

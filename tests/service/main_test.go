package service_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/sample"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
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
	repo, calls := must.OpenCounted[Building](t, bed.Backend)
	require.NoError(t, repo.Save(t.Context(), newBuilding("foo")))
	calls.Reset()
	return repo, calls
}

var everything = automap.With("mail", "visitors", "flats.mail", "flats.visitors")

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

package core_test

import (
	"context"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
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
)

// Box holds any one value, and is stored as "box".
type Box[V any] struct {
	automap.Root
	ID string `json:"id"`
	V  V      `json:"v"`
}

// Tree nests to any depth.
type (
	Tree struct {
		automap.Root
		ID   string              `json:"id"`
		N    int                 `json:"n"`
		Kids automap.List[*Node] `json:"kids"`
	}
	Node struct {
		ID   string              `json:"id"`
		N    int                 `json:"n"`
		Kids automap.List[*Node] `json:"kids"`
	}
)

// nodes returns a full tree.
func nodes(width, depth int) (kids automap.List[*Node]) {
	for i := 0; depth > 0 && i < width; i++ {
		kids = append(kids, &Node{ID: strconv.Itoa(i), Kids: nodes(width, depth-1)})
	}
	return kids
}

// holding returns a repository that has saved the object.
func holding[T any](t *testing.T, b backend.Backend, object *T, options ...automap.RepoOption) *automap.Repository[T] {
	t.Helper()
	repo := must.Open[T](t, b, options...)
	require.NoError(t, repo.Save(t.Context(), object))
	return repo
}

func load[T any](t *testing.T, list interface {
	Load(context.Context) ([]T, error)
},
) []T {
	t.Helper()
	items, err := list.Load(t.Context())
	require.NoError(t, err)
	return items
}

// everything loads all of a Building.
var everything = automap.With("visitors", "mail", "flats.visitors", "flats.mail")

// building returns the object in testdata/interop/building.json.
func building() *Building {
	return &Building{
		ID: "foo",
		Flats: automap.List[*Flat]{
			{
				ID: "102", Bedrooms: 1, Visitors: automap.LazyListOf(Person{ID: "v2", Name: "Bo"}),
				Mail: automap.AppendListOf(Mail{ID: "m1", Text: "hi <b> é"}, Mail{ID: "m2", Text: "second"}),
			},
			{ID: "101", Bedrooms: 3, Visitors: automap.LazyListOf[Person](), Mail: automap.AppendListOf[Mail]()},
		},
		Visitors: automap.LazyListOf(Person{ID: "v1", Name: "Ann"}),
		Mail:     automap.AppendListOf(Mail{ID: "m0", Text: "notice"}),
	}
}

func flats(n int) automap.List[*Flat] {
	list := make(automap.List[*Flat], n)
	for i := range list {
		list[i] = &Flat{ID: strconv.Itoa(i)}
	}
	return list
}

func flatIDs(b *Building) (ids []string) {
	for _, flat := range b.Flats {
		ids = append(ids, flat.ID)
	}
	return ids
}

// within puts each value into an S, in the field that has its type. Each type that a Repository is made for takes
// a second to compile, so the cases of a table share a few.
func within[S, V any](values ...V) []S {
	all := make([]S, len(values))
	fields := reflect.VisibleFields(reflect.TypeFor[S]())
	at := slices.IndexFunc(fields, func(f reflect.StructField) bool { return f.Type == reflect.TypeFor[V]() })
	for i := range all {
		reflect.ValueOf(&all[i]).Elem().FieldByIndex(fields[at].Index).Set(reflect.ValueOf(&values[i]).Elem())
	}
	return all
}

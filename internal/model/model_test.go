package model_test

import (
	"net/netip"
	"reflect"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/model"
)

type (
	// Base makes a root of the struct that embeds it.
	Base struct {
		automap.Root
		ID string `json:"id"`
	}
	Box[T any] struct {
		Base
		V T `json:"v"`
	}
	Keyed[T any] struct {
		automap.Root
		ID T
	}
	Building struct {
		Base
		Name     string                   `json:"name"`
		Flats    automap.List[*Flat]      `json:"flats"`
		Visitors automap.LazyList[Person] `json:"visitors"`
		Lobby    *Lobby                   `json:"the lobby"`
		Twin     automap.Ref[Building]    `json:"twin"`
	}
	Flat struct {
		ID   string                     `json:"id"`
		Mail automap.AppendList[string] `json:"mail"`
	}
	Lobby struct {
		Visits automap.Counter `json:"visits"`
	}
	Person struct{ ID, Name string }

	marshaler[T any] struct{ V T }
)

func (marshaler[T]) MarshalJSON() ([]byte, error) { return []byte("{}"), nil }

func boxOf[T any]() reflect.Type { return reflect.TypeFor[Box[T]]() }

// tagged returns an unnamed root type whose field V is a T with the given automap tag.
func tagged[T any](tag string) reflect.Type {
	return withField[T](`json:"v" automap:` + strconv.Quote(tag))
}

func withField[T any](tag string) reflect.Type {
	return reflect.StructOf([]reflect.StructField{
		{Name: "Base", Type: reflect.TypeFor[Base](), Anonymous: true},
		{Name: "V", Type: reflect.TypeFor[T](), Tag: reflect.StructTag(tag)},
	})
}

func build(t *testing.T, root reflect.Type) *model.Model {
	t.Helper()
	m, err := model.New(root, model.Options{})
	require.NoError(t, err)
	return m
}

func TestPlacesOfAcceptedModels(t *testing.T) {
	type (
		alias   = automap.LazyList[Person]
		defined automap.List[int]
		ignored struct {
			Done  chan int          `json:"-"`
			Flats automap.List[int] `json:"-"`
			hook  func()            //nolint:unused // The model's check passes over it.
		}
		promoted struct{ Lobby }
		escaped  struct {
			Items automap.List[int] `json:"a:{b}"`
		}
		tree struct {
			Next *tree
			Kids automap.List[tree]
		}
		live struct {
			V automap.Value[int]
			S automap.Set[int]
			Z automap.SortedSet[int]
			M automap.Map[int]
		}
	)
	for name, c := range map[string]struct {
		root   reflect.Type
		places []string
	}{
		"lists and a nested struct": {reflect.TypeFor[Building](), []string{":flats List", ":visitors LazyList", ":the%20lobby:visits Counter"}},
		"live fields":               {boxOf[live](), []string{":v:V Value", ":v:S Set", ":v:Z SortedSet", ":v:M Map"}},
		"an embedded struct":        {boxOf[promoted](), []string{":v:visits Counter"}},
		"a name to escape":          {boxOf[escaped](), []string{":v:a%3A%7Bb%7D List"}},
		"a recursive type":          {boxOf[tree](), []string{":v:Kids List"}},
		"an alias":                  {boxOf[alias](), []string{":v LazyList"}},
		"a List in an entry":        {boxOf[automap.AppendList[tree]](), []string{":v AppendList"}},
		"a type defined over List":  {boxOf[defined](), nil},
		"a List in a map":           {boxOf[map[string]automap.List[Person]](), nil},
		"fields outside the JSON":   {boxOf[ignored](), nil},
		"a marshaler's own fields":  {boxOf[marshaler[chan int]](), nil},
		"integer and text keys":     {boxOf[map[int]map[netip.Addr]any](), nil},
		"a Ref":                     {boxOf[automap.Ref[Building]](), nil},
	} {
		t.Run(name, func(t *testing.T) {
			var places []string
			for _, p := range build(t, c.root).Static {
				places = append(places, p.Rel+" "+p.Kind.String())
			}
			assert.Equal(t, c.places, places)
		})
	}
}

func TestAValueHasNoPlacesBehindANilPointer(t *testing.T) {
	m := build(t, reflect.TypeFor[Building]())
	labels := func(b *Building) (found []string) {
		require.NoError(t, m.Places(reflect.ValueOf(b).Elem(), func(p model.Place, _ reflect.Value) error {
			found = append(found, p.Label)
			return nil
		}))
		return found
	}
	assert.Equal(t, []string{"Building.Flats", "Building.Visitors"}, labels(&Building{}))
	assert.Equal(t, []string{"Building.Flats", "Building.Visitors", "Lobby.Visits"}, labels(&Building{Lobby: &Lobby{}}))
}

func TestLiveStringsAndBytesAreStoredWithoutJSON(t *testing.T) {
	for root, raw := range map[reflect.Type]bool{
		boxOf[automap.Value[string]]():      true,
		boxOf[automap.Set[[]byte]]():        true,
		boxOf[automap.Value[int]]():         false,
		boxOf[automap.Value[lowerCase]]():   false,
		boxOf[automap.AppendList[string]](): false,
	} {
		assert.Equal(t, raw, build(t, root).Static[0].Raw, root)
	}
}

func TestStamps(t *testing.T) {
	type root struct {
		Base
		Created time.Time  `automap:"created"`
		Seen    *time.Time `automap:"updated,expires=1h30m"`
	}
	m, noon := build(t, reflect.TypeFor[root]()), time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)
	var r root
	doc := reflect.ValueOf(&r).Elem()
	assert.Equal(t, 90*time.Minute, m.Expires.After)
	assert.Zero(t, m.Expires.Get(doc))

	m.Created.Set(doc, noon)
	undo := m.Updated.Set(doc, noon)
	assert.Equal(t, root{Created: noon, Seen: &noon}, r)
	assert.Equal(t, noon, m.Expires.Get(doc))
	undo()
	assert.Equal(t, root{Created: noon}, r)
}

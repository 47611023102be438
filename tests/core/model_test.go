package core_test

import (
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/model"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

// modelError runs the checks of NewRepository, without the cost of compiling a Repository for each type.
func modelError[T any]() error {
	return testbed.ErrOf(model.New(reflect.TypeFor[T](), model.Options{}))
}

type (
	lazyOwner struct{ Mail automap.AppendList[Mail] }
	lazyAbove struct{ Flats automap.List[*Flat] }
	redefined automap.LazyList[Person]
	marshaled struct{ Flats automap.List[*Flat] }
	hidden    struct{ N int }

	// Keyed makes a root of the struct that embeds it.
	Keyed struct {
		automap.Root
		ID string
	}
)

func (marshaled) MarshalJSON() ([]byte, error) { return []byte("{}"), nil }

func TestModelsThatAreRefused(t *testing.T) {
	type (
		noRoot struct{ ID string }
		noID   struct{ automap.Root }
		byPtr  struct {
			*automap.Root
			ID string
		}
		floatID struct {
			automap.Root
			ID float64
		}
		twoIDs struct {
			automap.Root
			A, B string `automap:"id"`
		}
		embeds    struct{ automap.LazyList[Person] }
		embedsPtr struct{ *hidden }
		private   struct{ flats automap.List[*Flat] } //nolint:unused // The model check finds it.
		inlines   struct {
			Mail automap.AppendList[Mail] `json:",embed"` //nolint:staticcheck // The JSON module knows the option.
		}
		namedRoot struct{ R automap.Root }
		itemPtrID struct{ ID *string }
		badTags   struct {
			Keyed
			Typo    string                   `automap:"indx"`
			Skipped string                   `automap:"index" json:"-"`
			Eager   automap.LazyList[Person] `automap:"eager"`
			Folded  string                   `automap:"fold"`
			Number  int                      `automap:"index,fold"`
			Table   map[string]int           `automap:"index"`
			Apart   automap.List[string]     `automap:"index"`
			Stamp   string                   `automap:"created"`
			A, B    time.Time                `automap:"updated"`
			Expiry  time.Time                `automap:"expires=soon"`
			Inner   struct {
				At time.Time `automap:"created"`
			}
		}
	)
	tags := modelError[badTags]()
	for name, c := range map[string]struct {
		err           error
		field, remedy string
	}{
		"a pointer as the root":         {testbed.ErrOf(automap.NewRepository[*Building](memory.New())), "Building", "no pointer"},
		"no Root":                       {modelError[noRoot](), "noRoot", "embed automap.Root"},
		"Root behind a pointer":         {modelError[byPtr](), "byPtr", "by value"},
		"Root with a name":              {modelError[Box[namedRoot]](), "namedRoot.R", "must be embedded"},
		"no id":                         {modelError[noID](), "noID", `automap:"id"`},
		"a float as the id":             {modelError[floatID](), "floatID.ID", "use a string, an integer or a TextMarshaler"},
		"a pointer as an item's id":     {modelError[Box[automap.List[itemPtrID]]](), "itemPtrID.ID", "no pointer"},
		"two ids":                       {modelError[twoIDs](), "twoIDs.B", "keep one"},
		"lazy in a slice":               {modelError[Box[[]*Flat]](), "Flat.Mail", "List of pointers"},
		"lazy in an array":              {modelError[Box[[2]lazyOwner]](), "lazyOwner.Mail", "List of pointers"},
		"lazy in a map":                 {modelError[Box[map[string]*Flat]](), "Flat.Visitors", "List of pointers"},
		"live in a slice":               {modelError[Box[[]automap.Counter]](), "Box.V", "plain type"},
		"lazy in an AppendList":         {modelError[Box[automap.AppendList[*Flat]]](), "Flat.Mail", "inside a value of AppendList"},
		"lazy in a live field":          {modelError[Box[automap.Map[*Flat]]](), "Flat.Mail", "inside a value of Map"},
		"lazy as an item":               {modelError[Box[automap.List[automap.Counter]]](), "Box.V", "directly inside a list"},
		"lazy in an item without id":    {modelError[Box[automap.List[*lazyOwner]]](), "Box.V", "give it an id"},
		"lazy below an item without id": {modelError[Box[automap.List[*lazyAbove]]](), "Box.V", "give it an id"},
		"lazy in an item by value":      {modelError[Box[automap.List[Flat]]](), "Box.V", "use List[*Flat]"},
		"the same in a LazyList":        {modelError[Box[automap.LazyList[Flat]]](), "Box.V", "use LazyList[*Flat]"},
		"a pointer to a list":           {modelError[Box[*automap.List[int]]](), "Box.V", "remove the pointer"},
		"an embedded lazy type":         {modelError[Box[embeds]](), "embeds.LazyList", "give the field a name"},
		"a lazy field tagged embed":     {modelError[Box[inlines]](), "inlines.Mail", "give the field a JSON name"},
		"a redefined lazy type":         {modelError[Box[redefined]](), "Box.V", "alias"},
		"a marshaler over a list":       {modelError[Box[marshaled]](), "marshaled", "remove it"},
		"an unexported list":            {modelError[Box[private]](), "private.flats", "export the field"},
		"an unexported embedded ptr":    {modelError[Box[embedsPtr]](), "embedsPtr.hidden", "embed it by value"},
		"a channel":                     {modelError[Box[chan int]](), "Box.V", `json:"-"`},
		"a function":                    {modelError[Box[[]func()]](), "Box.V", `json:"-"`},
		"a complex number":              {modelError[Box[complex128]](), "Box.V", `json:"-"`},
		"an interface with methods":     {modelError[Box[error]](), "Box.V", "concrete type"},
		"a map with struct keys":        {modelError[Box[map[Person]int]](), "Box.V", "use strings"},
		"an unknown tag":                {tags, "badTags.Typo", `unknown automap tag "indx"`},
		"a tag outside the JSON":        {tags, "badTags.Skipped", "give it a JSON name"},
		"an eager LazyList":             {tags, "badTags.Eager", "use a List"},
		"fold alone":                    {tags, "badTags.Folded", `automap:"unique,fold"`},
		"fold on a number":              {tags, "badTags.Number", "needs a string"},
		"an indexed map":                {tags, "badTags.Table", "cannot be indexed"},
		"an indexed List":               {tags, "badTags.Apart", "plain field or slice"},
		"a stamp that is no time":       {tags, "badTags.Stamp", "needs a time.Time"},
		"two stamps of a kind":          {tags, "badTags.B", "keep one"},
		"a bad duration":                {tags, "badTags.Expiry", "expires=1h30m"},
		"a stamp below the root":        {tags, "badTags.Inner.At", "root's own fields"},
	} {
		t.Run(name, func(t *testing.T) {
			require.ErrorIs(t, c.err, automap.ErrInvalid)
			assert.Regexp(t, `\Q`+c.field+`\E[^;]*\Q`+c.remedy+`\E`, c.err.Error())
		})
	}
}

func TestModelsThatAreAccepted(t *testing.T) {
	type (
		alias   = automap.LazyList[Person]
		ignored struct {
			Done chan int `json:"-"`
			hook func()   //nolint:unused // The model check passes over it.
		}
		eagerBelow struct{ Kids automap.List[int] }
	)
	assert.NoError(t, modelError[Box[alias]]())
	assert.NoError(t, modelError[Box[ignored]]())
	assert.NoError(t, modelError[Box[automap.List[eagerBelow]]]())
	assert.NoError(t, modelError[Box[map[string]automap.List[Person]]]())
	assert.NoError(t, modelError[Box[*lazyOwner]]())
}

func TestIDFields(t *testing.T) {
	type (
		tagged struct {
			automap.Root
			ID   string `json:"id"`
			Slug string `automap:"id"`
		}
		number struct {
			automap.Root
			N int64 `json:"iD"`
		}
		address struct {
			automap.Root
			ID    netip.Addr
			Ports automap.List[struct{ ID uint16 }]
		}
	)
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		assert.Equal(t, "x", must.Fetch(t, holding(t, bed.Backend, &tagged{ID: "x", Slug: "s"}), "s").ID)
		numbers := holding(t, bed.Backend, &number{N: -7})
		assert.EqualValues(t, -7, must.Fetch(t, numbers, "-7").N)
		host := &address{ID: netip.MustParseAddr("::1"), Ports: automap.List[struct{ ID uint16 }]{{80}, {0}}}
		assert.Equal(t, host.Ports, must.Fetch(t, holding(t, bed.Backend, host), "::1").Ports)
		assert.ErrorIs(t, testbed.ErrOf(numbers.Upsert(t.Context(), "seven", func(*number) error { return nil })), automap.ErrInvalid)
		assert.Equal(t, []string{
			"address:%3A%3A1", "address:%3A%3A1::meta", "address:%3A%3A1:Ports", "number:-7", "number:-7::meta", "tagged:s", "tagged:s::meta",
		}, bed.Keys())
	})
}

func TestNameAndPrefix(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		repo := holding(t, bed.Backend, &Building{ID: "a", Flats: flats(1)}, automap.WithPrefix("app:*"), automap.WithName("My house"))
		assert.Equal(t, []string{"app:*My%20house:a", "app:*My%20house:a::meta", "app:*My%20house:a:flats"}, bed.Keys())
		assert.Len(t, must.Fetch(t, repo, "a").Flats, 1)
		assert.ErrorIs(t, testbed.ErrOf(must.Open[Building](t, bed.Backend).Fetch(t.Context(), "a")), automap.ErrNotFound)
	})
}

type sharded struct{ backend.Backend }

func (s sharded) Info() backend.Info {
	info := s.Backend.Info()
	info.Sharded = true
	return info
}

func TestRepositoriesThatAreRefused(t *testing.T) {
	for cause, err := range map[string]error{
		"backend":       testbed.ErrOf(automap.NewRepository[Building](nil)),
		"brace":         testbed.ErrOf(automap.NewRepository[Building](memory.New(), automap.WithPrefix("{app}:"))),
		"needs a name":  testbed.ErrOf(automap.NewRepository[Building](memory.New(), automap.WithName(""))),
		"UTF-8":         testbed.ErrOf(automap.NewRepository[Building](memory.New(), automap.WithName("\xff"))),
		"name is empty": testbed.ErrOf(automap.NewRepository[struct{ Building }](memory.New())),
	} {
		assert.ErrorIs(t, err, automap.ErrInvalid, cause)
		assert.ErrorContains(t, err, cause)
	}
	err := testbed.ErrOf(automap.NewRepository[Building](sharded{memory.New()}))
	assert.ErrorIs(t, err, automap.ErrUnsupported)
	assert.ErrorContains(t, err, "WithHashTags")
}

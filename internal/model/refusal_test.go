package model_test

import (
	"reflect"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/model"
)

// refusal is a root type with one mistake. Its error starts with the label, and has the message after that.
type refusal struct {
	name           string
	root           reflect.Type
	label, message string
}

func assertRefused(t *testing.T, refusals []refusal) {
	for _, r := range refusals {
		t.Run(r.name, func(t *testing.T) {
			_, err := model.New(r.root, model.Options{})
			require.ErrorIs(t, err, fault.ErrInvalid)
			assert.Regexp(t, `^invalid: \Q`+r.label+`\E: [^;]*\Q`+r.message+`\E[^;]*$`, err.Error())
		})
	}
}

func TestARootMustBeAStruct(t *testing.T) {
	for name, root := range map[string]reflect.Type{
		"*model_test.Building": reflect.TypeFor[*Building](),
		"map[string]int":       reflect.TypeFor[map[string]int](),
	} {
		_, err := model.New(root, model.Options{})
		assert.ErrorIs(t, err, fault.ErrInvalid)
		assert.ErrorContains(t, err, name+" is not a struct: give NewRepository the struct type, with no pointer")
	}
}

func TestRefusedRootsAndIDs(t *testing.T) {
	type (
		noRoot      struct{ ID string }
		rootPointer struct {
			*automap.Root
			ID string
		}
		basePointer struct{ *Base }
		namedRoot   struct{ R automap.Root }
		noID        struct{ automap.Root }
		twoIDs      struct {
			automap.Root
			A, B string `automap:"id"`
		}
		pointerID struct{ ID *string }
	)
	assertRefused(t, []refusal{
		{"no Root", reflect.TypeFor[noRoot](), "noRoot", "embed automap.Root"},
		{"a pointer to Root", reflect.TypeFor[rootPointer](), "rootPointer", "embed automap.Root, by value"},
		{"Root behind a pointer", reflect.TypeFor[basePointer](), "basePointer", "embed automap.Root, by value"},
		{"Root with a name", boxOf[namedRoot](), "namedRoot.R", "must be embedded, with no name"},
		{"no id", reflect.TypeFor[noID](), "noID", `name a field "id" in JSON, or tag one automap:"id"`},
		{"two ids", reflect.TypeFor[twoIDs](), "twoIDs.B", "tagged as the id too: keep one"},
		{"a float as the id", reflect.TypeFor[Keyed[float64]](), "Keyed.ID", "float64: use a string, an integer or a TextMarshaler"},
		{"a pointer as an item's id", boxOf[automap.List[pointerID]](), "pointerID.ID", "with no pointer"},
		{"the id of an unnamed item", boxOf[automap.List[struct{ ID bool }]](), "Box.V.ID", "use a string"},
	})
}

type listOwner[T any] struct {
	Base
	List automap.List[int]
	V    T
}

func besideList[T any]() reflect.Type { return reflect.TypeFor[listOwner[T]]() }

func TestRefusedPlacesOfLazyFields(t *testing.T) {
	type (
		mailbox struct{ Mail automap.AppendList[string] }
		floor   struct{ Flats automap.List[*Flat] }
	)
	const remedy = ": hold its owner in a List of pointers, or use a plain type"
	assertRefused(t, []refusal{
		{"in a slice", besideList[[]*mailbox](), "mailbox.Mail", "inside a plain slice, array or map" + remedy},
		{"in an array", besideList[[2]mailbox](), "mailbox.Mail", "inside a plain slice, array or map" + remedy},
		{"in a map", besideList[map[string]mailbox](), "mailbox.Mail", "inside a plain slice, array or map" + remedy},
		{"as an element", besideList[[]automap.Counter](), "listOwner.V", "inside a plain slice, array or map" + remedy},
		{"in an inline List", besideList[[]automap.List[*Flat]](), "Flat.Mail", "inside a plain slice, array or map" + remedy},
		{"in an inline marshaler", besideList[[]marshaler[automap.Counter]](), "marshaler.V", "inside a plain slice, array or map" + remedy},
		{"in a root with no lists", boxOf[[]mailbox](), "mailbox.Mail", "inside a plain slice, array or map" + remedy},
		{"in an AppendList entry", boxOf[automap.AppendList[mailbox]](), "mailbox.Mail", "inside a value of AppendList" + remedy},
		{"in a live value", boxOf[automap.Map[*mailbox]](), "mailbox.Mail", "inside a value of Map" + remedy},
		{"as an item", boxOf[automap.List[automap.Counter]](), "Box.V", "directly inside a list" + remedy},
		{"in an item with no id", boxOf[automap.List[*mailbox]](), "Box.V", "give it an id field"},
		{"beneath an item with no id", boxOf[automap.List[*floor]](), "Box.V", "give it an id field"},
		{"in an item held by value", boxOf[automap.List[Flat]](), "Box.V", "would lose writes: use List[*Flat]"},
		{"in a lazy item held by value", boxOf[automap.LazyList[Flat]](), "Box.V", "would lose writes: use LazyList[*Flat]"},
	})
}

func TestRefusedDeclarations(t *testing.T) {
	type (
		redefined     automap.LazyList[Person]
		embedsList    struct{ automap.List[int] }
		embedsCounter struct{ automap.Counter }
		embedsRef     struct{ automap.Ref[Building] }
		hidden        struct{ N int }
		embedsPointer struct{ *hidden }
		taggedEmbed   struct {
			Mail automap.AppendList[string] `json:",embed"` //nolint:staticcheck // The JSON module knows the option.
		}
		unexported struct{ flats automap.List[int] } //nolint:unused // The model's check finds it.
	)
	assertRefused(t, []refusal{
		{"a pointer to a List", boxOf[*automap.List[int]](), "Box.V", "a List is held by value: remove the pointer"},
		{"a pointer to a Counter", boxOf[*automap.Counter](), "Box.V", "a Counter is held by value: remove the pointer"},
		{"a redefined type", boxOf[redefined](), "Box.V", "use the type itself, or an alias"},
		{"an embedded List", boxOf[embedsList](), "embedsList.List", "cannot be embedded: give the field a name"},
		{"an embedded Counter", boxOf[embedsCounter](), "embedsCounter.Counter", "cannot be embedded: give the field a name"},
		{"an embedded Ref", boxOf[embedsRef](), "embedsRef.Ref", "cannot be embedded: give the field a name"},
		{"an embedded unexported pointer", boxOf[embedsPointer](), "embedsPointer.hidden", "embed it by value, or export it"},
		{"the embed option", boxOf[taggedEmbed](), "taggedEmbed.Mail", "give the field a JSON name"},
		{"an unexported List", boxOf[unexported](), "unexported.flats", "export the field"},
		{"a marshaler over a List", boxOf[marshaler[automap.List[int]]](), "marshaler", "remove it, or move them to another struct"},
	})
}

func TestRefusedTypesThatJSONCannotBringBack(t *testing.T) {
	const remedy = `: tag the field json:"-"`
	assertRefused(t, []refusal{
		{"a channel", boxOf[chan int](), "Box.V", "chan int" + remedy},
		{"a function", boxOf[[]func()](), "Box.V", "func()" + remedy},
		{"an unsafe pointer", boxOf[unsafe.Pointer](), "Box.V", "unsafe.Pointer" + remedy},
		{"a complex64", boxOf[automap.Value[complex64]](), "Box.V", "complex64" + remedy},
		{"a complex128", boxOf[automap.List[complex128]](), "Box.V", "complex128" + remedy},
		{"an interface with methods", boxOf[error](), "Box.V", `use a concrete type, name its types with WithVariants, or tag the field json:"-"`},
		{"a map with struct keys", boxOf[map[Person]int](), "Box.V", "use strings, integers or a TextMarshaler"},
		{"a map with float keys", boxOf[map[float64]int](), "Box.V", "use strings, integers or a TextMarshaler"},
	})
}

func TestRefusedTags(t *testing.T) {
	type (
		skipped struct {
			Base
			V string `json:"-" automap:"index"`
		}
		twoStamps struct {
			Base
			A, B time.Time `automap:"updated"`
		}
		inner struct {
			N int `automap:"index"`
		}
		chain struct {
			N    int `automap:"index"`
			Next *chain
		}
		dotted struct {
			A     inner `json:"a"`
			Other int   `json:"a.N"`
		}
		stamped struct {
			At time.Time `automap:"created"`
		}
	)
	assertRefused(t, []refusal{
		{"an unknown tag", tagged[string]("indx"), ".V", `unknown automap tag "indx": use id, eager, index`},
		{"a field outside the JSON", reflect.TypeFor[skipped](), "skipped.V", "export it and give it a JSON name"},
		{"an eager plain field", tagged[string]("eager"), ".V", "eager is for live fields and Refs"},
		{"an eager LazyList", tagged[automap.LazyList[automap.Ref[Building]]]("eager"), ".V", "use a List"},
		{"an index in an item", boxOf[automap.List[inner]](), "inner.N", "keep a copy of the value in a plain field"},
		{"an index in a live value", boxOf[automap.Value[inner]](), "inner.N", "keep a copy of the value in a plain field"},
		{"an index in a map", boxOf[map[string]inner](), "inner.N", "only through plain structs"},
		{"an index in two slices", boxOf[[]struct{ Inner []inner }](), "inner.N", "index them apart"},
		{"an index in a recursive type", boxOf[chain](), "chain.N", "give a path to WithIndex"},
		{"a path that names another field", boxOf[dotted](), "Box.V.A.N", `"v.a.N" leads to Box.V.Other`},
		{"a stamp in a nested struct", boxOf[stamped](), "stamped.At", "root's own fields: move the field there"},
		{"two stamps of a kind", reflect.TypeFor[twoStamps](), "twoStamps.B", "tagged updated too: keep one"},
		{"a stamp that is no time", tagged[int64]("created"), ".V", "created needs a time.Time"},
		{"a malformed duration", tagged[time.Time]("expires=soon"), ".V", "as in expires=1h30m"},
		{"a negative duration", tagged[time.Time]("expires=-1s"), ".V", "not negative"},
	})
}

func TestRefusedIndexes(t *testing.T) {
	const oneOrder = "write order=number, order=time or order=ip"
	assertRefused(t, []refusal{
		{"fold alone", tagged[string]("fold"), ".V", `write automap:"unique,fold" or automap:"index,fold"`},
		{"an order alone", tagged[string]("order=ip"), ".V", "write it after index or unique"},
		{"a List", tagged[automap.List[string]]("index"), ".V", "use a plain field or slice"},
		{"a live field", tagged[automap.Counter]("unique"), ".V", "use a plain field or slice"},
		{"two orders", tagged[string]("index,order=ip,order=time"), ".V", oneOrder},
		{"an unknown order", tagged[string]("index,order=size"), ".V", oneOrder},
		{"a class that is no order", tagged[string]("index,order=text"), ".V", oneOrder},
		{"an integer as an address", tagged[int]("index,order=ip"), ".V", "an IP address: drop order=ip"},
		{"a boolean as a number", tagged[bool]("index,order=number"), ".V", "a decimal number: drop order=number"},
		{"a map", tagged[map[string]int]("index"), ".V", "use a string, number, boolean, time or Ref, or a slice of them"},
		{"a slice of slices", tagged[[][]string]("index"), ".V", "use a string, number, boolean, time or Ref, or a slice of them"},
		{"fold on a number", tagged[int]("index,fold"), ".V", "fold needs a string"},
		{"fold with an order", tagged[string]("index,fold,order=ip"), ".V", "and no order"},
	})
}

func TestTheErrorNamesEveryMistakeOnce(t *testing.T) {
	type (
		shared struct{ Done chan int }
		root   struct {
			Base
			Inline shared
			Items  automap.List[shared]
			Hook   func()
		}
	)
	_, err := model.New(reflect.TypeFor[root](), model.Options{})
	require.Error(t, err)
	assert.Equal(t, 1, strings.Count(err.Error(), "shared.Done: "), err)
	assert.Equal(t, 1, strings.Count(err.Error(), "root.Hook: "), err)
}

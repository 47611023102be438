package codec_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/automap/automap/internal/codec"
)

type (
	Inner  struct{ A, B int }
	Rival  struct{ A int }
	Tagged struct {
		X int `json:"A"`
	}
	Number int
	Loop   struct {
		*Loop
		A int
	}
	lower struct{ C int }

	// decodesText has one method, on its pointer.
	decodesText struct{}
)

func (*decodesText) UnmarshalText([]byte) error { return nil }

// goName returns the Go name of a field, or "" for nil.
func goName(f *codec.Field) string {
	if f == nil {
		return ""
	}
	return f.Name
}

func TestStructOf(t *testing.T) {
	type (
		names struct {
			Plain   int
			Named   int `json:"n,omitempty"`
			Options int `json:",omitempty"`
			Skipped int `json:"-"`
			Dash    int `json:"-,"` //nolint:staticcheck // The name is a dash.
			private int //nolint:unused // The codec passes over it.
		}
		embeds struct {
			*Inner
			lower
			Number
		}
		embedsWithName struct {
			Inner `json:"inner"`
		}
		embedOption struct {
			In   Inner          `json:",embed"` //nolint:staticcheck // The JSON module knows the option.
			Rest map[string]int `json:",embed"` //nolint:staticcheck // The JSON module knows the option.
		}
		shallowWins struct {
			Tagged
			A int
		}
		tagWins struct {
			Inner
			Tagged
		}
		tie struct {
			Inner
			Rival
		}
	)
	for typ, expected := range map[reflect.Type][]string{
		reflect.TypeFor[names]():          {"Plain [0]", "n [1]", "Options [2]", "- [4]"},
		reflect.TypeFor[embeds]():         {"A [0 0]", "B [0 1]", "C [1 0]", "Number [2]"},
		reflect.TypeFor[embedsWithName](): {"inner [0]"},
		reflect.TypeFor[embedOption]():    {"A [0 0]", "B [0 1]"},
		reflect.TypeFor[shallowWins]():    {"A [1]"},
		reflect.TypeFor[tagWins]():        {"B [0 1]", "A [1 0]"},
		reflect.TypeFor[tie]():            {"B [0 1]"},
		reflect.TypeFor[Loop]():           {"A [1]"},
	} {
		var fields []string
		for _, f := range codec.StructOf(typ).Fields {
			fields = append(fields, fmt.Sprint(f.JSONName, " ", f.Index))
		}
		assert.Equal(t, expected, fields, typ)
	}
}

func TestLookupPrefersTheExactName(t *testing.T) {
	s := codec.StructOf(reflect.TypeFor[struct {
		Lower  int `json:"ab"`
		Upper  int `json:"AB"`
		Strict int `json:"c,case:strict"`
	}]())
	for member, field := range map[string]string{"ab": "Lower", "AB": "Upper", "Ab": "Lower", "c": "Strict", "C": "", "a_b": "", "Lower": ""} {
		assert.Equal(t, field, goName(s.Lookup(member)), member)
	}
}

func TestIDField(t *testing.T) {
	type (
		byGoName   struct{ Name, ID string }
		byJSONName struct {
			ID  string `json:"other"`
			Key string `json:"Id"`
		}
		byTag struct {
			ID   string
			Slug string `automap:"unique,id"`
		}
		promoted struct{ byGoName }
		none     struct {
			ID   string `json:"-"`
			Slug string `automap:"valid"`
		}
	)
	for typ, field := range map[reflect.Type]string{
		reflect.TypeFor[byGoName]():   "ID",
		reflect.TypeFor[byJSONName](): "Key",
		reflect.TypeFor[byTag]():      "Slug",
		reflect.TypeFor[promoted]():   "ID",
		reflect.TypeFor[none]():       "",
	} {
		assert.Equal(t, field, goName(codec.IDField(typ)), typ)
	}
}

func TestCustomAndMayBeObject(t *testing.T) {
	for typ, expected := range map[reflect.Type]struct{ custom, mayBeObject bool }{
		reflect.TypeFor[string]():          {false, false},
		reflect.TypeFor[map[string]int]():  {false, false},
		reflect.TypeFor[json.Number]():     {false, false},
		reflect.TypeFor[Inner]():           {false, true},
		reflect.TypeFor[netip.Addr]():      {true, false},
		reflect.TypeFor[decodesText]():     {true, false},
		reflect.TypeFor[json.RawMessage](): {true, true},
		reflect.TypeFor[time.Time]():       {true, true},
	} {
		assert.Equal(t, expected.custom, codec.Custom(typ), typ)
		assert.Equal(t, expected.mayBeObject, codec.MayBeObject(typ), typ)
	}
}

func TestReaches(t *testing.T) {
	type outsideJSON struct {
		Skipped Number `json:"-"`
		private Number //nolint:unused // The codec passes over it.
	}
	isNumber := func(t reflect.Type) bool { return t == reflect.TypeFor[Number]() }
	for typ, reaches := range map[reflect.Type]bool{
		reflect.TypeFor[Number]():                        true,
		reflect.TypeFor[*[][2]Number]():                  true,
		reflect.TypeFor[map[Number]int]():                true,
		reflect.TypeFor[map[int]struct{ N []*Number }](): true,
		reflect.TypeFor[outsideJSON]():                   false,
		reflect.TypeFor[Loop]():                          false,
		reflect.TypeFor[any]():                           false,
	} {
		assert.Equal(t, reaches, codec.Reaches(typ, isNumber), typ)
	}
}

package model_test

import (
	"errors"
	"math"
	"net/netip"
	"reflect"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/model"
)

// lowerCase changes its value as it is decoded.
type lowerCase string

func (l *lowerCase) UnmarshalText(text []byte) error {
	*l = lowerCase(strings.ToLower(string(text)))
	return nil
}

// status decodes all unknown text to one default.
type status string

func (s *status) UnmarshalText(text []byte) error {
	*s = "unknown"
	if strings.EqualFold(string(text), "open") {
		*s = "open"
	}
	return nil
}

// unwritable has no text.
type unwritable struct{}

func (unwritable) MarshalText() ([]byte, error) { return nil, errors.New("no text") }

func idOf[T any](t *testing.T) *model.ID { return build(t, reflect.TypeFor[Keyed[T]]()).ID }

func TestWhichFieldIsTheIDAndItsText(t *testing.T) {
	type (
		byTag struct {
			Base
			Slug string `automap:"id"`
		}
		byName struct {
			automap.Root
			N int8 `json:"iD"`
		}
	)
	for _, c := range []struct {
		root        any
		label, text string
	}{
		{&Building{Base: Base{ID: "a: b"}}, "Building.ID", "a: b"},
		{&byTag{Base{ID: "no"}, "yes"}, "byTag.Slug", "yes"},
		{&byName{N: -7}, "byName.N", "-7"},
		{&Keyed[uint64]{ID: math.MaxUint64}, "Keyed.ID", "18446744073709551615"},
		{&Keyed[netip.Addr]{ID: netip.IPv6Loopback()}, "Keyed.ID", "::1"},
	} {
		doc := reflect.ValueOf(c.root).Elem()
		id := build(t, doc.Type()).ID
		assert.Equal(t, c.label, id.Label)
		text, err := id.Get(doc)
		assert.NoError(t, err)
		assert.Equal(t, c.text, text)

		assert.False(t, id.IsZero(doc), c.text)
		id.Clear(doc)
		assert.True(t, id.IsZero(doc), c.text)
		assert.NoError(t, id.Set(doc, c.text))
		assert.False(t, id.IsZero(doc), c.text)
	}
}

func TestItemsThatAreKnownByPosition(t *testing.T) {
	for _, root := range []reflect.Type{boxOf[automap.List[string]](), boxOf[automap.List[struct{ Name string }]]()} {
		id := build(t, root).Static[0].Item.ID
		assert.Nil(t, id, root)
		assert.Equal(t, "007", id.Respell("007"))
	}
}

func TestAnIDBehindANilPointerIsEmptyUntilItIsSet(t *testing.T) {
	type item struct{ *Person }
	id := build(t, boxOf[automap.List[item]]()).Static[0].Item.ID
	var it item
	doc := reflect.ValueOf(&it).Elem()
	text, err := id.Stored(doc)
	assert.NoError(t, err)
	assert.Empty(t, text)
	assert.True(t, id.IsZero(doc))

	require.NoError(t, id.Set(doc, "ada"))
	assert.Equal(t, "ada", it.ID)
}

func TestRespell(t *testing.T) {
	for name, c := range map[string]struct {
		id               *model.ID
		given, canonical string
	}{
		"a string":               {idOf[string](t), "007", "007"},
		"leading zeros":          {idOf[int](t), "007", "7"},
		"a negative zero":        {idOf[int](t), "-0", "0"},
		"a plus sign":            {idOf[uint](t), "+7", "7"},
		"no number":              {idOf[int](t), "seven", "seven"},
		"out of range":           {idOf[int8](t), "0300", "0300"},
		"negative and unsigned":  {idOf[uint](t), "-07", "-07"},
		"too long for an id":     {idOf[int](t), strings.Repeat("0", 1025), strings.Repeat("0", 1025)},
		"a UUID in upper case":   {idOf[uuid.UUID](t), "0190A1B2-0000-7000-8000-00000000000F", "0190a1b2-0000-7000-8000-00000000000f"},
		"no UUID":                {idOf[uuid.UUID](t), "ABC", "ABC"},
		"a type that normalizes": {idOf[lowerCase](t), "Ada", "ada"},
		"a known value":          {idOf[status](t), "OPEN", "open"},
		"an unknown value":       {idOf[status](t), "closed", "closed"},
		"a type with no parser":  {idOf[unwritable](t), "a", "a"},
	} {
		assert.Equal(t, c.canonical, c.id.Respell(c.given), name)
	}
}

func TestAnObjectIsStoredUnderTheIDThatFetchReturns(t *testing.T) {
	object := Keyed[lowerCase]{ID: "Ada"}
	stored, err := idOf[lowerCase](t).Stored(reflect.ValueOf(&object).Elem())
	assert.NoError(t, err)
	assert.Equal(t, "ada", stored)
	assert.EqualValues(t, "Ada", object.ID, "the caller's object is left alone")
}

func TestSetRefusesTextThatGetWouldNotReturn(t *testing.T) {
	for _, text := range []string{"seven", "007", "300", ""} {
		err := idOf[int8](t).Set(reflect.ValueOf(&Keyed[int8]{}).Elem(), text)
		assertAbout(t, err, fault.ErrInvalid, "Keyed.ID")
		assert.ErrorContains(t, err, "does not fit the type int8")
	}
}

func TestAnIDThatCannotBeWritten(t *testing.T) {
	_, err := idOf[unwritable](t).Stored(reflect.ValueOf(&Keyed[unwritable]{}).Elem())
	assert.ErrorIs(t, err, fault.ErrInvalid)
	assert.ErrorContains(t, err, "no text")
}

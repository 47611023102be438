package model_test

import (
	"encoding/json"
	"math"
	"math/big"
	"net"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/fault"
	"github.com/automap/automap/internal/model"
)

// Encodings that several tests expect.
const (
	integerZero  = "10000000000000000"
	integerSeven = "10000000000000007"
	numberSeven  = ">" + "10000000000000001" + "7"
	secondSeven  = integerSeven + "00000000"
)

// cents is a number whose only text is its JSON.
type cents struct{ N *int }

func (c cents) MarshalJSON() ([]byte, error) { return json.Marshal(c.N) }

// field is an index, and a root that holds a value in the indexed field.
type field struct {
	*model.Index
	root reflect.Value
}

func indexed[T any](t *testing.T, tag string, value T) field {
	t.Helper()
	m := build(t, tagged[T](tag))
	require.Len(t, m.Indexes, 1)
	root := reflect.New(m.Elem).Elem()
	root.FieldByName("V").Set(reflect.ValueOf(value))
	return field{m.Indexes[0], root}
}

func TestIndexSignaturesAndValues(t *testing.T) {
	for name, c := range map[string]struct {
		field     field
		signature string
		values    []string
	}{
		"a string":            {indexed(t, "index", "A\x00b"), "text", []string{"A\x01\x01b"}},
		"an empty string":     {indexed(t, "unique", ""), "text,unique", []string{""}},
		"a folded string":     {indexed(t, "unique,fold", "Straße"), "text,fold,unique", []string{"strasse"}},
		"bytes":               {indexed(t, "index", []byte("ab")), "text", []string{"ab"}},
		"a TextMarshaler":     {indexed(t, "index", netip.IPv6Loopback()), "text", []string{"::1"}},
		"a Ref":               {indexed(t, "index", automap.RefTo[Building]("foo")), "text", []string{"foo"}},
		"an integer":          {indexed(t, "index", int8(-1)), "integer", []string{"0ffffffffffffffff"}},
		"an unsigned integer": {indexed(t, "index", uint(7)), "integer", []string{integerSeven}},
		"a float":             {indexed(t, "index", float32(1.5)), "float", []string{"bff8000000000000"}},
		"a boolean":           {indexed(t, "index", true), "bool", []string{"1"}},
		"a time":              {indexed(t, "index", time.Unix(7, 0)), "time", []string{secondSeven}},
		"a pointer":           {indexed(t, "index", new(7)), "integer", []string{integerSeven}},
		"a nil pointer":       {indexed[*int](t, "index", nil), "integer", nil},
		"a slice":             {indexed(t, "index,fold", []string{"b", "A", "a"}), "text,fold", []string{"a", "b"}},
		"an array":            {indexed(t, "index", [2]*int{nil, new(7)}), "integer", []string{integerSeven}},
		"no slice":            {indexed[*[]int](t, "index", nil), "integer", nil},
		"text as a number":    {indexed(t, "unique,order=number", "7.00"), "number,unique", []string{numberSeven}},
		"an int as a number":  {indexed(t, "index,order=number", 7), "number", []string{numberSeven}},
		"a big number":        {indexed(t, "index,order=number", big.NewInt(7)), "number", []string{numberSeven}},
		"JSON as a number":    {indexed(t, "index,order=number", []cents{{new(7)}, {nil}}), "number", []string{numberSeven}},
		"text as a time":      {indexed(t, "index,order=time", "1970-01-01T01:00:07+01:00"), "time", []string{secondSeven}},
		"an address":          {indexed(t, "index,order=ip", net.IPv4(192, 0, 2, 1)), "ip", []string{"4c0000201"}},
		"no text to order":    {indexed(t, "index,order=ip", ""), "ip", nil},
	} {
		assert.Equal(t, "v", c.field.Name)
		assert.Equal(t, c.signature, c.field.Signature(), name)
		values, err := c.field.Values(c.field.root)
		assert.NoError(t, err, name)
		assert.Equal(t, c.values, values, name)
	}
}

func TestValuesThatCannotBeIndexed(t *testing.T) {
	for name, c := range map[string]struct {
		field field
		class error
	}{
		"a long string":             {indexed(t, "index", strings.Repeat("x", 1025)), fault.ErrTooLarge},
		"a long number":             {indexed(t, "index,order=number", strings.Repeat("1", 1025)), fault.ErrTooLarge},
		"no number":                 {indexed(t, "index,order=number", "seven"), fault.ErrInvalid},
		"no JSON":                   {indexed(t, "index,order=number", math.NaN()), fault.ErrInvalid},
		"a marshaler's error":       {indexed(t, "index", unwritable{}), fault.ErrInvalid},
		"an ordered one's error":    {indexed(t, "index,order=ip", unwritable{}), fault.ErrInvalid},
		"one element that is wrong": {indexed(t, "index,order=time", []string{"1970-01-01", "soon"}), fault.ErrInvalid},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := c.field.Values(c.field.root)
			assertAbout(t, err, c.class, ".V")
		})
	}
	longest := indexed(t, "index", strings.Repeat("x", 1024))
	_, err := longest.Values(longest.root)
	assert.NoError(t, err)
}

func TestTheZeroValueIsExemptFromUnique(t *testing.T) {
	for name, c := range map[string]struct {
		field     field
		value     string
		exclusive bool
	}{
		"not unique":             {indexed(t, "index", ""), "a", false},
		"a string":               {indexed(t, "unique", ""), "a", true},
		"the empty string":       {indexed(t, "unique", ""), "", false},
		"seven":                  {indexed(t, "unique", 0), integerSeven, true},
		"zero":                   {indexed(t, "unique", 0), integerZero, false},
		"a pointer to zero":      {indexed(t, "unique", new(0)), integerZero, true},
		"zero among pointers":    {indexed(t, "unique", []*int{}), integerZero, true},
		"zero as it is saved":    {indexed(t, "unique", status("")), "", false},
		"zero as it is fetched":  {indexed(t, "unique", status("")), "unknown", false},
		"a status that is known": {indexed(t, "unique", status("")), "open", true},
	} {
		assert.Equal(t, c.exclusive, c.field.Exclusive(c.value), name)
	}
}

func TestEquals(t *testing.T) {
	for name, c := range map[string]struct {
		field   field
		operand any
		values  []string
	}{
		"a folded string":         {indexed(t, "index,fold", ""), "ADA", []string{"ada"}},
		"a pointer":               {indexed(t, "index", 0), new(7), []string{integerSeven}},
		"another integer type":    {indexed(t, "index", 0), uint8(7), []string{integerSeven}},
		"a whole float":           {indexed(t, "index", 0), 7.0, []string{integerSeven}},
		"an integer for a float":  {indexed(t, "index", 0.0), 1, []string{"bff0000000000000"}},
		"a float64 for a float32": {indexed(t, "index", float32(0)), 0.1, []string{"bfb99999a0000000"}},
		"an integer for a number": {indexed(t, "index,order=number", ""), 7, []string{numberSeven}},
		"a type that normalizes":  {indexed(t, "index", lowerCase("")), "Ada", []string{"Ada", "ada"}},
		"its normal form":         {indexed(t, "index", lowerCase("")), "ada", []string{"ada"}},
		"a known status":          {indexed(t, "index", status("")), "OPEN", []string{"OPEN", "open"}},
		"an unknown status":       {indexed(t, "index", status("")), "closed", []string{"closed"}},
		"text for a marshaler":    {indexed(t, "index", netip.Addr{}), "0::1", []string{"0::1", "::1"}},
		"text that it refuses":    {indexed(t, "index", netip.Addr{}), "name", []string{"name"}},
		"the id of a Ref":         {indexed(t, "index", automap.Ref[Keyed[int]]{}), "007", []string{"007", "7"}},
	} {
		values, err := c.field.Columns[0].Equals(c.operand)
		assert.NoError(t, err, name)
		assert.Equal(t, c.values, values, name)
	}
}

func TestOperandsThatAreRefused(t *testing.T) {
	for name, c := range map[string]struct {
		field   field
		operand any
		message string
	}{
		"nil":                       {indexed(t, "index", ""), nil, "is nil"},
		"a nil pointer":             {indexed(t, "index", ""), (*string)(nil), "is nil"},
		"a number for text":         {indexed(t, "index", ""), 7, "holds string, and the int in the query is not one"},
		"text for a number":         {indexed(t, "index", 0), "7", "holds int, and the string in the query is not one"},
		"a fraction for an integer": {indexed(t, "index", 0), 7.5, "holds int, and the float64"},
		"NaN for an integer":        {indexed(t, "index", 0), math.NaN(), "holds int, and the float64"},
		"NaN for a float":           {indexed(t, "index", 0.0), math.NaN(), "holds float64"},
		"a number for an address":   {indexed(t, "index,order=ip", ""), 7, "the int in the query is not one"},
		"text that is no address":   {indexed(t, "index,order=ip", ""), "name", "needs an IP address"},
		"empty text for an order":   {indexed(t, "index,order=ip", ""), "", "an empty value"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := c.field.Columns[0].Equals(c.operand)
			assertAbout(t, err, fault.ErrInvalid, ".V")
			assert.ErrorContains(t, err, c.message)
			_, err = c.field.Columns[0].Bound(c.operand)
			assert.ErrorContains(t, err, c.message)
		})
	}
}

// day has a text of its own, which sorts as its values do.
type day struct{ time.Time }

func (d day) MarshalText() ([]byte, error) { return []byte(d.Format(time.DateOnly)), nil }

func TestARangeOverTextNeedsTheOrderOfItsValues(t *testing.T) {
	for _, c := range []struct {
		field field
		order string
	}{
		{indexed(t, "index", json.Number("")), "number"},
		{indexed(t, "index", new(big.Int)), "number"},
		{indexed(t, "index", netip.Addr{}), "ip"},
		{indexed(t, "index", net.IP{}), "ip"},
		{indexed(t, "index", struct{ netip.Addr }{}), "ip"},
		{indexed(t, "index", struct{ *time.Time }{}), "time"},
	} {
		_, err := c.field.Columns[0].Bound("7")
		assertAbout(t, err, fault.ErrInvalid, ".V")
		assert.ErrorContains(t, err, "add order="+c.order+" to the field's automap tag, and call Reindex")
	}
}

func TestABoundIsTakenAsItIsGiven(t *testing.T) {
	for _, c := range []struct {
		field            field
		operand, encoded string
	}{
		{indexed(t, "index", lowerCase("")), "Ada", "Ada"},
		{indexed(t, "index", day{}), "2026", "2026"},
		{indexed(t, "index,order=number", new(big.Int)), "7", numberSeven},
	} {
		encoded, err := c.field.Columns[0].Bound(c.operand)
		assert.NoError(t, err)
		assert.Equal(t, c.encoded, encoded)
	}
}

func TestFormerGivesTheEntriesOfAnEarlierTag(t *testing.T) {
	for name, c := range map[string]struct {
		field      field
		registered string
		// values is nil if no more entries are to be made.
		values []string
	}{
		"the same tag":               {indexed(t, "index,fold", "Ada"), "text,fold", nil},
		"only unique has changed":    {indexed(t, "index", "Ada"), "text,unique", nil},
		"fold was added":             {indexed(t, "index,fold", "Ada"), "text", []string{"Ada"}},
		"fold was removed":           {indexed(t, "unique", "Ada"), "text,fold,unique", []string{"ada"}},
		"an order was added":         {indexed(t, "index,order=number", "7.0"), "text", []string{"7.0"}},
		"an order was removed":       {indexed(t, "index", "7.0"), "number", []string{numberSeven}},
		"the type has changed":       {indexed(t, "index", "7"), "integer", nil},
		"the order no longer fits":   {indexed(t, "index", 7), "ip", nil},
		"unique and fold were added": {indexed(t, "unique,fold", "Ada"), "text", []string{"Ada"}},
		"its entries may be shared":  {indexed(t, "unique", "Ada"), "text,fold", nil},
		"not built":                  {indexed(t, "index,fold", "Ada"), "pending", nil},
		"not built, and unique":      {indexed(t, "unique,fold", "Ada"), "pending", []string{"Ada"}},
	} {
		former := c.field.Former(c.registered)
		if c.values == nil {
			assert.Nil(t, former, name)
		} else if assert.NotNil(t, former, name) {
			values, err := former.Values(c.field.root)
			assert.NoError(t, err, name)
			assert.Equal(t, c.values, values, name)
		}
	}
}

func TestRespelled(t *testing.T) {
	for _, c := range []struct {
		tag, before, after string
		respelled          bool
	}{
		{"unique,fold", "ada", "Ada", true},
		{"unique,order=number", "7", "7.0", true},
		{"unique,fold", "Ada", "Ada", false},
		{"index,fold", "ada", "Ada", false},
		{"unique", "ada", "Ada", false},
	} {
		before, after := indexed(t, c.tag, c.before), indexed(t, c.tag, c.after)
		assert.Equal(t, c.respelled, before.Respelled(before.root, after.root), "%v", c)
	}
}

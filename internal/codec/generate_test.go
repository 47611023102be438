package codec

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	goccytext "github.com/goccy/go-json/jsontext"
	"github.com/google/uuid"
)

// rawJSON writes its text as it is, valid or not, and records each call that decodes it.
type rawJSON struct{ Text string }

func (r rawJSON) MarshalJSON() ([]byte, error) { return []byte(r.Text), nil }

func (r *rawJSON) UnmarshalJSON(data []byte) error {
	if string(data) == "false" {
		return errors.New("refused")
	}
	r.Text += string(data)
	return nil
}

// rawText is rawJSON for the text methods.
type rawText string

func (r rawText) MarshalText() ([]byte, error) { return []byte("<" + r), nil }

func (r *rawText) UnmarshalText(text []byte) error {
	*r += rawText(text) + ">"
	return nil
}

// Types of other kinds with methods. A nil one is still asked for its encoding.
type (
	jsonSlice []int
	jsonMap   map[string]int
	jsonInt   int
	textSlice []byte
	textMap   map[string]int
)

func (s jsonSlice) MarshalJSON() ([]byte, error) { return fmt.Appendf(nil, "[ %d ]", len(s)), nil }
func (m jsonMap) MarshalJSON() ([]byte, error)   { return fmt.Appendf(nil, `{"n": %d}`, len(m)), nil }
func (n jsonInt) MarshalJSON() ([]byte, error)   { return fmt.Appendf(nil, `"%d"`, int(n)), nil }
func (s textSlice) MarshalText() ([]byte, error) { return s, nil }
func (m textMap) MarshalText() ([]byte, error)   { return fmt.Append(nil, len(m)), nil }

func (s *jsonSlice) UnmarshalJSON(b []byte) error { *s = append(*s, len(b)); return nil }
func (m *jsonMap) UnmarshalJSON(b []byte) error   { *m = jsonMap{string(b): len(*m)}; return nil }
func (n *jsonInt) UnmarshalJSON(b []byte) error   { *n += jsonInt(len(b)); return nil }
func (s *textSlice) UnmarshalText(b []byte) error { *s = append(*s, b...); return nil }
func (m *textMap) UnmarshalText(b []byte) error   { *m = textMap{string(b): len(*m)}; return nil }

// Types that tell omitzero when they are zero.
type (
	zeroIfOdd   int
	zeroIfShort struct{ Text string }
	zeroIfLong  []string
)

func (n zeroIfOdd) IsZero() bool    { return n%2 != 0 }
func (s *zeroIfShort) IsZero() bool { return len(s.Text) < 2 }
func (s zeroIfLong) IsZero() bool   { return len(s) > 1 }

// goccyOnly has a method that only the fast library would call.
type goccyOnly struct{ N int }

func (g *goccyOnly) UnmarshalJSONFrom(dec *goccytext.Decoder) error { g.N = -1; return dec.SkipValue() }

// byPointer encodes itself only where it is addressable.
type byPointer struct{ N int }

func (*byPointer) MarshalJSON() ([]byte, error) { return []byte("1"), nil }
func (*byPointer) UnmarshalJSON([]byte) error   { return nil }

type (
	namedString string
	namedBytes  []byte
	namedByte   byte
	namedFloat  float64
	namedTime   time.Time
	chain       struct{ Next *chain }
	hiddenOnly  struct{ n int }
	skipped     struct {
		hiddenOnly `json:"-"`
	}
	stamps struct {
		Made time.Time `json:"made,omitzero"`
		Note *string   `json:"note,omitempty"`
	}
	// embedding has what reflect.StructOf cannot make: unexported fields, embedded or not.
	embedding struct {
		skipped
		ID string `json:"id"`
		stamps
		hiddenOnly
		_    [0]*int
		Last []int `json:",omitempty"`
	}
)

func typesOf(values ...any) []reflect.Type {
	types := make([]reflect.Type, len(values))
	for i, v := range values {
		types[i] = reflect.TypeOf(v)
	}
	return types
}

var (
	fastLeaves = typesOf(false, "", "", "", 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0),
		uintptr(0), 0.0, 0.0, time.Time{}, time.Time{}, time.Second, []byte{}, namedString(""), namedBytes{}, namedByte(0), namedFloat(0), namedTime{},
		rawJSON{}, rawText(""), jsonSlice{}, jsonMap{}, jsonInt(0), textSlice{}, textMap{}, uuid.UUID{},
		zeroIfOdd(0), zeroIfShort{}, zeroIfLong{}, struct{}{}, hiddenOnly{1}, embedding{skipped: skipped{hiddenOnly{}}, hiddenOnly: hiddenOnly{}},
		map[string]string{}, []string{})
	otherLeaves = typesOf(stdjson.Number(""), stdjson.RawMessage{}, []any{}, map[int]string{}, map[rawText]int{}, []namedByte{},
		float32(0),
		netip.Addr{}, chain{}, goccyOnly{}, byPointer{}, appender{}, struct{ time.Time }{}, struct{ *stamps }{}, new(*int))

	fieldNames = []string{
		"", "", "", "a", "A", "b", "id", "k", "s", "ask", "a_b", "a-b", "ab", "a.b", "1", "_", "-", "--", "eight888", "nine99999",
		"sixteen_letters_", "seventeen_letters", strings.Repeat("Long", 20),
	}
	fastOptionTags  = []string{"", "", "", ",omitempty", ",omitempty", ",omitzero", ",omitempty,omitzero", ",omitzero,omitempty"}
	otherOptionTags = []string{",string", ",", ",case:strict", ",embed", "é", "'", ",omitEmpty"}

	sampleStrings = []string{
		"", "a", "A", "id", "null", "1", "é", "日本語", "😀", "\uffff", "\ufffd", "\u2028\u2029", "<&>", "\"\\/", "\x00\x1f\x7f", "\b\f\n\r\t", `\ud83d`,
		"sixteen letters.", strings.Repeat("long text ", 13),
	}
	invalidStrings = []string{"\xff", "\xc3", "\xed\xa0\x80", "\xc0\x80", "\xf4\x90\x80\x80"}
	sampleFloats   = []float64{
		0, math.Copysign(0, -1), 1, 0.1, 48.5, 1e-6, 9.999999e-7, 1e-7, 1e20, 1e21, 1 << 53, 1<<53 + 2, 1e15, 123456789.125,
		math.MaxFloat32, math.SmallestNonzeroFloat32, math.MaxFloat64, math.SmallestNonzeroFloat64,
	}
	sampleJSON = append(strings.Fields(`null null true false 0 -0 1 -1 1.0 1e2 1E+2 1.5 01 - +1 .5 1. 1e 0x1 NaN -0.0 0e0 127 128 -129 255 256 65536
		2147483648 4294967296 9223372036854775807 9223372036854775808 -9223372036854775808 -9223372036854775809
		18446744073709551615 18446744073709551616 21000000000000000000 9007199254740993 1e39 3.4028235e38 3.4028236e38 1e309 1e-400
		1.00000017881393432617187499 2.2250738585072011e-308 1e99999999999999999999 0.000000000000000000000000000000000000001e39
		"" "a" "1" "1s" "null" "\u0041" "\u0000" "\/" "\x" "\'" "\u12" "\u00G0" "\ud83d" "\uDE00" "\ud83d\ude00" "\ud83d\u0041" "\\ud83d"
		"AQ==" "AQ" "AR==" "AQ=\n=" "A\r\nQID" "\u0041Q==" "-_-_" "AQ==AQ=="
		"2020-03-01T09:30:00Z" "2020-03-01T9:30:00Z" "2020-03-01t09:30:00z" "2020-03-01T09:30:00,5Z" "2020-03-01T09:30:00.1234567891Z"
		"2020-03-01T09:30:00+00:00" "2020-03-01T09:30:00-00:00" "2020-03-01T09:30:00+24:00" "2020-03-01T09:30:00+01:60" "2020-02-30T09:30:00Z"
		"2016-12-31T23:59:60Z" "2020-03-01T09:30:00\u005a" "2020-03-01T09:30:00\u002b01:00" "2020-03-01" "00000000-0000-4000-8000-000000000001"
		[] [null] [1] [1,2,3,4,5] ["a",null] [[]] [{}] [1,] [,] {} {"a":null} {"a":1,"a":2} {"A":{}} {"a"} {"a":1,} {1:1} nul tru`),
		"", " 1 ", "[ 1 ,\n2 ]", `{ "a" : "< \u2028>" }`, "\"\u2028\"", "\"\xff\"", "\"\t\"", "1 2", "\ufeff1", "1\x00")
)

// generator makes random types, values and texts.
type generator struct{ *rand.Rand }

func newGenerator(seed uint64) generator { return generator{rand.New(rand.NewPCG(seed, 0))} }

func pick[T any](g generator, from []T) T { return from[g.IntN(len(from))] }

func (g generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// typ returns a type that mostly suits the fast path. The others show up an allow-list that is too wide.
func (g generator) typ(depth int) reflect.Type {
	if g.oneIn(60) {
		return pick(g, otherLeaves)
	}
	if depth == 0 {
		return pick(g, fastLeaves)
	}
	switch g.IntN(10) {
	case 0:
		return reflect.PointerTo(g.typ(depth - 1))
	case 1:
		return reflect.SliceOf(g.typ(depth - 1))
	case 2:
		return reflect.ArrayOf(g.IntN(3), g.typ(depth-1))
	case 3:
		return reflect.MapOf(pick(g, typesOf("", namedString(""))), g.typ(depth-1))
	case 4, 5:
		return pick(g, fastLeaves)
	default:
		return g.structType(depth)
	}
}

func (g generator) structType(depth int) reflect.Type {
	fields := make([]reflect.StructField, g.IntN(5))
	if g.oneIn(25) {
		fields, depth = make([]reflect.StructField, g.IntN(80)), 1
	}
	for i := range fields {
		f := &fields[i]
		f.Name = "F" + strconv.Itoa(g.IntN(100)*100+i)
		if depth > 1 && g.oneIn(8) {
			f.Type, f.Anonymous = g.structType(depth-1), true
			continue
		}
		tag := pick(g, fastOptionTags)
		if g.oneIn(100) {
			tag = pick(g, otherOptionTags)
		}
		if i < 4 {
			tag = pick(g, fieldNames) + tag
		}
		f.Type, f.Tag = g.typ(depth-1), reflect.StructTag("json:"+strconv.Quote(tag))
	}
	return reflect.StructOf(fields)
}

func (g generator) text() string {
	text := pick(g, sampleStrings)
	for g.oneIn(3) {
		text += strings.Repeat("x", g.IntN(40)) + pick(g, sampleStrings)
	}
	if g.oneIn(60) {
		text += pick(g, invalidStrings) + pick(g, sampleStrings)
	}
	return text
}

func (g generator) float() float64 {
	switch g.IntN(40) {
	case 0:
		return pick(g, []float64{math.NaN(), math.Inf(1)})
	case 1, 2, 3, 4, 5, 6, 7, 8:
		return math.Float64frombits(g.Uint64())
	case 9, 10, 11, 12, 13, 14, 15, 16:
		return float64(math.Float32frombits(g.Uint32()))
	case 17, 18, 19, 20, 21, 22, 23, 24:
		return float64(g.Int64()>>g.IntN(64)) / math.Pow10(g.IntN(24))
	default:
		return pick(g, sampleFloats) * pick(g, []float64{1, -1})
	}
}

func (g generator) time() time.Time {
	year, zone := 1900+g.IntN(200), pick(g, []*time.Location{time.UTC, time.Local, time.FixedZone("", 0), time.FixedZone("", -19800)})
	if g.oneIn(10) {
		year, zone = pick(g, []int{-1, 0, 1, 9999, 10000}), time.FixedZone("", pick(g, []int{0, 1, -59, 3601, 24 * 3600, 100 * 3600}))
	}
	return time.Date(year, 1, 1+g.IntN(365), 0, 0, g.IntN(86400), pick(g, []int{0, 1, 5e8, 999999999}), zone)
}

// value returns an addressable t.
func (g generator) value(t reflect.Type) reflect.Value {
	v := reflect.New(t).Elem()
	g.fill(v, 6)
	return v
}

func (g generator) fill(v reflect.Value, depth int) {
	t, kind := v.Type(), v.Kind()
	length := g.IntN(4)
	if g.oneIn(50) && depth > 3 {
		length, depth = g.IntN(150), 2
	}
	switch {
	case t == reflect.TypeFor[rawJSON]():
		v.Field(0).SetString(pick(g, sampleJSON))
	case depth == 0 || g.oneIn(6):
	case t == timeType:
		v.Set(reflect.ValueOf(g.time()))
	case v.CanInt():
		v.SetInt(int64(g.Uint64()) >> g.IntN(64))
	case v.CanUint():
		v.SetUint(g.Uint64() >> g.IntN(64))
	case v.CanFloat():
		v.SetFloat(g.float())
	case kind == reflect.Bool:
		v.SetBool(true)
	case kind == reflect.String:
		v.SetString(g.text())
	case kind == reflect.Interface:
		v.Set(g.value(pick(g, fastLeaves)))
	case kind == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		g.fill(v.Elem(), depth-1)
	case kind == reflect.Slice, kind == reflect.Array:
		if kind == reflect.Slice {
			v.Set(reflect.MakeSlice(t, length, length))
		}
		for i := range v.Len() {
			g.fill(v.Index(i), depth-1)
		}
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(t))
		for range length {
			key, elem := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
			g.fill(key, 1)
			g.fill(elem, depth-1)
			v.SetMapIndex(key, elem)
		}
	case kind == reflect.Struct:
		for f := range t.Fields() {
			if Visible(f) {
				g.fill(Settable(v.Field(f.Index[0])), depth-1)
			}
		}
	}
}

// mutate returns text as another writer or some damage might have left it. other is the JSON of another value of
// the same type, from which it takes members to repeat.
func (g generator) mutate(text, other string) string {
	if members, err := Members(text); err == nil && len(members) > 0 && !g.oneIn(10) {
		others, _ := Members(other)
		return g.mutateObject(members, others)
	}
	if elements, err := Elements(text); err == nil && len(elements) > 0 && !g.oneIn(10) {
		others, _ := Elements(other)
		i := g.IntN(len(elements))
		elements[i] = g.mutate(elements[i], pick(g, append(others, "null")))
		return Array(append(elements, others[:g.IntN(len(others)+1)]...))
	}
	at := g.IntN(len(text) + 1)
	switch g.IntN(8) {
	case 0:
		return text[:at] + text[min(at+1, len(text)):]
	case 1:
		return text[:at] + pick(g, strings.Split("\x00|\xff|\x1f|\f|\\|\"|,|:|[|]|{|}|-|0|9|e|.| |\n|=", "|")) + text[at:]
	case 2:
		return " \t" + text + "\r\n"
	case 3:
		return "null"
	case 4:
		return g.number()
	default:
		return pick(g, sampleJSON)
	}
}

// number returns a JSON number of any length. Some lie halfway between two floats, where parsers round wrongly.
func (g generator) number() string {
	if g.oneIn(3) {
		halfway := new(big.Float).SetUint64(1<<53 | g.Uint64()>>11 | 1)
		return halfway.SetMantExp(halfway, g.IntN(200)-120).Text('e', 15+g.IntN(30))
	}
	digits := func() string { return strconv.FormatUint(g.Uint64()>>g.IntN(64), 10) }
	return pick(g, []string{"", "-"}) + digits() + pick(g, []string{"", "", "0", "." + digits(), ".000" + digits()}) +
		pick(g, []string{"", "", "e" + strconv.Itoa(g.IntN(60)-30), "E" + strconv.Itoa(g.IntN(700)-350)})
}

func (g generator) mutateObject(members, others []Member) string {
	i := g.IntN(len(members))
	m := &members[i]
	otherValue := "null"
	if j := slices.IndexFunc(others, func(o Member) bool { return o.Name == m.Name }); j >= 0 {
		otherValue = others[j].Value
	}
	switch g.IntN(10) {
	case 0:
		members = slices.Concat(members, others)
	case 1:
		members = append(members, Member{m.Name, g.mutate(otherValue, m.Value)})
	case 2:
		members = slices.Delete(members, i, i+1)
	case 3:
		m.Name = g.respell(m.Name)
	case 4:
		members = slices.Insert(members, i, Member{pick(g, fieldNames), pick(g, sampleJSON)})
	case 5:
		if m.Name != "" {
			return strings.Replace(Object(members), `"`+m.Name[:1], fmt.Sprintf(`"\u%04x`, m.Name[0]), 1)
		}
	default:
		m.Value = g.mutate(m.Value, otherValue)
	}
	return Object(members)
}

// respell returns a name that may or may not match the same field. Unicode folds the Kelvin sign to k, and the long s to s.
func (g generator) respell(name string) string {
	return pick(g, []string{
		strings.ToUpper(name), strings.ToLower(name), name + "\x00", name + "_", strings.NewReplacer("_", "", "-", "").Replace(name),
		strings.NewReplacer("k", "\u212a", "s", "\u017f", "i", "\u0131").Replace(name),
		strings.NewReplacer("_", "\x7f", "-", "\r", "1", "\x11", ".", "\x0e").Replace(name),
	})
}

package codec

import (
	"math"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type flat struct {
	ID        string    `json:"id"`
	Bedrooms  int       `json:"bedrooms"`
	Area      float64   `json:"area"`
	Rent      int64     `json:"rent"`
	Furnished bool      `json:"furnished"`
	Since     time.Time `json:"since"`
	Tenant    *tenant   `json:"tenant,omitempty"`
	Features  []string  `json:"features"`
	Notes     string    `json:"notes"`

	Meters map[string]int `json:"meters,omitempty"`
}

type tenant struct {
	Name  string `json:"name"`
	Email string `json:"email"`
}

func sampleFlat() *flat {
	return &flat{
		ID: "101", Bedrooms: 2, Area: 48.5, Rent: 95_000, Since: time.Date(2020, time.March, 1, 9, 30, 0, 0, time.UTC),
		Tenant: &tenant{"Zoë \"Z\" 😀", "zoe@example.com"}, Features: []string{"balcony", "<parking>"}, Meters: map[string]int{"gas": 1, "cold": 2},
	}
}

func TestTheFastLibraryDoesTheWorkForAnOrdinaryType(t *testing.T) {
	require.True(t, suitsFastPath(reflect.TypeFor[flat]()))
	out, ok := appendFast(nil, sampleFlat())
	require.True(t, ok)
	var decoded flat
	require.True(t, decodeFast(out, reflect.ValueOf(&decoded).Elem()))
	assert.Equal(t, sampleFlat(), &decoded)
}

func TestUnusualTypesKeepToTheModule(t *testing.T) {
	for _, typ := range otherLeaves {
		assert.False(t, suitsFastPath(typ), typ)
		assert.False(t, suitsFastPath(reflect.MapOf(reflect.TypeFor[string](), reflect.SliceOf(typ))), typ)
	}
	for _, tag := range otherOptionTags {
		assert.False(t, suitsFastPath(tagged("a"+tag, 1).Type()), tag)
	}
	assert.False(t, suitsFastPath(reflect.TypeFor[struct{ Ab, AB int }]()))
}

// Each of these texts decodes to something else in the fast library, with some options, or in a rival of it.
func TestKnownDisagreementsOfFastLibraries(t *testing.T) {
	for _, d := range []struct {
		name, text string
		zero       any
	}{
		{"float32 rounded twice", `1.00000017881393432617187499`, float32(0)},
		{"float32 that does not come back", `7.038531e-26`, float32(0)},
		{"null does not clear bytes", `{"A":"AQ==","A":null}`, struct{ A []byte }{}},
		{"null does not clear bytes in a slice", `{"A":["AQ=="],"A":[null]}`, struct{ A []namedBytes }{}},
		{"an emptied slice keeps its elements", `{"A":[1],"A":[],"A":[null]}`, struct{ A []int }{}},
		{"the same in another letter case", `{"Ab":[1],"aB":[],"ab":[null]}`, struct{ Ab []int }{}},
		{"the same with methods", `{"A":[[1]],"A":[],"A":[1]}`, struct{ A *[]jsonSlice }{}},
		{"invalid UTF-8 replaced", "\"\xff\"", ""},
		{"invalid UTF-8 in an unknown member", "{\"x\":\"\xff\"}", flat{}},
		{"lone surrogate replaced", `"\ud83d"`, ""},
		{"lone surrogate in capitals", `{"\uDE00":1}`, flat{}},
		{"method of the fast library called", `{"N":1}`, goccyOnly{}},
		{"integer wraps around", `21000000000000000000`, int64(0)},
		{"null takes an earlier element", `{"a":["x"],"b":[null]}`, map[string][]string{}},
	} {
		t.Run(d.name, func(t *testing.T) { compare(reflect.TypeOf(d.zero)).decode(t, d.text) })
	}
}

func TestAFailedEncodeHasTheModulesError(t *testing.T) {
	c := compare(reflect.TypeFor[flat]())
	for _, f := range []flat{{Notes: "\xff"}, {Area: math.NaN()}, {Since: time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)}, {Meters: map[string]int{"\xff": 1}}} {
		_, want := c.module.Marshal(&f)
		require.Error(t, want)
		out, err := c.ours.Append([]byte("kept"), &f)
		require.EqualError(t, err, want.Error())
		assert.Equal(t, "kept", string(out))
	}
}

func TestTheFastPathHasTheModulesLimitOfDepth(t *testing.T) {
	for depth := 9997; depth <= 10001; depth++ {
		nested := strings.Repeat("[", depth) + strings.Repeat("]", depth)
		compare(reflect.TypeFor[flat]()).decode(t, `{"unknown":`+nested+`}`)
		compare(reflect.TypeFor[[]flat]()).decode(t, `[{"tenant":{"unknown":`+nested+`}}]`)
		compare(reflect.TypeFor[[][0]int]()).decode(t, `[[`+nested+`]]`)
		c := compare(reflect.TypeFor[[][]rawJSON]())
		c.decode(t, `[[`+nested+`]]`)
		c.encode(t, reflect.ValueOf(&[][]rawJSON{{{nested}}}).Elem())
	}
}

func TestADecodedValueSharesNoMemoryWithTheText(t *testing.T) {
	type holder struct {
		Text  string
		Map   map[string]string
		Bytes []byte
	}
	c := For(reflect.TypeFor[holder]())
	require.NotNil(t, c.fastDecodes)
	data := []byte(`{"Text":"text","Map":{"key":"value"},"Bytes":"AQ=="}`)
	var first, second holder
	require.NoError(t, c.Decode(unsafe.String(&data[0], len(data)), reflect.ValueOf(&first).Elem()))
	clear(data)
	require.NoError(t, c.Decode(`{"Text":"TEXT","Map":{"KEY":"VALUE"},"Bytes":"Ag=="}`, reflect.ValueOf(&second).Elem()))
	assert.Equal(t, holder{"text", map[string]string{"key": "value"}, []byte{1}}, first)
}

type panicky struct{}

func (panicky) MarshalJSON() ([]byte, error) { panic("encode") }
func (*panicky) UnmarshalJSON([]byte) error  { panic("decode") }

func TestAMethodsPanicReachesTheCaller(t *testing.T) {
	c := For(reflect.TypeFor[panicky]())
	require.NotNil(t, c.fastDecodes)
	assert.PanicsWithValue(t, "decode", func() { _ = c.Decode("0", reflect.ValueOf(&panicky{}).Elem()) })
	assert.PanicsWithValue(t, "encode", func() { _, _ = c.Marshal(&panicky{}) })
}

func TestUnmarshalEachStopsAtTheFirstFailure(t *testing.T) {
	c := compare(reflect.TypeFor[tenant]())
	for _, codec := range []*Codec{c.ours, c.module} {
		tenants := make([]tenant, 4)
		data := `{"name":"a"}{"name":"\ud83d\ude00"}{"name":1}{}`
		done := codec.UnmarshalEach([]byte(data), []int{12, 35, 45, 47}, reflect.ValueOf(tenants).Index)
		assert.Equal(t, []tenant{{Name: "a"}, {Name: "😀"}}, tenants[:done])
	}
}

func TestALargeDocumentLeavesNoLargeBuffer(t *testing.T) {
	// With one processor, each call gets the buffer that the one before it has pooled.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	c, large := For(reflect.TypeFor[string]()), strings.Repeat("x", 16<<20)
	heapWhileBusy := func() int64 {
		for range 3 {
			text := "small"
			out, err := c.Marshal(&text)
			require.NoError(t, err)
			require.NoError(t, c.Unmarshal(out, reflect.ValueOf(new("")).Elem()))
			runtime.GC()
		}
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heapWhileBusy()
	out, err := c.Append([]byte(" "), &large)
	require.NoError(t, err)
	require.Len(t, out, len(large)+3)
	require.NoError(t, c.Unmarshal(out, reflect.ValueOf(new("")).Elem()))
	assert.Less(t, heapWhileBusy()-before, int64(len(large)/2))
	runtime.KeepAlive(large)
}

func TestTheFastPathIsSafeForConcurrentUseAndGarbageCollection(t *testing.T) {
	want, err := newModuleCodec(reflect.TypeFor[flat]()).Marshal(sampleFlat())
	require.NoError(t, err)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			c := For(reflect.TypeFor[map[string]*flat]())
			for i := range scaled(200, 5_000) {
				var decoded map[string]*flat
				out, err := c.Marshal(&map[string]*flat{"k": sampleFlat()})
				assert.NoError(t, err)
				assert.Equal(t, `{"k":`+string(want)+`}`, string(out))
				assert.NoError(t, c.Unmarshal(out, reflect.ValueOf(&decoded).Elem()))
				if i%100 == 0 {
					runtime.GC()
				}
				assert.Equal(t, sampleFlat(), decoded["k"])
			}
		})
	}
	wg.Wait()
}

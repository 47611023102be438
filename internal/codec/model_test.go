package codec_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/codec"
)

type room struct {
	ID   string `json:"id"`
	Area int    `json:"area"`
}

type house struct {
	automap.Root
	ID     string                    `json:"id"`
	Built  time.Time                 `json:"built"`
	Next   automap.Ref[house]        `json:"next,omitzero"`
	Rooms  automap.List[*room]       `json:"rooms"`
	Floors []automap.List[room]      `json:"floors,omitempty"`
	Sheds  automap.LazyList[room]    `json:"sheds"`
	Mail   automap.AppendList[room]  `json:"mail"`
	Visits automap.Counter           `json:"visits"`
	Tags   automap.Set[string]       `json:"tags,omitzero"`
	Meters automap.Map[int]          `json:"meters,omitempty"`
	Ranks  automap.SortedSet[string] `json:"ranks"`
	Motto  automap.Value[string]     `json:"motto"`
}

func TestARootWithEveryFieldTypeTakesTheFastPath(t *testing.T) {
	require.True(t, codec.TakesFastPath(reflect.TypeFor[house]()))
	codec.CompareWithModule(t, &house{ID: "h", Floors: []automap.List[room]{{{"hall", 6}}, nil}},
		`{"id":"h","built":"2020-03-01T09:30:00Z","next":"g","rooms":[{"id":"a","area":1}],"floors":[[{"id":"b"}],null],`+
			`"sheds":[{"id":"c"}],"mail":[{"id":"d"}],"visits":3,"tags":["x"],"meters":{"gas":1},"ranks":null,"motto":"m"}`)
}

// keeper keeps the bytes that it is given.
type keeper struct{ data []byte }

func (k keeper) MarshalJSON() ([]byte, error) { return k.data, nil }

func (k *keeper) UnmarshalJSON(data []byte) error {
	k.data = data
	return nil
}

func decoded[T any](t *testing.T, text string) (v T) {
	t.Helper()
	require.NoError(t, codec.For(reflect.TypeFor[T]()).Decode(text, reflect.ValueOf(&v).Elem()))
	return v
}

func TestAMethodMayKeepItsInput(t *testing.T) {
	type listed struct{ V automap.List[keeper] }
	require.True(t, codec.TakesFastPath(reflect.TypeFor[listed]()))
	direct := decoded[[]keeper](t, `[123]`)
	inList := decoded[listed](t, `{"V":[123]}`)
	decoded[string](t, `"another document"`)
	require.Equal(t, []keeper{{[]byte("123")}}, direct)
	require.Equal(t, direct, []keeper(inList.V))
}

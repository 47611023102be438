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
	require.True(t, codec.SuitsFastPath(reflect.TypeFor[house]()))
	codec.CompareWithModule(t, &house{ID: "h", Floors: []automap.List[room]{{{"hall", 6}}, nil}},
		`{"id":"h","built":"2020-03-01T09:30:00Z","next":"g","rooms":[{"id":"a","area":1}],"floors":[[{"id":"b"}],null],`+
			`"sheds":[{"id":"c"}],"mail":[{"id":"d"}],"visits":3,"tags":["x"],"meters":{"gas":1},"ranks":null,"motto":"m"}`)
}

package format_test

import (
	"encoding/json"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/sample"
	"github.com/automap/automap/internal/testbed"
	"github.com/automap/automap/internal/testbed/must"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// Estate has every field type and every class of index.
type Estate struct {
	automap.Root
	ID      string              `json:"id"`
	Email   string              `json:"email" automap:"unique,fold"`
	Floors  []int64             `json:"floors" automap:"index"`
	Area    float64             `json:"area" automap:"index"`
	Listed  bool                `json:"listed" automap:"index"`
	Built   time.Time           `json:"built" automap:"created,index"`
	Next    automap.Ref[Estate] `json:"next" automap:"index"`
	Picture []byte              `json:"picture"`
	Wing    *Wing               `json:"wing"`

	Flats    automap.List[*sample.Flat]      `json:"flats"`
	Visitors automap.LazyList[sample.Person] `json:"visitors"`
	Mail     automap.AppendList[sample.Mail] `json:"mail"`

	Views  automap.Counter              `json:"views"`
	Motto  automap.Value[string]        `json:"motto"`
	Keeper automap.Value[sample.Person] `json:"keeper"`
	Tags   automap.Set[string]          `json:"tags"`
	Owners automap.Set[sample.Person]   `json:"owners"`
	Scores automap.SortedSet[string]    `json:"scores"`
	Meters automap.Map[float64]         `json:"meters"`
}

// Wing has a list of items without ids, inside a plain struct.
type Wing struct {
	Rooms automap.List[string] `json:"rooms"`
}

const id = "a:b {ü} 100%"

var (
	built    = time.Date(1969, 7, 20, 21, 17, 40, 5, time.FixedZone("", 3600))
	deadline = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
	ann      = sample.Person{ID: "ann", Name: "Ann <&>"}
	all      = automap.With("flats.mail", "flats.visitors", "visitors", "mail", "views", "motto", "keeper", "tags", "owners", "scores", "meters")
)

func estate() *Estate {
	return &Estate{
		ID: id, Email: "Ann@Example.com", Floors: []int64{-1, 1<<53 + 1}, Area: -12.5, Listed: true, Built: built,
		Next: automap.RefTo[Estate](id), Picture: []byte{0, 255}, Wing: &Wing{automap.List[string]{"hall", "hall"}},
		Flats: automap.List[*sample.Flat]{
			{ID: "2:b", Bedrooms: 2, Mail: automap.AppendListOf(sample.Mail{ID: "m", Text: "hi"}), Visitors: automap.LazyListOf(ann)},
			{ID: "1", Mail: automap.AppendListOf[sample.Mail](), Visitors: automap.LazyListOf[sample.Person]()},
		},
		Visitors: automap.LazyListOf(sample.Person{ID: "zed"}, ann),
		Mail:     automap.AppendListOf(sample.Mail{Text: "one"}, sample.Mail{Text: "two"}),
		Views:    automap.CounterOf(-1 << 63), Motto: automap.ValueOf(`raw "text"`), Keeper: automap.ValueOf(ann),
		Tags: automap.SetOf("new", "quiet"), Owners: automap.SetOf(ann), Meters: automap.MapOf(map[string]float64{"gas": 1.5}),
		Scores: automap.SortedSetOf(automap.Scored[string]{Member: "bo", Score: -0.25}, automap.Scored[string]{Member: "ann", Score: 7}),
	}
}

// The dump holds the estate twice: once with hash tags, under another prefix.
var spellings = [][]automap.RepoOption{
	{automap.WithPrefix("plain:"), automap.WithLimit(10)},
	{automap.WithPrefix("tagged:"), automap.WithLimit(10), automap.WithHashTags()},
}

func format1(t *testing.T) (dump backend.Dump) {
	data, err := os.ReadFile("../../testdata/format1.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &dump))
	return dump
}

func TestFormat1Opens(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Load(format1(t))
		for _, options := range spellings {
			ctx, repo := t.Context(), must.Open[Estate](t, bed.Backend, options...)
			got, err := repo.Fetch(ctx, id, all)
			require.NoError(t, err)
			require.Equal(t, must.JSON(t, estate()), must.JSON(t, got))
			expires, err := repo.Deadline(ctx, id)
			require.NoError(t, err)
			require.WithinDuration(t, deadline, expires, time.Second)

			for field, value := range map[string]any{"email": "ANN@example.com", "floors": 1<<53 + 1, "area": -12.5, "listed": true, "built": built, "next": id} {
				_, err := repo.FetchBy(ctx, field, value)
				require.NoError(t, err, field)
			}
			require.ErrorIs(t, repo.Save(ctx, &Estate{ID: "rival", Email: got.Email}), automap.ErrDuplicate)

			rev := got.Rev()
			require.NoError(t, repo.Reindex(ctx))
			require.NoError(t, repo.Save(ctx, got))
			require.Equal(t, rev, got.Rev(), "nothing needs rewriting")
			got.Area++
			require.NoError(t, repo.Save(ctx, got))
			require.NoError(t, repo.Delete(ctx, id))
		}
		for key := range bed.Dump() {
			require.Regexp(t, `::indexes$`, key)
		}
	})
}

func TestFormat1IsStillWhatIsWritten(t *testing.T) {
	bed := testbed.Memory.New(t)
	for _, options := range spellings {
		require.NoError(t, must.Open[Estate](t, bed.Backend, options...).Save(t.Context(), estate(), automap.ExpireAt(deadline)))
	}
	// The age of the object and the token of its write differ from run to run.
	varying := regexp.MustCompile(`[A-Z2-7]{16}|100000000[0-9a-f]{16}`)
	normal := func(dump backend.Dump) string { return varying.ReplaceAllString(must.JSON(t, dump), "…") }
	require.JSONEq(t, normal(format1(t)), normal(bed.Dump()))
}

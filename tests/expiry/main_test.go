package expiry_test

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

type Hotel struct {
	automap.Root
	ID     string                     `json:"id"`
	Name   string                     `json:"name"`
	Code   string                     `json:"code" automap:"unique"`
	Rooms  automap.List[*Room]        `json:"rooms"`
	Annex  automap.LazyList[*Room]    `json:"annex"`
	Mail   automap.AppendList[string] `json:"mail"`
	Visits automap.Counter            `json:"visits"`
	Motto  automap.Value[string]      `json:"motto"`
	Staff  automap.Set[string]        `json:"staff"`
	Prices automap.Map[int]           `json:"prices"`
	Scores automap.SortedSet[string]  `json:"scores"`
}

type Room struct {
	ID    string                     `json:"id"`
	Beds  int                        `json:"beds"`
	Mail  automap.AppendList[string] `json:"mail"`
	Parts automap.LazyList[*Room]    `json:"parts"`
}

func room(id string, parts ...*Room) *Room {
	return &Room{ID: id, Mail: automap.AppendListOf("hello"), Parts: automap.LazyListOf(parts...)}
}

// named puts every type into the collection "x".
var named = automap.WithName("x")

// together is testbed.EachWithCluster with all setups at once, for a test that mostly waits. Only a long run
// starts a second cluster for it.
func together(t *testing.T, test func(*testing.T, *testbed.Bed)) {
	setups := []testbed.Setup{testbed.Memory, testbed.GoRedis, testbed.Rueidis, testbed.RueidisCluster}
	if testbed.Long() {
		setups = append(setups, testbed.GoRedisCluster)
	}
	var all sync.WaitGroup
	for _, setup := range setups {
		all.Go(func() { testbed.On(t, test, setup) })
	}
	all.Wait()
}

// deadline returns that of the only object, "a", and checks that each of its keys has it.
func deadline[T any](t *testing.T, bed *testbed.Bed, repo *automap.Repository[T]) time.Time {
	t.Helper()
	at, err := repo.Deadline(t.Context(), "a")
	require.NoError(t, err)
	for key, entry := range bed.DumpObjects("x") {
		assert.Equal(t, max(at.UnixMilli(), 0), entry.Deadline, key)
	}
	return at
}

// inHours returns a time that survives being stored as a deadline.
func inHours(n int) time.Time {
	return time.UnixMilli(time.Now().Add(time.Duration(n) * time.Hour).UnixMilli())
}

package testbed_test

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

var (
	set = backend.WritePlan{Ops: []backend.Op{{Kind: backend.Set, Key: "k", Args: []string{"v"}}}}
	get = backend.ReadPlan{Ops: []backend.Op{{Kind: backend.Get, Key: "k"}}}

	stored = backend.Dump{"k": {Type: backend.TypeString, String: "v"}}
)

func write(t *testing.T, b backend.Backend) {
	t.Helper()
	_, err := b.Write(t.Context(), set)
	require.NoError(t, err)
}

func TestDumpGivesBackWhatWasLoaded(t *testing.T) {
	want := backend.Dump{
		"k":        {Type: backend.TypeHash, Hash: map[string]string{"": "\xff"}, Deadline: 4102444800123},
		"\x00\xff": {Type: backend.TypeString},
		"list":     {Type: backend.TypeList, List: []string{"b", "a", "b"}},
		"set":      {Type: backend.TypeSet, Set: []string{"a", "b"}},
		"zset":     {Type: backend.TypeZSet, ZSet: map[string]float64{"a": 0.1, "b": math.Inf(-1)}},
	}
	testbed.EachWithCluster(t, func(t *testing.T, bed *testbed.Bed) {
		assert.Equal(t, bed.Sharded, bed.Backend.Info().Sharded)
		require.Empty(t, bed.Dump())
		bed.Load(stored)
		bed.Load(want)
		assert.Equal(t, want, bed.Dump())
		bed.Reset()
		assert.Empty(t, bed.Dump())
		write(t, bed.Other())
		assert.Equal(t, stored, bed.Dump())
	})
}

func TestPassExpiresKeys(t *testing.T) {
	testbed.Each(t, func(t *testing.T, bed *testbed.Bed) {
		bed.Load(stored)
		bed.Load(backend.Dump{"brief": {Type: backend.TypeString, Deadline: time.Now().UnixMilli() + 50}})
		bed.Pass(50 * time.Millisecond)
		assert.Equal(t, stored, bed.Dump())
	})
}

func TestAllGivesSeparateStores(t *testing.T) {
	for _, bed := range testbed.All(t) {
		assert.Empty(t, bed.Dump(), bed.Name)
		write(t, bed.Backend)
	}
}

func TestProxied(t *testing.T) {
	testbed.EachRedis(t, func(t *testing.T, bed *testbed.Bed) {
		b, proxy := bed.Proxied()
		write(t, b)
		assert.Positive(t, proxy.Traffic().RoundTrips)
		assert.Equal(t, stored, bed.Dump())
	})
}

func TestCountingRecordsAndInjects(t *testing.T) {
	bed := testbed.Memory.New(t)
	c, lost := testbed.Count(bed.Backend), errors.New("lost")

	c.SetHooks(testbed.Hooks{
		BeforeWrite: func(backend.WritePlan) error { return lost },
		BeforeRead:  func([]backend.ReadPlan) error { return lost },
	})
	_, err := c.Write(t.Context(), set)
	assert.Same(t, lost, err)
	assert.Empty(t, bed.Dump())
	_, err = c.Read(t.Context(), get)
	assert.Same(t, lost, err)

	c.SetHooks(testbed.Hooks{
		AfterWrite: func(backend.WritePlan, backend.WriteResult) error { return lost },
		AfterRead:  func(_ []backend.ReadPlan, r []backend.ReadResult) error { return errors.New(r[0].Replies[0][0].Text) },
	})
	_, err = c.Write(t.Context(), set)
	assert.Same(t, lost, err)
	_, err = c.Read(t.Context(), get, get)
	require.EqualError(t, err, "v")

	assert.Equal(t, 4, c.RoundTrips())
	assert.Equal(t, []backend.ReadPlan{get, get, get}, c.Reads())
	assert.Equal(t, []backend.WritePlan{set, set}, c.Writes())
	c.Reset()
	assert.Zero(t, c.RoundTrips()+len(c.Reads())+len(c.Writes()))
}

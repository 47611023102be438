package conformance

import (
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
)

func shardCases() []testCase {
	return []testCase{
		{"shard/plan", "Keys with different hash tags in one plan are ErrUnsupported if Info says Sharded, else fine.", checkAcrossShards},
		{"shard/batch", "The plans of one Read may each have another hash tag.", checkBatchAcrossShards},
	}
}

func checkAcrossShards(s *store) {
	// In Redis Cluster, "{a}" and "{b}" lie on different nodes and "{a}" and "{d}" on one. "{}" is no tag.
	for _, keys := range [][2]string{{"{a}1", "{b}1"}, {"{a}2", "{d}2"}, {"x", "y"}, {"{}x", "{}y"}, {"{a}{t}", "{b}{t}"}} {
		reads := []backend.Op{op(backend.Get, keys[0]), op(backend.Get, keys[1])}
		both := writing(op(backend.Set, keys[0], "0"), op(backend.Set, keys[1], "1"))
		guardedByOther := backend.WritePlan{Guards: []backend.Op{op(backend.HasType, keys[0], "none")}, Ops: both.Ops[1:]}
		s.need(guardedByOther.Guards...)
		if s.info.Sharded {
			assert.ErrorIs(s.t, s.refuse(guardedByOther), backend.ErrUnsupported, "%q", keys)
			assert.ErrorIs(s.t, s.refuse(both), backend.ErrUnsupported, "%q", keys)
			assert.ErrorIs(s.t, s.readError(reads...), backend.ErrUnsupported, "%q", keys)
			continue
		}
		assert.Nil(s.t, s.try(guardedByOther).Failed)
		s.write(both.Ops...)
		assert.Equal(s.t, []words{{"0"}, {"1"}}, s.read(reads...))
	}
}

func checkBatchAcrossShards(s *store) {
	plans := make([]backend.ReadPlan, 30)
	for i := range plans {
		n := decimal(i)
		first, second := "first:{"+n+"}", "{"+n+"}:second{x}"
		s.write(op(backend.Set, first, n), op(backend.Set, second, n+"!"))
		plans[i] = reading(op(backend.Get, first), op(backend.Get, second))
	}
	for i, result := range s.sendRead(plans...) {
		require.NoError(s.t, result.Err)
		assert.Equal(s.t, []words{{decimal(i)}, {decimal(i) + "!"}}, s.canonical(plans[i].Ops, result.Replies))
	}
}

package rediscmd_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/backend/memory"
	"github.com/automap/automap/internal/redistest"
)

// future is a time in the year 2100, in Unix milliseconds.
const future = "4102444800000"

// tour runs every kind on an empty store and compares each answer with that of the memory backend.
func tour(t *testing.T, b backend.Backend) {
	many := make([]string, 6000)
	for i := range many {
		many[i] = strconv.Itoa(i)
	}
	guards := []backend.Op{
		op(backend.HasType, "s", "string"), op(backend.Equals, "s", "root"), op(backend.Contains, "s", "x", "oo"),
		op(backend.Between, "n", "9223372036854775806", "9223372036854775807"), op(backend.HEquals, "h", "f", "ab"),
		op(backend.HAbsent, "h", "x"), op(backend.HLenIs, "h", "1"), op(backend.HContains, "h", "f", "b"),
		op(backend.HLacks, "h", "%", "f"), op(backend.HAllLack, "h", ".", "1"), op(backend.ZOnly, "x", "-", "+", "a", "b"),
		op(backend.Outlives, "s", "1000"), op(backend.HasDigest, "z", backend.Entry{ZSet: map[string]float64{"a": 1.75, "b": 2}}.Digest()),
		op(backend.HasDigest, "h", backend.Entry{Hash: map[string]string{"f": "ab"}}.Digest()),
		op(backend.ZContains, "x", "a"), op(backend.ExpiresWithin, "s", "900000"),
		op(backend.Intact, "meta", "meta", "e", "none"), op(backend.Listed, "meta", "e"),
	}
	plans := []backend.WritePlan{
		writes(op(backend.Set, "s", "root"), op(backend.ExpireIn, "s", "900000"), op(backend.HSet, "h", "f", "b", "g", ""),
			op(backend.HDel, "h", "g"), op(backend.HPrepend, "h", "f", "a", "9"), op(backend.HMax, "m", "f", "-5"),
			op(backend.SAdd, "e", "a", "b"), op(backend.SRem, "e", "b"), op(backend.ZAdd, "x", "0", "a", "1e-400", "b"),
			op(backend.ZAdd, "z", "1.5", "a", "0x1p1", "b", "Infinity", "c"), op(backend.ZRem, "z", "c"),
			op(backend.HSet, "meta", "rev", "1", "manifest", "1", "k:none", "1"), op(backend.Enlist, "meta", "meta", "e", "none")),
		writes(op(backend.Inherit, "s"), op(backend.IncrBy, "n", "9223372036854775807")),
		writes(op(backend.ZIncrBy, "z", "0.25", "a")),
		{Guards: guards, Ops: []backend.Op{
			op(backend.Inherit, "s"), op(backend.RPush, "l", many...), op(backend.HSet, "big", many...),
			op(backend.InheritIfNone, "s"), op(backend.SAdd, "e", "a"), op(backend.ExpireAt, "m", "1"), op(backend.Persist, "l"), op(backend.Unlink, "none"),
			op(backend.ExpireAlong, "e"), op(backend.HSetFrom, "q", "q", "s", "f", `"quoted"`), op(backend.HFollow, "meta", "manifest", "rev", "", "1"),
		}},
		// The ids are ahead of any clock, so that XAdd gives the same ones on both backends.
		writes(op(backend.XPut, "log", "1-1", "a", "1-2", "b", "1-3", "c", "1-4", "d", future+"-0", "e"), op(backend.XDel, "log", "1-2"),
			op(backend.XTrim, "log", "1-3"), op(backend.XAdd, "log", "f"), op(backend.XCap, "caps", "caps", "log", "last", "2")),
		{Guards: []backend.Op{op(backend.Between, "c", "0", "0")}, Ops: []backend.Op{
			op(backend.IncrGuarded, "c", "-9223372036854775807"), op(backend.ZAdd, "y", "1", "a", "2", "b"),
			op(backend.ZRemRangeByScore, "y", "(1", "Inf"), op(backend.Publish, "s", "hint"),
		}},
		{Guards: []backend.Op{guards[0], op(backend.HEquals, "h", "x", "")}},
		{Guards: []backend.Op{op(backend.ZOnly, "x", "-", "+", "a")}},
	}
	model := memory.New()
	require.ElementsMatch(t, model.Info().Kinds, b.Info().Kinds)
	for _, plan := range plans {
		want, err := model.Write(t.Context(), plan)
		require.NoError(t, err)
		got, err := b.Write(t.Context(), plan)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	ops := []backend.Op{
		op(backend.Type, "m"), op(backend.Get, "s"), op(backend.Get, "none"), op(backend.HMGet, "big", many...),
		op(backend.HGetAll, "h"), op(backend.HGetAll, "none"), op(backend.HLen, "big"), op(backend.HScan, "h", "0", "9"),
		op(backend.HScanQuoted, "q", "0", "9", "ote", "1"), op(backend.HGetAll, "q"),
		op(backend.LRange, "l", "-2", "-1"), op(backend.LLen, "l"), op(backend.SMembers, "e"), op(backend.SCard, "e"),
		op(backend.SIsMember, "e", "a"), op(backend.SScan, "e", "0", "9"), op(backend.ZScore, "z", "a"),
		op(backend.ZRank, "z", "q"), op(backend.ZRevRank, "z", "a"), op(backend.ZCard, "z"),
		op(backend.ZRange, "z", "0", "-1"), op(backend.ZRevRange, "z", "0", "0"),
		op(backend.ZRangeByScore, "z", "(1.75", "Inf", "0", "-1"), op(backend.ZRevRangeByScore, "z", "9", "-inf", "1", "1"),
		op(backend.ZRangeByLex, "x", "(a", "+", "0", "-1"), op(backend.ZRevRangeByLex, "x", "+", "-", "0", "1"),
		op(backend.XRange, "log", "0-0", future+"-9", "9"), op(backend.XRevRange, "log", future+"-9", "0-0", "1"),
		op(backend.XLen, "log"), op(backend.XLastID, "log"), op(backend.HGetAll, "caps"),
	}
	toured := []backend.Kind{backend.Deadline}
	for _, plan := range append(plans, backend.WritePlan{Ops: ops}) {
		for _, op := range slices.Concat(plan.Guards, plan.Ops) {
			toured = append(toured, op.Kind)
		}
	}
	require.Subset(t, toured, b.Info().Kinds, "the tour lacks a kind")
	commands := slices.DeleteFunc(slices.Clone(ops), func(op backend.Op) bool {
		return op.Kind == backend.HScanQuoted || op.Kind.KeyType() == backend.TypeStream
	})
	for _, ops := range [][]backend.Op{commands, slices.Concat(ops, guards), ops[2:3], ops[4:5], {op(backend.Deadline, "l")}} {
		require.Equal(t, read(t, model, ops...), read(t, b, ops...))
	}
	deadline, err := strconv.ParseInt(read(t, b, op(backend.Deadline, "n"))[0], 10, 64)
	require.NoError(t, err)
	require.WithinDuration(t, time.Now().Add(15*time.Minute), time.UnixMilli(deadline), 5*time.Minute)
	require.ElementsMatch(t, scan(t, model, ""), scan(t, b, ""))

	_, err = b.Write(t.Context(), writes(op(backend.IncrBy, "n", "1")))
	require.ErrorIs(t, err, backend.ErrBadNumber)
	_, err = b.Write(t.Context(), writes(op(backend.Unlink, "s"), op(backend.Set, "h", "x")))
	require.ErrorIs(t, err, backend.ErrNotApplied)
	require.EqualError(t, err, `key "h" does not hold a string`)
}

func TestEveryKindOnMiniredis(t *testing.T) {
	eachDriver(t, func(t *testing.T, open opener) {
		tour(t, open(t, access{addrs: []string{miniredis.RunT(t).Addr()}, miniredis: true}))
	})
}

func TestScriptReadsUseNoTransaction(t *testing.T) {
	eachDriver(t, func(t *testing.T, open opener) {
		server := redistest.Start(t)
		tour(t, open(t, access{addrs: []string{server.Addr}, scriptReads: true}))
		counts, err := server.CommandCounts()
		require.NoError(t, err)
		require.Zero(t, counts["multi"])
	})
}

func TestMixedPlansShareOneRoundTrip(t *testing.T) {
	eachDriver(t, func(t *testing.T, open opener) {
		proxy := redistest.StartProxy(t, redistest.Start(t).Addr)
		b := open(t, at(proxy.Addr))
		write(t, b, op(backend.Set, "s", "v"))
		get := op(backend.Get, "s")
		plans := []backend.ReadPlan{
			reads(get), reads(get, get), reads(get, op(backend.Deadline, "s")), reads(get, op(backend.HLen, "s")),
		}
		// rueidis spreads its commands over several connections, each of which begins with a handshake.
		for range 40 {
			_, err := b.Read(t.Context(), plans...)
			require.NoError(t, err)
		}
		proxy.ResetTraffic()
		results, err := b.Read(t.Context(), plans...)
		require.NoError(t, err)
		require.Equal(t, 1, proxy.Traffic().RoundTrips)
		for _, result := range results[:3] {
			require.Equal(t, "v", result.Replies[0][0].Text)
		}
		require.Equal(t, &backend.TypeError{Key: "s", Want: backend.TypeHash}, results[3].Err)
	})
}

func TestScanPrefixIsNoPattern(t *testing.T) {
	eachDriver(t, func(t *testing.T, open opener) {
		b := open(t, at(redistest.Start(t).Addr))
		prefixes := append(strings.Fields(`a* a? a[b] a\ ab a[^x`), "a\xff", "a\x00")
		for _, prefix := range prefixes {
			write(t, b, op(backend.Set, prefix+":k", ""))
		}
		for _, prefix := range prefixes {
			require.Equal(t, []string{prefix + ":k"}, scan(t, b, prefix))
		}
	})
}
